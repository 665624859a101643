//! Which files go with each input, where several inputs have a folder for each kind of file.

use std::collections::HashMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use slic_io::Format;

use crate::args::LABEL_FORMATS;
use crate::failure::WrongCall;
use crate::targets::stem;

/// Fails if two inputs would have the same file in a folder.
pub fn check_distinct(inputs: &[PathBuf]) -> Result<()> {
    let mut seen = HashMap::new();
    match inputs.iter().find_map(|input| Some((seen.insert(stem(input), input)?, input))) {
        Some((first, second)) => {
            bail!(WrongCall(format!("{} and {} would have the same labels", first.display(), second.display())))
        }
        None => Ok(()),
    }
}

/// The file in a folder that `segment` would name after `input`. For a lone input, `path` may be the file itself, or a
/// folder of its slices.
pub fn companion(path: &Path, input: &Path, several: bool) -> Result<PathBuf> {
    let named = |extension| path.join(stem(input)).with_added_extension(extension);
    let is_folder = path.is_dir() && Format::from_extension(path).is_none();
    let found = Vec::from_iter(LABEL_FORMATS.iter().map(named).filter(|file| is_folder && file.exists()));
    match &found[..] {
        [file] => Ok(file.clone()),
        [first, second, ..] => {
            bail!("both {} and {} could go with {}; keep one", first.display(), second.display(), input.display())
        }
        [] if !several => Ok(path.to_owned()),
        [] if is_folder => {
            bail!("{}: it has no file for {}, such as {}", path.display(), input.display(), named(&"npy").display())
        }
        [] => bail!(WrongCall(format!("{}: several inputs need a folder, with a file for each", path.display()))),
    }
}

/// Where one kind of result goes.
pub enum Place<'a> {
    File(&'a Path),
    /// It takes a file for each input, with this extension.
    Folder(&'a Path, &'static str),
}

impl<'a> Place<'a> {
    /// Makes the folder, if it is one.
    pub fn new(path: &'a Path, extension: &'static str) -> Result<Self> {
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(path::is_separator);
        if !is_folder || Format::from_extension(slic_io::split_dataset(path).0).is_some() {
            return Ok(Self::File(path));
        }
        fs::create_dir_all(path).with_context(|| format!("{}: cannot make the folder", path.display()))?;
        Ok(Self::Folder(path, extension))
    }

    pub fn file_for(&self, input: &Path) -> PathBuf {
        match *self {
            Self::File(path) => path.to_owned(),
            Self::Folder(folder, extension) => folder.join(stem(input)).with_added_extension(extension),
        }
    }
}
