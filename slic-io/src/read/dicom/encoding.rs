//! How a file's frames are stored, and the steps from one of them to plain numbers.

use std::io;

use slic_host::DType;

use super::fragments::{Fragments, frames_of, joined};
use super::header::{self, Header, Pixels};
use super::jpeg;
use crate::codec::Codec;
use crate::error::{corrupt, unsupported};
use crate::pixels::zeroed;
use crate::read::colour::rgb_of_ycbcr;
use crate::read::file::SharedFile;
use crate::read::{checked_bytes, jpeg2000, to_native};
use crate::scalar;

pub(super) const UNPACK: &str = "unpack it with gdcmconv --raw, or convert it to NIfTI with dcm2niix";
const CONVERT: &str = "convert it to NIfTI, as dcm2niix does";

/// What all transfer syntaxes start with.
const SYNTAX_ROOT: &str = "1.2.840.10008.1.2";
/// A frame in RLE starts with the count of its segments and 15 offsets.
const RLE_HEADER_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Compression {
    None { is_big_endian: bool },
    Rle,
    Jpeg,
    Jpeg2000,
}

#[derive(Clone, Copy)]
pub(super) struct Encoding {
    /// Rows, columns and samples.
    pub shape: [usize; 3],
    pub dtype: DType,
    /// How many of a sample's bits count, and how many lie below those.
    bits: u32,
    shift: u32,
    is_planar: bool,
    is_ycbcr: bool,
    compression: Compression,
}

impl Encoding {
    pub(super) fn of(header: &Header) -> io::Result<Self> {
        let values = &header.values;
        if values.has(header::SLIDE_COLUMNS) {
            return Err(unsupported("a DICOM whole-slide image", crate::read::foreign::MICROSCOPE));
        } else if values.text(header::IMAGE_TYPE).contains("MOSAIC") {
            return Err(unsupported("a DICOM mosaic of slices", CONVERT));
        } else if values.text(header::MODALITY) == "SEG" {
            return Err(unsupported("a DICOM segmentation", "convert it to NIfTI, as dcmqi's segimage2itkimage does"));
        } else if header.has_modality_table {
            return Err(unsupported(
                "DICOM whose values are in a lookup table",
                "apply it with pydicom's apply_modality_lut",
            ));
        }
        let compression = compression(header)?;
        let short = |tag, default| values.short(tag).unwrap_or(default);
        let allocated = short(header::BITS_ALLOCATED, 0);
        let are_floats = matches!(header.pixels, Pixels::Plain { are_floats: true, .. });
        let dtype = match (allocated, are_floats, short(header::IS_SIGNED, 0) == 1) {
            (32, true, _) => DType::F32,
            (64, true, _) => DType::F64,
            (8, false, is_signed) => [DType::U8, DType::I8][usize::from(is_signed)],
            (16, false, is_signed) => [DType::U16, DType::I16][usize::from(is_signed)],
            (32, false, is_signed) => [DType::U32, DType::I32][usize::from(is_signed)],
            _ => return Err(unsupported(format!("DICOM with samples of {allocated} bits"), CONVERT)),
        };
        let shape = [short(header::ROWS, 0), short(header::COLUMNS, 0), short(header::SAMPLES, 1)].map(usize::from);
        checked_bytes(&shape, dtype.size())?;
        let is_plain = matches!(compression, Compression::None { .. } | Compression::Rle);
        let is_ycbcr = match (values.text(header::PHOTOMETRIC), shape[2]) {
            ("MONOCHROME1" | "MONOCHROME2" | "", 1) | ("RGB" | "YBR_ICT" | "YBR_RCT", 3) => false,
            ("YBR_FULL", 3) if dtype == DType::U8 => true,
            ("YBR_FULL_422", 3) if dtype == DType::U8 && !is_plain => true,
            ("PALETTE COLOR", _) => {
                return Err(unsupported("DICOM with a palette", "apply it with pydicom's apply_color_lut"));
            }
            _ => return Err(unsupported("this encoding of colours in DICOM", "save it as RGB, as pydicom can")),
        };
        let bits = short(header::BITS_STORED, allocated).clamp(1, allocated);
        let high_bit = short(header::HIGH_BIT, bits - 1).clamp(bits - 1, allocated - 1);
        let shift = if is_plain { high_bit + 1 - bits } else { 0 };
        let is_planar = short(header::PLANAR, 0) == 1 && shape[2] > 1;
        Ok(Self { shape, dtype, bits: bits.into(), shift: shift.into(), is_planar, is_ycbcr, compression })
    }

    pub(super) fn frame_bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }

    /// The least and the greatest stored number, if they are integers.
    pub(super) fn range(&self) -> Option<[f64; 2]> {
        let [least, _] = crate::read::packing::range_of(self.dtype)?;
        let count = 2_f64.powi(self.bits as i32);
        Some(if least < 0.0 { [-count / 2.0, count / 2.0 - 1.0] } else { [0.0, count - 1.0] })
    }

    /// The most bytes that decoding a frame of `stored` bytes allocates.
    pub(super) fn scratch(&self, stored: u64) -> u64 {
        2 * stored
            + match self.compression {
                Compression::Jpeg2000 => jpeg2000::scratch(self.shape.iter().product()),
                Compression::Jpeg => 8 * self.shape.iter().product::<usize>() as u64 + (1 << 20),
                _ => self.frame_bytes() as u64,
            }
    }

    /// Where each of the file's `count` frames is. Fails unless the file holds them all.
    pub(super) fn locate(&self, header: &Header, count: usize) -> io::Result<Vec<Fragments>> {
        let file = SharedFile::open(&header.path)?;
        let frame = self.frame_bytes() as u64;
        let frames = match (&header.pixels, self.compression) {
            (Pixels::Plain { bytes, .. }, Compression::None { .. }) => {
                let needed = frame.saturating_mul(count as u64);
                if needed > bytes.end - bytes.start {
                    return Err(corrupt(format!(
                        "the header claims {count} frames of {:?}, more than the pixels hold",
                        self.shape
                    )));
                }
                file.require(bytes.start, needed)?;
                return Ok((0..count as u64)
                    .map(|index| bytes.start + index * frame)
                    .map(|at| std::iter::once(at..at + frame).collect())
                    .collect());
            }
            (&Pixels::Fragments(start), Compression::Rle | Compression::Jpeg | Compression::Jpeg2000) => {
                frames_of(&file, start, count)?
            }
            _ => return Err(corrupt("the DICOM pixels are not stored as the header says")),
        };
        // The first frame shows whether the size that the header claims is true.
        let stream = joined(&file, &frames[0])?;
        let shape = match self.compression {
            Compression::Jpeg2000 => jpeg2000::Header::parse(&stream)?.shape,
            Compression::Jpeg => jpeg::shape(&stream)?,
            _ => self.shape,
        };
        let ratio = if self.compression == Compression::Jpeg2000 { 1 << 20 } else { 1 << 12 };
        if shape != self.shape || frame / ratio > stream.len() as u64 {
            return Err(corrupt(format!("the header claims frames of {:?}, which the first is not", self.shape)));
        }
        Ok(frames)
    }

    /// Fills `out` with a frame's stored numbers, interleaved and in this machine's byte order. Colours become RGB.
    pub(super) fn decode(&self, file: &SharedFile, fragments: &Fragments, out: &mut [u8]) -> io::Result<()> {
        let size = self.dtype.size();
        match self.compression {
            Compression::None { is_big_endian } if self.is_planar => {
                let planes = joined(file, fragments)?;
                for (index, plane) in planes.chunks_exact(planes.len() / self.shape[2]).enumerate() {
                    let places = out.chunks_exact_mut(size).skip(index).step_by(self.shape[2]);
                    places.zip(plane.chunks_exact(size)).for_each(|(place, sample)| place.copy_from_slice(sample));
                }
                to_native(out, size, is_big_endian);
            }
            Compression::None { is_big_endian } => {
                file.read(fragments[0].start, out)?;
                to_native(out, size, is_big_endian);
            }
            Compression::Rle => self.decode_rle(&joined(file, fragments)?, out)?,
            Compression::Jpeg => jpeg::decode(&joined(file, fragments)?, self, out)?,
            Compression::Jpeg2000 => {
                let stream = joined(file, fragments)?;
                // DICOM forbids boxes, and those that some writers add say nothing that its header does not.
                let stream = jpeg2000::codestream(&stream);
                let header = jpeg2000::Header::parse(stream)?;
                if header.shape != self.shape {
                    return Err(corrupt("the frames differ in size"));
                }
                jpeg2000::decode(stream, &header, self.is_ycbcr, self.dtype, out)?;
            }
        }
        if self.is_ycbcr && self.compression != Compression::Jpeg2000 {
            rgb_of_ycbcr(out);
        }
        self.keep_stored_bits(out);
        Ok(())
    }

    /// There is a segment in PackBits for each byte of each sample, the most significant first.
    fn decode_rle(&self, frame: &[u8], out: &mut [u8]) -> io::Result<()> {
        let count = self.shape[2] * self.dtype.size();
        let words = frame.get(..RLE_HEADER_BYTES).unwrap_or_default().as_chunks().0;
        let words: Vec<_> = words.iter().map(|&word| u32::from_le_bytes(word) as usize).collect();
        let damaged = || corrupt("a frame in RLE is truncated or damaged");
        let starts = words.get(1..=count).filter(|_| words[0] == count).ok_or_else(damaged)?;
        let mut segment = zeroed(out.len() / count)?;
        for (index, &start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).copied().unwrap_or(frame.len());
            Codec::PackBits.decode(frame.get(start..end).ok_or_else(damaged)?, &mut segment)?;
            out[index..].iter_mut().step_by(count).zip(&segment).for_each(|(place, &byte)| *place = byte);
        }
        to_native(out, self.dtype.size(), true);
        Ok(())
    }

    /// The other bits may hold an overlay, or lack the sign.
    fn keep_stored_bits(&self, samples: &mut [u8]) {
        let size = self.dtype.size();
        let Some([least, _]) = self.range().filter(|_| self.bits < 8 * size as u32) else { return };
        let spare = 64 - self.bits;
        for sample in samples.chunks_exact_mut(size) {
            let at_top = (scalar::get(self.dtype, sample) as i64) << (spare - self.shift);
            scalar::set_bits(
                sample,
                if least < 0.0 { at_top >> spare } else { (at_top.cast_unsigned() >> spare).cast_signed() },
            );
        }
    }
}

fn compression(header: &Header) -> io::Result<Compression> {
    let name = match header.syntax.strip_prefix(SYNTAX_ROOT).unwrap_or("?") {
        "" | ".1" | ".2" => return Ok(Compression::None { is_big_endian: header.is_big_endian() }),
        ".5" => return Ok(Compression::Rle),
        ".4.51" if header.values.short(header::BITS_ALLOCATED) != Some(8) => "12-bit JPEG",
        ".4.50" | ".4.51" | ".4.57" | ".4.70" => return Ok(Compression::Jpeg),
        ".4.90" | ".4.91" => return Ok(Compression::Jpeg2000),
        ".4.80" | ".4.81" => "JPEG-LS",
        ".4.201" | ".4.202" | ".4.203" => "high-throughput JPEG 2000",
        ".4.110" | ".4.111" | ".4.112" => "JPEG XL",
        other if other.starts_with(".4.10") => "video",
        _ => "this transfer syntax",
    };
    Err(unsupported(format!("{name} in DICOM"), UNPACK))
}
