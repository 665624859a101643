//! Coarsening: a pass for the graph, one or two for the means, and then the merging of each frame, which needs no voxels.

use ndarray::{Array1, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::sizing::{Demand, Header};
use super::{Driver, State};
use crate::runtime::Runtime;
use crate::stages::regions::merge::Frame;
use crate::values::regions::{Coarsening, Until};
use crate::{Error, Input, Result};

/// Frames with fewer regions than this are merged side by side on the CPU, in less time than a GPU takes to launch a
/// frame's rounds. Their memory is within what is planned, which is that of all frames at once.
const FEW_REGIONS: usize = 1 << 12;

impl Demand {
    /// What [`Driver::coarsening`] does.
    pub fn coarsening(image: Header) -> [Self; 3] {
        [Self::Adjacency, Self::Intensities(image), Self::Merge(image)]
    }
}

impl State {
    /// A region of size 0 has only missing samples, and needs no mean.
    fn check_finite(&self, means: ArrayView2<'_, f64>, sizes: &[u64]) -> Result<()> {
        let mut cells = means.indexed_iter();
        let Some(((row, _), mean)) = cells.find(|&((row, _), mean)| sizes[row] > 0 && !mean.is_finite()) else {
            return Ok(());
        };
        let (id, frame) = (self.ids.of_row[row], self.ids.frame_offsets.partition_point(|&first| first <= row) - 1);
        let frame = self.task.frame_axis.map_or(String::new(), |_| format!(" of frame {frame}"));
        Err(Error::input(format!(
            "region {id}{frame} has the mean {mean}, so it cannot be compared; \
             make the voxels with NaN or infinite samples background"
        )))
    }
}

impl Driver<'_, '_> {
    pub fn coarsening(&mut self, image: &mut Input<'_>, until: Until) -> Result<Coarsening> {
        until.check()?;
        let ((stream, regions), header @ Header { kind, channels, .. }) = (self.basics(), self.header(image)?);
        let graph = self.adjacency()?;
        let (means, sizes) = self.with_intensities(image, |scratch, sums| {
            let means = scratch.finish(stream, sums, [1, regions, channels])?;
            Ok((means.index_axis_move(Axis(0), 0), sums.sizes(stream, channels)?))
        })?;
        self.state.check_finite(means.view(), &sizes)?;

        let (runtime, demand) = (self.runtime, Demand::Merge(header));
        let merge_all = |(): &(), State { ids, .. }: &State| {
            let mut new_ids = vec![0; regions];
            let mut rest = &mut new_ids[..];
            let parts = ids.frame_offsets.windows(2).filter_map(|ends| rest.split_off_mut(..ends[1] - ends[0]));
            let parts = Vec::from_iter(parts);
            let merge = |runtime: &Runtime, (frame, new_ids): (usize, &mut [u32])| {
                let [rows, edges] = [&ids.frame_offsets, &graph.frame_offsets].map(|all| all[frame]..all[frame + 1]);
                let (means, edges) = (means.slice(s![rows.clone(), ..]), graph.edges.slice(s![edges, ..]));
                Frame { first_row: rows.start as u32, sizes: &sizes[rows], means, is_whole: !kind.is_float(), edges }
                    .merge(runtime, until, new_ids)
            };
            let counts: Result<Vec<_>> = if parts.len() > 1 && parts.iter().all(|part| part.len() < FEW_REGIONS) {
                let (frames, on_cpu) = (parts.into_par_iter().enumerate(), || Runtime::new(stream.cpu_sibling()));
                stream.cpu.install(|| frames.map_init(on_cpu, |runtime, frame| merge(runtime, frame)).collect())
            } else {
                parts.into_iter().enumerate().map(|frame| merge(runtime, frame)).collect()
            };
            Ok(Coarsening { counts: Array1::from(counts?), new_ids: Array1::from(new_ids) })
        };
        self.step(demand, |driver| driver.finish(demand, |_| (), merge_all))
    }
}
