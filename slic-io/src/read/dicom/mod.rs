//! Reads DICOM: one file, a multi-frame file, or the files below a folder, whatever their names.
//!
//! `header` takes the few elements that are needed from each file, `series` sorts their frames into volumes, and
//! `frames` decodes those. No element that could identify a patient is ever read, so none can reach an output or a message.

mod encoding;
mod folder;
mod fragments;
mod frames;
mod geometry;
mod header;
mod jpeg;
mod series;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use header::Header;
use rayon::prelude::*;
use series::Series;
use slic_host::{Remedy, message};

use super::{Choice, Opened};
use crate::OpenOptions;
use crate::error::{Error, about, corrupt, invalid, worded};

/// How many series a note lists.
const MAX_LISTED: usize = 8;

pub(super) fn open_file(path: &Path, options: &OpenOptions) -> io::Result<Opened> {
    let header = Header::read(path)?;
    if !header.is_image() {
        return Err(invalid("this DICOM file holds no image, or ends before it; for a DICOMDIR, name its folder"));
    }
    open(vec![header], options)
}

/// The images in `folder` or, if it has none of its own, those below it. `None` if it is no folder of DICOM.
pub(super) fn open_folder(folder: &Path, options: &OpenOptions) -> io::Result<Option<Opened>> {
    let Some(mut paths) = folder::files_in(folder)? else { return Ok(None) };
    let mut images = images_among(&paths)?;
    if images.is_empty() {
        paths = folder::files_below(folder)?;
        images = images_among(&paths)?;
    }
    if paths.is_empty() {
        return Ok(None);
    } else if images.is_empty() {
        return Err(invalid("none of the folder's DICOM files holds an image"));
    }
    let mut image = open(images, options)?;
    image.facts.sources = paths;
    image.finish(options.alpha).map(Some)
}

/// Reports and directories hold no image, and are left out. A slice that was cut short must not pass for one of those.
fn images_among(paths: &[PathBuf]) -> io::Result<Vec<Header>> {
    let headers: Vec<_> = paths.par_iter().map(|path| about(path, || Header::read(path))).collect();
    let headers = headers.into_iter().collect::<Result<Vec<_>, _>>()?;
    let (images, others): (Vec<_>, Vec<_>) = headers.into_iter().partition(Header::is_image);
    let classes: HashSet<_> = images.iter().map(|image| image.class.as_str()).chain([""]).collect();
    let series: HashSet<_> = images.iter().map(|image| image.values.text(header::SERIES)).chain([""]).collect();
    let is_cut =
        |other: &&Header| classes.contains(other.class.as_str()) && series.contains(other.values.text(header::SERIES));
    match others.iter().find(is_cut) {
        Some(cut) => Err(Error::new(&cut.path, corrupt("the file is truncated: it ends before its pixels")).into()),
        None => Ok(images),
    }
}

fn open(headers: Vec<Header>, options: &OpenOptions) -> io::Result<Opened> {
    let mut all = Series::sort(headers)?;
    let choice = Choice { index: options.series_index(all.len())?, count: all.len() };
    let listed: Vec<_> =
        all.iter().zip(1..).take(MAX_LISTED).map(|(series, number)| format!("{number}: {series}")).collect();
    let slices_read = all.iter().map(Series::slice_count).sum();
    let mut image = all.swap_remove(choice.index).open(slices_read).map_err(|error| among_others(error, choice))?;
    image.facts.series = choice;
    if choice.count > 1 {
        let more = if choice.count > MAX_LISTED { "; ..." } else { "" };
        image.facts.notes.push(format!("the DICOM series are {}{more}", listed.join("; ")).into());
    }
    Ok(image)
}

/// Says of a fault in the order of the slices that there are other series, if there are.
fn among_others(error: io::Error, Choice { index, count }: Choice) -> io::Error {
    if count == 1 || error.kind() != io::ErrorKind::InvalidInput {
        return error;
    }
    let which = format!("{error}; this is series {} of {count}, and ", index + 1);
    worded(error.kind(), message!(which, Remedy::option("series"), " chooses another"))
}
