//! The shapes of the arrays that are pooled and painted.

use slic_kernels::geometry::Dims;

use crate::values::regions::{Batching, PoolingOptions};
use crate::{DType, Error, Result};

/// No image has this many voxels, and no array this many images, rows or channels.
const TOO_MANY: usize = 1 << 31;

/// What follows from the labels' shape and the options.
#[derive(Debug)]
pub(crate) struct PoolingTask {
    pub options: PoolingOptions,
    pub label_shape: Vec<usize>,
    pub frames: u32,
    pub dims: Dims,
}

/// The voxels and the channels of features, or of a painting.
#[derive(Clone, Copy)]
pub(crate) struct FeatureGrid {
    pub dims: Dims,
    pub channels: u32,
}

/// Up to three lengths, with 1 for those before them.
fn dims_of(lengths: &[usize]) -> Dims {
    let mut dims = [1; 3];
    for (to, &len) in dims.iter_mut().rev().zip(lengths.iter().rev()) {
        *to = len as u32;
    }
    Dims(dims)
}

fn is_addressable(lengths: &[usize]) -> bool {
    lengths.iter().try_fold(1usize, |product, &len| product.checked_mul(len.max(1))).is_some_and(|all| all < TOO_MANY)
}

impl PoolingTask {
    pub fn new(shape: &[usize], dtype: DType, options: PoolingOptions) -> Result<Self> {
        if !matches!(dtype, DType::U32 | DType::I32 | DType::U64 | DType::I64) {
            return Err(Error::input(format!(
                "the labels have the type {dtype}, but must be integers of 32 or 64 bits"
            )));
        }
        let is_batch = options.batching != Batching::None;
        let (batch, spatial) = shape.split_at(usize::from(is_batch).min(shape.len()));
        if !(1..=3).contains(&spatial.len()) {
            let after = if is_batch { " after that of the batch" } else { "" };
            return Err(Error::input(format!("the labels have shape {shape:?}, but must have 1 to 3 axes{after}")));
        }
        if !is_addressable(spatial) || !is_addressable(batch) {
            return Err(Error::input(format!(
                "the labels have shape {shape:?}, past the limit of 2^31 voxels an image"
            )));
        }
        let frames = batch.first().map_or(1, |&frames| frames as u32);
        let task = Self { options, label_shape: shape.to_vec(), frames, dims: dims_of(spatial) };
        if !is_addressable(&task.row_shape()) {
            return Err(Error::input(format!("a table of {:?} rows is past the limit of 2^31", task.row_shape())));
        }
        Ok(task)
    }

    /// A table's shape without its channels.
    pub fn row_shape(&self) -> Vec<usize> {
        match self.options.batching {
            Batching::Padded => vec![self.frames as usize, self.options.rows],
            _ => vec![self.options.rows],
        }
    }

    pub fn rows(&self) -> usize {
        self.row_shape().iter().product()
    }

    /// The grid of an array that has the labels' axes and one of channels. `name` says what the array is.
    pub fn grid_of(&self, name: &str, shape: &[usize]) -> Result<FeatureGrid> {
        let labels = &self.label_shape;
        let batch = usize::from(self.options.batching != Batching::None);
        let mismatch =
            |rule: &str| Error::input(format!("{name} of shape {shape:?} and labels of shape {labels:?} {rule}"));
        if shape.len() != labels.len() + 1 {
            return Err(mismatch("must have the same axes, but for one of channels"));
        }
        let mut lengths = shape.to_vec();
        let channels = lengths.remove(if self.options.channels_first { batch } else { labels.len() });
        if lengths[..batch] != labels[..batch] {
            return Err(mismatch("must have the same number of images"));
        }
        let divides = |(&len, &whole): (&usize, &usize)| len == whole || (len < whole && whole.is_multiple_of(len));
        if !lengths[batch..].iter().zip(&labels[batch..]).all(divides) {
            return Err(mismatch("must lie on one grid, or the labels' lengths be whole multiples of the others"));
        }
        if channels >= TOO_MANY {
            return Err(mismatch("are past the limit of 2^31 channels"));
        }
        Ok(FeatureGrid { dims: dims_of(&lengths[batch..]), channels: channels as u32 })
    }

    /// Checks the shape of a table that goes with an array of another shape.
    pub fn check_table(&self, name: &str, shape: &[usize], grid: FeatureGrid) -> Result<()> {
        let expected = [self.row_shape(), vec![grid.channels as usize]].concat();
        if shape == expected {
            return Ok(());
        }
        Err(Error::input(format!("{name} have shape {shape:?}, but must have shape {expected:?}")))
    }
}
