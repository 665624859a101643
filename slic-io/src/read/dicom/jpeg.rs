//! Frames in JPEG. The lossless kind, in which most scans are archived, is beyond the decoder of JPEG files.

use std::io;

use jpeg_decoder::{ColorTransform, Decoder, PixelFormat};

use super::encoding::Encoding;
use crate::error::corrupt;

fn damaged(error: jpeg_decoder::Error) -> io::Error {
    corrupt(format!("truncated or damaged JPEG: {error}"))
}

pub(super) fn shape(stream: &[u8]) -> io::Result<[usize; 3]> {
    let mut decoder = Decoder::new(stream);
    decoder.read_info().map_err(damaged)?;
    let info = decoder.info().ok_or_else(|| corrupt("the JPEG has no frame"))?;
    let samples = if info.pixel_format == PixelFormat::L16 { 1 } else { info.pixel_format.pixel_bytes() };
    Ok([info.height.into(), info.width.into(), samples])
}

/// The components are left as they are stored, since the file's header says what they are.
pub(super) fn decode(stream: &[u8], encoding: &Encoding, out: &mut [u8]) -> io::Result<()> {
    if shape(stream)? != encoding.shape {
        return Err(corrupt("the frames differ in size"));
    }
    let mut decoder = Decoder::new(stream);
    if encoding.shape[2] == 3 {
        decoder.set_color_transform(ColorTransform::RGB);
    }
    let samples = decoder.decode().map_err(damaged)?;
    if samples.len() == out.len() {
        out.copy_from_slice(&samples);
    } else if 2 * samples.len() == out.len() && encoding.dtype.size() == 2 {
        out.as_chunks_mut().0.iter_mut().zip(samples).for_each(|(out, sample)| *out = u16::from(sample).to_ne_bytes());
    } else {
        return Err(corrupt("a JPEG frame has other samples than the header says"));
    }
    Ok(())
}
