//! Means and smoothing on the regions' graph.

use ndarray::{Array2, ArrayView1, ArrayView2, s};
use slic_kernels::Buf;
use slic_kernels::regions::neighbours::{Links, MeanField, NeighbourMeans, exp};

use super::fetch;
use crate::Result;
use crate::runtime::{Arena, Stream};
use crate::values::regions::Adjacency;

const MEAN_FIELD_STEPS: usize = 15;
/// At a strength of 1, the weights of all edges would add up to this for each region if no colours differed.
const WEIGHT_PER_REGION: f64 = 3.0;

/// What a step on the graph holds.
#[derive(Clone, Copy)]
pub(crate) struct TableSize {
    pub regions: usize,
    pub edges: usize,
    pub columns: usize,
    /// Whether it smooths, or else takes means.
    pub smooths: bool,
}

impl TableSize {
    pub fn result_bytes(self) -> usize {
        self.regions * self.columns * size_of::<f64>()
    }
}

pub(crate) struct GraphScratch {
    links: Links,
    values: Buf<f64>,
    results: [Buf<f64>; 2],
}

impl GraphScratch {
    pub fn new(arena: &mut Arena, TableSize { regions, edges, columns, smooths }: TableSize) -> Self {
        // The host sorts the links, and weighs the edges.
        arena.count_host(((regions + 1) * size_of::<u64>() + edges * (2 * size_of::<u32>() + size_of::<f64>())) as u64);
        let links = Links {
            starts: arena.buffer(regions + 1),
            neighbours: arena.buffer(2 * edges),
            weights: arena.buffer(2 * edges),
        };
        let cells = regions * columns;
        Self { links, values: arena.buffer(cells), results: [arena.buffer(cells), arena.buffer_if(smooths, cells)] }
    }

    /// Gives each region its links, in the order of the edges.
    fn link(&self, stream: &Stream, graph: &Adjacency, weight: impl Fn(usize) -> f64) -> Result<()> {
        let ends = graph.edges.as_slice().expect("the edges are in C order");
        let mut starts = vec![0u64; self.links.starts.len()];
        for &row in ends {
            starts[row as usize] += 1;
        }
        for row in 1..starts.len() {
            starts[row] += starts[row - 1];
        }
        // Each entry is now where its row's links end, and moves back to their start as they are filled in.
        let mut edge_of_link = vec![0u32; ends.len()];
        for (end, &row) in ends.iter().enumerate().rev() {
            starts[row as usize] -= 1;
            edge_of_link[starts[row as usize] as usize] = (end / 2) as u32;
        }
        let neighbours = starts.windows(2).enumerate().flat_map(|(row, links)| {
            let edges = edge_of_link[links[0] as usize..links[1] as usize].iter();
            edges.map(move |&edge| ends[2 * edge as usize] ^ ends[2 * edge as usize + 1] ^ row as u32)
        });
        stream.bus().write_all(neighbours, self.links.neighbours)?;
        stream.bus().write_all(edge_of_link.iter().map(|&edge| weight(edge as usize)), self.links.weights)?;
        stream.bus().write(&starts, self.links.starts)
    }

    pub fn neighbour_means(
        &self,
        stream: &Stream,
        graph: &Adjacency,
        values: ArrayView2<'_, f64>,
    ) -> Result<Array2<f64>> {
        self.link(stream, graph, |edge| graph.contacts[edge])?;
        stream.bus().write_all(values.iter().copied(), self.values)?;
        let means = self.results[0];
        stream.map(NeighbourMeans { links: self.links, columns: values.ncols(), values: self.values, means })?;
        fetch(stream, means, values.dim())
    }

    /// Each row of `probabilities` has a positive and finite sum.
    pub fn smooth(
        &self,
        stream: &Stream,
        graph: &Adjacency,
        weights: &[f64],
        probabilities: ArrayView2<'_, f64>,
    ) -> Result<Array2<f64>> {
        self.link(stream, graph, |edge| weights[edge])?;
        let shares = probabilities.outer_iter().flat_map(|row| {
            let total: f64 = row.iter().sum();
            row.into_iter().map(move |value| value / total)
        });
        stream.bus().write_all(shares, self.values)?;
        let mut beliefs = self.values;
        for step in 0..MEAN_FIELD_STEPS {
            let next_beliefs = self.results[step % 2];
            let classes = probabilities.ncols();
            stream.map(MeanField { links: self.links, classes, probabilities: self.values, beliefs, next_beliefs })?;
            beliefs = next_beliefs;
        }
        fetch(stream, beliefs, probabilities.dim())
    }
}

/// What it costs the two regions of each edge to differ in class. Contacts and differences count as multiples of their
/// means in the frame. An edge whose difference is not finite costs nothing.
pub(crate) fn potts_weights(
    graph: &Adjacency,
    differences: ArrayView1<'_, f64>,
    first_rows: &[usize],
    strength: f64,
) -> Vec<f64> {
    let mut weights = Vec::with_capacity(differences.len());
    for (edges, rows) in graph.frame_offsets.windows(2).zip(first_rows.windows(2)) {
        let contacts = graph.contacts.slice(s![edges[0]..edges[1]]);
        let differences = differences.slice(s![edges[0]..edges[1]]);
        let per_contact = strength * WEIGHT_PER_REGION * (rows[1] - rows[0]) as f64 / contacts.iter().sum::<f64>();
        let finite = || differences.iter().filter(|difference| difference.is_finite());
        let count = finite().count() as f64;
        let mean: f64 = finite().map(|difference| difference.abs() / count).sum();
        for (&contact, &difference) in contacts.iter().zip(&differences) {
            let ratio = if mean > 0.0 { difference / mean } else { 0.0 };
            let likeness = if difference.is_finite() { exp(-0.5 * ratio * ratio) } else { 0.0 };
            weights.push(per_contact * contact * likeness);
        }
    }
    weights
}
