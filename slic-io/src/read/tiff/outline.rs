//! Just enough of each page to tell which pages belong together, without minding whether they can be decoded.

use std::io;

use super::directory::Directory;
use crate::tiff_tag as tag;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Outline {
    /// Rows and columns.
    pub size: [usize; 2],
    pub samples: usize,
    /// The bits and the format of a sample.
    sample_type: [usize; 2],
    /// Whether the page is marked as a smaller copy of another.
    pub is_reduced: bool,
    /// Whether it is marked as the transparency mask of another.
    pub is_mask: bool,
}

impl Outline {
    pub(super) fn read(page: &Directory<'_>) -> io::Result<Self> {
        let kind = page.number(tag::SUBFILE_TYPE, 0)?;
        Ok(Self {
            size: [page.number(tag::HEIGHT, 0)?, page.number(tag::WIDTH, 0)?],
            samples: page.number(tag::SAMPLES, 1)?,
            sample_type: [page.number(tag::BITS, 1)?, page.number(tag::SAMPLE_FORMAT, 1)?],
            is_reduced: kind & 1 != 0,
            is_mask: kind & 4 != 0,
        })
    }

    pub(super) fn area(&self) -> usize {
        self.size[0].saturating_mul(self.size[1])
    }

    /// Whether this is `full` with its sides divided by one factor, give or take `slack` pixels of rounding or padding.
    pub(super) fn is_reduction_of(&self, full: &Self, slack: usize) -> bool {
        let ([height, width], [full_height, full_width]) = (self.size.map(|n| n as f64), full.size.map(|n| n as f64));
        let skew = (height * full_width - width * full_height).abs() / (full_height + full_width);
        (self.samples, self.sample_type) == (full.samples, full.sample_type)
            && self.area() <= full.area() / 3 * 2
            && skew <= slack as f64
    }
}
