//! A file of labels: what it records of itself, which of its labels are regions, and the image that goes with it.

mod ids;
mod pair;
mod record;

pub(crate) use ids::{Id, IdRule, SLAB_LABELS, own_nodata, reading_of_labels};
pub(crate) use pair::{Pair, PairRequest, background_taken, check_rank, open_beside, open_labels};
pub(crate) use record::{OPTIONS_KEY, result_options};
pub use record::{Record, grid_with_spacing, label_options, label_writer_options, record};
