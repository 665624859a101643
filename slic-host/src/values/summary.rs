//! What a job returns.

use std::fmt;
use std::time::Duration;

use ndarray::{ArrayD, ArrayViewD};

use crate::{Centres, Device, Labelling, Merge, Message, Remedy, Stage, message};

/// A sign that the labels are not what was wanted. Its text names the cure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// Colour is too weak against position to move any boundary.
    #[non_exhaustive]
    SeedGrid {
        /// The compactness that was used.
        compactness: f64,
    },
    /// Fewer than half as many segments as seeds are left.
    #[non_exhaustive]
    LostSeeds {
        /// The seeds that were placed.
        seeded: u32,
        /// The segments that are left.
        count: u32,
        /// The [`min_size_factor`](crate::Options::min_size_factor), if it merged pieces and was above its default.
        min_size_factor: Option<f64>,
        /// The merge, if it took the segments away. Otherwise clusters lost all their voxels.
        merge: Option<Merge>,
    },
    /// No sample has the no-data value that was given for an image with a description, such as a file.
    #[non_exhaustive]
    UnusedNodata {
        /// That value.
        value: f64,
        /// The sample that is nearest to it, if any is at a finite distance.
        nearest: Option<f64>,
    },
    /// Exact mode has segmented samples that have the image's own no-data value.
    #[non_exhaustive]
    UnmaskedNodata {
        /// That value.
        value: f64,
    },
    /// Every sample has the same value.
    #[non_exhaustive]
    ConstantInput {
        /// That value.
        value: f64,
    },
    /// A job that is [refined](crate::Options::refine) cannot have its count, and has the nearest that it can.
    #[non_exhaustive]
    OtherCount {
        /// The segments that were asked for.
        wanted: u64,
        /// The segments that there are.
        count: u32,
    },
}

impl Warning {
    /// Its text, with the options that would mend it as values.
    pub fn message(&self) -> Message {
        match *self {
            Self::SeedGrid { compactness } => message!(
                format!(
                    "the result is only the seed grid, because the contrast is too low for compactness {compactness}; "
                ),
                "lower the compactness or, if outliers crush the contrast, give a range (",
                Remedy::set("range", "p0.1,p99.9"),
                ")",
            ),
            Self::LostSeeds { seeded, count, merge: None, .. } => message!(
                format!("most seeds lost all their voxels: {count} of {seeded} are left; raise "),
                Remedy::option("compactness"),
            ),
            Self::LostSeeds { seeded, count, min_size_factor, merge: Some(_) } => {
                let lower_the_factor = match min_size_factor {
                    Some(factor) => {
                        message!("lower ", Remedy::option("min_size_factor"), format!(" from {factor}, or else "))
                    }
                    None => Message::default(),
                };
                message!(
                    format!("most seeds were merged away: {count} of {seeded} are left; "),
                    lower_the_factor,
                    "use fast mode's similar merge (",
                    Remedy::set("merge", Merge::Similar),
                    "), raise the compactness, or smooth with sigma",
                )
            }
            Self::UnusedNodata { value, nearest } => message!(
                Remedy::set("nodata", intensity(value)),
                " matches no sample",
                nearest.map_or(String::new(), |nearest| format!("; the nearest is {}", intensity(nearest))),
            ),
            Self::UnmaskedNodata { value } => message!(
                format!(
                    "exact mode does not mask the samples that have the file's nodata value, {}; ",
                    intensity(value)
                ),
                "leave them out with ",
                Remedy::option("mask"),
                " or ",
                Remedy::set("mode", "fast"),
                ", or give ",
                Remedy::set("nodata", "none"),
            ),
            Self::ConstantInput { value } => message!(
                format!("the input is constant ({value} everywhere), so the result is only the seed grid; "),
                "check that it was read whole",
            ),
            Self::OtherCount { wanted, count } if wanted < count.into() => message!(
                format!("there are {count} segments and not {wanted}, because the mask has {count} islands; "),
                "ask for more segments or smaller ones, or take the specks out of the mask",
            ),
            Self::OtherCount { wanted, count } => {
                format!("the count is {count} and not {wanted}, because there are no more voxels to segment").into()
            }
        }
    }
}

/// A sample's value for people, with no more digits than an `f32` needs if it is one.
pub(crate) fn intensity(value: f64) -> String {
    let single = value as f32;
    let text = if f64::from(single) == value { format!("{single:?}") } else { format!("{value:?}") };
    text.trim_end_matches(".0").to_owned()
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

/// What a job did.
#[derive(Clone, Debug)]
pub struct Summary {
    pub(crate) count: u32,
    pub(crate) seeded: u32,
    pub(crate) outside_label: Option<u32>,
    pub(crate) channel_axis: Option<usize>,
    pub(crate) compactness: f64,
    pub(crate) noise: Option<f64>,
    pub(crate) blur: f64,
    pub(crate) merge: Option<Merge>,
    pub(crate) lab: bool,
    pub(crate) range: Option<(f64, f64)>,
    pub(crate) channel_ranges: Vec<(f64, f64)>,
    pub(crate) device: Device,
    pub(crate) fallback: Option<String>,
    pub(crate) slabs: u32,
    pub(crate) passes: u32,
    pub(crate) peak_memory: u64,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) notes: Vec<Message>,
    pub(crate) labelling: Labelling,
    pub(crate) stage_times: Vec<(Stage, Duration)>,
    /// Boxed, since a stack has a summary for each frame and few have centres.
    pub(crate) centres: Option<Box<Centres>>,
    pub(crate) frames: Vec<Summary>,
}

impl Summary {
    /// The number of segments. Their labels are consecutive from the start label, except in exact mode without
    /// connectivity, where an empty cluster leaves a gap.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The number of seeds that were placed.
    pub fn seeded(&self) -> u32 {
        self.seeded
    }

    /// The label of the voxels that are in no segment, if the job had a mask or a no-data value.
    pub fn outside_label(&self) -> Option<u32> {
        self.outside_label
    }

    /// The axis that was taken for the channels.
    pub fn channel_axis(&self) -> Option<usize> {
        self.channel_axis
    }

    /// The compactness that was used.
    pub fn compactness(&self) -> f64 {
        self.compactness
    }

    /// The noise that chose the compactness and the blur, as a share of the range. It is `None` if the compactness was
    /// given, or is Lab's.
    pub fn noise(&self) -> Option<f64> {
        self.noise
    }

    /// The weight w of the automatic blur, whose filter is (w, 1 - 2w, w) along the finest axes. It is from 0, which is
    /// no blur, to a third.
    pub fn blur(&self) -> f64 {
        self.blur
    }

    /// The merge that was used, unless connectivity was off.
    pub fn merge(&self) -> Option<Merge> {
        self.merge
    }

    /// Whether the colours were converted to Lab.
    pub fn used_lab(&self) -> bool {
        self.lab
    }

    /// The intensities that were scaled to 0 and 1, or `None` if they were left unscaled.
    pub fn range(&self) -> Option<(f64, f64)> {
        self.range
    }

    /// Each channel's own range, if [`Options::range_per_channel`](crate::Options::range_per_channel) asked for them.
    /// [`range`](Self::range) then spans them all.
    pub fn channel_ranges(&self) -> &[(f64, f64)] {
        &self.channel_ranges
    }

    /// Where the job ran. It is never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.device
    }

    /// Why [`Device::Auto`] ran the job on the CPU, if it did.
    pub fn fallback_reason(&self) -> Option<&str> {
        self.fallback.as_deref()
    }

    /// The number of slabs that the image was read in. It is 1 when the job fitted in memory.
    pub fn slabs(&self) -> u32 {
        self.slabs
    }

    /// How many times the image was read from its source, or copied from its array. It is 1 when the job could hold
    /// the samples.
    pub fn passes(&self) -> u32 {
        self.passes
    }

    /// The bytes of working memory that the job used on its device. The caller's own arrays do not count.
    pub fn peak_memory(&self) -> u64 {
        self.peak_memory
    }

    /// Signs that the labels are not what was wanted.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// What the job took from the input's [`Description`](crate::Description), and the options that decide otherwise.
    pub fn notes(&self) -> &[Message] {
        &self.notes
    }

    /// The labels' first value and their axis of frames.
    pub fn labelling(&self) -> Labelling {
        self.labelling
    }

    /// The time spent in each stage, if [`Job::time_stages`](crate::Job::time_stages) asked for it.
    pub fn stage_times(&self) -> &[(Stage, Duration)] {
        &self.stage_times
    }

    /// The final centres, if [`Job::keep_centres`](crate::Job::keep_centres) asked for them.
    pub fn centres(&self) -> Option<&Centres> {
        self.centres.as_deref()
    }

    /// Each frame's own summary, if the job had [`frames`](crate::Options::frames). Those have the centres. This one then
    /// has the sums of their counts, a range that holds all of theirs, their strongest blur, the first one's compactness and
    /// noise, and the first warning of each kind.
    pub fn frames(&self) -> &[Summary] {
        &self.frames
    }
}

/// New labels, and what the job did.
#[derive(Clone, Debug)]
pub struct Segmentation {
    pub(crate) labels: ArrayD<u32>,
    pub(crate) summary: Summary,
}

impl Segmentation {
    /// A label for each voxel, in the image's shape without its channel axis.
    pub fn labels(&self) -> ArrayViewD<'_, u32> {
        self.labels.view()
    }

    /// Takes the labels, which are in C order.
    pub fn into_labels(self) -> ArrayD<u32> {
        self.labels
    }

    /// Takes the labels and the summary.
    pub fn into_parts(self) -> (ArrayD<u32>, Summary) {
        (self.labels, self.summary)
    }

    /// The number of segments.
    pub fn count(&self) -> u32 {
        self.summary.count
    }

    /// What the job did.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}
