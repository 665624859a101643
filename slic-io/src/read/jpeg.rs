//! Reads JPEG, as grey or RGB, with the pixels in stored order whatever the Exif orientation.

use std::io;

use slic_host::DType;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{ImageInfo, JpegDecoder};

use super::file::SharedFile;
use super::store::checked_bytes;
use super::{Opened, Region, Store, tiff};
use crate::Format;
use crate::error::{corrupt, unsupported};

/// A block of 8x8 pixels takes at least one bit.
pub(super) const MAX_PIXELS_PER_BYTE: usize = 512;

struct Jpeg {
    bytes: Vec<u8>,
    options: DecoderOptions,
    shape: [usize; 3],
}

pub(crate) fn open(file: &SharedFile) -> io::Result<Opened> {
    let bytes = file.bytes(0, file.len())?;
    let (decoder, info) = start(&bytes)?;
    let (options, orientation) = (*decoder.options(), decoder.exif().and_then(|exif| tiff::exif_orientation(exif)));
    let (colours, space) = if info.components == 1 { (1, ColorSpace::Luma) } else { (3, ColorSpace::RGB) };
    let (height, width) = (usize::from(info.height), usize::from(info.width));
    let shape = [height, width, colours];
    checked_bytes(&shape, 1)?;
    if height * width / MAX_PIXELS_PER_BYTE > bytes.len() {
        return Err(corrupt(format!("the header claims {width}x{height} pixels, too many for {} bytes", bytes.len())));
    }
    let jpeg = Jpeg { bytes, options: options.jpeg_set_out_colorspace(space), shape };
    let mut image = Opened::picture(Format::Jpeg, DType::U8, jpeg);
    image.facts.orientation = orientation;
    Ok(image)
}

pub(super) type Decoder<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

/// Reads the headers of a JPEG stream.
pub(super) fn start(bytes: &[u8]) -> io::Result<(Decoder<'_>, ImageInfo)> {
    if let Some(process) = other_process(bytes) {
        return Err(unsupported(format!("{process} JPEG"), "save it as PNG, or as TIFF with deflate"));
    }
    let side = u16::MAX.into();
    let options = DecoderOptions::default().set_strict_mode(true).set_max_width(side).set_max_height(side);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let info = decoder.info().ok_or_else(|| corrupt("the JPEG has no frame"))?;
    Ok((decoder, info))
}

/// The name of a stream's coding process, if its frame header gives one that the decoder lacks.
fn other_process(bytes: &[u8]) -> Option<&'static str> {
    let mut rest = bytes.get(2..)?;
    loop {
        match *rest {
            [0xff, 0xc3, _, _, 9..=16, ..] => return Some("deep lossless"),
            [0xff, 0xc5..=0xc7 | 0xcd..=0xcf, ..] => return Some("hierarchical"),
            [0xff, 0xf7, ..] => return Some("the JPEG-LS kind of"),
            [0xff, 0xc0..=0xc2 | 0xc9 | 0xca, _, _, 12, ..] => return Some("12-bit"),
            [0xff, 0xc9..=0xcb, ..] => return Some("arithmetic-coded"),
            [0xff, 0xc0..=0xc3, ..] => return None,
            [0xff, _, high, low, ..] => rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?,
            _ => return None,
        }
    }
}

pub(super) fn damaged(error: DecodeErrors) -> io::Error {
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
