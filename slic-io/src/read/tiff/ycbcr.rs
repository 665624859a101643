//! YCbCr outside JPEG. A block is a grid of cells, each with the luma of its pixels and then one Cb and one Cr.

use std::io;

use super::directory::Directory;
use crate::error::corrupt;
use crate::tiff_tag as tag;

pub(super) struct YCbCr {
    /// The columns and the rows of a cell.
    cell: [usize; 2],
    /// The shares of red, green and blue in luma.
    weights: [f64; 3],
    /// The codes of black and white, or of no and full chroma, for each of the three.
    references: [f64; 6],
}

impl YCbCr {
    pub(super) fn parse(page: &Directory<'_>) -> io::Result<Self> {
        let cell = page.numbers(tag::SUBSAMPLING, 2)?.try_into().unwrap_or([2, 2]);
        if !cell.iter().all(|side| matches!(side, 1 | 2 | 4)) {
            return Err(corrupt(format!("the header claims a subsampling of {cell:?}")));
        }
        Ok(Self {
            cell: cell.map(|side| side as usize),
            weights: page.fractions(tag::LUMA_WEIGHTS).unwrap_or([0.299, 0.587, 0.114]),
            references: page.fractions(tag::BLACK_AND_WHITE).unwrap_or([0.0, 255.0, 128.0, 255.0, 128.0, 255.0]),
        })
    }

    fn cell_bytes(&self) -> usize {
        self.cell[0] * self.cell[1] + 2
    }

    pub(super) fn block_bytes(&self, rows: usize, width: usize) -> usize {
        width.div_ceil(self.cell[0]) * rows.div_ceil(self.cell[1]) * self.cell_bytes()
    }

    /// Fills `out`, which is rows of `width` pixels, with RGB.
    pub(super) fn expand(&self, block: &[u8], width: usize, out: &mut [u8]) {
        let ([across, down], [of_red, of_green, of_blue]) = (self.cell, self.weights);
        let value = |code: u8, channel: usize, full: f64| {
            let [low, high] = self.references.as_chunks().0[channel];
            (f64::from(code) - low) * full / (high - low)
        };
        for (index, pixel) in out.as_chunks_mut().0.iter_mut().enumerate() {
            let (row, column) = (index / width, index % width);
            let cell = &block[(row / down * width.div_ceil(across) + column / across) * self.cell_bytes()..];
            let luma = value(cell[row % down * across + column % across], 0, 255.0);
            let blue = luma + value(cell[across * down], 1, 127.0) * (2.0 - 2.0 * of_blue);
            let red = luma + value(cell[across * down + 1], 2, 127.0) * (2.0 - 2.0 * of_red);
            let green = (luma - of_red * red - of_blue * blue) / of_green;
            *pixel = [red, green, blue].map(|value| value.round() as u8);
        }
    }
}
