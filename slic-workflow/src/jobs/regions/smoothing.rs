//! A classifier's probabilities, which are read from a table and smoothed on the regions' graph.

use std::path::Path;

use ndarray::{Array1, Array2};
use slic_host::{Remedy, message};

use super::Regions;
use crate::error::{Error, Result};
use crate::session::Workbench;
use crate::table::{Outcome, ROW_BYTES, Row, Table};

impl Regions {
    /// Checks the options that go with `probabilities`.
    pub(super) fn check_smoothing(&self) -> Result<()> {
        let option = Remedy::option;
        if self.probabilities.is_none() {
            let given = [("classes", !self.classes.is_empty()), ("smoothing", self.smoothing.is_some())];
            return match given.into_iter().find(|&(_, is_given)| is_given) {
                Some((name, _)) => Err(Error::option(message!(option(name), " needs ", option("probabilities")))),
                None => Ok(()),
            };
        }
        let has_repeats = self.classes.iter().enumerate().any(|(index, name)| self.classes[..index].contains(name));
        if self.classes.len() < 2 || has_repeats {
            let needs = message!(" must name two or more different columns of ", option("probabilities"));
            return Err(Error::option(message!(option("classes"), needs)));
        }
        if self.inputs.len() > 1 {
            return Err(Error::option(message!(option("probabilities"), " takes one input at a time")));
        }
        Ok(())
    }
}

/// The columns of the classes, as they were read.
pub(super) struct Probabilities<'a> {
    path: &'a Path,
    classes: &'a [String],
    columns: Vec<Vec<Row>>,
}

impl<'a> Probabilities<'a> {
    /// Reads those of a request, if it has any. `frames` is how many the labels have, if they have an axis of them.
    pub fn read(request: &'a Regions, frames: Option<usize>, bench: &Workbench<'_, '_>) -> Result<Option<Self>> {
        let Some(path) = &request.probabilities else { return Ok(None) };
        let classes = request.classes.len() as u64;
        let mut columns = Vec::new();
        for class in &request.classes {
            let table = Table::open(path, Some(class))?;
            if frames.is_some_and(|frames| frames > 1) && !table.has_frames() {
                let cause = "the labels have frames, but it has no column `frame`";
                return Err(Error::input(format!("{}: {cause}", path.display())));
            }
            let frames = table.has_frames().then_some(frames.unwrap_or(1));
            match table.read(class, frames, request.decimal, bench.budget.bytes / classes, bench.monitor)? {
                Outcome::Rows(rows) => columns.push(rows),
                Outcome::TooLarge(bytes) => return Err(bench.budget.refusal(bytes.saturating_mul(classes))),
            }
        }
        Ok(Some(Self { path, classes: &request.classes, columns }))
    }

    /// The memory that they hold.
    pub fn bytes(&self) -> u64 {
        self.columns.iter().map(|rows| rows.len() as u64 * ROW_BYTES).sum()
    }

    /// A row for each region, and a column for each class.
    pub fn of_regions(&self, regions: &slic_host::regions::Regions<'_>) -> Result<Array2<f64>> {
        let ids = regions.ids();
        let offsets = regions.frame_offsets().to_vec();
        let mut table = Array2::zeros((regions.len(), self.columns.len()));
        for ((row, class), cell) in table.indexed_iter_mut() {
            let rows = &self.columns[class];
            let frame = offsets.partition_point(|&first| first <= row) - 1;
            let Ok(found) = rows.binary_search_by_key(&(frame, ids[row]), |row| (row.frame, row.label)) else {
                let of_frame = if offsets.len() > 2 { format!(" of frame {frame}") } else { String::new() };
                let cause = format!("label {}{of_frame} has no value in column `{}`", ids[row], self.classes[class]);
                return Err(Error::input(format!("{}: {cause}", self.path.display())));
            };
            *cell = rows[found].value.real();
        }
        Ok(table)
    }
}

/// What smoothing made of the probabilities.
pub(super) struct Smoothed {
    pub names: Vec<String>,
    pub probabilities: Array2<f64>,
    /// The place of each region's likeliest class among the names, counted from 1. Of equals it is the first.
    pub classes: Array1<u32>,
    /// That class's probability.
    pub confidence: Array1<f64>,
}

impl Smoothed {
    pub fn new(names: &[String], probabilities: Array2<f64>) -> Self {
        let mut classes = Array1::zeros(probabilities.nrows());
        let mut confidence = Array1::zeros(probabilities.nrows());
        for ((row, class), &probability) in probabilities.indexed_iter() {
            if probability > confidence[row] {
                classes[row] = class as u32 + 1;
                confidence[row] = probability;
            }
        }
        Self { names: names.to_vec(), probabilities, classes, confidence }
    }
}
