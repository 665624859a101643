//! The picture of segments: on an image, or on slices of a volume, side by side.
//!
//! Labels pass through once, and each [`Plane`] keeps what it needs of them. The samples are read afterwards, a band or
//! a slice at a time.

mod colours;
mod contrast;
mod plane;
mod view;

use std::path::Path;
use std::slice;

use anyhow::{Result, bail};
use ndarray::ArrayViewD;
use slic_host::DType;
use slic_io::{ImageWriter, WriteOptions};

use self::colours::{BAND, Colour, Colours, Style};
use self::contrast::Contrast;
pub use self::plane::Background;
use self::plane::Plane;
use self::view::Layer;
pub use self::view::{Hints, ViewArgs};
use crate::failure::WrongCall;
use crate::input::Input;
use crate::labels::{self, Label};
use crate::samples::with_sample_type;

const WHITE: Colour = [255; 3];
/// Pixels between two slices.
const GAP: usize = 8;
/// A picture may be larger than this only if it is not enlarged.
const MAX_ENLARGED_PIXELS: f64 = (1u64 << 30) as f64;
/// An allowance for each voxel's share of the table of means, which has room for segments of four voxels.
const MEANS_BYTES: usize = 24;

pub struct Overlay {
    writer: ImageWriter,
    view: ViewArgs,
    shape: Vec<usize>,
    planes: Vec<Plane>,
    /// The position of the next label.
    next: Vec<usize>,
    bytes_for_samples: usize,
}

impl Overlay {
    pub fn create(
        path: &Path,
        input: &Input,
        view: &ViewArgs,
        hints: &Hints<'_>,
        background: Background,
    ) -> Result<Self> {
        let (shape, mut planes) = (input.spatial_shape(), view.planes(input, hints)?);
        for plane in &mut planes {
            (plane.background, plane.keeps_labels) =
                (background, view.draws(Layer::Means) || view.draws(Layer::Classes));
        }
        let (height, width) = sheet_size(&planes);
        let voxels = |plane: &Plane| plane.rows.voxels * plane.columns.voxels;
        let is_enlarged =
            |plane: &Plane| plane.rows.pixels > plane.rows.voxels || plane.columns.pixels > plane.columns.voxels;
        if height as f64 * width as f64 > MAX_ENLARGED_PIXELS && planes.iter().any(is_enlarged) {
            bail!(WrongCall(format!("the picture would have {height} x {width} pixels; give a lower --zoom")));
        }
        let options = WriteOptions::new().channels_last(true).memory_budget(BAND as u64);
        let writer = options.create_image(path, &[height, width, 3], DType::U8)?;

        let slab = |plane: &Plane| plane.slab(&shape).map(|(axis, _)| shape.iter().product::<usize>() / shape[axis]);
        let largest_read = planes.iter().map(|plane| slab(plane).unwrap_or(plane.columns.voxels)).max().unwrap_or(0);
        let held: usize = planes.iter().filter(|plane| !plane.fixed.is_empty()).map(voxels).sum();
        let means = if view.draws(Layer::Means) { MEANS_BYTES * planes.iter().map(voxels).sum::<usize>() } else { 0 };
        let samples =
            (if shape.len() > 3 { largest_read + held } else { largest_read.max(held) }) * input.all_channels();
        let bytes_for_samples = (samples + BAND) * (input.image.dtype().size() + 8) + means;
        Ok(Self { writer, view: view.clone(), next: vec![0; shape.len()], shape, planes, bytes_for_samples })
    }

    /// The picture's height and width.
    pub fn size(&self) -> (usize, usize) {
        sheet_size(&self.planes)
    }

    pub fn memory(&self) -> u64 {
        (self.planes.iter().map(Plane::memory).sum::<usize>() + self.bytes_for_samples) as u64
            + self.writer.working_memory()
    }

    /// Takes the next of all the labels, in C order.
    pub fn push(&mut self, mut labels: &[u32]) {
        let last = self.shape.len() - 1;
        while !labels.is_empty() {
            let start = self.next[last];
            let row;
            (row, labels) = labels.split_at(labels.len().min(self.shape[last] - start));
            for plane in &mut self.planes {
                let part = plane.fixed.iter().try_fold(row, |row, &(axis, index)| match axis == last {
                    true => row.get(index.checked_sub(start)?).map(slice::from_ref),
                    false => (self.next[axis] == index).then_some(row),
                });
                part.into_iter().for_each(|part| plane.push(part.iter().map(|&label| label.into())));
            }
            self.next[last] += row.len();
            for axis in (1..=last).rev() {
                self.next[axis - 1] += self.next[axis] / self.shape[axis];
                self.next[axis] %= self.shape[axis];
            }
        }
    }

    /// Takes the labels from a file instead, of which it reads only the slabs that it shows.
    pub fn read(&mut self, file: &mut Input) -> Result<()> {
        let (path, dtype) = (file.path.clone(), file.image.dtype());
        for plane in &mut self.planes {
            let (slab, width) = (plane.slab(&self.shape), plane.columns.voxels);
            let mut take = |bytes: &[u8]| {
                with_sample_type!(dtype, T => {
                    let (samples, mut shape) = (bytemuck::checked::cast_slice::<_, T>(bytes), self.shape.clone());
                    let labels = match slab {
                        Some((axis, _)) => {
                            shape[axis] = 1;
                            plane.within(ArrayViewD::from_shape(shape, samples)?, axis)
                        }
                        None => ndarray::aview1(samples).into_dyn(),
                    };
                    let ids = labels.iter().map(|label| label.id().ok_or_else(|| labels::not_whole(&path, label)));
                    ids.collect::<Result<Vec<_>>>()?.chunks(width).for_each(|row| plane.push(row.iter().copied()));
                });
                Ok(())
            };
            match slab {
                Some((axis, index)) => labels::with_slab(file, axis, index..index + 1, &mut Vec::new(), take)?,
                None => labels::for_each_slab(file, &mut take)?,
            }
        }
        Ok(())
    }

    /// Draws the picture, once it has all the labels. It is left to the caller to finish the file.
    pub fn draw(mut self, input: &mut Input) -> Result<ImageWriter> {
        let (height, width) = sheet_size(&self.planes);
        let mut planes: Vec<_> = self.planes.iter().map(Colours::new).collect();
        if self.view.draws(Layer::Means) {
            planes.iter_mut().try_for_each(|plane| plane.find_means(input))?;
        }
        let contrast = if input.channels() == 3 && input.image.dtype() == DType::U8 {
            Contrast::UNCHANGED
        } else {
            let (mut levels, stride) = (Vec::new(), (height * width).div_ceil(BAND) | 1);
            planes.iter_mut().try_for_each(|plane| plane.sample(input, stride, &mut levels))?;
            Contrast::of(levels)
        };

        let (style, mut line) = (Style { view: &self.view, contrast }, Vec::with_capacity(width + GAP));
        for y in 0..height {
            line.clear();
            for (plane, colours) in self.planes.iter().zip(&mut planes) {
                let end = line.len() + plane.columns.pixels + GAP;
                if y < plane.rows.pixels {
                    colours.paint(input, y, &style, &mut line)?;
                }
                line.resize(end, WHITE);
            }
            self.writer.write(line[..width].as_flattened())?;
        }
        Ok(self.writer)
    }
}

fn sheet_size(planes: &[Plane]) -> (usize, usize) {
    let height = planes.iter().map(|plane| plane.rows.pixels).max().unwrap_or(0);
    (height, planes.iter().map(|plane| plane.columns.pixels + GAP).sum::<usize>() - GAP)
}
