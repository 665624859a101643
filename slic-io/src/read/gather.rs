//! Assembles a region of a store from its blocks, on several threads.

use std::io;
use std::sync::{Mutex, PoisonError};

use ndarray::{ArrayViewD, ArrayViewMutD, Axis, Slice, Zip};
use rayon::prelude::*;

use super::store::{Region, Store, lengths};
use crate::pixels::zeroed;

/// A region of a store, and the place that its samples go to. The last axis of `out` is the bytes of a sample.
struct Part<'a> {
    region: Region,
    out: ArrayViewMutD<'a, u8>,
}

/// Views `bytes` as samples of `size` bytes in C order, with one more axis for the bytes of each.
pub(crate) fn view<'a>(bytes: &'a mut [u8], shape: &[usize], size: usize) -> ArrayViewMutD<'a, u8> {
    ArrayViewMutD::from_shape([shape, &[size]].concat(), bytes).expect("the buffer has the size of the shape")
}

/// Reorders the axes of a [`view`]: axis `i` of the result is axis `order[i]`.
pub(crate) fn permuted<'a>(view: ArrayViewMutD<'a, u8>, order: &[usize]) -> ArrayViewMutD<'a, u8> {
    view.permuted_axes([order, &[order.len()]].concat())
}

/// Fills `out`, a [`view`] with any strides, with `region`. At most `workers` blocks are in memory at a time.
pub(crate) fn gather(store: &dyn Store, region: Region, out: ArrayViewMutD<'_, u8>, workers: usize) -> io::Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let blocks = region.iter().zip(store.block()).map(|(range, &n)| range.end.div_ceil(n) - range.start / n);
    let workers = if store.is_sequential() { 1 } else { workers.min(blocks.product()) };
    let pending = Mutex::new(vec![Part { region, out }]);
    let pending = || pending.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || next_block(&mut pending(), store.block());
    (0..workers).into_par_iter().with_max_len(1).try_for_each(|_| {
        let mut scratch = Vec::new();
        while let Some(part) = next() {
            fill(store, part, &mut scratch).inspect_err(|_| pending().clear())?;
        }
        Ok(())
    })
}

/// Cuts the first part that lies within one block off the pending work.
fn next_block<'a>(pending: &mut Vec<Part<'a>>, block: &[usize]) -> Option<Part<'a>> {
    let Part { mut region, mut out } = pending.pop()?;
    for (axis, &n) in block.iter().enumerate() {
        let edge = (region[axis].start / n + 1) * n;
        if edge < region[axis].end {
            let (head, tail) = out.split_at(Axis(axis), edge - region[axis].start);
            let mut rest = region.clone();
            (region[axis].end, rest[axis].start) = (edge, edge);
            pending.push(Part { region: rest, out: tail });
            out = head;
        }
    }
    Some(Part { region, out })
}

fn fill(store: &dyn Store, Part { region, mut out }: Part<'_>, scratch: &mut Vec<u8>) -> io::Result<()> {
    let cover = store.cover(&region);
    if cover == region
        && let Some(out) = out.as_slice_mut()
    {
        return store.decode(&cover, out);
    }
    let (shape, size) = (lengths(&cover), out.shape()[region.len()]);
    let bytes = shape.iter().product::<usize>() * size;
    if scratch.len() < bytes {
        drop(std::mem::take(scratch));
        *scratch = zeroed(bytes)?;
    }
    store.decode(&cover, &mut scratch[..bytes])?;
    let mut decoded = view(&mut scratch[..bytes], &shape, size);
    for (axis, (wanted, held)) in region.iter().zip(&cover).enumerate() {
        decoded.slice_axis_inplace(Axis(axis), Slice::from(wanted.start - held.start..wanted.end - held.start));
    }
    copy(decoded.view(), out);
    Ok(())
}

/// Does what [`copy`] does, on several threads if there is much to copy.
pub(crate) fn copy_in_parallel(from: ArrayViewD<'_, u8>, to: ArrayViewMutD<'_, u8>) {
    let Some(axis) = from.shape().iter().position(|&len| len > 1).filter(|_| from.len() > 1 << 20) else {
        return copy(from, to);
    };
    let half = from.shape()[axis] / 2;
    let (from, to) = (from.split_at(Axis(axis), half), to.split_at(Axis(axis), half));
    rayon::join(|| copy_in_parallel(from.0, to.0), || copy_in_parallel(from.1, to.1));
}

/// Copies between two [`view`]s of one shape.
pub(crate) fn copy(mut from: ArrayViewD<'_, u8>, mut to: ArrayViewMutD<'_, u8>) {
    // Fold into the last axis every axis that continues it on both sides, so that it is the longest common run.
    let last = Axis(from.ndim() - 1);
    for axis in (0..last.0).rev().map(Axis) {
        let run = from.len_of(last) as isize;
        if from.stride_of(axis) == run && to.stride_of(axis) == run {
            to.merge_axes(axis, last);
            from.merge_axes(axis, last);
        }
    }
    match from.len_of(last) {
        1 => copy_runs(from, to, || 1),
        2 => copy_runs(from, to, || 2),
        3 => copy_runs(from, to, || 3),
        4 => copy_runs(from, to, || 4),
        8 => copy_runs(from, to, || 8),
        run => copy_runs(from, to, move || run),
    }
}

/// Copies runs of `run()` bytes, moving along the axis on which `to` is densest. `run` is a function so that each short
/// length, as in a transposition, gets a loop of its own without a call to `memcpy`.
fn copy_runs(from: ArrayViewD<'_, u8>, mut to: ArrayViewMutD<'_, u8>, run: impl Fn() -> usize) {
    let last = from.ndim() - 1;
    let inner = (0..last).min_by_key(|&axis| (to.len_of(Axis(axis)) < 8, to.strides()[axis])).unwrap_or(0);
    let (len, from_step, to_step) = (to.len_of(Axis(inner)), from.strides()[inner], to.strides()[inner]);
    assert!(from.shape() == to.shape() && from.shape()[last] == run());
    assert!(run() == 1 || (from.strides()[last] == 1 && to.strides()[last] == 1));
    let (mut from, mut to) = (from.raw_view(), to.raw_view_mut());
    for axis in [Axis(inner), Axis(last)] {
        from.collapse_axis(axis, 0);
        to.collapse_axis(axis, 0);
    }
    Zip::from(from).and(to).for_each(|from, to| {
        for i in 0..len as isize {
            // SAFETY: the pointers are those of index 0 along `inner` and `last`. By the assertions, both views have
            // `len` runs of `run()` adjacent bytes from there, a step apart. `to` is borrowed mutably, so they are disjoint.
            unsafe { std::ptr::copy_nonoverlapping(from.offset(i * from_step), to.offset(i * to_step), run()) };
        }
    });
}
