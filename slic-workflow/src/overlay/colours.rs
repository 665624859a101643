//! The colours of one plane's pixels.

use std::collections::HashMap;
use std::ops::Range;

use ndarray::Array3;

use super::contrast::Contrast;
use super::plane::{Backdrop, NO_LABEL, Plane};
use super::view::{Layer, View};
use crate::error::Result;
use crate::image::ImageFile;
use crate::monitor::Monitor;

pub type Colour = [u8; 3];

const YELLOW: Colour = [255, 214, 0];
/// How much of a class's colour is mixed into the image.
const TINT: f64 = 0.45;
/// Okabe and Ito's colours, which people with any kind of colour vision tell apart, for the labels from 1.
const CLASSES: [Colour; 7] =
    [[0, 114, 178], [230, 159, 0], [0, 158, 115], [204, 121, 167], [86, 180, 233], [213, 94, 0], [240, 228, 66]];
/// About how many samples of an image are read at once.
pub const BAND: usize = 1 << 16;

/// A plane whose labels are complete, and the rows of its samples that were read last.
pub struct Colours<'a> {
    plane: &'a Plane,
    monitor: &'a Monitor<'a>,
    held: Range<usize>,
    samples: Array3<f64>,
    /// For each label, the sum of its voxels' finite colours and their count.
    sums: HashMap<u64, ([f64; 3], f64)>,
}

impl<'a> Colours<'a> {
    pub fn new(plane: &'a Plane, monitor: &'a Monitor<'a>) -> Self {
        Self { plane, monitor, held: 0..0, samples: Array3::zeros((0, 0, 0)), sums: HashMap::new() }
    }

    /// Makes sure that this row of voxels has been read.
    fn hold(&mut self, image: &mut ImageFile, row: usize) -> Result<()> {
        if !self.held.contains(&row) {
            self.monitor.check()?;
            let Plane { rows, columns, fixed, .. } = self.plane;
            let band = (BAND / (columns.voxels * image.all_channels())).max(1);
            self.held = if fixed.is_empty() { row..(row + band).min(rows.voxels) } else { 0..rows.voxels };
            self.samples = self.plane.samples(image, self.held.clone())?;
        }
        Ok(())
    }

    /// Three channels are red, green and blue. Any other number is averaged.
    fn voxel(&self, row: usize, column: usize) -> [f64; 3] {
        let channel = |channel| self.samples[[row - self.held.start, column, channel]];
        match self.samples.dim().2 {
            3 => [channel(0), channel(1), channel(2)],
            count => [(0..count).map(channel).sum::<f64>() / count as f64; 3],
        }
    }

    /// The label of a voxel, if labels are kept and it is not the background.
    fn segment(&self, row: usize, column: usize) -> Option<u64> {
        let Plane { labels, keeps_labels, columns, backdrop, .. } = self.plane;
        let label = keeps_labels.then(|| labels[row * columns.voxels + column])?;
        (label != NO_LABEL && *backdrop != Backdrop::Plain(label) && *backdrop != Backdrop::Masked(label))
            .then_some(label)
    }

    /// Its segment's mean, if those have been found, or else the voxel's own colour.
    fn shown(&self, row: usize, column: usize) -> [f64; 3] {
        let sums = self.segment(row, column).and_then(|label| self.sums.get(&label));
        sums.map_or_else(|| self.voxel(row, column), |(sums, count)| sums.map(|sum| sum / count))
    }

    /// Adds the levels of every `stride`th pixel that is not masked.
    pub fn sample(&mut self, image: &mut ImageFile, stride: usize, levels: &mut Vec<f64>) -> Result<()> {
        let Plane { rows, columns, .. } = *self.plane;
        for index in (0..rows.pixels * columns.pixels).step_by(stride) {
            let (y, x) = (index / columns.pixels, index % columns.pixels);
            if !self.plane.is_outside(y, x) {
                self.hold(image, rows.voxel(y))?;
                let channels = if image.channels() == 3 { 3 } else { 1 };
                levels.extend(&self.shown(rows.voxel(y), columns.voxel(x))[..channels]);
            }
        }
        Ok(())
    }

    pub fn find_means(&mut self, image: &mut ImageFile) -> Result<()> {
        for (row, labels) in self.plane.labels.chunks(self.plane.columns.voxels).enumerate() {
            self.hold(image, row)?;
            for (column, &label) in labels.iter().enumerate() {
                let colour = self.voxel(row, column);
                if colour.iter().all(|level| level.is_finite()) {
                    let (sums, count) = self.sums.entry(label).or_default();
                    sums.iter_mut().zip(colour).for_each(|(sum, level)| *sum += level);
                    *count += 1.0;
                }
            }
        }
        Ok(())
    }

    /// Appends a row of pixels.
    pub fn paint(&mut self, image: &mut ImageFile, y: usize, style: &Style<'_>, line: &mut Vec<Colour>) -> Result<()> {
        let plane = self.plane;
        let row = plane.rows.voxel(y);
        let boundaries = style.view.draws(Layer::Boundaries);
        let classes = style.view.draws(Layer::Classes);
        self.hold(image, row)?;
        line.extend((0..plane.columns.pixels).map(|x| {
            let column = plane.columns.voxel(x);
            let colour = self.shown(row, column).map(|level| style.contrast.level(level));
            match self.segment(row, column) {
                _ if boundaries && plane.is_boundary(y, x) => YELLOW,
                Some(label) if classes => tinted(colour, label),
                _ if plane.is_outside(y, x) => colour.map(|level| level / 3),
                _ => colour,
            }
        }));
        Ok(())
    }
}

pub struct Style<'a> {
    pub view: &'a View,
    pub contrast: Contrast,
}

/// A label has the same colour in every picture. Those past the palette get hues a golden angle apart.
fn tinted(colour: Colour, label: u64) -> Colour {
    let hue = (label.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64 / f64::from(1 << 24);
    let of_hue = |shift: f64| 127.5 + 127.5 * (std::f64::consts::TAU * (hue - shift / 3.0)).cos();
    let listed = usize::try_from(label.wrapping_sub(1)).ok().and_then(|index| CLASSES.get(index));
    let tint = listed.map_or([0.0, 1.0, 2.0].map(of_hue), |tint| tint.map(f64::from));
    std::array::from_fn(|channel| (f64::from(colour[channel]) * (1.0 - TINT) + tint[channel] * TINT).round() as u8)
}
