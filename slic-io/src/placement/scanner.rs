//! A NIfTI's two affines, from voxel indices to the scanner's coordinates.

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scanner {
    /// What the quaternion and the matrix each lead to, or 0 for one that is not in use.
    pub codes: [f64; 2],
    /// The last three terms of a rotation's unit quaternion, and then a translation.
    pub quaternion: [f64; 6],
    /// The sign of the third axis, and then the voxel size. The quaternion's affine scales by these.
    pub scales: [f64; 4],
    /// Three rows of four.
    pub matrix: [f64; 12],
    /// NIfTI's code for the unit of length.
    pub unit: u8,
    /// Whether the numbers came from NIfTI-2, and so need 64 bits.
    pub is_wide: bool,
}

impl Scanner {
    /// The code of a matrix that lines up with another file.
    pub(crate) const ALIGNED: f64 = 2.0;

    /// A matrix that only scales and shifts each axis.
    pub(crate) fn diagonal([i, j, k]: [f64; 3], [x, y, z]: [f64; 3]) -> [f64; 12] {
        [i, 0.0, 0.0, x, 0.0, j, 0.0, y, 0.0, 0.0, k, z]
    }

    /// The affines of a crop that starts at these indices.
    pub(crate) fn cropped(mut self, start: [f64; 3]) -> Self {
        if start == [0.0; 3] {
            return self;
        }
        if self.codes == [0.0; 2] {
            // Without an affine, viewers would centre the crop.
            self.codes[1] = Self::ALIGNED;
        }
        let dot = |row: &[f64], vector: [f64; 3]| row.iter().zip(vector).map(|(a, b)| a * b).sum::<f64>();
        self.matrix.chunks_exact_mut(4).for_each(|row| row[3] += dot(row, start));

        let ([b, c, d, ..], [sign, i, j, k]) = (self.quaternion, self.scales);
        let a = (1.0 - b * b - c * c - d * d).max(0.0).sqrt();
        let rotation = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
            [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
            [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ];
        let scaled = [i * start[0], j * start[1], k * start[2] * if sign < 0.0 { -1.0 } else { 1.0 }];
        self.quaternion[3..].iter_mut().zip(rotation).for_each(|(shift, row)| *shift += dot(&row, scaled));
        self
    }
}
