//! The picture in which each region has its mean.

use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2};
use slic_host::regions::{Canvas, Regions, Step};
use slic_host::{DType, SlabSource};
use slic_io::{Format, ImageWriter, Location, WriteOptions};

use crate::budget::Share;
use crate::error::Result;
use crate::labels::{OPTIONS_KEY, Pair, result_options};
use crate::samples::Sample;

pub(super) struct MeanImage {
    path: PathBuf,
    shape: Vec<usize>,
    options: WriteOptions,
    writer_memory: u64,
    dtype: DType,
    channels: usize,
}

impl MeanImage {
    /// Only tries the path, since the nodata value depends on the means. It fails if the path cannot be written, or its format cannot hold the picture.
    pub fn create(path: &Path, pair: &Pair, overwrite: bool, encoding: Share) -> Result<Self> {
        let image = &pair.image;
        let is_png = Location::parse(path).format() == Some(Format::Png);
        let dtype = match image.dtype() {
            dtype if is_png => dtype,
            dtype if dtype.size() <= 2 || dtype == DType::F32 => DType::F32,
            _ => DType::F64,
        };
        let mut shape = image.label_shape();
        shape.extend(image.channel_axis.map(|_| image.channels()));
        let mut options = result_options(pair.grid()).channels_last(image.channel_axis.is_some());
        if let Some(axis) = pair.labels.frame_axis {
            options = options.attribute(OPTIONS_KEY, serde_json::json!({"frames": axis}).to_string());
        }
        let options = options.overwrite(overwrite).memory_budget(encoding.bytes);
        let writer_memory = encoding.counted(options.create_image(path, &shape, dtype)?.working_memory());
        Ok(Self { path: path.to_owned(), shape, options, writer_memory, dtype, channels: image.channels() })
    }

    pub fn step<'a>(&self) -> Step<'a> {
        Step::Paint { dtype: self.dtype, channels: self.channels, sink_memory: self.writer_memory }
    }

    /// Writes the picture, and leaves it to be finished. `has_background` says whether any voxel is in no region.
    pub fn paint(
        self,
        regions: &mut Regions<'_>,
        means: ArrayView2<'_, f64>,
        has_background: bool,
    ) -> Result<ImageWriter> {
        match self.dtype {
            DType::U8 => self.write(regions, means.mapv(|mean| mean.round() as u8), has_background),
            DType::U16 => self.write(regions, means.mapv(|mean| mean.round() as u16), has_background),
            DType::F32 => self.write(regions, means.mapv(|mean| mean as f32), has_background),
            _ => self.write(regions, means.to_owned(), has_background),
        }
    }

    /// The background is 0, which is the nodata value unless a region has that mean.
    fn write<T: Sample>(
        self,
        regions: &mut Regions<'_>,
        mut means: Array2<T>,
        has_background: bool,
    ) -> Result<ImageWriter> {
        let fill = T::default();
        let is_a_mean = means.iter().any(|&mean| mean == fill);
        let has_no_mean = |mean: &T| mean.real().is_nan();
        let nodata = if has_background && !is_a_mean {
            // Regions with no valid sample then get the same value.
            means.mapv_inplace(|mean| if has_no_mean(&mean) { fill } else { mean });
            Some(fill.real())
        } else {
            means.iter().any(has_no_mean).then_some(f64::NAN)
        };
        let mut writer = self.options.nodata(nodata).create_image(&self.path, &self.shape, self.dtype)?;
        regions.paint_into(&means, fill, Canvas::from_sink(&mut writer))?;
        Ok(writer)
    }
}
