//! The renames that give outputs their names, and the order in which they are made and taken back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::MAX_ATTEMPTS;
use super::rename::Rename;
use super::temporary::{Temporary, sync_folder, uninterrupted};
use crate::error::{Error, Result, about, invalid, is_conflict};

/// All that remains to do for one output.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Files that describe what the output replaces, and go with that.
    pub stale: Vec<PathBuf>,
    /// The last is that of the output itself.
    pub renames: Vec<Rename>,
    /// They follow the renames of all outputs, in this order.
    pub edits: Vec<Box<dyn Edit>>,
}

/// A change to a file that other jobs change too. It can be worked out again if one of them comes between.
pub(super) trait Edit: fmt::Debug {
    /// The rename that makes the change, or `None` if there is nothing to change. It reads through `view`.
    fn prepare(&self, view: &View<'_>) -> io::Result<Option<Rename>>;
}

/// The files as they will be once some renames are made.
#[derive(Default)]
pub(super) struct View<'a>(Vec<&'a Rename>);

impl View<'_> {
    /// Where what will be at `path` is now.
    pub(super) fn source_of(&self, path: &Path) -> PathBuf {
        self.0.iter().rev().find_map(|rename| rename.source_of(path)).unwrap_or_else(|| path.to_owned())
    }
}

impl Plan {
    pub(super) fn of(rename: Rename) -> Self {
        Self { renames: vec![rename], ..Self::default() }
    }

    /// The rename of each edit. They are written and synced beforehand, so that they follow the others at once.
    fn prepare_edits(&self) -> io::Result<Vec<Option<Rename>>> {
        let mut prepared = Vec::new();
        for edit in &self.edits {
            let view = View(self.renames.iter().chain(prepared.iter().flatten()).collect());
            prepared.push(edit.prepare(&view)?);
        }
        Ok(prepared)
    }
}

/// Carries out the plans of outputs with these names, or none of them.
pub(super) fn carry_out(mut plans: Vec<(&Path, Plan)>) -> Result<()> {
    let Some(&(first, _)) = plans.first() else { return Ok(()) };
    check_apart(&plans)?;
    let mut prepared = Vec::with_capacity(plans.len());
    for (name, plan) in &plans {
        prepared.push(about(name, || plan.prepare_edits())?);
    }
    for (name, plan) in &plans {
        about(name, || plan.renames.iter().try_for_each(Rename::check))?;
    }
    let mut done = Done::default();
    let make_all = || {
        let outcome = done.make_all(&mut plans, prepared);
        if outcome.is_err() {
            done.undo();
        }
        Ok(outcome?)
    };
    about(first, || uninterrupted(make_all))?;
    // Syncing is slow, and a kill between two renames would leave only some outputs new.
    let folders: BTreeSet<_> = done.renames.iter().filter_map(|rename| rename.target().parent()).collect();
    folders.into_iter().for_each(sync_folder);
    Ok(())
}

/// Fails if one output is another, or lies within it.
fn check_apart(plans: &[(&Path, Plan)]) -> Result<()> {
    let mut targets: Vec<_> =
        plans.iter().filter_map(|(name, plan)| Some((plan.renames.last()?.target(), *name))).collect();
    // What lies within a folder sorts right after it.
    targets.sort_by_key(|&(target, _)| target);
    for [(outer, first), (inner, second)] in targets.array_windows() {
        if inner.starts_with(outer) {
            return Err(Error::new(second, invalid(format!("it cannot be written together with {}", first.display()))));
        }
    }
    Ok(())
}

/// The steps that have been taken. What they have replaced is removed when this is dropped.
#[derive(Default)]
struct Done {
    /// Each stale file, and the name that it has now.
    set_aside: Vec<(PathBuf, Temporary)>,
    renames: Vec<Rename>,
}

impl Done {
    fn make_all(&mut self, plans: &mut [(&Path, Plan)], prepared: Vec<Vec<Option<Rename>>>) -> Result<()> {
        // These go first, since another output may be a new file of the same name.
        for (name, plan) in plans.iter_mut() {
            about(name, || plan.stale.drain(..).try_for_each(|file| self.set_aside(file)))?;
        }
        for (name, plan) in plans.iter_mut() {
            about(name, || plan.renames.drain(..).try_for_each(|rename| self.make(rename)))?;
        }
        for ((name, plan), prepared) in plans.iter().zip(prepared) {
            about(name, || self.make_edits(&plan.edits, prepared))?;
        }
        Ok(())
    }

    fn set_aside(&mut self, file: PathBuf) -> io::Result<()> {
        let aside = Temporary::file(&file)?;
        match fs::rename(&file, aside.path()) {
            Ok(()) => self.set_aside.push((file, aside)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                return Err(io::Error::new(error.kind(), format!("cannot remove {}: {error}", file.display())));
            }
        }
        Ok(())
    }

    fn make(&mut self, mut rename: Rename) -> io::Result<()> {
        rename.make()?;
        self.renames.push(rename);
        Ok(())
    }

    /// The outputs stay in place while an edit is tried again, since other jobs may have begun to build on them.
    fn make_edits(&mut self, edits: &[Box<dyn Edit>], prepared: Vec<Option<Rename>>) -> io::Result<()> {
        let mut conflicts = 0;
        for (edit, mut rename) in edits.iter().zip(prepared) {
            loop {
                // After a conflict, what was prepared rests on a file that never got its name.
                if conflicts > 0 || rename.is_none() {
                    rename = edit.prepare(&View::default())?;
                }
                match rename.take().map_or(Ok(()), |rename| self.make(rename)) {
                    Ok(()) => break,
                    Err(error) if is_conflict(&error) && conflicts < MAX_ATTEMPTS => conflicts += 1,
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    fn undo(&self) {
        self.renames.iter().rev().for_each(Rename::undo);
        for (file, aside) in &self.set_aside {
            // The failure that led here is the one to report.
            let _ = fs::rename(aside.path(), file);
        }
    }
}
