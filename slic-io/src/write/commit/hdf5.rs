//! Adds a dataset to an HDF5 file. HDF5 has no journal, and a kill while a file is being changed can lose all of it, so
//! the dataset is added to a copy.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use ndarray::Dimension;
use rust_hdf5::{H5Dataset, H5File, LinkClass};

use super::name::parts;
use super::refusal;
use super::rename::{Rename, version};
use super::staged::Member;
use super::temporary::{Temporary, uninterrupted};
use crate::codec::DEFLATE_LEVEL;
use crate::error::{hdf5, invalid};
use crate::write::hdf5::{Closing, create_dataset, default_name};
use crate::write::nexus::has_only_our_entry;

const MAX_SOFT_LINKS: usize = 16;

/// An earlier file whose other contents must stay.
pub(super) struct Earlier {
    /// It has the lock that keeps HDF5's writers out.
    bytes: File,
    contents: H5File,
}

/// Finds whether the file at `target` has anything to keep, and fails if the dataset cannot be added to it safely.
pub(super) fn examine(target: &Path, member: &Member) -> io::Result<Option<Earlier>> {
    let is_named = !member.name.is_empty();
    if version(target).is_none_or(|(len, _)| len == 0) || (member.overwrite && !is_named) {
        return Ok(None);
    }
    let bytes = File::open(target)?;
    if let Err(TryLockError::WouldBlock) = bytes.try_lock_shared() {
        return Err(refusal("another program has the file open for writing; close it there"));
    }
    let contents = open(target).map_err(|error| cannot_add(member, error))?;
    let (root, name) = (contents.root_group(), full_name(member));
    if !is_named && root.link_class(&name).is_ok() {
        if !contents.dataset(&name).is_ok_and(|dataset| is_ours(&dataset)) {
            return Err(refusal(format!(
                "it has a /{name} that is not an earlier result; name another dataset after a colon, or replace the \
                 whole file with --overwrite"
            )));
        } else if root.link_names().map_err(hdf5)?.len() == 1 && root.attr_names().map_err(hdf5)?.is_empty()
            || has_only_our_entry(&contents).unwrap_or(false)
        {
            return Ok(None);
        }
    }
    // A path through a link could lead into another file, which would be changed in place.
    for group in groups(&name).filter(|group| root.link_class(group).is_ok()) {
        if !matches!(root.link_class(group), Ok(LinkClass::Hard)) || root.group(group).is_err() {
            return Err(invalid(format!("/{group} is a dataset or a link, so nothing can be added within it")));
        }
    }
    if matches!(root.link_class(&name), Ok(LinkClass::Hard)) && root.group(&name).is_ok() && !member.overwrite {
        return Err(refusal(format!("/{name} is a group; name a dataset in it, or replace it with --overwrite")));
    }
    File::options().write(true).open(target).map_err(|error| cannot_add(member, error))?;
    Ok(Some(Earlier { bytes, contents }))
}

fn cannot_add(member: &Member, cause: io::Error) -> io::Error {
    let cure = if member.name.is_empty() { "; --overwrite replaces it and all that it holds" } else { "" };
    io::Error::new(cause.kind(), format!("cannot add a dataset to the file that is there ({cause}){cure}"))
}

/// Whether this crate wrote the dataset. One without a version has at least its axes and its unusual level of gzip.
fn is_ours(dataset: &H5Dataset) -> bool {
    let has_our_gzip = matches!(dataset.filters().as_deref(), Ok([gzip]) if gzip.cd_values == [DEFLATE_LEVEL]);
    dataset.attr("slic_version").is_ok() || (dataset.attr("axes").is_ok() && has_our_gzip)
}

/// `written` is a file with the new dataset alone, under its default name.
pub(super) fn rename(written: Temporary, target: PathBuf, member: &Member) -> io::Result<Rename> {
    let examined = Some(version(&target));
    let earlier = examine(&target, member)?;
    if earlier.is_none() && member.name.is_empty() {
        return Rename::new(written, target, examined);
    }
    let (copy, options) = (Temporary::beside(&target, false)?, H5File::options().no_locking());
    let add = || {
        let file = match &earlier {
            Some(earlier) => {
                io::copy(&mut &earlier.bytes, &mut File::options().write(true).open(copy.path())?)?;
                options.open_rw(copy.path()).map_err(hdf5)?
            }
            None => uninterrupted(|| options.create(copy.path()).map_err(hdf5))?,
        };
        let mut file = Closing(Some(file));
        file.0.iter().try_for_each(|file| copy_dataset(written.path(), file, member))?;
        file.close()?;
        earlier.iter().try_for_each(|earlier| check_kept(&earlier.contents, copy.path(), &full_name(member)))
    };
    add().map_err(|error| if earlier.is_some() { cannot_add(member, error) } else { error })?;
    Rename::new(copy, target, examined)
}

/// Chunks are copied as they are stored, so nothing is compressed twice.
fn copy_dataset(from: &Path, to: &H5File, member: &Member) -> io::Result<()> {
    let (root, name) = (to.root_group(), full_name(member));
    for group in groups(&name).filter(|group| root.link_class(group).is_err()) {
        root.create_group(group).map_err(hdf5)?;
    }
    if root.link_class(&name).is_ok() {
        to.delete_link(&name).map_err(hdf5)?;
    }
    let from = open(from)?;
    let source = from.dataset(default_name(&member.layout)).map_err(hdf5)?;
    let chunk: Vec<_> = source.chunk_dims().into_iter().flatten().map(|len| len as usize).collect();
    let dataset = create_dataset(to, &name, &member.layout, &chunk)?;
    let grid: Vec<_> = member.layout.shape.iter().zip(&chunk).map(|(len, &chunk)| len.div_ceil(chunk)).collect();
    ndarray::indices(grid).into_iter().try_for_each(|position| {
        let position: Vec<_> = position.slice().iter().map(|&index| index as u64).collect();
        let (stored, skipped_filters) = source.read_chunk_raw_at(&position).map_err(hdf5)?;
        dataset.write_chunk_raw_at(&position, &stored, skipped_filters).map_err(hdf5)
    })
}

/// The library rewrites a file's groups when it closes it, and is young, so the copy is checked before it is trusted.
fn check_kept(earlier: &H5File, copy: &Path, replaced: &str) -> io::Result<()> {
    let copy = open(copy)?;
    let listed: HashSet<_> = copy.dataset_names().map_err(hdf5)?.into_iter().collect();
    // A dataset with several names is listed under one of them.
    let is_lost = |name: &String| !listed.contains(name) && copy.root_group().link_class(name).is_err();
    let is_replaced = |name: &String| Path::new(name.trim_start_matches('/')).starts_with(replaced);
    match earlier.dataset_names().map_err(hdf5)?.into_iter().find(|name| !is_replaced(name) && is_lost(name)) {
        Some(lost) => Err(io::Error::other(format!("{lost} would be lost"))),
        None => Ok(()),
    }
}

/// Whether writing the dataset `output` of `file` would replace its dataset `input`, or any if that is `None`.
pub(super) fn replaces(file: &Path, output: &str, input: Option<&str>) -> bool {
    let (Ok(file), Ok(output)) = (open(file), parts(output)) else { return false };
    let (root, output) = (file.root_group(), output.join("/"));
    let Some(mut input) = input.map(str::to_owned) else { return root.link_class(&output).is_ok() };
    for _ in 0..MAX_SOFT_LINKS {
        input = input.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
        if Path::new(&input).starts_with(&output) {
            return true;
        }
        let followed = groups(&input).chain([&input[..]]).find_map(|link| {
            let Ok(LinkClass::Soft { path }) = root.link_class(link) else { return None };
            let base = if path.starts_with('/') { "" } else { groups(link).last().unwrap_or_default() };
            Some(format!("{base}/{path}{}", &input[link.len()..]))
        });
        let Some(followed) = followed else { break };
        input = followed;
    }
    false
}

fn open(path: &Path) -> io::Result<H5File> {
    H5File::options().no_locking().open(path).map_err(hdf5)
}

fn full_name(member: &Member) -> String {
    if member.name.is_empty() { default_name(&member.layout).into() } else { member.name.join("/") }
}

/// `a` and `a/b` for `a/b/c`.
fn groups(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(slash, _)| &name[..slash])
}
