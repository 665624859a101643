//! Adds an array to a Zarr group, in the group's own version of the format.

mod dimensions;
mod edits;
mod examine;
mod origin;
mod version_2;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crate::write::zarr_node::{Node, Version, write_json};
use edits::{Catalogue, DropLevel, ListLabels};
use examine::Place;
pub(super) use examine::examine;

use super::Plan;
use super::member::Member;
use super::rename::Rename;
use super::temporary::{Temporary, sync_folder};

/// An array, or a pyramid of them, that an encoder writes in version 3.
#[derive(Debug)]
pub(super) struct NewArray {
    member: Member,
    /// The new groups into which the last plan moved it, and where in them it is.
    wrapped: Option<(Arc<Temporary>, PathBuf)>,
}

impl NewArray {
    pub(super) fn new(member: Member) -> Self {
        Self { member, wrapped: None }
    }

    /// `written` is the encoder's folder, and `root` the store.
    pub(super) fn plan(&mut self, written: &Arc<Temporary>, root: &Path) -> io::Result<Plan> {
        if let Some((_groups, array)) = self.wrapped.take() {
            fs::rename(array, written.path())?;
        }
        let place = examine(root, &self.member)?;
        dimensions::keep_apart(written.path(), &place, &self.member)?;
        if place.version == Version::V2 {
            version_2::convert(written.path(), &self.member)?;
        }
        let mut plan = Plan::default();
        for folder in &place.empty_folders {
            let file = folder.join(place.version.group_file());
            let temporary = Temporary::file(&file)?;
            write_json(temporary.path(), &place.version.empty_group())?;
            plan.renames.push(Rename::new(temporary.into(), file, None));
        }
        if let Some((group, level)) = place.level_of.clone() {
            plan.edits.push(Box::new(DropLevel { group, level, version: place.version }));
        }
        let listing = ListLabels::of(&place).filter(|_| Node::group_at(written.path()).is_some());
        let outermost = self.wrap(written, &place, listing.as_ref())?;
        if let Some(listing) = listing {
            plan.edits.push(Box::new(listing));
        }
        for catalogue in Catalogue::all_above(&place) {
            plan.edits.push(Box::new(catalogue));
        }
        plan.renames.push(Rename::new(outermost, place.target, Some(place.examined)));
        Ok(plan)
    }

    /// Moves the array into the groups that the store lacks, so that one rename adds them all.
    fn wrap(
        &mut self,
        written: &Arc<Temporary>,
        place: &Place,
        listing: Option<&ListLabels>,
    ) -> io::Result<Arc<Temporary>> {
        let Some((own, groups)) = place.below_target.split_last() else { return Ok(written.clone()) };
        let outermost = Arc::new(Temporary::folder(&place.target)?);
        let mut folders = vec![outermost.path().to_owned()];
        for group in groups {
            let folder = folders[folders.len() - 1].join(group);
            fs::create_dir(&folder)?;
            folders.push(folder);
        }
        let array = folders[groups.len()].join(own);
        fs::rename(written.path(), &array)?;
        self.wrapped = Some((outermost.clone(), array));
        for folder in &folders {
            write_json(&folder.join(place.version.group_file()), &place.version.empty_group())?;
        }
        if let Some(listing) = listing {
            listing.list_in_new_group(&folders[groups.len()])?;
        }
        for folder in &folders {
            sync_folder(folder);
        }
        Ok(outermost)
    }
}
