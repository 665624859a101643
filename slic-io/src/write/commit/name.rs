//! What an output's name stands for.

use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use crate::error::invalid;
use crate::{Format, Image};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Splits an output's name, such as `workspace.h5:/supervoxels` or `store.zarr:/labels/a`, into the container and the
/// dataset within it. Any other name, and one that a file has as it stands, has no dataset.
pub fn split_dataset(output: &Path) -> (&Path, Option<&str>) {
    let text = output.to_str().filter(|_| !output.exists()).unwrap_or_default();
    let mut splits = text.match_indices(':').map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
    let is_container = |path| matches!(Format::from_extension(path), Some(Format::Hdf5 | Format::Zarr));
    splits.find(|&(path, _)| is_container(path)).unwrap_or((output, None))
}

/// The groups that lead to a dataset, and then its own name.
pub(super) fn parts(dataset: &str) -> io::Result<Vec<String>> {
    let parts: Vec<_> = dataset.split('/').filter(|part| !part.is_empty()).map(str::to_owned).collect();
    let is_name = |part: &String| Path::new(part).components().eq([Component::Normal(part.as_ref())]);
    if parts.is_empty() || !parts.iter().all(is_name) {
        return Err(invalid("a dataset's name must follow the colon, such as :/labels"));
    }
    Ok(parts)
}

/// The absolute path that writing to `path` reaches. A link is written through, even if it leads nowhere yet.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        // With a slash at its end, a name would stand for what its link leads to.
        let name = path.components().as_path();
        let Some(folder) = name.parent().and_then(|folder| folder.canonicalize().ok()) else { return Ok(path) };
        match fs::read_link(name) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(name.file_name().map_or(name.to_owned(), |name| folder.join(name))),
        }
    }
    Err(io::Error::other("its links form a loop"))
}

/// Whether writing to `output` would replace all or part of `image`.
#[cfg_attr(not(feature = "hdf5"), allow(unused_variables))]
pub(crate) fn replaces(output: &Path, image: &Image) -> bool {
    let within = |root: &Path, dataset: Option<&str>| root.join(dataset.unwrap_or_default().trim_matches('/'));
    let (container, dataset) = split_dataset(output);
    let is_file = Format::from_extension(container) != Some(Format::Zarr);
    let output = if is_file { container.to_owned() } else { within(container, dataset) };
    // A path that leads nowhere yet holds nothing to replace.
    let Ok(output) = output.canonicalize() else { return false };
    let is_store = image.format() == Format::Zarr;
    image.sources().iter().enumerate().any(|(index, source)| {
        let source = if is_store { within(source, image.dataset()) } else { source.clone() };
        let Ok(source) = source.canonicalize() else { return false };
        match dataset {
            #[cfg(feature = "hdf5")]
            Some(dataset) if is_file => {
                // Which datasets are read from a linked file is not known.
                source == output && super::hdf5::replaces(&output, dataset, image.dataset().filter(|_| index == 0))
            }
            _ => source.starts_with(&output) || (is_store && output.starts_with(&source)),
        }
    })
}
