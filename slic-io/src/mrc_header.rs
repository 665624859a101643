//! Positions in the header of an MRC file, in 4-byte words.

pub(crate) const HEADER_BYTES: u64 = 1024;

// Each of these starts a triple.
pub(crate) const LENGTHS: usize = 0;
pub(crate) const START: usize = 4;
pub(crate) const SAMPLING: usize = 7;
pub(crate) const CELL: usize = 10;
pub(crate) const ANGLES: usize = 13;
pub(crate) const AXES: usize = 16;
/// The least, the greatest and the mean sample.
pub(crate) const STATISTICS: usize = 19;
pub(crate) const ORIGIN: usize = 49;

pub(crate) const MODE: usize = 3;
pub(crate) const SPACE_GROUP: usize = 22;
pub(crate) const EXTENDED_BYTES: usize = 23;
pub(crate) const VERSION: usize = 27;
pub(crate) const IMOD_STAMP: usize = 38;
pub(crate) const IMOD_FLAGS: usize = 39;
/// `MAP `, which the machine stamp follows.
pub(crate) const SIGNATURE: usize = 52;
pub(crate) const MACHINE_STAMP: usize = 53;
pub(crate) const DEVIATION: usize = 54;
pub(crate) const LINE_COUNT: usize = 55;
/// Ten lines of text, of 80 bytes each.
pub(crate) const LINES: usize = 56;
pub(crate) const LINE_BYTES: usize = 80;

pub(crate) const IMOD: u32 = u32::from_le_bytes(*b"IMOD");
/// IMOD's flags for bytes that are signed, and for an origin that has the standard's sign.
pub(crate) const IMOD_SIGNED_BYTES: u32 = 1;
pub(crate) const IMOD_STANDARD_ORIGIN: u32 = 4;

/// The first of the space groups that mark a stack of volumes.
pub(crate) const VOLUME_STACK: u32 = 401;
/// The first line of a file of labels. It marks floats as whole numbers that no integer mode could hold.
pub(crate) const LABELS_LINE: &str = "slic labels";
