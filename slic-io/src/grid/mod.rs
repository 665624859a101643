//! An array's voxels and where they lie, apart from their values.

mod fit;
mod index_map;
mod locate;
mod plane;
mod world;

use std::ops::Range;

pub use fit::Fit;
pub(crate) use index_map::{Along, IndexMap};
pub use plane::{Coordinates, Plane};
use serde::{Deserialize, Serialize};
use slic_host::Description;
pub use world::{VoxelMeasures, World};

use crate::{AxisRole, NamedAxis, Placement};

/// An array's shape, its axes and its place. Every image has one, and an output that is given it through
/// [`WriteOptions::grid`](crate::WriteOptions::grid) lies on that image.
///
/// A grid that is cropped or resized remembers the whole, so labels find their part of an image that has no place.
///
/// ```
/// use slic_io::{Fit, Grid, NamedAxis};
///
/// let y = NamedAxis::new("y").with_coordinates(12.0, -0.1, Some("mm"));
/// let x = NamedAxis::new("x").with_coordinates(100.0, 0.5, Some("mm"));
/// let image = Grid::new(&[40, 60], vec![y, x]);
/// let crop = image.cropped(&[10..20, 4..8]);
///
/// assert_eq!(crop.placement().unwrap().affine().unwrap().position(&[0.0, 0.0]), [102.0, 11.0, 0.0]);
/// assert_eq!(image.fit(&crop), Fit::Contains { ranges: vec![10..20, 4..8] });
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Grid {
    pub(crate) shape: Vec<usize>,
    pub(crate) axes: Vec<NamedAxis>,
    pub(crate) placement: Option<Placement>,
    pub(crate) whole: Whole,
    /// Whether a person named the axes. Otherwise the names only follow from the format or from their order.
    pub(crate) has_chosen_names: bool,
}

/// A grid as it is read. Files hold this form for good, so a field is only ever added, with a default.
#[derive(Deserialize)]
struct Unchecked {
    shape: Vec<usize>,
    axes: Vec<NamedAxis>,
    placement: Option<Placement>,
    whole: Whole,
    has_chosen_names: bool,
}

impl TryFrom<Unchecked> for Grid {
    type Error = &'static str;

    fn try_from(Unchecked { shape, axes, placement, whole, has_chosen_names }: Unchecked) -> Result<Self, Self::Error> {
        let rank = shape.len();
        let is_sound = axes.len() == rank
            && placement.as_ref().is_none_or(|placement| placement.is_sound(rank))
            && whole.shape.len() == whole.indices.0.len()
            && whole.indices.is_sound(rank);
        is_sound
            .then_some(Self { shape, axes, placement, whole, has_chosen_names })
            .ok_or("the grid's parts do not agree")
    }
}

/// The image at full resolution that a grid is a part or a level of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Whole {
    pub shape: Vec<usize>,
    pub indices: IndexMap,
}

impl Whole {
    pub(crate) fn itself(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), indices: IndexMap::identity(shape.len()) }
    }

    /// An image of `shape`, which a level of `level_shape` spans.
    pub(crate) fn above(level_shape: &[usize], shape: &[usize]) -> Self {
        let indices = (0..shape.len()).map(|axis| Along::spanning(axis, shape[axis], level_shape[axis])).collect();
        Self { shape: shape.to_vec(), indices }
    }

    fn without_short_axes(&self) -> Self {
        let (shape, indices) = self.shape.iter().zip(&self.indices.0).filter(|(len, _)| **len > 1).unzip();
        Self { shape, indices: IndexMap(indices) }
    }
}

impl Grid {
    /// The grid of an array. It has a place if axes in space have [coordinates](NamedAxis::with_coordinates).
    ///
    /// # Panics
    /// Unless there is an axis for each length.
    pub fn new(shape: &[usize], axes: Vec<NamedAxis>) -> Self {
        assert_eq!(shape.len(), axes.len(), "a grid needs an axis for each length");
        Self {
            shape: shape.to_vec(),
            placement: Placement::of_coordinates(&axes),
            whole: Whole::itself(shape),
            has_chosen_names: axes.iter().all(|axis| !axis.name().is_empty()),
            axes,
        }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The name, role and step of each axis.
    pub fn axes(&self) -> &[NamedAxis] {
        &self.axes
    }

    /// Where the grid lies in the world, if that is known. Its affine has a step for each of the grid's axes.
    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    /// What the engine needs to know of the axes.
    pub fn description(&self) -> Description {
        let mut description = Description::default();
        description.axes = self.axes.iter().map(Into::into).collect();
        description
    }

    /// The grid without one axis, such as that of the channels or the frames.
    #[must_use]
    pub fn without_axis(&self, axis: usize) -> Self {
        let mut shape = self.shape.clone();
        shape.remove(axis);
        let mut grid = self.mapped(&shape, &IndexMap::without(axis, self.shape.len()));
        if let Some(in_whole) = self.whole.indices.old_axis(axis) {
            grid.whole.shape.remove(in_whole);
            grid.whole.indices.0.remove(in_whole);
        }
        grid
    }

    /// The grid without the axis that is named as channels, if it has one.
    #[must_use]
    pub fn without_channels(&self) -> Self {
        match self.axes.iter().position(|axis| axis.role() == AxisRole::Channel) {
            Some(axis) => self.without_axis(axis),
            None => self.clone(),
        }
    }

    /// The grid with another name for one axis, and the role that the name implies. An empty name leaves it unnamed.
    #[must_use]
    pub fn with_axis_name(&self, axis: usize, name: &str) -> Self {
        let mut grid = self.clone();
        grid.axes[axis] = self.axes[axis].renamed(name);
        grid
    }

    /// The grid on a map, if its axes X and Y have coordinates. `system` is well-known text, or a code such as
    /// `EPSG:32633`. It may be empty if the system is not known.
    #[must_use]
    pub fn with_crs(&self, system: &str) -> Self {
        let on_map = Placement::of_map_coordinates(&self.axes, system);
        Self { placement: on_map.or_else(|| self.placement.clone()), ..self.clone() }
    }

    /// A box of the grid.
    ///
    /// # Panics
    /// Unless there is a range for each axis.
    #[must_use]
    pub fn cropped(&self, ranges: &[Range<usize>]) -> Self {
        assert_eq!(ranges.len(), self.shape.len(), "a crop needs a range for each axis");
        let shape: Vec<_> = ranges.iter().map(Range::len).collect();
        self.mapped(&shape, &crop_map(ranges))
    }

    /// A grid of another shape that spans the same space, as a level of a pyramid does.
    ///
    /// # Panics
    /// Unless there is a length for each axis.
    #[must_use]
    pub fn resized(&self, shape: &[usize]) -> Self {
        assert_eq!(shape.len(), self.shape.len(), "a level needs a length for each axis");
        self.mapped(shape, &Whole::above(shape, &self.shape).indices)
    }

    /// How this grid lies to `target`. Neither should have an axis of channels.
    ///
    /// Grids that both have a place of one kind are compared by it. Others are compared by what they remember of a
    /// crop or a level, and failing that by their shapes. Axes of length 1 may be missing from either.
    pub fn fit(&self, target: &Self) -> Fit {
        match self.locate(target) {
            Ok((_, fit)) => fit,
            Err(reason) => Fit::Elsewhere(reason),
        }
    }

    /// The grid of the new array of `map`, whose old array is this one.
    pub(crate) fn mapped(&self, shape: &[usize], map: &IndexMap) -> Self {
        let axis = |axis| match map.old_axis(axis) {
            Some(old) => self.axes[old].sampled(map.0[old].start, map.0[old].stride),
            None => NamedAxis::default(),
        };
        Self {
            shape: shape.to_vec(),
            axes: (0..shape.len()).map(axis).collect(),
            placement: self.placement.as_ref().map(|placement| placement.mapped(map, shape.len())),
            whole: Whole { shape: self.whole.shape.clone(), indices: self.whole.indices.then(map) },
            has_chosen_names: self.has_chosen_names,
        }
    }

    /// The grid with a further axis at `index`, which has no part in its place.
    pub(crate) fn with_axis(&self, index: usize, axis: NamedAxis, len: usize) -> Self {
        let mut shape = self.shape.clone();
        shape.insert(index, len);
        let mut grid = self.mapped(&shape, &IndexMap::without(index, shape.len()).inverse(self.shape.len()));
        grid.axes[index] = axis;
        let in_whole = index.min(grid.whole.shape.len());
        grid.whole.shape.insert(in_whole, len);
        grid.whole.indices.0.insert(in_whole, Along::same(index));
        grid
    }

    /// Whether the grid is all of its image, at full resolution and in its order.
    pub fn is_whole(&self) -> bool {
        self.whole.without_short_axes() == Whole::itself(&self.shape).without_short_axes()
    }

    /// Whether anything is known of where the grid lies, in the world or in its image.
    pub fn has_place(&self) -> bool {
        self.placement.is_some() || !self.is_whole() || self.axes.iter().any(|axis| axis.origin().is_some())
    }

    /// The axes with the coordinates that best give their place each by itself, for formats that have no rotation. A
    /// grid without a place is measured from the first voxel of its image.
    pub(crate) fn upright(&self) -> Vec<NamedAxis> {
        let upright = |(index, axis): (usize, &NamedAxis)| {
            if let Some(line) = self.placement.as_ref().and_then(|placement| placement.line(index)) {
                return axis.clone().with_coordinates(line.origin, line.step, line.unit.or(axis.unit()));
            }
            let in_whole = self.whole.indices.old_axis(index).map(|old| self.whole.indices.0[old]);
            match (axis.origin(), in_whole, axis.signed_step()) {
                (None, Some(along), Some(step)) if along.start != 0.0 => {
                    axis.clone().with_coordinates(along.start * step / along.stride, step, axis.unit())
                }
                (None, Some(along), None) if along.stride != 1.0 => {
                    axis.clone().with_coordinates(along.start, along.stride, None)
                }
                (None, Some(along), None) if along.start != 0.0 => axis.clone().with_origin(along.start),
                _ => axis.clone(),
            }
        };
        self.axes.iter().enumerate().map(upright).collect()
    }
}

/// The map to the box of `ranges`.
pub(crate) fn crop_map(ranges: &[Range<usize>]) -> IndexMap {
    ranges.iter().enumerate().map(|(axis, range)| Along { start: range.start as f64, ..Along::same(axis) }).collect()
}

/// The axes longer than 1.
pub(crate) fn long_axes(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).filter(|&axis| shape[axis] > 1).collect()
}

/// The map between two shapes that differ at most in their axes of length 1.
pub(crate) fn reshaping(old: &[usize], new: &[usize]) -> Option<IndexMap> {
    if old == new {
        return Some(IndexMap::identity(old.len()));
    }
    let (old_axes, new_axes) = (long_axes(old), long_axes(new));
    if !old_axes.iter().map(|&axis| old[axis]).eq(new_axes.iter().map(|&axis| new[axis])) {
        return None;
    }
    let mut map = IndexMap(vec![Along::FIRST; old.len()]);
    for (old_axis, new_axis) in old_axes.into_iter().zip(new_axes) {
        map.0[old_axis] = Along::same(new_axis);
    }
    Some(map)
}
