//! An array to be written, and what is recorded with it.

use serde_json::Value;
use slic_host::DType;

use super::Budget;
use crate::record::Attributes;
use crate::{Grid, NamedAxis, VoxelSize};

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub shape: Vec<usize>,
    pub dtype: DType,
    /// Whether the last axis holds channels.
    pub has_channels: bool,
    pub is_labels: bool,
    /// The array's place, without the channel axis.
    pub grid: Grid,
    /// Each axis of the grid, with the coordinates that place it best by itself.
    pub axes: Vec<NamedAxis>,
    pub nodata: Option<f64>,
    pub attributes: Attributes,
    /// Whether the attributes go beside the file.
    pub needs_sidecar: bool,
    pub budget: Budget,
}

impl Layout {
    pub(crate) fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }

    pub(crate) fn spatial_shape(&self) -> &[usize] {
        &self.shape[..self.axes.len()]
    }

    pub(crate) fn channels(&self) -> usize {
        self.shape[self.axes.len()..].iter().product()
    }

    /// A name for each axis, with `q` for one that has none.
    pub(crate) fn axis_names(&self) -> Vec<&str> {
        let names = self.axes.iter().map(|axis| if axis.name().is_empty() { "q" } else { axis.name() });
        names.chain(self.has_channels.then_some("c")).collect()
    }

    pub(crate) fn voxel_size(&self) -> Option<VoxelSize> {
        crate::axes::voxel_size(&self.axes)
    }

    /// The attributes, with the voxel size under `voxel_size` and `unit`.
    pub(crate) fn json(&self) -> Value {
        let mut object: Value = self.attributes.iter().cloned().collect();
        if let Some(size) = self.voxel_size() {
            object["voxel_size"] = size.lengths().into();
            size.unit().into_iter().for_each(|unit| object["unit"] = unit.into());
        }
        object
    }
}
