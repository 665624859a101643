//! Writes PNG.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};

use png::{BitDepth, ColorType, Compression, StreamWriter};
use slic_host::DType;

use super::{Encoder, Layout};
use crate::error::invalid;
use crate::read::to_native;

/// The bytes of samples that are encoded at once, and of a chunk of the file.
const PIECE: usize = 32 << 10;

struct Png {
    writer: StreamWriter<'static, Watched>,
    failures: Receiver<io::Error>,
    row_bytes: usize,
    size: usize,
}

/// The library writes the end of a stream when it drops it, and ignores failures then, so the file reports them.
struct Watched(File, Sender<io::Error>);

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let report = |error: &io::Error| drop(self.1.send(io::Error::new(error.kind(), error.to_string())));
        self.0.write_all(bytes).inspect_err(report).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn create(file: File, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let unfit =
        || invalid(format!("PNG holds 2D grey or RGB of u8 or u16, not {:?} of {}", layout.shape, layout.dtype));
    let &[height, width] = layout.spatial_shape() else { return Err(unfit()) };
    let side = |len: usize| u32::try_from(len).map_err(|_| unfit());
    let (sender, failures) = mpsc::channel();
    let mut encoder = png::Encoder::new(Watched(file, sender), side(width)?, side(height)?);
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
    let writer = encoder.write_header().and_then(|writer| writer.into_stream_writer_with_size(PIECE)).map_err(cause)?;
    Ok(Box::new(Png { writer, failures, row_bytes: layout.bytes() / height, size: layout.dtype.size() }))
}

fn cause(error: png::EncodingError) -> io::Error {
    match error {
        png::EncodingError::IoError(error) => error,
        error => invalid(error),
    }
}

impl Encoder for Png {
    fn next_band(&self) -> Option<usize> {
        None
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        band.chunks(PIECE).try_for_each(|piece| {
            // The swap from big-endian is also the swap to it.
            let mut samples = piece.to_vec();
            to_native(&mut samples, self.size, true);
            self.writer.write_all(&samples)
        })
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.writer.finish().map_err(cause)?;
        self.failures.try_recv().map_or(Ok(()), Err)
    }

    /// The encoder holds a row, the one before it, and the filtered one.
    fn memory(&self) -> u64 {
        3 * (self.row_bytes + PIECE) as u64
    }
}
