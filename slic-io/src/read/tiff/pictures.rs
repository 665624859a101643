//! Strips and tiles that are each a picture in JPEG 2000 or WebP.

// Without either codec there is no `Picture`, and its methods have nothing to do.
#![cfg_attr(not(any(feature = "jpeg2000", feature = "webp")), allow(unreachable_code, unused_variables))]

use std::io;

use slic_host::DType;

use crate::error::corrupt;
#[cfg(feature = "jpeg2000")]
use crate::read::jpeg2000;
#[cfg(feature = "webp")]
use crate::read::webp;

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
            Self::Jpeg2000 { .. } => jpeg2000::scratch(block.shape.iter().product()),
            #[cfg(feature = "webp")]
            Self::WebP => 16 * (block.shape[0] * block.shape[1]) as u64 + (1 << 20),
        }
    }

    /// Fails unless the header of `stream` suits a block of which `rows` are needed.
    pub(super) fn check(self, stream: &[u8], block: Block, rows: usize) -> io::Result<()> {
        let [height, width, samples] = match self {
            #[cfg(feature = "jpeg2000")]
            Self::Jpeg2000 { .. } => jpeg2000::Header::parse(stream)?.shape,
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
                let header = jpeg2000::Header::parse(stream)?;
                jpeg2000::decode(stream, &header, is_ycbcr || block.is_ycbcr, block.dtype, out)
            }
            #[cfg(feature = "webp")]
            Self::WebP => webp::decode(stream, block.shape[2], out),
        }
    }
}
