//! From cluster labels to output labels, with scikit-image's merge or with none.

use slic_kernels::Buf;
use slic_kernels::connect::adopt::{Adopt, AdoptListed, Adoption, Close, MEDIUM, TINY};
use slic_kernels::connect::finish::{Compact, MarkUsed};
use slic_kernels::connect::flood::Waiting;
use slic_kernels::connect::number::{Number, Orphans, Paint};
use slic_kernels::connect::split::Split;
use slic_kernels::connect::{CLAIMED, List};

use super::Context;
use super::windows::{Labeller, Load, Then, Window, Windows, more_labels};
use crate::{Mode, Result};

/// Runs the last assignment, delivers the labels, and returns their number.
pub(super) fn connect(context: Context<'_>, windows: &mut Windows<'_, '_>, labeller: &mut dyn Labeller) -> Result<u32> {
    let Context { queue, task, layout, plan, .. } = context;
    let exact = task.options.mode == Mode::Exact;
    if !task.options.enforce_connectivity {
        let flags = queue.filled("label flags", labeller.label_count(), 0)?;
        let load: &mut Load<'_> = &mut |_, planes, labels| labeller.label(planes, labels);
        windows.scan(load, 0, Then::Stash, |_, labels| queue.map(MarkUsed { labels, flags }))?;
        let count = queue.enumerate(Compact(flags))?;
        return windows.finish(if exact { Buf::EMPTY } else { flags }, count, 0);
    }

    // Only a mask makes orphans that do not touch the next kept piece, whose label scikit-image gives them.
    let weak_orphans = task.masked && !exact;
    let offset = if plan.whole && !weak_orphans { task.options.start_label } else { CLAIMED };
    let (mut kept, mut weak, mut count) = (0, 0, 0);
    let then = if weak_orphans { Then::Stash } else { Then::Deliver };
    let load: &mut Load<'_> = &mut |_, planes, labels| labeller.label(planes, labels);
    windows.sweep(load, layout.max_size, then, |window| {
        let adoption = adopt(context, window)?;
        if weak_orphans {
            weak = more_labels(weak, queue.enumerate(Orphans { adoption, first: weak, all: false })?)?;
        }
        let totals = queue.filled("totals", 2, 0)?;
        let counts = queue.count(adoption, totals.part(0, 1))?;
        queue.rank(Number { adoption, first: kept, label_count: totals.part(1, 1) }, counts)?;
        queue.map(Paint { pieces: window.pieces, offset })?;
        let totals = queue.read(totals)?;
        kept = more_labels(kept, totals[0])?;
        count = count.max(kept).max(totals[1]);
        Ok(())
    })?;
    if weak_orphans { windows.finish(Buf::EMPTY, kept, weak) } else { Ok(count) }
}

/// Splits a window's oversize components, and finds a neighbour for each small piece.
fn adopt(context: Context<'_>, Window { pieces, oversize, .. }: Window) -> Result<Adoption> {
    let Context { queue, task, layout, plan, .. } = context;
    // The CPU's twins keep their own queues.
    let room = if queue.has_grid() { plan.window as usize * pieces.dims.plane() as usize } else { 0 };
    let (queues, counters) = (queue.buffer("queues", room)?, queue.filled("counters", 4, 0)?);
    let list = |name, least: u32, slot| -> Result<List> {
        let most = if layout.min_size > least + 1 { room / (least as usize + 1) } else { 0 };
        Ok(List { entries: queue.buffer(name, most)?, length: counters.part(slot, 1) })
    };
    let (medium, large) = (list("medium pieces", TINY, 0)?, list("large pieces", MEDIUM, 1)?);
    let waiting = |list, slot, threads| Waiting { list, queues, taken: counters.part(slot, 1), threads };

    let threads = if layout.max_size > MEDIUM { 512 } else { 64 };
    queue.run(Split { pieces, oversize: waiting(oversize, 2, threads), max_size: layout.max_size })?;

    let mut adoption = Adoption { pieces, min_size: layout.min_size, ranks: Buf::EMPTY };
    if task.masked && task.options.mode == Mode::Exact {
        adoption.ranks = queue.buffer("ranks", pieces.ids.len())?;
        queue.enumerate(adoption)?;
        loop {
            let changed = queue.filled("changed", 1, 0)?;
            queue.map(Close { adoption, changed })?;
            if queue.read(changed)?[0] == 0 {
                break;
            }
        }
    }
    queue.run(Adopt { adoption, medium, large })?;
    queue.run(AdoptListed { adoption, waiting: waiting(medium, 3, 32) })?;
    queue.run(AdoptListed { adoption, waiting: waiting(large, 3, 512) })?;
    Ok(adoption)
}
