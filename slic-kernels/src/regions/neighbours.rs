//! Means and smoothing over each region's neighbours. A thread adds up one region's terms, in the order of its links.

use core::f64::consts::{LN_2, LOG2_E};
use core::ops::Range;

use crate::real::Real;
use crate::{Buf, Map};

/// What is added to each probability, so that neighbours can outvote any.
const DOUBT: f64 = 0.02;

/// `e` to a power that is not positive, to within 1e-12 of its value. Unlike a library's, it has the same bits everywhere.
#[inline(always)]
pub fn exp(power: f64) -> f64 {
    if power < -700.0 {
        return 0.0;
    }
    let halvings = (0.5 - power * LOG2_E) as u32;
    let rest = power + f64::from(halvings) * LN_2;
    let mut series = 1.0;
    for term in (1..11).rev() {
        series = 1.0 + series * rest * (1.0 / f64::from(term));
    }
    series * f64::from_bits(u64::from(1023 - halvings) << 52)
}

/// Each edge of the graph from both its ends, grouped by region.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Links {
    /// Each region's first link, and then the number of all.
    pub starts: Buf<u64>,
    pub neighbours: Buf<u32>,
    pub weights: Buf<f64>,
}

impl Links {
    #[inline(always)]
    fn of(&self, row: usize) -> Range<usize> {
        self.starts.get(row) as usize..self.starts.get(row + 1) as usize
    }
}

/// The weighted mean of each column over each region's neighbours. NaN is left out, and a region that then has none keeps
/// its own value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct NeighbourMeans {
    pub links: Links,
    pub columns: usize,
    pub values: Buf<f64>,
    pub means: Buf<f64>,
}

impl Map for NeighbourMeans {
    fn items(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        for cell in cells {
            let row = cell / self.columns.max(1);
            let column = cell - row * self.columns;
            let mut sum = 0.0;
            let mut weights = 0.0;
            for link in self.links.of(row) {
                let value = self.values.get(self.links.neighbours.get(link) as usize * self.columns + column);
                if !value.is_nan() {
                    let weight = self.links.weights.get(link);
                    sum += weight * value;
                    weights += weight;
                }
            }
            let mean = if weights > 0.0 { sum / weights } else { self.values.get(cell) };
            // Processors differ in the NaN that they make.
            self.means.set(cell, if mean.is_nan() { f64::NAN } else { mean });
        }
    }
}

/// One damped mean-field step of a Potts model. Each table has a row for each region, which adds up to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MeanField {
    pub links: Links,
    pub classes: usize,
    pub probabilities: Buf<f64>,
    pub beliefs: Buf<f64>,
    pub next_beliefs: Buf<f64>,
}

impl Map for MeanField {
    fn items(&self) -> usize {
        self.links.starts.len() - 1
    }

    #[inline(always)]
    fn map(&self, rows: impl Iterator<Item = usize>) {
        // A row of this table holds the classes' votes, then their odds, and last the result.
        let next = self.next_beliefs;
        for row in rows {
            let first = row * self.classes;
            let mut most_votes: f64 = 0.0;
            for class in 0..self.classes {
                let mut votes = 0.0;
                for link in self.links.of(row) {
                    let belief = self.beliefs.get(self.links.neighbours.get(link) as usize * self.classes + class);
                    votes += self.links.weights.get(link) * belief;
                }
                next.set(first + class, votes);
                most_votes = most_votes.at_least(votes);
            }
            let mut total = 0.0;
            for cell in first..first + self.classes {
                let odds = (self.probabilities.get(cell) + DOUBT) * exp(next.get(cell) - most_votes);
                next.set(cell, odds);
                total += odds;
            }
            for cell in first..first + self.classes {
                next.set(cell, 0.5 * (self.beliefs.get(cell) + next.get(cell) / total));
            }
        }
    }
}
