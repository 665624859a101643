//! From segments to objects.

use ndarray::ArrayD;

use super::{Coarsening, Grower, Hierarchy, Regions, Until};
use crate::{Input, Result};

impl Regions<'_> {
    /// Merges regions that touch and have like means in an image. It returns the new labels, which count from 1 and
    /// have 0 for the background, and the new id of each region. These regions stay as they are.
    ///
    /// A region whose samples are all missing becomes background.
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
    ///
    /// # Errors
    /// As for [`hierarchy`](Self::hierarchy), or if the count or the threshold is out of range.
    pub fn coarsen<'b>(&mut self, image: impl Into<Input<'b>>, until: Until) -> Result<(ArrayD<u32>, Coarsening)> {
        let coarsening = self.coarsening(image, until)?;
        Ok((self.paint(&coarsening.new_ids, 0)?, coarsening))
    }

    /// Does what [`coarsen`](Self::coarsen) does, but makes no labels. [`paint_into`](Self::paint_into) takes the new
    /// ids to a device array or a sink.
    ///
    /// # Errors
    /// As for [`coarsen`](Self::coarsen).
    pub fn coarsening<'b>(&mut self, image: impl Into<Input<'b>>, until: Until) -> Result<Coarsening> {
        let mut image = self.image(image)?;
        self.driver().coarsening(&mut image, until)
    }

    /// Merges regions that touch until none do, by Ward's rule: the merges that add least to the squared differences between
    /// the voxels and their regions' means come first. The result can be cut at any count without touching a voxel.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
    ///
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let mut regions = engine.regions(&array![[3u8, 5, 7, 9, 0]], &RegionOptions::new())?;
    /// let hierarchy = regions.hierarchy(&array![[10u8, 12, 90, 95, 95]])?;
    /// assert_eq!(hierarchy.cut(3)?.new_ids(), array![1, 1, 2, 3]);
    /// assert_eq!(regions.paint(&hierarchy.cut(2)?.new_ids(), 0)?, array![[1, 1, 2, 2, 0]].into_dyn());
    /// assert_eq!(hierarchy.linkage(0)?.row(0), array![0.0, 1.0, 2.0, 2.0]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the image has another shape, the graph does not fit the memory, or a region's mean is not finite. A region whose
    /// samples are all missing is no error: it is background in every cut.
    pub fn hierarchy<'b>(&mut self, image: impl Into<Input<'b>>) -> Result<Hierarchy> {
        let mut image = self.image(image)?;
        self.driver().hierarchy(&mut image)
    }

    /// Spreads markers over the regions, across the weakest boundaries in an image first. It returns the new labels, which
    /// are the markers' values and have 0 where none reaches, and the new id of each region.
    ///
    /// `markers` has the labels' shape, and 0 where there is no marker. A region starts with its commonest one. Markers stop
    /// only at each other and at the background, so mark what lies around the objects too, unless it is background.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
    ///
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let mut regions = engine.regions(&array![[1u8, 2, 3, 4, 5, 0]], &RegionOptions::new())?;
    /// let (labels, _) = regions.grow(&array![[10u8, 12, 11, 40, 41, 0]], &array![[7u8, 0, 0, 0, 3, 0]])?;
    /// assert_eq!(labels, array![[7, 7, 7, 3, 3, 0]].into_dyn());
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`grower`](Self::grower), or if the markers have another shape, or are not whole numbers from 0 to 2³² - 1.
    pub fn grow<'b, 'c>(
        &mut self,
        image: impl Into<Input<'b>>,
        markers: impl Into<Input<'c>>,
    ) -> Result<(ArrayD<u32>, Coarsening)> {
        let growth = self.growth(image, markers)?;
        Ok((self.paint(&growth.new_ids, 0)?, growth))
    }

    /// Does what [`grow`](Self::grow) does, but makes no labels.
    ///
    /// # Errors
    /// As for `grow`.
    pub fn growth<'b, 'c>(&mut self, image: impl Into<Input<'b>>, markers: impl Into<Input<'c>>) -> Result<Coarsening> {
        let mut image = self.image(image)?;
        let mut markers = self.image(markers)?;
        self.driver().growth(&mut image, &mut markers)
    }

    /// Weighs the regions' boundaries in an image, so that markers can be grown again and again without touching a voxel.
    ///
    /// # Errors
    /// If the image has another shape, the graph does not fit the memory, or the image has samples that are neither finite
    /// nor missing.
    pub fn grower<'b>(&mut self, image: impl Into<Input<'b>>) -> Result<Grower> {
        let mut image = self.image(image)?;
        self.driver().grower(&mut image)
    }
}
