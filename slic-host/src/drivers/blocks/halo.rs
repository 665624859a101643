//! Labels that go to the neighbours, as runs.

use slic_kernels::geometry::Area;

use super::graph::{PassId, Route, Source};
use super::work::{Outcome, Work};
use crate::Result;
use crate::plan::{Block, Neighbour, overlap, row_starts};
use crate::runtime::host::zeroed_vec;

/// Each run's length and label. A run may go on in the next row.
type Runs = Vec<(u32, u32)>;

/// The labels that a pass makes with [`Outcome::with_halo`].
#[derive(Clone, Copy)]
pub(super) struct Labels {
    pub pass: PassId,
    pub halo: [u32; 3],
}

/// The rows of a part of an area.
pub(super) fn rows(values: &[u32], area: Area, part: Area) -> impl Iterator<Item = &[u32]> {
    row_starts(area, part).map(move |first| &values[first..][..part.dims.0[2] as usize])
}

/// Keeps the values of a block's core, in the memory that they have.
pub(super) fn into_core(mut values: Vec<u32>, Block { core, held }: Block) -> Vec<u32> {
    let width = core.dims.0[2] as usize;
    for (row, first) in row_starts(held, core).enumerate() {
        values.copy_within(first..first + width, row * width);
    }
    values.truncate(core.voxels());
    values.shrink_to_fit();
    values
}

/// A block's labels, each as `new` makes it.
pub(super) fn changed(labels: &[u32], new: impl Fn(u32) -> u32) -> Result<Vec<u32>> {
    let mut all = zeroed_vec(labels.len())?;
    all.iter_mut().zip(labels).for_each(|(own, &label)| *own = new(label));
    Ok(all)
}

pub(super) fn copied(labels: &[u32]) -> Result<Vec<u32>> {
    changed(labels, |label| label)
}

impl Outcome {
    /// The first part that is not a halo.
    pub(super) const AFTER_HALO: usize = Neighbour::DIRECTIONS;

    /// A block's labels, with a part for each direction: what the neighbour there needs of them for its halo.
    pub(super) fn with_halo(work: &Work<'_>, labels: Vec<u32>, halo: [u32; 3]) -> Self {
        let (core, mut parts) = (work.core(), vec![Runs::new(); Neighbour::DIRECTIONS]);
        for other in work.grid.around(work.task).filter(|other| other.direction != Neighbour::SAME) {
            let (runs, part) = (&mut parts[other.direction], overlap(core, work.grid.block(other.block, halo).held));
            for run in part.into_iter().flat_map(|part| rows(&labels, core, part)).flat_map(|row| row.chunk_by(u32::eq))
            {
                match runs.last_mut() {
                    Some((len, label)) if *label == run[0] => *len += run.len() as u32,
                    _ => runs.push((run.len() as u32, run[0])),
                }
            }
        }
        Self::of(labels).and_each(parts)
    }
}

impl Labels {
    /// What a pass must take, beside the labels themselves.
    pub fn source(self) -> Source {
        self.pass.by(Route::Halo, 0)
    }

    /// The block, and the labels of all that it holds.
    pub fn gather(self, work: &Work<'_>) -> Result<(Block, Vec<u32>)> {
        let block @ Block { core, held } = work.block(self.halo);
        let mut all = zeroed_vec(held.voxels())?;
        for (first, row) in row_starts(held, core).zip(work.labels.chunks(core.dims.0[2] as usize)) {
            all[first..][..row.len()].copy_from_slice(row);
        }
        let others = work.grid.around(work.task).filter(|other| other.direction != Neighbour::SAME);
        for (other, runs) in others.zip(work.each::<Runs>(self.source())) {
            let Some(part) = overlap(held, work.grid.core(other.block)) else { continue };
            let (mut runs, mut left, mut label) = (runs?.into_iter(), 0, 0);
            for first in row_starts(held, part) {
                let mut row = &mut all[first..][..part.dims.0[2] as usize];
                while !row.is_empty() {
                    if left == 0 {
                        (left, label) = runs.next().ok_or_else(super::chains::disagreement)?;
                    }
                    let run;
                    (run, row) = row.split_at_mut(row.len().min(left as usize));
                    run.fill(label);
                    left -= run.len() as u32;
                }
            }
        }
        Ok((block, all))
    }
}
