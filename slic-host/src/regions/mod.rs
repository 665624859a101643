//! From labels to features and graphs: region tables, adjacency, texture, pooling and painting.
//!
//! [`Engine::regions`] gives each region of a 2D or 3D label array a *row*, in the order of the ids. Every result has
//! its rows in that order, and the same bits on the GPU and on the CPU.
//!
//! ```
//! use slic_host::{Device, Engine, ndarray::array, regions::RegionOptions};
//!
//! let labels = array![[7u32, 7, 0], [7, 900, 900]];
//! let image = array![[1u8, 2, 50], [3, 10, 20]];
//! let mut engine = Engine::new(Device::Auto)?;
//! let mut regions = engine.regions(&labels, &RegionOptions::new())?;
//! assert_eq!(regions.ids(), array![7, 900]);
//! assert_eq!(regions.shapes()?.sizes(), array![3, 2]);
//! assert_eq!(regions.adjacency()?.edges(), array![[0, 1]]);
//!
//! let means = regions.pool(&image)?;
//! assert_eq!(means, array![[2.0], [15.0]]);
//! let bright = means.column(0).mapv(|mean| mean > 10.0);
//! assert_eq!(regions.paint(&bright, false)?, array![[false, false, false], [false, true, true]].into_dyn());
//! # Ok::<(), slic_host::Error>(())
//! ```

mod adjacency;
mod axes;
mod cpu;
mod index;
mod intensities;
mod options;
mod paint;
mod shapes;
mod texture;
mod workspace;

use ndarray::ArrayView1;
use slic_kernels::Buf;
use slic_kernels::geometry::{Dims, each_axis};
use slic_kernels::regions::Rows;
use slic_kernels::regions::shape::Records;
use slic_kernels::regions::tally::{Measure, Tally};
use slic_kernels::regions::tile::Tiling;
use slic_kernels::samples::Samples;

pub use adjacency::Adjacency;
pub use axes::PrincipalAxes;
pub use intensities::Intensities;
pub use options::RegionOptions;
pub use paint::Canvas;
pub use shapes::Shapes;
use workspace::Workspace;

use crate::plan::Geometry;
use crate::{Engine, Error, Input, Result};

/// The regions of a label array, on an engine's device. It comes from [`Engine::regions`].
///
/// An *image* here has the labels' shape, with or without one more axis of channels. Its samples may be of any type,
/// and on the host or on the device.
pub struct Regions<'a> {
    work: Workspace<'a>,
    shape: Vec<usize>,
    spacing: [f64; 3],
    channel_axis: isize,
    ids: Vec<u64>,
    rows: Rows,
    /// The moments, once they have been measured.
    moments: Option<Records>,
}

impl Engine {
    /// Finds the regions of a 2D or 3D array of fewer than 2³¹ labels, of any integer type. The voxels that have one
    /// id are one region, whether or not they touch. Ids may be of any size, but not negative.
    ///
    /// The labels are not needed afterwards. Work of other CUDA streams on any input must be complete.
    pub fn regions<'b>(&mut self, labels: impl Into<Input<'b>>, options: &RegionOptions) -> Result<Regions<'_>> {
        Regions::new(Workspace::new(self), labels.into(), options)
    }
}

impl<'a> Regions<'a> {
    fn new(mut work: Workspace<'a>, labels: Input<'_>, options: &RegionOptions) -> Result<Self> {
        let (shape, dtype) = (labels.shape.clone(), labels.dtype);
        let voxels = shape.iter().fold(1, |voxels: usize, &len| voxels.saturating_mul(len));
        if !(2..=3).contains(&shape.len()) || !(1..1 << 31).contains(&voxels) {
            return Err(Error::input(format!(
                "the labels have shape {shape:?}, but must have 2 or 3 axes, and from 1 to 2^31 - 1 voxels"
            )));
        }
        if dtype.kind().is_float() {
            return Err(Error::input(format!("the labels are of type {dtype}, but must be integers")));
        }
        let geometry = Geometry::new(&shape, Some(None))?;
        let spacing = options.padded_spacing(shape.len())?;
        let dims = Dims(each_axis(|axis| (axis + shape.len()).checked_sub(3).map_or(1, |axis| shape[axis] as u32)));
        let labels = work.bring(labels, &geometry)?;
        let (ids, of_voxel) = index::rows(&mut work, labels, voxels, options.background)?;
        let rows = Rows { of_voxel, dims };
        Ok(Self { work, shape, spacing, channel_axis: options.channel_axis, ids, rows, moments: None })
    }

    /// The number of regions. The background is not one.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Whether every voxel is background.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// The labels' shape.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The id of each row, in rising order.
    pub fn ids(&self) -> ArrayView1<'_, u64> {
        ArrayView1::from(&self.ids)
    }

    /// The row of an id, if a region has it.
    pub fn row_of(&self, id: u64) -> Option<usize> {
        self.ids.binary_search(&id).ok()
    }

    /// The engine, for making and copying device arrays while it is borrowed.
    pub fn engine(&self) -> &Engine {
        self.work.engine
    }

    /// Checks an image against the labels, and puts it where kernels can read it.
    fn bring(&mut self, image: Input<'_>) -> Result<Samples> {
        let mismatch = |rest: &str| {
            Error::input(format!(
                "the image has shape {:?}, but the labels have shape {:?}{rest}",
                image.shape, self.shape
            ))
        };
        if image.shape == self.shape {
            return self.work.bring(image, &Geometry::new(&self.shape, Some(None))?);
        } else if image.shape.len() != self.shape.len() + 1 {
            return Err(mismatch(""));
        }
        let geometry = Geometry::new(&image.shape, Some(Some(self.channel_axis)))?;
        if geometry.spatial != self.shape {
            return Err(mismatch(&format!(" and channel_axis is {}", self.channel_axis)));
        }
        self.work.bring(image, &geometry)
    }

    /// Measures every region into the buffer of this name.
    fn tally<M: Measure>(&mut self, name: &'static str, measure: M) -> Result<Buf<u64>> {
        let records = self.work.filled(name, self.len() * measure.channels() * M::WORDS, 0)?;
        self.work.stream().run(Tally { measure, rows: self.rows, tiling: Tiling::new(self.rows.dims), records })?;
        Ok(records)
    }
}

impl std::fmt::Debug for Regions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Regions").field("shape", &self.shape).field("len", &self.len()).finish_non_exhaustive()
    }
}
