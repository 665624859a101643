//! How the strips or tiles of a page are compressed.

use std::io;

use zune_jpeg::zune_core::colorspace::ColorSpace;

use super::directory::{Directory, Entry, Tiff};
use super::pictures::Picture;
use super::samples::{Photometric, Samples};
use crate::codec::Codec;
use crate::error::{corrupt, unsupported};
use crate::pixels::zeroed;
use crate::read::jpeg;
use crate::tiff_tag as tag;

/// The way round any feature of TIFF that is not read.
pub(super) const REWRITE: &str = "rewrite the file with deflate or LZW, as tifffile, tiffcp and gdal_translate can";

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Plain(Codec),
    /// With the tables that all blocks share, if they do.
    Jpeg(Option<Entry>),
    Picture(Picture),
}

impl Compression {
    pub(super) fn parse(page: &Directory<'_>) -> io::Result<Self> {
        let name = match page.number(tag::COMPRESSION, 1)? {
            1 => return Ok(Self::Plain(Codec::None)),
            5 => return Ok(Self::Plain(Codec::Lzw)),
            7 => return Ok(Self::Jpeg(page.entry(tag::JPEG_TABLES))),
            8 | 32946 => return Ok(Self::Plain(Codec::Zlib)),
            32773 => return Ok(Self::Plain(Codec::PackBits)),
            34926 | 50000 => return Ok(Self::Plain(Codec::Zstd)),
            #[cfg(feature = "jpeg2000")]
            code @ (33003..=33005 | 34712) => return Ok(Self::Picture(Picture::Jpeg2000 { is_ycbcr: code == 33003 })),
            #[cfg(not(feature = "jpeg2000"))]
            33003..=33005 | 34712 => return Err(crate::error::left_out("JPEG 2000")),
            #[cfg(feature = "webp")]
            34927 | 50001 => return Ok(Self::Picture(Picture::WebP)),
            #[cfg(not(feature = "webp"))]
            34927 | 50001 => return Err(crate::error::left_out("WebP")),
            2 | 32771 => "CCITT modified Huffman",
            3 => "CCITT Group 3",
            4 => "CCITT Group 4",
            6 => "old-style JPEG",
            9 | 10 | 34661 => "JBIG",
            22610 | 34934 => "JPEG XR",
            32809 => "ThunderScan",
            32909 => "PixarLog",
            34676 | 34677 => "SGI LogLuv",
            34887 => "LERC",
            34892 => "DNG's lossy JPEG",
            34925 => "LZMA",
            34933 => "PNG",
            48124 => "Jetraw",
            50002 | 52546 => "JPEG XL",
            65000..=65002 => "EER",
            code => return Err(unsupported(format!("the unknown TIFF compression {code}"), REWRITE)),
        };
        Err(unsupported(format!("{name} compression in a TIFF"), REWRITE))
    }

    pub(super) fn is_none(self) -> bool {
        matches!(self, Self::Plain(Codec::None))
    }

    /// A bound on how many bytes one stored byte can stand for.
    pub(super) fn max_ratio(self) -> u64 {
        match self {
            Self::Plain(codec) => codec.max_ratio(),
            Self::Jpeg(_) => 4 * jpeg::MAX_PIXELS_PER_BYTE as u64,
            Self::Picture(_) => Picture::MAX_RATIO,
        }
    }
}

/// Fills `out` with the first rows of a block that is a JPEG stream of `width` columns and at most `height` rows.
pub(super) fn decode_jpeg(
    (tiff, tables): (&Tiff, Option<Entry>),
    stored: Vec<u8>,
    samples: &Samples,
    [height, width]: [usize; 2],
    out: &mut [u8],
) -> io::Result<()> {
    // The tag decides what the components are, unless the stream has JFIF's marker, which implies YCbCr.
    let is_ycbcr = samples.photometric == Photometric::YCbCr || stored.get(6..10) == Some(b"JFIF");
    // The tables are a stream of their own, whose end takes the place of the block's start.
    let tables = tables.map_or(Ok(Vec::new()), |entry| tiff.bytes(entry, 0..entry.count))?;
    let stream = match (tables.strip_suffix(b"\xff\xd9"), stored.strip_prefix(b"\xff\xd8")) {
        (Some(tables), Some(block)) => [tables, block].concat(),
        _ => stored,
    };
    let (mut decoder, info) = jpeg::start(&stream)?;
    let ([rows, columns], components) = ([info.height, info.width].map(usize::from), usize::from(info.components));
    let len = rows * columns * components;
    if (columns, components) != (width, samples.interleaved()) || rows > height || len < out.len() {
        return Err(corrupt(format!("a JPEG of {columns}x{rows}x{components} is in a block of {width}x{height}")));
    }
    let space = decoder.input_colorspace().filter(|_| !(is_ycbcr && components == 3)).unwrap_or(ColorSpace::RGB);
    decoder.set_options(decoder.options().jpeg_set_out_colorspace(space));
    if len == out.len() {
        return decoder.decode_into(out).map_err(jpeg::damaged);
    }
    let mut padded = zeroed(len)?;
    decoder.decode_into(&mut padded).map_err(jpeg::damaged)?;
    out.copy_from_slice(&padded[..out.len()]);
    Ok(())
}
