//! How features are pooled over labels.

use std::str::FromStr;

use crate::Error;

/// What a region's features are reduced to. It parses from `mean`, `sum` or `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// Their mean over its voxels.
    #[default]
    Mean,
    /// Their sum over its voxels.
    Sum,
    /// Their maximum, which is NaN if any is. The voxels that have it share its gradient equally.
    Max,
}

impl FromStr for Reduce {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "mean" => Ok(Self::Mean),
            "sum" => Ok(Self::Sum),
            "max" => Ok(Self::Max),
            _ => Err(Error::option("reduce", format_args!("{text:?}"), "mean, sum or max")),
        }
    }
}

/// Whether the first axis of the labels counts the images of a batch, and which rows those have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Batching {
    /// The labels are one image. A table has the shape (rows, channels).
    #[default]
    None,
    /// Each image has rows of its own. A table has the shape (images, rows, channels).
    Padded,
    /// The labels count through the whole batch. A table has the shape (rows, channels).
    Packed,
}

/// The options of [`Engine::pooling`](crate::Engine::pooling). Each field has a method of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
#[allow(missing_docs)]
pub struct PoolingOptions {
    pub rows: usize,
    pub first_label: u32,
    pub batching: Batching,
    pub channels_first: bool,
}

impl PoolingOptions {
    /// For one image whose labels count from 1 up to at most `rows`, and whose channels come last.
    pub fn new(rows: usize) -> Self {
        Self { rows, first_label: 1, batching: Batching::None, channels_first: false }
    }

    /// The label of the first row. All below it are background.
    pub fn first_label(self, first_label: u32) -> Self {
        Self { first_label, ..self }
    }

    /// Whether the labels are a batch.
    pub fn batching(self, batching: Batching) -> Self {
        Self { batching, ..self }
    }

    /// Whether the channels of features and paintings come before their spatial axes, as in (B, C, H, W).
    pub fn channels_first(self, channels_first: bool) -> Self {
        Self { channels_first, ..self }
    }
}
