//! What lies below a group.

use std::collections::VecDeque;
use std::io;

use rust_hdf5::{H5File, Hdf5Error, LinkClass};

use super::{dtype, group, shape};
use crate::Dataset;
use crate::error::hdf5;
use crate::read::candidates::images;

/// Bounds on the search, since hard links may form loops.
const MAX_LINKS: usize = 20_000;
const MAX_DEPTH: usize = 12;

pub(super) struct Survey {
    pub images: Vec<Dataset>,
    /// The names of the groups, that at the top included.
    pub groups: Vec<String>,
    /// Each link to a file that is not there, with that file's name.
    pub missing: Vec<(String, String)>,
}

impl Survey {
    pub(super) fn of(file: &H5File, within: &str) -> io::Result<Self> {
        // From the root, the library lists each dataset once however many links it has, but follows no link to a file.
        let from_root = within == "/";
        let mut names = if from_root { file.dataset_names().map_err(hdf5)? } else { Vec::new() };
        let (mut pending, mut left) = (VecDeque::from([(within.trim_end_matches('/').to_owned(), 0)]), MAX_LINKS);
        let (mut groups, mut missing) = (Vec::new(), Vec::new());
        while let Some((path, depth)) = pending.pop_front().filter(|_| left > 0) {
            let Some(group) = group(file, &path) else { continue };
            for link in group.link_names().map_err(hdf5)?.into_iter().take(left) {
                left -= 1;
                let (class, name) = (group.link_class(&link).map_err(hdf5)?, format!("{path}/{link}"));
                let is_external = matches!(class, LinkClass::External { .. });
                if is_external && let Err(Hdf5Error::ExternalFileNotFound { file, .. }) = file.dataset(&name) {
                    missing.push((name.clone(), file));
                }
                if depth < MAX_DEPTH && !matches!(class, LinkClass::Soft { .. }) {
                    pending.push_back((name.clone(), depth + 1));
                }
                if is_external || !from_root {
                    names.push(name);
                }
            }
            groups.push(path);
        }
        let describe = |name: String| {
            let name = format!("/{}", name.trim_start_matches('/'));
            let dataset = file.dataset(&name).ok()?;
            Some(Dataset { name, shape: shape(&dataset).ok()?, dtype: dtype(&dataset).ok()? })
        };
        Ok(Self { images: images(names.into_iter().filter_map(describe).collect()), groups, missing })
    }
}
