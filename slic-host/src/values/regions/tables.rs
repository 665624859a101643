//! What is found of the regions. Each table has a row for each region, or for each edge of their graph.

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, ArrayView3, Axis};

#[cfg(doc)]
use crate::regions::Regions;

/// Each region's size, centroid and bounding box. It comes from [`Regions::shapes`].
#[derive(Clone, Debug, PartialEq)]
pub struct Shapes {
    pub(crate) sizes: Array1<u64>,
    pub(crate) areas: Array1<f64>,
    pub(crate) centroids: Array2<f64>,
    pub(crate) boxes: Array2<u32>,
}

impl Shapes {
    /// The number of voxels.
    pub fn sizes(&self) -> ArrayView1<'_, u64> {
        self.sizes.view()
    }

    /// The area, or in 3D the volume, in the spacing's unit.
    pub fn areas(&self) -> ArrayView1<'_, f64> {
        self.areas.view()
    }

    /// The mean position in the spacing's unit, with a column for each axis. The first voxel's centre is at 0.
    pub fn centroids(&self) -> ArrayView2<'_, f64> {
        self.centroids.view()
    }

    /// The least index along each axis, and then one more than the greatest along each.
    pub fn bounding_boxes(&self) -> ArrayView2<'_, u32> {
        self.boxes.view()
    }
}

/// The sides of pixels, or the faces of voxels, that bound each region. It comes from [`Regions::surfaces`].
#[derive(Clone, Debug, PartialEq)]
pub struct Surfaces {
    pub(crate) faces: Array2<u64>,
    pub(crate) areas: Array1<f64>,
}

impl Surfaces {
    /// Their number, with a column for the faces across each axis.
    pub fn faces(&self) -> ArrayView2<'_, u64> {
        self.faces.view()
    }

    /// Their area, or in 2D their length, in the spacing's unit.
    pub fn areas(&self) -> ArrayView1<'_, f64> {
        self.areas.view()
    }
}

/// The axes of the ellipse or ellipsoid that has each region's second moments, the longest first. It comes from
/// [`Regions::principal_axes`].
#[derive(Clone, Debug, PartialEq)]
pub struct PrincipalAxes {
    pub(crate) lengths: Array2<f64>,
    pub(crate) directions: Array3<f64>,
}

impl PrincipalAxes {
    /// The full lengths in the spacing's unit. The first is scikit-image's `axis_major_length`, and the last its
    /// `axis_minor_length`.
    pub fn lengths(&self) -> ArrayView2<'_, f64> {
        self.lengths.view()
    }

    /// The unit vector of each length, indexed by row, principal axis and array axis. Its largest component is
    /// positive.
    pub fn directions(&self) -> ArrayView3<'_, f64> {
        self.directions.view()
    }
}

/// Statistics with a row for each region and a column for each channel. It comes from [`Regions::intensities`].
///
/// As in NumPy, a NaN makes all four NaN for its region and channel. An infinity is an extreme like any other, and makes
/// the mean infinite (NaN if there are both) and the standard deviation NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Intensities(pub(crate) Array3<f64>);

impl Intensities {
    /// The mean.
    pub fn mean(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 0)
    }

    /// The standard deviation, with the region's size as the divisor.
    pub fn std(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 1)
    }

    /// The least sample.
    pub fn min(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 2)
    }

    /// The greatest sample.
    pub fn max(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 3)
    }

    /// The sum of the samples.
    pub fn sum(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 4)
    }
}

/// Each pair of regions that share a face, once. It comes from [`Regions::adjacency`].
#[derive(Clone, Debug, PartialEq)]
pub struct Adjacency {
    pub(crate) edges: Array2<u32>,
    pub(crate) contacts: Array1<f64>,
    pub(crate) frame_offsets: Vec<usize>,
}

impl Adjacency {
    /// The two regions' rows `[a, b]`, with `a < b`, sorted by `a` and then `b`. [`Regions::ids`] has their ids.
    pub fn edges(&self) -> ArrayView2<'_, u32> {
        self.edges.view()
    }

    /// The area of the shared faces, or in 2D the length of the shared sides, in the spacing's unit.
    pub fn contacts(&self) -> ArrayView1<'_, f64> {
        self.contacts.view()
    }

    /// Frame `f` has the edges from `offsets[f]` up to `offsets[f + 1]`. Labels without frames are one frame.
    pub fn frame_offsets(&self) -> ArrayView1<'_, usize> {
        ArrayView1::from(&self.frame_offsets)
    }
}

/// How much an image differs across each edge of an [`Adjacency`], in the samples' unit. It comes from
/// [`Regions::contrasts`].
///
/// As in NumPy, a NaN or an infinity among the values behind a result makes that result NaN or infinite.
#[derive(Clone, Debug, PartialEq)]
pub struct Contrasts {
    pub(crate) colour_differences: Array1<f64>,
    pub(crate) boundary_contrasts: Array1<f64>,
}

impl Contrasts {
    /// The Euclidean distance between the two regions' means, which is the weight of scikit-image's `rag_mean_color`.
    pub fn colour_differences(&self) -> ArrayView1<'_, f64> {
        self.colour_differences.view()
    }

    /// The mean over the shared faces of the Euclidean distance between a face's two voxels. Spacing plays no part.
    pub fn boundary_contrasts(&self) -> ArrayView1<'_, f64> {
        self.boundary_contrasts.view()
    }
}

/// Each region's commonest scribble. It comes from [`Regions::majority`].
#[derive(Clone, Debug, PartialEq)]
pub struct Majority {
    pub(crate) values: Array1<i64>,
    pub(crate) shares: Array1<f64>,
}

impl Majority {
    /// The commonest value other than 0, and the lowest of equals. It is 0 for a region with no other.
    pub fn values(&self) -> ArrayView1<'_, i64> {
        self.values.view()
    }

    /// The share of all the region's voxels that have that value, from 0 to 1. It is 0 where the value is.
    pub fn shares(&self) -> ArrayView1<'_, f64> {
        self.shares.view()
    }
}
