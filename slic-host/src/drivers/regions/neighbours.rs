//! The steps on the graph, which touch no voxel.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::sizing::Demand;
use super::{Driver, State};
use crate::runtime::Arena;
use crate::stages::regions::adjacency::edge_offsets;
use crate::stages::regions::neighbours::{GraphScratch, potts_weights};
use crate::values::regions::Adjacency;
use crate::{Error, Result};

const MOST_STRENGTH: f64 = 1000.0;

impl State {
    /// Checks that edges are as those of an [`Adjacency`] of these regions.
    fn check_edges(&self, edges: ArrayView2<'_, u32>) -> Result<()> {
        let offsets = &self.ids.frame_offsets;
        let mut last = None;
        let mut frame_end = 0;
        for edge in edges.outer_iter() {
            let pair @ [low, high] = [edge[0] as usize, edge[1] as usize];
            if low >= frame_end {
                frame_end = offsets.get(offsets.partition_point(|&first| first <= low)).copied().unwrap_or(0);
            }
            if low >= high || high >= frame_end || Some(pair) <= last {
                let rule = "each has two rows of one frame, the lower first, and they are sorted";
                return Err(Error::input(format!("the edge {pair:?} is not one of these regions': {rule}")));
            }
            last = Some(pair);
        }
        Ok(())
    }

    pub fn adjacency_from(&self, edges: Array2<u32>, contacts: Array1<f64>) -> Result<Adjacency> {
        if edges.dim() != (contacts.len(), 2) {
            let shapes = format!("shape {:?}, but must have [{}, 2]", edges.shape(), contacts.len());
            return Err(Error::input(format!("the edges have {shapes}: two rows for each contact")));
        }
        if let Some(contact) = contacts.iter().find(|contact| !(1e-100..=1e100).contains(*contact)) {
            return Err(Error::input(format!("the contacts include {contact}, but must be from 1e-100 to 1e100")));
        }
        self.check_edges(edges.view())?;
        let edges = if edges.is_standard_layout() { edges } else { edges.as_standard_layout().into_owned() };
        let pairs = edges.as_slice().expect("the edges are in C order").as_chunks().0;
        Ok(Adjacency { frame_offsets: edge_offsets(pairs, &self.ids.frame_offsets), edges, contacts })
    }

    /// Checks a graph, and a table that errors call `what`.
    fn check_table(&self, graph: &Adjacency, what: &str, table: ArrayView2<'_, f64>) -> Result<()> {
        let regions = self.ids.of_row.len();
        if table.nrows() != regions {
            return Err(Error::input(format!(
                "the {what} have {} rows, but there are {regions} regions",
                table.nrows()
            )));
        }
        if graph.frame_offsets.len() != self.ids.frame_offsets.len() {
            return Err(Error::input("the adjacency is not that of these regions"));
        }
        self.check_edges(graph.edges())
    }

    fn check_probabilities(&self, probabilities: ArrayView2<'_, f64>) -> Result<()> {
        for (row, values) in probabilities.outer_iter().enumerate() {
            let total: f64 = values.iter().sum();
            if !(total > 0.0 && total.is_finite() && values.iter().all(|&value| value >= 0.0)) {
                let rule = "be finite, not negative and not all 0";
                return Err(Error::input(format!(
                    "{} has the probabilities {values}, which must {rule}",
                    self.name_of(row)
                )));
            }
        }
        Ok(())
    }
}

impl Driver<'_, '_> {
    /// Runs a step that has the graph's scratch.
    fn on_graph(
        &mut self,
        graph: &Adjacency,
        columns: usize,
        demand: Demand,
        make: impl Fn(&GraphScratch, &State) -> Result<Array2<f64>>,
    ) -> Result<Array2<f64>> {
        self.state.counts.pairs = Some(graph.contacts.len());
        let size = self.sizer().table_size(columns, demand);
        self.step(demand, |driver| driver.finish(demand, |arena: &mut Arena| GraphScratch::new(arena, size), &make))
    }

    pub fn neighbour_means(&mut self, graph: &Adjacency, values: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let stream = &self.runtime.stream;
        self.state.check_table(graph, "values", values)?;
        let demand = Demand::NeighbourMeans(values.ncols());
        self.on_graph(graph, values.ncols(), demand, |scratch, _| scratch.neighbour_means(stream, graph, values))
    }

    pub fn smooth(
        &mut self,
        graph: &Adjacency,
        differences: ArrayView1<'_, f64>,
        probabilities: ArrayView2<'_, f64>,
        strength: f64,
    ) -> Result<Array2<f64>> {
        let stream = &self.runtime.stream;
        if !(0.0..=MOST_STRENGTH).contains(&strength) {
            return Err(Error::option("smoothing", strength, format_args!("from 0 to {MOST_STRENGTH}")));
        }
        self.state.check_table(graph, "probabilities", probabilities)?;
        self.state.check_probabilities(probabilities)?;
        if differences.len() != graph.contacts.len() {
            let counts = format!("{} differences, but {} edges", differences.len(), graph.contacts.len());
            return Err(Error::input(format!("there are {counts}")));
        }
        let classes = probabilities.ncols();
        self.on_graph(graph, classes, Demand::Smoothing(classes), |scratch, state| {
            let weights = potts_weights(graph, differences, &state.ids.frame_offsets, strength);
            scratch.smooth(stream, graph, &weights, probabilities)
        })
    }
}
