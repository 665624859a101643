//! The compression schemes of TIFF and Zarr. A decoder fills a buffer of known size, and never writes more.

use std::io::{self, Read, Write};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use flate2::write::ZlibEncoder;

use crate::error::corrupt;

/// The most bytes that the state of an encoder or a decoder takes.
pub(crate) const STATE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Codec {
    None,
    Zlib,
    Gzip,
    Lzw,
    PackBits,
    Zstd,
    #[cfg(feature = "zarr")]
    Blosc,
}

impl Codec {
    /// A bound on how many bytes one stored byte can stand for.
    pub(crate) fn max_ratio(self) -> u64 {
        match self {
            Self::None => 1,
            Self::PackBits => 64,
            Self::Zlib | Self::Gzip => 1032,
            Self::Lzw => 4096,
            _ => 1 << 16,
        }
    }

    /// Fills `out`. Returns whether the stream holds more, as a TIFF strip may.
    pub(crate) fn decode(self, stored: &[u8], out: &mut [u8]) -> io::Result<bool> {
        let decoded = match self {
            Self::None => read(stored, out),
            Self::Zlib => read(ZlibDecoder::new(stored), out),
            Self::Gzip => read(MultiGzDecoder::new(stored), out),
            Self::Lzw => lzw(stored, out),
            Self::PackBits => pack_bits(stored, out).ok_or_else(too_short),
            #[cfg(feature = "zstd")]
            Self::Zstd => filled(rust_zstd::Decompressor::new().decompress_to_slice(stored, out), out.len()),
            #[cfg(not(feature = "zstd"))]
            Self::Zstd => return Err(crate::error::left_out("zstd")),
            #[cfg(feature = "zarr")]
            Self::Blosc => filled(rust_hdf5::blosc_decompress_ctx(stored, out, 1), out.len()),
        };
        decoded.map_err(|cause| match self {
            Self::None => too_short(),
            _ => corrupt(format!("truncated or damaged {} data: {cause}", format!("{self:?}").to_lowercase())),
        })
    }
}

fn too_short() -> io::Error {
    corrupt("the data ends too soon")
}

fn filled(written: Result<usize, impl std::fmt::Display>, wanted: usize) -> io::Result<bool> {
    if written.map_err(corrupt)? == wanted { Ok(false) } else { Err(too_short()) }
}

fn read(mut reader: impl Read, out: &mut [u8]) -> io::Result<bool> {
    reader
        .read_exact(out)
        .map_err(|error| if error.kind() == io::ErrorKind::UnexpectedEof { too_short() } else { error })?;
    // Reading on to the end checks the stream's checksum.
    Ok(reader.read(&mut [0])? > 0)
}

fn lzw(mut stored: &[u8], mut out: &mut [u8]) -> io::Result<bool> {
    let setup = weezl::decode::Configuration::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
    let mut decoder = setup.with_yield_on_full_buffer(true).build();
    while !out.is_empty() {
        let step = decoder.decode_bytes(stored, out);
        let status = step.status.map_err(corrupt)?;
        (stored, out) = (&stored[step.consumed_in..], &mut out[step.consumed_out..]);
        if !out.is_empty() && !matches!(status, weezl::LzwStatus::Ok) {
            return Err(too_short());
        }
    }
    Ok(false)
}

fn pack_bits(mut stored: &[u8], mut out: &mut [u8]) -> Option<bool> {
    while !out.is_empty() {
        let code = usize::from(*stored.split_off_first()?);
        match code {
            0..128 => {
                let len = (code + 1).min(out.len());
                out.split_off_mut(..len)?.copy_from_slice(stored.split_off(..len)?);
            }
            128 => {}
            _ => {
                let len = (257 - code).min(out.len());
                out.split_off_mut(..len)?.fill(*stored.split_off_first()?);
            }
        }
    }
    Some(!stored.is_empty())
}

/// The zlib level of all output.
pub(crate) const DEFLATE_LEVEL: u32 = 2;

pub(crate) fn deflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::new(DEFLATE_LEVEL));
    encoder.write_all(bytes)?;
    let mut stored = encoder.finish()?;
    stored.shrink_to_fit();
    Ok(stored)
}
