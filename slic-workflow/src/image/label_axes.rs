//! The labels' axes, as requests name them.

use slic_host::{AxisChoice, Message, SlabSource, message};
use slic_io::{AxisRole, NamedAxis};

use super::ImageFile;
use crate::error::{Context, Error, Result};
use crate::text::dimensions;

/// The names of axes that a file does not name, from the last.
const NAMES_BY_PLACE: [&str; 4] = ["x", "y", "z", "t"];

pub(crate) struct LabelAxes {
    pub named: Vec<NamedAxis>,
    pub shape: Vec<usize>,
}

impl LabelAxes {
    /// Those of labels, or of an image without its channels.
    pub fn of(file: &ImageFile) -> Self {
        let grid = file.label_grid();
        Self { named: grid.axes().to_vec(), shape: grid.shape().to_vec() }
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.shape.len()).collect()
    }

    pub fn time(&self) -> Option<usize> {
        self.named.iter().position(|axis| axis.role() == AxisRole::Time)
    }

    /// One of the axes `among` these, by its number, its name, its role, or else its place.
    pub fn find(&self, name: &str, among: &[usize]) -> Option<usize> {
        if let Ok(number) = name.parse() {
            return among.contains(&number).then_some(number);
        }
        let has_the_name = |axis: &usize| !name.is_empty() && self.named[*axis].name().eq_ignore_ascii_case(name);
        if let Some(axis) = among.iter().copied().find(has_the_name) {
            return Some(axis);
        }
        let is_time = NamedAxis::new(name).role() == AxisRole::Time;
        if let Some(axis) = self.time().filter(|time| is_time && among.contains(time)) {
            return Some(axis);
        }
        let place = NAMES_BY_PLACE.iter().position(|letter| name.eq_ignore_ascii_case(letter))?;
        let axis = *among.iter().rev().nth(place.min(among.len() - 1))?;
        self.named[axis].name().is_empty().then_some(axis)
    }

    /// The error of a request that does not suit these axes.
    pub fn wrong(&self, cause: impl Into<Message>) -> Error {
        let names: Vec<_> = self.named.iter().map(NamedAxis::name).collect();
        let names = if names.contains(&"") { String::new() } else { format!(" and the axes {}", names.join(", ")) };
        Error::option(message!(cause, format!("; the labels have shape {}{names}", dimensions(&self.shape))))
    }
}

impl ImageFile {
    /// The axis of frames that is asked for, in labels. Those have no channels, so axes without names go by their places too.
    pub fn find_frames(&self, asked: &AxisChoice) -> Result<Option<usize>> {
        let axes = LabelAxes::of(self);
        let by_the_engines_rule = self.image.description().frame_axis(self.shape(), Some(asked), None);
        let by_place = axes.find(&asked.to_string(), &axes.all()).filter(|_| axes.shape.len() > 2);
        by_the_engines_rule.or_else(|error| by_place.map(Some).ok_or(error)).context(self.path.display())
    }
}
