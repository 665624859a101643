//! Joins the corners of one region into rings, and gives each hole to its polygon.

use std::collections::BTreeMap;

use slic_kernels::NONE;

use super::corners::{EAST, NORTH, Passage, SOUTH, WEST};
use crate::values::regions::Ring;

/// A region's passage through a corner.
#[derive(Clone, Copy)]
pub(crate) struct Vertex {
    pub point: [u32; 2],
    pub passage: Passage,
    /// False if simplification leaves it out.
    pub is_kept: bool,
    pub is_junction: bool,
}

/// The scratch of one thread.
#[derive(Default)]
pub(crate) struct RingFinder {
    /// The vertex that follows each.
    next: Vec<u32>,
    ring_of: Vec<u32>,
    /// The vertices at which edges wait for their other ends: one for each direction of each column, and of the line.
    waiting: Vec<u32>,
    /// The kept vertices of one ring.
    kept: Vec<u32>,
}

impl RingFinder {
    /// The most that tracing takes for each vertex, with the result.
    pub const BYTES_PER_VERTEX: u64 = 40;
    pub const BYTES_PER_COLUMN: u64 = 2 * size_of::<u32>() as u64;

    /// The points and the rings of a region whose vertices are in raster order. It is `None` unless the rings close.
    pub fn trace(&mut self, vertices: &[Vertex], is_simplified: bool) -> Option<(Vec<[u32; 2]>, Vec<Ring>)> {
        self.link(vertices)?;
        self.part_touching_rings(vertices);

        let mut points = Vec::with_capacity(vertices.iter().filter(|vertex| vertex.is_kept).count());
        let mut rings = Vec::with_capacity(1);
        self.forget_rings();
        for first in 0..vertices.len() {
            if self.ring_of[first] != NONE {
                continue;
            }
            self.walk(vertices, first, rings.len() as u32);
            let start = points.len() as u32;
            if is_simplified {
                points.extend(bends_and_junctions(vertices, &self.kept));
            } else {
                points.extend(self.kept.iter().map(|&index| vertices[index as usize].point));
            }
            // The first vertex is the ring's top left one. An outer ring comes up to it, and a hole goes down from it.
            rings.push(Ring { start, end: points.len() as u32, is_hole: vertices[first].passage.enters != SOUTH });
        }

        let holes = rings.iter().filter(|ring| ring.is_hole).count();
        if holes > 0 && rings.len() - holes > 1 {
            rings = self.by_polygon(vertices, &rings);
        }
        Some((points, rings))
    }

    /// Finds the vertex that follows each. An edge's northern or western end comes first, and waits for the other.
    fn link(&mut self, vertices: &[Vertex]) -> Option<()> {
        let columns = vertices.iter().map(|vertex| vertex.point[0]);
        let left = columns.clone().min()?;
        let slots = 2 * (columns.max()? - left) as usize + 4;
        if self.waiting.len() < slots {
            self.waiting = vec![0; slots];
        }
        self.next.clear();
        // The spare last entry takes the writes that mean nothing, which spares the loop its branches.
        let spare = vertices.len();
        self.next.resize(spare + 1, NONE);
        for (index, vertex) in vertices.iter().enumerate() {
            let Passage { enters, leaves } = vertex.passage;
            let column = 2 + 2 * (vertex.point[0] - left) as usize;
            // Edges that run north or west have the odd slots.
            let slot =
                |side: u8, runs_back: bool| usize::from(side.is_multiple_of(2)) * column + usize::from(runs_back);
            let entering = slot(enters, matches!(enters, SOUTH | EAST));
            let leaving = slot(leaves, matches!(leaves, NORTH | WEST));

            let previous = if matches!(enters, NORTH | WEST) { self.waiting[entering] as usize } else { spare };
            self.next[previous] = index as u32;
            self.next[index] = if matches!(leaves, NORTH | WEST) { self.waiting[leaving] } else { NONE };
            self.waiting[entering] = index as u32;
            self.waiting[leaving] = index as u32;
        }
        self.next.pop();
        (!self.next.contains(&NONE)).then_some(())
    }

    /// A valid ring passes no point twice. One that does so becomes two rings that touch there.
    fn part_touching_rings(&mut self, vertices: &[Vertex]) {
        let mut repeats = (1..vertices.len()).filter(|&at| vertices[at - 1].point == vertices[at].point).peekable();
        if repeats.peek().is_none() {
            return;
        }
        self.forget_rings();
        for first in 0..vertices.len() {
            if self.ring_of[first] == NONE {
                self.walk(vertices, first, first as u32);
            }
        }
        for second in repeats.filter(|&at| self.ring_of[at - 1] == self.ring_of[at]) {
            self.next.swap(second - 1, second);
        }
    }

    fn forget_rings(&mut self) {
        self.ring_of.clear();
        self.ring_of.resize(self.next.len(), NONE);
    }

    /// Goes once around a ring, gives its vertices the number `ring`, and lists those that are kept.
    fn walk(&mut self, vertices: &[Vertex], first: usize, ring: u32) {
        self.kept.clear();
        let mut index = first;
        while self.ring_of[index] == NONE {
            self.ring_of[index] = ring;
            if vertices[index].is_kept {
                self.kept.push(index as u32);
            }
            index = self.next[index] as usize;
        }
    }

    /// The rings in the order of their polygons. A hole is in the polygon of the nearest edge west of its first vertex.
    fn by_polygon(&self, vertices: &[Vertex], rings: &[Ring]) -> Vec<Ring> {
        let mut outer_ring_of: Vec<u32> = Vec::with_capacity(rings.len());
        // The ring of each edge at which the region begins in the present row, by its column.
        let mut west_edges = BTreeMap::new();
        for (vertex, &ring) in vertices.iter().zip(&self.ring_of) {
            let x = vertex.point[0];
            if ring as usize == outer_ring_of.len() {
                let beside = west_edges.range(..x).next_back().filter(|_| rings[ring as usize].is_hole);
                outer_ring_of.push(beside.map_or(ring, |(_, &other): (_, &u32)| outer_ring_of[other as usize]));
            }
            if vertex.passage.leaves == NORTH {
                west_edges.remove(&x);
            }
            if vertex.passage.enters == SOUTH {
                west_edges.insert(x, ring);
            }
        }
        let mut order = Vec::from_iter(0..rings.len());
        order.sort_by_key(|&ring| outer_ring_of[ring]);
        order.into_iter().map(|ring| rings[ring]).collect()
    }
}

/// The points of a simplified ring, without those at which it only goes straight on, as at the end of a band.
fn bends_and_junctions(vertices: &[Vertex], ring: &[u32]) -> impl Iterator<Item = [u32; 2]> {
    let at = |place: usize| &vertices[ring[place % ring.len()] as usize];
    let is_needed = move |&place: &usize| {
        let [before, here, after] =
            [place + ring.len() - 1, place, place + 1].map(|near| at(near).point.map(i64::from));
        let turn = (here[0] - before[0]) * (after[1] - here[1]) - (here[1] - before[1]) * (after[0] - here[0]);
        turn != 0 || at(place).is_junction
    };
    (0..ring.len()).filter(is_needed).map(move |place| at(place).point)
}
