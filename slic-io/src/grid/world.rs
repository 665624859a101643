//! Positions and sizes in a file's own coordinates and unit.

use super::Grid;
use crate::placement::{cross, dot};
use crate::{Affine, AxisRole, NamedAxis, Placement, VoxelSize};

/// Where a grid's voxels lie and how large they are, as far as its file says. It comes from [`Grid::world`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct World {
    /// The coordinates of each voxel. A grid that has only a voxel size is measured from the first voxel of its whole
    /// image, with X along its last axis.
    pub affine: Affine,
    /// A voxel's measures, if it has a length along each axis of a frame.
    pub voxel: Option<VoxelMeasures>,
}

/// How large one voxel is. It may be turned or sheared.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct VoxelMeasures {
    /// Its volume, or in 2D its area.
    pub size: f64,
    /// The area of its face across each axis of a frame, or in 2D the length of that side.
    pub faces: Vec<f64>,
    /// The unit of length, if the file names one.
    pub unit: Option<String>,
}

impl Grid {
    /// The positions and the size of the voxels, if the grid has a place in the world or a voxel size. It has no axis of
    /// channels, and two or three beside any `frame_axis`.
    pub fn world(&self, frame_axis: Option<usize>) -> Option<World> {
        let in_frame: Vec<_> = (0..self.shape.len()).filter(|&axis| Some(axis) != frame_axis).collect();
        let are_lengths = in_frame.iter().all(|&axis| is_a_length(&self.axes[axis]));
        let size = VoxelSize::of(in_frame.iter().map(|&axis| &self.axes[axis])).filter(|_| are_lengths);
        let placement = self.placement.as_ref().filter(|placement| placement.is_stated());
        let Some((affine, unit)) = placement.and_then(|placement| Some((placement.affine()?, placement.unit()))) else {
            let size =
                size.filter(|size| size.unit().is_some() || size.lengths().iter().any(|&length| length != 1.0))?;
            return Some(World { affine: self.affine_of_steps(&in_frame)?, voxel: VoxelMeasures::upright(&size) });
        };
        let steps: Vec<_> = in_frame.iter().map(|&axis| affine.steps[axis]).collect();
        // A map has no step along a depth, which leaves the voxel size.
        let voxel = size.and_then(|size| VoxelMeasures::new(&steps, unit).or_else(|| VoxelMeasures::upright(&size)));
        Some(World { affine, voxel })
    }

    /// The affine of a grid whose axes `in_frame` have steps and no place. Slices that are frames keep their depth.
    fn affine_of_steps(&self, in_frame: &[usize]) -> Option<Affine> {
        let measured = |(index, axis): (usize, NamedAxis)| {
            if !in_frame.contains(&index) && (axis.role() != AxisRole::Space || axis.step().is_none()) {
                return NamedAxis::default();
            }
            let origin = axis.origin().unwrap_or(0.0);
            axis.with_role(AxisRole::Space).with_origin(origin)
        };
        let mut axes: Vec<_> = self.upright().into_iter().enumerate().map(measured).collect();
        if let Some(unit) = self.axes[*in_frame.last()?].unit() {
            axes = axes.into_iter().map(|axis| axis.in_unit(unit)).collect();
        }
        Placement::of_coordinates(&axes)?.affine()
    }
}

/// The step of a time or an angle is no length.
fn is_a_length(axis: &NamedAxis) -> bool {
    axis.role() == AxisRole::Space || (axis.role() == AxisRole::Other && axis.name().is_empty())
}

impl VoxelMeasures {
    /// Those of a voxel with these edges, unless it is flat.
    fn new(steps: &[[f64; 3]], unit: Option<&str>) -> Option<Self> {
        let length = |vector| dot(vector, vector).sqrt();
        let (size, faces) = match *steps {
            [a, b] => (length(cross(a, b)), vec![length(b), length(a)]),
            [a, b, c] => (dot(a, cross(b, c)).abs(), [cross(b, c), cross(a, c), cross(a, b)].map(length).to_vec()),
            _ => return None,
        };
        size.is_normal().then(|| Self { size, faces, unit: unit.map(str::to_owned) })
    }

    fn upright(size: &VoxelSize) -> Option<Self> {
        let step = |(axis, &length): (usize, &f64)| [0, 1, 2].map(|at| if at == axis { length } else { 0.0 });
        Self::new(&size.lengths().iter().enumerate().map(step).collect::<Vec<_>>(), size.unit())
    }
}
