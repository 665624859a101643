//! A GeoTIFF's tags, which tie its pixels to a map. Pairs are along columns and then along rows.

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Map {
    /// A pixel's size along X, Y and Z, if the image is upright on the map.
    pub scale: Vec<f64>,
    /// Six numbers for each point: I, J and K in the image, and X, Y and Z on the map.
    pub tiepoints: Vec<f64>,
    /// Four rows of four, if the image is turned or sheared.
    pub matrix: Vec<f64>,
    /// The rational polynomials of a satellite's sensor.
    pub sensor: Vec<f64>,
    /// The coordinate system: a directory of keys, and the numbers and the text that they refer to.
    pub keys: Vec<u16>,
    pub numbers: Vec<f64>,
    pub text: Vec<u8>,
}

const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const ANGULAR_UNIT: u16 = 2054;
const PROJECTION: u16 = 3072;
const LINEAR_UNIT: u16 = 3076;

impl Map {
    /// The value of a key that is one short number.
    fn key(&self, id: u16) -> Option<u16> {
        self.keys.as_chunks::<4>().0.iter().skip(1).find(|key| key[..2] == [id, 0]).map(|key| key[3])
    }

    pub(crate) fn pixel_size(&self) -> Option<[f64; 2]> {
        match (&self.scale[..], &self.matrix[..]) {
            ([x, y, ..], _) => Some([x.abs(), y.abs()]),
            (_, [a, b, _, _, c, d, ..]) => Some([a.hypot(*c), b.hypot(*d)]),
            _ => None,
        }
    }

    pub(crate) fn unit(&self) -> Option<&'static str> {
        if self.key(MODEL_TYPE) == Some(2) {
            return matches!(self.key(ANGULAR_UNIT), None | Some(9102 | 9122)).then_some("degree");
        }
        match (self.key(LINEAR_UNIT), self.key(PROJECTION)) {
            // The zones of UTM, and the web's Mercator, imply their unit.
            (Some(9001), _) | (None, Some(3857 | 32601..=32760)) => Some("m"),
            (Some(9002), _) => Some("foot"),
            (Some(9003), _) => Some("US survey foot"),
            _ => None,
        }
    }

    /// The tags of an image that starts at pixel `start` of this one, and whose pixels are `factor` times as large.
    pub(crate) fn resampled(mut self, start: [f64; 2], factor: [f64; 2]) -> Self {
        // A position `p` in the new image is `p * factor + shift` in the old. Positions count from the first pixel's
        // corner, or from its centre.
        let from_centre = [0, 1].map(|axis| start[axis] + (factor[axis] - 1.0) / 2.0);
        let shift = if self.key(RASTER_TYPE) == Some(2) { from_centre } else { start };
        if let ([width, height, ..], [i, j, _, x, y, _]) = (&mut self.scale[..], &mut self.tiepoints[..]) {
            (*x, *y) = (*x + (shift[0] - *i) * *width, *y - (shift[1] - *j) * *height);
            (*i, *j) = (0.0, 0.0);
        } else {
            for point in self.tiepoints.chunks_exact_mut(6) {
                (0..2).for_each(|axis| point[axis] = (point[axis] - shift[axis]) / factor[axis]);
            }
        }
        self.scale.iter_mut().zip(factor).for_each(|(size, factor)| *size *= factor);
        for [i, j, _, origin] in self.matrix.as_chunks_mut().0.iter_mut().take(3) {
            *origin += *i * shift[0] + *j * shift[1];
            (*i, *j) = (*i * factor[0], *j * factor[1]);
        }
        if let [_, _, row, column, _, _, _, rows, columns, ..] = &mut self.sensor[..] {
            (*column, *row) = ((*column - from_centre[0]) / factor[0], (*row - from_centre[1]) / factor[1]);
            (*columns, *rows) = (*columns / factor[0], *rows / factor[1]);
        }
        self
    }
}
