//! Keeps the steps within the budget, and says what would do when they cannot be.
//!
//! Tables grow with the number of regions, of pairs and of scribbles, and no header gives those. So a set starts at a
//! guess and is filled again at a larger size if it overflows. When that has no room, a thinned set estimates the number
//! of keys, so that the refusal can name a limit that works.

use std::cell::LazyCell;

use super::sizing::{Counts, Demand, Sizer};
use super::sweep::Traffic;
use super::{Driver, State};
use crate::runtime::{Arena, Budget, Footprint, Lease};
use crate::stages::regions::key_set::{HasSet, SetSize};
use crate::{Error, ErrorKind, Result};

/// A set of this size estimates a number of keys to a few per cent.
const SAMPLE_BITS: u32 = 14;
/// Labels of up to this many voxels take no more than a second or so to count.
const QUICK_VOXELS: usize = 1 << 27;
/// One part in this many of a limit is left for the threads' caches and for what the allocator hoards, if it can be.
const MARGIN: u64 = 8;

fn lacks_room<T>(outcome: &Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory)
}

impl<'a> Driver<'a, '_> {
    pub(super) fn sizer(&self) -> Sizer<'_> {
        let State { ref task, labels, counts, ref planned, .. } = *self.state;
        let (keeps_rows, charges_results) = (self.state.keeps_rows(), !planned.is_empty());
        Sizer { stream: &self.runtime.stream, task, labels, keeps_rows, charges_results, counts }
    }

    /// Says whether something that only saves time fits beside all that is on lease now.
    pub(super) fn fits(&self) -> impl Fn(Footprint) -> bool + use<'a> {
        let (pool, stream) = (&self.runtime.pool, &self.runtime.stream);
        let (room, host_room) = (pool.room(stream), LazyCell::new(move || pool.host_room(stream)));
        let margin = if let Budget::Limit(bytes) = self.state.budget { bytes / MARGIN } else { 0 };
        move |footprint| {
            footprint.charge(stream) <= room.saturating_sub(margin)
                && (footprint.host == 0 || footprint.host <= host_room.saturating_sub(margin))
        }
    }

    /// What the budget must be for these steps in turn. A limit holds for the device and for the host.
    fn least(&self, keeps_rows: bool, counts: Counts, steps: &[Demand]) -> u64 {
        let source = Footprint { device: 0, host: self.state.source_memory };
        let all = Sizer { keeps_rows, counts, ..self.sizer() }.all(steps) + source;
        all.charge(&self.runtime.stream).max(if let Budget::Limit(_) = self.state.budget { all.host } else { 0 })
    }

    /// The error that names what these steps need, if that is more than the budget.
    fn refusal(&self, steps: &[Demand]) -> Option<Error> {
        let State { ref task, counts, budget, by_slabs, .. } = *self.state;
        let least = |counts: Counts| self.least(!by_slabs, counts.or_usual(task), steps);
        let remark = match counts.regions {
            _ if !by_slabs => "`regions_by_slabs` needs less".to_owned(),
            Some(regions) => format!("for about {regions} regions"),
            None => {
                let [some, twice] = [1 << 26, 1 << 27].map(|regions| least(counts.with(Demand::Index, regions)));
                format!("and about {} bytes more for each region, which have not been counted", (twice - some) >> 26)
            }
        };
        (least(counts) > budget.bytes()).then(|| budget.refusal(least(counts), &remark))
    }

    /// Fails unless the plan can fit, whatever is not known yet.
    fn check_counts(&self) -> Result<()> {
        let State { ref planned, counts, budget, by_slabs, .. } = *self.state;
        let surely_over = self.least(!by_slabs, counts, planned) > budget.ceiling();
        surely_over.then(|| self.refusal(planned)).flatten().map_or(Ok(()), Err)
    }

    /// Refuses what the headers decide. Labels that are quick to count are counted first, for a more useful refusal.
    pub(super) fn check_headers(&self) -> Result<()> {
        let State { task, planned, by_slabs, .. } = &*self.state;
        planned.iter().chain([&Demand::Index]).try_for_each(|&demand| self.sizer().traffic(demand).check(task))?;
        if *by_slabs && task.voxels() <= QUICK_VOXELS { Ok(()) } else { self.check_counts() }
    }

    /// Refuses what the number of regions decides, and gives up the rows if the plan needs their room.
    pub(super) fn check_plan(&mut self) -> Result<()> {
        let State { ref task, ref planned, counts, budget, by_slabs, .. } = *self.state;
        if by_slabs && self.least(true, counts.or_usual(task), planned) > budget.bytes() {
            self.state.rows = None;
        }
        if by_slabs { self.check_counts() } else { Ok(()) }
    }

    /// What the planned steps leave of the budget, beside its margin.
    pub fn spare_memory(&self) -> u64 {
        let State { ref task, ref planned, counts, budget, .. } = *self.state;
        let least = self.least(self.state.keeps_rows(), counts.or_usual(task), planned);
        (budget.bytes() - budget.bytes() / MARGIN).saturating_sub(least)
    }

    fn can_drop_rows(&self) -> bool {
        self.state.by_slabs && self.state.keeps_rows()
    }

    /// Runs a step, without the kept rows if it needs their room. No kernel is pending afterwards.
    pub(super) fn step<T>(&mut self, demand: Demand, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let _synced = self.runtime.stream.sync_on_drop();
        if self.can_drop_rows() && !self.fits()(self.sizer().step(demand)) {
            self.state.rows = None;
        }
        let mut attempt = |driver: &mut Self| match demand {
            Demand::Index => work(driver),
            _ => driver.prepare_rows().and_then(|()| work(driver)),
        };
        let mut outcome = attempt(self);
        // A sink cannot start again.
        if lacks_room(&outcome) && self.can_drop_rows() && !matches!(demand, Demand::Paint(_) | Demand::Components(..))
        {
            self.state.rows = None;
            outcome = attempt(self);
        }
        let refusal = lacks_room(&outcome).then(|| self.refusal(&self.steps_with(demand))).flatten();
        refusal.map_or(outcome, Err)
    }

    /// The plan, or without one, this step and that whose table is still held.
    fn steps_with(&self, demand: Demand) -> Vec<Demand> {
        let earlier = self.state.moments.as_ref().map(|_| Demand::Shapes);
        let own = earlier.into_iter().chain(Some(demand).filter(|demand| !matches!(demand, Demand::Index)));
        if self.state.planned.is_empty() { own.collect() } else { self.state.planned.clone() }
    }

    /// Fails if a limit has no room on the host for the thinnest slabs. The pool watches only the device.
    pub(super) fn check_host(&self, traffic: Traffic) -> Result<()> {
        let host = (self.runtime.pool.asked() + traffic.least(&self.runtime.stream, &self.state.task).1).host;
        match self.runtime.pool.current_budget() {
            budget @ Budget::Limit(_) if host > budget.ceiling() => Err(budget.refusal(host, "for the thinnest slabs")),
            _ => Ok(()),
        }
    }

    /// Makes a step's result with the scratch that this takes, and counts the result from now on.
    pub(super) fn finish<S, T>(
        &mut self,
        demand: Demand,
        describe: impl Fn(&mut Arena) -> S,
        make: impl FnOnce(&S, &State) -> Result<T>,
    ) -> Result<T> {
        let bytes = self.sizer().result(demand).host;
        let (charge, scratch) = (self.runtime.lease(|arena| arena.count_host(bytes))?, self.runtime.lease(describe)?);
        let result = make(&scratch, self.state)?;
        self.state.charges.extend((bytes > 0).then_some(charge));
        Ok(result)
    }

    /// Lets `fill` add a step's keys to a set of about `slots` slots, and again to a larger one until they all fit.
    pub(super) fn collect<S: HasSet>(
        &mut self,
        demand: Demand,
        slots: usize,
        describe: impl Fn(&mut Arena, SetSize) -> S,
        mut fill: impl FnMut(&mut Self, &S) -> Result<()>,
    ) -> Result<Lease<S>> {
        let (runtime, fits) = (self.runtime, self.fits());
        let holding = |driver: &Self, size: SetSize| {
            Sizer { counts: driver.state.counts.with(demand, size.capacity()), ..driver.sizer() }.step(demand)
        };
        let mut attempt = |driver: &mut Self, size| {
            let scratch = runtime.lease(|arena| describe(arena, size))?;
            scratch.clear(&runtime.stream)?;
            fill(driver, &scratch)?;
            Ok((!scratch.set().is_full(&runtime.stream)?).then_some(scratch))
        };
        let mut sizes = (0..=SetSize::with_slots(slots).bits).rev().map(SetSize::with_bits);
        let mut size = sizes.find(|&size| fits(holding(self, size))).unwrap_or(SetSize::with_bits(0));
        let mut outcome = attempt(self, size);
        while let Ok(None) = outcome {
            let larger = size.grown(2)?;
            size = if fits(holding(self, larger)) { larger } else { size.grown(1)? };
            outcome = attempt(self, size);
        }
        if lacks_room(&outcome) && !self.can_drop_rows() && matches!(self.state.budget, Budget::Limit(_)) {
            let sample = SetSize::with_bits(SAMPLE_BITS);
            let keys = self.beyond_limit(holding(self, sample), |driver| estimate(driver, sample, attempt))?;
            self.state.counts = self.state.counts.with(demand, keys);
        }
        outcome.map(|scratch| scratch.expect("the set is not full"))
    }

    /// Makes room for `needed` while `work` runs, even if that passes the limit.
    fn beyond_limit<T>(&mut self, needed: Footprint, work: impl FnOnce(&mut Self) -> T) -> T {
        let (runtime, budget) = (self.runtime, self.state.budget);
        let held = runtime.pool.asked() + needed;
        self.state.prepare(runtime, Budget::Limit(budget.bytes().max(held.charge(&runtime.stream)).max(held.host)));
        let outcome = work(self);
        self.state.prepare(runtime, budget);
        outcome
    }
}

/// A number that the keys are unlikely to pass.
fn estimate<'a, 'l, S: HasSet>(
    driver: &mut Driver<'a, 'l>,
    mut size: SetSize,
    mut attempt: impl FnMut(&mut Driver<'a, 'l>, SetSize) -> Result<Option<Lease<S>>>,
) -> Result<usize> {
    loop {
        if let Some(scratch) = attempt(driver, size)? {
            let keys = scratch.set().count(&driver.runtime.stream)?;
            return Ok(if size.thinning == 0 { keys } else { (keys + 3 * keys.isqrt()) << size.thinning });
        }
        size.thinning += 2;
    }
}
