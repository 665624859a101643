//! Reads JPEG, as grey or RGB, with the pixels in stored order whatever the Exif orientation.

use std::io;

use slic_host::DType;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::file::SharedFile;
use super::store::checked_bytes;
use super::{Opened, Region, Store};
use crate::Format;
use crate::error::corrupt;

/// A block of 8x8 pixels takes at least one bit.
const MAX_PIXELS_PER_BYTE: usize = 512;

struct Jpeg {
    bytes: Vec<u8>,
    options: DecoderOptions,
    shape: [usize; 3],
}

pub(crate) fn open(file: &SharedFile) -> io::Result<Opened> {
    let bytes = file.bytes(0, file.len())?;
    let side = u16::MAX.into();
    let options = DecoderOptions::default().set_strict_mode(true).set_max_width(side).set_max_height(side);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let info = decoder.info().ok_or_else(|| corrupt("the JPEG has no frame"))?;
    let (colours, space) = if info.components == 1 { (1, ColorSpace::Luma) } else { (3, ColorSpace::RGB) };
    let (height, width) = (usize::from(info.height), usize::from(info.width));
    let shape = [height, width, colours];
    checked_bytes(&shape, 1)?;
    if height * width / MAX_PIXELS_PER_BYTE > bytes.len() {
        return Err(corrupt(format!("the header claims {width}x{height} pixels, too many for {} bytes", bytes.len())));
    }
    let jpeg = Jpeg { bytes, options: options.jpeg_set_out_colorspace(space), shape };
    Ok(Opened::picture(Format::Jpeg, colours, DType::U8, jpeg))
}

fn damaged(error: DecodeErrors) -> io::Error {
    corrupt(format!("truncated or damaged JPEG: {}", error.to_string().trim()))
}

impl Store for Jpeg {
    fn block(&self) -> &[usize] {
        &self.shape
    }

    fn decode(&self, _: &Region, out: &mut [u8]) -> io::Result<()> {
        JpegDecoder::new_with_options(ZCursor::new(&self.bytes), self.options).decode_into(out).map_err(damaged)
    }

    fn scratch(&self) -> u64 {
        // A progressive file keeps a 16-bit coefficient for each sample of up to four components, padded to whole blocks.
        let components = if self.shape[2] == 1 { 1 } else { 4 };
        ((self.shape[0] + 128) * (self.shape[1] + 32) * components * 2) as u64
    }

    fn resident(&self) -> u64 {
        self.bytes.len() as u64
    }
}
