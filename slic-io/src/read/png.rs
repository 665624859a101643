//! Reads PNG. Palettes become RGB, and samples of fewer than 8 bits are scaled to 8.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use png::{BitDepth, Decoder, DecodingError, Reader, Transformations};
use slic_host::DType;

use super::store::{checked_bytes, to_native};
use super::{Opened, Region, Store};
use crate::Format;
use crate::codec::Codec;
use crate::error::corrupt;

struct Png {
    path: PathBuf,
    shape: [usize; 3],
    dtype: DType,
}

pub(crate) fn open(path: &Path, file_len: u64) -> io::Result<Opened> {
    let (reader, png) = start(path)?;
    checked_bytes(&png.shape, png.dtype.size())?;
    let [height, width, samples] = png.shape;
    if (height * width * reader.info().bits_per_pixel() / 8) as u64 / Codec::Zlib.max_ratio() > file_len {
        return Err(corrupt(format!("the header claims {width}x{height} pixels, too many for {file_len} bytes")));
    }
    Ok(Opened::picture(Format::Png, if samples < 3 { 1 } else { 3 }, png.dtype, png))
}

fn start(path: &Path) -> io::Result<(Reader<BufReader<File>>, Png)> {
    let mut decoder = Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let reader = decoder.read_info().map_err(damaged)?;
    let (colour, depth) = reader.output_color_type();
    let shape = [reader.info().height as usize, reader.info().width as usize, colour.samples()];
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    Ok((reader, Png { path: path.to_owned(), shape, dtype }))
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
        let (mut reader, now) = start(&self.path)?;
        if (now.shape, now.dtype) != (self.shape, self.dtype) {
            return Err(corrupt("the file changed while it was open"));
        }
        reader.next_frame(out).map_err(damaged)?;
        to_native(out, self.dtype.size(), true);
        Ok(())
    }

    fn scratch(&self) -> u64 {
        (8 * self.shape[1] * self.shape[2] * self.dtype.size()) as u64 + (512 << 10)
    }
}
