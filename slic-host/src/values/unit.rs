//! Units of length.

/// A unit of length. It parses from the spellings that files use, such as `um`, `µm` and `microns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LengthUnit {
    Picometre,
    Angstrom,
    Nanometre,
    Micrometre,
    Millimetre,
    Centimetre,
    Inch,
    Metre,
    Kilometre,
}

impl LengthUnit {
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase().replace("metre", "meter");
        // A word may be in the plural, but `ms` is no metres.
        let singular = name.strip_suffix('s').filter(|word| word.len() > 3).unwrap_or(&name);
        Some(match singular {
            "pm" | "picometer" => Self::Picometre,
            "å" | "angstrom" | "ångström" => Self::Angstrom,
            "nm" | "nanometer" => Self::Nanometre,
            "µm" | "μm" | "um" | "micron" | "micrometer" => Self::Micrometre,
            "mm" | "millimeter" => Self::Millimetre,
            "cm" | "centimeter" => Self::Centimetre,
            "in" | "inch" => Self::Inch,
            "m" | "meter" => Self::Metre,
            "km" | "kilometer" => Self::Kilometre,
            _ => return None,
        })
    }

    /// `pm`, `Å`, `nm`, `µm`, `mm`, `cm`, `inch`, `m` or `km`.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Picometre => "pm",
            Self::Angstrom => "Å",
            Self::Nanometre => "nm",
            Self::Micrometre => "µm",
            Self::Millimetre => "mm",
            Self::Centimetre => "cm",
            Self::Inch => "inch",
            Self::Metre => "m",
            Self::Kilometre => "km",
        }
    }

    /// Its length in micrometres.
    pub fn micrometres(self) -> f64 {
        match self {
            Self::Picometre => 1e-6,
            Self::Angstrom => 1e-4,
            Self::Nanometre => 1e-3,
            Self::Micrometre => 1.0,
            Self::Millimetre => 1e3,
            Self::Centimetre => 1e4,
            Self::Inch => 25_400.0,
            Self::Metre => 1e6,
            Self::Kilometre => 1e9,
        }
    }
}
