//! Coarsening: a pass for the graph, one or two for the means, and then the merging of each frame, which needs no voxels.

use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;

use super::sizing::{Demand, Header};
use super::{Driver, State};
use crate::runtime::Runtime;
use crate::stages::regions::adjacency::BareGraph;
use crate::stages::regions::hierarchy;
use crate::stages::regions::merge::Frame;
use crate::values::regions::{Coarsening, Hierarchy, Until};
use crate::{Error, Input, Result};

/// Under a threshold, frames with fewer regions than this are merged side by side on the CPU, in less time than a GPU takes
/// to launch a frame's rounds.
const FEW_REGIONS: usize = 1 << 12;

impl Demand {
    /// What [`Driver::hierarchy`] does.
    pub fn hierarchy(image: Header) -> [Self; 3] {
        [Self::Adjacency, Self::Intensities(image), Self::Hierarchy(image)]
    }

    /// What [`Driver::coarsening`] may do. It takes only one of the last two steps.
    pub fn coarsening(image: Header) -> [Self; 4] {
        [Self::Adjacency, Self::Intensities(image), Self::Merge(image), Self::Hierarchy(image)]
    }
}

/// The regions' graph, with their means in an image.
struct MeanGraph {
    adjacency: BareGraph,
    means: Array2<f64>,
    /// A region of size 0 has only missing samples, and needs no mean.
    sizes: Vec<u64>,
    is_whole: bool,
}

impl MeanGraph {
    fn check_finite(&self, state: &State) -> Result<()> {
        let mut cells = self.means.indexed_iter();
        let Some(((row, _), mean)) = cells.find(|&((row, _), mean)| self.sizes[row] > 0 && !mean.is_finite()) else {
            return Ok(());
        };
        Err(Error::input(format!(
            "{} has the mean {mean}, so it cannot be compared; make the voxels with NaN or infinite samples background",
            state.name_of(row)
        )))
    }

    /// Merges each frame. If all have fewer regions than `few`, that is done side by side on the CPU. Their memory is then
    /// within what is planned, which is that of all frames at once.
    fn each_frame<T: Send>(
        &self,
        runtime: &Runtime,
        frame_offsets: &[usize],
        few: usize,
        merge: impl Fn(&Runtime, &Frame<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let merge_frame = |runtime: &Runtime, frame: usize| {
            let [rows, edges] = [frame_offsets, &self.adjacency.frame_offsets].map(|all| all[frame]..all[frame + 1]);
            let frame = Frame {
                first_row: rows.start as u32,
                sizes: &self.sizes[rows.clone()],
                means: self.means.slice(s![rows, ..]),
                is_whole: self.is_whole,
                edges: self.adjacency.edges.slice(s![edges, ..]),
            };
            merge(runtime, &frame)
        };
        let frames = 0..frame_offsets.len() - 1;
        if frames.len() == 1 || frame_offsets.windows(2).any(|ends| ends[1] - ends[0] >= few) {
            return frames.map(|frame| merge_frame(runtime, frame)).collect();
        }
        let stream = &runtime.stream;
        let on_cpu = || Runtime::new(stream.cpu_sibling());
        let merged = frames.into_par_iter().map_init(on_cpu, |runtime, frame| merge_frame(runtime, frame));
        stream.cpu.install(|| merged.collect())
    }
}

impl Driver<'_, '_> {
    fn mean_graph(&mut self, image: &mut Input<'_>) -> Result<MeanGraph> {
        let (stream, regions) = self.basics();
        let Header { kind, channels, .. } = self.header(image)?;
        let adjacency =
            self.with_pairs(|scratch, pairs, state| scratch.list(stream, pairs, &state.ids.frame_offsets))?;
        let (means, sizes) = self.with_intensities(image, |scratch, sums| {
            let means = scratch.finish(stream, sums, [1, regions, channels])?;
            Ok((means.index_axis_move(Axis(0), 0), sums.sizes(stream, channels)?))
        })?;
        let graph = MeanGraph { adjacency, means, sizes, is_whole: !kind.is_float() };
        graph.check_finite(self.state).map(|()| graph)
    }

    pub fn hierarchy(&mut self, image: &mut Input<'_>) -> Result<Hierarchy> {
        let header = self.header(image)?;
        let graph = self.mean_graph(image)?;
        let runtime = self.runtime;
        let demand = Demand::Hierarchy(header);
        let size = self.sizer().graph_size(header);
        let merge = |(): &(), state: &State| {
            graph.each_frame(runtime, &state.ids.frame_offsets, hierarchy::FEW_REGIONS, hierarchy::tree)
        };
        let trees = self.step(demand, |driver| driver.finish(demand, |arena| size.count_host(arena), merge))?;
        Ok(Hierarchy { trees })
    }

    pub fn coarsening(&mut self, image: &mut Input<'_>, until: Until) -> Result<Coarsening> {
        until.check()?;
        let threshold = match until {
            Until::Count(count) => return self.hierarchy(image)?.cut(count),
            Until::Threshold(threshold) => threshold,
        };
        let demand = Demand::Merge(self.header(image)?);
        let graph = self.mean_graph(image)?;
        let runtime = self.runtime;
        let merge_frame = |runtime: &Runtime, frame: &Frame<'_>| {
            let mut new_ids = vec![0; frame.sizes.len()];
            frame.merge(runtime, threshold, &mut new_ids).map(|count| (count, new_ids))
        };
        let merge =
            |(): &(), state: &State| graph.each_frame(runtime, &state.ids.frame_offsets, FEW_REGIONS, merge_frame);
        let frames = self.step(demand, |driver| driver.finish(demand, |_| (), merge))?;
        let (counts, new_ids): (Vec<u32>, Vec<Vec<u32>>) = frames.into_iter().unzip();
        Ok(Coarsening { counts: Array1::from(counts), new_ids: Array1::from(new_ids.concat()), outvoted: 0 })
    }
}
