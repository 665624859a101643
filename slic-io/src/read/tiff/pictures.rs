//! Strips and tiles that are each a picture in JPEG 2000 or WebP.

use std::io;

use slic_host::DType;

use crate::error::corrupt;

#[derive(Clone, Copy)]
pub(super) enum Picture {
    /// Aperio has a code of its own for YCbCr.
    #[cfg(feature = "jpeg2000")]
    Jpeg2000 { is_ycbcr: bool },
    #[cfg(feature = "webp")]
    WebP,
}

/// A strip or a tile.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// The most rows, the columns and the interleaved samples.
    pub shape: [usize; 3],
    pub dtype: DType,
    /// Whether the page's tag says that the samples are YCbCr.
    pub is_ycbcr: bool,
}

impl Picture {
    /// A blank picture of any size takes a few dozen bytes.
    pub(super) const MAX_RATIO: u64 = 1 << 20;

    /// Whether the format can hold the samples of such blocks.
    pub(super) fn holds(self, block: Block) -> bool {
        match self {
            #[cfg(feature = "jpeg2000")]
            Self::Jpeg2000 { .. } => crate::read::packing::range_of(block.dtype).is_some(),
            #[cfg(feature = "webp")]
            Self::WebP => block.dtype == DType::U8 && matches!(block.shape[2], 3 | 4),
        }
    }

    /// The most bytes that decoding one block allocates.
    pub(super) fn scratch(self, block: Block) -> u64 {
        match self {
            #[cfg(feature = "jpeg2000")]
            Self::Jpeg2000 { .. } => crate::read::jpeg2000::scratch(block.shape.iter().product()),
            #[cfg(feature = "webp")]
            Self::WebP => 16 * (block.shape[0] * block.shape[1]) as u64 + (1 << 20),
        }
    }

    /// Fails unless the header of `stream` suits a block of which `rows` are needed.
    pub(super) fn check(self, stream: &[u8], block: Block, rows: usize) -> io::Result<()> {
        let [height, width, samples] = match self {
            #[cfg(feature = "jpeg2000")]
            Self::Jpeg2000 { .. } => crate::read::jpeg2000::Header::parse(stream)?.shape,
            #[cfg(feature = "webp")]
            Self::WebP => {
                let (width, height) = webp::start(stream)?.dimensions();
                [height as usize, width as usize, block.shape[2]]
            }
        };
        if (rows..=block.shape[0]).contains(&height) && [width, samples] == block.shape[1..] {
            return Ok(());
        }
        Err(corrupt(format!("a picture of {:?} is in a block of {:?}", [height, width, samples], block.shape)))
    }

    /// Fills `out` with the first rows of a block, in this machine's byte order.
    pub(super) fn decode(self, stream: &[u8], block: Block, out: &mut [u8]) -> io::Result<()> {
        self.check(stream, block, out.len() / (block.shape[1] * block.shape[2] * block.dtype.size()))?;
        match self {
            #[cfg(feature = "jpeg2000")]
            Self::Jpeg2000 { is_ycbcr } => {
                let header = crate::read::jpeg2000::Header::parse(stream)?;
                crate::read::jpeg2000::decode(stream, &header, is_ycbcr || block.is_ycbcr, block.dtype, out)
            }
            #[cfg(feature = "webp")]
            Self::WebP => webp::decode(stream, block.shape[2], out),
        }
    }
}

#[cfg(feature = "webp")]
mod webp {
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
}
