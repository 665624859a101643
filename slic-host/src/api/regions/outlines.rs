//! From regions to polygons.

use ndarray::Array1;
use slic_kernels::NONE;

use super::paint::painter_of;
use super::{Canvas, Outline, OutlineSink, PaintSink, Regions};
use crate::Result;
use crate::drivers::outlines::{Census, Tracer, bands};

impl Regions<'_> {
    /// Gives each region of 2D labels, or of 2D frames, as polygons, in the order of the rows.
    ///
    /// With a `simplify` of 0 they follow the pixels' sides. Otherwise a boundary may move by up to that many pixels. It
    /// does so alike for the regions on both its sides, and every polygon stays valid and keeps its holes.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
    ///
    /// let labels = array![[7u8, 7, 7], [7, 0, 7], [7, 7, 7]];
    /// let outlines = Engine::new(Device::Auto)?.regions(&labels, &RegionOptions::new())?.outlines(0.0)?;
    /// let rings: Vec<_> = outlines[0].polygons().flatten().collect();
    /// assert_eq!(rings, [[[0, 0], [3, 0], [3, 3], [0, 3]], [[1, 1], [1, 2], [2, 2], [2, 1]]]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the labels are a volume, `simplify` is negative, or the regions that cross one row do not fit the memory.
    pub fn outlines(&mut self, simplify: f64) -> Result<Vec<Outline>> {
        let mut outlines = Vec::new();
        self.outlines_into(simplify, &mut outlines)?;
        outlines.sort_unstable_by_key(Outline::row);
        Ok(outlines)
    }

    /// Does what [`outlines`](Self::outlines) does, but gives each region to a sink as soon as it has ended. They come
    /// in the raster order of their last corners, under any memory limit.
    ///
    /// # Errors
    /// As for `outlines`, or if the sink fails.
    pub fn outlines_into(&mut self, simplify: f64, sink: &mut dyn OutlineSink) -> Result<()> {
        let bands = bands(&self.state.task, simplify)?;
        let frame_offsets = self.state.ids.frame_offsets.clone();
        let mut census = Census::new(bands, &frame_offsets);
        self.paint_rows(&mut census)?;
        let counts = census.finish()?;

        let ids = self.state.ids.of_row.clone();
        let threads = self.engine().cpu().threads();
        let mut tracer = Tracer::new(bands, simplify, counts, &ids, sink, threads);
        let painting = self.paint_rows(&mut tracer);
        self.engine().cpu().install(|| tracer.finish(painting))
    }

    /// Gives a sink each pixel's row, one frame after another.
    fn paint_rows(&mut self, sink: &mut dyn PaintSink<u32>) -> Result<()> {
        let rows = Array1::from_iter(0..self.len() as u32);
        self.fill_in_order(Canvas::from_sink(sink).surface, 1, &mut painter_of(&rows, NONE))
    }
}
