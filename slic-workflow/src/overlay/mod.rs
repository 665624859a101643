//! The picture of segments: on an image, or on slices of a volume, side by side.
//!
//! Labels pass through once, and each [`Plane`] keeps what it needs of them. The samples are read afterwards, a band or
//! a slice at a time.

mod colours;
mod contrast;
mod plane;
mod view;

use std::path::Path;

use slic_host::{DType, Remedy, SlabSource, message};
use slic_io::{ImageWriter, WriteOptions};

use self::colours::{BAND, Colour, Colours, Style};
use self::contrast::Contrast;
pub(crate) use self::plane::Backdrop;
use self::plane::{NO_LABEL, Plane};
pub(crate) use self::view::Hints;
pub use self::view::{Layer, Position, View};
use crate::error::{Context, Error, Result};
use crate::image::{ImageFile, LabelAxes, pieces};
use crate::labels::{Id, IdRule, SLAB_LABELS};
use crate::monitor::Monitor;
use crate::samples::with_sample_type;

const WHITE: Colour = [255; 3];
/// Pixels between two slices.
const GAP: usize = 8;
/// A picture may be larger than this only if it is not enlarged.
const MAX_ENLARGED_PIXELS: f64 = (1u64 << 30) as f64;
/// An allowance for each voxel's share of the table of means, which has room for segments of four voxels.
const MEANS_BYTES: usize = 24;

pub(crate) struct Picture {
    writer: ImageWriter,
    view: View,
    shape: Vec<usize>,
    planes: Vec<Plane>,
    /// The position of the next label.
    next: Vec<usize>,
    bytes_for_samples: usize,
}

impl Picture {
    pub fn create(path: &Path, image: &ImageFile, view: &View, hints: &Hints<'_>, backdrop: Backdrop) -> Result<Self> {
        let mut planes = view.planes(&LabelAxes::of(image), hints)?;
        for plane in &mut planes {
            plane.backdrop = backdrop;
            plane.keeps_labels = view.draws(Layer::Means) || view.draws(Layer::Classes);
        }
        let (height, width) = sheet_size(&planes);
        if height as f64 * width as f64 > MAX_ENLARGED_PIXELS && planes.iter().any(Plane::is_enlarged) {
            let size = format!("the picture would have {height} x {width} pixels; give a lower ");
            return Err(Error::option(message!(size, Remedy::option("zoom"))));
        }
        let options = WriteOptions::new().channels_last(true).memory_budget(BAND as u64);
        let shape = image.label_shape();
        Ok(Self {
            writer: options.create_image(path, &[height, width, 3], DType::U8)?,
            view: view.clone(),
            next: vec![0; shape.len()],
            bytes_for_samples: bytes_for_samples(&planes, image, view),
            shape,
            planes,
        })
    }

    /// The picture's height and width.
    pub fn size(&self) -> (usize, usize) {
        sheet_size(&self.planes)
    }

    pub fn memory(&self) -> u64 {
        let planes: usize = self.planes.iter().map(Plane::memory).sum();
        (planes + self.bytes_for_samples) as u64 + self.writer.working_memory()
    }

    /// Takes the next of all the labels, in C order.
    pub fn push(&mut self, mut labels: &[u32]) {
        let last = self.shape.len() - 1;
        while !labels.is_empty() {
            let (row, rest) = labels.split_at(labels.len().min(self.shape[last] - self.next[last]));
            for plane in &mut self.planes {
                if let Some(part) = part_in(plane, &self.next, row) {
                    plane.push(part.iter().map(|&label| label.into()));
                }
            }
            self.next[last] += row.len();
            for axis in (1..=last).rev() {
                self.next[axis - 1] += self.next[axis] / self.shape[axis];
                self.next[axis] %= self.shape[axis];
            }
            labels = rest;
        }
    }

    /// Takes the labels from a file instead, of which it reads only the planes that it shows.
    pub fn read(&mut self, labels: &mut ImageFile, rule: IdRule, monitor: &Monitor<'_>) -> Result<()> {
        for plane in &mut self.planes {
            let ranges = plane.box_in(&self.shape);
            // A slice is read whole, and an image in bands of whole rows.
            let is_in_bands = plane.fixed.is_empty() && self.shape[0] > 1;
            for piece in pieces(&self.shape, &ranges, if is_in_bands { SLAB_LABELS } else { usize::MAX }) {
                monitor.check()?;
                let ids: Result<Vec<_>> = with_sample_type!(labels.dtype(), L => {
                    labels.with_box(&piece, |samples| samples.iter().map(|&label: &L| rule.id(label).map(shown_id)).collect())?
                });
                for row in ids.context(labels.path.display())?.chunks(plane.columns.voxels) {
                    plane.push(row.iter().copied());
                }
            }
        }
        Ok(())
    }

    /// Draws the picture, once it has all the labels. It is left to the caller to finish the file.
    pub fn draw(mut self, image: &mut ImageFile, monitor: &Monitor<'_>) -> Result<ImageWriter> {
        let (height, width) = sheet_size(&self.planes);
        let mut planes: Vec<_> = self.planes.iter().map(|plane| Colours::new(plane, monitor)).collect();
        if self.view.draws(Layer::Means) {
            planes.iter_mut().try_for_each(|plane| plane.find_means(image))?;
        }
        let contrast = if image.channels() == 3 && image.dtype() == DType::U8 {
            Contrast::UNCHANGED
        } else {
            let mut levels = Vec::new();
            // An odd stride does not stay in a few columns of an even width.
            let stride = (height * width).div_ceil(BAND) | 1;
            planes.iter_mut().try_for_each(|plane| plane.sample(image, stride, &mut levels))?;
            Contrast::of(levels)
        };

        let style = Style { view: &self.view, contrast };
        let mut line = Vec::with_capacity(width + GAP);
        for y in 0..height {
            monitor.reach(y as f64 / height as f64)?;
            line.clear();
            for (plane, colours) in self.planes.iter().zip(&mut planes) {
                let end = line.len() + plane.columns.pixels + GAP;
                if y < plane.rows.pixels {
                    colours.paint(image, y, &style, &mut line)?;
                }
                line.resize(end, WHITE);
            }
            self.writer.write(line[..width].as_flattened())?;
        }
        Ok(self.writer)
    }
}

fn shown_id(id: Id) -> u64 {
    match id {
        Id::Label(label) => label,
        Id::Missing => NO_LABEL,
    }
}

/// The labels that a plane shows of a run along the last axis, which starts at `start`.
fn part_in<'a>(plane: &Plane, start: &[usize], run: &'a [u32]) -> Option<&'a [u32]> {
    let mut part = run;
    for &(axis, index) in &plane.fixed {
        if axis == start.len() - 1 {
            let offset = index.checked_sub(start[axis])?;
            part = run.get(offset..=offset)?;
        } else if start[axis] != index {
            return None;
        }
    }
    Some(part)
}

/// What the samples take while the picture is drawn: a band of an image, or every slice of a volume.
fn bytes_for_samples(planes: &[Plane], image: &ImageFile, view: &View) -> usize {
    let held = |plane: &Plane| if plane.fixed.is_empty() { plane.columns.voxels } else { plane.voxels() };
    let samples = planes.iter().map(held).sum::<usize>() * image.all_channels() + BAND;
    let means =
        if view.draws(Layer::Means) { MEANS_BYTES * planes.iter().map(Plane::voxels).sum::<usize>() } else { 0 };
    samples * (image.dtype().size() + size_of::<f64>()) + means
}

fn sheet_size(planes: &[Plane]) -> (usize, usize) {
    let height = planes.iter().map(|plane| plane.rows.pixels).max().unwrap_or(0);
    let width = planes.iter().map(|plane| plane.columns.pixels + GAP).sum::<usize>() - GAP;
    (height, width)
}
