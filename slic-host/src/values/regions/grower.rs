//! Spreading markers over the graph of regions.
//!
//! It is a flood, in which the cheapest offer for a region is taken first. An offer costs the resistance of the boundary
//! that it crosses, and most of what the region before it cost. If it cost the boundary alone, as in a watershed, noise
//! would decide where two like objects meet. If it cost all that came before, a background would lose its far parts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ndarray::{Array1, ArrayRef1};
use slic_kernels::regions::fixed_point::scale_for;

use super::{Adjacency, Contrasts};
#[cfg(doc)]
use crate::regions::Regions;
use crate::{Error, Result};

/// The share of a region's cost that goes on to the next. From 0.8 to 0.9 were best on real nuclei with a marked
/// background, and higher shares on like objects with no seam between them.
const CARRIED_SHARE: f64 = 0.9;
/// The greatest root of a resistance is scaled to about 2 to this power, which leaves an `f32` most room below it.
const TOP_BITS: u32 = 120;
/// In place of the cost of a region's best offer, once it has its marker. No offer is cheaper.
const SETTLED: f64 = -1.0;

/// A boundary, seen from one of its regions.
#[derive(Clone, Copy, Default, PartialEq)]
struct Crossing {
    neighbour: u32,
    root_of_resistance: f32,
}

/// The regions' graph, with how hard each boundary is to cross. It comes from [`Regions::grower`], needs neither them nor
/// an engine, and can grow any number of sets of markers.
///
/// A boundary's strength is the sum of its two [`Contrasts`], and its resistance is the square of that over its contact.
#[derive(Clone, PartialEq)]
pub struct Grower {
    /// Where each region's crossings start, and then their number.
    starts: Vec<usize>,
    crossings: Vec<Crossing>,
}

/// An offer of a marker to a region. The cheapest is the least, and of equal ones the earliest, so that markers share a flat
/// area by their distance.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer(u128);

impl Offer {
    fn new(cost: f64, turn: u32, region: usize) -> Self {
        Self(u128::from(cost.to_bits()) << 64 | u128::from(turn) << 32 | region as u128)
    }

    fn region(&self) -> usize {
        self.0 as u32 as usize
    }
}

impl Grower {
    /// The bytes of one for such a graph, and those that [`grow`](Self::grow) takes at most beside its result.
    pub(crate) fn bytes(regions: usize, edges: usize) -> [usize; 2] {
        let held = (regions + 1) * size_of::<usize>() + 2 * edges * size_of::<Crossing>();
        [held, regions * size_of::<f64>() + (regions + edges) * size_of::<Offer>()]
    }

    /// Boundaries whose contrasts are not finite are left out.
    pub(crate) fn new(regions: usize, graph: &Adjacency, contrasts: &Contrasts) -> Self {
        let roots = (0..graph.contacts.len()).map(|edge| {
            let strength = contrasts.colour_differences[edge] / 2.0 + contrasts.boundary_contrasts[edge] / 2.0;
            ([graph.edges[[edge, 0]], graph.edges[[edge, 1]]], strength / graph.contacts[edge].sqrt())
        });
        let roots = roots.filter(|(_, root)| root.is_finite());

        // These count up to where each region's crossings end, and are then filled in backwards.
        let mut starts = vec![0; regions + 1];
        let mut greatest: f64 = 0.0;
        for ([a, b], root) in roots.clone() {
            starts[a as usize] += 1;
            starts[b as usize] += 1;
            greatest = greatest.max(root);
        }
        for region in 0..regions {
            starts[region + 1] += starts[region];
        }
        let scale = scale_for(greatest, TOP_BITS);
        let mut crossings = vec![Crossing::default(); starts[regions]];
        for ([a, b], root) in roots {
            for (region, neighbour) in [(a as usize, b), (b as usize, a)] {
                starts[region] -= 1;
                crossings[starts[region]] = Crossing { neighbour, root_of_resistance: (root * scale) as f32 };
            }
        }
        Self { starts, crossings }
    }

    fn regions(&self) -> usize {
        self.starts.len() - 1
    }

    /// Spreads markers over the weakest boundaries first, and returns the one that reaches each region, or else 0. `markers`
    /// has a value for each region, which is 0 if it has no marker.
    ///
    /// # Errors
    /// If there is not one value for each region.
    pub fn grow(&self, markers: &ArrayRef1<u32>) -> Result<Array1<u32>> {
        self.check("markers", markers.len())?;
        Ok(self.flood(markers.to_vec(), &|_, _| true))
    }

    /// Does what [`grow`](Self::grow) does, but no marker passes between regions of different `classes`. So the background
    /// needs no marker if it has a class of its own.
    ///
    /// # Errors
    /// If there is not one marker and one class for each region.
    pub fn grow_within<A: PartialEq>(&self, markers: &ArrayRef1<u32>, classes: &ArrayRef1<A>) -> Result<Array1<u32>> {
        self.check("markers", markers.len())?;
        self.check("classes", classes.len())?;
        Ok(self.flood(markers.to_vec(), &|a, b| classes[a] == classes[b]))
    }

    fn check(&self, what: &str, len: usize) -> Result<()> {
        if len == self.regions() {
            return Ok(());
        }
        let regions = self.regions();
        Err(Error::input(format!("there are {len} {what}, but there must be one for each of the {regions} regions")))
    }

    fn flood(&self, mut markers: Vec<u32>, may_pass: &dyn Fn(usize, usize) -> bool) -> Array1<u32> {
        let mut best = vec![f64::INFINITY; markers.len()];
        let mut offers = BinaryHeap::new();
        let mut turn = 0;
        for region in (0..markers.len()).filter(|&region| markers[region] != 0) {
            best[region] = 0.0;
            offers.push(Reverse(Offer::new(0.0, turn, region)));
            turn += 1;
        }
        while let Some(Reverse(offer)) = offers.pop() {
            let region = offer.region();
            let cost = std::mem::replace(&mut best[region], SETTLED);
            if cost == SETTLED {
                continue;
            }
            for crossing in &self.crossings[self.starts[region]..self.starts[region + 1]] {
                let neighbour = crossing.neighbour as usize;
                let root = f64::from(crossing.root_of_resistance);
                let offered = CARRIED_SHARE * cost + root * root;
                if offered < best[neighbour] && may_pass(region, neighbour) {
                    best[neighbour] = offered;
                    markers[neighbour] = markers[region];
                    offers.push(Reverse(Offer::new(offered, turn, neighbour)));
                    turn += 1;
                }
            }
        }
        Array1::from(markers)
    }
}

impl std::fmt::Debug for Grower {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Grower").field("regions", &self.regions()).finish_non_exhaustive()
    }
}
