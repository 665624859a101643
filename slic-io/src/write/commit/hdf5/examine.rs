//! Whether a dataset can be written to an HDF5 file without loss, and where in the file it goes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use rust_hdf5::format::messages::link::{LinkMessage, LinkTarget};
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File};

use super::{cannot_add, full_name, nexus, open};
use crate::codec::DEFLATE_LEVEL;
use crate::error::{corrupt, hdf5, invalid};
use crate::hdf5_structure::Structure;
use crate::write::commit::member::{Member, Origin, RESULT_MARK, SAVED_MARK, Signs, needs_overwrite};
use crate::write::commit::refusal;
use crate::write::commit::rename::Examined;

/// The memory for each link of a group whose index is built anew. A group of 30,000 short names took 320 bytes for each.
const LINK_BYTES: u64 = 448;
/// The same for each object of a file that the library loads whole. Small datasets took 5.3 KiB.
const OBJECT_BYTES: u64 = 8 << 10;

/// The links that one node holds in a group's index by name, and in that by age.
const LINKS_BY_NAME: usize = 45;
const LINKS_BY_AGE: usize = 33;

/// The attributes by which netCDF-4 knows its files.
const NETCDF_MARKS: [&str; 2] = ["_NCProperties", "_nc3_strict"];
/// The attributes of a dataset that dimension scales refer to by its address.
const SCALE_MARKS: [&str; 2] = ["DIMENSION_LIST", "REFERENCE_LIST"];

/// An earlier file whose other contents must stay.
pub(super) struct Earlier {
    pub bytes: File,
    pub structure: Structure,
    /// The address of the last group on the dataset's path that exists.
    pub group: u64,
    /// The rest of the path.
    pub rest: String,
    /// The address of the dataset that is replaced, if nothing else needs it, so that its room can be used again.
    pub spent: Option<u64>,
    /// The address of this crate's NeXus entry, if that describes the dataset.
    pub entry: Option<u64>,
    /// The most links that a group on the path has.
    most_links: usize,
}

/// Finds whether the file at `target` has anything to keep, and fails if the dataset cannot be added to it safely. It
/// leaves `examined` with the lock that keeps HDF5's writers out.
pub(super) fn examine(target: &Path, examined: &Examined, member: &Member) -> io::Result<Option<Earlier>> {
    let Some(file) = examined.file.as_ref().map(|held| &held.0) else { return Ok(None) };
    if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
        return Err(refusal("another program has the file open for writing; close it there"));
    }
    let structure = Structure::new(file.try_clone()?);
    if structure.as_ref().is_ok_and(Structure::is_open_for_writing) {
        return Err(refusal(
            "another program has the file open for writing; close it there, or if that program has crashed, run \
             `h5clear -s` on the file",
        ));
    }
    if file.metadata()?.len() == 0 || (member.overwrite && member.name.is_empty()) {
        return Ok(None);
    }
    let earlier = structure.and_then(|structure| examine_contents(target, file.try_clone()?, structure, member));
    // The library opens the file by its name, so it may have read another version.
    examined.check(target)?;
    let is_refusal =
        |error: &io::Error| matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::InvalidInput);
    earlier.map_err(|error| if is_refusal(&error) { error } else { cannot_add(member, &error) })
}

fn examine_contents(target: &Path, bytes: File, structure: Structure, member: &Member) -> io::Result<Option<Earlier>> {
    if structure.is_truncated() {
        return Err(corrupt("it is truncated"));
    }
    let contents = open(target)?;
    let name = full_name(member);
    let root_links = structure.links(structure.root())?.unwrap_or_default();
    let root_attributes = contents.root_group().attr_names().map_err(hdf5)?;
    let entry = nexus::our_entry(&contents, &structure, &root_links, &name)?;
    let is_alone = match &entry {
        Some(entry) => entry.is_untouched && root_links.len() == 2 && root_attributes.len() == 1,
        None => root_links.len() == 1 && root_attributes.is_empty(),
    };
    let entry = entry.map(|entry| entry.address).filter(|_| !structure.has_extension());
    let group = structure.root();
    let mut earlier = Earlier { bytes, structure, group, rest: name.clone(), spent: None, entry, most_links: 0 };
    let replaced = earlier.descend(root_links, &name)?;
    if let Some(link) = &replaced {
        earlier.examine_replaced(&contents, link, member)?;
    }
    if is_alone && replaced.is_some() && member.name.is_empty() {
        return Ok(None);
    }
    if NETCDF_MARKS.iter().any(|mark| root_attributes.iter().any(|key| key == mark)) {
        return Err(refusal("it is netCDF, whose readers need more than a plain dataset has; write to another file"));
    }
    if replaced.is_some() {
        nexus::check_coordinates(&contents, &earlier, member)?;
    }
    if earlier.structure.has_extension() {
        check_groups_are_small(&earlier.structure)?;
    }
    File::options().write(true).open(target)?;
    Ok(Some(earlier))
}

/// The library builds the indices of a file with an extension anew. It leaves the last of several nodes nearly empty,
/// and libhdf5 damages such a group when it deletes from it.
fn check_groups_are_small(structure: &Structure) -> io::Result<()> {
    let mut large = None;
    structure.visit_groups(|path, links| {
        let has_ages = links.iter().any(|link| link.creation_order.is_some());
        if links.len() >= if has_ages { LINKS_BY_AGE } else { LINKS_BY_NAME } {
            large = Some(format!("{path}/ has {} members", links.len()));
        }
    })?;
    let Some(large) = large else { return Ok(()) };
    Err(refusal(format!(
        "it has pages, shared messages or saved free space, and {large}, too many to add to such a file safely; write to \
         another file"
    )))
}

impl Earlier {
    /// Goes from the root, which has `links`, down the groups of `name` that exist. Returns the link that has that name.
    fn descend(&mut self, mut links: Vec<LinkMessage>, name: &str) -> io::Result<Option<LinkMessage>> {
        loop {
            self.most_links = self.most_links.max(links.len());
            let (next, after) = self.rest.split_once('/').unwrap_or((&self.rest, ""));
            let Some(link) = links.into_iter().find(|link| link.name == next) else { return Ok(None) };
            if after.is_empty() {
                return Ok(Some(link));
            }
            // A path through a link could lead into another file.
            let below = match link.target {
                LinkTarget::Hard { address } => self.structure.links(address)?.map(|links| (address, links)),
                _ => None,
            };
            let Some(below) = below else {
                let group = &name[..name.len() - after.len() - 1];
                return Err(invalid(format!("/{group} is a dataset or a link, so nothing can be added within it")));
            };
            (self.group, links) = below;
            self.rest = after.to_owned();
        }
    }

    /// Fails if `member` may not take the place of `link`.
    fn examine_replaced(&mut self, contents: &H5File, link: &LinkMessage, member: &Member) -> io::Result<()> {
        let name = full_name(member);
        let mut origin = Origin::Foreign;
        if let LinkTarget::Hard { address } = link.target {
            if self.structure.is_group(address)? && !member.overwrite && !member.name.is_empty() {
                return Err(needs_overwrite(
                    format!("/{name} is a group; name a dataset in it"),
                    "it and all that it holds",
                ));
            }
            if let Ok(dataset) = contents.dataset(&name) {
                origin = signs(&dataset, &name).origin();
                let has_scales = SCALE_MARKS.iter().any(|mark| dataset.attr(mark).is_ok());
                if origin != Origin::Foreign && !has_scales && self.structure.link_count(address)? == 1 {
                    self.spent = Some(address);
                }
            }
        }
        if member.may_replace(origin) {
            return Ok(());
        }
        let cause = format!("it has a /{name} that is not an earlier result; name another dataset after a colon");
        Err(needs_overwrite(cause, if member.name.is_empty() { "the whole file" } else { "that one" }))
    }

    /// What it takes to add the dataset.
    pub(super) fn memory(&self) -> io::Result<u64> {
        if !self.structure.has_extension() {
            return Ok(self.most_links as u64 * LINK_BYTES);
        }
        let mut objects = 0;
        self.structure.visit_groups(|_, links| objects += links.len() as u64)?;
        Ok(objects * OBJECT_BYTES)
    }
}

fn signs(dataset: &H5Dataset, name: &str) -> Signs {
    let has = |key| dataset.attr(key).is_ok();
    let is_32_bits = matches!(dataset.datatype(), Ok(DatatypeMessage::FixedPoint { size: 4, .. }));
    Signs {
        has_our_codec: matches!(dataset.filters().as_deref(), Ok([gzip]) if gzip.cd_values == [DEFLATE_LEVEL]),
        has_result_mark: has(RESULT_MARK),
        has_saved_mark: has(SAVED_MARK),
        has_our_metadata: has("axes"),
        looks_like_labels: is_32_bits && name != "image",
    }
}
