//! From segments to objects.

use ndarray::ArrayD;

use super::{Coarsening, Regions, Until};
use crate::{Input, Result};

impl Regions<'_> {
    /// Merges regions that touch and have like means in an image. It returns the new labels, which count from 1 and
    /// have 0 for the background, and the new id of each region. These regions stay as they are.
    ///
    /// A region whose samples are all missing becomes background. It fails if another's mean is not finite.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::{RegionOptions, Until}};
    ///
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let mut regions = engine.regions(&array![[3u8, 5, 7, 9, 0]], &RegionOptions::new())?;
    /// let (labels, coarsening) = regions.coarsen(&array![[10u8, 12, 90, 95, 95]], Until::Threshold(8.0))?;
    /// assert_eq!(labels, array![[1, 1, 2, 2, 0]].into_dyn());
    /// assert_eq!(coarsening.new_ids(), array![1, 1, 2, 2]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    pub fn coarsen<'b>(&mut self, image: impl Into<Input<'b>>, until: Until) -> Result<(ArrayD<u32>, Coarsening)> {
        let coarsening = self.coarsening(image, until)?;
        Ok((self.paint(&coarsening.new_ids, 0)?, coarsening))
    }

    /// Does what [`coarsen`](Self::coarsen) does, but makes no labels. [`paint_into`](Self::paint_into) takes the new
    /// ids to a device array or a sink.
    pub fn coarsening<'b>(&mut self, image: impl Into<Input<'b>>, until: Until) -> Result<Coarsening> {
        let mut image = self.image(image);
        self.driver().coarsening(&mut image, until)
    }
}
