//! An input without its spare axes of length 1, such as those that viewers save around a mask.

use std::io;
use std::ops::Range;

use super::{Input, Origin};
use crate::{DType, SlabSource};

struct Squeezed<'a> {
    whole: Box<dyn SlabSource + 'a>,
    /// The whole source's axis that each of this one's is.
    kept: Vec<usize>,
    shape: Vec<usize>,
}

impl SlabSource for Squeezed<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.whole.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.whole.read(self.kept[axis], range, out)
    }

    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let mut all = vec![0..1; self.whole.shape().len()];
        for (&kept, range) in self.kept.iter().zip(ranges) {
            all[kept] = range.clone();
        }
        self.whole.read_box(self.kept[axis], &all, out)
    }

    fn working_memory(&self) -> u64 {
        self.whole.working_memory()
    }

    fn uses_rayon(&self) -> bool {
        self.whole.uses_rayon()
    }
}

/// The axes of `shape` that make `wanted`, if all its others have length 1.
fn axes_that_make(shape: &[usize], wanted: &[usize]) -> Option<Vec<usize>> {
    let mut kept = Vec::new();
    for (axis, len) in shape.iter().enumerate() {
        if wanted.get(kept.len()) == Some(len) {
            kept.push(axis);
        } else if *len != 1 {
            return None;
        }
    }
    (kept.len() == wanted.len()).then_some(kept)
}

impl Input<'_> {
    /// The same samples in the first of these shapes that dropping axes of length 1 can give, or else as they are.
    pub(crate) fn squeezed_to(self, shapes: &[&[usize]]) -> Self {
        if shapes.contains(&self.shape()) {
            return self;
        }
        let Some(kept) = shapes.iter().find_map(|wanted| axes_that_make(&self.shape, wanted)) else { return self };
        let shape: Vec<_> = kept.iter().map(|&axis| self.shape[axis]).collect();
        let dropped: Vec<_> = (0..self.shape.len()).rev().filter(|axis| !kept.contains(axis)).collect();
        let mut description = self.description;
        if let Some(description) = description.as_mut().filter(|description| description.axes.len() == self.shape.len())
        {
            description.axes = kept.iter().map(|&axis| description.axes[axis].clone()).collect();
        }
        let origin = match self.origin {
            Origin::Host(array) => Origin::Host(dropped.iter().fold(array, |array, &axis| array.without(axis))),
            Origin::Device(span, strides) => {
                Origin::Device(span, dropped.iter().fold(strides, |strides, &axis| strides.without(axis)))
            }
            Origin::Source(whole) => Origin::Source(Box::new(Squeezed { whole, kept, shape: shape.clone() })),
        };
        Self { shape, dtype: self.dtype, origin, description }
    }
}
