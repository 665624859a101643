//! One frame of a stack, as an input or an output of its own.

use std::io;
use std::ops::Range;

use super::{Input, Origin, Output, Target};
use crate::{DType, SlabSource};

struct FrameSource<'a> {
    stack: &'a mut dyn SlabSource,
    axis: usize,
    frame: usize,
    shape: Vec<usize>,
}

impl SlabSource for FrameSource<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.stack.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        let mut ranges = Vec::from_iter(self.shape.iter().map(|&len| 0..len));
        ranges[axis] = range;
        self.read_box(axis, &ranges, out)
    }

    fn read_box(&mut self, _: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        let mut ranges = ranges.to_vec();
        ranges.insert(self.axis, self.frame..self.frame + 1);
        self.stack.read_box(self.axis, &ranges, out)
    }

    fn working_memory(&self) -> u64 {
        self.stack.working_memory()
    }

    fn uses_rayon(&self) -> bool {
        self.stack.uses_rayon()
    }
}

impl Input<'_> {
    /// The same samples, for a shorter time.
    pub(crate) fn reborrow(&mut self) -> Input<'_> {
        let origin = match &mut self.origin {
            Origin::Host(array) => Origin::Host(array.clone()),
            Origin::Device(span, strides) => Origin::Device(*span, strides.clone()),
            Origin::Source(source) => Origin::Source(Box::new(&mut **source)),
        };
        Input::bare(self.shape.clone(), self.dtype, origin)
    }

    /// The part that has index `frame` along an axis, without that axis.
    pub(crate) fn frame(&mut self, axis: usize, frame: usize) -> Input<'_> {
        let mut shape = self.shape.clone();
        shape.remove(axis);
        let origin = match &mut self.origin {
            Origin::Host(array) => Origin::Host(array.part(axis, frame..frame + 1).without(axis)),
            Origin::Device(span, strides) => {
                let (offset, strides) = strides.part(axis, frame..frame + 1);
                Origin::Device(span.after(offset as usize), strides.without(axis))
            }
            Origin::Source(stack) => {
                Origin::Source(Box::new(FrameSource { stack: &mut **stack, axis, frame, shape: shape.clone() }))
            }
        };
        Input::bare(shape, self.dtype, origin)
    }
}

impl Output<'_> {
    /// The place of one frame's labels, where frames of this shape follow each other. A sink gets them in order.
    pub(crate) fn frame(&mut self, shape: &[usize], frame: usize) -> Output<'_> {
        let len: usize = shape.iter().product();
        let target = match &mut self.target {
            Target::Host(labels) => Target::Host(labels.as_deref_mut().map(|labels| &mut labels[frame * len..][..len])),
            Target::Device(span) => Target::Device(span.after(frame * len * size_of::<u32>())),
            Target::Sink { sink, written } => {
                *written = true;
                Target::Sink { sink: &mut **sink, written: true }
            }
        };
        Output { shape: Some(shape.to_vec()), target }
    }
}
