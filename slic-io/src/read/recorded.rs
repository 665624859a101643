//! Gives one of our own outputs the grid that it recorded.

use std::io;
use std::path::Path;

use super::Opened;
use crate::NamedAxis;
use crate::grid::{Along, reshaping};
use crate::placement::Terms;
use crate::record::{self, PLACE_KEY, Record, VERSION_KEY};
use crate::sidecar::{self, Found};

impl Opened {
    /// Reads the record in the attributes or beside the file at `path`, if there is one.
    pub(super) fn take_record(&mut self, path: &Path) -> io::Result<()> {
        if self.format.has_sidecar() {
            match sidecar::find(path)? {
                Found::Nothing => {}
                Found::Attributes(attributes) => self.facts.attributes = attributes,
                Found::Stale(sidecar) => {
                    let name = sidecar.file_name().unwrap_or_default().display();
                    self.facts.notes.push(format!("{name} was written for other contents, so it was not used").into());
                }
            }
        }
        match record::attribute(&self.facts.attributes, PLACE_KEY).map(Record::parse) {
            None => self.doubt_the_place(),
            Some(Some(record)) if self.follow(&record) => {}
            Some(_) => self.facts.notes.push("its recorded place no longer suits it, so it was not used".into()),
        }
        let rank = self.shape.len();
        record::move_frames(&mut self.facts.attributes, |axis| Some(axis).filter(|&axis| axis < rank));
        Ok(())
    }

    /// Returns whether the record suits the file.
    fn follow(&mut self, record: &Record) -> bool {
        let has_bare_channels = record.channels > 1 && self.shape.last() == Some(&record.channels);
        let channel_axis = self.channel_axis().or(has_bare_channels.then(|| self.shape.len() - 1));
        let stored = match channel_axis {
            Some(axis) => self.grid().without_axis(axis),
            None => self.grid(),
        };
        // Readers leave out some axes of length 1, and formats add some.
        let mut grid = record.grid.clone();
        let Some(mut map) = reshaping(&stored.shape, &grid.shape) else { return false };
        // A sidecar's checksum has shown already that nothing changed.
        if !self.format.has_sidecar() && !record::agrees(&grid, &stored.mapped(&grid.shape, &map)) {
            return false;
        }
        if let Some(axis) = channel_axis {
            let last = grid.shape.len();
            let named = if has_bare_channels { NamedAxis::new("c") } else { self.axes[axis].clone() };
            map.0.insert(axis, Along::same(last));
            grid = grid.with_axis(last, named, self.shape[axis]);
        }
        self.rearrange(&map, grid);
        self.facts.nodata = self.facts.nodata.or(record.nodata());
        true
    }

    /// An output that has no record had no place to record, or is from a release that made one up from the voxel size.
    fn doubt_the_place(&mut self) {
        if record::attribute(&self.facts.attributes, VERSION_KEY).is_none() {
            return;
        }
        let mut grid = self.grid();
        grid.has_chosen_names = false;
        if let Some(placement) = &mut grid.placement {
            placement.is_certain = match &*placement.terms {
                Terms::Stage { .. } => false,
                Terms::Scanner(scanner) => !scanner.may_be_made_up(),
                Terms::Map(_) | Terms::Cell(_) => true,
            };
        }
        self.set_grid(grid);
    }
}
