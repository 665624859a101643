//! An image as the input of a job.

use std::ops::Range;
use std::{io, mem};

use slic_host::{DType, Description, Input, SlabSource};

use super::Image;
use crate::error::{about, invalid};
use crate::read::{Nearest, Window};

/// Reads a shared image through a window of its own.
struct Reader<'a> {
    image: &'a Image,
    window: Window,
}

impl Reader<'_> {
    fn check_box(&self, axis: usize, ranges: &[Range<usize>], bytes: usize) -> io::Result<()> {
        let shape = self.shape();
        let within = ranges.iter().zip(shape).all(|(range, &len)| range.start <= range.end && range.end <= len);
        let size = || ranges.iter().map(Range::len).product::<usize>() * self.dtype().size();
        if axis < shape.len() && ranges.len() == shape.len() && within && bytes == size() {
            return Ok(());
        }
        Err(invalid(format!("{ranges:?}, across axis {axis} of shape {shape:?}, is no box of {bytes} bytes")))
    }
}

/// The box of whole planes that lie in `range` along `axis`.
fn slab(shape: &[usize], axis: usize, range: Range<usize>) -> Vec<Range<usize>> {
    let along = |(other, &len)| if other == axis { range.clone() } else { 0..len };
    shape.iter().enumerate().map(along).collect()
}

fn working_memory(image: &Image, window: &Window) -> u64 {
    window.memory(&image.opened) + image.nearest.as_ref().map_or(0, Nearest::memory)
}

impl SlabSource for Reader<'_> {
    fn shape(&self) -> &[usize] {
        self.image.shape()
    }

    fn dtype(&self) -> DType {
        self.image.dtype()
    }

    fn description(&self) -> Option<Description> {
        Some(self.image.description())
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.read_box(axis, &slab(self.shape(), axis, range), out)
    }

    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let Image { path, opened, nearest, .. } = self.image;
        about(path, || self.check_box(axis, ranges, out.len()))?;
        Ok(about(path, || match nearest {
            None => self.window.read(opened, axis, ranges, out),
            Some(nearest) => {
                nearest.read(opened, ranges, out, &mut |axis, piece, out| self.window.read(opened, axis, piece, out))
            }
        })?)
    }

    fn uses_rayon(&self) -> bool {
        true
    }

    fn working_memory(&self) -> u64 {
        working_memory(self.image, &self.window)
    }
}

/// It keeps its window from one job to the next.
impl SlabSource for Image {
    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn description(&self) -> Option<Description> {
        Some(self.description())
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.read_box(axis, &slab(self.shape(), axis, range), out)
    }

    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let window = mem::replace(&mut self.window, Window::new(0));
        let mut reader = Reader { image: self, window };
        let outcome = reader.read_box(axis, ranges, out);
        self.window = reader.window;
        outcome
    }

    fn uses_rayon(&self) -> bool {
        true
    }

    fn working_memory(&self) -> u64 {
        working_memory(self, &self.window)
    }
}

impl<'a> From<&'a Image> for Input<'a> {
    fn from(image: &'a Image) -> Self {
        Self::from_owned_source(Reader { image, window: Window::new(image.window.budget()) })
    }
}

impl From<Image> for Input<'_> {
    fn from(image: Image) -> Self {
        Self::from_owned_source(image)
    }
}
