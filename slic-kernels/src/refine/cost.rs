//! What it costs to merge two segments.

use super::logarithm::ln;
use super::{Balance, Totals, spread};
use crate::device::float::sqrt;
use crate::real::Real;

/// A face across the axis along which voxels are shortest has this much contact.
pub const FULL_CONTACT: u32 = 16;
/// The weight of the squared distances from the centroid.
const SCATTER_COST: f64 = 0.25;

/// What a merge costs.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub enum Cost {
    /// What one model loses against two, less a `reward` for each unit of contact. Specks come first.
    Model { balance: Balance, reward: f64 },
    /// The distance between the mean shades, which must be below `limit`.
    Difference { limit: f64 },
}

impl Cost {
    /// A number that orders the merges, or `None` if this one may not happen.
    #[inline(always)]
    pub(super) fn order(&self, totals: Totals, pair: [u32; 2], contact: u32) -> Option<u32> {
        let (a, b) = (totals.row(pair[0]), totals.row(pair[1]));
        let (size_a, size_b) = (a.get(0) as f64, b.get(0) as f64);
        let (inverse_a, inverse_b, inverse_both) = (1.0 / size_a, 1.0 / size_b, 1.0 / (size_a + size_b));
        let gap = |word: usize| a.get(word) as f64 * inverse_a - b.get(word) as f64 * inverse_b;
        let shades = (0..totals.channels).map(|channel| Totals::SHADES + 2 * channel);
        // It divides, so that means that lie exactly a limit apart are found to.
        let squared_difference = || {
            shades
                .clone()
                .fold(0.0, |sum, word| sum + (a.get(word) as f64 / size_a - b.get(word) as f64 / size_b).squared())
        };
        let (cost, has_speck) = match self {
            Self::Difference { limit } => (Some(sqrt(squared_difference())).filter(|cost| cost < limit)?, false),
            Self::Model { balance, reward } => {
                let colour = shades.fold(0.0, |sum, word| {
                    let (a, b) = (a.get_array(word), b.get_array(word));
                    let both = spread([a[0] + b[0], a[1] + b[1]], inverse_both, balance);
                    sum + size_a * ln(both / spread(a, inverse_a, balance))
                        + size_b * ln(both / spread(b, inverse_b, balance))
                });
                let apart = squared_length(|axis| gap(Totals::POSITION + axis) * balance.lengths[axis]);
                let scatter = apart * size_a * size_b * inverse_both;
                let cost = balance.colour * colour + SCATTER_COST * scatter - reward * f64::from(contact);
                (cost, a.get(0).min(b.get(0)) < balance.least_size)
            }
        };
        let bits = (cost as f32).to_bits();
        let rising = if bits >> 31 == 0 { bits | 1 << 31 } else { !bits };
        Some(u32::from(!has_speck) << 31 | rising >> 1)
    }
}

#[inline(always)]
fn squared_length(along: impl Fn(usize) -> f64) -> f64 {
    along(0).squared() + along(1).squared() + along(2).squared()
}
