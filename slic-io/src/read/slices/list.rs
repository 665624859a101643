//! Which files of a folder are slices.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::names::stem;
use crate::Format;
use crate::error::invalid;
use crate::format::one_of;
use crate::read::{foreign, numeric_key};

/// Whether a file's name says that it is a small picture of the scan.
fn is_extra(path: &Path) -> bool {
    let words = ["thumb", "thumbnail", "preview", "overview", "macro"];
    stem(path).split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
}

/// The slices in order, of which there is at least one, and a note of any images that are left out. They are the
/// files of the commonest format, less hidden ones and thumbnails, and less those with no number in their name if others have one.
pub(super) fn list(folder: &Path) -> io::Result<(Vec<PathBuf>, Vec<String>)> {
    let mut all = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // A link that leads nowhere stays, so that a lost slice is an error.
    all.retain(|path| !stem(path).starts_with('.') && (path.is_file() || !path.exists()));
    all.sort_by_cached_key(|path| (numeric_key(&stem(path)), path.clone()));
    let is_of = |path: &Path, format| Format::from_extension(path) == Some(format);
    let (images, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|path| Format::of_slices().any(|format| is_of(path, format)));
    if images.is_empty() {
        let refusal = others.iter().find_map(|path| foreign::by_extension(path));
        return Err(
            refusal.unwrap_or_else(|| invalid(format!("the folder holds no {} slices", one_of(Format::of_slices()))))
        );
    }

    let is_numbered = |path: &Path| stem(path).contains(|c: char| c.is_ascii_digit());
    let needs_number = images.iter().any(|path| is_numbered(path) && !is_extra(path));
    let has_plain_names = !images.iter().all(|path| is_extra(path));
    let is_slice = |path: &Path, format| {
        is_of(path, format) && (is_numbered(path) || !needs_number) && !(has_plain_names && is_extra(path))
    };
    let count = |&format: &Format| images.iter().filter(|path| is_slice(path, format)).count();
    let commonest = Format::of_slices().rev().max_by_key(count).unwrap_or(Format::Tiff);
    let (slices, left_out): (Vec<_>, Vec<_>) = images.into_iter().partition(|path| is_slice(path, commonest));
    let names: Vec<_> = left_out.iter().take(3).filter_map(|path| Some(path.file_name()?.to_string_lossy())).collect();
    let more = if left_out.len() > 3 { format!(" and {} more", left_out.len() - 3) } else { String::new() };
    let note = format!("left out, as not among the numbered {commonest} slices: {}{more}", names.join(", "));
    Ok((slices, if left_out.is_empty() { Vec::new() } else { vec![note] }))
}
