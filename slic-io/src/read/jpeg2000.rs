//! Decodes the JPEG 2000 streams in TIFF and DICOM.

use std::io;

use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};
use slic_host::DType;

use super::colour::rgb_of_ycbcr;
use crate::error::{corrupt, unsupported};
use crate::scalar;

/// The markers that start a codestream, and give its size.
const START: &[u8] = b"\xff\x4f\xff\x51";
/// The markers of the coding style, and of the first tile.
const CODING_STYLE: u8 = 0x52;
const TILE: u8 = 0x90;
/// The decoder works in `f32`, which holds no more bits.
const MAX_BITS: u8 = 24;
/// The least bytes that one tile takes in a stream.
const TILE_BYTES: usize = 14;

/// What a codestream's main header says.
pub(super) struct Header {
    /// Rows, columns and components.
    pub shape: [usize; 3],
    bits: u8,
    is_signed: bool,
    /// Whether the decoder gives RGB whatever the container says: by the stream's own transform or its own word.
    decides_colours: bool,
}

impl Header {
    pub(super) fn parse(stream: &[u8]) -> io::Result<Self> {
        let header = Self::find(stream).ok_or_else(|| corrupt("a JPEG 2000 stream has no valid header"))?;
        if header.bits > MAX_BITS {
            return Err(unsupported(format!("JPEG 2000 of {} bits", header.bits), "save it with deflate"));
        }
        Ok(header)
    }

    fn find(stream: &[u8]) -> Option<Self> {
        let start = stream.len() - codestream(stream).len();
        let mut rest = codestream(stream).strip_prefix(&START[..2])?;
        let word = |index: usize| Some(u32::from_be_bytes(*rest.get(6 + 4 * index..)?.first_chunk()?) as usize);
        let [width, height] = [word(0)?.checked_sub(word(2)?)?, word(1)?.checked_sub(word(3)?)?];
        let tiles = width.div_ceil(word(4)?.max(1)).checked_mul(height.div_ceil(word(5)?.max(1)))?;
        let count = usize::from(u16::from_be_bytes(*rest.get(38..)?.first_chunk()?));
        let components = rest.get(40..40 + 3 * count)?.as_chunks::<3>().0;
        let &[depth, ..] = components.first()?;
        if tiles > stream.len() / TILE_BYTES || components.iter().any(|component| component[0] != depth) {
            return None;
        }
        let mut decides_colours = start > 0 || components.iter().any(|component| component[1..] != [1, 1]);
        while let [0xff, marker, high, low, ..] = *rest
            && marker != TILE
        {
            decides_colours |= marker == CODING_STYLE && *rest.get(8)? != 0;
            rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?;
        }
        Some(Self {
            shape: [height, width, count],
            bits: (depth & 0x7f) + 1,
            is_signed: depth & 0x80 != 0,
            decides_colours,
        })
    }
}

/// The stream without the boxes that come first in a JP2 file.
pub(super) fn codestream(stream: &[u8]) -> &[u8] {
    &stream[stream.windows(START.len()).position(|bytes| bytes == START).unwrap_or(stream.len())..]
}

/// The most bytes that decoding so many samples allocates: coefficients, two transforms and the result, as floats.
pub(super) fn scratch(samples: usize) -> u64 {
    20 * samples as u64 + (1 << 20)
}

/// Fills `out` with the first rows of `stream`, as interleaved samples of `dtype`. `is_ycbcr` is the container's word.
pub(super) fn decode(stream: &[u8], header: &Header, is_ycbcr: bool, dtype: DType, out: &mut [u8]) -> io::Result<()> {
    let damaged = |error| corrupt(format!("truncated or damaged JPEG 2000: {error}"));
    let settings = DecodeSettings { resolve_palette_indices: false, strict: true, ..DecodeSettings::default() };
    let image = Image::new(stream, &settings).map_err(damaged)?;
    let [height, width, count] = header.shape;
    if [image.height(), image.width()].map(|len| len as usize) != [height, width] {
        return Err(corrupt("the two headers of a JPEG 2000 stream differ"));
    }
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(damaged)?;
    let planes: Vec<_> = decoded.components().iter().map(|component| component.samples()).collect();
    if planes.len() != count || planes.iter().any(|plane| plane.len() < out.len() / count / dtype.size()) {
        return Err(corrupt("a JPEG 2000 stream has too few samples"));
    }

    // The decoder gives signed samples from zero up too.
    let greatest = ((1_u32 << header.bits) - 1) as f32;
    let shift = if header.is_signed { (greatest + 1.0) / 2.0 } else { 0.0 };
    let size = dtype.size();
    for (channel, plane) in planes.iter().enumerate() {
        for (pixel, &sample) in out.chunks_exact_mut(count * size).zip(*plane) {
            let value = (sample.clamp(0.0, greatest) + 0.5).floor() - shift;
            // The bits are kept where the container and the stream disagree on the sign.
            scalar::set_bits(&mut pixel[channel * size..][..size], value as i64);
        }
    }
    if is_ycbcr && !header.decides_colours && (count, dtype) == (3, DType::U8) {
        rgb_of_ycbcr(out);
    }
    Ok(())
}
