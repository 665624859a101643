//! Reports a job's progress, and times its stages.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::runtime::Stream;
use crate::{Error, ErrorKind, Progress, Result, Stage};

pub(crate) type Callback<'a> = dyn FnMut(Progress) -> ControlFlow<()> + 'a;

/// A GPU ends a job of fewer voxels too soon for anyone to follow it, and waiting for each step would slow it.
const FOLLOWED_VOXELS: u64 = 1 << 26;

pub(crate) struct Monitor<'a> {
    stream: &'a Stream,
    callback: Option<Box<dyn Fn(Progress) -> bool + 'a>>,
    /// When the last step ended, if stages are timed.
    clock: Cell<Option<Instant>>,
    times: RefCell<BTreeMap<Stage, Duration>>,
    voxels: u64,
    /// The share of the job that is done, and the passes over the image that are left.
    done: Cell<f64>,
    passes: Cell<f64>,
}

impl<'a> Monitor<'a> {
    pub fn new(stream: &'a Stream, callback: Option<&'a mut Callback<'a>>, timed: bool, voxels: u64) -> Self {
        let callback = callback.map(RefCell::new).map(|callback| {
            Box::new(move |progress| (callback.borrow_mut())(progress).is_continue()) as Box<dyn Fn(Progress) -> bool>
        });
        let clock = Cell::new(timed.then(Instant::now));
        Self {
            stream,
            callback,
            clock,
            times: RefCell::default(),
            voxels,
            done: Cell::new(0.0),
            passes: Cell::new(0.0),
        }
    }

    /// Adds passes over the image to the work that is left.
    pub fn expect(&self, passes: usize) {
        self.passes.set(self.passes.get() + passes as f64);
    }

    /// Puts the time since the last step down to a stage.
    pub fn spent(&self, stage: Stage) -> Result<()> {
        if let Some(start) = self.clock.get() {
            self.stream.sync()?;
            let now = Instant::now();
            *self.times.borrow_mut().entry(stage).or_default() += now - start;
            self.clock.set(Some(now));
        }
        Ok(())
    }

    /// Says that a stage has taken a pass `voxels` further.
    pub fn advance(&self, stage: Stage, voxels: usize) -> Result<()> {
        self.spent(stage)?;
        // More work than was expected slows the progress down, but never ends it.
        let step = voxels as f64 / self.voxels as f64;
        let left = self.passes.get().max(step + 0.25);
        self.passes.set(left - step);
        self.report(stage, self.done.get() + (1.0 - self.done.get()) * step / left)
    }

    /// Lets the caller cancel in the middle of a long step.
    pub fn pulse(&self, stage: Stage) -> Result<()> {
        self.report(stage, self.done.get())
    }

    fn report(&self, stage: Stage, fraction: f64) -> Result<()> {
        let Some(callback) = &self.callback else { return Ok(()) };
        // By slabs the reader paces the GPU, and waiting here would keep the next copy from overlapping.
        if fraction - self.done.replace(fraction) > 0.01 && self.voxels >= FOLLOWED_VOXELS {
            self.stream.sync()?;
        }
        if callback(Progress { stage, fraction }) {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Cancelled, "the job was cancelled"))
        }
    }

    /// Adds the stages' times of a job within this one, in place of the time since the last step.
    pub fn add_times(&self, times: &[(Stage, Duration)]) {
        times.iter().for_each(|&(stage, time)| *self.times.borrow_mut().entry(stage).or_default() += time);
        self.clock.set(self.clock.get().map(|_| Instant::now()));
    }

    pub fn is_timed(&self) -> bool {
        self.clock.get().is_some()
    }

    /// Says that this share of the job is done, for a job that knows.
    pub fn reach(&self, stage: Stage, fraction: f64) -> Result<()> {
        self.report(stage, fraction.min(0.999).max(self.done.get()))
    }

    /// Reports the end, and returns the stages' times.
    pub fn finish(&self, stage: Stage) -> Result<Vec<(Stage, Duration)>> {
        self.spent(stage)?;
        self.report(stage, 1.0)?;
        Ok(self.times.take().into_iter().collect())
    }
}
