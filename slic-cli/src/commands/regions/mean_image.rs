//! The picture in which each region has its mean.

use std::path::Path;

use anyhow::Result;
use ndarray::ArrayView2;
use slic_host::regions::{Canvas, Regions, Step};
use slic_host::{DType, Element};
use slic_io::{Format, ImageWriter, Sample};

use crate::input::Input;
use crate::outputs::write_options;

pub struct MeanImage {
    writer: ImageWriter,
    dtype: DType,
    channels: usize,
}

impl MeanImage {
    /// Fails if the path cannot be written, or its format cannot hold the picture. Encoding may take `budget` bytes.
    pub fn create(path: &Path, input: &Input, overwrite: bool, budget: u64) -> Result<Self> {
        let dtype = match input.image.dtype() {
            dtype if Format::from_extension(slic_io::split_dataset(path).0) == Some(Format::Png) => dtype,
            dtype if dtype.size() <= 2 || dtype == DType::F32 => DType::F32,
            _ => DType::F64,
        };
        let mut shape = input.spatial_shape();
        shape.extend(input.channel_axis.map(|_| input.channels()));
        let options = write_options(input, overwrite).channels_last(input.channel_axis.is_some());
        let writer = options.memory_budget(budget).create_image(path, &shape, dtype)?;
        Ok(Self { writer, dtype, channels: input.channels() })
    }

    pub fn step<'a>(&self) -> Step<'a> {
        Step::Paint { dtype: self.dtype, channels: self.channels, sink_memory: self.writer.working_memory() }
    }

    /// Writes the picture, with 0 for the background, and leaves it to be finished.
    pub fn paint(self, regions: &mut Regions<'_>, means: ArrayView2<'_, f64>) -> Result<ImageWriter> {
        match self.dtype {
            DType::U8 => self.write(regions, means, |mean| mean.round() as u8),
            DType::U16 => self.write(regions, means, |mean| mean.round() as u16),
            DType::F32 => self.write(regions, means, |mean| mean as f32),
            _ => self.write(regions, means, |mean| mean),
        }
    }

    fn write<T: Sample + Element>(
        mut self,
        regions: &mut Regions<'_>,
        means: ArrayView2<'_, f64>,
        convert: fn(f64) -> T,
    ) -> Result<ImageWriter> {
        regions.paint_into(&means.mapv(convert), convert(0.0), Canvas::from_sink(&mut self.writer))?;
        Ok(self.writer)
    }
}
