//! Pooling features over labels, painting values on them, and the gradient of pooling, as a network needs them.
//!
//! Labels are the rows of a table, and no kernel's launch depends on what they hold, so the host never has to wait. A
//! thread takes a column of voxels in a few channels, and adds up each *run* of one label along it. Each value becomes
//! an integer first, so every device, layout, order of threads and cut into slabs gives the same bits:
//!
//! | Kernel | Leaves |
//! |---|---|
//! | [`CountVoxels`] | Each row's size |
//! | [`ListPatches`] | For features on a coarser grid, the rows under each of their voxels |
//! | [`Collect`] | In each cell of the table: its greatest magnitude and then its sum, its maximum, or its ties |
//! | [`ChooseUnits`] | Between those passes, the unit of each cell's sum |
//! | [`Conclude`] | The pooled values |
//! | [`Divide`] | Each voxel's share of a cell's gradient |
//! | [`PaintColumns`], [`SpreadShares`] | A value or a gradient for each voxel |

mod collect;
mod columns;
mod paint;
mod rows;
mod table;

pub use collect::{Collect, Maxima, Peaks, Sums, Ties};
pub use columns::Columns;
pub use paint::{PaintColumns, SpreadShares};
pub use rows::{CountVoxels, ListPatches, Patches, Rows};
pub use table::{Cells, ChooseUnits, Conclude, Divide, Reduction};
