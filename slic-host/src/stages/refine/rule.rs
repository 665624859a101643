//! The weights of refinement. They are one setting for all data, chosen on photographs, nuclei and a noisy scan.

use slic_kernels::refine::cost::{Cost, FULL_CONTACT};
use slic_kernels::refine::shift::{AROUND, COUNTED};
use slic_kernels::refine::{Balance, Shades};

use super::coarsen::Goal;
use crate::plan::{Refinement, Task};
use crate::stages::centres::ColourScale;
use crate::stages::facts::Facts;
use crate::stages::fast::colour_scale;

/// What is added to each variance, in units of the squared compactness.
const VARIANCE_FLOOR: f64 = 0.07;
/// What a neighbour of the same label takes off a voxel's cost.
const NEIGHBOUR_REWARD: f32 = 1.0;
/// What a shared face takes off the cost of a merge, in 2D and in 3D.
const FACE_REWARDS: [f64; 2] = [5.0, 3.0];
/// How much more position counts in a merge. Small segments have more faces for their size, whose reward would let the
/// largest take all around them. So below this length it counts for more still.
const SCATTER_WEIGHT: f64 = 2.0;
const EVEN_STEP: f64 = 20.0;
/// A speck is this many times smaller than the mean segment.
const SPECK: u64 = 10;
/// More channels than these count only as the square root of their number, since they seldom differ independently.
const FULL_CHANNELS: f64 = 3.0;

/// Which segments there are.
#[derive(Clone, Copy)]
pub(crate) enum Size {
    /// This many, from the clusters.
    First(u32),
    /// Those that are wanted.
    Final,
}

#[derive(Clone, Copy)]
pub(super) struct Rule {
    refinement: Refinement,
    pub dropped_bits: u32,
    colour_scale: ColourScale,
    compactness: f64,
    channels: usize,
    is_flat: bool,
}

impl Rule {
    pub fn new(task: &Task<'_>, refinement: Refinement, facts: &Facts) -> Self {
        let (colour_scale, compactness) = (colour_scale(task, facts), facts.compactness);
        let (channels, is_flat) = (task.channels(), task.geometry.is_flat());
        let dropped_bits = Shades::dropped_bits(refinement.voxels);
        let colour_scale = ColourScale { gain: colour_scale.gain * f64::from(1 << dropped_bits), ..colour_scale };
        Self { refinement, dropped_bits, colour_scale, compactness, channels, is_flat }
    }

    /// A shade as the caller sees colours.
    pub fn colour(&self, shade: f64) -> f64 {
        self.colour_scale.offset + self.colour_scale.gain * shade
    }

    pub fn balance(&self, size: Size) -> Balance {
        let Refinement { wanted, voxels, spacing, steps, .. } = self.refinement;
        let (segments, step) = match size {
            Size::First(segments) => (segments.into(), steps[0]),
            Size::Final => (wanted, steps[1]),
        };
        let ratio = self.colour_scale.gain / self.compactness;
        Balance {
            // No variance is known to within less than a shade.
            inverse_floor: (ratio * ratio / VARIANCE_FLOOR).clamp(1e-30, 1.0),
            colour: (FULL_CHANNELS / self.channels as f64).sqrt().min(1.0),
            lengths: spacing.map(|spacing| (spacing / step).max(1e-12)),
            least_size: voxels / segments.saturating_mul(SPECK).max(1),
        }
    }

    /// A neighbour is worth less as the spacing puts it further away.
    fn worth(&self, offset: [i32; 3]) -> u32 {
        let squared = |spacing: [f64; 3]| {
            (0..3).map(|axis| f64::from(offset[axis].abs()) * spacing[axis] * spacing[axis]).sum::<f64>()
        };
        (f64::from(FULL_CONTACT) * (squared([1.0; 3]) / squared(self.refinement.spacing)).sqrt()).round() as u32
    }

    /// Each neighbour's worth, and the reward for a unit of that.
    pub fn rewards(&self) -> ([u32; COUNTED], f32) {
        (std::array::from_fn(|near| self.worth(AROUND[near])), NEIGHBOUR_REWARD / FULL_CONTACT as f32)
    }

    /// The contact of a face across each axis.
    pub fn face_worths(&self) -> [u32; 3] {
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|offset| self.worth(offset))
    }

    /// What is to become of so many segments.
    pub fn goal(&self, segments: u32) -> Goal {
        let reward = FACE_REWARDS[usize::from(!self.is_flat)] / f64::from(FULL_CONTACT);
        let weight = SCATTER_WEIGHT * (EVEN_STEP / self.refinement.steps[1]).max(1.0);
        let mut balance = self.balance(Size::Final);
        balance.lengths = balance.lengths.map(|length| length * weight.sqrt());
        let least = self.refinement.wanted.min(segments.into()) as u32;
        Goal { segments, least, cost: Cost::Model { balance, reward } }
    }
}
