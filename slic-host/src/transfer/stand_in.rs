//! Inputs and outputs that have the headers of real ones, for planning a job without borrowing those alone.

use std::io;
use std::ops::Range;

use super::{Input, Origin};
use crate::{DType, LabelSink, SlabSource};

struct SourceStandIn {
    shape: Vec<usize>,
    dtype: DType,
    working_memory: u64,
}

impl SlabSource for SourceStandIn {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn read(&mut self, _: usize, _: Range<usize>, _: &mut [u8]) -> io::Result<()> {
        Err(io::Error::other("a plan reads nothing"))
    }

    fn working_memory(&self) -> u64 {
        self.working_memory
    }
}

/// A sink with this working memory.
pub(crate) struct SinkStandIn(pub u64);

impl LabelSink for SinkStandIn {
    fn write(&mut self, _: &[u32]) -> io::Result<()> {
        Err(io::Error::other("a plan writes nothing"))
    }

    fn working_memory(&self) -> u64 {
        self.0
    }
}

impl Input<'_> {
    /// An input that a job sizes as it does this one.
    pub(crate) fn stand_in(&self) -> Input<'_> {
        let origin = match &self.origin {
            Origin::Host(array) => Origin::Host(array.clone()),
            Origin::Device(span, strides) => Origin::Device(*span, strides.clone()),
            Origin::Source(source) => {
                let working_memory = source.working_memory();
                Origin::Source(Box::new(SourceStandIn { shape: self.shape.clone(), dtype: self.dtype, working_memory }))
            }
        };
        Input { shape: self.shape.clone(), dtype: self.dtype, origin, description: self.description.clone() }
    }
}
