//! Where the boundaries lie in one plane of labels, at two bits a pixel.

const BOUNDARY: u8 = 1;
const OUTSIDE: u8 = 2;

/// Built a row at a time. A pixel is on a boundary if its label differs from that to its left or above it.
pub struct Marks {
    pub height: usize,
    pub width: usize,
    outside: Option<u32>,
    bits: Vec<u8>,
    /// The last label seen in each column.
    above: Vec<u32>,
    len: usize,
}

impl Marks {
    /// `outside` is the label of masked pixels.
    pub fn new(height: usize, width: usize, outside: Option<u32>) -> Self {
        Self { height, width, outside, bits: Vec::new(), above: Vec::new(), len: 0 }
    }

    pub fn memory(&self) -> usize {
        self.height * self.width / 4 + 4 * self.width
    }

    /// Appends the next label in raster order.
    pub fn push(&mut self, label: u32) {
        if self.len == 0 {
            (self.bits, self.above) = (vec![0; (self.height * self.width).div_ceil(4)], vec![0; self.width]);
        }
        let x = self.len % self.width;
        let differs = (x > 0 && self.above[x - 1] != label) || (self.len >= self.width && self.above[x] != label);
        let marks = u8::from(differs) * BOUNDARY + u8::from(self.outside == Some(label)) * OUTSIDE;
        self.bits[self.len / 4] |= marks << (self.len % 4 * 2);
        self.above[x] = label;
        self.len += 1;
    }

    pub fn is_boundary(&self, y: usize, x: usize) -> bool {
        self.at(y, x) & BOUNDARY != 0
    }

    pub fn is_outside(&self, y: usize, x: usize) -> bool {
        self.at(y, x) & OUTSIDE != 0
    }

    fn at(&self, y: usize, x: usize) -> u8 {
        let index = y * self.width + x;
        self.bits[index / 4] >> (index % 4 * 2)
    }
}
