//! An MRC file's place in its unit cell.

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cell {
    /// The index of the first column, row and section.
    pub start: [i32; 3],
    /// The samples along the cell's X, Y and Z.
    pub sampling: [u32; 3],
    pub angles: [f32; 3],
    /// Where the first voxel lies along X, Y and Z, in Å. Viewers go by `start` if this is zero.
    pub origin: [f32; 3],
}
