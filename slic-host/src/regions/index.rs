//! Numbering the regions.

use rayon::prelude::*;
use slic_kernels::Buf;
use slic_kernels::regions::index::{Enrol, Enter, List, Locate};
use slic_kernels::samples::Samples;

use super::workspace::Workspace;
use crate::{Error, Result};

/// The first set of ids has one slot for this many voxels, which is enough for segments of twice the size.
const VOXELS_PER_SLOT: usize = 128;

/// The ids in rising order without the background's, and each voxel's row among them.
pub(super) fn rows(
    work: &mut Workspace<'_>,
    labels: Samples,
    voxels: usize,
    background: Option<i128>,
) -> Result<(Vec<u64>, Buf<u32>)> {
    let (stream, slots) = (work.stream(), work.buffer("region rows", voxels)?);
    let keys =
        work.collect(voxels / VOXELS_PER_SLOT, |_, ids| stream.map(Enter { labels, ids, slots }).map(|()| ids))?;

    let ranker = work.ranker(keys.slots.len())?;
    let list = work.buffer("region ids", ranker.count(stream, List { keys, list: Buf::EMPTY })? as usize)?;
    ranker.rank(stream, List { keys, list })?;
    let mut ids = stream.bus().read(list)?;
    stream.cpu.install(|| ids.par_sort_unstable());
    let origin = labels.kind.key(0);
    let value = |bits: u64| i128::from(labels.kind.key(bits)) - i128::from(origin);
    ids.retain(|&bits| Some(value(bits)) != background);
    // The bits of negative numbers sort last.
    if let Some(id) = ids.last().map(|&bits| value(bits)).filter(|&id| id < 0) {
        return Err(Error::input(format!("the labels include {id}, but only the background may be negative")));
    }

    let (id_of_row, row_of_slot) = (list.part(0, ids.len()), work.filled("region slots", keys.slots.len(), 0xff)?);
    stream.bus().write(&ids, id_of_row)?;
    stream.map(Enrol { ids: keys, id_of_row, row_of_slot })?;
    stream.map(Locate { voxels: slots, row_of_slot })?;
    Ok((ids, slots))
}
