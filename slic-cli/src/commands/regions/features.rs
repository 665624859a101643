//! `--feature NAME=FILE`: further images to measure.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::failure::WrongCall;
use crate::input::Input;
use crate::labels;

/// What the columns of the input itself start with.
pub const INPUT_NAME: &str = "intensity";

#[derive(Clone)]
pub struct Feature {
    pub name: String,
    path: PathBuf,
}

pub fn feature(text: &str) -> Result<Feature, &'static str> {
    let equals = text.match_indices('=').map(|(at, _)| at).find(|&at| at > 0);
    let parts = equals.map(|at| (text[..at].trim(), &text[at + 1..]));
    match parts.filter(|(name, path)| !name.is_empty() && !path.is_empty()) {
        // Where cells end at semicolons, quotes in the middle of a line do not hold the name together.
        Some((name, _)) if name.contains(|c: char| c == ';' || c.is_control()) => {
            Err("a name cannot hold a semicolon, a tab or a line break, at which spreadsheets would split it")
        }
        Some((name, path)) => Ok(Feature { name: name.into(), path: path.into() }),
        None => Err("expected NAME=FILE, such as edges=gradient.tif"),
    }
}

/// Reads the headers, and checks that each has a name of its own and the labels' shape. `find` gives the file for a
/// feature's path.
pub fn open(features: &[Feature], labels: &Input, find: impl Fn(&Path) -> Result<PathBuf>) -> Result<Vec<Input>> {
    let mut names = HashSet::from([INPUT_NAME.to_owned()]);
    let open = |Feature { name, path }: &Feature| {
        if !names.insert(name.to_lowercase()) {
            bail!(WrongCall(format!("--feature {name}: the table already has columns of that name")));
        }
        labels::open_image(labels, &find(path)?, None, &Default::default())
            .with_context(|| format!("cannot use the feature {name}"))
    };
    features.iter().map(open).collect()
}
