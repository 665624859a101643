//! Adds a dataset to an HDF5 file. HDF5 has no journal, and a kill while a file is being changed can lose all of it, so
//! the dataset is added to a copy.

mod examine;
mod graft;
mod nexus;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use examine::{Earlier, examine};
use ndarray::Dimension;
use rust_hdf5::H5File;
use slic_host::{Message, Remedy, message};

use super::Plan;
use super::member::Member;
use super::rename::{Examined, Rename};
use super::temporary::{Temporary, sync, uninterrupted};
use crate::error::{hdf5, worded};
use crate::write::hdf5::{Closing, create_dataset, default_name};

/// Fails if the dataset cannot be written to `target` safely. Returns the memory that adding it will take.
pub(super) fn check(target: &Path, member: &Member) -> io::Result<u64> {
    let earlier = examine(target, &Examined::now(target)?, member)?;
    earlier.map_or(Ok(0), |earlier| earlier.memory())
}

/// `written` is a file with the new dataset alone, under its default name. `stale` gives the sidecars that go if the
/// whole file is replaced.
pub(super) fn plan(
    written: &Arc<Temporary>,
    target: &Path,
    member: &Member,
    stale: impl FnOnce() -> Vec<PathBuf>,
) -> io::Result<Plan> {
    let examined = Examined::now(target)?;
    let earlier = examine(target, &examined, member)?;
    let new = match &earlier {
        None if member.name.is_empty() => written.clone(),
        None => with_its_name(written.path(), target, member)?.into(),
        Some(earlier) => {
            let copy = add_to_copy(earlier, written.path(), target, member);
            // A copy that was torn by a change fails in any way. The change is the cause.
            examined.check(target)?;
            copy.map_err(|error| cannot_add(member, &error))?.into()
        }
    };
    sync(new.path())?;
    let stale = if earlier.is_none() { stale() } else { Vec::new() };
    Ok(Plan { stale, ..Plan::of(Rename::new(new, target.to_owned(), Some(examined))) })
}

/// A new file that has the dataset under the name that it was given.
fn with_its_name(written: &Path, target: &Path, member: &Member) -> io::Result<Temporary> {
    let new = Temporary::file(target)?;
    let file = uninterrupted(|| H5File::options().no_locking().create(new.path()).map_err(hdf5))?;
    change(file, |file| copy_dataset(written, file, &full_name(member), member))?;
    Ok(new)
}

fn add_to_copy(earlier: &Earlier, written: &Path, target: &Path, member: &Member) -> io::Result<Temporary> {
    let copy = Temporary::file(target)?;
    let mut bytes = &earlier.bytes;
    bytes.rewind()?;
    io::copy(&mut bytes, &mut File::options().write(true).open(copy.path())?)?;
    if earlier.structure.has_extension() {
        // Only the library knows where such a file may have new structures, and it must see all the file for that.
        let name = full_name(member);
        change(open_to_change(copy.path())?, |file| copy_dataset(written, file, &name, member))?;
        check_kept(target, copy.path(), &name)?;
    } else {
        graft::add(earlier, written, copy.path(), member)?;
    }
    Ok(copy)
}

/// Closes the file after `work`.
fn change(file: H5File, work: impl FnOnce(&H5File) -> io::Result<()>) -> io::Result<()> {
    let mut file = Closing(Some(file));
    file.0.as_ref().map_or(Ok(()), work)?;
    file.close()
}

/// Puts the dataset of the file `from` at `name`. Chunks are copied as they are stored, so nothing is compressed twice.
fn copy_dataset(from: &Path, to: &H5File, name: &str, member: &Member) -> io::Result<()> {
    let root = to.root_group();
    for (slash, _) in name.match_indices('/') {
        if root.link_class(&name[..slash]).is_err() {
            root.create_group(&name[..slash]).map_err(hdf5)?;
        }
    }
    if root.link_class(name).is_ok() {
        to.delete_link(name).map_err(hdf5)?;
    }
    let from = open(from)?;
    let source = from.dataset(default_name(&member.layout)).map_err(hdf5)?;
    let chunk: Vec<_> = source.chunk_dims().into_iter().flatten().map(|len| len as usize).collect();
    let dataset = create_dataset(to, name, &member.layout, &chunk)?;
    let grid: Vec<_> = member.layout.shape.iter().zip(&chunk).map(|(len, &chunk)| len.div_ceil(chunk)).collect();
    for position in ndarray::indices(grid) {
        let position: Vec<_> = position.slice().iter().map(|&index| index as u64).collect();
        let (stored, skipped_filters) = source.read_chunk_raw_at(&position).map_err(hdf5)?;
        dataset.write_chunk_raw_at(&position, &stored, skipped_filters).map_err(hdf5)?;
    }
    Ok(())
}

/// The library rewrites a file's groups when it closes it, and is young, so the copy is checked before it is trusted.
fn check_kept(earlier: &Path, copy: &Path, replaced: &str) -> io::Result<()> {
    let names = open(earlier)?.dataset_names().map_err(hdf5)?;
    let copy = open(copy)?;
    let listed: HashSet<_> = copy.dataset_names().map_err(hdf5)?.into_iter().collect();
    // A dataset with several names is listed under one of them.
    let is_lost = |name: &String| !listed.contains(name) && copy.root_group().link_class(name).is_err();
    let is_replaced = |name: &String| Path::new(name.trim_start_matches('/')).starts_with(replaced);
    match names.into_iter().find(|name| !is_replaced(name) && is_lost(name)) {
        Some(lost) => Err(io::Error::other(format!("{lost} would be lost"))),
        None => Ok(()),
    }
}

fn cannot_add(member: &Member, cause: &io::Error) -> io::Error {
    let mut text = message!("cannot add a dataset to the file that is there (", Message::of_io(cause), ")");
    if member.name.is_empty() {
        text = message!(text, "; ", Remedy::set("overwrite", "true"), " replaces it and all that it holds");
    }
    worded(cause.kind(), text)
}

fn open(path: &Path) -> io::Result<H5File> {
    H5File::options().no_locking().open(path).map_err(hdf5)
}

fn open_to_change(path: &Path) -> io::Result<H5File> {
    H5File::options().no_locking().open_rw(path).map_err(hdf5)
}

fn full_name(member: &Member) -> String {
    if member.name.is_empty() { default_name(&member.layout).into() } else { member.name.join("/") }
}
