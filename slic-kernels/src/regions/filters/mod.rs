//! The means of a Gaussian, its gradient's length and its Laplacian over each region.
//!
//! The image is filtered a *tile* at a time, one axis after another, and each tile is pooled before the next is made. A
//! voxel's arithmetic does not depend on its tile, and the sums are of integers, so any cut gives the same bits.
//!
//! Between the passes a tile has several *fields*, which follow each other in one buffer: the blurred image, the sum of
//! its second derivatives along the axes so far, and its first derivative along each of those.

pub mod combine;
pub mod convolve;
pub mod load;
pub mod sums;

/// The place of the blurred image among the fields.
pub const BLURRED: usize = 0;
/// The place of the sum of the second derivatives.
pub const CURVATURE: usize = 1;
/// The place of the first of the first derivatives. In the end the gradient's length takes it.
pub const SLOPES: usize = 2;
