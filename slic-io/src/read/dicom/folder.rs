//! Finds DICOM files by their contents, since their names may be anything.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Format;
use crate::read::detect::is_dicom;

/// A disc from a scanner has a folder for the patient, the study and the series, and perhaps one or two above those.
const MAX_DEPTH: usize = 5;
/// The search below a folder gives up if so many entries have no DICOM among them.
const MAX_ENTRIES: usize = 1000;
/// The preamble, the signature and the first element's header.
const START_BYTES: u64 = 140;

/// The DICOM files in `folder`, or `None` if slices of another format outnumber them.
pub(super) fn files_in(folder: &Path) -> io::Result<Option<Vec<PathBuf>>> {
    let mut search = Search::default();
    search.add(folder)?;
    Ok((search.slices <= search.files.len()).then_some(search.files))
}

/// The DICOM files in `folder` and in the folders below it.
pub(super) fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut search = Search::default();
    let mut folders = vec![folder.to_owned()];
    for _ in 0..=MAX_DEPTH {
        let mut below = Vec::new();
        for folder in folders {
            if search.entries < MAX_ENTRIES || !search.files.is_empty() {
                below.extend(search.add(&folder)?);
            }
        }
        folders = below;
    }
    Ok(search.files)
}

#[derive(Default)]
struct Search {
    files: Vec<PathBuf>,
    /// How many files are slices of other formats, and how many entries there are in all.
    slices: usize,
    entries: usize,
}

impl Search {
    /// Returns the folders within `folder`.
    fn add(&mut self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        self.entries += entries.len();
        let mut folders = Vec::new();
        for entry in entries {
            let path = entry.path();
            let format = Format::from_extension(&path);
            if entry.file_type()?.is_dir() {
                folders.push(path);
            } else if Format::of_slices().any(|of_slices| Some(of_slices) == format) {
                self.slices += 1;
            } else if format == Some(Format::Dicom) || starts_as_dicom(&path) {
                self.files.push(path);
            }
        }
        Ok(folders)
    }
}

fn starts_as_dicom(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).is_ok()
        && is_dicom(&start)
}
