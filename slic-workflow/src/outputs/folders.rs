//! Folders that have a file for each of several inputs, named after it.

use std::collections::HashMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use slic_io::{Format, Location};

use crate::error::{Context, Error, ErrorKind, Result};

/// Where one kind of result goes.
#[derive(Clone, Copy)]
pub(crate) enum Destination<'a> {
    File(&'a Path),
    /// It takes a file for each input, with this extension.
    Folder(&'a Path, &'a str),
}

impl Destination<'_> {
    pub fn file_for(self, input: &Path) -> PathBuf {
        match self {
            Self::File(path) => path.to_owned(),
            Self::Folder(folder, extension) => named_after(input, folder, extension),
        }
    }

    /// Makes the folder, if it is one.
    pub fn prepare(self) -> Result<()> {
        let Self::Folder(folder, _) = self else { return Ok(()) };
        fs::create_dir_all(folder).context(format_args!("{}: cannot make the folder", folder.display()))
    }
}

fn named_after(input: &Path, folder: &Path, extension: &str) -> PathBuf {
    folder.join(Location::parse(input).stem()).with_added_extension(extension)
}

/// Whether a path is a folder or ends in a slash, and is no Zarr store.
pub(crate) fn names_a_folder(path: &Path) -> bool {
    let is_folder = path.is_dir() || path.to_string_lossy().ends_with(path::is_separator);
    is_folder && Location::parse(path).format().is_none()
}

/// Fails if two inputs would have the same file in a folder.
pub(crate) fn check_distinct_stems(inputs: &[PathBuf]) -> Result<()> {
    let mut seen = HashMap::new();
    for input in inputs {
        if let Some(first) = seen.insert(Location::parse(input).stem(), input) {
            return Err(Error::option(format!(
                "{} and {} would have the same labels",
                first.display(),
                input.display()
            )));
        }
    }
    Ok(())
}

/// The file in a folder that a segmentation would name after `input`. For a lone input, `path` may be the file itself, or
/// a folder of its slices.
pub(crate) fn companion(path: &Path, input: &Path, has_several_inputs: bool) -> Result<PathBuf> {
    let is_folder = path.is_dir() && names_a_folder(path);
    let candidates = Format::label_endings().map(|extension| named_after(input, path, extension));
    let found: Vec<_> = candidates.filter(|file| is_folder && file.exists()).collect();
    let folder = path.display();
    match &found[..] {
        [file] => Ok(file.clone()),
        [first, second, ..] => {
            let both = format!("both {} and {}", first.display(), second.display());
            Err(Error::input(format!("{both} could go with {}; keep one", input.display())))
        }
        [] if !has_several_inputs => Ok(path.to_owned()),
        [] if is_folder => {
            let example = named_after(input, path, "npy");
            let cause = format!("{folder}: it has no file for {}, such as {}", input.display(), example.display());
            Err(Error::new(ErrorKind::Io, cause))
        }
        [] => Err(Error::option(format!("{folder}: several inputs need a folder, with a file for each"))),
    }
}
