//! One page of a TIFF, as a store of strips or tiles.

use std::io;

use slic_host::DType;

use super::compression::{Compression, REWRITE, decode_jpeg};
use super::directory::{Directory, Entry, Tiff};
use super::pictures::Block;
use super::samples::{Photometric, Samples};
use super::ycbcr::YCbCr;
use crate::codec::{Codec, STATE_BYTES};
use crate::error::{corrupt, unsupported};
use crate::pixels::zeroed;
use crate::read::raw::Raw;
use crate::read::store::{Region, Store, checked_bytes};
use crate::{scalar, tiff_tag as tag};

/// What the pages of a stack must have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Form {
    /// Planes, rows, columns and interleaved samples. The first or the last is 1.
    pub shape: [usize; 4],
    pub dtype: DType,
    pub photometric: Photometric,
    /// Whether the decoded samples begin with red, green and blue.
    pub is_rgb: bool,
    /// Whether they are the stored numbers, and not a palette's colours or Lab.
    pub has_plain_values: bool,
    /// The start and the end of the samples that are alpha.
    pub alpha: Option<[usize; 2]>,
}

#[derive(Clone, Copy)]
pub(super) struct PageOptions {
    pub use_palette: bool,
    /// The value of the samples of a strip or tile that was never written.
    pub fill: f64,
}

pub(super) struct Page {
    pub form: Form,
    /// Where the samples start, if they are uncompressed and in one stretch.
    pub contiguous: Option<u64>,
    pub tiff: Tiff,
    samples: Samples,
    /// The layout of YCbCr, unless JPEG deals with that.
    ycbcr: Option<Box<YCbCr>>,
    compression: Compression,
    /// Whether each stored byte has its bits in reverse order.
    is_reversed: bool,
    fill: f64,
    tiled: bool,
    block: [usize; 4],
    offsets: Entry,
    lengths: Entry,
    longest: u64,
}

impl Page {
    /// Checks every strip or tile against the file's length.
    pub(super) fn parse(page: &Directory<'_>, options: PageOptions) -> io::Result<Self> {
        let compression = Compression::parse(page)?;
        if page.number(tag::DEPTH, 1)? > 1 {
            return Err(unsupported("a TIFF with volumetric pages", "save it with a page for each slice"));
        }
        let samples = Samples::parse(page, options.use_palette)?;
        let (dtype, interleaved, photometric) = (samples.dtype, samples.interleaved(), samples.photometric);
        let (is_jpeg, is_ycbcr) = (matches!(compression, Compression::Jpeg(_)), photometric == Photometric::YCbCr);
        if is_jpeg && !(samples.bits == 8 && samples.is_plain() && matches!(interleaved, 1 | 3 | 4)) {
            let what = format!("JPEG in a TIFF with {interleaved} interleaved samples of {} bits", samples.bits);
            return Err(unsupported(what, REWRITE));
        } else if is_ycbcr && (samples.bits, interleaved) != (8, 3) {
            return Err(unsupported("YCbCr in a TIFF with planes, alpha or other than 8 bits", "save it as RGB"));
        }
        let (height, width) = (page.number(tag::HEIGHT, 0)?, page.number(tag::WIDTH, 0)?);
        let shape = [if samples.planar { samples.stored } else { 1 }, height, width, interleaved];
        checked_bytes(&[height, width], shape[0] * interleaved * samples.bits.div_ceil(8).max(dtype.size()))?;

        let tiled = page.entry(tag::TILE_WIDTH).is_some();
        let (rows, columns) = match tiled {
            true => (page.number(tag::TILE_HEIGHT, 0)?, page.number(tag::TILE_WIDTH, 0)?),
            false => (page.number(tag::ROWS_PER_STRIP, height)?.min(height), width),
        };
        checked_bytes(&[rows, columns], interleaved * dtype.size())?;
        let table = |tile, strip| {
            page.entry(tile).or(page.entry(strip)).ok_or_else(|| corrupt("a TIFF page has no table of strips or tiles"))
        };
        let has_palette = !samples.palette.is_empty();
        let is_rgb = photometric == Photometric::Rgb || is_ycbcr || (has_palette && interleaved == 3);
        let has_plain_values = !has_palette && !matches!(photometric, Photometric::Lab { .. });
        // JPEG and the other pictures have their own ways with colours and with bits.
        let is_picture = is_jpeg || matches!(compression, Compression::Picture(_));
        let mut parsed = Self {
            form: Form { shape, dtype, photometric, is_rgb, has_plain_values, alpha: samples.alpha },
            contiguous: None,
            tiff: page.tiff.clone(),
            samples,
            ycbcr: (is_ycbcr && !is_picture).then(|| YCbCr::parse(page).map(Box::new)).transpose()?,
            compression,
            is_reversed: page.number(tag::FILL_ORDER, 1)? == 2 && !is_picture,
            fill: options.fill,
            tiled,
            block: [1, rows, columns, interleaved],
            offsets: table(tag::TILE_OFFSETS, tag::STRIP_OFFSETS)?,
            lengths: table(tag::TILE_BYTES, tag::STRIP_BYTES)?,
            longest: 0,
        };
        if let Compression::Picture(picture) = compression
            && !(picture.holds(parsed.picture_block()) && parsed.samples.are_numbers())
        {
            let what =
                format!("this compression of {interleaved} interleaved samples of {dtype}, or with a predictor,");
            return Err(unsupported(what, REWRITE));
        }
        parsed.survey()?;
        Ok(parsed)
    }

    fn picture_block(&self) -> Block {
        let [_, rows, columns, samples] = self.block;
        Block {
            shape: [rows, columns, samples],
            dtype: self.form.dtype,
            is_ycbcr: self.form.photometric == Photometric::YCbCr,
        }
    }

    /// The blocks down and across one plane.
    fn grid(&self) -> [usize; 2] {
        [1, 2].map(|axis| self.form.shape[axis].div_ceil(self.block[axis]))
    }

    /// The rows in the block that starts at `row`. Tiles are padded at the edge, and strips are not.
    fn rows_from(&self, row: usize) -> usize {
        if self.tiled { self.block[1] } else { self.block[1].min(self.form.shape[1] - row) }
    }

    /// The bytes of a block of `rows` once it is decompressed.
    fn packed_bytes(&self, rows: usize) -> usize {
        let plain = rows * self.samples.row_bytes(self.block[2]);
        self.ycbcr.as_ref().map_or(plain, |ycbcr| ycbcr.block_bytes(rows, self.block[2]))
    }

    fn survey(&mut self) -> io::Result<()> {
        let [down, across] = self.grid();
        let count = (self.form.shape[0] * down * across) as u64;
        let size = [self.form.shape[1], self.form.shape[2]];
        let absurd = || corrupt(format!("the header claims {size:?} pixels, too many for the file"));
        if count > self.offsets.count || !self.tiff.has_blocks(count) {
            return Err(absurd());
        }
        let (offsets, lengths) =
            (self.tiff.numbers(self.offsets, 0..count)?, self.tiff.numbers(self.lengths, 0..count)?);
        let is_raw = self.compression.is_none() && self.samples.is_plain() && self.ycbcr.is_none() && !self.is_reversed;
        let mut end = Some(offsets[0]).filter(|_| is_raw && !self.tiled);
        for (index, (&offset, &len)) in offsets.iter().zip(&lengths).enumerate() {
            let needed = self.packed_bytes(self.rows_from(index / across % down * self.block[1])) as u64;
            let is_unwritten = (offset, len) == (0, 0);
            if !is_unwritten && len.saturating_mul(self.compression.max_ratio()) < needed {
                return Err(absurd());
            }
            let len = if self.compression.is_none() { len.min(needed) } else { len };
            self.tiff.file.require(offset, len)?;
            self.longest = self.longest.max(len);
            end = end.filter(|&end| end == offset && !is_unwritten).map(|end| end + needed);
        }
        // A picture's bytes set no useful bound on its size, so the first must bear out the size that the page claims.
        if let Compression::Picture(picture) = self.compression
            && let Some(index) = lengths.iter().position(|&len| len > 0)
        {
            let stream = self.tiff.file.bytes(offsets[index], lengths[index])?;
            picture.check(&stream, self.picture_block(), self.rows_from(index / across % down * self.block[1]))?;
        }
        self.contiguous = end.map(|_| offsets[0]);
        Ok(())
    }

    pub(super) fn into_store(self) -> io::Result<Box<dyn Store>> {
        let Some(offset) = self.contiguous else { return Ok(Box::new(self)) };
        Ok(Box::new(Raw::new(self.tiff.file, offset, &self.form.shape, self.form.dtype.size(), self.tiff.big_endian)?))
    }

    /// Fills `out` with the rows of a block, still packed.
    fn rows(&self, offset: u64, len: u64, out: &mut [u8]) -> io::Result<()> {
        let in_order = |bytes: &mut [u8]| bytes.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        match self.compression {
            Compression::Plain(Codec::None) => {
                self.tiff.file.read(offset, out)?;
                self.is_reversed.then(|| in_order(out));
            }
            Compression::Plain(codec) => {
                let mut stored = self.tiff.file.bytes(offset, len)?;
                self.is_reversed.then(|| in_order(&mut stored));
                if codec == Codec::Lzw && matches!(stored[..], [0, second, ..] if second & 1 == 1) {
                    return Err(unsupported("the old LZW of TIFF 5", REWRITE));
                }
                codec.decode(&stored, out)?;
            }
            Compression::Jpeg(tables) => {
                let (stored, size) = (self.tiff.file.bytes(offset, len)?, [self.block[1], self.block[2]]);
                decode_jpeg((&self.tiff, tables), stored, &self.samples, size, out)?;
            }
            Compression::Picture(picture) => {
                return picture.decode(&self.tiff.file.bytes(offset, len)?, self.picture_block(), out);
            }
        }
        self.samples.restore(out, self.samples.row_bytes(self.block[2]));
        Ok(())
    }
}

impl Store for Page {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn cover(&self, wanted: &Region) -> Region {
        let [row, column] = [1, 2].map(|axis| wanted[axis].start / self.block[axis] * self.block[axis]);
        vec![wanted[0].clone(), row..row + self.rows_from(row), column..column + self.block[2], 0..self.block[3]]
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let [down, across] = self.grid();
        let [row, column] = [1, 2].map(|axis| region[axis].start / self.block[axis]);
        let index = ((region[0].start * down + row) * across + column) as u64;
        let number = |table| self.tiff.numbers(table, index..index + 1).map(|numbers| numbers[0]);
        let (offset, len) = (number(self.offsets)?, number(self.lengths)?);
        if len == 0 {
            let dtype = self.form.dtype;
            out.chunks_exact_mut(dtype.size()).for_each(|sample| scalar::set(dtype, sample, self.fill));
            return Ok(());
        }
        if matches!(self.compression, Compression::Picture(_)) || (self.samples.is_unpacked() && self.ycbcr.is_none()) {
            return self.rows(offset, len, out);
        }
        let (rows, row_bytes) = (region[1].len(), self.samples.row_bytes(self.block[2]));
        let mut packed = zeroed(self.packed_bytes(rows))?;
        self.rows(offset, len, &mut packed)?;
        if let Some(ycbcr) = &self.ycbcr {
            ycbcr.expand(&packed, self.block[2], out);
            return Ok(());
        }
        let pairs = packed.chunks_exact(row_bytes).zip(out.chunks_exact_mut(out.len() / rows));
        pairs.for_each(|(row, out)| self.samples.expand(row, out));
        Ok(())
    }

    fn scratch(&self) -> u64 {
        let (row, block) = (self.samples.row_bytes(self.block[2]) as u64, self.packed_bytes(self.block[1]) as u64);
        let decoding = match self.compression {
            // The stream joined to its tables, a padded copy of the block, and a coefficient for each sample.
            Compression::Jpeg(_) => self.longest + 3 * block + 256 * row,
            Compression::Picture(picture) => picture.scratch(self.picture_block()),
            _ if self.samples.is_unpacked() && self.ycbcr.is_none() => row,
            _ => row + block,
        };
        self.longest + decoding + STATE_BYTES
    }

    fn resident(&self) -> u64 {
        (size_of::<Self>() + self.samples.palette.capacity()) as u64
    }
}
