//! From regions back to voxels.

use ndarray::{Array1, ArrayD, ArrayRef, ArrayViewMut, Axis, Dimension, aview0};

use super::canvas::{Canvas, Surface};
use super::{PaintSink, Regions};
use crate::drivers::regions::{Driver, Painting};
use crate::runtime::{Cpu, Strided};
use crate::stages::regions::zeros;
use crate::transfer::{Delivery, Store};
use crate::{Element, Error, Result};

/// Paints the voxels in the kernels' order.
pub(super) type Painter<'a> = dyn FnMut(&mut Driver<'_, '_>, Delivery, Store<'_, u8>) -> Result<()> + 'a;

/// The [`Painter`] that gives each region its value or its row of values, and the background `fill`.
pub(super) fn painter_of<A: Element, D: Dimension>(
    values: &ArrayRef<A, D>,
    fill: A,
) -> impl FnMut(&mut Driver<'_, '_>, Delivery, Store<'_, u8>) -> Result<()> {
    move |driver, delivery, store| {
        let channels = values.shape().get(1).copied().unwrap_or(1);
        let fill = aview0(&fill);
        let background = Strided::of(fill.broadcast(channels).expect("a scalar broadcasts")).in_order(None, None);
        let rows = Strided::of(values.view()).in_order(None, None);
        driver.paint(Painting { delivery, dtype: A::DTYPE, channels }, [&background, &rows], store)
    }
}

impl Regions<'_> {
    /// Gives each voxel its region's value, and the background `fill`. `values` has one value or one row for each
    /// region; rows become a last axis of channels.
    ///
    /// # Errors
    /// If `values` has not one value or row for each region, or the painting does not fit the memory.
    pub fn paint<A: Element, D: Dimension>(&mut self, values: &ArrayRef<A, D>, fill: A) -> Result<ArrayD<A>> {
        let mut painted = zeros(&self.engine().runtime_in_use().stream, self.painted_shape(values.shape())?)?;
        self.paint_into(values, fill, &mut painted)?;
        Ok(painted)
    }

    /// Does what [`paint`](Self::paint) does, into an array on the host or on the device, or into a sink.
    ///
    /// # Errors
    /// As for [`paint`](Self::paint), or if the canvas has another shape or is a sink that fails.
    pub fn paint_into<'b, A: Element, D: Dimension>(
        &mut self,
        values: &ArrayRef<A, D>,
        fill: A,
        canvas: impl Into<Canvas<'b, A>>,
    ) -> Result<()> {
        let canvas = canvas.into();
        canvas.check(&self.painted_shape(values.shape())?)?;
        self.fill(canvas, values.shape().get(1).copied(), &mut painter_of(values, fill))
    }

    /// Lets a painter fill a canvas that has the labels' shape, and perhaps a last axis of so many channels.
    pub(super) fn fill<A: Element>(
        &mut self,
        Canvas { surface, .. }: Canvas<'_, A>,
        channel_axis: Option<usize>,
        painter: &mut Painter<'_>,
    ) -> Result<()> {
        let shape = [self.shape(), channel_axis.as_slice()].concat();
        let channels = channel_axis.unwrap_or(1);
        if self.state.task.is_in_order() {
            return self.fill_in_order(surface, channels, painter);
        }
        if let Surface::Device(_) = surface {
            return Err(Error::input("an array on the device must have its frames first"));
        }
        // The frames are painted one after the other, and only then go to their places.
        let (axis, mut stacked_shape) = (self.state.task.slab_axis, shape.clone());
        stacked_shape[..=axis].rotate_right(1);
        let mut stacked: ArrayD<A> = zeros(&self.engine().runtime_in_use().stream, stacked_shape)?;
        self.fill_in_order(Surface::Host(stacked.as_slice_mut()), channels, painter)?;
        let mut order = Vec::from_iter(0..shape.len());
        order[..=axis].rotate_left(1);
        let painted = stacked.permuted_axes(order);
        match surface {
            Surface::Sink(mut sink) => {
                let cpu = self.engine().cpu();
                let first = shape.iter().position(|&len| len > 1).unwrap_or(0);
                painted
                    .axis_iter(Axis(first))
                    .try_for_each(|step| append(cpu, &mut **sink.get(), &Vec::from_iter(step.iter().copied())))
            }
            Surface::Host(Some(target)) => {
                ArrayViewMut::from_shape(shape, target).expect("the canvas has this shape").assign(&painted);
                Ok(())
            }
            _ => unreachable!("other canvases were refused"),
        }
    }

    pub(super) fn fill_in_order<A: Element>(
        &mut self,
        mut surface: Surface<'_, A>,
        channels: usize,
        painter: &mut Painter<'_>,
    ) -> Result<()> {
        if let Surface::Device(_) = surface {
            self.move_to_device()?;
        }
        let mut driver = self.driver();
        let stream = &driver.runtime.stream;
        let task = &driver.state.task;
        let delivery = surface.delivery(stream, task, channels);
        let store = match surface {
            Surface::Device(span) => Store::InPlace(span.samples(stream, A::DTYPE, task.voxels() * channels)?),
            Surface::Host(target) => {
                let target = target.unwrap_or_default();
                // SAFETY: the slice is borrowed alone, and the bytes that arrive are those of the painter's `A`s.
                let bytes = unsafe { std::slice::from_raw_parts_mut(target.as_mut_ptr().cast(), size_of_val(target)) };
                Store::host(stream, bytes)
            }
            Surface::Sink(mut sink) => Store::sink(move |bytes| {
                // SAFETY: the bytes are copies of the painter's `A`s, in memory that is aligned for any sample.
                let (&[], values, &[]) = (unsafe { bytes.align_to::<A>() }) else {
                    unreachable!("a writer hands over whole planes")
                };
                append(&stream.cpu, &mut **sink.get(), values)
            }),
        };
        painter(&mut driver, delivery, store)
    }

    /// Labels in which row `r` is `first + r`, and the background is the number before `first` (`u32::MAX` before 0).
    /// Each frame starts at `first` again. [`ids`](Self::ids) and [`row_of`](Self::row_of) map between the rows and the
    /// old ids.
    ///
    /// # Errors
    /// If the labels would pass `u32::MAX`, or do not fit the memory.
    pub fn relabel(&mut self, first: u32) -> Result<ArrayD<u32>> {
        self.paint(&self.consecutive(first)?, first.wrapping_sub(1))
    }

    /// Does what [`relabel`](Self::relabel) does, into an array on the host or on the device, or into a sink.
    ///
    /// # Errors
    /// As for [`relabel`](Self::relabel), or if the canvas has another shape or is a sink that fails.
    pub fn relabel_into<'b>(&mut self, first: u32, canvas: impl Into<Canvas<'b, u32>>) -> Result<()> {
        self.paint_into(&self.consecutive(first)?, first.wrapping_sub(1), canvas)
    }

    fn consecutive(&self, first: u32) -> Result<Array1<u32>> {
        let counts = self.state.ids.frame_offsets.windows(2).map(|ends| ends[1] - ends[0]);
        let regions = counts.clone().max().unwrap_or(0);
        let most = u32::MAX - regions.saturating_sub(1) as u32;
        if first > most {
            return Err(Error::option("first", first, format_args!("at most {most} for {regions} regions")));
        }
        Ok(counts.flat_map(|count| (first..=u32::MAX).take(count)).collect())
    }

    fn painted_shape(&self, values: &[usize]) -> Result<Vec<usize>> {
        match *values {
            [rows] if rows == self.len() => Ok(self.shape().to_vec()),
            [rows, channels] if rows == self.len() && (1..1 << 31).contains(&channels) => {
                Ok([self.shape(), &[channels]].concat())
            }
            _ => Err(Error::input(format!(
                "the values have shape {values:?}, but must have one value or one row for each of the {} regions",
                self.len()
            ))),
        }
    }
}

fn append<A: Element>(cpu: &Cpu, sink: &mut dyn PaintSink<A>, values: &[A]) -> Result<()> {
    cpu.install_if(sink.uses_rayon(), || sink.write(values)).map_err(|error| Error::io("write the painting", error))
}
