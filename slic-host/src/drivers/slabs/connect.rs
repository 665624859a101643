//! From cluster labels to segments.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::connect::CLAIMED;
use slic_kernels::update::Sums;

use super::windows::{Afterwards, Load, Windows};
use crate::Result;
use crate::plan::{Connection, Ending};
use crate::stages::Context;
use crate::stages::finish::{Finisher, Provisional, UsedLabels};
use crate::stages::pieces::Numbering;
use crate::stages::similar::{Counts, Similar};

/// `label` runs the last assignment on the next planes, which adds to the `sums`.
///
/// If the recipe ends in [`Ending::Deliver`], the output then has the labels. Otherwise they are stashed.
pub(super) fn connect(
    context: Context<'_>,
    windows: &mut Windows<'_, '_>,
    sums: Sums,
    mut label: impl FnMut(Range<u32>, Buf<u32>) -> Result<()>,
) -> Result<Provisional> {
    let Context { stream, task, .. } = context;
    let recipe = task.recipe();
    let load: &mut Load<'_> = &mut |_, planes, labels| label(planes, labels);
    let similar = match recipe.connection {
        Connection::None => return number_clusters(context, windows, load),
        Connection::Skimage => None,
        Connection::Similar => Some(Similar::new(context, Counts::of(context.plan(), windows.is_whole()), sums)?),
    };

    // Labels that no later window will see are painted in their final form.
    let untag = Finisher::new(context, Provisional::consecutive(0, 0))?;
    let (offset, afterwards) = match recipe.ending {
        Ending::Settle | Ending::Refine => (CLAIMED, Afterwards::Stash),
        Ending::Deliver if windows.is_whole() => (task.options.start_label, Afterwards::Deliver(None)),
        Ending::Deliver => (CLAIMED, Afterwards::Deliver(Some(&untag))),
    };
    let scratch = windows.piece_scratch()?;
    let mut numbering = Numbering::default();
    windows.sweep(&scratch, load, afterwards, |owned| {
        let adoption = match &similar {
            Some(similar) => similar.choose(owned)?,
            None => scratch.adopt(context, owned.pieces)?,
        };
        if let Some(ids) = context.ids {
            ids.note_pieces(context, scratch.ranker, adoption)?;
        }
        if task.has_weak_orphans() {
            scratch.weaken(stream, adoption, &mut numbering)?;
        }
        scratch.paint(stream, adoption, offset, &mut numbering)?;
        similar.as_ref().map_or(Ok(()), |similar| similar.carry(owned))
    })?;
    Ok(Provisional::consecutive(numbering.count, numbering.weak))
}

/// Stashes the cluster labels as they are, and notes which of them have a voxel.
fn number_clusters(context: Context<'_>, windows: &mut Windows<'_, '_>, load: &mut Load<'_>) -> Result<Provisional> {
    let used = UsedLabels::none(context)?;
    windows.scan(load, 0, Afterwards::Stash, |_, labels| used.add(context.stream, labels))?;
    Provisional::of_clusters(context, used)
}
