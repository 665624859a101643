//! The first pass: how many vertices each region has, and how many are held at once.

use std::io;

use crate::stages::outlines::corners::{Bands, CornerFinder};
use crate::values::regions::PaintSink;
use crate::{Error, Result};

/// What the list of a region's vertices takes beside them, in vertices.
const LIST_OVERHEAD: u64 = 8;

#[derive(Clone, Copy, Default)]
struct Extent {
    vertices: u32,
    first_line: u32,
    last_line: u32,
}

/// The pass as a sink. It allocates when the first pixels come, by which time its memory has been granted.
pub(crate) struct Census<'a> {
    bands: Bands,
    /// The first region of each frame, and then the number of regions.
    frame_offsets: &'a [usize],
    finder: Option<CornerFinder>,
    extents: Vec<Extent>,
    corners_in_band: u64,
    most_corners_in_a_band: u64,
}

/// What a [`Census`] found.
pub(crate) struct Counts {
    pub(super) vertices: Vec<u32>,
    pub(super) most_corners_in_a_band: u64,
    /// The most vertices of all the regions that reach into one band, with their lists' overhead.
    pub(super) most_held: u64,
    /// The same for all the regions.
    pub(super) all_held: u64,
}

impl<'a> Census<'a> {
    pub fn new(bands: Bands, frame_offsets: &'a [usize]) -> Self {
        Self { bands, frame_offsets, finder: None, extents: Vec::new(), corners_in_band: 0, most_corners_in_a_band: 0 }
    }

    fn regions(&self) -> usize {
        self.frame_offsets[self.frame_offsets.len() - 1]
    }

    pub fn finish(self) -> Result<Counts> {
        let is_too_long = self.extents.iter().any(|extent| extent.vertices == u32::MAX);
        if is_too_long || self.most_corners_in_a_band >= 1 << 29 {
            return Err(Error::input(
                "the outlines are past the limit of 2^32 vertices in a region, or 2^29 in a band",
            ));
        }
        let held = |extent: &Extent| u64::from(extent.vertices) + LIST_OVERHEAD;
        let mut most_held = 0;
        for frame in self.frame_offsets.windows(2) {
            let mut begun = vec![0; self.bands.count()];
            let mut ended = vec![0; self.bands.count()];
            for extent in &self.extents[frame[0]..frame[1]] {
                begun[self.bands.of_line(extent.first_line)] += held(extent);
                ended[self.bands.of_line(extent.last_line)] += held(extent);
            }
            let mut now = 0;
            for (begun, ended) in begun.into_iter().zip(ended) {
                most_held = most_held.max(now + begun);
                now = now + begun - ended;
            }
        }
        Ok(Counts {
            vertices: self.extents.iter().map(|extent| extent.vertices).collect(),
            most_corners_in_a_band: self.most_corners_in_a_band,
            most_held,
            all_held: self.extents.iter().map(held).sum(),
        })
    }
}

impl PaintSink<u32> for Census<'_> {
    fn write(&mut self, mut pixels: &[u32]) -> io::Result<()> {
        self.extents.resize(self.regions(), Extent::default());
        let finder = self.finder.get_or_insert_with(|| CornerFinder::new(self.bands));
        let extents = &mut self.extents[..];
        loop {
            let mut corners = 0;
            let line = finder.next_line(&mut pixels, |corner| {
                corners += 1;
                corner.each_passage(|region, _| {
                    let extent = &mut extents[region];
                    extent.first_line = if extent.vertices == 0 { corner.y } else { extent.first_line };
                    extent.last_line = corner.y;
                    extent.vertices = extent.vertices.saturating_add(1);
                });
            });
            let Some(y) = line else { return Ok(()) };
            self.corners_in_band += corners;
            self.most_corners_in_a_band = self.most_corners_in_a_band.max(self.corners_in_band);
            if self.bands.ends_at(y) {
                // The next band sees the line between the two.
                self.corners_in_band = corners;
            }
        }
    }

    fn working_memory(&self) -> u64 {
        let for_regions = self.regions() * (size_of::<Extent>() + size_of::<u32>());
        let for_bands = self.bands.count() * 2 * size_of::<u64>();
        (for_regions + for_bands) as u64 + CornerFinder::bytes(self.bands)
    }
}
