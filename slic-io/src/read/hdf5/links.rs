//! Finds the other files that a dataset's samples are in. The library reads a missing source of a virtual dataset as
//! zeros, so this is also where such a source becomes an error.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use rust_hdf5::format::messages::virtual_mapping::parse_source_name;
use rust_hdf5::{H5File, LinkClass};

use super::{filters, lengths, open_file};
use crate::Location;
use crate::error::{about, corrupt, hdf5};

const MAX_HOPS: usize = 16;

#[derive(Default)]
pub(super) struct Sources {
    /// The files besides the first.
    pub files: Vec<PathBuf>,
    /// The chunk shape of each dataset that holds samples, if it is chunked.
    pub chunks: Vec<Option<Vec<usize>>>,
    /// Each file and path that is passed on the way to the samples.
    seen: HashSet<(PathBuf, String)>,
    /// The files of external storage, which hold bare samples.
    storage: Vec<PathBuf>,
}

/// Each name by which a dataset's samples are reached, in any file. A file of external storage has no dataset.
pub(crate) fn sources(dataset: &Location) -> io::Result<Vec<Location>> {
    let find = || Sources::find(&open_file(dataset.file())?, dataset.file(), dataset.dataset().unwrap_or_default());
    let sources = about(dataset.file(), find)?;
    let names = sources.seen.into_iter().map(|(file, name)| Location::new(file, Some(&name)));
    Ok(names.chain(sources.storage.into_iter().map(|file| Location::new(file, None))).collect())
}

impl Sources {
    pub(super) fn find(file: &H5File, path: &Path, name: &str) -> io::Result<Self> {
        let mut sources = Self::default();
        sources.visit(file, path, name, 0)?;
        let mut listed = HashSet::from([path.to_owned()]);
        sources.files.retain(|file| listed.insert(file.clone()));
        Ok(sources)
    }

    fn visit(&mut self, file: &H5File, path: &Path, name: &str, hops: usize) -> io::Result<()> {
        if hops > MAX_HOPS {
            return Err(corrupt("links or virtual datasets form a loop"));
        }
        if !self.seen.insert((path.to_owned(), name.to_owned())) {
            return Ok(());
        }
        let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        for end in 1..=parts.len() {
            let rest = parts[end..].join("/");
            match file.root_group().link_class(&parts[..end].join("/")) {
                Ok(LinkClass::Soft { path: target }) => {
                    let base = if target.starts_with('/') { String::new() } else { parts[..end - 1].join("/") };
                    return self.visit(file, path, &format!("{base}/{target}/{rest}"), hops + 1);
                }
                Ok(LinkClass::External { file: other, path: target }) => {
                    let other = locate(path, &other, "HDF5_EXT_PREFIX").ok_or_else(|| missing(&other))?;
                    return self.enter(&other, &format!("{target}/{rest}"), hops);
                }
                _ => {}
            }
        }

        let dataset = file.dataset(&parts.join("/")).map_err(hdf5)?;
        for segment in dataset.external_files().map_err(hdf5)? {
            let other = locate(path, &segment.name, "HDF5_EXTFILE_PREFIX").ok_or_else(|| missing(&segment.name))?;
            self.files.push(other.clone());
            self.storage.push(other);
        }
        let mappings = dataset.virtual_mappings().map_err(hdf5)?;
        if mappings.is_empty() {
            filters::require_known(&dataset)?;
            self.chunks.push(dataset.chunk_dims().map(lengths));
        }
        for mapping in mappings {
            let files = parse_source_name(&mapping.source_file_name).map_err(corrupt)?;
            let names = parse_source_name(&mapping.source_dset_name).map_err(corrupt)?;
            // A name with `%b` in it stands for a numbered series, which ends at the first file that is not there.
            for number in 0..if files.nsubs() > 0 { u64::MAX } else { 1 } {
                let (other, name) = (files.build(number), names.build(number));
                match locate(path, &other, "HDF5_VDS_PREFIX") {
                    _ if other == "." => self.visit(file, path, &name, hops + 1)?,
                    Some(other) => self.enter(&other, &name, hops)?,
                    None if number == 0 => return Err(missing(&other)),
                    None => break,
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self, path: &Path, name: &str, hops: usize) -> io::Result<()> {
        if self.seen.contains(&(path.to_owned(), name.to_owned())) {
            return Ok(());
        }
        self.files.push(path.to_owned());
        Ok(about(path, || self.visit(&open_file(path)?, path, name, hops + 1))?)
    }
}

fn missing(name: &str) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, format!("the dataset's samples are in {name}, which is missing"))
}

/// Looks where HDF5 does: at an absolute name, then under the prefixes in `variable`, beside `from`, and in the
/// current folder.
fn locate(from: &Path, name: &str, variable: &str) -> Option<PathBuf> {
    let mut name = Path::new(name);
    if name.is_absolute() && !name.is_file() {
        name = name.file_name()?.as_ref();
    }
    let beside = from.parent()?;
    let prefixes = std::env::var(variable).unwrap_or_default().replace("${ORIGIN}", &beside.to_string_lossy());
    let prefixes = std::env::split_paths(&prefixes).filter(|prefix| !prefix.as_os_str().is_empty());
    let resolved = from.canonicalize().ok().and_then(|path| path.parent().map(Path::to_owned));
    let folders = prefixes.chain([beside.to_owned(), PathBuf::new()]).chain(resolved);
    folders.map(|folder| folder.join(name)).find(|path| path.is_file())
}
