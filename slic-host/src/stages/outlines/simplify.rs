//! Chooses the corners of one band that simplified outlines keep.
//!
//! The boundaries are cut into *arcs* at the junctions and at the band's border, all of which are kept. Douglas and
//! Peucker's method simplifies each arc once, so the regions on its two sides leave no gap and do not overlap.
//!
//! A shortcut is taken only if no other corner lies on it, or between it and the part of the arc that it replaces. Every
//! corner then stays on its side of every boundary, so no two boundaries come to cross. That is a test against the
//! exact corners, so the arcs need no order, and a band needs nothing of the next.

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;
use slic_kernels::NONE;

use super::corners::{Corner, EAST, NORTH, SOUTH, WEST};

/// The most that simplifying takes for each corner of a band.
pub(crate) const BYTES_PER_CORNER: u64 = 64;
/// No shortcut replaces more corners than this, which keeps the time linear.
const LONGEST_CHAIN: usize = 1024;
/// Arcs that are worth a thread's while.
const GRAIN: usize = 512;

/// The corners on some lines of a frame, in raster order.
pub(crate) struct Band<'a> {
    pub corners: &'a [Corner],
    pub lines: RangeInclusive<u32>,
    pub width: u32,
}

/// A part of an arc.
#[derive(Clone)]
struct Chain {
    /// Where its corners are listed in [`Arcs::path`].
    places: Range<u32>,
    /// How many times over it must be split, whatever the tolerance, so that a region keeps an area.
    least_splits: u8,
}

impl Band<'_> {
    /// Whether each corner is kept, if no boundary may move by more than `tolerance` pixels.
    pub fn simplify(&self, tolerance: f64) -> Vec<bool> {
        let arcs = Arcs::of(self);
        let line_starts = self.lines.clone().map(|y| self.corners.partition_point(|corner| corner.y < y));
        let line_starts = line_starts.chain([self.corners.len()]).collect();
        let simplifier = Simplifier { band: self, arcs: &arcs, line_starts, tolerance };
        let splits: Vec<_> = arcs.chains.par_chunks(GRAIN).map(|chains| simplifier.splits(chains)).collect();

        let mut is_kept: Vec<_> = arcs.place_of.iter().map(|&place| place == NONE).collect();
        for &corner in splits.iter().flatten() {
            is_kept[corner as usize] = true;
        }
        is_kept
    }

    fn is_on_the_border(&self, corner: &Corner) -> bool {
        corner.y == *self.lines.start() || corner.y == *self.lines.end() || corner.x == 0 || corner.x == self.width
    }

    /// A corner's sides that are boundaries within the band.
    fn sides_of(&self, corner: &Corner) -> u8 {
        let above = u8::from(corner.y == *self.lines.start()) << NORTH;
        let below = u8::from(corner.y == *self.lines.end()) << SOUTH;
        corner.sides() & !(above | below)
    }
}

/// The arcs that have corners between their ends.
struct Arcs {
    /// The corners of one arc after another.
    path: Vec<u32>,
    chains: Vec<Chain>,
    /// Where each corner is in the path, or [`NONE`] for one at which arcs end.
    place_of: Vec<u32>,
}

/// Follows each boundary of a band once.
struct Walker {
    /// The next corners to the north and to the south.
    upright_neighbours: Vec<[u32; 2]>,
    /// The sides of each corner that have not been followed.
    unvisited: Vec<u8>,
    is_an_end: Vec<bool>,
}

impl Walker {
    fn new(band: &Band<'_>) -> Self {
        let unvisited: Vec<_> = band.corners.iter().map(|corner| band.sides_of(corner)).collect();
        let mut upright_neighbours = vec![[NONE; 2]; unvisited.len()];
        let mut last_in_column = vec![NONE; band.width as usize + 1];
        for (index, corner) in band.corners.iter().enumerate() {
            let above = std::mem::replace(&mut last_in_column[corner.x as usize], index as u32);
            if unvisited[index] & 1 << NORTH != 0 {
                upright_neighbours[index][0] = above;
                upright_neighbours[above as usize][1] = index as u32;
            }
        }
        let is_an_end = band.corners.iter().map(|corner| corner.is_junction() || band.is_on_the_border(corner));
        Self { upright_neighbours, unvisited, is_an_end: is_an_end.collect() }
    }

    /// Adds the corners of an arc that has not been followed, from `first` on, to `path`.
    fn follow(&mut self, first: usize, path: &mut Vec<u32>) {
        let mut corner = first;
        path.push(corner as u32);
        loop {
            let side = self.unvisited[corner].trailing_zeros() as u8;
            self.unvisited[corner] &= !(1 << side);
            corner = match side {
                WEST => corner - 1,
                EAST => corner + 1,
                _ => self.upright_neighbours[corner][usize::from(side == SOUTH)] as usize,
            };
            self.unvisited[corner] &= !(1 << ((side + 2) % 4));
            path.push(corner as u32);
            if self.is_an_end[corner] || corner == first {
                return;
            }
        }
    }
}

impl Arcs {
    fn of(band: &Band<'_>) -> Self {
        let count = band.corners.len();
        let mut walker = Walker::new(band);
        let mut arcs = Self { path: Vec::new(), chains: Vec::new(), place_of: vec![NONE; count] };
        let mut found = Vec::new();
        // What the ends leave are closed boundaries that meet no other.
        for from_ends in [true, false] {
            for corner in 0..count {
                if walker.is_an_end[corner] != from_ends {
                    continue;
                }
                found.clear();
                while walker.unvisited[corner] != 0 {
                    let start = arcs.path.len() as u32;
                    walker.follow(corner, &mut arcs.path);
                    found.push(start..arcs.path.len() as u32);
                }
                arcs.add(band, &found);
            }
        }
        arcs
    }

    /// Adds the arcs from one corner. All that join it to a later corner are among them.
    fn add(&mut self, band: &Band<'_>, found: &[Range<u32>]) {
        let last_of = |places: &Range<u32>| self.path[places.end as usize - 1];
        for places in found.iter().filter(|places| places.len() > 2) {
            let first = self.path[places.start as usize];
            let last = last_of(places);
            // Of the arcs between two corners only one may become straight. On a band's end, the next band may have it.
            let rank = |places: &Range<u32>| (places.len(), places.start);
            let has_a_rival = found.iter().any(|other| last_of(other) == last && rank(other) < rank(places));
            let [first_y, last_y] = [first, last].map(|corner| band.corners[corner as usize].y);
            let spans_an_end = first_y == last_y && [band.lines.start(), band.lines.end()].contains(&&first_y);
            let least_splits = if first == last { 2 } else { u8::from(has_a_rival || spans_an_end) };

            for place in places.start + 1..places.end - 1 {
                self.place_of[self.path[place as usize] as usize] = place;
            }
            self.chains.push(Chain { places: places.clone(), least_splits });
        }
    }
}

struct Simplifier<'a> {
    band: &'a Band<'a>,
    arcs: &'a Arcs,
    /// The first corner of each line, and then the number of corners.
    line_starts: Vec<usize>,
    tolerance: f64,
}

impl Simplifier<'_> {
    fn point(&self, place: u32) -> [i64; 2] {
        let corner = &self.band.corners[self.arcs.path[place as usize] as usize];
        [corner.x.into(), corner.y.into()]
    }

    /// The corners that these chains keep between their ends.
    fn splits(&self, chains: &[Chain]) -> Vec<u32> {
        let mut kept = Vec::new();
        let mut crossings = Vec::new();
        let mut waiting = chains.to_vec();
        while let Some(Chain { places, least_splits }) = waiting.pop() {
            let split = if places.len() > LONGEST_CHAIN {
                places.start.midpoint(places.end)
            } else {
                let (farthest, distance) = self.farthest(&places);
                if least_splits == 0 && distance <= self.tolerance && self.is_clear(&places, &mut crossings) {
                    continue;
                }
                farthest
            };
            kept.push(self.arcs.path[split as usize]);
            let halves = [places.start..split + 1, split..places.end].into_iter().filter(|half| half.len() > 2);
            waiting.extend(halves.map(|places| Chain { places, least_splits: least_splits.saturating_sub(1) }));
        }
        kept
    }

    /// The corner of a chain that is farthest from its shortcut, and how far.
    fn farthest(&self, places: &Range<u32>) -> (u32, f64) {
        let start = self.point(places.start);
        let from_start = |place| {
            let [x, y] = self.point(place);
            [(x - start[0]) as f64, (y - start[1]) as f64]
        };
        let [dx, dy] = from_start(places.end - 1);
        let length_squared = dx * dx + dy * dy;
        let mut farthest = (places.start + 1, 0.0);
        for place in places.start + 1..places.end - 1 {
            let [x, y] = from_start(place);
            let along = x * dx + y * dy;
            let squared = if along <= 0.0 {
                x * x + y * y
            } else if along >= length_squared {
                (x - dx) * (x - dx) + (y - dy) * (y - dy)
            } else {
                (x * dy - y * dx) * (x * dy - y * dx) / length_squared
            };
            if squared > farthest.1 {
                farthest = (place, squared);
            }
        }
        (farthest.0, farthest.1.sqrt())
    }

    /// Whether no corner but the chain's own lies on its shortcut, or between the two. `crossings` is scratch.
    fn is_clear(&self, places: &Range<u32>, crossings: &mut Vec<(i64, f64)>) -> bool {
        let [x0, y0] = self.point(places.start);
        let [x1, y1] = self.point(places.end - 1);
        if y0 == y1 && self.has_other_corner(places, y0, x0.min(x1)..=x0.max(x1)) {
            return false;
        }

        // Each line's crossings with the closed figure of the two, just below the line, pair up around its inside.
        crossings.clear();
        for y in y0.min(y1)..y0.max(y1) {
            // The quotient is exact if it is whole, and otherwise far from any whole number.
            let x = x0 as f64 + ((y - y0) * (x1 - x0)) as f64 / (y1 - y0) as f64;
            let is_whole = x == (x as i64) as f64;
            if is_whole && y > y0.min(y1) && self.has_other_corner(places, y, x as i64..=x as i64) {
                return false;
            }
            crossings.push((y, x));
        }
        for place in places.start + 1..places.end {
            let [x, from] = self.point(place - 1);
            let [_, to] = self.point(place);
            crossings.extend((from.min(to)..from.max(to)).map(|y| (y, x as f64)));
        }
        crossings.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        crossings.as_chunks().0.iter().all(|&[(y, west), (_, east)]| {
            let inside = west as i64 + 1..=east.ceil() as i64 - 1;
            inside.is_empty() || !self.has_other_corner(places, y, inside)
        })
    }

    /// Whether a corner that is not the chain's lies on a stretch of a line.
    fn has_other_corner(&self, places: &Range<u32>, y: i64, columns: RangeInclusive<i64>) -> bool {
        let line = y as usize - *self.band.lines.start() as usize;
        let on_line = self.line_starts[line]..self.line_starts[line + 1];
        let corners = self.band.corners;
        let before = corners[on_line.clone()].partition_point(|corner| i64::from(corner.x) < *columns.start());
        let ends = [places.start, places.end - 1].map(|place| self.arcs.path[place as usize] as usize);
        let mut within = on_line.skip(before).take_while(|&corner| i64::from(corners[corner].x) <= *columns.end());
        within.any(|corner| !ends.contains(&corner) && !places.contains(&self.arcs.place_of[corner]))
    }
}
