//! Numbers as people and programs spell them.

use std::fmt;
use std::str::FromStr;

use super::Number;
use crate::error::{Error, Result};
use crate::values::deserialize_by_text;

/// What R, pandas, spreadsheets and databases write in a cell with no value.
const MISSING: [&str; 7] = ["", "na", "n/a", "#n/a", "null", "none", "-"];

deserialize_by_text!(Value, DecimalMark);

/// A number to paint. Whole numbers are exact, however they were spelled.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// A whole number from 0.
    Whole(u64),
    /// A whole number below 0.
    Negative(i64),
    /// Any other number, or NaN.
    Real(f64),
}

impl Value {
    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if fraction.bytes().all(|digit| digit == b'0') {
            if let Ok(whole) = whole.parse() {
                return Some(Self::Whole(whole));
            }
            if let Ok(negative) = whole.parse() {
                return Some(Self::Negative(negative));
            }
        }
        Some(match text.parse::<f64>().ok()? {
            // Beyond this a float has lost digits, and only seems whole.
            real if real.fract() != 0.0 || real.abs() > 2f64.powi(53) => Self::Real(real),
            real if real < 0.0 => Self::Negative(real as i64),
            real => Self::Whole(real as u64),
        })
    }

    pub(crate) fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(whole.into()),
            Self::Negative(whole) => Some(whole.into()),
            Self::Real(_) => None,
        }
    }

    pub(crate) fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Negative(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }
}

/// NaN equals itself here.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.whole() == other.whole()
            && (self.real() == other.real() || (self.real().is_nan() && other.real().is_nan()))
    }
}

impl FromStr for Value {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| Error::option("expected a number, or nan"))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.whole() {
            Some(whole) => whole.fmt(f),
            None => Number(self.real()).fmt(f),
        }
    }
}

/// What parts a table's whole numbers from their fractions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// As in `1.5`.
    Point,
    /// As in `1,5`.
    Comma,
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(Error::option("expected point or comma")),
        }
    }
}

/// What a cell may mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell {
    Missing,
    /// It has one meaning, and may show the table's decimal mark.
    Clear(Value, Option<DecimalMark>),
    /// Such as `1,234`: what it means with a decimal point, and with a decimal comma.
    Either(Value, Value),
}

impl Cell {
    /// `None` for text that is no number.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if let Ok(whole) = text.parse() {
            return Some(Self::Clear(Value::Whole(whole), None));
        }
        // A point that is not followed by three digits groups nothing. Most numbers are so, and need no second reading.
        let has_a_clear_point = text.split_once('.').is_some_and(|(_, fraction)| fraction.len() != 3);
        if let Some(value) = Value::parse(text).filter(|_| has_a_clear_point && !text.contains(['e', 'E'])) {
            return Some(Self::Clear(value, Some(DecimalMark::Point)));
        }
        let text = text.to_lowercase();
        let text = match text.as_str() {
            text if MISSING.contains(&text) => return Some(Self::Missing),
            "true" => "1",
            "false" => "0",
            text => text,
        };
        let percent = text.strip_suffix('%').map(|text| format!("{}e-2", text.trim_end()));
        let text = percent.as_deref().unwrap_or(text);
        Some(match (read(text, '.', ','), read(text, ',', '.')) {
            (Some(point), Some(comma)) if point == comma => Self::Clear(point, None),
            (Some(point), Some(comma)) => Self::Either(point, comma),
            (Some(point), None) => Self::Clear(point, Some(DecimalMark::Point)),
            (None, comma) => Self::Clear(comma?, Some(DecimalMark::Comma)),
        })
    }
}

/// The number, if `mark` is the decimal mark, and `other`, spaces or apostrophes may group the thousands.
fn read(text: &str, mark: char, other: char) -> Option<Value> {
    let (whole, rest) = text.split_at(text.find([mark, 'e']).unwrap_or(text.len()));
    let groups: Vec<_> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
    let first = groups[0].trim_start_matches(['-', '+']);
    let is_grouped =
        (1..=3).contains(&first.len()) && !first.starts_with('0') && groups[1..].iter().all(|group| group.len() == 3);
    if (groups.len() > 1 && !is_grouped) || rest.contains(other) {
        return None;
    }
    Value::parse(&(groups.concat() + &rest.replace(mark, ".")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        use DecimalMark::{Comma, Point};
        let clear = [
            ("7", "7", None),
            (" -7 ", "-7", None),
            ("1e+05", "100000", None),
            ("18446744073709551615.0", "18446744073709551615", Some(Point)),
            ("TRUE", "1", None),
            ("NaN", "nan", None),
            ("-Inf", "-inf", None),
            ("0,125", "0.125", Some(Comma)),
            ("1234,567", "1234.567", Some(Comma)),
            ("1,5E-3", "0.0015", Some(Comma)),
            ("1.234,5", "1234.5", Some(Comma)),
            ("1,234,567", "1234567", Some(Point)),
            ("12\u{a0}345", "12345", None),
            ("12.5 %", "0.125", Some(Point)),
        ];
        for (text, value, mark) in clear {
            assert_eq!(Cell::parse(text), Some(Cell::Clear(value.parse().unwrap(), mark)), "{text}");
        }
        assert_eq!(Cell::parse("-1,250"), Some(Cell::Either(Value::Negative(-1250), Value::Real(-1.25))));
        assert_eq!(Cell::parse("#N/A"), Some(Cell::Missing));
        for text in ["pore", "1,2,3", "1.2.3", "1 2", "01/02/2024", ".", "#DIV/0!", "2-Jan"] {
            assert_eq!(Cell::parse(text), None, "{text}");
        }
    }
}
