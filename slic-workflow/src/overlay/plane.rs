//! One plane of the picture: where it lies in the array, and what is kept of its labels.

use std::ops::Range;

use ndarray::{Array3, ArrayView2, Axis};
use slic_host::boundaries::{BoundaryMode, BoundaryOptions, find_boundaries};

use crate::error::Result;
use crate::image::{ImageFile, whole};

const BOUNDARY: u8 = 1;
const OUTSIDE: u8 = 2;
/// It stands for a label that is missing. Such voxels are dimmed.
pub const NO_LABEL: u64 = u64::MAX;

/// The label that is no segment, and gets no colour of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Backdrop {
    None,
    /// It is shown as it is, as between nuclei.
    Plain(u64),
    /// It is dimmed, and has no say in the contrast.
    Masked(u64),
}

/// How the voxels along an axis become pixels.
#[derive(Clone, Copy)]
pub struct Scale {
    pub voxels: usize,
    pub pixels: usize,
}

impl Scale {
    pub fn new(voxels: usize, factor: f64) -> Self {
        Self { voxels, pixels: ((voxels as f64 * factor).round() as usize).max(1) }
    }

    /// The voxel at the centre of a pixel.
    pub fn voxel(self, pixel: usize) -> usize {
        if self.voxels == self.pixels {
            return pixel;
        }
        ((2 * pixel as u128 + 1) * self.voxels as u128 / (2 * self.pixels as u128)) as usize
    }
}

/// Labels arrive in raster order. They leave two bits a pixel, unless they are needed for colours too.
pub struct Plane {
    /// Each axis that is not shown, and the index along it.
    pub fixed: Vec<(usize, usize)>,
    pub rows: Scale,
    pub columns: Scale,
    pub backdrop: Backdrop,
    /// All the labels so far if they are kept, and otherwise those of the current row.
    pub labels: Vec<u64>,
    pub keeps_labels: bool,
    marks: Vec<u8>,
    /// The labels of the last two rows of pixels.
    window: Vec<u64>,
    voxel_rows: usize,
    pixel_rows: usize,
}

impl Plane {
    pub fn new(mut fixed: Vec<(usize, usize)>, rows: Scale, columns: Scale) -> Self {
        fixed.sort_unstable();
        Self {
            fixed,
            rows,
            columns,
            backdrop: Backdrop::None,
            labels: Vec::new(),
            keeps_labels: false,
            marks: Vec::new(),
            window: Vec::new(),
            voxel_rows: 0,
            pixel_rows: 0,
        }
    }

    pub fn voxels(&self) -> usize {
        self.rows.voxels * self.columns.voxels
    }

    pub fn is_enlarged(&self) -> bool {
        self.rows.pixels > self.rows.voxels || self.columns.pixels > self.columns.voxels
    }

    fn labels_held(&self) -> usize {
        self.columns.voxels * if self.keeps_labels { self.rows.voxels } else { 1 }
    }

    pub fn memory(&self) -> usize {
        self.rows.pixels * self.columns.pixels / 4 + 8 * self.labels_held() + 18 * self.columns.pixels
    }

    /// Takes the next labels, which do not pass the end of a row.
    pub fn push(&mut self, labels: impl Iterator<Item = u64>) {
        self.labels.reserve_exact(self.labels_held() - self.labels.len());
        self.labels.extend(labels);
        if self.labels.len().is_multiple_of(self.columns.voxels) {
            while self.pixel_rows < self.rows.pixels && self.rows.voxel(self.pixel_rows) == self.voxel_rows {
                self.mark_row();
            }
            self.voxel_rows += 1;
            self.labels.truncate(if self.keeps_labels { usize::MAX } else { 0 });
        }
    }

    /// Boundaries are found among the pixels, so that they are one pixel wide at any zoom.
    fn mark_row(&mut self) {
        let row = &self.labels[self.labels.len() - self.columns.voxels..];
        let width = self.columns.pixels;
        if self.pixel_rows == 0 {
            self.marks = vec![0; (self.rows.pixels * width).div_ceil(4)];
        }
        self.window.drain(..self.window.len().saturating_sub(width));
        self.window.extend((0..width).map(|x| row[self.columns.voxel(x)]));
        let window = ArrayView2::from_shape((self.window.len() / width, width), &self.window).expect("whole rows");
        let boundaries = find_boundaries(&window, &BoundaryOptions::new().mode(BoundaryMode::Thin));
        let last = window.nrows() - 1;
        for (x, (&label, &is_boundary)) in window.row(last).iter().zip(boundaries.row(last)).enumerate() {
            let is_outside = label == NO_LABEL || self.backdrop == Backdrop::Masked(label);
            let marks = u8::from(is_boundary) * BOUNDARY + u8::from(is_outside) * OUTSIDE;
            let index = self.pixel_rows * width + x;
            self.marks[index / 4] |= marks << (index % 4 * 2);
        }
        self.pixel_rows += 1;
    }

    pub fn is_boundary(&self, y: usize, x: usize) -> bool {
        self.marks_at(y, x) & BOUNDARY != 0
    }

    pub fn is_outside(&self, y: usize, x: usize) -> bool {
        self.marks_at(y, x) & OUTSIDE != 0
    }

    fn marks_at(&self, y: usize, x: usize) -> u8 {
        let index = y * self.columns.pixels + x;
        self.marks[index / 4] >> (index % 4 * 2)
    }

    /// The plane as a box of an array of this shape.
    pub fn box_in(&self, shape: &[usize]) -> Vec<Range<usize>> {
        let mut ranges = whole(shape);
        for &(axis, index) in &self.fixed {
            ranges[axis] = index..index + 1;
        }
        ranges
    }

    /// The samples of some rows of voxels, with channels last and NaN where they are missing. A slice or a frame is read
    /// whole.
    pub fn samples(&self, image: &mut ImageFile, rows: Range<usize>) -> Result<Array3<f64>> {
        let mut ranges = self.box_in(&image.label_shape());
        if self.fixed.is_empty() {
            ranges[0] = rows;
        }
        let mut samples = image.read_filled(&ranges, f64::NAN)?;
        for &(axis, _) in self.fixed.iter().rev() {
            samples.index_axis_inplace(Axis(axis), 0);
        }
        Ok(samples.into_dimensionality().expect("a plane has two axes, and its channels"))
    }
}
