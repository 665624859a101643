//! A map's coordinate system in the terms of other formats: a code, or well-known text made from a GeoTIFF's keys.

use std::fmt::{self, Write};

use super::map::{
    ANGULAR_UNIT, CITED_TEXT, GEOGRAPHIC, GEOGRAPHIC_SYSTEM, LINEAR_UNIT, MODEL_TYPE, Map, PROJECTED, PROJECTED_SYSTEM,
};

/// A coordinate reference system. It displays as `EPSG:32633` or as its text, which GDAL and PROJ both take.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CoordinateSystem {
    /// One that has a code.
    Epsg(u16),
    /// One that is spelled out, as well-known text.
    Text(String),
}

impl fmt::Display for CoordinateSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Epsg(code) => write!(f, "EPSG:{code}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

const DATUM: u16 = 2050;
const MAJOR_RADIUS: u16 = 2057;
const MINOR_RADIUS: u16 = 2058;
const INVERSE_FLATTENING: u16 = 2059;
const PRIME_MERIDIAN_LONGITUDE: u16 = 2061;
const SHIFT_TO_WGS84: u16 = 2062;
const PROJECTION: u16 = 3074;
const METHOD: u16 = 3075;
const LINEAR_UNIT_METRES: u16 = 3077;

/// A datum's code is that of its geographic system and this.
const DATUM_CODES: f64 = 2000.0;
/// The names by which PROJ knows the commonest datums, after the codes of their geographic systems.
const DATUM_NAMES: [(f64, &str); 5] = [
    (4326.0, "WGS_1984"),
    (4269.0, "North_American_Datum_1983"),
    (4267.0, "North_American_Datum_1927"),
    (4258.0, "European_Terrestrial_Reference_System_1989"),
    (4283.0, "Geocentric_Datum_of_Australia_1994"),
];

/// A projection's parameter: its name, the keys that writers put it under, and its default.
type Parameter = (&'static str, &'static [u16], f64);

const LATITUDES: &[u16] = &[3081, 3085, 3089];
const LONGITUDES: &[u16] = &[3095, 3080, 3084, 3088];
const ORIGIN: Parameter = ("latitude_of_origin", LATITUDES, 0.0);
const MERIDIAN: Parameter = ("central_meridian", LONGITUDES, 0.0);
const CENTRE_LATITUDE: Parameter = ("latitude_of_center", LATITUDES, 0.0);
const CENTRE_LONGITUDE: Parameter = ("longitude_of_center", LONGITUDES, 0.0);
const SCALE: Parameter = ("scale_factor", &[3092, 3093], 1.0);
const PARALLEL: Parameter = ("standard_parallel_1", &[3078], 0.0);
const SECOND_PARALLEL: Parameter = ("standard_parallel_2", &[3079], 0.0);
const EASTING: Parameter = ("false_easting", &[3082, 3086, 3090], 0.0);
const NORTHING: Parameter = ("false_northing", &[3083, 3087, 3091], 0.0);

impl Map {
    /// The coordinate system, unless the map has none or it cannot be put into words.
    pub(crate) fn system(&self) -> Option<CoordinateSystem> {
        if let Some(code) = self.epsg() {
            return Some(CoordinateSystem::Epsg(code));
        }
        let cited = self.text.split_once(CITED_TEXT).and_then(|(_, text)| text.split('|').next());
        let text = match (cited, self.key(MODEL_TYPE)) {
            (Some(text), _) => text.to_owned(),
            (None, Some(GEOGRAPHIC)) => self.geographic_text()?,
            (None, Some(PROJECTED)) => self.projected_text()?,
            (None, _) => return None,
        };
        Some(CoordinateSystem::Text(text))
    }

    /// Whether the keys say anything of a coordinate system.
    pub(crate) fn names_a_system(&self) -> bool {
        [GEOGRAPHIC_SYSTEM, PROJECTED_SYSTEM, METHOD].into_iter().any(|id| self.key(id).is_some())
    }

    fn geographic_text(&self) -> Option<String> {
        let is_in_degrees = matches!(self.key(ANGULAR_UNIT), None | Some(9102 | 9122));
        if !is_in_degrees || self.number(PRIME_MERIDIAN_LONGITUDE).is_some_and(|longitude| longitude != 0.0) {
            return None;
        }
        let code = self.number(GEOGRAPHIC_SYSTEM).or(self.number(DATUM).map(|datum| datum - DATUM_CODES));
        let of_wgs84 = |value: f64| (code == Some(4326.0)).then_some(value);
        let major = self.number(MAJOR_RADIUS).or(of_wgs84(6_378_137.0))?;
        let by_minor =
            self.number(MINOR_RADIUS).map(|minor| if minor == major { 0.0 } else { major / (major - minor) });
        let inverse_flattening = self.number(INVERSE_FLATTENING).or(by_minor).or(of_wgs84(298.257_223_563))?;

        let name = DATUM_NAMES.iter().find(|(known, _)| Some(*known) == code).map_or("unknown", |(_, name)| name);
        let mut datum = format!(r#""{name}",SPHEROID["unknown",{major},{inverse_flattening}]"#);
        if let shift @ [_, _, _, ..] = self.numbers_of(SHIFT_TO_WGS84) {
            let terms: Vec<_> = shift.iter().chain(&[0.0; 4]).take(7).map(f64::to_string).collect();
            write!(datum, ",TOWGS84[{}]", terms.join(",")).ok()?;
        }
        let authority =
            |code: Option<f64>| code.map_or(String::new(), |code| format!(r#",AUTHORITY["EPSG","{code}"]"#));
        datum += &authority(code.map(|code| code + DATUM_CODES));
        let angles = r#"PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]"#;
        Some(format!(r#"GEOGCS["unknown",DATUM[{datum}],{angles}{}]"#, authority(code)))
    }

    fn projected_text(&self) -> Option<String> {
        let (unit, metres) = match self.key(LINEAR_UNIT) {
            None | Some(9001) => ("metre", 1.0),
            Some(9002) => ("foot", 0.3048),
            Some(9003) => ("US survey foot", 1200.0 / 3937.0),
            Some(9036) => ("kilometre", 1000.0),
            Some(_) => ("unknown", self.number(LINEAR_UNIT_METRES)?),
        };
        let (method, parameters) = self.utm_zone(metres).or_else(|| self.spelled_projection())?;
        let mut text = format!(r#"PROJCS["unknown",{},PROJECTION["{method}"]"#, self.geographic_text()?);
        for (name, value) in parameters {
            write!(text, r#",PARAMETER["{name}",{value}]"#).ok()?;
        }
        Some(format!(r#"{text},UNIT["{unit}",{metres}]]"#))
    }

    /// A zone of UTM has a code of its own, whatever the datum. `metres` is the length of the map's unit.
    fn utm_zone(&self, metres: f64) -> Option<(&'static str, Vec<(&'static str, f64)>)> {
        let (zone, northing) = match self.key(PROJECTION)? {
            code @ 16001..=16060 => (code - 16000, 0.0),
            code @ 16101..=16160 => (code - 16100, 10_000_000.0),
            _ => return None,
        };
        let values = [0.0, f64::from(zone) * 6.0 - 183.0, 0.9996, 500_000.0 / metres, northing / metres];
        let names = [ORIGIN, MERIDIAN, SCALE, EASTING, NORTHING].map(|(name, ..)| name);
        Some(("Transverse_Mercator", names.into_iter().zip(values).collect()))
    }

    /// The name of the projection's method, and its parameters.
    fn spelled_projection(&self) -> Option<(&'static str, Vec<(&'static str, f64)>)> {
        let given = |(_, keys, _): &Parameter| keys.iter().find_map(|&key| self.number(key));
        let (method, parameters): (_, &[Parameter]) = match self.key(METHOD)? {
            1 => ("Transverse_Mercator", &[ORIGIN, MERIDIAN, SCALE]),
            7 if given(&PARALLEL).is_some() => ("Mercator_2SP", &[PARALLEL, MERIDIAN]),
            7 => ("Mercator_1SP", &[MERIDIAN, SCALE]),
            8 => ("Lambert_Conformal_Conic_2SP", &[ORIGIN, MERIDIAN, PARALLEL, SECOND_PARALLEL]),
            9 => ("Lambert_Conformal_Conic_1SP", &[ORIGIN, MERIDIAN, SCALE]),
            10 => ("Lambert_Azimuthal_Equal_Area", &[CENTRE_LATITUDE, CENTRE_LONGITUDE]),
            11 => ("Albers_Conic_Equal_Area", &[CENTRE_LATITUDE, CENTRE_LONGITUDE, PARALLEL, SECOND_PARALLEL]),
            12 => ("Azimuthal_Equidistant", &[CENTRE_LATITUDE, CENTRE_LONGITUDE]),
            13 => ("Equidistant_Conic", &[CENTRE_LATITUDE, CENTRE_LONGITUDE, PARALLEL, SECOND_PARALLEL]),
            14 => ("Stereographic", &[ORIGIN, MERIDIAN, SCALE]),
            15 => ("Polar_Stereographic", &[ORIGIN, MERIDIAN, SCALE]),
            16 => ("Oblique_Stereographic", &[ORIGIN, MERIDIAN, SCALE]),
            17 => ("Equirectangular", &[ORIGIN, MERIDIAN, PARALLEL]),
            18 => ("Cassini_Soldner", &[ORIGIN, MERIDIAN]),
            21 => ("Orthographic", &[ORIGIN, MERIDIAN]),
            22 => ("Polyconic", &[ORIGIN, MERIDIAN]),
            23 => ("Robinson", &[CENTRE_LONGITUDE]),
            24 => ("Sinusoidal", &[CENTRE_LONGITUDE]),
            28 => ("Cylindrical_Equal_Area", &[PARALLEL, MERIDIAN]),
            _ => return None,
        };
        let all = parameters.iter().chain([&EASTING, &NORTHING]);
        Some((method, all.map(|parameter| (parameter.0, given(parameter).unwrap_or(parameter.2))).collect()))
    }
}
