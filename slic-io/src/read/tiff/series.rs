//! How a TIFF's pages make up an image, by the description that ImageJ, OME or tifffile gave the first.

use std::io;

use serde_json::Value;

use super::directory::Directory;
use super::ome;
use super::page::Form;
use crate::error::corrupt;
use crate::metadata::{axis_letters, text_entries};
use crate::{VoxelSize, tiff_tag as tag};

/// The distance between samples along an axis, and its unit.
pub(super) type Step = Option<(f64, Option<String>)>;

#[derive(Default)]
pub(super) struct Series {
    /// The letter and the length of each axis that runs over pages, slowest first.
    pub outer: Vec<(char, usize)>,
    /// The page of each plane in C order, if they are not simply the first pages.
    pub pages: Option<Vec<usize>>,
    /// The steps along Z, Y and X.
    pub steps: [Step; 3],
}

/// What the first page says of the whole file.
pub(super) struct Description {
    text: String,
    /// The steps along Y and X, by the resolution tags.
    steps: [Option<f64>; 2],
    in_centimetres: bool,
}

impl Description {
    pub(super) fn read(page: &Directory<'_>) -> io::Result<Self> {
        Ok(Self {
            text: page.text(tag::DESCRIPTION)?,
            steps: [tag::Y_RESOLUTION, tag::X_RESOLUTION].map(|tag| page.fraction(tag).map(f64::recip)),
            in_centimetres: page.number(tag::RESOLUTION_UNIT, 2)? == 3,
        })
    }

    /// Whether the samples are measurements, for which a colour map is only a way of display.
    pub(super) fn is_scientific(&self) -> bool {
        self.is_imagej() || ome::is_ome(&self.text)
    }

    /// The text entries of ImageJ's or tifffile's description.
    pub(super) fn attributes(&self) -> Vec<(String, String)> {
        if !self.is_imagej() {
            return text_entries(&serde_json::from_str(&self.text).unwrap_or_default());
        }
        let entries = self.text.lines().filter_map(|line| line.split_once('='));
        entries.map(|(key, value)| (key.to_owned(), unescaped(value))).collect()
    }

    fn is_imagej(&self) -> bool {
        self.text.starts_with("ImageJ=") || self.text.starts_with("SCIFIO=")
    }

    /// The series in a file of `count` pages. It has more planes than that only if they follow a single page.
    pub(super) fn series(&self, form: &Form, count: usize) -> io::Result<Series> {
        let described = if self.is_imagej() {
            self.imagej(count)?
        } else if ome::is_ome(&self.text) {
            ome::series(&self.text, form, count)?
        } else {
            self.shaped(form, count)
        };
        Ok(described.unwrap_or_else(|| Series {
            outer: [('Z', count)].into_iter().filter(|_| count > 1).collect(),
            pages: None,
            steps: self.tag_steps(),
        }))
    }

    /// Resolution in inches is nearly always a default for printing, so only centimetres count.
    fn tag_steps(&self) -> [Step; 3] {
        let [y, x] = self.steps.map(|step| Some((step.filter(|_| self.in_centimetres)?, Some("cm".into()))));
        [None, y, x]
    }

    fn imagej(&self, count: usize) -> io::Result<Option<Series>> {
        let value =
            |key: &str| self.text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).map(str::trim);
        let number = |key| value(key).and_then(|text| text.parse::<usize>().ok());
        let axes = [('T', "frames"), ('Z', "slices"), ('C', "channels")];
        let mut outer = axes.map(|(letter, key)| (letter, number(key).unwrap_or(1))).to_vec();
        let product = planes(&outer);
        let images = number("images").unwrap_or(product);
        if images < count {
            return Ok(None);
        }
        if images > count && count > 1 {
            return Err(missing_pages(images, count));
        }
        if images != product {
            outer = vec![('Z', images)];
        }
        outer.retain(|&(_, len)| len > 1);

        let spacing = value("spacing").and_then(|text| text.parse::<f64>().ok()).map(f64::abs);
        let unit = |key| value(key).or(value("unit")).filter(|unit| !unit.starts_with("pixel")).map(str::to_owned);
        let mut steps = self.tag_steps();
        // ImageJ leaves out a spacing of 1, and the resolution of an image that has no unit.
        if unit("unit").is_some() || spacing.is_some() {
            let all = [(spacing, "zunit"), (self.steps[0], "yunit"), (self.steps[1], "unit")];
            steps = all.map(|(step, key)| Some((step.unwrap_or(1.0), unit(key))));
        }
        Ok(Some(Series { outer, pages: None, steps }))
    }

    /// tifffile's description is a JSON object with the shape of the array that was saved.
    fn shaped(&self, form: &Form, count: usize) -> Option<Series> {
        let json: Value = serde_json::from_str(&self.text).ok()?;
        let shape = json["shape"].as_array()?.iter().map(|len| usize::try_from(len.as_u64()?).ok());
        let shape: Vec<_> = shape.collect::<Option<_>>()?;
        let [planes_in_page, height, width, interleaved] = form.shape;
        let has_samples = planes_in_page * interleaved > 1 || form.has_alpha;
        // Find the rows and columns among the last axes; what comes before them and their samples runs over pages.
        let at = shape.windows(2).rposition(|pair| pair == [height, width]);
        let rank = match shape.len().checked_sub(3) {
            // A palette has samples in the page and none in the shape.
            Some(rank) if has_samples && (shape[rank..rank + 2] == [height, width] || interleaved == 1) => rank,
            _ => at?,
        };
        let mut letters = axis_letters(json["axes"].as_str().unwrap_or_default().split_inclusive(|_| true));
        if letters.len() != shape.len() {
            letters = "Q".repeat(shape.len());
        }
        let mut outer: Vec<_> = letters.chars().zip(shape[..rank].iter().copied()).collect();
        if let [(letter @ 'Q', _)] = outer.as_mut_slice() {
            *letter = 'Z';
        }
        let mut steps = self.tag_steps();
        if let Some(size) = VoxelSize::from_json(&json) {
            let given = size.lengths().iter().rev().map(|&len| Some((len, size.unit().map(str::to_owned))));
            steps.iter_mut().rev().zip(given).for_each(|(step, given)| *step = given);
        }
        let fits = planes(&outer) == count || (count == 1 && json["truncated"] == true);
        fits.then_some(Series { outer, pages: None, steps })
    }
}

/// Undoes the escapes, such as `\u00C5`, that ImageJ has for characters beyond ASCII.
fn unescaped(text: &str) -> String {
    let mut parts = text.split("\\u");
    let mut units: Vec<_> = parts.next().unwrap_or_default().encode_utf16().collect();
    for part in parts {
        match part.split_at_checked(4).and_then(|(code, rest)| Some((u16::from_str_radix(code, 16).ok()?, rest))) {
            Some((unit, rest)) => units.extend([unit].into_iter().chain(rest.encode_utf16())),
            None => units.extend("\\u".encode_utf16().chain(part.encode_utf16())),
        }
    }
    String::from_utf16_lossy(&units)
}

/// The number of planes over `outer`, or `usize::MAX` if that is more.
pub(super) fn planes(outer: &[(char, usize)]) -> usize {
    outer.iter().fold(1, |product, &(_, len)| product.saturating_mul(len))
}

pub(super) fn missing_pages(claimed: usize, found: usize) -> io::Error {
    corrupt(format!("the file is truncated: its description claims {claimed} pages and it has {found}"))
}
