//! The columns that are in a file's own coordinates and unit.

use ndarray::{Array1, ArrayView1, ArrayView2};
use slic_host::{PerAxis, Spacing};
use slic_io::{Grid, World};

/// The column of the regions' surfaces, for regions of so many axes. scikit-image's `perimeter` is another measure.
pub(super) fn surface_name(axes: usize) -> &'static str {
    if axes == 2 { "perimeter_crack" } else { "surface" }
}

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
    pub fn columns(
        &self,
        frame_offsets: &[usize],
        sizes: ArrayView1<'_, u64>,
        centroids: ArrayView2<'_, f64>,
        faces: Option<ArrayView2<'_, u64>>,
    ) -> Vec<(String, Array1<f64>)> {
        let mut columns = vec![Array1::zeros(sizes.len()); self.coordinates()];
        let mut indices = Vec::new();
        for (frame, rows) in frame_offsets.windows(2).enumerate() {
            for row in rows[0]..rows[1] {
                indices.clear();
                indices.extend(centroids.row(row).iter().zip(&self.spacing).map(|(centroid, length)| centroid / length));
                if let Some(axis) = self.frame_axis {
                    indices.insert(axis, frame as f64);
                }
                for (column, coordinate) in columns.iter_mut().zip(self.world.affine.position(&indices)) {
                    column[row] = coordinate;
                }
            }
        }
        if let Some(voxel) = &self.world.voxel {
            columns.push(sizes.mapv(|size| size as f64 * voxel.size));
            let area = |faces: ArrayView1<'_, u64>| faces.iter().zip(&voxel.faces).map(|(&n, area)| n as f64 * area).sum();
            columns.extend(faces.map(|faces| faces.outer_iter().map(area).collect()));
        }
        self.names(faces.is_some()).into_iter().zip(columns).collect()
    }
}

/// A unit as a part of a name that is easy to type: `um` for µm, and `US_survey_foot`.
fn plain(unit: &str) -> String {
    unit.replace('µ', "u").replace('Å', "angstrom").replace(|c: char| !c.is_alphanumeric(), "_")
}
