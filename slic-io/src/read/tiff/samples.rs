//! How a page's samples are stored, and the steps from a decompressed row to plain values.

use std::io;

use slic_host::DType;

use super::compression::REWRITE;
use super::directory::Directory;
use crate::error::{corrupt, unsupported};
use crate::read::to_native;
use crate::tiff_tag as tag;

const WIDEN: &str = "save it with samples of 8, 16 or 32 bits";

/// What a page's samples stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Photometric {
    /// Grey, or bands that make no colour.
    Plain,
    Rgb,
    Cmyk,
    YCbCr,
    /// In TIFF's own encoding `a` and `b` are signed, and in the ICC's they are not.
    Lab {
        is_signed: bool,
    },
    /// One colour at each pixel, as on a camera's sensor.
    Mosaic,
}

pub(super) struct Samples {
    pub dtype: DType,
    pub photometric: Photometric,
    /// The samples in a pixel, alpha included.
    pub stored: usize,
    /// The start and the end of those that are alpha.
    pub alpha: Option<[usize; 2]>,
    pub planar: bool,
    /// One grey value or three colour values for each index, or nothing.
    pub palette: Vec<u8>,
    pub bits: usize,
    predictor: usize,
    big_endian: bool,
}

impl Samples {
    /// `use_palette` is false where a colour map is only a way of displaying measurements.
    pub(super) fn parse(page: &Directory<'_>, use_palette: bool) -> io::Result<Self> {
        let (stored, bits) = (page.number(tag::SAMPLES, 1)?, page.number(tag::BITS, 1)?);
        if !(1..=0xffff).contains(&stored) {
            return Err(corrupt(format!("the header claims {stored} samples in a pixel")));
        }
        if page.numbers(tag::BITS, stored)?.iter().any(|&other| other != bits as u64) {
            return Err(unsupported("a TIFF whose channels differ in depth", WIDEN));
        }
        let (code, predictor) = (page.number(tag::PHOTOMETRIC, 1)?, page.number(tag::PREDICTOR, 1)?);
        let photometric = match code {
            2 => Photometric::Rgb,
            5 if page.number(tag::INK_SET, 1)? == 1 => Photometric::Cmyk,
            6 if stored > 1 => Photometric::YCbCr,
            8 | 9 => Photometric::Lab { is_signed: code == 8 },
            10 => return Err(unsupported("a TIFF in the ITU's encoding of Lab", "save it as RGB or CIELab")),
            32803 => Photometric::Mosaic,
            _ => Photometric::Plain,
        };
        let dtype = dtype(page.number(tag::SAMPLE_FORMAT, 1)?, bits)?;
        let has_palette = code == 3 && use_palette && bits <= 16 && stored == 1;
        let palette = if has_palette { palette(page, bits)? } else { Vec::new() };
        if !(1..=3).contains(&predictor) || (predictor > 1 && bits != 8 * dtype.size()) {
            return Err(unsupported(format!("TIFF predictor {predictor} with {bits}-bit samples"), REWRITE));
        }
        // The last samples are the extra ones, and each is alpha unless its kind is 0.
        let extra = page.numbers(tag::EXTRA_SAMPLES, stored - 1)?;
        let start = stored - extra.iter().skip_while(|&&kind| kind == 0).count();
        let len = extra.iter().skip_while(|&&kind| kind == 0).take_while(|&&kind| kind != 0).count();
        let is_bare_rgba = photometric == Photometric::Rgb && stored == 4 && extra.is_empty();
        let planar = stored > 1 && page.number(tag::PLANAR, 1)? == 2;
        if code == 3 && use_palette && stored > 1 {
            return Err(unsupported("a TIFF with both a palette and alpha", "save it as RGBA"));
        }
        Ok(Self {
            dtype: if has_palette { DType::U8 } else { dtype },
            photometric,
            stored,
            alpha: if is_bare_rgba { Some([3, 4]) } else { (len > 0).then_some([start, start + len]) },
            planar,
            palette,
            bits,
            predictor,
            big_endian: page.tiff.big_endian,
        })
    }

    /// The values that a pixel of a strip or tile decodes to.
    pub(super) fn interleaved(&self) -> usize {
        if self.palette.is_empty() { self.stride() } else { self.palette.len() >> self.bits }
    }

    /// The samples in a pixel of a strip or tile.
    fn stride(&self) -> usize {
        if self.planar { 1 } else { self.stored }
    }

    pub(super) fn row_bytes(&self, width: usize) -> usize {
        (width * self.stride() * self.bits).div_ceil(8)
    }

    /// Whether a stored row takes as many bytes as a decoded one, so that no `expand` is needed.
    pub(super) fn is_unpacked(&self) -> bool {
        self.bits == 8 * self.dtype.size() && self.palette.is_empty()
    }

    /// Whether a stored row differs from a decoded one in byte order at most.
    pub(super) fn is_plain(&self) -> bool {
        self.is_unpacked() && self.predictor == 1
    }

    /// Whether the samples are stored as their own values, without a palette or a predictor.
    pub(super) fn are_numbers(&self) -> bool {
        self.palette.is_empty() && self.predictor == 1
    }

    /// Undoes the predictor and the byte order of whole rows.
    pub(super) fn restore(&self, rows: &mut [u8], row_bytes: usize) {
        let size = self.bits / 8;
        if self.predictor == 3 {
            // A row holds the most significant byte of every sample, then the next, and so on, all as differences.
            let mut planes = vec![0; row_bytes];
            for row in rows.chunks_exact_mut(row_bytes) {
                planes.copy_from_slice(row);
                accumulate::<1>(&mut planes, self.stride());
                for (byte, plane) in planes.chunks_exact(row_bytes / size).enumerate() {
                    row.chunks_exact_mut(size).zip(plane).for_each(|(sample, &value)| sample[byte] = value);
                }
            }
            return to_native(rows, size, true);
        }
        to_native(rows, size, self.big_endian);
        if self.predictor == 2 {
            let accumulate =
                [accumulate::<1>, accumulate::<2>, accumulate::<4>, accumulate::<8>][size.ilog2() as usize];
            rows.chunks_exact_mut(row_bytes).for_each(|row| accumulate(row, self.stride()));
        }
    }

    /// Unpacks one row of samples of up to 16 bits, and looks them up in the palette if there is one.
    pub(super) fn expand(&self, row: &[u8], out: &mut [u8]) {
        let width = if self.palette.is_empty() { self.dtype.size() } else { self.interleaved() };
        for (index, out) in out.chunks_exact_mut(width).enumerate() {
            let bit = index * self.bits;
            let word = (0..3).fold(0, |word, i| word << 8 | row.get(bit / 8 + i).copied().map_or(0, usize::from));
            let value = match self.bits {
                16 => u16::from_ne_bytes([row[2 * index], row[2 * index + 1]]).into(),
                bits => (word >> (24 - bit % 8 - bits)) & ((1 << bits) - 1),
            };
            match out {
                _ if !self.palette.is_empty() => out.copy_from_slice(&self.palette[value * width..][..width]),
                [byte] => *byte = value as u8,
                _ => out.copy_from_slice(&(value as u16).to_ne_bytes()),
            }
        }
    }
}

/// Turns differences between samples `stride` apart into values, for integers of `N` bytes.
fn accumulate<const N: usize>(row: &mut [u8], stride: usize) {
    let low = if cfg!(target_endian = "big") { 8 - N } else { 0 };
    for channel in 0..stride {
        let mut sum = 0_u64;
        for sample in row.as_chunks_mut::<N>().0[channel..].iter_mut().step_by(stride) {
            let mut wide = [0; 8];
            wide[low..low + N].copy_from_slice(sample);
            sum = sum.wrapping_add(u64::from_ne_bytes(wide));
            sample.copy_from_slice(&sum.to_ne_bytes()[low..low + N]);
        }
    }
}

fn dtype(format: usize, bits: usize) -> io::Result<DType> {
    Ok(match (format, bits) {
        (1 | 4, 1) => DType::Bool,
        (1 | 4, 2..=8) => DType::U8,
        (1 | 4, 9..=16) => DType::U16,
        (1 | 4, 32) => DType::U32,
        (1 | 4, 64) => DType::U64,
        (2, 8) => DType::I8,
        (2, 16) => DType::I16,
        (2, 32) => DType::I32,
        (2, 64) => DType::I64,
        (3, 16) => DType::F16,
        (3, 32) => DType::F32,
        (3, 64) => DType::F64,
        (5 | 6, _) => return Err(unsupported("a TIFF of complex numbers", "save their magnitude")),
        (3, _) => return Err(unsupported(format!("a TIFF of {bits}-bit floats"), WIDEN)),
        (2, _) => return Err(unsupported(format!("a TIFF of {bits}-bit signed integers"), WIDEN)),
        _ => return Err(unsupported(format!("a TIFF of {bits}-bit integers"), WIDEN)),
    })
}

fn palette(page: &Directory<'_>, bits: usize) -> io::Result<Vec<u8>> {
    let len = 1 << bits;
    let map = page.shorts(tag::COLOUR_MAP, 3 * len)?;
    if map.len() < 3 * len {
        return Err(corrupt("the TIFF colour map is missing or short"));
    }
    // The values should have 16 bits, but some writers store 8.
    let shift = if map.iter().all(|&value| value < 256) { 0 } else { 8 };
    let is_grey = map.chunks_exact(len).all(|colour| *colour == map[..len]);
    let colours = |index| map[index..].iter().step_by(len).take(if is_grey { 1 } else { 3 });
    Ok((0..len).flat_map(colours).map(|value| (value >> shift) as u8).collect())
}
