//! A region as polygons.

use std::io;

#[cfg(doc)]
use crate::regions::Regions;

/// One region as valid polygons, one for each part whose pixels are joined by their sides. It comes from
/// [`Regions::outlines`].
///
/// A vertex is `[x, y]` at a corner of the pixels, so the pixel in row `y` and column `x` lies between `[x, y]` and
/// `[x + 1, y + 1]`. Regions that touch have the same vertices along their boundary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub(crate) row: usize,
    pub(crate) id: u64,
    pub(crate) vertices: Vec<[u32; 2]>,
    /// Each outer ring is followed by its holes.
    pub(crate) rings: Vec<Ring>,
}

/// A range of an outline's vertices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ring {
    pub start: u32,
    pub end: u32,
    pub is_hole: bool,
}

impl Outline {
    /// The region's row in the other results.
    pub fn row(&self) -> usize {
        self.row
    }

    /// The region's label.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The number of vertices in all the rings.
    pub fn vertex_count(&self) -> usize {
        self.vertices.len()
    }

    /// The rings of each polygon: the outer one, and then its holes.
    ///
    /// A ring does not repeat its first vertex. By the shoelace formula, an outer ring's area is positive and a hole's
    /// is negative.
    pub fn polygons(&self) -> impl Iterator<Item = impl ExactSizeIterator<Item = &[[u32; 2]]>> {
        let polygons = self.rings.chunk_by(|_, next| next.is_hole);
        polygons.map(|rings| rings.iter().map(|ring| &self.vertices[ring.start as usize..ring.end as usize]))
    }
}

/// Takes outlines as they are found, for [`Regions::outlines_into`]. It is called on the engine's threads.
pub trait OutlineSink: Send {
    /// Takes the next outlines.
    ///
    /// # Errors
    /// Any error ends the job, and is the source of its error.
    fn write(&mut self, outlines: Vec<Outline>) -> io::Result<()>;

    /// The most memory that the sink holds or uses, in bytes, if no write brings more than so many vertices. It counts
    /// towards a memory limit.
    fn working_memory(&self, _vertices: usize) -> u64 {
        0
    }
}

impl OutlineSink for Vec<Outline> {
    fn write(&mut self, outlines: Vec<Outline>) -> io::Result<()> {
        self.extend(outlines);
        Ok(())
    }
}
