//! An image that is read in part, turned, or at another resolution.

use std::io;
use std::ops::Range;

use super::Image;
use crate::error::{Error, Result, about, invalid};
use crate::grid::{Along, IndexMap, crop_map};
use crate::read::{Nearest, Window};
use crate::{AxisRole, Fit, Grid, record};

impl Image {
    /// A box of the image, as an image of its own. There is a range for each axis, and none is empty.
    ///
    /// # Errors
    /// If the ranges are no such box.
    pub fn cropped(self, ranges: &[Range<usize>]) -> Result<Self> {
        let shape = self.shape();
        let is_within = |(range, &len): (&Range<usize>, &usize)| range.start < range.end && range.end <= len;
        if ranges.len() != shape.len() || !ranges.iter().zip(shape).all(is_within) {
            return Err(Error::new(&self.path, invalid(format!("{ranges:?} is no box of the shape {shape:?}"))));
        }
        let grid = self.grid.cropped(ranges);
        Ok(self.mapped(&crop_map(ranges), grid))
    }

    /// The image as it lies on `target`: turned, cropped or at the nearest voxels, as [`Grid::fit`] finds.
    /// `target` has no channels.
    ///
    /// The result has the shape of `target`, and besides that the image's `channel_axis`, which
    /// [`channels`](Self::channels) then gives. That axis keeps its index, or stays the last.
    ///
    /// # Errors
    /// If the image does not cover `target`.
    pub fn aligned(self, target: &Grid, channel_axis: Option<usize>) -> Result<Self> {
        let (map, grid) = about(&self.path, || self.locate(target, channel_axis))?;
        Ok(self.mapped(&map, grid))
    }

    /// The map to what [`aligned`](Self::aligned) gives, and its grid.
    fn locate(&self, target: &Grid, channel_axis: Option<usize>) -> io::Result<(IndexMap, Grid)> {
        let rank = self.shape().len();
        let own = match channel_axis {
            Some(axis) if axis >= rank => return Err(invalid(format!("it has no axis {axis}"))),
            Some(axis) => self.grid.without_axis(axis),
            None => self.grid.clone(),
        };
        let (mut map, fit) = own.locate(target).map_err(invalid)?;
        let mut grid = own;
        if fit == Fit::Same {
            map = IndexMap::identity(grid.shape.len());
        } else {
            grid = grid.mapped(target.shape(), &map);
        }
        let Some(axis) = channel_axis else { return Ok((map, grid)) };
        let last = target.shape().len();
        let index = if axis == rank - 1 { last } else { axis.min(last) };
        map = map.then(&IndexMap::without(index, last + 1).inverse(last));
        map.0.insert(axis, Along::same(index));
        for other in grid.axes.iter_mut().filter(|other| other.role() == AxisRole::Channel) {
            *other = other.renamed("");
        }
        Ok((map, grid.with_axis(index, self.grid.axes[axis].clone().with_role(AxisRole::Channel), self.shape()[axis])))
    }

    /// The new array of `map`, which has `grid`.
    fn mapped(self, map: &IndexMap, grid: Grid) -> Self {
        let Self { path, mut opened, nearest, window, .. } = self;
        record::move_frames(&mut opened.facts.attributes, |axis| map.0.get(axis)?.axis);
        let map = nearest.map_or_else(|| map.clone(), |Nearest(earlier)| earlier.then(map));
        let nearest = Nearest::arrange(&mut opened, &map, &grid);
        Self::of_parts(path, opened, nearest.map(|nearest| (nearest, grid)), Window::new(window.budget()))
    }
}
