//! Pooling and painting inside a network.

use std::ffi::c_void;

use slic_kernels::Buf;
use slic_kernels::pooling::Rows;
use slic_kernels::samples::Samples;

use super::canvas::{Canvas, Surface};
use super::{PoolingOptions, Reduce};
use crate::plan::{FeatureGrid, PoolingTask};
use crate::runtime::{Arena, Footprint, ForeignStream, Queue, Runtime, Stream};
use crate::stages::pooling::{self, Painter, Pooler, PoolingScratch};
use crate::transfer::Origin;
use crate::{DType, Device, Element, Engine, Error, Input, Result};

/// Pools features over labels, paints values on them, and gives the gradients of both, without leaving the device. It
/// comes from [`Engine::pooling`].
///
/// Every array lies in C order on the engine's device, which for a CPU engine is the host. [`Device::Auto`] works where
/// the labels are. A *table* has a row for each label and a column for each channel. Results have the same bits on every
/// run and device, wherever the channels lie.
///
/// ```
/// use slic_host::ndarray::array;
/// use slic_host::regions::{PoolingOptions, Reduce};
/// use slic_host::{Device, Engine};
///
/// let mut engine = Engine::new(Device::Auto)?;
/// let labels = engine.upload(array![[1u32, 1, 0], [1, 2, 2]].view())?;
/// let features = engine.upload(array![[[1f32], [2.], [50.]], [[3.], [10.], [20.]]].view())?;
/// let mut means = engine.device_array::<f32>(&[2, 1])?;
/// let mut painting = engine.device_array::<f32>(&[2, 3, 1])?;
///
/// let mut pooling = engine.pooling(&labels, &PoolingOptions::new(2))?;
/// pooling.pool(&features, Reduce::Mean, &mut means)?;
/// pooling.paint(&means, -1.0, &mut painting)?;
/// assert_eq!(engine.download(&painting)?.flatten(), array![2., 2., -1., 2., 15., 15.]);
/// # Ok::<(), slic_host::Error>(())
/// ```
pub struct Pooling<'a> {
    runtime: &'a Runtime,
    memory_limit: Option<u64>,
    task: PoolingTask,
    rows: Rows,
    foreign: Option<ForeignStream>,
}

/// An array in C order that the stream's kernels can use.
struct Resident {
    shape: Vec<usize>,
    dtype: DType,
    bytes: Buf<u8>,
}

impl Resident {
    /// The array must outlive the work on it. `name` is a plural.
    fn of_input(stream: &Stream, name: &str, input: Input<'_>) -> Result<Self> {
        let Input { shape, dtype, origin, .. } = input;
        let len = shape.iter().product();
        let bytes = match origin {
            _ if len == 0 => Some(Buf::EMPTY),
            Origin::Host(_) if !stream.is_host() => return Err(on_the_host(stream, name)),
            Origin::Host(array) => array.in_order(None, None).as_bytes().map(|bytes| {
                // SAFETY: the caller keeps the array borrowed, and kernels only read their inputs.
                unsafe { Buf::from_raw(bytes.as_ptr().cast_mut(), bytes.len()) }
            }),
            Origin::Device(span, strides) if strides.in_order(None, None).packed_bytes().is_some() => {
                Some(span.samples(stream, dtype, len)?)
            }
            _ => None,
        };
        Ok(Self { shape, dtype, bytes: bytes.ok_or_else(|| not_in_order(name))? })
    }

    fn of_canvas<A: Element>(stream: &Stream, name: &str, canvas: Canvas<'_, A>) -> Result<Self> {
        let shape = canvas.shape.ok_or_else(|| not_in_order(name))?;
        let len = shape.iter().product();
        let bytes = match canvas.surface {
            _ if len == 0 => Buf::EMPTY,
            Surface::Host(_) if !stream.is_host() => return Err(on_the_host(stream, name)),
            // SAFETY: the caller keeps the slice borrowed alone, and kernels write only values of its type.
            Surface::Host(Some(values)) => unsafe { Buf::from_raw(values.as_mut_ptr().cast(), size_of_val(values)) },
            Surface::Device(span) => span.samples(stream, A::DTYPE, len)?,
            _ => return Err(not_in_order(name)),
        };
        Ok(Self { shape, dtype: A::DTYPE, bytes })
    }

    fn samples(&self) -> Samples {
        Samples { bytes: self.bytes, kind: self.dtype.kind(), channels: 1 }
    }

    fn check_type(&self, name: &str, expected: DType) -> Result<()> {
        if self.dtype == expected {
            return Ok(());
        }
        Err(Error::input(format!("{name} have the type {}, but the output has {expected}", self.dtype)))
    }
}

fn on_the_host(stream: &Stream, name: &str) -> Error {
    Error::input(format!("{name} are on {}, but the pooling runs on {}; upload them", Device::Cpu, stream.device()))
}

fn not_in_order(name: &str) -> Error {
    Error::input(format!("{name} must be an array that is contiguous and in C order"))
}

impl Engine {
    /// Gets ready to pool and paint over labels of 1 to 3 axes, or a batch of those. It does no work on the device.
    ///
    /// The labels are integers of 32 or 64 bits, and count as signed, so 2³² - 1 in `u32` labels is background. For
    /// labels with any ids, or that are larger than memory, see [`Engine::regions`].
    ///
    /// # Errors
    /// If the labels have another type or number of axes, or do not lie in C order on the device.
    pub fn pooling<'a>(&'a mut self, labels: impl Into<Input<'a>>, options: &PoolingOptions) -> Result<Pooling<'a>> {
        let labels = labels.into();
        let task = PoolingTask::new(labels.shape(), labels.dtype(), *options)?;
        let runtime =
            if matches!(labels.origin, Origin::Host(_)) { self.runtime_for_the_host() } else { self.runtime() };
        let labels = Resident::of_input(&runtime.stream, "the labels", labels)?;
        Ok(Pooling {
            runtime,
            memory_limit: self.memory_limit(),
            rows: pooling::rows(&task, labels.samples()),
            task,
            foreign: None,
        })
    }
}

impl Pooling<'_> {
    /// Fills a table with each region's mean, sum or maximum of floating-point features, in their own type. A row without
    /// voxels has zeros.
    ///
    /// The features may lie on a coarser grid whose lengths divide the labels', as a transformer's patches do. Each voxel
    /// then has the features of its patch.
    ///
    /// Sums are taken in integers. In a region of n voxels, a value is first rounded to n × 2⁻⁶⁰ of the greatest in its
    /// channel there, or finer. The result is then rounded to the features' type.
    ///
    /// # Errors
    /// If an array has the wrong shape, type or device, a label has no row, or the scratch does not fit the memory.
    pub fn pool<'b, A: Element>(
        &mut self,
        features: impl Into<Input<'b>>,
        reduce: Reduce,
        table: impl Into<Canvas<'b, A>>,
    ) -> Result<()> {
        let table = Resident::of_canvas(self.stream(), "the pooled values", table.into())?;
        self.pool_into(features.into(), reduce, table)
    }

    fn pool_into(&self, features: Input<'_>, reduce: Reduce, table: Resident) -> Result<()> {
        let (features, grid) = self.features(features, &table)?;
        self.task.check_table("the pooled values", &table.shape, grid)?;
        self.with_pooler(grid, &|pooler| pooler.pool(features.samples(), reduce, table.samples()))
    }

    /// Takes the gradient of the table that [`pool`](Self::pool) gave to the gradient of its features. Only
    /// [`Reduce::Max`] reads the features; the others may be given `None`.
    ///
    /// # Errors
    /// As for [`pool`](Self::pool).
    pub fn pool_gradient<'b, A: Element>(
        &mut self,
        of_table: impl Into<Input<'b>>,
        reduce: Reduce,
        features: Option<Input<'b>>,
        of_features: impl Into<Canvas<'b, A>>,
    ) -> Result<()> {
        let target = Resident::of_canvas(self.stream(), "the features' gradients", of_features.into())?;
        self.unpool_into(of_table.into(), reduce, features, target)
    }

    fn unpool_into(
        &self,
        table: Input<'_>,
        reduce: Reduce,
        features: Option<Input<'_>>,
        target: Resident,
    ) -> Result<()> {
        let table = Resident::of_input(self.stream(), "the table's gradients", table)?;
        let grid = self.task.grid_of("gradients", &target.shape)?;
        self.task.check_table("the table's gradients", &table.shape, grid)?;
        table.check_type("the table's gradients", target.dtype)?;
        check_float(target.dtype)?;
        let features = match features {
            Some(features) if features.shape() != target.shape => {
                let (given, own) = (features.shape(), &target.shape);
                return Err(Error::input(format!("the features have shape {given:?}, but their gradients {own:?}")));
            }
            Some(features) => self.features(features, &target)?.0.samples(),
            None if reduce == Reduce::Max => return Err(Error::input("the gradient of a maximum needs the features")),
            None => Samples { bytes: Buf::EMPTY, ..target.samples() },
        };
        self.with_pooler(grid, &|pooler| pooler.unpool(table.samples(), reduce, features, target.samples()))
    }

    /// Gives each voxel its row of a table of any type, and the background `fill`. The gradient of that table is the
    /// [`Reduce::Sum`] of the painting's.
    ///
    /// # Errors
    /// As for [`pool`](Self::pool).
    pub fn paint<'b, A: Element>(
        &mut self,
        table: impl Into<Input<'b>>,
        fill: A,
        painting: impl Into<Canvas<'b, A>>,
    ) -> Result<()> {
        let painting = Resident::of_canvas(self.stream(), "the painted values", painting.into())?;
        self.paint_into(table.into(), bits_of(bytemuck::bytes_of(&fill)), painting)
    }

    fn paint_into(&self, table: Input<'_>, fill: u64, painting: Resident) -> Result<()> {
        let table = Resident::of_input(self.stream(), "the values", table)?;
        let grid = self.task.grid_of("a painting", &painting.shape)?;
        if grid.dims != self.task.dims {
            let (own, labels) = (&painting.shape, &self.task.label_shape);
            return Err(Error::input(format!("a painting of shape {own:?} cannot lie on labels of shape {labels:?}")));
        }
        self.task.check_table("the values", &table.shape, grid)?;
        table.check_type("the values", painting.dtype)?;
        if self.foreign.is_none() {
            self.check_labels()?;
        }
        let _synced = self.foreign.is_none().then(|| self.stream().sync_on_drop());
        self.painter(grid).paint(table.samples(), fill, painting.bytes)?;
        self.finish()
    }

    /// Counts each row's voxels, into an array that has a table's shape without its channels.
    ///
    /// # Errors
    /// As for [`pool`](Self::pool).
    pub fn sizes<'b>(&mut self, sizes: impl Into<Canvas<'b, u64>>) -> Result<()> {
        let sizes = Resident::of_canvas(self.stream(), "the sizes", sizes.into())?;
        if sizes.shape != self.task.row_shape() {
            let (given, expected) = (&sizes.shape, self.task.row_shape());
            return Err(Error::input(format!("the sizes have shape {given:?}, but must have shape {expected:?}")));
        }
        if self.foreign.is_none() {
            self.check_labels()?;
        }
        let _synced = self.foreign.is_none().then(|| self.stream().sync_on_drop());
        let sizes = sizes.bytes.cast();
        self.queue().clear(sizes)?;
        pooling::count_voxels(self.queue(), self.rows, sizes, Buf::EMPTY)?;
        self.finish()
    }

    /// The scratch that [`on_stream`](Self::on_stream) needs to pool features of this shape, or for their gradient.
    /// Painting and counting need none.
    ///
    /// # Errors
    /// If features of that shape do not lie on the labels' grid.
    pub fn scratch_bytes(&self, features: &[usize]) -> Result<u64> {
        let grid = self.task.grid_of("features", features)?;
        Ok(Footprint::of(|arena| PoolingScratch::new(arena, &self.task, grid)).device)
    }

    /// Puts all later work into a CUDA stream of the caller's, and returns without waiting for it. The work can be
    /// captured in a graph once its kernels have been used. On the CPU this changes nothing.
    ///
    /// A label past the last row cannot be an error then. It makes every pooled value NaN, and is painted as NaN, or as
    /// the background in a type that has none.
    ///
    /// # Safety
    /// `stream` must be null or a live `CUstream` of the primary context of the engine's GPU. There `scratch` must be the
    /// start of `scratch_bytes` bytes, and aligned to 64. Until the stream has done a call's work, the engine must live,
    /// and neither the scratch nor that call's arrays may be freed, nor used in conflict with it outside that stream.
    pub unsafe fn on_stream(&mut self, stream: *mut c_void, scratch: u64, scratch_bytes: u64) {
        // SAFETY: the caller vouches for both.
        let foreign = unsafe { ForeignStream::new(stream.expose_provenance(), scratch, scratch_bytes) };
        self.foreign = (!self.stream().is_host()).then_some(foreign);
    }

    /// Features of the type of a call's output, and their grid.
    fn features(&self, features: Input<'_>, output: &Resident) -> Result<(Resident, FeatureGrid)> {
        let grid = self.task.grid_of("features", features.shape())?;
        let features = Resident::of_input(self.stream(), "the features", features)?;
        check_float(features.dtype)?;
        features.check_type("the features", output.dtype)?;
        Ok((features, grid))
    }

    fn stream(&self) -> &Stream {
        &self.runtime.stream
    }

    fn queue(&self) -> Queue<'_> {
        Queue { stream: self.stream(), foreign: self.foreign }
    }

    fn painter(&self, grid: FeatureGrid) -> Painter<'_> {
        Painter::new(self.queue(), &self.task, self.rows, grid)
    }

    /// Waits for the engine's own stream.
    fn finish(&self) -> Result<()> {
        if self.foreign.is_none() { self.stream().sync() } else { Ok(()) }
    }

    /// Refuses a label that has no row.
    fn check_labels(&self) -> Result<()> {
        self.with_pooler(FeatureGrid { dims: self.task.dims, channels: 0 }, &|_| Ok(()))
    }

    fn with_pooler(&self, grid: FeatureGrid, work: &dyn Fn(&Pooler<'_>) -> Result<()>) -> Result<()> {
        let runtime = self.runtime;
        let stream = &runtime.stream;
        let describe = |arena: &mut Arena| PoolingScratch::new(arena, &self.task, grid);
        if let Some(foreign) = self.foreign {
            return work(&Pooler::new(self.painter(grid), &self.task, foreign.scratch(stream, describe)?)?);
        }
        let bytes = Footprint::of(describe).device;
        let budget = runtime.pool.budget(stream, self.memory_limit, bytes)?;
        if bytes > budget.bytes() {
            return Err(budget.refusal(bytes, "pooling keeps its whole table"));
        }
        runtime.pool.prepare(stream, budget, bytes);
        let scratch = runtime.lease(describe)?;
        let _synced = stream.sync_on_drop();
        let pooler = Pooler::new(self.painter(grid), &self.task, *scratch)?;
        if stream.bus().read(pooler.cells.strays)?[0] > 0 {
            let PoolingOptions { rows, first_label, .. } = self.task.options;
            let end = u64::from(first_label) + rows as u64;
            return Err(Error::input(format!(
                "{rows} rows from label {first_label} on have no room for labels of {end} or more"
            )));
        }
        work(&pooler)?;
        stream.sync()
    }
}

fn check_float(dtype: DType) -> Result<()> {
    if dtype.kind().is_float() {
        return Ok(());
    }
    Err(Error::input(format!("the features have the type {dtype}, but must have a floating-point one")))
}

/// The unsigned integer that has a sample's bytes.
fn bits_of(bytes: &[u8]) -> u64 {
    match bytes.len() {
        1 => bytes[0].into(),
        2 => bytemuck::pod_read_unaligned::<u16>(bytes).into(),
        4 => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
        _ => bytemuck::pod_read_unaligned(bytes),
    }
}

impl std::fmt::Debug for Pooling<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pooling").field("task", &self.task).finish_non_exhaustive()
    }
}
