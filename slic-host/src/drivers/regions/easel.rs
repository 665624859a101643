//! Takes painted slabs to their canvas, in order.

use slic_kernels::Buf;

use crate::Result;
use crate::transfer::Writer;

pub(super) struct Easel<'a> {
    writer: Writer<'a, u8>,
    /// Room for a slab, if kernels cannot write to the canvas.
    staged: Buf<u8>,
    /// The bytes that have been painted.
    done: usize,
}

impl<'a> Easel<'a> {
    pub fn new(writer: Writer<'a, u8>, staged: Buf<u8>) -> Self {
        Self { writer, staged, done: 0 }
    }

    /// Lets `paint` fill the next `len` bytes.
    pub fn paint(&mut self, len: usize, paint: impl FnOnce(Buf<u8>) -> Result<()>) -> Result<()> {
        let first = self.done;
        self.done += len;
        if let Some(all) = self.writer.in_place {
            return paint(all.part(first, len));
        }
        paint(self.staged.part(0, len))?;
        self.writer.deliver(first, self.staged.part(0, len))
    }

    pub fn finish(self) -> Result<()> {
        self.writer.finish()
    }
}
