//! The survey of blocks that share no memory. What one finds in a pass is a [`Table`].

use slic_kernels::geometry::Area;
use slic_kernels::range::Population;

use super::{Next, Pass, SurveyScratch, digit_bits, first_shift};
use crate::Result;
use crate::plan::{Look, Task};
use crate::stages::Context;
use crate::stages::table::Table;

/// The low halves of the keys, whose high halves count the task's ranges. A row has a sum and a maximum. The least key
/// comes with the count of voxels, and a digit's bin has only a count.
const LEAST: u64 = 0;
const GREATEST: u64 = 1;
const NON_FINITE: u64 = 2;
const DIGITS: u64 = 3;

impl Pass {
    /// The passes that a task's survey takes.
    pub fn count(task: &Task<'_>) -> u32 {
        let percentiles = task.recipe().looks.has(Look::Percentiles);
        1 + u32::from(percentiles) * first_shift(task) / digit_bits(task)
    }

    /// Takes each range's pass over one block. One that has a bad sample says where at once, which saves a pass.
    pub fn over_block(passes: &[Self], context: Context<'_>, area: Area, of: Population) -> Result<Table> {
        let (Context { runtime, stream, task, .. }, mut table) = (context, Table::new(1, 1));
        let scratches = runtime.lease(|arena| SurveyScratch::each(arena, task))?;
        for ((&pass, scratch), first) in passes.iter().zip(scratches.iter()).zip((0..).map(|range| range << 32)) {
            let take = |pass: Self| {
                pass.begin(context, scratch)?;
                pass.add(context, scratch, area, of)?;
                stream.bus().read(scratch.found)
            };
            let (found, digits) = (take(pass)?, stream.bus().read(scratch.digits)?);
            table.push(first + LEAST, [found[2], found[0]]);
            table.push(first + GREATEST, [0, found[1]]);
            let is_bad = |key| !task.dtype.kind().value_of_key(key).is_finite();
            if matches!(pass, Self::Extremes) && (is_bad(!found[0]) || is_bad(found[1])) {
                table.push(first + NON_FINITE, [0, !take(Self::NonFinite)?[0]]);
            }
            let bins = (first + DIGITS..).zip(digits).filter(|&(_, count)| count > 0);
            bins.for_each(|(key, count)| table.push(key, [count]));
        }
        Ok(table)
    }

    /// Ends each range's pass, with the merged tables of all blocks.
    pub fn end_all(passes: &[Self], context: Context<'_>, table: &Table) -> Result<Vec<Next>> {
        let scratches = context.runtime.lease(|arena| SurveyScratch::each(arena, context.task))?;
        let end = |((pass, scratch), range): ((&Self, &SurveyScratch), u64)| {
            let word =
                |key: u64, word: usize| table.place((range << 32) + key).map_or(0, |place| table.row(place)[word]);
            let bus = context.stream.bus();
            bus.write(&[word(LEAST, 1), word(GREATEST, 1), word(LEAST, 0)], scratch.found)?;
            bus.write_all((DIGITS..).map(|key| word(key, 0)), scratch.digits)?;
            match pass.end(context, scratch)? {
                Next::Pass(Self::NonFinite) => {
                    bus.write(&[!word(NON_FINITE, 1), 0, 0], scratch.found)?;
                    Self::NonFinite.end(context, scratch)
                }
                next => Ok(next),
            }
        };
        passes.iter().zip(scratches.iter()).zip(0..).map(end).collect()
    }
}
