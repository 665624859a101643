//! From cluster labels to output labels, with the `similar` merge.
//!
//! In memory, the fragments are found and measured once. By slabs, each round is a sweep that does so again.

use slic_kernels::Buf;
use slic_kernels::connect::CLAIMED;
use slic_kernels::connect::adopt::Adoption;
use slic_kernels::connect::finish::Compact;
use slic_kernels::connect::number::{Number, Orphans, Paint};
use slic_kernels::connect::similar::{Choose, FRESH, Fragments, Join, Largest, Owned, Settle, SumLevels};
use slic_kernels::update::{MeanColours, Sums};

use super::Context;
use super::fast::Run;
use super::windows::{Labeller, Load, Then, Window, Windows, more_labels};
use crate::{Result, Stage};

fn owned(window: Window) -> Owned {
    Owned { pieces: window.pieces, begin: window.begin, offset: window.slab.offset() as u32 }
}

/// Runs the last assignment, delivers the labels, and returns their number.
pub(super) fn connect(context: Context<'_>, windows: &mut Windows<'_, '_>, run: &mut Run<'_>) -> Result<u32> {
    let Context { queue, task, plan, monitor, .. } = context;
    let (clusters, channels) = (run.label_count(), task.geometry.channels);
    let (standings, flags) = (queue.filled("standings", clusters, 0)?, queue.filled("label flags", clusters, 0)?);
    let segments =
        Sums { values: queue.filled("segment sums", clusters * (Sums::COLOURS + channels as usize), 0)?, channels };
    let colours = queue.buffer("segment colours", clusters * channels as usize)?;
    monitor.expect(if plan.whole { 1 } else { 8 });

    let mut last = None;
    windows.sweep(&mut |_, planes, labels| run.label(planes, labels), u32::MAX, Then::Stash, |window| {
        last = Some(window);
        queue.map(Largest { owned: owned(window), standings, flags })
    })?;

    let mut stashed = windows.stashed();
    let settled: &mut Load<'_> = &mut |store, planes, labels| {
        stashed(store, planes, labels)?;
        if plan.whole { Ok(()) } else { queue.map(Settle(labels)) }
    };
    let whole = last.filter(|_| plan.whole).map(|window| measure(context, run, window, standings)).transpose()?;
    // In the first round the largest pieces join their own clusters.
    let mut first = true;
    let stranded = loop {
        let outcome = queue.filled("outcome", 2, 0)?;
        let round = |fragments| {
            if !first {
                queue.map(Choose { fragments, colours })?;
            }
            queue.map(Join { fragments, segments, tag: if plan.whole { CLAIMED } else { CLAIMED | FRESH }, outcome })
        };
        match whole {
            Some(fragments) => round(fragments).and_then(|()| monitor.advance(Stage::Connect, 0))?,
            None => windows.sweep(settled, u32::MAX, Then::Stash, |window| {
                round(measure(context, run, window, if first { standings } else { Buf::EMPTY })?)
            })?,
        }
        match queue.read(outcome)?[..] {
            [1, 1] => queue.map(MeanColours { sums: segments, colours, clusters })?,
            [_, waiting] => break waiting == 1,
            _ => unreachable!("two flags were read"),
        }
        first = false;
    };

    // Fragments that no segment reaches lie on islands of the mask.
    let mut weak = 0;
    if stranded {
        windows.sweep(settled, u32::MAX, Then::Stash, |Window { pieces, .. }| {
            let (adoption, total) =
                (Adoption { pieces, min_size: u32::MAX, ranks: Buf::EMPTY }, queue.buffer("totals", 1)?);
            weak = more_labels(weak, queue.enumerate(Orphans { adoption, first: weak, all: true })?)?;
            queue.rank(Number { adoption, first: 0, label_count: total }, queue.count(adoption, total)?)?;
            queue.map(Paint { pieces, offset: CLAIMED })
        })?;
    } else if !plan.whole {
        windows.scan(settled, 0, Then::Stash, |_, _| Ok(()))?;
    }
    let strong = queue.enumerate(Compact(flags))?;
    windows.finish(flags, strong, weak)
}

/// Makes the table of a window's fragments.
fn measure(context: Context<'_>, run: &mut Run<'_>, window: Window, standings: Buf<u64>) -> Result<Fragments> {
    let (queue, channels) = (context.queue, context.task.geometry.channels);
    let mut fragments = Fragments {
        owned: owned(window),
        sizes: Buf::EMPTY,
        choices: Buf::EMPTY,
        levels: Buf::EMPTY,
        channels,
        standings,
    };
    let total = queue.buffer("total", 1)?;
    let counts = queue.count(fragments, total)?;
    let rows = queue.read(total)?[0] as usize;
    if rows == 0 {
        return Ok(fragments);
    }
    fragments.sizes = queue.buffer("fragment sizes", rows)?;
    fragments.choices = queue.buffer("fragment choices", rows)?;
    fragments.levels = queue.filled("fragment levels", rows * channels as usize, 0)?;
    queue.rank(fragments, counts)?;
    run.features.sweep(window.planes(), |prepared| {
        let first = (prepared.slab.offset() - window.slab.offset()) as usize;
        queue.map(SumLevels { fragments, features: prepared.features, first })
    })?;
    Ok(fragments)
}
