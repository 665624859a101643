//! The objects of HDF5 files that inputs are read through.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::FileId;
use super::claims::Name;
use crate::Location;
use crate::hdf5_structure::{Node, Structure, Trails};

/// An input's objects are looked up only once an output goes to one of its files, which few outputs do.
#[derive(Default)]
pub(super) struct Datasets {
    files: HashMap<FileId, Readers>,
    /// The file of the last output, whose groups the next is likely to need.
    open: Option<(FileId, Trails)>,
}

/// The inputs that are read from one file.
#[derive(Default)]
struct Readers {
    not_looked_up: Vec<(Arc<Location>, Name)>,
    nodes: HashMap<Node, Name>,
    /// One for which it is not known what it needs of the file, or which needs its bytes as they lie.
    of_all: Option<Name>,
}

impl Datasets {
    /// `files` are all those that the dataset `input` is read from.
    pub(super) fn read(&mut self, files: &[PathBuf], input: Location, name: &Name) {
        let input = Arc::new(input);
        for id in files.iter().filter_map(|file| FileId::of(file)) {
            self.files.entry(id).or_default().not_looked_up.push((input.clone(), name.clone()));
        }
    }

    /// The input that is read through what the dataset `output` names.
    pub(super) fn replaced_by(&mut self, output: &Location) -> Option<Name> {
        let id = FileId::of(output.file())?;
        let readers = self.files.get_mut(&id)?;
        if self.open.as_ref().is_none_or(|(open, _)| *open != id) {
            self.open = open(output.file()).ok().map(|trails| (id.clone(), trails));
        }
        let Some((_, trails)) = &mut self.open else { return readers.any() };
        for (input, name) in std::mem::take(&mut readers.not_looked_up) {
            match nodes_in(&id, trails, &input) {
                Some(nodes) => readers.nodes.extend(nodes.into_iter().map(|node| (node, name.clone()))),
                None => readers.of_all = Some(name),
            }
        }
        let Ok(named) = trails.named(output.dataset()?) else { return readers.any() };
        named.iter().find_map(|node| readers.nodes.get(node)).or(readers.of_all.as_ref()).cloned()
    }
}

impl Readers {
    fn any(&self) -> Option<Name> {
        let first = self.not_looked_up.first().map(|(_, name)| name);
        first.or(self.of_all.as_ref()).or_else(|| self.nodes.values().next()).cloned()
    }
}

fn open(file: &Path) -> io::Result<Trails> {
    Ok(Trails::new(Structure::new(File::open(file)?)?))
}

/// What `input` is read through in the file `id`, or `None` if that may be any of it.
fn nodes_in(id: &FileId, trails: &mut Trails, input: &Location) -> Option<Vec<Node>> {
    let mut nodes = Vec::new();
    for source in crate::read::hdf5_sources(input).ok()? {
        if FileId::of(source.file()).as_ref() == Some(id) {
            nodes.extend(trails.passed(source.dataset()?).ok()?);
        }
    }
    Some(nodes)
}

/// All that a dataset is read from. There is nothing if `location` is no dataset that can be read.
pub(super) fn sources(location: &Location) -> Vec<Location> {
    crate::read::hdf5_sources(location).unwrap_or_default()
}
