//! Each region's size and place.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use slic_kernels::regions::shape::{Describe, Moments, Records};

use super::Regions;
use crate::Result;

/// Each region's size, centroid and bounding box. It comes from [`Regions::shapes`].
#[derive(Clone, Debug, PartialEq)]
pub struct Shapes {
    sizes: Array1<u64>,
    areas: Array1<f64>,
    centroids: Array2<f64>,
    boxes: Array2<u32>,
}

impl Shapes {
    /// The number of voxels.
    pub fn sizes(&self) -> ArrayView1<'_, u64> {
        self.sizes.view()
    }

    /// The area, or in 3D the volume, in the spacing's unit.
    pub fn areas(&self) -> ArrayView1<'_, f64> {
        self.areas.view()
    }

    /// The mean position in the spacing's unit, with a column for each axis. The first voxel's centre is at 0.
    pub fn centroids(&self) -> ArrayView2<'_, f64> {
        self.centroids.view()
    }

    /// The least index along each axis, and then one more than the greatest along each.
    pub fn bounding_boxes(&self) -> ArrayView2<'_, u32> {
        self.boxes.view()
    }
}

impl Regions<'_> {
    pub(super) fn moments(&mut self) -> Result<Records> {
        if let Some(records) = self.moments {
            return Ok(records);
        }
        let records = Records { words: self.tally("region moments", Moments::default())?, spacing: self.spacing };
        Ok(*self.moments.insert(records))
    }

    /// Measures each region's size, centroid and bounding box.
    pub fn shapes(&mut self) -> Result<Shapes> {
        let (records, rows, axes, work) = (self.moments()?, self.len(), self.shape.len(), &mut self.work);
        let describe = Describe {
            records,
            axes,
            sizes: work.buffer("region sums", rows)?,
            centroids: work.buffer("region reals", rows * axes)?,
            boxes: work.buffer("region indices", rows * 2 * axes)?,
        };
        work.stream().map(describe)?;
        let (sizes, voxel) = (work.fetch(describe.sizes, rows)?, self.spacing.iter().product::<f64>());
        Ok(Shapes {
            areas: sizes.mapv(|size| size as f64 * voxel),
            sizes,
            centroids: work.fetch(describe.centroids, (rows, axes))?,
            boxes: work.fetch(describe.boxes, (rows, 2 * axes))?,
        })
    }
}
