//! The steps from a plane of regions to their polygons. They run on the host, whatever the device.
//!
//! `corners` finds where the boundaries bend or meet, line by line. `simplify` chooses which corners of a band of lines
//! to keep, once for both sides of each boundary. `rings` joins the corners of one region into its polygons.
//!
//! A *line* lies between two rows of pixels, so line `y` is the top of row `y`.

pub(crate) mod corners;
pub(crate) mod rings;
pub(crate) mod simplify;
