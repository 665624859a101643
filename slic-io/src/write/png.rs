//! Writes PNG.

use std::fs::File;
use std::io::{self, BufWriter};

use png::{BitDepth, ColorType, Compression, Writer};
use slic_host::DType;

use super::{Encoder, Layout};
use crate::error::invalid;
use crate::read::to_native;

struct Png {
    writer: Writer<BufWriter<File>>,
    bytes: usize,
    size: usize,
}

pub(crate) fn create(file: File, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let unfit =
        || invalid(format!("PNG holds 2D grey or RGB of u8 or u16, not {:?} of {}", layout.shape, layout.dtype));
    let &[height, width] = layout.spatial_shape() else { return Err(unfit()) };
    let side = |len: usize| u32::try_from(len).map_err(|_| unfit());
    let mut encoder = png::Encoder::new(BufWriter::new(file), side(width)?, side(height)?);
    encoder.set_color(match layout.channels() {
        1 => ColorType::Grayscale,
        3 => ColorType::Rgb,
        _ => return Err(unfit()),
    });
    encoder.set_depth(match layout.dtype {
        DType::U8 => BitDepth::Eight,
        DType::U16 => BitDepth::Sixteen,
        _ => return Err(unfit()),
    });
    encoder.set_compression(Compression::Fast);
    for (key, value) in &layout.attributes {
        encoder.add_itxt_chunk(key.clone(), value.clone())?;
    }
    Ok(Box::new(Png {
        writer: encoder.write_header().map_err(cause)?,
        bytes: layout.bytes(),
        size: layout.dtype.size(),
    }))
}

fn cause(error: png::EncodingError) -> io::Error {
    match error {
        png::EncodingError::IoError(error) => error,
        error => invalid(error),
    }
}

impl Encoder for Png {
    fn next_band(&self) -> Option<usize> {
        Some(self.bytes)
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        // The swap from big-endian is also the swap to it.
        let mut samples = band.to_vec();
        to_native(&mut samples, self.size, true);
        self.writer.write_image_data(&samples).map_err(cause)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.writer.finish().map_err(cause)
    }

    fn memory(&self) -> u64 {
        3 * self.bytes as u64
    }
}
