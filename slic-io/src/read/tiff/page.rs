//! One page of a TIFF, as a store of strips or tiles.

use std::io;

use slic_host::DType;

use super::directory::{Directory, Entry, Tiff};
use super::samples::Samples;
use crate::codec::{Codec, STATE_BYTES};
use crate::error::{corrupt, unsupported};
use crate::pixels::zeroed;
use crate::read::raw::Raw;
use crate::read::store::{Region, Store, checked_bytes};
use crate::tiff_tag as tag;

/// What the pages of a stack must have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Form {
    /// Planes, rows, columns and interleaved samples. The first or the last is 1. Planes of alpha are left out.
    pub shape: [usize; 4],
    /// The channels that are not alpha.
    pub colours: usize,
    pub has_alpha: bool,
    pub dtype: DType,
}

pub(super) struct Page {
    pub form: Form,
    /// Where the samples start, if they are uncompressed and in one stretch.
    pub contiguous: Option<u64>,
    tiff: Tiff,
    samples: Samples,
    codec: Codec,
    tiled: bool,
    block: [usize; 4],
    offsets: Entry,
    lengths: Entry,
    longest: u64,
}

impl Page {
    /// Checks every strip or tile against the file's length. `blocks_left` bounds that work over all pages.
    pub(super) fn parse(page: &Directory<'_>, use_palette: bool, blocks_left: &mut u64) -> io::Result<Self> {
        let codec = codec(page.number(tag::COMPRESSION, 1)?)?;
        if page.number(tag::FILL_ORDER, 1)? == 2 || page.number(tag::DEPTH, 1)? > 1 {
            return Err(unsupported("a TIFF with reversed bits or volumetric pages"));
        }
        let samples = Samples::parse(page, use_palette)?;
        let (height, width) = (page.number(tag::HEIGHT, 0)?, page.number(tag::WIDTH, 0)?);
        let (dtype, interleaved) = (samples.dtype, samples.interleaved());
        let colours = if samples.planar { samples.stored } else { interleaved } - samples.alpha;
        let shape = [if samples.planar { colours } else { 1 }, height, width, interleaved];
        checked_bytes(&[height, width], shape[0] * interleaved * dtype.size())?;

        let tiled = page.entry(tag::TILE_WIDTH).is_some();
        let (rows, columns) = match tiled {
            true => (page.number(tag::TILE_HEIGHT, 0)?, page.number(tag::TILE_WIDTH, 0)?),
            false => (page.number(tag::ROWS_PER_STRIP, height)?.min(height), width),
        };
        checked_bytes(&[rows, columns], interleaved * dtype.size())?;
        let table = |tile, strip| {
            page.entry(tile).or(page.entry(strip)).ok_or_else(|| corrupt("a TIFF page has no table of strips or tiles"))
        };
        let mut parsed = Self {
            form: Form { shape, colours, has_alpha: samples.alpha > 0, dtype },
            contiguous: None,
            tiff: page.tiff.clone(),
            samples,
            codec,
            tiled,
            block: [1, rows, columns, interleaved],
            offsets: table(tag::TILE_OFFSETS, tag::STRIP_OFFSETS)?,
            lengths: table(tag::TILE_BYTES, tag::STRIP_BYTES)?,
            longest: 0,
        };
        parsed.survey(blocks_left)?;
        Ok(parsed)
    }

    /// The blocks down and across one plane.
    fn grid(&self) -> [usize; 2] {
        [1, 2].map(|axis| self.form.shape[axis].div_ceil(self.block[axis]))
    }

    /// The rows in the block that starts at `row`. Tiles are padded at the edge, and strips are not.
    fn rows_from(&self, row: usize) -> usize {
        if self.tiled { self.block[1] } else { self.block[1].min(self.form.shape[1] - row) }
    }

    fn survey(&mut self, blocks_left: &mut u64) -> io::Result<()> {
        let [down, across] = self.grid();
        let count = (self.form.shape[0] * down * across) as u64;
        let absurd =
            || corrupt(format!("the header claims {:?} pixels, too many for the file", &self.form.shape[1..3]));
        *blocks_left = blocks_left.checked_sub(count).filter(|_| count <= self.offsets.count).ok_or_else(absurd)?;
        let (offsets, lengths) =
            (self.tiff.numbers(self.offsets, 0..count)?, self.tiff.numbers(self.lengths, 0..count)?);
        let mut end = Some(offsets[0]).filter(|_| self.codec == Codec::None && !self.tiled && self.samples.is_plain());
        for (index, (&offset, &len)) in offsets.iter().zip(&lengths).enumerate() {
            let rows = self.rows_from(index / across % down * self.block[1]);
            let needed = (rows * self.samples.row_bytes(self.block[2])) as u64;
            // A tile that was never written stands for zeros.
            if !(self.tiled && offset == 0 && len == 0) && len.saturating_mul(self.codec.max_ratio()) < needed {
                return Err(absurd());
            }
            let len = if self.codec == Codec::None { len.min(needed) } else { len };
            self.tiff.file.require(offset, len)?;
            self.longest = self.longest.max(len);
            end = end.filter(|&end| end == offset).map(|end| end + needed);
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
        match self.codec {
            Codec::None => self.tiff.file.read(offset, out)?,
            codec => _ = codec.decode(&self.tiff.file.bytes(offset, len)?, out)?,
        }
        self.samples.restore(out, self.samples.row_bytes(self.block[2]));
        Ok(())
    }
}

fn codec(code: usize) -> io::Result<Codec> {
    Ok(match code {
        1 => Codec::None,
        5 => Codec::Lzw,
        8 | 32946 => Codec::Zlib,
        32773 => Codec::PackBits,
        34926 | 50000 => Codec::Zstd,
        6 | 7 => return Err(unsupported("JPEG compression in a TIFF")),
        _ => return Err(unsupported(format!("TIFF compression {code}"))),
    })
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
            out.fill(0);
            return Ok(());
        }
        if self.samples.is_unpacked() {
            return self.rows(offset, len, out);
        }
        let (rows, row_bytes) = (region[1].len(), self.samples.row_bytes(self.block[2]));
        let mut packed = zeroed(rows * row_bytes)?;
        self.rows(offset, len, &mut packed)?;
        let pairs = packed.chunks_exact(row_bytes).zip(out.chunks_exact_mut(out.len() / rows));
        pairs.for_each(|(row, out)| self.samples.expand(row, out));
        Ok(())
    }

    fn scratch(&self) -> u64 {
        let rows = if self.samples.is_unpacked() { 1 } else { 1 + self.block[1] };
        self.longest + (rows * self.samples.row_bytes(self.block[2])) as u64 + STATE_BYTES
    }

    fn resident(&self) -> u64 {
        (size_of::<Self>() + self.samples.palette.capacity()) as u64
    }
}
