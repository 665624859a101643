//! The dataset that a NeXus file marks as its data.

use rust_hdf5::{H5File, Hdf5Error};

use super::attributes::{numbers, text};
use super::{group, shape};
use crate::read::candidates::is_image;

/// A bound on a chain of `default`, which may form a loop.
const MAX_HOPS: usize = 16;

/// The signal that the `default` attributes lead to from the group `within`.
pub(super) fn default_signal(file: &H5File, within: &str) -> Option<String> {
    let mut path = within.trim_end_matches('/').to_owned();
    for _ in 0..MAX_HOPS {
        if let Some(signal) = signal(file, &path) {
            return Some(signal);
        }
        path = member(&path, &text(&group(file, &path)?.attr("default").ok()?)?);
    }
    None
}

/// The signal of the group `path`, if it is an image. One whose link leads nowhere counts, so that it fails by name.
pub(super) fn signal(file: &H5File, path: &str) -> Option<String> {
    let group = group(file, path)?;
    let is_data = group.attr("NX_class").ok().and_then(|class| text(&class)).is_some_and(|class| class == "NXdata");
    let name = match group.attr("signal").ok().and_then(|signal| text(&signal)) {
        Some(name) => member(path, &name),
        // Before 2014 the mark was on the dataset.
        None if is_data => group.link_names().ok()?.iter().map(|name| member(path, name)).find(|name| {
            let mark = file.dataset(name).and_then(|dataset| dataset.attr("signal"));
            mark.is_ok_and(|mark| numbers(&mark) == Some(vec![1.0]) || text(&mark).is_some_and(|text| text == "1"))
        })?,
        None => return None,
    };
    match file.dataset(&name) {
        Ok(dataset) => is_image(&shape(&dataset).ok()?).then_some(name),
        Err(Hdf5Error::ExternalFileNotFound { .. } | Hdf5Error::DanglingLink { .. }) => Some(name),
        Err(_) => None,
    }
}

fn member(group: &str, name: &str) -> String {
    if name.starts_with('/') { name.to_owned() } else { format!("{group}/{name}") }
}
