//! A TIFF in deflated tiles, with overviews, which a viewer browses without reading it whole.
//!
//! OME-TIFF hangs each page's overviews from it in sub-directories. Any other file has one page, and its overviews follow
//! as pages that are marked as reduced, where every version of GDAL looks for them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::description::Description;
use super::directory::{Field, Flavour};
use super::{Emit, HEADER_BYTES, first_page_fields, page_fields, write_directories};
use crate::codec::deflate;
use crate::grid::Along;
use crate::tiff_tag as tag;
use crate::write::levels::{Reducer, Rows};
use crate::write::tiles::Tiler;
use crate::write::{Encoder, Layout};

const SIDE: usize = 256;
/// A plane of more pixels is tiled. ImageJ reads only strips, so a plane that it would open with ease stays in those.
const LARGE_PIXELS: usize = 2048 * 2048;
/// The value of the tag `SUBFILE_TYPE` for an overview.
const REDUCED: usize = 1;
/// For each tile, its place in the table, and that again in the fields and the bytes of its directory.
const TABLE_BYTES_PER_TILE: usize = 80;

pub(super) fn is_large([height, width]: [usize; 2]) -> bool {
    height * width > LARGE_PIXELS && height.min(width) >= SIDE
}

pub(super) struct Tiled {
    file: BufWriter<File>,
    /// Where the next tile goes.
    end: u64,
    rows: Rows,
    pages: usize,
    levels: Vec<Level>,
    first_fields: Vec<Field>,
    has_sub_directories: bool,
}

struct Level {
    /// The finest level has none.
    reducer: Option<Reducer>,
    tiler: Tiler,
    /// The fields of each of its pages but the tile tables.
    fields: Vec<Field>,
    /// The offset and the length of each tile so far, page after page.
    tiles: Vec<[u64; 2]>,
}

impl Tiled {
    /// A scratch file may be made in `folder`. Unless `is_ome`, the array is 2D.
    pub(super) fn new(file: File, layout: &Layout, is_ome: bool, folder: &Path) -> io::Result<Self> {
        let finest = layout.spatial_shape();
        let (outer, &full) = finest.split_last_chunk::<2>().expect("an image has two axes");
        let voxel_bytes = layout.channels() * layout.dtype.size();
        let pages: usize = outer.iter().product();
        let description = if is_ome { Description::ome(layout)? } else { Description::shaped(layout) };
        let mut levels = Vec::new();
        let mut plane = full;
        loop {
            let mut fields = page_fields(plane, layout.channels(), layout.dtype)?;
            fields.extend([Field::long(tag::TILE_WIDTH, SIDE), Field::long(tag::TILE_HEIGHT, SIDE)]);
            let mut reducer = None;
            if !levels.is_empty() {
                let shape = [outer, &plane].concat();
                let alongs: Vec<_> =
                    (0..shape.len()).map(|axis| Along::spanning(axis, finest[axis], shape[axis])).collect();
                reducer = Some(Reducer::new(finest, &shape, &alongs, voxel_bytes));
                fields.push(Field::long(tag::SUBFILE_TYPE, REDUCED));
                fields.extend(super::geo::nodata(layout));
                // Without a shape on every page, tifffile takes the file for damaged.
                fields.extend(
                    (!is_ome).then(|| Field::text(tag::DESCRIPTION, &format!(r#"{{"shape":{plane:?},"axes":"YX"}}"#))),
                );
            }
            let tiler = Tiler::new(plane, voxel_bytes, SIDE, layout.budget.of_level(levels.len()), folder)?;
            let tiles = Vec::with_capacity(pages * tiler.tiles_in_plane());
            levels.push(Level { reducer, tiler, fields, tiles });
            if plane.iter().all(|&len| len <= SIDE) {
                break;
            }
            plane = plane.map(|len| len.div_ceil(2));
        }
        let first_fields = first_page_fields(layout, &description.text);
        levels[0].fields.extend(description.fields);
        let mut file = BufWriter::new(file);
        file.write_all(&[0; HEADER_BYTES as usize])?;
        let rows = Rows::new(finest, voxel_bytes);
        Ok(Self { file, end: HEADER_BYTES, rows, pages, levels, first_fields, has_sub_directories: is_ome })
    }

    /// Passes all directories to `emit`, the first of them to be placed at `at`. Returns where the first page's is.
    fn directories(&self, flavour: Flavour, mut at: u64, emit: Emit<'_>) -> io::Result<u64> {
        let mut place = |depth: usize, page: usize, more: &[Field], is_last: bool| -> io::Result<u64> {
            let level = &self.levels[depth];
            let tiles = &level.tiles[page * level.tiler.tiles_in_plane()..][..level.tiler.tiles_in_plane()];
            let offsets = flavour.words(tag::TILE_OFFSETS, tiles.iter().map(|[offset, _]| *offset));
            let lengths = flavour.words(tag::TILE_BYTES, tiles.iter().map(|[_, len]| *len));
            let first = self.first_fields.iter().filter(|_| depth == 0 && page == 0);
            let fields = level.fields.iter().chain([&offsets, &lengths]).chain(more).chain(first);
            let bytes = flavour.directory(fields.collect(), at, is_last);
            emit(&bytes)?;
            at += bytes.len() as u64;
            Ok(at - bytes.len() as u64)
        };
        let count = self.levels.len();
        if !self.has_sub_directories {
            let all = (0..count).map(|depth| place(depth, 0, &[], depth + 1 == count));
            return Ok(all.collect::<io::Result<Vec<_>>>()?[0]);
        }
        let mut overviews = Vec::new();
        for page in 0..self.pages {
            let offsets = (1..count).map(|depth| place(depth, page, &[], true)).collect::<io::Result<Vec<_>>>()?;
            overviews.push(flavour.words(tag::SUB_DIRECTORIES, offsets.into_iter()));
        }
        let all = (0..self.pages).map(|page| place(0, page, &overviews[page..=page], page + 1 == self.pages));
        Ok(all.collect::<io::Result<Vec<_>>>()?[0])
    }
}

impl Encoder for Tiled {
    fn next_band(&self) -> Option<usize> {
        Some(self.rows.next_band())
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        self.rows.pass(band);
        for level in &mut self.levels {
            let reduced = level.reducer.as_mut().map(|reducer| reducer.reduce(band));
            let append = |stored: Vec<Vec<u8>>| {
                for tile in stored {
                    self.file.write_all(&tile)?;
                    level.tiles.push([self.end, tile.len() as u64]);
                    self.end += tile.len() as u64;
                }
                Ok(())
            };
            level.tiler.push(reduced.as_deref().unwrap_or(band), |_, samples| deflate(samples), append)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.file.flush()?;
        write_directories(self.file.get_ref(), self.end, u32::MAX.into(), |flavour, at, emit| {
            self.directories(flavour, at, emit)
        })
    }

    /// The levels take turns, so their threads' memory is needed once.
    fn memory(&self) -> u64 {
        let tilers = || self.levels.iter().map(|level| &level.tiler);
        let tiles = self.pages * tilers().map(Tiler::tiles_in_plane).sum::<usize>();
        let held: u64 = tilers().map(Tiler::held_bytes).sum();
        let working = tilers().map(Tiler::working_bytes).max().unwrap_or(0);
        held + working + self.rows.reducer_bytes() + (tiles * TABLE_BYTES_PER_TILE) as u64
    }
}
