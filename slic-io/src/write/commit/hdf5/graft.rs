//! Adds a dataset to a file without loading the file's other objects.
//!
//! The library loads all that it can reach from the root. So while it writes the dataset, the superblock names a
//! stand-in for the root, which has only the dataset that is replaced. Then the true root is put back, and one link in
//! one of its groups is set to what the library has written.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

use rust_hdf5::format::FormatContext;
use rust_hdf5::format::messages::link::LinkMessage;

use super::examine::Earlier;
use super::nexus::hard_link;
use super::{change, copy_dataset, full_name, open, open_to_change};
use crate::error::hdf5;
use crate::hdf5_structure::Structure;
use crate::write::commit::member::Member;
use crate::write::nexus::add_entry;

/// Adds the dataset of the file `written` to `copy`, which has the bytes of `earlier`.
pub(super) fn add(earlier: &Earlier, written: &Path, copy: &Path, member: &Member) -> io::Result<()> {
    let mut file = structure(copy)?;
    let true_superblock = file.superblock();
    let spent = earlier.spent.map(|address| LinkMessage::hard(&earlier.rest, address));
    let stand_in = file.append_group(spent.as_slice())?;
    file.set_root(stand_in);
    file.write_superblock()?;

    change(open_to_change(copy)?, |file| {
        copy_dataset(written, file, &earlier.rest, member)?;
        if earlier.entry.is_some() {
            add_entry(file, &earlier.rest, &member.layout).map_err(hdf5)?;
        }
        Ok(())
    })?;

    let mut file = structure(copy)?;
    let stand_in = file.root();
    file.restore(true_superblock);
    let first = earlier.rest.split('/').next().unwrap_or_default();
    graft(&mut file, stand_in, earlier.group, first)?;
    if let Some(entry) = earlier.entry {
        let new_entry = child(&file, stand_in, "entry")?;
        graft(&mut file, new_entry, entry, "data")?;
    }
    file.write_superblock()?;
    // The library finds the dataset by the group's index, as other readers will.
    open(copy)?.dataset(&full_name(member)).map(drop).map_err(hdf5)
}

fn structure(path: &Path) -> io::Result<Structure> {
    Structure::new(File::options().read(true).write(true).open(path)?)
}

/// Gives the group `to` the object that the group `from` has under `name`, and checks that its other links are kept.
fn graft(file: &mut Structure, from: u64, to: u64, name: &str) -> io::Result<()> {
    let object = child(file, from, name)?;
    let before = digest_of_others(file, to, name)?;
    file.set_link(to, name, object)?;
    if digest_of_others(file, to, name)? != before {
        return Err(io::Error::other("a link of its group would be lost"));
    }
    Ok(())
}

fn child(file: &Structure, group: u64, name: &str) -> io::Result<u64> {
    let links = file.links(group)?.unwrap_or_default();
    hard_link(&links, name).ok_or_else(|| io::Error::other(format!("{name} was not written")))
}

/// Of all of a group's links but one, in any order.
fn digest_of_others(file: &Structure, group: u64, name: &str) -> io::Result<u64> {
    let mut sum = 0_u64;
    for link in file.links(group)?.unwrap_or_default().iter().filter(|link| link.name != name) {
        let mut hasher = DefaultHasher::new();
        link.encode(&FormatContext::default_v3()).hash(&mut hasher);
        sum = sum.wrapping_add(hasher.finish());
    }
    Ok(sum)
}
