//! How stored numbers stand for values: a sign, a scale and an offset, and numbers that mean "missing".
//!
//! The engine knows one nodata value for an image. So several missing numbers are all read as the first, and where a
//! scale makes floats of the samples, as NaN.

use std::io;

use slic_host::DType;

use super::Opened;
use crate::scalar;

/// A stored number `n` stands for `n * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Line {
    pub scale: f64,
    pub offset: f64,
}

impl Line {
    pub(super) const IDENTITY: Self = Self { scale: 1.0, offset: 0.0 };

    /// A scale of zero, or a number that is not finite, counts as not given.
    pub(super) fn new(scale: Option<f64>, offset: Option<f64>) -> Self {
        let scale = scale.filter(|scale| scale.is_normal()).unwrap_or(1.0);
        Self { scale, offset: offset.filter(|offset| offset.is_finite()).unwrap_or(0.0) }
    }

    pub(super) fn at(self, stored: f64) -> f64 {
        stored * self.scale + self.offset
    }

    /// The narrowest type that holds the values of all stored numbers from `least` to `greatest`.
    pub(super) fn type_for(self, [least, greatest]: [f64; 2]) -> DType {
        let is_whole = self.scale.fract() == 0.0 && self.offset.fract() == 0.0;
        let holds = |dtype: &DType| {
            range_of(*dtype)
                .is_some_and(|[low, high]| [least, greatest].iter().all(|&end| (low..=high).contains(&self.at(end))))
        };
        [DType::I16, DType::I32].into_iter().filter(|_| is_whole).find(holds).unwrap_or(DType::F64)
    }
}

/// The least and the greatest value of a type of integers.
pub(super) fn range_of(dtype: DType) -> Option<[f64; 2]> {
    let count = 2_f64.powi(8 * dtype.size() as i32);
    match dtype {
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => Some([0.0, count - 1.0]),
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => Some([-count / 2.0, count / 2.0 - 1.0]),
        _ => None,
    }
}

/// The most missing numbers that are looked for.
const MAX_MISSING: usize = 64;

/// Each unsigned type, and the signed one of its size.
const SIGNS: [(DType, DType); 4] =
    [(DType::U8, DType::I8), (DType::U16, DType::I16), (DType::U32, DType::I32), (DType::U64, DType::I64)];

/// The values of an attribute.
pub(super) struct Numbers {
    pub values: Vec<f64>,
    pub are_floats: bool,
}

/// The attributes of an array in HDF5 or Zarr. One that cannot be read counts as absent.
pub(super) trait Attributes {
    fn numbers(&self, key: &str) -> Option<Numbers>;
    fn text(&self, key: &str) -> Option<String>;

    fn number(&self, key: &str) -> Option<f64> {
        self.numbers(key)?.values.first().copied()
    }
}

#[derive(Default)]
pub(super) struct Packing {
    /// Whether the integers are unsigned, where the file says so apart from their type.
    pub is_unsigned: Option<bool>,
    /// One for each channel or one for all. There are none if the numbers are the values.
    pub lines: Vec<Line>,
    /// The stored numbers that mean "missing".
    pub missing: Vec<f64>,
    /// The least and the greatest sample that is not missing.
    valid: Option<[f64; 2]>,
    /// Whether those two are floats, which beside packed integers are in the values' units.
    has_valid_floats: bool,
}

impl Packing {
    pub(super) fn new(lines: Vec<Line>, missing: Option<f64>) -> Self {
        Self { lines, missing: missing.into_iter().collect(), ..Self::default() }
    }

    /// By the conventions of CF and netCDF, of HDF-EOS and of NWB.
    pub(super) fn of(attributes: &impl Attributes) -> Self {
        let has = |key| attributes.number(key).is_some();
        let line = if has("ScaleFactor") {
            Line::new(attributes.number("ScaleFactor"), attributes.number("Offset"))
        } else if has("conversion") && attributes.text("unit").is_some() {
            Line::new(attributes.number("conversion"), attributes.number("offset"))
        } else {
            Line::new(attributes.number("scale_factor"), attributes.number("add_offset"))
        };
        let missing = ["_FillValue", "missing_value", "MissingValue", "nodata"].map(|key| attributes.numbers(key));
        let bounds = ["valid_range", "valid_min", "valid_max"].map(|key| attributes.numbers(key));
        let valid = match bounds.each_ref().map(|bound| bound.as_ref().map_or(&[][..], |bound| &bound.values)) {
            [&[least, greatest], ..] => Some([least, greatest]),
            [_, [], []] => None,
            [_, least, greatest] => {
                Some([*least.first().unwrap_or(&f64::NEG_INFINITY), *greatest.first().unwrap_or(&f64::INFINITY)])
            }
        };
        Self {
            is_unsigned: attributes.text("_Unsigned").map(|text| text.eq_ignore_ascii_case("true")),
            lines: vec![line],
            missing: missing.into_iter().flatten().flat_map(|numbers| numbers.values).take(MAX_MISSING).collect(),
            valid,
            has_valid_floats: bounds.iter().flatten().any(|bound| bound.are_floats),
        }
    }

    /// The image of the values, with its nodata.
    pub(super) fn apply(mut self, mut image: Opened) -> io::Result<Opened> {
        self.take_sign(&mut image.dtype);
        let stored = image.dtype;
        if self.lines.iter().all(|line| *line == Line::IDENTITY) {
            self.lines.clear();
        }
        let valid_is_unpacked = self.has_valid_floats && range_of(stored).is_some() && !self.lines.is_empty();
        let [least, greatest] = match self.valid.filter(|[least, greatest]| least <= greatest) {
            Some(valid) if valid_is_unpacked => valid,
            Some(valid) => valid.map(|bound| rounded(stored, bound)),
            None => [f64::NEG_INFINITY, f64::INFINITY],
        };
        let has_invalid = valid_is_unpacked || is_narrower([least, greatest], stored);
        if let Some([low, high]) = range_of(stored) {
            self.missing.retain(|number| number.fract() == 0.0 && (low..=high).contains(number));
        }
        let first_missing = self.missing.first().copied();
        let missing: Vec<_> = self.missing.iter().map(|&number| rounded(stored, number)).collect();
        let has_several = missing.iter().any(|number| number.total_cmp(&missing[0]).is_ne());
        let is_missing = move |number: f64, value: f64| {
            let checked = if valid_is_unpacked { value } else { number };
            missing.contains(&number) || checked < least || checked > greatest
        };

        if self.lines.is_empty() {
            image.facts.nodata = first_missing;
            if !(has_several || has_invalid) {
                return Ok(image);
            }
            let nodata = stand_in(&self.missing, [least, greatest], stored);
            image.facts.nodata = Some(nodata);
            let convert = move |number, _| if is_missing(number, number) { nodata } else { number };
            return image.converted(stored, None, convert);
        }

        image.facts.nodata = (first_missing.is_some() || has_invalid).then_some(f64::NAN);
        let channel_axis = image.channel_axis().filter(|_| self.lines.len() > 1);
        let lines = self.lines;
        // netCDF unpacks to the type of the scale, which is `f32` if that holds it.
        let is_single =
            |line: &Line| [line.scale, line.offset].iter().all(|&number| f64::from(number as f32) == number);
        let dtype = if (stored.size() <= 2 || stored == DType::F32) && lines.iter().all(is_single) {
            DType::F32
        } else {
            DType::F64
        };
        image.converted(dtype, channel_axis, move |number, channel| {
            let line = lines.get(channel).copied().unwrap_or(Line::IDENTITY);
            let value = match dtype {
                DType::F32 => f64::from(number as f32 * line.scale as f32 + line.offset as f32),
                _ => line.at(number),
            };
            if is_missing(number, value) { f64::NAN } else { value }
        })
    }

    /// Gives `dtype` the sign that the file says, and the missing and valid numbers the same bits in it.
    fn take_sign(&mut self, dtype: &mut DType) {
        let Some(is_unsigned) = self.is_unsigned else { return };
        let Some(&(unsigned, signed)) = SIGNS.iter().find(|(unsigned, signed)| [unsigned, signed].contains(&&*dtype))
        else {
            return;
        };
        let [stored, meant] =
            [*dtype, if is_unsigned { unsigned } else { signed }].map(|dtype| range_of(dtype).unwrap_or_default());
        for number in self.missing.iter_mut().chain(self.valid.iter_mut().flatten()) {
            if (stored[0]..=stored[1]).contains(number) && !(meant[0]..=meant[1]).contains(number) {
                *number += (meant[1] - meant[0] + 1.0).copysign(meant[0] - stored[0]);
            }
        }
        *dtype = if is_unsigned { unsigned } else { signed };
    }
}

/// A number as a sample of floats would hold it.
pub(super) fn rounded(dtype: DType, number: f64) -> f64 {
    if range_of(dtype).is_some() || dtype == DType::Bool {
        return number;
    }
    let bytes = &mut [0; 8][..dtype.size()];
    scalar::set(dtype, bytes, number);
    scalar::get(dtype, bytes)
}

/// Whether a sample of `dtype` can lie outside `valid`.
fn is_narrower([least, greatest]: [f64; 2], dtype: DType) -> bool {
    let [low, high] = range_of(dtype).unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    dtype != DType::Bool && (least > low || greatest < high)
}

/// The number that all missing samples are read as: the first that the file gives, or else one that is not valid.
fn stand_in(missing: &[f64], [least, _]: [f64; 2], dtype: DType) -> f64 {
    match (missing.first(), range_of(dtype)) {
        (Some(&first), _) => first,
        (None, Some([low, _])) if least > low => low,
        (None, Some([_, high])) => high,
        (None, None) => f64::NAN,
    }
}
