//! A GeoTIFF's tags, which tie its pixels to a map. Pairs are along columns and then along rows.

use serde::{Deserialize, Serialize};

use super::Affine;
use crate::grid::IndexMap;
use crate::tiff_tag::{GEO_NUMBERS, GEO_TEXT};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub text: String,
}

pub(super) const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
pub(super) const GEOGRAPHIC_SYSTEM: u16 = 2048;
pub(super) const ANGULAR_UNIT: u16 = 2054;
pub(super) const PROJECTED_SYSTEM: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
pub(super) const LINEAR_UNIT: u16 = 3076;
/// The keys from this one on are of heights.
const VERTICAL_SYSTEM: u16 = 4096;

// The values of the model type, and of the raster type.
pub(super) const PROJECTED: u16 = 1;
pub(super) const GEOGRAPHIC: u16 = 2;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
/// The code of a system that other keys spell out.
const USER_DEFINED: u16 = 32767;
/// What comes before well-known text in a citation.
pub(super) const CITED_TEXT: &str = "ESRI PE String = ";

/// The code in `EPSG:32633`, or the last one of well-known text if that is the whole system's.
fn epsg_in(system: &str) -> Option<u16> {
    let (_, after) = system.rsplit_once("EPSG")?;
    let code = after.strip_prefix(':').or_else(|| after.strip_suffix("]]").filter(|code| !code.contains(']')))?;
    code.trim_matches(['"', ',', ' ', ':']).parse().ok().filter(|&code| code < USER_DEFINED)
}

impl Map {
    pub(crate) fn is_placed(&self) -> bool {
        [&self.scale, &self.tiepoints, &self.matrix, &self.sensor].iter().any(|values| !values.is_empty())
    }

    /// The map in another coordinate system: well-known text, or a code such as `EPSG:32633`.
    pub(crate) fn with_system(mut self, system: &str) -> Self {
        let system = system.trim();
        let raster = [RASTER_TYPE, 0, 1, self.key(RASTER_TYPE).unwrap_or(PIXEL_IS_AREA)];
        self.numbers.clear();
        self.text.clear();
        let is_geographic = |code| system.starts_with("GEO") || (!system.contains('[') && (4000..5000).contains(&code));
        let cited = format!("{CITED_TEXT}{system}|");
        let entries = match (epsg_in(system), u16::try_from(cited.len())) {
            (Some(code), _) if is_geographic(code) => {
                vec![[MODEL_TYPE, 0, 1, GEOGRAPHIC], raster, [GEOGRAPHIC_SYSTEM, 0, 1, code]]
            }
            (Some(code), _) => vec![[MODEL_TYPE, 0, 1, PROJECTED], raster, [PROJECTED_SYSTEM, 0, 1, code]],
            // This is how GDAL and ArcGIS keep a system that has no code.
            (None, Ok(len)) if system.contains('[') => {
                self.text = cited;
                vec![[MODEL_TYPE, 0, 1, USER_DEFINED], raster, [PROJECTED_CITATION, GEO_TEXT, len, 0]]
            }
            _ => vec![raster],
        };
        self.keys = [&[[1, 1, 0, entries.len() as u16]], &entries[..]].concat().concat();
        self
    }

    /// The map with another affine of the pixels' centres.
    pub(crate) fn with_affine(mut self, affine: &Affine) -> Self {
        let corner = affine.position(&[-self.centre(); 2]);
        self.set_affine_of_positions(&Affine { origin: corner, ..affine.clone() });
        self
    }

    /// Each key's number, where its value is, how many values it has, and its value or their first index.
    fn entries(&self) -> impl Iterator<Item = [u16; 4]> {
        self.keys.as_chunks::<4>().0.iter().skip(1).copied()
    }

    /// The value of a key that is one short number.
    pub(super) fn key(&self, id: u16) -> Option<u16> {
        self.entries().find(|key| key[..2] == [id, 0]).map(|key| key[3])
    }

    /// The first value of a key that is a code or a real number.
    pub(super) fn number(&self, id: u16) -> Option<f64> {
        match self.entries().find(|key| key[0] == id)? {
            [_, 0, _, code] => (code != USER_DEFINED).then_some(code.into()),
            [_, GEO_NUMBERS, _, index] => self.numbers.get(usize::from(index)).copied(),
            _ => None,
        }
    }

    /// The values of a key that has several real numbers.
    pub(super) fn numbers_of(&self, id: u16) -> &[f64] {
        let Some([_, _, count, first]) = self.entries().find(|key| key[..2] == [id, GEO_NUMBERS]) else { return &[] };
        self.numbers.get(usize::from(first)..usize::from(first) + usize::from(count)).unwrap_or_default()
    }

    pub(super) fn epsg(&self) -> Option<u16> {
        let id = if self.key(MODEL_TYPE) == Some(GEOGRAPHIC) { GEOGRAPHIC_SYSTEM } else { PROJECTED_SYSTEM };
        self.key(id).filter(|&code| code != USER_DEFINED && code != 0)
    }

    /// Two systems differ if their codes do, or else any number that both give.
    pub(super) fn difference_in_system(&self, other: &Self) -> Option<String> {
        if let (Some(own), Some(other)) = (self.epsg(), other.epsg()) {
            return (own != other).then(|| format!("its coordinate system is EPSG:{own}, and not EPSG:{other}"));
        }
        let differs = |id: u16| {
            self.number(id).zip(other.number(id)).is_some_and(|(own, other)| (own - other).abs() > 1e-9 * own.abs())
        };
        let mut ids = self.entries().map(|key| key[0]).filter(|&id| id != RASTER_TYPE && id < VERTICAL_SYSTEM);
        ids.any(differs).then(|| "it has another coordinate system".into())
    }

    /// Where the first pixel's centre is in the tags' positions, which count from its corner or from its centre.
    fn centre(&self) -> f64 {
        if self.key(RASTER_TYPE) == Some(PIXEL_IS_POINT) { 0.0 } else { 0.5 }
    }

    /// The affine of the tags' positions. Rows run south whatever the sign of the scale, as GDAL has it.
    fn affine_of_positions(&self) -> Option<Affine> {
        let (origin, column, row) = match (&self.scale[..], &self.tiepoints[..], &self.matrix[..]) {
            (&[width, height, ..], &[i, j, _, x, y, ..], _) if width != 0.0 && height != 0.0 => {
                ([x - i * width, y + j * height.abs(), 0.0], [width, 0.0, 0.0], [0.0, -height.abs(), 0.0])
            }
            (_, _, &[a, b, _, x, c, d, _, y, ..]) => ([x, y, 0.0], [a, c, 0.0], [b, d, 0.0]),
            _ => return None,
        };
        Some(Affine { origin, steps: vec![column, row, [0.0, 0.0, 1.0]] })
    }

    pub(crate) fn affine(&self) -> Option<Affine> {
        let affine = self.affine_of_positions()?;
        Some(Affine { origin: affine.position(&[self.centre(); 2]), ..affine })
    }

    /// Replaces the scale, the tie points and the matrix by an affine of the tags' positions.
    fn set_affine_of_positions(&mut self, affine: &Affine) {
        let [x, y, _] = affine.origin;
        let ([a, c, _], [b, d, _]) = (affine.steps[0], affine.steps[1]);
        if (b, c) == (0.0, 0.0) && a > 0.0 && d < 0.0 {
            self.scale = vec![a, -d, self.scale.get(2).copied().unwrap_or(0.0)];
            self.tiepoints = vec![0.0, 0.0, 0.0, x, y, self.tiepoints.get(5).copied().unwrap_or(0.0)];
            self.matrix.clear();
        } else {
            self.scale.clear();
            self.tiepoints.clear();
            self.matrix = [[a, b, 0.0, x], [c, d, 0.0, y], [0.0; 4], [0.0, 0.0, 0.0, 1.0]].concat();
        }
    }

    pub(crate) fn pixel_size(&self) -> Option<[f64; 2]> {
        match (&self.scale[..], &self.matrix[..]) {
            ([x, y, ..], _) => Some([x.abs(), y.abs()]),
            (_, [a, b, _, _, c, d, ..]) => Some([a.hypot(*c), b.hypot(*d)]),
            _ => None,
        }
    }

    pub(crate) fn unit(&self) -> Option<&'static str> {
        if self.key(MODEL_TYPE) == Some(GEOGRAPHIC) {
            return matches!(self.key(ANGULAR_UNIT), None | Some(9102 | 9122)).then_some("degree");
        }
        match (self.key(LINEAR_UNIT), self.key(PROJECTED_SYSTEM)) {
            // The zones of UTM, and the web's Mercator, imply their unit.
            (Some(9001), _) | (None, Some(3857 | 32601..=32760)) => Some("m"),
            (Some(9002), _) => Some("foot"),
            (Some(9003), _) => Some("US survey foot"),
            _ => None,
        }
    }

    /// The tags of the new array of `map`, whose axes are its columns and its rows.
    pub(crate) fn mapped(&self, map: &IndexMap) -> Self {
        let mut mapped = self.clone();
        if *map == IndexMap::identity(2) {
            return mapped;
        }
        let mut of_positions = map.clone();
        for along in &mut of_positions.0 {
            along.start += self.centre() * (1.0 - along.stride);
        }
        if let Some(affine) = self.affine_of_positions() {
            mapped.set_affine_of_positions(&affine.mapped(&of_positions, 2));
        } else {
            let back = of_positions.inverse(2);
            for point in mapped.tiepoints.chunks_exact_mut(6) {
                let old = [point[0], point[1]];
                for (position, along) in point.iter_mut().zip(&back.0) {
                    *position = along.start + along.stride * along.axis.map_or(0.0, |axis| old[axis]);
                }
            }
            mapped.scale.iter_mut().zip(&map.0).for_each(|(size, along)| *size *= along.stride.abs());
        }
        let (columns, rows) = (map.0[0], map.0[1]);
        match &mut mapped.sensor[..] {
            // The model counts from pixels' centres.
            [_, _, row, column, _, _, _, row_scale, column_scale, ..] if columns.axis == Some(0) => {
                *column = (*column - columns.start) / columns.stride;
                *row = (*row - rows.start) / rows.stride;
                *column_scale /= columns.stride;
                *row_scale /= rows.stride;
            }
            _ => mapped.sensor.clear(),
        }
        mapped
    }
}
