//! From labels to features and graphs: region tables, adjacency, texture, pooling, painting, merging and objects.
//!
//! [`Engine::regions`] gives each region of a 2D or 3D label array a *row*, in the order of the ids. Every result has
//! its rows in that order, and the same bits on the GPU and on the CPU.
//!
//! ```
//! use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
//!
//! let labels = array![[7u32, 7, 0], [7, 900, 900]];
//! let image = array![[1u8, 2, 50], [3, 10, 20]];
//! let mut engine = Engine::new(Device::Auto)?;
//! let mut regions = engine.regions(&labels, &RegionOptions::new())?;
//! assert_eq!(regions.ids(), array![7, 900]);
//! assert_eq!(regions.shapes()?.sizes(), array![3, 2]);
//! assert_eq!(regions.adjacency()?.edges(), array![[0, 1]]);
//!
//! let means = regions.pool(&image)?;
//! assert_eq!(means, array![[2.0], [15.0]]);
//! let bright = means.column(0).mapv(|mean| mean > 10.0);
//! assert_eq!(regions.paint(&bright, false)?, array![[false, false, false], [false, true, true]].into_dyn());
//! # Ok::<(), slic_host::Error>(())
//! ```
//!
//! Labels that are larger than memory go to [`Engine::regions_by_slabs`], and stacks of images take
//! [`RegionOptions::frames`]. Inside a network, [`Pooling`] pools and paints without leaving the device.

mod canvas;
mod classes;
mod coarsen;
mod components;
mod outlines;
mod paint;
mod pooling;
mod step;

use std::sync::OnceLock;

use ndarray::{ArcArray1, Array2, ArrayView1, Axis};

pub use self::canvas::Canvas;
pub use self::pooling::Pooling;
pub use self::step::Step;
use super::auto::Work;
use crate::drivers::regions::{Driver, State};
use crate::plan::RegionTask;
use crate::runtime::Runtime;
use crate::stages::regions::intensities::STATISTICS;
pub use crate::values::regions::{
    Adjacency, Background, Batching, Coarsening, ComponentOptions, Components, Contrasts, FilterMeans, Grower,
    Hierarchy, Intensities, LabelRule, Majority, Outline, OutlineSink, PaintSink, PoolingOptions, PrincipalAxes,
    Reduce, RegionOptions, Shapes, Surfaces, Until, check_scales,
};
use crate::{Engine, Error, Input, Result};

/// The regions of a label array, on an engine's device. It comes from [`Engine::regions`], and holds that engine until
/// it is dropped or [detached](Self::detach).
///
/// An *image* here has the labels' shape, with or without one more axis of channels. Its samples may be of any type,
/// and on the host, on the device or in a source. It is read by slabs, in the memory that the tables leave. Its
/// [missing](RegionOptions::nodata) samples are left out, and a region that has no others has NaN for its statistics.
pub struct Regions<'a> {
    /// Before the engine, so that its memory goes back first.
    state: State,
    /// The labels, if they may be read again.
    labels: Unshared<Option<Input<'a>>>,
    engine: Holder<'a>,
    /// The copy of the ids that callers share. It is made when one first asks.
    shared_ids: OnceLock<ArcArray1<u64>>,
}

enum Holder<'a> {
    Borrowed(&'a Engine),
    Own(Box<Engine>),
}

impl Holder<'_> {
    fn get(&self) -> &Engine {
        match self {
            Self::Borrowed(engine) => engine,
            Self::Own(engine) => engine,
        }
    }
}

/// Lets a public type be `Sync` though it holds a source or a sink, which need not be.
struct Unshared<T>(T);

// SAFETY: the value is only reached through `get`, which takes an exclusive borrow.
unsafe impl<T: Send> Sync for Unshared<T> {}

impl<T> Unshared<T> {
    fn get(&mut self) -> &mut T {
        &mut self.0
    }
}

impl Engine {
    /// Finds the regions of a 2D or 3D array of labels, of any type if they are whole numbers. The voxels that have one id are one
    /// region, whether or not they touch. Ids may be of any size, but not negative.
    ///
    /// The labels are not needed afterwards, since the device keeps 4 bytes for each voxel. Work of other CUDA streams
    /// on any input must be complete.
    ///
    /// # Errors
    /// If the labels are not 2D or 3D, hold a fraction or a negative id that is not the background, or do not fit the
    /// memory, or the options do not suit them.
    pub fn regions<'b>(&mut self, labels: impl Into<Input<'b>>, options: &RegionOptions) -> Result<Regions<'_>> {
        let mut labels = labels.into();
        let task = RegionTask::new(labels.shape(), labels.dtype, labels.description(), options)?;
        let state = State::new(self.runtime_for_regions(&labels), &self.resources, task, &mut labels, None)?;
        Ok(Regions::new(state, None, Holder::Borrowed(self)))
    }

    /// Does what [`regions`](Self::regions) does, for labels of any size. It keeps them borrowed, and if the memory
    /// limit or the device has no room for 4 bytes a voxel, each call reads them again. The results have the same bits.
    ///
    /// `steps` may be empty. If it lists the calls that will follow, their results count towards the memory limit too,
    /// and a limit that is too small is refused with the least that would do for all of them.
    ///
    /// ```
    /// use slic_host::{Engine, ndarray::Array3, regions::{RegionOptions, Step}};
    ///
    /// let labels = Array3::from_shape_fn((200, 32, 32), |(z, y, _)| (1 + z / 10 * 4 + y / 8) as u32);
    /// let mut engine = Engine::builder().memory_limit(100_000).build()?;
    /// let mut regions = engine.regions_by_slabs(&labels, &RegionOptions::new(), &[Step::Shapes])?;
    /// assert_eq!(regions.shapes()?.sizes()[0], 10 * 8 * 32);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`regions`](Self::regions), or if the limit is too small for a step.
    pub fn regions_by_slabs<'a>(
        &'a mut self,
        labels: impl Into<Input<'a>>,
        options: &RegionOptions,
        steps: &[Step<'_>],
    ) -> Result<Regions<'a>> {
        let labels = labels.into();
        let task = RegionTask::new(labels.shape(), labels.dtype, labels.description(), options)?;
        Regions::by_slabs(self, task, labels, steps)
    }

    fn runtime_for_regions(&self, labels: &Input<'_>) -> &Runtime {
        let device = if labels.is_on_device() { self.device() } else { self.device_for_regions(labels.shape()) };
        self.count(Work::of_regions(labels.shape()));
        self.runtime_on(device)
    }
}

impl<'a> Regions<'a> {
    fn new(state: State, labels: Option<Input<'a>>, engine: Holder<'a>) -> Self {
        Self { state, labels: Unshared(labels), engine, shared_ids: OnceLock::new() }
    }

    fn by_slabs(engine: &'a mut Engine, task: RegionTask, mut labels: Input<'a>, steps: &[Step<'_>]) -> Result<Self> {
        let runtime = engine.runtime_for_regions(&labels);
        let plan = step::demands(&runtime.stream, &task, steps)?;
        let state = State::new(runtime, &engine.resources, task, &mut labels, Some(plan))?;
        Ok(Self::new(state, Some(labels), Holder::Borrowed(engine)))
    }

    fn driver(&mut self) -> Driver<'_, 'a> {
        let runtime = self.engine.get().runtime_on(self.state.device);
        Driver { runtime, state: &mut self.state, labels: self.labels.get().as_mut() }
    }

    /// Moves to the engine's device, for an array that is there. [`Device::Auto`](crate::Device::Auto) may have begun on
    /// the CPU.
    fn move_to_device(&mut self) -> Result<()> {
        let engine = self.engine.get();
        if engine.device() == self.state.device {
            return Ok(());
        }
        self.state.move_to_gpu(engine.runtime_on(self.state.device), engine.runtime(), self.labels.get().as_ref())
    }

    /// Takes an image for a step, without any spare axes of length 1.
    fn image<'b>(&mut self, image: impl Into<Input<'b>>) -> Result<Input<'b>> {
        let image = image.into().squeezed_to(&[self.shape()]);
        if image.is_on_device() {
            self.move_to_device()?;
        }
        Ok(image)
    }

    /// Lets go of the engine, so that it can run other jobs. The regions move to a new engine with the same device,
    /// threads and settings, which has a memory limit of its own.
    ///
    /// ```
    /// use slic_host::{Device, Engine, Options, ndarray::Array2, regions::RegionOptions};
    ///
    /// let image = Array2::from_shape_fn((48, 64), |(y, x)| (x + y) as u8);
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let fine = engine.job(&image, &Options::new().n_segments(48)).run()?;
    /// let mut regions = engine.regions(fine.labels(), &RegionOptions::new())?.detach()?;
    /// let coarse = engine.job(&image, &Options::new().n_segments(4)).run()?;
    /// let parents = regions.majority(coarse.labels())?;
    /// assert_eq!(parents.values().len(), fine.count() as usize);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the labels must be read again by slabs.
    pub fn detach(self) -> Result<Regions<'static>> {
        let Self { mut state, engine, .. } = self;
        if !state.keeps_rows() {
            return Err(Error::input("regions whose labels are read again by slabs cannot be detached"));
        }
        let engine = Box::new(engine.get().sibling()?);
        state.move_to(engine.runtime_on(state.device));
        Ok(Regions::new(state, None, Holder::Own(engine)))
    }

    /// The number of regions. The background is not one.
    pub fn len(&self) -> usize {
        self.state.ids.of_row.len()
    }

    /// Whether every voxel is background.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The id that was taken for the background, if any was.
    pub fn background(&self) -> Option<i128> {
        self.state.ids.background
    }

    /// The labels' axis that was taken for the frames, if any was.
    pub fn frame_axis(&self) -> Option<usize> {
        self.state.task.frame_axis
    }

    /// The bytes of the memory limit, or of what was free, that none of the listed [`Step`]s needs. The images' sources
    /// and the sinks may take that much more working memory than they had then, to run faster.
    pub fn spare_memory(&mut self) -> u64 {
        self.driver().spare_memory()
    }

    /// The labels' shape.
    pub fn shape(&self) -> &[usize] {
        &self.state.task.shape
    }

    /// The id of each row, in rising order within each frame. All calls share one array, which can be kept while measuring.
    pub fn ids(&self) -> ArcArray1<u64> {
        self.shared_ids.get_or_init(|| self.state.ids.of_row.clone().into()).clone()
    }

    /// Frame `f` has the rows from `offsets[f]` up to `offsets[f + 1]`. Labels without frames are one frame.
    pub fn frame_offsets(&self) -> ArrayView1<'_, usize> {
        ArrayView1::from(&self.state.ids.frame_offsets)
    }

    /// The row of an id, if a region has it. With frames, it looks in the first.
    pub fn row_of(&self, id: u64) -> Option<usize> {
        self.row_in_frame(0, id)
    }

    /// The row of an id, if a region of this frame has it.
    pub fn row_in_frame(&self, frame: usize, id: u64) -> Option<usize> {
        let &[first, end, ..] = self.state.ids.frame_offsets.get(frame..)? else { return None };
        self.state.ids.of_row[first..end].binary_search(&id).ok().map(|row| first + row)
    }

    /// The engine, for making and copying device arrays while it is borrowed.
    pub fn engine(&self) -> &Engine {
        self.engine.get()
    }

    /// Changes [`RegionOptions::channel_axis`] for the images that follow.
    pub fn set_channel_axis(&mut self, axis: isize) {
        self.state.task.channel_axis = Some(axis.into());
    }

    /// Ends the work, and keeps only the [`ids`](Self::ids) and the [`frame_offsets`](Self::frame_offsets).
    pub fn into_ids(self) -> (Vec<u64>, Vec<usize>) {
        (self.state.ids.of_row, self.state.ids.frame_offsets)
    }

    /// Measures each region's size, centroid and bounding box.
    ///
    /// # Errors
    /// If the result does not fit the memory, or labels that are read again cannot be.
    pub fn shapes(&mut self) -> Result<Shapes> {
        self.driver().shapes()
    }

    /// Measures each region's perimeter or surface: the faces of its voxels that touch another region, the background or
    /// the image's edge. In 2D it is the length of the region's exact [outline](Self::outlines).
    ///
    /// # Errors
    /// As for [`shapes`](Self::shapes).
    pub fn surfaces(&mut self) -> Result<Surfaces> {
        self.driver().surfaces()
    }

    /// Finds each region's principal axes. They are NaN for a region whose size times the square of its box's longest
    /// side reaches 2⁶⁴, which takes a side of more than 7000 voxels.
    ///
    /// # Errors
    /// As for [`shapes`](Self::shapes).
    pub fn principal_axes(&mut self) -> Result<PrincipalAxes> {
        self.driver().principal_axes()
    }

    /// Finds the pairs of regions that share a face. The background touches nothing, and nor do two frames.
    ///
    /// # Errors
    /// As for [`shapes`](Self::shapes).
    pub fn adjacency(&mut self) -> Result<Adjacency> {
        self.driver().adjacency()
    }

    /// Weighs each edge of these regions' [`adjacency`](Self::adjacency) by how much an image differs across it.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
    ///
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let mut regions = engine.regions(&array![[1u8, 1, 2], [1, 1, 2]], &RegionOptions::new())?;
    /// let graph = regions.adjacency()?;
    /// let contrasts = regions.contrasts(&graph, &array![[0u8, 8, 9], [0, 8, 11]])?;
    /// assert_eq!(contrasts.colour_differences(), array![6.0]);
    /// assert_eq!(contrasts.boundary_contrasts(), array![2.0]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`intensities`](Self::intensities), or if the graph is of other regions.
    pub fn contrasts<'b>(&mut self, graph: &Adjacency, image: impl Into<Input<'b>>) -> Result<Contrasts> {
        let mut image = self.image(image)?;
        self.driver().contrasts(graph, &mut image)
    }

    /// Measures an image over each region.
    ///
    /// Sums of integers of up to 32 bits are exact. Other samples are first rounded to 2⁻⁴⁸ of their range in the
    /// region, so neither an offset nor the values in other regions cost any accuracy.
    ///
    /// # Errors
    /// If the image has another shape or cannot be read, or the result does not fit the memory.
    pub fn intensities<'b>(&mut self, image: impl Into<Input<'b>>) -> Result<Intensities> {
        let mut image = self.image(image)?;
        self.driver().intensities(&mut image, STATISTICS).map(Intensities)
    }

    /// The mean of an image over each region, with a column for each channel.
    ///
    /// # Errors
    /// As for [`intensities`](Self::intensities).
    pub fn pool<'b>(&mut self, image: impl Into<Input<'b>>) -> Result<Array2<f64>> {
        let mut image = self.image(image)?;
        Ok(self.driver().intensities(&mut image, 1)?.index_axis_move(Axis(0), 0))
    }

    /// Each region's histogram of gradient directions, weighted by the gradients' lengths.
    ///
    /// The gradient is the 3×3 Sobel operator's over the last two spatial axes, with the image's edges repeated. Of
    /// several channels the longest counts, and one that is not finite is left out. Bin `k` holds the angles from
    /// `k / bins` of a turn up to but without `(k + 1) / bins`, from the last axis towards the one before it. Spacing
    /// plays no part.
    ///
    /// # Errors
    /// As for [`intensities`](Self::intensities), or if `bins` is out of range.
    pub fn gradient_histograms<'b>(&mut self, image: impl Into<Input<'b>>, bins: usize) -> Result<Array2<f64>> {
        let mut image = self.image(image)?;
        self.driver().histograms(&mut image, bins)
    }

    /// Finds each region's commonest value other than 0 in an image of one channel, such as a user's scribbles. The
    /// samples may be of any type, but within regions must be whole numbers that fit an `i32` or a `u32`.
    ///
    /// # Errors
    /// As for [`intensities`](Self::intensities), or if the scribbles have several channels or other values.
    pub fn majority<'b>(&mut self, scribbles: impl Into<Input<'b>>) -> Result<Majority> {
        let mut scribbles = self.image(scribbles)?;
        self.driver().majority(&mut scribbles)
    }
}

impl std::fmt::Debug for Regions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Regions").field("shape", &self.shape()).field("len", &self.len()).finish_non_exhaustive()
    }
}
