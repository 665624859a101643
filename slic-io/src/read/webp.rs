//! Decodes the WebP streams in TIFF.

use std::io::{self, Cursor};

use image_webp::{DecodingError, WebPDecoder};

use crate::error::corrupt;
use crate::pixels::zeroed;

fn damaged(error: DecodingError) -> io::Error {
    corrupt(format!("truncated or damaged WebP: {error}"))
}

pub(super) fn start(stream: &[u8]) -> io::Result<WebPDecoder<Cursor<&[u8]>>> {
    WebPDecoder::new(Cursor::new(stream)).map_err(damaged)
}

/// Fills `out` with pixels of `samples` bytes. A picture that is opaque everywhere has no alpha of its own.
pub(super) fn decode(stream: &[u8], samples: usize, out: &mut [u8]) -> io::Result<()> {
    let mut decoder = start(stream)?;
    let own_samples = if decoder.has_alpha() { 4 } else { 3 };
    let len = decoder.output_buffer_size().ok_or_else(|| corrupt("a WebP picture is too large"))?;
    if (len, own_samples) == (out.len(), samples) {
        return decoder.read_image(out).map_err(damaged);
    }
    let mut pixels = zeroed(len)?;
    decoder.read_image(&mut pixels).map_err(damaged)?;
    out.fill(u8::MAX);
    let shared = samples.min(own_samples);
    for (out, pixel) in out.chunks_exact_mut(samples).zip(pixels.chunks_exact(own_samples)) {
        out[..shared].copy_from_slice(&pixel[..shared]);
    }
    Ok(())
}
