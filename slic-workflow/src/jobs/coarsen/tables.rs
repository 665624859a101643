//! The tables of a coarsening.

use slic_host::regions::Hierarchy;

use super::run::Merged;
use crate::error::Result;
use crate::monitor::Monitor;
use crate::table::TableFile;

fn header(has_frames: bool, names: &[&str]) -> Vec<String> {
    has_frames.then_some(&"frame").into_iter().chain(names).map(|&name| name.to_owned()).collect()
}

/// Writes each old label and its new one, or with several `counts` its new one at each.
pub(super) fn write_map(
    file: &mut TableFile,
    merged: &Merged,
    counts: &[u32],
    has_frames: bool,
    monitor: &Monitor<'_>,
) -> Result<()> {
    let Merged { ids, frame_offsets, coarsenings, .. } = merged;
    let mut names = header(has_frames, &["label"]);
    match counts {
        [] | [_] => names.push("new_label".to_owned()),
        _ => names.extend(counts.iter().map(|count| format!("new_label-{count}"))),
    }
    file.header(&names)?;
    file.rows(ids.len(), names.len(), monitor, |row, line| {
        if has_frames {
            line.whole(frame_offsets.partition_point(|&first| first <= row) - 1);
        }
        line.whole(ids[row]);
        for coarsening in coarsenings {
            line.whole(coarsening.new_ids()[row]);
        }
    })
}

pub(super) fn write_linkage(
    file: &mut TableFile,
    hierarchy: &Hierarchy,
    has_frames: bool,
    monitor: &Monitor<'_>,
) -> Result<()> {
    let names = header(has_frames, &["a", "b", "distance", "regions"]);
    file.header(&names)?;
    for frame in 0..hierarchy.frames() {
        let linkage = hierarchy.linkage(frame)?;
        file.rows(linkage.nrows(), names.len(), monitor, |row, line| {
            if has_frames {
                line.whole(frame);
            }
            for &value in linkage.row(row) {
                line.real(value);
            }
        })?;
    }
    Ok(())
}
