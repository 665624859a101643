//! Further images to measure, each under a name.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;

use serde::Deserialize;
use slic_host::{Remedy, message};

use crate::error::{Error, Result};

/// What the columns of the input itself start with.
pub(super) const INPUT_NAME: &str = "intensity";

/// Another image to measure. It parses from `NAME=FILE`, and serde reads it as a pair.
#[derive(Clone, Debug, Deserialize)]
pub struct Feature {
    /// What its columns start with, as in `NAME_mean`.
    pub name: String,
    /// The image, which is matched to the labels by its place.
    pub path: PathBuf,
}

impl FromStr for Feature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A name may start with an equals sign.
        let equals = text.match_indices('=').map(|(at, _)| at).find(|&at| at > 0);
        match equals.map(|at| (text[..at].trim(), &text[at + 1..])) {
            Some((name, path)) if !path.is_empty() => Ok(Self { name: name.into(), path: path.into() }),
            _ => Err(Error::option("expected NAME=FILE, such as edges=gradient.tif")),
        }
    }
}

/// Checks that each feature has a name of its own, which a header can hold.
pub(super) fn check_names(features: &[Feature]) -> Result<()> {
    let mut names = HashSet::from([INPUT_NAME.to_owned()]);
    for Feature { name, .. } in features {
        let fault = if name.is_empty() {
            "it needs a name"
        } else if name.contains(|c: char| c == ';' || c.is_control()) {
            "a name cannot hold a semicolon, a tab or a line break, at which spreadsheets would split it"
        } else if !names.insert(name.to_lowercase()) {
            "the table already has columns of that name"
        } else {
            continue;
        };
        return Err(Error::option(message!(Remedy::option("features"), format!(" {name}: {fault}"))));
    }
    Ok(())
}
