//! The points between four pixels at which boundaries bend or meet.

use slic_kernels::NONE;

/// The four sides of a point, along which a boundary may leave it. `y` grows to the south.
pub(crate) const NORTH: u8 = 0;
pub(crate) const WEST: u8 = 1;
pub(crate) const SOUTH: u8 = 2;
pub(crate) const EAST: u8 = 3;

/// How many points one word has a bit for.
const WORD: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Corner {
    pub x: u32,
    pub y: u32,
    /// The regions of the pixels to the north-west, south-west, south-east and north-east. So each lies between the
    /// side of its own index and the next. The background and the outside are [`NONE`].
    around: [u32; 4],
}

/// A region's boundary as it goes through a corner, with the region on its right.
#[derive(Clone, Copy)]
pub(crate) struct Passage {
    pub enters: u8,
    pub leaves: u8,
}

impl Corner {
    /// A bit for each side that is a boundary.
    #[inline]
    pub fn sides(&self) -> u8 {
        let [a, b, c, d] = self.around;
        u8::from(d != a) << NORTH | u8::from(a != b) << WEST | u8::from(b != c) << SOUTH | u8::from(c != d) << EAST
    }

    /// Whether more than two boundaries meet here.
    #[inline]
    pub fn is_junction(&self) -> bool {
        let sides = self.sides();
        let without_one = sides & sides.wrapping_sub(1);
        without_one & without_one.wrapping_sub(1) != 0
    }

    /// Each region's way through the corner. One that has two opposite pixels passes twice, once around each.
    #[inline]
    pub fn each_passage(&self, mut visit: impl FnMut(usize, Passage)) {
        let sides = self.sides();
        let twice_around = sides | sides << 4;
        let mut rest = sides;
        while rest != 0 {
            let enters = rest.trailing_zeros() as u8;
            rest &= rest - 1;
            let region = self.around[usize::from(enters % 4)];
            if region != NONE {
                let leaves = (enters + 1 + (twice_around >> (enters + 1)).trailing_zeros() as u8) % 4;
                visit(region as usize, Passage { enters, leaves });
            }
        }
    }
}

/// How the frames are cut into bands of lines.
#[derive(Clone, Copy)]
pub(crate) struct Bands {
    pub height: u32,
    pub width: u32,
    /// The rows of pixels in a band.
    pub rows: u32,
    /// Whether a boundary has a corner wherever it crosses the end of a band, even if it goes straight on.
    pub cuts_boundaries: bool,
}

impl Bands {
    /// The bands of one frame.
    pub fn count(self) -> usize {
        self.height.div_ceil(self.rows) as usize
    }

    /// The band that has a line. The line between two bands is the earlier one's.
    pub fn of_line(self, y: u32) -> usize {
        (y.saturating_sub(1) / self.rows) as usize
    }

    pub fn ends_at(self, y: u32) -> bool {
        y == self.height || (y > 0 && y.is_multiple_of(self.rows))
    }
}

/// Takes the pixels of one frame after another, and finds their corners in raster order.
pub(crate) struct CornerFinder {
    bands: Bands,
    /// The rows on either side of the next line, with a pixel of the outside at both ends.
    above: Vec<u32>,
    below: Vec<u32>,
    /// How many pixels of `below` have come.
    filled: usize,
    y: u32,
    /// 1 for each point of the line that is a corner.
    marks: Vec<u8>,
}

impl CornerFinder {
    pub fn new(bands: Bands) -> Self {
        let width = bands.width as usize;
        let outside = vec![NONE; width + 2];
        let marks = vec![0; (width + 1).next_multiple_of(WORD)];
        Self { bands, above: outside.clone(), below: outside, filled: 0, y: 0, marks }
    }

    pub fn bytes(bands: Bands) -> u64 {
        (u64::from(bands.width) + WORD as u64) * (2 * size_of::<u32>() as u64 + 1)
    }

    /// Takes what the next line needs from the start of `pixels`, shows `visit` its corners, and returns its `y`. It is
    /// `None` once the pixels are used up.
    #[inline]
    pub fn next_line(&mut self, pixels: &mut &[u32], visit: impl FnMut(Corner)) -> Option<u32> {
        let width = self.bands.width as usize;
        let y = self.y;
        if y == self.bands.height {
            self.below.fill(NONE);
        } else {
            let (taken, rest) = pixels.split_at(pixels.len().min(width - self.filled));
            *pixels = rest;
            self.below[1 + self.filled..][..taken.len()].copy_from_slice(taken);
            self.filled += taken.len();
            if self.filled < width {
                return None;
            }
        }
        self.mark_corners();
        self.visit_marked(visit);
        std::mem::swap(&mut self.above, &mut self.below);
        self.filled = 0;
        self.y = if y == self.bands.height { 0 } else { y + 1 };
        Some(y)
    }

    fn mark_corners(&mut self) {
        let is_cut = self.bands.cuts_boundaries && self.bands.ends_at(self.y);
        let points = self.bands.width as usize + 1;
        let north_west = &self.above[..points];
        let north_east = &self.above[1..][..points];
        let south_west = &self.below[..points];
        let south_east = &self.below[1..][..points];
        for (x, mark) in self.marks[..points].iter_mut().enumerate() {
            let has_upright_side = (north_west[x] != north_east[x]) | (south_west[x] != south_east[x]);
            let has_level_side = (north_west[x] != south_west[x]) | (north_east[x] != south_east[x]);
            *mark = u8::from(has_upright_side & (has_level_side | is_cut));
        }
    }

    #[inline]
    fn visit_marked(&self, mut visit: impl FnMut(Corner)) {
        for (word, marks) in self.marks.as_chunks::<WORD>().0.iter().enumerate() {
            let mut bits = as_bits(marks);
            while bits != 0 {
                let x = word * WORD + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let around = [self.above[x], self.below[x], self.below[x + 1], self.above[x + 1]];
                visit(Corner { x: x as u32, y: self.y, around });
            }
        }
    }
}

/// Bytes of 0 and 1 as the bits of a word.
#[inline]
fn as_bits(marks: &[u8; WORD]) -> u64 {
    // The product has the low bit of each of eight bytes in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut bits = 0;
    for (index, &eight) in marks.as_chunks::<8>().0.iter().enumerate() {
        bits |= u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56 << (8 * index);
    }
    bits
}
