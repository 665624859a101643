//! The picture of segment boundaries: on an image, or on the three middle slices of a volume, side by side.
//!
//! Labels pass through once and leave only [`Marks`]. The samples are read afterwards, a band or a slice at a time.

mod contrast;
mod marks;

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use ndarray::{Array3, ArrayView2, Axis, Ix3};
use slic_host::DType;
use slic_io::{ImageWriter, WriteOptions};

use self::contrast::Contrast;
use self::marks::Marks;
use crate::input::Input;

const YELLOW: [u8; 3] = [255, 214, 0];
const WHITE: u8 = 255;
/// Pixels between two slices.
const GAP: usize = 8;
/// About how many samples of an image are read at once, and how many pixels decide the contrast.
const BAND: usize = 1 << 16;

pub struct Overlay {
    writer: ImageWriter,
    shape: Vec<usize>,
    /// The image, or the slices across the first, second and third axis.
    planes: Vec<Marks>,
    rows_seen: usize,
    bytes_for_samples: usize,
}

impl Overlay {
    pub fn create(path: &Path, input: &Input, outside: Option<u32>) -> Result<Self> {
        let shape = input.spatial_shape();
        let sizes = match shape[..] {
            [depth, height, width] => vec![(height, width), (depth, width), (depth, height)],
            _ => vec![(shape[0], shape[1])],
        };
        let planes: Vec<_> = sizes.iter().map(|&(height, width)| Marks::new(height, width, outside)).collect();
        let (height, width) = sheet_size(&planes);
        let options = WriteOptions::new().channels_last(true).memory_budget(BAND as u64);
        let writer = options.create_image(path, &[height, width, 3], DType::U8)?;
        let pixels_held = if shape.len() == 3 { sizes.iter().map(|(h, w)| h * w).sum() } else { width };
        let bytes_for_samples = (pixels_held * input.channels() + BAND) * (input.image.dtype().size() + 8);
        Ok(Self { writer, shape, planes, rows_seen: 0, bytes_for_samples })
    }

    pub fn memory(&self) -> u64 {
        (self.planes.iter().map(Marks::memory).sum::<usize>() + self.bytes_for_samples) as u64
    }

    /// Takes the next whole rows of labels.
    pub fn push(&mut self, labels: &[u32]) {
        let (&mut [ref mut across_z, ref mut across_y, ref mut across_x], &[depth, height, width]) =
            (&mut self.planes[..], &self.shape[..])
        else {
            return labels.iter().for_each(|&label| self.planes[0].push(label));
        };
        for row in labels.chunks_exact(width) {
            if self.rows_seen / height == depth / 2 {
                row.iter().for_each(|&label| across_z.push(label));
            }
            if self.rows_seen % height == height / 2 {
                row.iter().for_each(|&label| across_y.push(label));
            }
            across_x.push(row[width / 2]);
            self.rows_seen += 1;
        }
    }

    /// Draws the picture, once all labels have been pushed. It is left to the caller to finish the file.
    pub fn draw(mut self, input: &mut Input) -> Result<ImageWriter> {
        let (height, width) = sheet_size(&self.planes);
        let is_volume = self.shape.len() == 3;
        let unchanged = input.channels() == 3 && input.image.dtype() == DType::U8;
        let rows = if is_volume { height } else { (BAND / (width * input.channels())).max(1) };
        let bands = || (0..height).step_by(rows).map(|top| top..(top + rows).min(height));
        let mut held = None;

        let (mut samples, stride) = (Vec::new(), (height * width).div_ceil(BAND) | 1);
        for band in bands().filter(|_| !unchanged) {
            let values = held.insert(self.read(input, band.clone())?);
            for (marks, values) in self.planes.iter().zip(values) {
                for index in (0..values.len_of(Axis(0)) * marks.width).step_by(stride) {
                    let (y, x) = (index / marks.width, index % marks.width);
                    if !marks.is_outside(band.start + y, x) {
                        samples.extend(values.slice(ndarray::s![y, x, ..]));
                    }
                }
            }
        }
        let contrast = if unchanged { Contrast::UNCHANGED } else { Contrast::of(samples) };

        let mut line = Vec::with_capacity(3 * width);
        for band in bands() {
            let values = match held.take().filter(|_| rows >= height) {
                Some(values) => values,
                None => self.read(input, band.clone())?,
            };
            for y in band.clone() {
                line.clear();
                for (marks, values) in self.planes.iter().zip(&values) {
                    let end = line.len() + 3 * (marks.width + GAP);
                    if y < marks.height {
                        paint(&mut line, values.index_axis(Axis(0), y - band.start), marks, y, contrast);
                    }
                    line.resize(end, WHITE);
                }
                self.writer.write(&line[..3 * width])?;
            }
        }
        Ok(self.writer)
    }

    /// The samples of each plane, as rows, columns and channels: a band of an image, or all of a volume's slices.
    fn read(&self, input: &mut Input, band: Range<usize>) -> Result<Vec<Array3<f64>>> {
        if self.shape.len() == 2 {
            return Ok(vec![input.read_f64(0, band)?.into_dimensionality::<Ix3>()?]);
        }
        let slice = |(axis, length): (usize, &usize)| {
            let slab = input.read_f64(axis, length / 2..length / 2 + 1)?;
            Ok(slab.index_axis_move(Axis(axis), 0).into_dimensionality::<Ix3>()?)
        };
        self.shape.iter().enumerate().map(slice).collect()
    }
}

fn sheet_size(planes: &[Marks]) -> (usize, usize) {
    let height = planes.iter().map(|plane| plane.height).max().unwrap_or(0);
    (height, planes.iter().map(|plane| plane.width + GAP).sum::<usize>() - GAP)
}

/// Appends one row. Three channels are red, green and blue; any other number is averaged. Masked pixels are dimmed.
fn paint(line: &mut Vec<u8>, row: ArrayView2<'_, f64>, marks: &Marks, y: usize, contrast: Contrast) {
    for (x, pixel) in row.outer_iter().enumerate() {
        let colour = match pixel.len() {
            3 => [0, 1, 2].map(|channel| contrast.level(pixel[channel])),
            channels => [contrast.level(pixel.sum() / channels as f64); 3],
        };
        let dimming = if marks.is_outside(y, x) { 3 } else { 1 };
        line.extend(if marks.is_boundary(y, x) { YELLOW } else { colour.map(|level| level / dimming) });
    }
}
