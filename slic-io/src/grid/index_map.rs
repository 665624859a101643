//! How the indices of one array follow from those of another. Crops, levels, flips and changes of order are all this.

use serde::{Deserialize, Serialize};

/// An index of the old array: `start + stride * i`, where `i` is the new array's index along `axis`. Whole numbers are
/// the centres of voxels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Along {
    /// `None` if the new array lies at one index.
    pub axis: Option<usize>,
    pub start: f64,
    pub stride: f64,
}

impl Along {
    /// The first index, wherever the new array is read.
    pub(crate) const FIRST: Self = Self { axis: None, start: 0.0, stride: 1.0 };

    /// The same index as along `axis`.
    pub(crate) fn same(axis: usize) -> Self {
        Self { axis: Some(axis), ..Self::FIRST }
    }

    /// `new_len` voxels along `axis` that span the same stretch as `old_len` do.
    pub(crate) fn spanning(axis: usize, old_len: usize, new_len: usize) -> Self {
        let stride = old_len as f64 / new_len as f64;
        Self { axis: Some(axis), start: (stride - 1.0) / 2.0, stride }
    }

    pub(crate) fn at(&self, index: usize) -> f64 {
        self.start + self.stride * index as f64
    }
}

/// An [`Along`] for each axis of the old array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct IndexMap(pub Vec<Along>);

impl IndexMap {
    pub(crate) fn identity(rank: usize) -> Self {
        (0..rank).map(Along::same).collect()
    }

    /// The map to an array that lacks `axis` of the `rank` old ones.
    pub(crate) fn without(axis: usize, rank: usize) -> Self {
        let mut map = Self::identity(rank - 1);
        map.0.insert(axis, Along::FIRST);
        map
    }

    /// The map to an array whose axes are these old ones. `None` is a new axis of length 1.
    pub(crate) fn reordering(order: &[Option<usize>], rank: usize) -> Self {
        let new_axis = |old| order.iter().position(|&axis| axis == Some(old));
        (0..rank).map(|old| Along { axis: new_axis(old), ..Along::FIRST }).collect()
    }

    /// The old axis that runs along the new `axis`.
    pub(crate) fn old_axis(&self, axis: usize) -> Option<usize> {
        self.0.iter().position(|along| along.axis == Some(axis))
    }

    /// The map to the new array of `next`, whose old array is this map's new one.
    pub(crate) fn then(&self, next: &Self) -> Self {
        let follow = |along: &Along| {
            let Some(axis) = along.axis else { return *along };
            let next = next.0[axis];
            Along {
                axis: next.axis,
                start: along.start + along.stride * next.start,
                stride: along.stride * next.stride,
            }
        };
        self.0.iter().map(follow).collect()
    }

    /// The map back from a new array of `rank` axes.
    pub(crate) fn inverse(&self, rank: usize) -> Self {
        let back = |axis| {
            let Some(old) = self.old_axis(axis) else { return Along::FIRST };
            let Along { start, stride, .. } = self.0[old];
            Along { axis: Some(old), start: -start / stride, stride: stride.recip() }
        };
        (0..rank).map(back).collect()
    }

    /// Whether a map that was read from a file leads to distinct axes among `rank`, with strides that can be undone.
    pub(crate) fn is_sound(&self, rank: usize) -> bool {
        self.0.iter().enumerate().all(|(old, along)| {
            along.stride.is_normal() && along.axis.is_none_or(|axis| axis < rank && self.old_axis(axis) == Some(old))
        })
    }
}

impl FromIterator<Along> for IndexMap {
    fn from_iter<I: IntoIterator<Item = Along>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}
