//! Writes TIFF: one page for each slice, in deflated strips unless it is [`Tiled`]. The directories come last, so the choice between TIFF and
//! BigTIFF is made when the size is known.

mod description;
mod directory;
mod geo;
mod ome;
mod tiled;

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use description::Description;
use directory::{Field, Flavour};
use slic_host::DType;
use tiled::Tiled;

use super::{Budget, Encoder, Layout, ends_in};
use crate::Format;
use crate::codec::{STATE_BYTES, deflate};
use crate::error::invalid;
use crate::numpy::type_names;
use crate::tiff_tag as tag;

const STRIP_BYTES: usize = 256 << 10;
/// Room for the header of either flavour.
const HEADER_BYTES: u64 = 16;

struct Tiff {
    file: BufWriter<File>,
    /// The fields of every page but its strip tables, and those that only the first has.
    fields: Vec<Field>,
    first_fields: Vec<Field>,
    height: usize,
    row_bytes: usize,
    rows_per_strip: usize,
    strips: usize,
    /// The pages that a slice is split into, one for each channel, and the bytes of a sample.
    split: usize,
    size: usize,
    /// Where each stored strip so far starts, and where the last ends. A strip of the array is stored as `split` of them.
    offsets: Vec<u64>,
    /// The largest file that is written as classic TIFF.
    classic_limit: u64,
    budget: Budget,
}

/// Whether a file's name asks for OME-TIFF.
pub(super) fn is_ome(path: &Path) -> bool {
    Format::from_extension(path) == Some(Format::Tiff) && ends_in(&path.with_extension(""), ".ome")
}

/// A scratch file may be made in `folder`.
pub(super) fn create(file: File, layout: &Layout, is_ome: bool, folder: &Path) -> io::Result<Box<dyn Encoder>> {
    let &[.., height, width] = layout.spatial_shape() else { unreachable!("an image has two axes") };
    if height.max(width) > u32::MAX as usize || layout.channels() > u16::MAX.into() {
        return Err(invalid(format!("TIFF cannot hold the shape {:?}", layout.shape)));
    }
    if tiled::is_large([height, width]) && (is_ome || (layout.is_labels && layout.shape.len() == 2)) {
        return Ok(Box::new(Tiled::new(file, layout, is_ome, folder)?));
    }
    let description = if is_ome { Description::ome(layout)? } else { Description::of(layout) };
    Ok(Box::new(Tiff::new(file, layout, description)?))
}

/// The fields that say what a page's samples are.
fn page_fields([height, width]: [usize; 2], channels: usize, dtype: DType) -> io::Result<Vec<Field>> {
    let format = match &type_names(dtype)?.0[..1] {
        "i" => 2,
        "f" => 3,
        _ => 1,
    };
    let is_rgb = channels == 3;
    let mut fields = vec![
        Field::long(tag::WIDTH, width),
        Field::long(tag::HEIGHT, height),
        Field::shorts(tag::BITS, 8 * dtype.size(), channels),
        Field::shorts(tag::COMPRESSION, 8, 1),
        Field::shorts(tag::PHOTOMETRIC, if is_rgb { 2 } else { 1 }, 1),
        Field::shorts(tag::SAMPLES, channels, 1),
        Field::shorts(tag::PLANAR, 1, 1),
        Field::shorts(tag::SAMPLE_FORMAT, format, channels),
    ];
    if !is_rgb && channels > 1 {
        fields.push(Field::shorts(tag::EXTRA_SAMPLES, 0, channels - 1));
    }
    Ok(fields)
}

fn first_page_fields(layout: &Layout, description: &str) -> Vec<Field> {
    let mut fields = geo::fields(layout);
    fields.push(Field::text(tag::DESCRIPTION, description));
    fields
}

/// Takes the bytes of the next directory.
type Emit<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

/// Completes a file whose samples end at `end`, as classic TIFF if it is then no larger than `classic_limit`.
/// `directories` emits them all from the offset that it is given, and returns that of the first page's.
fn write_directories(
    file: &File,
    end: u64,
    classic_limit: u64,
    directories: impl Fn(Flavour, u64, Emit<'_>) -> io::Result<u64>,
) -> io::Result<()> {
    let at = end.next_multiple_of(2);
    let mut classic_len = at;
    directories(Flavour::Classic, at, &mut |bytes| {
        classic_len += bytes.len() as u64;
        Ok(())
    })?;
    let flavour = if classic_len <= classic_limit { Flavour::Classic } else { Flavour::Big };
    let mut file = BufWriter::new(file);
    file.write_all(&[0][..(at - end) as usize])?;
    let first = directories(flavour, at, &mut |bytes| file.write_all(bytes))?;
    file.rewind()?;
    file.write_all(&flavour.header(first))?;
    file.flush()
}

impl Tiff {
    fn new(file: File, layout: &Layout, description: Description) -> io::Result<Self> {
        let (channels, size) = (layout.channels(), layout.dtype.size());
        let &[.., height, width] = layout.spatial_shape() else { unreachable!("an image has two axes") };
        let row_bytes = width * channels * size;
        let rows_per_strip = (STRIP_BYTES / row_bytes).clamp(1, height);
        let strips = layout.bytes() / row_bytes / height * height.div_ceil(rows_per_strip);
        let (split, channels) = if description.pages_channels { (channels, 1) } else { (1, channels) };
        let mut fields = page_fields([height, width], channels, layout.dtype)?;
        fields.push(Field::long(tag::ROWS_PER_STRIP, rows_per_strip));
        fields.extend(description.fields);
        let first_fields = first_page_fields(layout, &description.text);
        let mut file = BufWriter::new(file);
        file.write_all(&[0; HEADER_BYTES as usize])?;
        let mut offsets = Vec::with_capacity(strips * split + 1);
        offsets.push(HEADER_BYTES);
        let (classic_limit, budget) = (u32::MAX.into(), layout.budget);
        Ok(Self {
            file,
            fields,
            first_fields,
            height,
            row_bytes,
            rows_per_strip,
            strips,
            split,
            size,
            offsets,
            classic_limit,
            budget,
        })
    }

    fn strips_in_page(&self) -> usize {
        self.height.div_ceil(self.rows_per_strip)
    }

    /// The bytes of the array that come before strip number `strip`.
    fn bytes_before(&self, strip: usize) -> usize {
        let (page, strip) = (strip / self.strips_in_page(), strip % self.strips_in_page());
        (page * self.height + strip * self.rows_per_strip) * self.row_bytes
    }

    fn strip_bytes(&self) -> usize {
        self.rows_per_strip * self.row_bytes
    }

    /// The strips of the next band.
    fn band(&self) -> std::ops::Range<usize> {
        let done = (self.offsets.len() - 1) / self.split;
        // Of all runs of this many strips, the one that starts a page has the fewest short ones.
        done..self.strips.min(done + (self.budget.band_bytes() / self.strip_bytes()).clamp(1, 4096))
    }

    fn worker_bytes(&self) -> u64 {
        2 * self.strip_bytes() as u64 + STATE_BYTES
    }

    /// Passes each page's directory to `emit`, the first of them to be placed at `at`.
    fn directories(&self, flavour: Flavour, mut at: u64, emit: Emit<'_>) -> io::Result<()> {
        let count = self.strips_in_page();
        let pages = self.strips / count * self.split;
        for page in 0..pages {
            let first = page / self.split * count * self.split + page % self.split;
            let stored = (0..count).map(|strip| first + strip * self.split);
            let tables = [
                flavour.words(tag::STRIP_OFFSETS, stored.clone().map(|strip| self.offsets[strip])),
                flavour.words(tag::STRIP_BYTES, stored.map(|strip| self.offsets[strip + 1] - self.offsets[strip])),
            ];
            let fields = self.fields.iter().chain(&tables).chain(self.first_fields.iter().filter(|_| page == 0));
            let bytes = flavour.directory(fields.collect(), at, page + 1 == pages);
            emit(&bytes)?;
            at += bytes.len() as u64;
        }
        Ok(())
    }
}

impl Encoder for Tiff {
    fn next_band(&self) -> Option<usize> {
        Some(self.bytes_before(self.band().end) - self.bytes_before(self.band().start))
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        let strips = self.band();
        let start = |index| self.bytes_before(strips.start + index) - self.bytes_before(strips.start);
        let compress = |index: usize| {
            let strip = &band[start(index / self.split)..start(index / self.split + 1)];
            if self.split == 1 {
                return deflate(strip);
            }
            let channel = strip.chunks_exact(self.size).skip(index % self.split).step_by(self.split);
            deflate(&channel.flatten().copied().collect::<Vec<_>>())
        };
        for stored in self.budget.in_parallel(strips.len() * self.split, self.worker_bytes(), compress)? {
            self.file.write_all(&stored)?;
            self.offsets.push(self.offsets[self.offsets.len() - 1] + stored.len() as u64);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.file.flush()?;
        let directories = |flavour, at, emit: Emit<'_>| self.directories(flavour, at, emit).map(|()| at);
        write_directories(self.file.get_ref(), self.offsets[self.strips * self.split], self.classic_limit, directories)
    }

    fn memory(&self) -> u64 {
        let stored = self.bytes_before(self.strips).min(self.budget.band_bytes().max(self.strip_bytes())) * 9 / 8;
        let tables = 8 * self.strips * self.split + 32 * self.strips_in_page();
        self.budget.workers_bytes(self.worker_bytes()) + (stored + tables) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_past_the_classic_limit_is_bigtiff() {
        let samples: Vec<u32> = (0..3 * 300 * 400).collect();
        let (shape, attributes) = (vec![3, 300, 400], Vec::new());
        let layout = Layout {
            shape,
            dtype: DType::U32,
            has_channels: false,
            is_labels: true,
            axes: crate::axes::lettered("ZYX"),
            attributes,
            grid: crate::Grid::new(&[3, 300, 400], crate::axes::lettered("ZYX")),
            needs_sidecar: false,
            nodata: None,
            budget: Budget::default(),
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut tiff = Tiff {
            classic_limit: 1000,
            ..Tiff::new(file.reopen().unwrap(), &layout, Description::of(&layout)).unwrap()
        };
        tiff.encode(bytemuck::cast_slice(&samples)).unwrap();
        Box::new(tiff).finish().unwrap();

        assert!(std::fs::read(&file).unwrap()[2..4].contains(&43));
        assert_eq!(crate::open(&file).unwrap().read_all().unwrap().as_slice(), Some(&samples[..]));
    }
}
