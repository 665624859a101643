//! The second pass: it gathers each region's vertices, and hands over the region's outline once they are all there.

use std::io;

use rayon::prelude::*;
use slic_kernels::NONE;

use super::census::Counts;
use crate::stages::outlines::corners::{Bands, Corner, CornerFinder};
use crate::stages::outlines::rings::{RingFinder, Vertex};
use crate::stages::outlines::simplify::{self, Band};
use crate::values::regions::{Outline, OutlineSink, PaintSink};
use crate::{Error, Result};

/// Regions go to the sink in batches of about this many vertices.
const BATCH_VERTICES: usize = 1 << 15;
/// Regions that are worth a thread's while.
const GRAIN: usize = 32;

/// The vertices of a region, in raster order.
#[derive(Default)]
struct Gathered {
    row: usize,
    vertices: Vec<Vertex>,
    /// How many are still to come.
    lacking: u32,
}

/// The regions that have begun.
struct OpenRegions {
    /// The vertices of each region, or 0 once it has begun.
    counts: Vec<u32>,
    /// Each open region's place in `slots`, and [`NONE`] for the others.
    slot_of: Vec<u32>,
    slots: Vec<Gathered>,
    free_slots: Vec<u32>,
    /// The regions that have all their vertices, in the order of their last ones.
    complete: Vec<Gathered>,
    complete_vertices: usize,
    /// Whether a region has more vertices than the census counted.
    has_surplus: bool,
}

impl OpenRegions {
    #[inline]
    fn add(&mut self, corner: &Corner, is_kept: bool) {
        let is_junction = corner.is_junction();
        corner.each_passage(|row, passage| {
            if self.slot_of[row] == NONE && !self.begin(row) {
                return;
            }
            let region = &mut self.slots[self.slot_of[row] as usize];
            region.vertices.push(Vertex { point: [corner.x, corner.y], passage, is_kept, is_junction });
            region.lacking -= 1;
            if region.lacking == 0 {
                self.end(row);
            }
        });
    }

    /// Opens a region, if it has any vertices to come.
    #[inline(never)]
    fn begin(&mut self, row: usize) -> bool {
        let count = std::mem::take(&mut self.counts[row]);
        if count == 0 {
            self.has_surplus = true;
            return false;
        }
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(Gathered::default());
            self.slots.len() as u32 - 1
        });
        self.slots[slot as usize] = Gathered { row, vertices: Vec::with_capacity(count as usize), lacking: count };
        self.slot_of[row] = slot;
        true
    }

    #[inline(never)]
    fn end(&mut self, row: usize) {
        let slot = std::mem::replace(&mut self.slot_of[row], NONE);
        let region = std::mem::take(&mut self.slots[slot as usize]);
        self.free_slots.push(slot);
        self.complete_vertices += region.vertices.len();
        self.complete.push(region);
    }

    fn take_complete(&mut self) -> Vec<Gathered> {
        self.complete_vertices = 0;
        std::mem::take(&mut self.complete)
    }
}

/// The half of the pass that goes down the lines.
struct Gatherer {
    bands: Bands,
    tolerance: f64,
    finder: Option<CornerFinder>,
    /// The corners of the band so far, if it is to be simplified.
    corners: Vec<Corner>,
    most_corners: usize,
    regions: OpenRegions,
}

impl Gatherer {
    /// Takes pixels until a batch of regions is complete. It returns false if they ran out first.
    fn gather(&mut self, pixels: &mut &[u32]) -> bool {
        self.regions.slot_of.resize(self.regions.counts.len(), NONE);
        while self.regions.complete_vertices < BATCH_VERTICES {
            let finder = self.finder.get_or_insert_with(|| CornerFinder::new(self.bands));
            let line = if self.tolerance > 0.0 {
                self.corners.reserve_exact(self.most_corners.saturating_sub(self.corners.len()));
                finder.next_line(pixels, |corner| self.corners.push(corner))
            } else {
                finder.next_line(pixels, |corner| self.regions.add(&corner, true))
            };
            let Some(y) = line else { return false };
            if self.tolerance > 0.0 && self.bands.ends_at(y) {
                self.simplify_band(y);
            }
        }
        true
    }

    fn simplify_band(&mut self, bottom: u32) {
        let top = self.bands.of_line(bottom) as u32 * self.bands.rows;
        let band = Band { corners: &self.corners, lines: top..=bottom, width: self.bands.width };
        for (corner, is_kept) in self.corners.iter().zip(band.simplify(self.tolerance)) {
            // The band above has added the line between the two.
            if corner.y > top || top == 0 {
                self.regions.add(corner, is_kept);
            }
        }
        self.corners.retain(|corner| corner.y == bottom && bottom < self.bands.height);
    }
}

/// The half that makes outlines of complete regions.
struct Finisher<'a> {
    ids: &'a [u64],
    is_simplified: bool,
    sink: &'a mut dyn OutlineSink,
    finished: usize,
}

impl Finisher<'_> {
    fn finish(&mut self, regions: Vec<Gathered>) -> Result<()> {
        let mut batch = Vec::new();
        let mut vertices = 0;
        for region in regions {
            vertices += region.vertices.len();
            batch.push(region);
            if vertices >= BATCH_VERTICES {
                self.finish_batch(std::mem::take(&mut batch))?;
                vertices = 0;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.finish_batch(batch) }
    }

    fn finish_batch(&mut self, batch: Vec<Gathered>) -> Result<()> {
        let Self { ids, is_simplified, .. } = *self;
        let trace = |finder: &mut RingFinder, region: &Gathered| {
            let (vertices, rings) = finder.trace(&region.vertices, is_simplified)?;
            Some(Outline { row: region.row, id: ids[region.row], vertices, rings })
        };
        let outlines: Option<Vec<_>> =
            batch.par_iter().with_min_len(GRAIN).map_init(RingFinder::default, trace).collect();
        self.finished += batch.len();
        drop(batch);
        self.sink.write(outlines.ok_or_else(changed)?).map_err(|error| Error::io("write the outlines", error))
    }
}

fn changed() -> Error {
    Error::input("the labels have changed since they were first read")
}

/// The pass as a sink. Like the census, it allocates when the first pixels come.
pub(crate) struct Tracer<'a> {
    gatherer: Gatherer,
    finisher: Finisher<'a>,
    memory: u64,
    /// Why a write failed.
    failure: Option<Error>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        bands: Bands,
        tolerance: f64,
        counts: Counts,
        ids: &'a [u64],
        sink: &'a mut dyn OutlineSink,
        threads: usize,
    ) -> Self {
        let is_simplified = tolerance > 0.0;
        let memory = memory(bands, is_simplified, &counts, sink, threads);
        let regions = OpenRegions {
            counts: counts.vertices,
            slot_of: Vec::new(),
            slots: Vec::new(),
            free_slots: Vec::new(),
            complete: Vec::new(),
            complete_vertices: 0,
            has_surplus: false,
        };
        let most_corners = counts.most_corners_in_a_band as usize;
        Self {
            gatherer: Gatherer { bands, tolerance, finder: None, corners: Vec::new(), most_corners, regions },
            finisher: Finisher { ids, is_simplified, sink, finished: 0 },
            memory,
            failure: None,
        }
    }

    /// Hands over the last regions. `painting` is the outcome of the pass.
    pub fn finish(mut self, painting: Result<()>) -> Result<()> {
        self.failure.map_or(painting, Err)?;
        self.finisher.finish(self.gatherer.regions.take_complete())?;
        let is_as_counted = !self.gatherer.regions.has_surplus && self.finisher.finished == self.finisher.ids.len();
        if is_as_counted { Ok(()) } else { Err(changed()) }
    }
}

/// The most bytes that the pass holds, with the sink's.
fn memory(bands: Bands, is_simplified: bool, counts: &Counts, sink: &dyn OutlineSink, threads: usize) -> u64 {
    // The tracer's id, count and slot, and the engine's id and the painted row, which only a list of steps would count.
    const BYTES_PER_REGION: u64 = 16 + 12;
    let largest = u64::from(counts.vertices.iter().copied().max().unwrap_or(0));
    let batch = counts.all_held.min(BATCH_VERTICES as u64 + largest);
    // The regions of one band are finished while those of the next are gathered.
    let held = counts.all_held.min(2 * (counts.most_held + BATCH_VERTICES as u64));
    let columns = u64::from(bands.width) + 2;

    let mut bytes = CornerFinder::bytes(bands) + counts.vertices.len() as u64 * BYTES_PER_REGION;
    bytes += held * size_of::<Vertex>() as u64;
    bytes += batch * RingFinder::BYTES_PER_VERTEX + threads as u64 * columns * RingFinder::BYTES_PER_COLUMN;
    if is_simplified {
        bytes += counts.most_corners_in_a_band * (size_of::<Corner>() as u64 + simplify::BYTES_PER_CORNER);
        bytes += columns * size_of::<u32>() as u64;
    }
    bytes + sink.working_memory(batch as usize)
}

impl PaintSink<u32> for Tracer<'_> {
    fn write(&mut self, mut pixels: &[u32]) -> io::Result<()> {
        while self.gatherer.gather(&mut pixels) {
            let complete = self.gatherer.regions.take_complete();
            let (_, finished) = rayon::join(|| self.gatherer.gather(&mut pixels), || self.finisher.finish(complete));
            if let Err(error) = finished {
                self.failure = Some(error);
                return Err(io::ErrorKind::Other.into());
            }
        }
        Ok(())
    }

    fn working_memory(&self) -> u64 {
        self.memory
    }

    fn uses_rayon(&self) -> bool {
        true
    }
}
