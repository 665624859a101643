//! The summary that a driver makes of a job.

use std::mem::discriminant;

use crate::plan::{Connection, Refinement};
use crate::stages::Context;
use crate::stages::facts::Facts;
use crate::stages::mask::Sighting;
use crate::stages::survey::both;
use crate::values::{MIN_SIZE_FACTOR, intensity};
use crate::{Centres, Labelling, Merge, Message, Remedy, Result, Stage, Summary, Warning, message};

/// What came of a job's clustering.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub count: u32,
    /// Whether colour was too weak to move any boundary.
    pub only_grid: bool,
}

/// Adds the centres, memory and times to an [`outline`], once all labels have been delivered.
pub(super) fn conclude(context: Context<'_>, summary: Summary, centres: Option<Centres>) -> Result<Summary> {
    let peak_memory = context.runtime.pool.peak();
    let centres = centres.map(Box::new);
    Ok(Summary { centres, peak_memory, stage_times: context.monitor.finish(Stage::Download)?, ..summary })
}

/// The summary of a job in memory, without centres, memory or times.
pub(super) fn outline(context: Context<'_>, facts: &Facts, outcome: Outcome) -> Summary {
    let mut summary = before_outcome(context, facts);
    add_outcome(&mut summary, context, facts, outcome);
    summary
}

pub(super) fn add_outcome(summary: &mut Summary, context: Context<'_>, facts: &Facts, outcome: Outcome) {
    summary.count = outcome.count;
    summary.warnings.extend(warnings(context, facts, outcome));
}

/// The part of an [`outline`] that does not wait for the labels.
pub(super) fn before_outcome(context: Context<'_>, facts: &Facts) -> Summary {
    let Context { stream, task, layout, .. } = context;
    Summary {
        count: 0,
        seeded: layout.centres as u32,
        outside_label: task.masked.then_some(task.options.start_label.wrapping_sub(1)),
        channel_axis: task.geometry.channel_axis,
        compactness: facts.compactness,
        noise: facts.noise,
        blur: facts.blur,
        merge: task.options.enforce_connectivity.then(|| task.options.merge_rule()),
        lab: task.lab,
        range: (!facts.unscaled).then_some(facts.range),
        channel_ranges: facts.channel_ranges.clone(),
        device: stream.device(),
        fallback: None,
        slabs: 1,
        passes: 1,
        peak_memory: 0,
        warnings: nodata_warning(context, facts).into_iter().collect(),
        notes: masking_note(context, facts).into_iter().collect(),
        labelling: Labelling { frame_axis: None, start_label: task.options.start_label },
        centres: None,
        stage_times: Vec::new(),
        frames: Vec::new(),
    }
}

/// The summary of a stack, from those of its frames.
pub(super) fn of_frames(mut frames: Vec<Summary>) -> Summary {
    // A no-data value is of use if any frame has it.
    let is_unused = |warning: &Warning| matches!(warning, Warning::UnusedNodata { .. });
    if !frames.iter().all(|frame| frame.warnings.iter().any(is_unused)) {
        for frame in &mut frames {
            frame.warnings.retain(|warning| !is_unused(warning));
        }
    }
    let mut all = Summary { centres: None, ..frames[0].clone() };
    for frame in &frames[1..] {
        all.count = all.count.saturating_add(frame.count);
        all.seeded = all.seeded.saturating_add(frame.seeded);
        all.outside_label = all.outside_label.or(frame.outside_label);
        all.blur = all.blur.max(frame.blur);
        all.slabs = all.slabs.max(frame.slabs);
        all.passes = all.passes.max(frame.passes);
        all.peak_memory = all.peak_memory.max(frame.peak_memory);
        all.range = all.range.zip(frame.range).map(|(a, b)| both(a, b));
        for (range, &other) in all.channel_ranges.iter_mut().zip(&frame.channel_ranges) {
            *range = both(*range, other);
        }
        for warning in &frame.warnings {
            if !all.warnings.iter().any(|known| discriminant(known) == discriminant(warning)) {
                all.warnings.push(warning.clone());
            }
        }
        for note in &frame.notes {
            if !all.notes.contains(note) {
                all.notes.push(note.clone());
            }
        }
    }
    Summary { frames, ..all }
}

fn warnings(
    context: Context<'_>,
    facts: &Facts,
    Outcome { count, only_grid }: Outcome,
) -> impl Iterator<Item = Warning> {
    let Context { task, layout, .. } = context;
    let seeded = layout.centres as u32;
    let (least, greatest) = facts.extremes;
    let lost_seeds = layout.refinement.is_none() && count < seeded.div_ceil(2);
    let of_the_count = match layout.refinement {
        Some(Refinement { wanted, .. }) => (wanted != count.into()).then_some(Warning::OtherCount { wanted, count }),
        None if lost_seeds => {
            let by_size = task.recipe().connection == Connection::Skimage;
            let factor = task.options.size_factors()[0];
            let min_size_factor = (by_size && factor > MIN_SIZE_FACTOR).then_some(factor);
            Some(Warning::LostSeeds { seeded, count, min_size_factor, merge: by_size.then_some(Merge::Skimage) })
        }
        None => None,
    };
    let of_the_contrast = if least == greatest {
        Some(Warning::ConstantInput { value: least })
    } else {
        (only_grid && !lost_seeds).then_some(Warning::SeedGrid { compactness: facts.compactness })
    };
    of_the_contrast.into_iter().chain(of_the_count)
}

fn nodata_warning(Context { task, .. }: Context<'_>, facts: &Facts) -> Option<Warning> {
    match (facts.sighting?, task.options.nodata_value()) {
        (Sighting::Absent(nearest), Some(value)) => Some(Warning::UnusedNodata { value, nearest }),
        (Sighting::Present, None) if task.is_exact() => {
            task.options.missing.described.map(|value| Warning::UnmaskedNodata { value })
        }
        _ => None,
    }
}

/// Says what was masked that no option asked for.
fn masking_note(Context { task, .. }: Context<'_>, facts: &Facts) -> Option<Message> {
    task.as_given()?;
    let described = task.options.missing.described.filter(|value| !value.is_nan());
    Some(match described {
        Some(value) if facts.sighting == Some(Sighting::Present) => {
            let cause = format!("the samples that have the file's nodata value, {}, were masked; ", intensity(value));
            message!(cause, Remedy::set("nodata", "none"), " keeps them")
        }
        _ => "the samples that are NaN were masked".into(),
    })
}
