//! Which boxes of a block go to which of its neighbours.
//!
//! A part that several tasks read costs the scheduler one task more, to set it apart from its block's others. So
//! neighbours share parts: one at a corner takes the box of an edge, and in a thin halo one at an edge takes a face's.

use slic_kernels::geometry::Area;

use super::graph::{PassId, Route, Source};
use crate::plan::{Block, Grid, Neighbour, overlap};

/// What a block's parts for its neighbours are. The value is the number of axes along which those differ.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    /// One part has the boxes of all six faces.
    Shell = 0,
    Faces = 1,
    FacesAndEdges = 2,
}

#[derive(Clone, Copy)]
pub(super) struct Halo {
    pub widths: [u32; 3],
    /// It takes the place of the first width before the core.
    pub planes_before: u32,
    pub cut: Cut,
}

/// What a block gets from one neighbour.
pub(super) struct Share {
    pub neighbour: Neighbour,
    /// The box that the neighbour has cut, and the direction that it is for.
    pub sent: Area,
    pub direction: usize,
    /// The part of that which the block holds.
    pub wanted: Area,
}

impl Halo {
    /// A task that cuts a halo makes a part for each direction first. Most are empty.
    pub const PARTS: usize = Neighbour::DIRECTIONS;

    pub const fn even(widths: [u32; 3], cut: Cut) -> Self {
        Self { widths, planes_before: widths[0], cut }
    }

    pub fn block(self, grid: &Grid, block: usize) -> Block {
        let Block { core, held } = grid.block(block, self.widths);
        Block { core, held: held.with(0, core.origin[0].saturating_sub(self.planes_before)..held.along(0).end) }
    }

    /// The neighbours' parts, in the order of [`Grid::others`].
    pub fn source(self, pass: PassId) -> Source {
        pass.by(Route::Halo(self.cut as usize), 0)
    }

    /// The direction of the box that serves a neighbour in some direction.
    fn box_for(self, direction: usize) -> usize {
        Neighbour::shortened(direction, (self.cut as usize).max(1))
    }

    /// The boxes that a block cuts, each with its direction.
    pub fn boxes(self, grid: &Grid, block: usize) -> impl Iterator<Item = (usize, Area)> {
        let served = grid.others(block).filter(move |other| self.box_for(other.direction) == other.direction);
        served.filter_map(move |other| {
            Some((other.direction, overlap(grid.core(block), self.block(grid, other.block).held)?))
        })
    }

    /// What a block gets from each of [`Grid::others`], if anything.
    pub fn shares(self, grid: &Grid, block: usize) -> impl Iterator<Item = Option<Share>> {
        let held = self.block(grid, block).held;
        grid.others(block).map(move |neighbour| {
            let wanted = overlap(held, grid.core(neighbour.block))?;
            let direction = self.box_for(neighbour.back());
            let (_, sent) = self.boxes(grid, neighbour.block).find(|&(other, _)| other == direction)?;
            Some(Share { neighbour, sent, direction, wanted })
        })
    }
}
