//! The passes that look at the samples.

use super::graph::{Pass, Route, Source};
use super::segment::{Builder, Stage};
use super::work::Outcome;
use crate::Result;
use crate::plan::{Block, Look};
use crate::stages::facts::Facts;
use crate::stages::poll::{self, PollScratch, Statistics};
use crate::stages::survey::{self, Next, Survey};

impl Builder<'_> {
    /// Returns the source of the [`Facts`].
    pub fn survey(&mut self) -> Source {
        let mut polled = None;
        for look in self.task.recipe().looks.iter() {
            match look {
                Look::Poll => polled = Some(self.poll()),
                // The passes below take these.
                Look::Extremes | Look::Mask | Look::Percentiles => (),
                // The count of the voxels inside says whether any is missing.
                Look::NoData => (),
            }
        }
        let mut last: Option<Source> = None;
        for _ in 0..survey::Pass::count(self.task) {
            let passes = move |stage: &Stage<'_, '_>| -> Result<Vec<survey::Pass>> {
                let first = || Ok(vec![survey::Pass::Extremes; stage.context.task.ranges()]);
                last.map_or_else(first, |last| stage.work.one(last))
            };
            let looked = self.stage(Pass::blocks("survey").samples([0; 3]).takes(last), move |stage| {
                let passes = passes(&stage)?;
                let core = stage.work.core();
                let found = stage.with_population(|of| survey::Pass::over_block(&passes, stage.context, core, of))?;
                Ok(Outcome::default().and(&found))
            });
            let found = self.graph.total(looked, 0);
            let ended = self.stage(Pass::of(1, "range").takes(last).takes([found]).takes(polled), move |stage| {
                let mut next = Vec::new();
                let mut done = Vec::new();
                for outcome in survey::Pass::end_all(&passes(&stage)?, stage.context, &stage.work.one(found)?)? {
                    match outcome {
                        Next::Pass(pass) => next.push(pass),
                        Next::Done(survey) => done.push(survey),
                    }
                }
                // All ranges take equally many passes.
                if done.is_empty() {
                    return Ok(Outcome::default().and(&next));
                }
                Ok(Outcome::default().and(&stage.find_facts(&done, polled)?))
            });
            last = Some(ended.by(Route::Only, 0));
        }
        last.expect("a survey has a pass")
    }

    /// Returns the source of the poll's table.
    fn poll(&mut self) -> Source {
        let polled = self.stage(Pass::blocks("poll").samples(poll::step(self.task)), |stage| {
            let Stage { work, context, .. } = stage;
            let scratch = context.runtime.lease(|arena| PollScratch::new(arena, context.task))?;
            scratch.begin(context)?;
            stage.with_population(|of| scratch.add(context, Block { core: work.core(), held: work.held() }, of))?;
            Ok(Outcome::default().and(&scratch.table(context)?))
        });
        self.graph.reduce(polled, 0, PollScratch::merge)
    }
}

impl Stage<'_, '_> {
    fn find_facts(&self, surveys: &[Survey], polled: Option<Source>) -> Result<Facts> {
        let context = self.context;
        let Some(polled) = polled else { return Ok(Facts::new(context.task, surveys, None)) };
        let scratch = context.runtime.lease(|arena| PollScratch::new(arena, context.task))?;
        scratch.fill(context, &self.work.one(polled)?)?;
        let found = scratch.select(context)?;
        Ok(Facts::new(context.task, surveys, Statistics::of_frames(context.task, &found).next()))
    }
}
