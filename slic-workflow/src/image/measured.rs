//! A file as the engine's regions read it.

use slic_host::{AxisDescription, AxisRole, Description, Input, SlabSource};

use super::ImageFile;
use crate::error::Result;
use crate::monitor::{Monitor, Watched};

/// A file's samples, with all that the engine must know of them. Reading them counts as progress.
pub(crate) struct Measurable<'a> {
    samples: Samples<'a>,
    description: Description,
}

enum Samples<'a> {
    Loaded(&'a mut ImageFile),
    Read(Watched<'a>),
}

impl Measurable<'_> {
    pub fn described(self, description: Description) -> Self {
        Self { description, ..self }
    }

    pub fn input(&mut self) -> Result<Input<'_>> {
        let input = match &mut self.samples {
            Samples::Loaded(file) => file.samples()?,
            Samples::Read(source) => Input::from_source(source),
        };
        Ok(input.described(self.description.clone()))
    }
}

impl ImageFile {
    /// One pass over it is `share` of the monitor's present part.
    pub fn measurable<'a>(&'a mut self, monitor: &'a Monitor<'a>, share: f64) -> Measurable<'a> {
        let description = self.describe_for_regions(self.has_internal_mask());
        let samples = if self.has_internal_mask() {
            // The engine knows no masks of images, but it leaves NaN out.
            Samples::Read(monitor.watch(Box::new(self.filled(f64::NAN)), share))
        } else if self.is_loaded() {
            Samples::Loaded(self)
        } else {
            Samples::Read(monitor.watch(Box::new(self), share))
        };
        Measurable { samples, description }
    }

    /// The voxel size, and the channels and the missing samples as they were settled here, which the file's own description
    /// may not have.
    pub fn describe_for_regions(&self, has_channels_last: bool) -> Description {
        let rank = self.shape().len();
        let mut description = Description::default();
        description.axes = vec![AxisDescription::default(); rank];
        for (axis, own) in description.axes.iter_mut().zip(self.image.named_axes()) {
            if matches!(own.role(), slic_io::AxisRole::Space | slic_io::AxisRole::Other) {
                axis.step = own.step();
                axis.unit = own.unit().map(str::to_owned);
            }
        }
        if let Some(axis) = self.channel_axis {
            description.axes[axis].role = AxisRole::Channel;
            if has_channels_last {
                description.axes[axis..].rotate_left(1);
            }
        }
        description.colour_space = self.colour_space();
        description.nodata = self.nodata();
        description
    }
}
