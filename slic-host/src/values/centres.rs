//! Cluster centres, as the result of one job and the seeds of another.

use ndarray::{Array2, ArrayView2};

/// The lengths that a job measures distances and windows by, along the kernels' axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    /// The number of seeds that the mean segment size is taken from.
    pub seeded: u32,
    /// The distance that counts as much as a colour difference of one compactness.
    pub step: f64,
    /// A centre covers twice this on each side.
    pub window: [u32; 3],
    /// The usual distance between seeds.
    pub gap: [f64; 3],
    /// The segment size that was asked for.
    pub size: Option<[f64; 3]>,
}

/// The centres of the clusters, before connectivity is enforced. Clusters that lost all their voxels are left out.
#[derive(Clone, Debug)]
pub struct Centres {
    pub(crate) positions: Array2<f64>,
    pub(crate) colours: Option<Array2<f64>>,
    /// The shape of the image that they came from, and the scale of that job, for the next job to go on with.
    pub(crate) origin: Option<([u32; 3], Scale)>,
    /// The number of each centre's seed, if segments are tracked.
    pub(crate) seeds: Vec<u32>,
}

impl Centres {
    /// Seeds at these positions: a row for each, with a column for each spatial axis, in voxels.
    pub fn from_positions(positions: Array2<f64>) -> Self {
        Self { positions, colours: None, origin: None, seeds: Vec::new() }
    }

    /// A row for each centre, with a column for each spatial axis, in voxels.
    pub fn positions(&self) -> ArrayView2<'_, f64> {
        self.positions.view()
    }

    /// A row for each centre, with a column for each channel: Lab values, or intensities after scaling.
    pub fn colours(&self) -> Option<ArrayView2<'_, f64>> {
        self.colours.as_ref().map(|colours| colours.view())
    }
}
