//! What the survey has found, and the rule by which the range, the blur and the compactness follow from it.
//!
//! The rule is for samples that are not converted to Lab. Its constants were chosen on nuclei, a tomogram and the
//! phantoms of the harness's `defaults` command.

use serde::{Deserialize, Serialize};

use super::mask::Sighting;
use super::poll::Statistics;
use super::survey::{Survey, both};
use crate::IntensityRange;
use crate::plan::Task;

/// The range goes at most this share of the span between the tails beyond them.
const MARGIN: f64 = 0.25;
/// A channel's own range is at least this many times its noise, so that an empty channel stays quiet.
const QUIET: f64 = 25.0;
/// The blur is the weakest of so many steps, up to the strongest weight, that brings the noise down to the goal. A goal
/// of 0.03 scores a little higher on phantoms, but leaves a real tomogram ragged.
const BLUR_STEPS: u32 = 40;
const STRONGEST_BLUR: f64 = 1.0 / 3.0;
const NOISE_GOAL: f64 = 0.02;
/// The compactness is the task's, but between these multiples of the noise that the blur leaves.
const NOISE_FACTORS: [f64; 2] = [2.5, 7.0];
/// Below this a smooth image's segments become thin bands along its contours.
const LEAST_COMPACTNESS: f64 = 0.01;

/// All that the later stages know of an image's samples.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Facts {
    /// The voxels inside the mask.
    pub inside: u64,
    pub extremes: (f64, f64),
    /// The samples that become the least and the greatest feature.
    pub range: (f64, f64),
    /// Each channel's own range, or none if they share one.
    pub channel_ranges: Vec<(f64, f64)>,
    /// Whether colour distances are in the samples' own unit, and not in that of the range.
    pub unscaled: bool,
    pub compactness: f64,
    /// The length of the channels' noises as a share of their ranges, if the compactness follows it.
    pub noise: Option<f64>,
    /// The weight of the automatic blur along the finest axes.
    pub blur: f64,
    /// Whether any sample has the no-data value, if the survey looked for that.
    pub sighting: Option<Sighting>,
}

impl Facts {
    /// `surveys` has one for each of the task's ranges. The task's poll gave the `statistics`, if it took one.
    pub fn new(task: &Task<'_>, surveys: &[Survey], statistics: Option<Statistics<'_>>) -> Self {
        let range = |place: usize| match statistics {
            Some(statistics) if task.trims_range() => automatic_range(task, surveys[place], statistics, place),
            _ => surveys[place].range,
        };
        let mut facts = Self {
            inside: surveys[0].inside,
            extremes: surveys.iter().map(|survey| survey.extremes).fold(surveys[0].extremes, both),
            range: range(0),
            channel_ranges: Vec::new(),
            unscaled: task.options.range_rule() == IntensityRange::Unscaled,
            compactness: task.compactness,
            noise: None,
            blur: 0.0,
            sighting: None,
        };
        if task.options.has_range_per_channel() {
            facts.channel_ranges = (0..surveys.len()).map(range).collect();
            facts.range = facts.channel_ranges.iter().copied().fold(facts.range, both);
        }
        if let Some(statistics) = statistics.filter(|_| task.follows_noise()) {
            facts.follow_noise(task, statistics);
        }
        facts
    }

    /// The range that a channel is scaled by.
    pub fn range_of(&self, channel: usize) -> (f64, f64) {
        self.channel_ranges.get(channel).copied().unwrap_or(self.range)
    }

    /// The weight of the automatic blur along each axis.
    pub fn blur_weights(&self, task: &Task<'_>) -> [f32; 3] {
        task.blur.shares.map(|share| (share * self.blur) as f32)
    }

    fn follow_noise(&mut self, task: &Task<'_>, statistics: Statistics<'_>) {
        let greatest_weight = task.options.greatest_weight();
        let weights = task.options.weights();
        let mut squares = 0.0;
        for channel in 0..task.channels() {
            let half_span = half_span(self.range_of(channel));
            let share = if half_span > 0.0 { (statistics.noise(channel) / 2.0 / half_span).min(1.0) } else { 0.0 };
            let weighted = share * weights.map_or(1.0, |weights| weights[channel] / greatest_weight);
            squares += weighted * weighted;
        }
        let noise = squares.sqrt();
        if task.blur.is_automatic {
            self.blur = weakest_blur(task, noise);
        }
        let left = noise * attenuation(task, self.blur);
        let [least, most] = NOISE_FACTORS.map(|factor| factor * left);
        // Refinement smooths the boundaries itself, and a higher compactness would blind it to small differences.
        let least = if task.options.refine { 0.0 } else { least };
        let compactness = if left > 0.0 { task.compactness.clamp(least, most) } else { task.compactness };
        // A compactness is in the unit of the colours that the caller sees.
        let is_in_samples = self.unscaled && self.range.0 < self.range.1;
        let unit = if is_in_samples { (2.0 * half_span(self.range)).min(f64::MAX) } else { 1.0 };
        self.compactness =
            (compactness.max(LEAST_COMPACTNESS) * greatest_weight * unit).clamp(f64::MIN_POSITIVE, f64::MAX);
        self.noise = Some(noise);
    }
}

/// Half a range's length, which cannot overflow.
fn half_span((low, high): (f64, f64)) -> f64 {
    high / 2.0 - low / 2.0
}

/// The extremes, but no further than a margin beyond the tails. Where the tails meet, all else is signal.
fn automatic_range(task: &Task<'_>, survey: Survey, statistics: Statistics<'_>, place: usize) -> (f64, f64) {
    let (mut low, mut high) = survey.extremes;
    let tails = statistics.tails(place);
    if tails.0 < tails.1 {
        let margin = 2.0 * MARGIN * half_span(tails);
        low = low.max(tails.0 - margin);
        high = high.min(tails.1 + margin);
    }
    if task.ranges() > 1 {
        high = high.max((low + QUIET * statistics.noise(place)).min(f64::MAX));
    }
    (low, high)
}

/// The share of white noise that is left by the task's Gaussian blur, and by an automatic one of this weight.
fn attenuation(task: &Task<'_>, blur: f64) -> f64 {
    let mut variance = 1.0;
    for share in task.blur.shares {
        let side = share * blur;
        let middle = 1.0 - 2.0 * side;
        variance *= middle * middle + 2.0 * side * side;
    }
    for (_, weights) in &task.blur.passes {
        let sides: f64 = weights[1..].iter().map(|weight| weight * weight).sum();
        variance *= weights[0] * weights[0] + 2.0 * sides;
    }
    variance.sqrt()
}

fn weakest_blur(task: &Task<'_>, noise: f64) -> f64 {
    let weight = |step: u32| STRONGEST_BLUR * f64::from(step) / f64::from(BLUR_STEPS);
    let mut steps = 0..BLUR_STEPS;
    while !steps.is_empty() {
        let middle = steps.start.midpoint(steps.end);
        if noise * attenuation(task, weight(middle)) <= NOISE_GOAL {
            steps.end = middle;
        } else {
            steps.start = middle + 1;
        }
    }
    weight(steps.end)
}
