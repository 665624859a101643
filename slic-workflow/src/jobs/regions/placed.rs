//! The columns that are in a file's own coordinates and unit.

use ndarray::{ArrayView1, ArrayView2};
use slic_host::{PerAxis, Spacing};
use slic_io::{Grid, World};

/// The column of the regions' surfaces, for regions of so many axes. scikit-image's `perimeter` is another measure.
pub(super) fn surface_name(axes: usize) -> &'static str {
    if axes == 2 { "perimeter_crack" } else { "surface" }
}

/// A column that gives the value of any row, so that it takes no memory and any thread can work it out.
pub type PlacedValues<'a> = Box<dyn Fn(usize) -> f64 + Sync + 'a>;

/// Turns measurements of regions into the coordinates and the unit of their file.
#[derive(Clone, Debug)]
pub struct PlacedRegions {
    world: World,
    frame_axis: Option<usize>,
    /// The spacing along each axis of a frame, which the centroids were multiplied by.
    spacing: Vec<f64>,
}

impl PlacedRegions {
    /// For regions on `grid` that are measured with these frames and this spacing. It is `None` if the grid has neither
    /// a place nor a voxel size.
    pub fn new(grid: &Grid, frame_axis: Option<usize>, spacing: Option<&Spacing>) -> Option<Self> {
        let world = grid.world(frame_axis)?;
        let axes = grid.axes().iter().enumerate().filter(|&(index, _)| Some(index) != frame_axis).map(|(_, axis)| axis);
        let spacing = match spacing {
            Some(Spacing::Lengths(PerAxis(lengths))) => lengths.iter().copied().cycle().take(axes.count()).collect(),
            Some(Spacing::File) => slic_io::VoxelSize::of(axes)?.lengths().to_vec(),
            _ => vec![1.0; axes.count()],
        };
        Some(Self { world, frame_axis, spacing })
    }

    /// The names of the [`columns`](Self::columns).
    pub fn names(&self, has_faces: bool) -> Vec<String> {
        let mut names: Vec<_> = ["centroid_x", "centroid_y", "centroid_z"].map(String::from).into();
        names.truncate(self.coordinates());
        let Some(voxel) = &self.world.voxel else { return names };
        let in_unit = |name: &str, power: &str| match &voxel.unit {
            Some(unit) => format!("{name}_{}{power}", plain(unit)),
            None => format!("{name}_scaled"),
        };
        let is_flat = voxel.faces.len() == 2;
        names.push(if is_flat { in_unit("area", "2") } else { in_unit("volume", "3") });
        if has_faces {
            names.push(in_unit(surface_name(voxel.faces.len()), if is_flat { "" } else { "2" }));
        }
        names
    }

    /// X and Y, and Z unless it is 0 everywhere.
    fn coordinates(&self) -> usize {
        let affine = &self.world.affine;
        if affine.steps.iter().chain([&affine.origin]).any(|vector| vector[2] != 0.0) { 3 } else { 2 }
    }

    /// Each region's centroid and size, and its perimeter or surface if there are `faces`, with the columns' names. The
    /// arguments are those that the engine's `Regions`, `Shapes` and `Surfaces` have under their names.
    pub fn columns<'a>(
        &'a self,
        frame_offsets: &'a [usize],
        sizes: ArrayView1<'a, u64>,
        centroids: ArrayView2<'a, f64>,
        faces: Option<ArrayView2<'a, u64>>,
    ) -> Vec<(String, PlacedValues<'a>)> {
        let positions = (0..self.coordinates()).map(|coordinate| self.positions(coordinate, frame_offsets, centroids));
        let mut columns: Vec<_> = positions.collect();
        if let Some(voxel) = &self.world.voxel {
            columns.push(Box::new(move |row| sizes[row] as f64 * voxel.size));
            if let Some(faces) = faces {
                let areas = move |row| faces.row(row).iter().zip(&voxel.faces).map(|(&n, area)| n as f64 * area).sum();
                columns.push(Box::new(areas));
            }
        }
        self.names(faces.is_some()).into_iter().zip(columns).collect()
    }

    /// The centroids' X, Y or Z.
    fn positions<'a>(
        &'a self,
        coordinate: usize,
        frame_offsets: &'a [usize],
        centroids: ArrayView2<'a, f64>,
    ) -> PlacedValues<'a> {
        let origin = self.world.affine.origin[coordinate];
        let mut steps: Vec<_> = self.world.affine.steps.iter().map(|step| step[coordinate]).collect();
        let frame_step = self.frame_axis.map_or(0.0, |axis| steps.remove(axis));
        for (step, length) in steps.iter_mut().zip(&self.spacing) {
            *step /= length;
        }
        Box::new(move |row| {
            let frame = frame_offsets.partition_point(|&first| first <= row) - 1;
            let in_frame: f64 = steps.iter().enumerate().map(|(axis, step)| step * centroids[[row, axis]]).sum();
            origin + frame as f64 * frame_step + in_frame
        })
    }
}

/// A unit as a part of a name that is easy to type: `um` for µm, and `US_survey_foot`.
fn plain(unit: &str) -> String {
    unit.replace('µ', "u").replace('Å', "angstrom").replace(|c: char| !c.is_alphanumeric(), "_")
}
