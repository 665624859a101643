//! An array that goes into a container, and which of the arrays there it may replace.

use std::io;
use std::path::{Component, Path};

use slic_host::{Message, Remedy, message};

use super::refusal;
use crate::Location;
use crate::error::invalid;
use crate::write::Layout;

/// The attribute of labels, and of an image that a job has made.
pub(super) const RESULT_MARK: &str = crate::record::VERSION_KEY;
/// The attribute of any other image that this crate writes to HDF5 or Zarr.
pub(super) const SAVED_MARK: &str = "slic_saved";

/// An array that goes to a format that may hold others.
#[derive(Debug)]
pub(super) struct Member {
    /// The parts of its name within the container. There are none if the output's name gave none.
    pub name: Vec<String>,
    pub layout: Layout,
    pub overwrite: bool,
}

/// Where an array in a container came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// A job made it, and can make it again.
    Result,
    /// This crate wrote it, but from the caller's own samples.
    Saved,
    Foreign,
}

/// What an array shows of its origin.
pub(super) struct Signs {
    /// Whether it has this crate's unusual compression. Attributes alone prove nothing: programs copy them to what they
    /// derive.
    pub has_our_codec: bool,
    pub has_result_mark: bool,
    pub has_saved_mark: bool,
    /// Whether its metadata is otherwise as this crate writes it. Earlier releases marked only the command's results.
    pub has_our_metadata: bool,
    /// Whether it has the type of those releases' labels, and not the name of their images.
    pub looks_like_labels: bool,
}

impl Signs {
    pub(super) fn origin(&self) -> Origin {
        if !self.has_our_codec {
            Origin::Foreign
        } else if self.has_result_mark {
            Origin::Result
        } else if self.has_saved_mark {
            Origin::Saved
        } else if !self.has_our_metadata {
            Origin::Foreign
        } else if self.looks_like_labels {
            Origin::Result
        } else {
            Origin::Saved
        }
    }
}

/// Gives an array the attribute by which a later run knows its origin.
pub(crate) fn mark(layout: &mut Layout) {
    let key = if is_result(layout) { RESULT_MARK } else { SAVED_MARK };
    if !has_attribute(layout, key) {
        layout.attributes.push((key.into(), env!("CARGO_PKG_VERSION").into()));
    }
}

fn is_result(layout: &Layout) -> bool {
    layout.is_labels || has_attribute(layout, RESULT_MARK)
}

fn has_attribute(layout: &Layout, key: &str) -> bool {
    layout.attributes.iter().any(|(known, _)| known == key)
}

impl Member {
    pub(super) fn new(location: &Location, layout: &Layout, overwrite: bool) -> io::Result<Self> {
        let name: Vec<_> = location.dataset_parts().map(str::to_owned).collect();
        let is_name = |part: &String| Path::new(part).components().eq([Component::Normal(part.as_ref())]);
        if location.dataset().is_some() && (name.is_empty() || !name.iter().all(is_name)) {
            return Err(invalid("a dataset's name must follow the colon, such as :/labels"));
        }
        Ok(Self { name, layout: layout.clone(), overwrite })
    }

    /// Whether it may take the place of an array of this origin.
    pub(super) fn may_replace(&self, origin: Origin) -> bool {
        match origin {
            Origin::Result => true,
            Origin::Saved => self.overwrite || !is_result(&self.layout),
            Origin::Foreign => self.overwrite,
        }
    }
}

/// The refusal to replace something. `what` is all that the option would replace.
pub(super) fn needs_overwrite(cause: impl Into<Message>, what: &str) -> io::Error {
    refusal(message!(cause.into(), format!(", or replace {what} with "), Remedy::set("overwrite", "true")))
}
