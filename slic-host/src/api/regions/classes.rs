//! What a classifier of regions needs: features before it, and smoothing after it.

use std::ops::ControlFlow;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::{Adjacency, FilterMeans, Regions};
use crate::{Input, Result};

impl Regions<'_> {
    /// The means of a Gaussian blur, of its gradient's length and of its Laplacian, at each of some scales. The image is
    /// filtered and pooled a tile at a time, so no filtered image is held.
    ///
    /// A scale is the Gaussian's deviation in voxels along the finest axis, and the blur is equally wide in space along the
    /// others. The voxel size is the [spacing](super::RegionOptions::spacing) if that was given, or else the one in the
    /// description of the labels or of the image.
    ///
    /// The filters are SciPy's `gaussian_filter`, `gaussian_gradient_magnitude` and `gaussian_laplace`, in single precision.
    /// Along an axis on which the deviation is under 0.8 voxels, derivatives are central differences of the blur. Missing
    /// samples are left out of the blur. A region within reach of an infinity, or of a NaN that is not missing, has NaN.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::Array2, regions::RegionOptions};
    ///
    /// let labels = Array2::from_shape_fn((20, 60), |(_, x)| 1 + x as u32 / 20);
    /// let ramp = Array2::from_shape_fn((20, 60), |(_, x)| 3 * x as u8);
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let means = engine.regions(&labels, &RegionOptions::new())?.filter_means(&ramp, &[1.0, 2.0])?;
    /// assert_eq!(means.gradient().shape(), [3, 2, 1]);
    /// assert!((means.gradient()[[1, 0, 0]] - 3.0).abs() < 0.01);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the scales are not 1 to 16 different numbers from 0.1 to 64, the image has another shape, or the tables and the
    /// planes that the widest filter reaches do not fit the memory.
    pub fn filter_means<'b>(&mut self, image: impl Into<Input<'b>>, scales: &[f64]) -> Result<FilterMeans> {
        self.filter_means_with_progress(image, scales, |_| ControlFlow::Continue(()))
    }

    /// Does what [`filter_means`](Self::filter_means) does, and tells `on_progress` the share that is done.
    ///
    /// # Errors
    /// As for `filter_means`, or of the kind [`Cancelled`](crate::ErrorKind::Cancelled) if `on_progress` breaks.
    pub fn filter_means_with_progress<'b>(
        &mut self,
        image: impl Into<Input<'b>>,
        scales: &[f64],
        mut on_progress: impl FnMut(f64) -> ControlFlow<()>,
    ) -> Result<FilterMeans> {
        let mut image = self.image(image)?;
        self.driver().filter_means(&mut image, scales, &mut on_progress)
    }

    /// The mean of each column over each region's neighbours, weighted by their contacts. `values` has a row for each
    /// region. NaN is left out, and a region that then has no neighbour keeps its own value.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
    ///
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let mut regions = engine.regions(&array![[1u8, 2, 3]], &RegionOptions::new())?;
    /// let graph = regions.adjacency()?;
    /// let means = regions.neighbour_means(&graph, array![[10.0], [20.0], [60.0]].view())?;
    /// assert_eq!(means, array![[20.0], [35.0], [20.0]]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the graph or the values are not those of these regions, or do not fit the memory.
    pub fn neighbour_means(&mut self, graph: &Adjacency, values: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        self.driver().neighbour_means(graph, values)
    }

    /// Smooths the probabilities of classes, so that regions follow the neighbours that look like them. `probabilities` has
    /// a row for each region and a column for each class. Each row of the result adds up to 1.
    ///
    /// `differences` says how unlike the two regions of each edge are, as
    /// [`colour_differences`](super::Contrasts::colour_differences) does. A `strength` of 1 suits most images.
    ///
    /// It takes 15 damped mean-field steps of a Potts model. A class costs `-ln(p + 0.02)`. An edge between two classes costs
    /// `3 strength (regions / edges) c exp(-d² / 2)`, where `c` and `d` are its contact and its difference, each over its mean
    /// in the frame. It costs nothing if its difference is not finite.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
    ///
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let mut regions = engine.regions(&array![[1u8, 2, 3, 4]], &RegionOptions::new())?;
    /// let graph = regions.adjacency()?;
    /// let contrasts = regions.contrasts(&graph, &array![[10u8, 12, 11, 90]])?;
    /// let probabilities = array![[0.9, 0.1], [0.4, 0.6], [0.9, 0.1], [0.4, 0.6]];
    /// let smoothed = regions.smooth(&graph, contrasts.colour_differences(), probabilities.view(), 1.0)?;
    /// assert_eq!(smoothed.column(1).mapv(|share| share > 0.5), array![false, false, false, true]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the arrays are not those of these regions, a probability is negative or not finite, a row is all 0, or the
    /// strength is not from 0 to 1000.
    pub fn smooth(
        &mut self,
        graph: &Adjacency,
        differences: ArrayView1<'_, f64>,
        probabilities: ArrayView2<'_, f64>,
        strength: f64,
    ) -> Result<Array2<f64>> {
        self.driver().smooth(graph, differences, probabilities, strength)
    }

    /// Makes a graph of these regions from the arrays of an [`Adjacency`], which may have been stored or thinned.
    ///
    /// # Errors
    /// Unless the edges are sorted pairs of rows within a frame, the lower first, each with a positive contact.
    pub fn adjacency_from(&self, edges: Array2<u32>, contacts: Array1<f64>) -> Result<Adjacency> {
        self.state.adjacency_from(edges, contacts)
    }
}
