//! Where a store's files are: in a folder, or behind a [`ZarrStore`].

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use serde_json::Value;

use crate::error::corrupt;
use crate::read::detect::is_zarr;

/// A part of a key's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ByteRange {
    /// These bytes.
    Within(Range<u64>),
    /// So many at the end.
    Last(u64),
}

/// A Zarr store that is not a folder, such as one on a server. [`OpenOptions::open_zarr`](crate::OpenOptions::open_zarr)
/// reads it. Its methods are called on the threads of the current rayon pool.
pub trait ZarrStore: Send + Sync {
    /// The value of a key such as `0/zarr.json`, or a part of it. `None` must mean that there is no such key, since a
    /// chunk that is absent reads as the fill value.
    ///
    /// # Errors
    /// If the store cannot be reached or read.
    fn get(&self, key: &str, range: Option<ByteRange>) -> io::Result<Option<Vec<u8>>>;

    /// The names in a group. A store that cannot list may give none or fail, and then the metadata's own lists are used.
    ///
    /// # Errors
    /// If the store cannot be reached or read.
    fn list(&self, group: &str) -> io::Result<Vec<String>>;
}

#[derive(Clone)]
pub(super) enum Tree {
    Folder,
    /// Its paths are keys, from the root of the store.
    Store(Arc<Fetched>),
}

/// A store, and the metadata that it has given so far.
pub(super) struct Fetched {
    pub store: Arc<dyn ZarrStore>,
    metadata: Mutex<HashMap<String, Option<Vec<u8>>>>,
    /// The first failure to get metadata. Some metadata is only looked for, but its loss must not pass for its absence.
    failure: Mutex<Option<io::Error>>,
}

/// A group or an array.
pub(super) struct Node {
    pub metadata: Value,
    pub attributes: Value,
}

impl Node {
    pub(super) fn is_array(&self) -> bool {
        !self.metadata.is_null() && self.metadata["node_type"] != "group"
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The key for a path. Nothing in a store's metadata can lead out of it.
pub(super) fn key(path: &Path) -> String {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

impl Tree {
    pub(super) fn of(store: Arc<dyn ZarrStore>) -> Self {
        Self::Store(Arc::new(Fetched { store, metadata: Mutex::default(), failure: Mutex::default() }))
    }

    /// Fails if any metadata could not be got.
    pub(super) fn check(&self) -> io::Result<()> {
        let Self::Store(fetched) = self else { return Ok(()) };
        locked(&fetched.failure).take().map_or(Ok(()), Err)
    }

    /// Has [`check`](Self::check) fail, if this is a store whose reads may fail for a while.
    pub(super) fn fail(&self, error: io::Error) {
        if let Self::Store(fetched) = self {
            locked(&fetched.failure).get_or_insert(error);
        }
    }

    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let Self::Store(fetched) = self else {
            return match fs::read(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                bytes => bytes.map(Some),
            };
        };
        let key = key(path);
        if let Some(known) = locked(&fetched.metadata).get(&key) {
            return Ok(known.clone());
        }
        let report = |error: &io::Error| self.fail(io::Error::new(error.kind(), format!("{key}: {error}")));
        let bytes = fetched.store.get(&key, None).inspect_err(report)?;
        locked(&fetched.metadata).insert(key, bytes.clone());
        Ok(bytes)
    }

    /// A file of metadata, or null if there is none.
    pub(super) fn json(&self, folder: &Path, name: &str) -> io::Result<Value> {
        let Some(bytes) = self.read(&folder.join(name))? else { return Ok(Value::Null) };
        super::parse(&bytes).map_err(|error| corrupt(format!("damaged {name}: {error}")))
    }

    pub(super) fn node(&self, folder: &Path) -> io::Result<Node> {
        Ok(match self.json(folder, "zarr.json")? {
            Value::Null => Node { metadata: self.json(folder, ".zarray")?, attributes: self.json(folder, ".zattrs")? },
            metadata => Node { attributes: metadata["attributes"].clone(), metadata },
        })
    }

    pub(super) fn is_node(&self, folder: &Path) -> bool {
        let has = |name: &&str| self.read(&folder.join(name)).is_ok_and(|bytes| bytes.is_some());
        match self {
            Self::Folder => is_zarr(folder),
            Self::Store(_) => ["zarr.json", ".zarray", ".zgroup"].iter().any(has),
        }
    }

    /// `folder` in a form whose ancestors are all the groups above it.
    pub(super) fn rooted(&self, folder: &Path) -> Option<PathBuf> {
        match self {
            Self::Folder => std::path::absolute(folder).ok(),
            Self::Store(_) => Some(key(folder).into()),
        }
    }

    /// Whether a search may go on into `folder`. A link could lead in a circle.
    pub(super) fn is_link(&self, folder: &Path) -> bool {
        matches!(self, Self::Folder) && folder.is_symlink()
    }

    /// The names that may be those of arrays and groups in the group `node`, which is in `folder`.
    pub(super) fn names(&self, folder: &Path, node: &Node) -> io::Result<Vec<String>> {
        let Self::Store(fetched) = self else {
            return fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect();
        };
        let mut names = fetched.store.list(&key(folder)).unwrap_or_default();
        if names.is_empty() {
            names = self.consolidated_names(folder)?;
        }
        if names.is_empty() {
            names = super::ome::members(&node.attributes, |name| self.is_node(&folder.join(name)));
        }
        Ok(names)
    }

    /// The names in `folder`, by the consolidated metadata of that group or of one above it.
    fn consolidated_names(&self, folder: &Path) -> io::Result<Vec<String>> {
        let folder = PathBuf::from(key(folder));
        for group in folder.ancestors() {
            let of_version_3 = self.json(group, "zarr.json")?["consolidated_metadata"]["metadata"].take();
            let listed =
                if of_version_3.is_null() { self.json(group, ".zmetadata")?["metadata"].take() } else { of_version_3 };
            let Some(listed) = listed.as_object() else { continue };
            let within =
                |path: &String| Some(group.join(path).strip_prefix(&folder).ok()?.iter().next()?.to_str()?.to_owned());
            let mut names: Vec<_> = listed.keys().filter_map(within).filter(|name| !name.starts_with('.')).collect();
            names.sort();
            names.dedup();
            return Ok(names);
        }
        Ok(Vec::new())
    }

    /// Whether the chunks of the array in `folder`, which has `rank` axes, are in a folder for each index.
    pub(super) fn has_nested_chunks(&self, folder: &Path, rank: usize, is_likely: bool) -> io::Result<bool> {
        let Self::Store(fetched) = self else {
            let is_index =
                |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().first().is_some_and(u8::is_ascii_digit);
            return Ok(fs::read_dir(folder)?.flatten().find(is_index).is_some_and(|entry| entry.path().is_dir()));
        };
        let has_first = |separator| {
            let first = key(&folder.join(vec!["0"; rank].join(separator)));
            fetched.store.get(&first, Some(ByteRange::Within(0..1))).map(|bytes| bytes.is_some())
        };
        Ok(!has_first(".")? && (is_likely || has_first("/")?))
    }
}
