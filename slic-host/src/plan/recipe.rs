//! A job's stages, in order. This is the one place that turns options into stages.
//!
//! Each driver, the sizer and the progress take a [`Recipe`] apart with no `..`, and match its parts with no wildcard.
//! So a new stage does not compile until each of them has said what it does about it.

use super::Task;
use crate::{IntensityRange, Merge};

/// The fields are in the order in which their stages run.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub looks: Looks,
    pub seeds: Seeds,
    pub clustering: &'static [Clustering],
    pub connection: Connection,
    pub ending: Ending,
    /// Whether the last centres go to the caller.
    pub reads_centres: bool,
}

/// What the survey finds out. All of it begins in the first pass over the samples.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Look {
    Extremes,
    /// How many voxels lie inside the mask.
    Mask,
    /// Whether any sample has the no-data value.
    NoData,
    /// The tails and the noise, for the options that follow the data.
    Poll,
    /// Exact percentiles, which may take further passes.
    Percentiles,
}

#[derive(Clone, Copy)]
pub(crate) struct Looks([Option<Look>; 5]);

impl Looks {
    pub fn iter(self) -> impl Iterator<Item = Look> {
        self.0.into_iter().flatten()
    }

    pub fn has(self, look: Look) -> bool {
        self.0.contains(&Some(look))
    }
}

/// Where the first centres come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Seeds {
    Lattice,
    /// A pass over the mask.
    Mask,
    Given,
}

/// A run of iterations.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Clustering {
    /// Spreads a mask's seeds, and takes the step from their gaps.
    ByPosition,
    /// Ends in the assignment that gives labels.
    ByColour,
}

/// How clusters become segments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Connection {
    /// Each cluster is one, in however many pieces.
    None,
    Skimage,
    Similar,
}

/// What follows the connection.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// Nothing: each label is final when it is given.
    Deliver,
    /// A second look at the labels, which settles weak ones, closes gaps and gives tracked segments their ids.
    Settle,
    /// That, and then refinement.
    Refine,
}

impl Recipe {
    pub fn of(task: &Task<'_>) -> Self {
        let options = task.options;
        let looks = [
            Some(Look::Extremes),
            task.masked.then_some(Look::Mask),
            task.sought_absence().is_some().then_some(Look::NoData),
            (task.trims_range() || task.follows_noise()).then_some(Look::Poll),
            matches!(options.range_rule(), IntensityRange::Percentiles(..)).then_some(Look::Percentiles),
        ];
        let seeds = match task.seeds {
            Some(_) => Seeds::Given,
            None if task.masked => Seeds::Mask,
            None => Seeds::Lattice,
        };
        let clustering: &[_] = match seeds {
            Seeds::Mask => &[Clustering::ByPosition, Clustering::ByColour],
            Seeds::Lattice | Seeds::Given => &[Clustering::ByColour],
        };
        let connection = match options.merge_rule() {
            _ if !options.enforce_connectivity => Connection::None,
            Merge::Skimage => Connection::Skimage,
            Merge::Similar => Connection::Similar,
        };
        let ending = if options.refine {
            Ending::Refine
        } else if task.has_weak_orphans() || connection == Connection::None || options.track {
            Ending::Settle
        } else {
            Ending::Deliver
        };
        Self { looks: Looks(looks), seeds, clustering, connection, ending, reads_centres: task.keep_centres }
    }
}
