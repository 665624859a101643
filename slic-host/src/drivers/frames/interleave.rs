//! Puts labels in the order of an output whose frames do not follow each other, such as one with the axes Z, T, Y, X.

use std::io;

use crate::drivers::Resources;
use crate::plan::Stack;
use crate::runtime::{Runtime, host};
use crate::transfer::{Paged, Target};
use crate::{Error, LabelSink, Output, Result};

const MOST_CACHED_BYTES: u64 = 64 << 20;

/// All the labels, one frame after another.
struct Collected {
    labels: Paged<u32>,
    len: u64,
    /// What it takes, and what the real output does.
    memory: u64,
}

impl LabelSink for Collected {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        let first = self.len;
        self.len += labels.len() as u64;
        (first..).zip(labels).try_for_each(|(index, &label)| self.labels.set(index, label)).map_err(io::Error::other)
    }

    fn working_memory(&self) -> u64 {
        self.memory
    }
}

fn follow_each_other(stack: &Stack) -> bool {
    stack.frames == 1 || stack.label_shape()[..stack.label_axis()].iter().all(|&len| len == 1)
}

/// The labels that the output takes at a time: one step along its first axis that is longer than 1.
fn step_labels(stack: &Stack) -> u64 {
    let steps = stack.label_shape().into_iter().find(|&len| len > 1).unwrap_or(1);
    stack.geometry.voxels() * stack.frames as u64 / steps as u64
}

/// Under a limit there is room for a few pages of each frame, which are read side by side in the end.
fn cache_bytes(resources: &Resources, stack: &Stack) -> u64 {
    match resources.memory_limit {
        Some(_) => (4096 * stack.frames as u64).min(MOST_CACHED_BYTES),
        None => host::available().map_or(u64::MAX, |free| free / 4),
    }
}

/// The working memory of the sink that the frames are written to, given that of the real one. `None` is an array.
pub(super) fn sink_memory(resources: &Resources, stack: &Stack, real_sink: Option<u64>) -> Option<u64> {
    if follow_each_other(stack) {
        return real_sink;
    }
    let all_bytes = 4 * stack.geometry.voxels() * stack.frames as u64;
    Some(cache_bytes(resources, stack).min(all_bytes) + 4 * step_labels(stack) + real_sink.unwrap_or(0))
}

/// Gives `work` an output whose frames follow each other.
pub(super) fn frame_by_frame<R>(
    runtime: &Runtime,
    resources: &Resources,
    stack: &Stack,
    output: &mut Output<'_>,
    work: impl FnOnce(&mut Output<'_>) -> Result<R>,
) -> Result<R> {
    if follow_each_other(stack) {
        return work(output);
    }
    let (shape, axis, voxels) = (stack.label_shape(), stack.label_axis(), stack.geometry.voxels());
    let all = voxels * stack.frames as u64;
    let room = cache_bytes(resources, stack);
    let real_sink = if let Target::Sink { sink, .. } = &output.target { Some(sink.working_memory()) } else { None };
    let memory = sink_memory(resources, stack, real_sink).unwrap_or(0);
    let mut collected = Collected { labels: Paged::new(all, room, &resources.scratch_dir())?, len: 0, memory };
    let result = work(&mut Output::from_sink(&mut collected))?;

    let run = shape[axis + 1..].iter().product::<usize>() as u64;
    let places = (0..voxels).step_by(run as usize).flat_map(|start| {
        (0..stack.frames as u64).flat_map(move |frame| frame * voxels + start..frame * voxels + start + run)
    });
    let (mut labels, len) = (places.map(|place| collected.labels.get(place)), step_labels(stack) as usize);
    for first in (0..all as usize).step_by(len) {
        let step = labels.by_ref().take(len).collect::<Result<Vec<_>>>()?;
        match &mut output.target {
            Target::Host(labels) => labels.iter_mut().for_each(|labels| labels[first..][..len].copy_from_slice(&step)),
            Target::Device(span) => {
                runtime.stream.bus().write(&step, span.buffer(&runtime.stream, all as usize)?.part(first, len))?;
            }
            Target::Sink { sink, written } => {
                *written = true;
                let outcome = runtime.stream.cpu.install_if(sink.uses_rayon(), || sink.write(&step));
                outcome.map_err(|error| Error::io("write the labels", error))?;
            }
        }
    }
    Ok(result)
}
