//! Reads PNG. A palette gives RGB, or its indices in labels, and grey samples of fewer than 8 bits are scaled to 8.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use png::{BitDepth, ColorType, Decoder, DecodingError, Reader, Transformations};
use slic_host::DType;

use super::store::{checked_bytes, to_native};
use super::{Opened, Region, Store, tiff};
use crate::codec::Codec;
use crate::error::corrupt;
use crate::{Format, OpenOptions};

struct Png {
    path: PathBuf,
    shape: [usize; 3],
    dtype: DType,
    /// Whether the samples are the indices of a palette.
    indexed: bool,
}

pub(crate) fn open(path: &Path, file_len: u64, options: &OpenOptions) -> io::Result<Opened> {
    let (mut reader, mut png) = start(path, false)?;
    if options.as_labels && reader.info().color_type == ColorType::Indexed {
        (reader, png) = start(path, true)?;
    }
    checked_bytes(&png.shape, png.dtype.size())?;
    let [height, width, _] = png.shape;
    if (height * width * reader.info().bits_per_pixel() / 8) as u64 / Codec::Zlib.max_ratio() > file_len {
        return Err(corrupt(format!("the header claims {width}x{height} pixels, too many for {file_len} bytes")));
    }
    let mut image = Opened::picture(Format::Png, png.dtype, png);
    image.facts.orientation = reader.info().exif_metadata.as_deref().and_then(tiff::exif_orientation);
    image.facts.attributes = attributes(path).unwrap_or_default();
    if let Some(frames) = reader.info().animation_control.map(|control| control.num_frames).filter(|&count| count > 1) {
        image.facts.notes.push(format!("only the first of this animation's {frames} frames was read").into());
    }
    Ok(image)
}

/// The international texts before the samples. They are read apart, so that a damaged one leaves the image readable.
fn attributes(path: &Path) -> Option<Vec<(String, String)>> {
    let mut decoder = Decoder::new(BufReader::new(File::open(path).ok()?));
    decoder.set_ignore_iccp_chunk(true);
    let reader = decoder.read_info().ok()?;
    let plain = reader.info().utf8_text.iter().filter(|chunk| !chunk.compressed);
    Some(plain.filter_map(|chunk| Some((chunk.keyword.clone(), chunk.get_text().ok()?))).collect())
}

fn start(path: &Path, indexed: bool) -> io::Result<(Reader<BufReader<File>>, Png)> {
    let mut decoder = Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(if indexed { Transformations::IDENTITY } else { Transformations::EXPAND });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let reader = decoder.read_info().map_err(damaged)?;
    let (colour, depth) = reader.output_color_type();
    let shape = [reader.info().height as usize, reader.info().width as usize, colour.samples()];
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    Ok((reader, Png { path: path.to_owned(), shape, dtype, indexed }))
}

fn damaged(error: DecodingError) -> io::Error {
    match error {
        DecodingError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            corrupt("the PNG is truncated")
        }
        DecodingError::IoError(error) => error,
        error => corrupt(format!("damaged PNG: {error}")),
    }
}

impl Store for Png {
    fn block(&self) -> &[usize] {
        &self.shape
    }

    fn decode(&self, _: &Region, out: &mut [u8]) -> io::Result<()> {
        let (mut reader, now) = start(&self.path, self.indexed)?;
        if (now.shape, now.dtype) != (self.shape, self.dtype) {
            return Err(corrupt("the file changed while it was open"));
        }
        let frame = reader.next_frame(out).map_err(damaged)?;
        let (bits, width) = (frame.bit_depth as usize, self.shape[1]);
        if bits < 8 {
            // The packed rows lie at the start of `out`, so unpacking from the end overwrites none that is still needed.
            for at in (0..out.len()).rev() {
                let bit = at % width * bits;
                out[at] = out[at / width * frame.line_size + bit / 8] << (bit % 8) >> (8 - bits);
            }
        }
        to_native(out, self.dtype.size(), true);
        Ok(())
    }

    fn scratch(&self) -> u64 {
        (8 * self.shape[1] * self.shape[2] * self.dtype.size()) as u64 + (512 << 10)
    }
}
