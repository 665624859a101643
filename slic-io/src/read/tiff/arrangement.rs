//! How the pages of one series make up an image, by what the first of them says.

use std::io;

use slic_host::Message;

use super::dialects::ScanImage;
use super::directory::Directory;
use super::page::Form;
use super::{imagej, shaped};
use crate::axes::lettered;
use crate::error::corrupt;
use crate::read::packing::Line;
use crate::{NamedAxis, tiff_tag as tag};

#[derive(Clone)]
pub(super) struct Arrangement {
    /// Each axis that runs over pages, slowest first, with its length.
    pub outer: Vec<(NamedAxis, usize)>,
    /// The axes of a page's rows, columns and samples.
    pub rows: NamedAxis,
    pub columns: NamedAxis,
    pub samples: NamedAxis,
    /// Whether the description counts all the samples as channels, whatever the tags say of colour and alpha.
    pub has_no_alpha: bool,
    /// Whether channels that are stored as pages were the last axis of the array that was saved.
    pub channels_last: bool,
    /// How ImageJ turns the stored numbers into values.
    pub calibration: Line,
    pub channel_names: Vec<String>,
    pub attributes: Vec<(String, String)>,
    pub notes: Vec<Message>,
}

impl Arrangement {
    /// A plain stack of `count` slices, with the pixel size of the resolution tags.
    pub(super) fn plain(page: &Directory<'_>, count: usize) -> io::Result<Self> {
        // Resolution in inches is nearly always a default for printing, so only centimetres count.
        let in_centimetres = page.number(tag::RESOLUTION_UNIT, 2)? == 3;
        let [rows, columns] = [("y", tag::Y_RESOLUTION), ("x", tag::X_RESOLUTION)].map(|(name, tag)| {
            let step = page.fraction(tag).filter(|_| in_centimetres).map_or(0.0, f64::recip);
            NamedAxis::new(name).with_step(step, Some("cm"))
        });
        Ok(Self {
            outer: [(NamedAxis::new("z"), count)].into_iter().filter(|_| count > 1).collect(),
            rows,
            columns,
            samples: NamedAxis::new("c"),
            has_no_alpha: false,
            channels_last: false,
            calibration: Line::IDENTITY,
            channel_names: Vec::new(),
            attributes: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// The arrangement of `count` pages. It has more planes than that only if they follow a single page.
    pub(super) fn read(page: &Directory<'_>, form: &Form, count: usize) -> io::Result<Self> {
        let (text, mut plain) = (page.text(tag::DESCRIPTION)?, Self::plain(page, count)?);
        if imagej::is_imagej(&text) {
            return imagej::arrange(&text, page, count, plain);
        }
        if let Some(shaped) = shaped::arrange(&text, form, count, plain.clone()) {
            return Ok(shaped);
        }
        if let Some(step) = aperio_step(&text) {
            plain.set_pixel_size([step; 2], Some("µm"));
        }
        if text.contains(super::AKOYA_MARK) {
            plain.outer = outer_axes("C", [count]);
        }
        if let Some(ScanImage { channels, .. }) = ScanImage::of(page, &text)? {
            if !count.is_multiple_of(channels) {
                return Err(missing_pages(count.next_multiple_of(channels), count));
            }
            plain.outer = outer_axes("TC", [count / channels, channels]);
        }
        // MetaMorph's STK has one directory, with an entry in this tag for each plane.
        if let Some(planes) = page.entry(tag::STK_PLANES).filter(|planes| count == 1 && planes.count > 1) {
            plain.outer = vec![(NamedAxis::new("z"), planes.count as usize)];
        }
        plain.take_lsm_info(&page.bytes(tag::LSM_INFO, 64)?, count);
        Ok(plain)
    }

    /// Sets the steps along columns and along rows.
    pub(super) fn set_pixel_size(&mut self, [width, height]: [f64; 2], unit: Option<&str>) {
        self.columns = self.columns.clone().with_step(width, unit);
        self.rows = self.rows.clone().with_step(height, unit);
    }

    /// Zeiss's LSM has its counts of slices and of time points at bytes 16 and 24, and its voxel size in metres at 40.
    fn take_lsm_info(&mut self, info: &[u8], count: usize) {
        let Some(info) = info.first_chunk::<64>() else { return };
        let [depth, times] = [4, 6].map(|word| u32::from_le_bytes(info.as_chunks().0[word]) as usize);
        let [x, y, z] = [5, 6, 7].map(|word| f64::from_le_bytes(info.as_chunks().0[word]) * 1e6);
        let positions = count.checked_div(depth.saturating_mul(times)).unwrap_or(0);
        let axes = [NamedAxis::new("position"), NamedAxis::new("t"), NamedAxis::new("z").with_step(z, Some("µm"))];
        let outer: Vec<_> = axes.into_iter().zip([positions, times, depth]).filter(|(_, len)| *len != 1).collect();
        if planes(&outer) == count {
            self.outer = outer;
            self.set_pixel_size([x, y], Some("µm"));
        }
    }
}

/// The micrometres in a pixel of an Aperio slide.
fn aperio_step(text: &str) -> Option<f64> {
    let mut fields = text.strip_prefix("Aperio")?.split('|').filter_map(|field| field.split_once('='));
    fields.find(|(key, _)| key.trim() == "MPP")?.1.trim().parse().ok()
}

/// The axes with these letters and lengths, less those of length 1.
pub(super) fn outer_axes(letters: &str, lengths: impl IntoIterator<Item = usize>) -> Vec<(NamedAxis, usize)> {
    lettered(letters).into_iter().zip(lengths).filter(|&(_, len)| len > 1).collect()
}

/// The number of planes over `outer`, or `usize::MAX` if that is more.
pub(super) fn planes(outer: &[(NamedAxis, usize)]) -> usize {
    outer.iter().fold(1, |product, &(_, len)| product.saturating_mul(len))
}

pub(super) fn missing_pages(claimed: usize, found: usize) -> io::Error {
    corrupt(format!("the file is truncated: its description claims {claimed} pages and it has {found}"))
}
