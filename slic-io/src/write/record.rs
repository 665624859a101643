//! Decides what an output records of itself, beyond what its format's own terms say.

use std::io;

use super::{Layout, nifti};
use crate::record::{self, PLACE_KEY, Record};
use crate::{AxisRole, Format};

impl Layout {
    /// Adds the record of the grid to the attributes, unless the file would read back the same without it.
    pub(super) fn add_record(&mut self, format: Format, is_ome_tiff: bool) -> io::Result<()> {
        let mut stored = self.grid.clone();
        if format == Format::Nifti {
            let order = nifti::Order::of(&self.grid, self.has_channels)?;
            record::move_frames(&mut self.attributes, |axis| order.moved(axis));
            stored = order.stored(&self.grid);
        }
        let nodata = self.nodata.filter(|_| !self.is_labels);
        // OME-TIFF has its own names for the axes, and no way to tell an axis of length 1 from none.
        let needs_record = is_ome_tiff || nodata.is_some() || self.has_frames() || self.would_lose_its_place(format);
        if needs_record {
            self.attributes.push((PLACE_KEY.into(), Record::new(stored, self.channels(), nodata).text()));
        }
        self.needs_sidecar = format.has_sidecar() && (needs_record || record::has_telling_options(&self.attributes));
        Ok(())
    }

    /// Readers leave out an axis of one frame, and some formats do not name it.
    fn has_frames(&self) -> bool {
        self.axes.len() > 3
            || self.axes.iter().any(|axis| axis.role() == AxisRole::Time)
            || record::frame_axis(&self.attributes).is_some()
    }

    fn would_lose_its_place(&self, format: Format) -> bool {
        let placement = self.grid.placement();
        let has_steps = self.axes.iter().any(|axis| axis.step().is_some());
        match format {
            Format::Tiff if placement.is_some_and(|placement| placement.map().is_some()) => !self.grid.is_whole(),
            Format::Mrc if placement.is_some_and(|placement| placement.cell().is_some()) => !self.grid.is_whole(),
            // Its affine would pass for a place where there is none.
            Format::Nifti => true,
            Format::Npy | Format::Png => self.grid.has_place() || has_steps,
            _ => self.grid.has_place(),
        }
    }
}
