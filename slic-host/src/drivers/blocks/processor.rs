//! A GPU, or the CPU, as the threads of one worker share it.
//!
//! A GPU's *room* is what it has free, and what this process holds of it already. Half of that is for what is kept, and
//! the other half is shared equally by the tasks that may run at once. Tasks are pure, so one that finds its share too
//! small just begins again: first alone, and then with all that was kept given up.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::keep::Keep;
use crate::runtime::{Allocation, Budget, Bus, Pool, Runtime, Stream, host};
use crate::values::Bytes;
use crate::{Device, Error, ErrorKind, Result};

/// The tasks that share a GPU at a time. That is enough for one's copies to overlap another's kernels.
const LANES: usize = 4;
/// One part in this many of a GPU's memory is left to its driver, which needs some for each kernel that it loads.
const DRIVERS_SHARE: u64 = 16;
/// What is kept on the host takes at most one part in this many of its memory.
const HOSTS_SHARE: u64 = 4;
/// The scratch that one of the CPU's tasks leaves to the next, and that all leave once there is no more work, in bytes.
const BYTES_BETWEEN_TASKS: u64 = 1 << 27;
const BYTES_BETWEEN_JOBS: u64 = 1 << 28;

/// How a worker has used one of its processors.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// The bytes that it holds now.
    pub held: u64,
    /// Those of them that it keeps for later tasks.
    pub kept: u64,
    /// The most that it held at the end of any task.
    pub peak: u64,
    /// How often a task found something kept.
    pub reuses: u64,
    /// The tasks that had to run alone.
    pub alone: u64,
    /// The tasks that did not fit even so.
    pub refused: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Share,
    /// All that is not kept.
    Rest,
    All,
}

#[derive(Default)]
struct State {
    idle: Vec<Runtime>,
    /// Those of all runtimes, idle or not.
    pools: Vec<Pool>,
    running: usize,
    /// The tasks that run alone, or wait to.
    loners: usize,
    /// As it was when last no task was running.
    room: u64,
    usage: Usage,
}

pub(crate) struct Processor {
    /// It runs no kernel. Each runtime has a stream like it.
    model: Stream,
    /// The most memory that is used of a GPU, or kept on the host.
    limit: Option<u64>,
    pub(super) keep: Keep,
    state: Mutex<State>,
    has_changed: Condvar,
}

/// One attempt at a task.
pub(super) struct Turn<'a> {
    pub processor: &'a Arc<Processor>,
    runtime: Option<Runtime>,
    claim: Claim,
    room: u64,
}

impl Processor {
    pub fn new(model: Stream, limit: Option<u64>) -> Arc<Self> {
        Arc::new(Self { model, limit, keep: Keep::default(), state: Mutex::default(), has_changed: Condvar::new() })
    }

    pub fn device(&self) -> Device {
        self.model.device()
    }

    /// For copies outside any task.
    pub(super) fn bus(&self) -> Bus<'_> {
        self.model.bus()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn held(&self, state: &State) -> u64 {
        self.keep.held() + state.pools.iter().map(Pool::held).sum::<u64>()
    }

    pub fn usage(&self) -> Usage {
        let state = self.state();
        Usage { held: self.held(&state), kept: self.keep.held(), ..state.usage }
    }

    /// Runs a task, perhaps more than once. It may wait for other tasks to end.
    pub(super) fn run<R>(self: &Arc<Self>, mut task: impl FnMut(&Turn<'_>) -> Result<R>) -> Result<R> {
        let mut claim = Claim::Share;
        loop {
            let turn = self.take_turn(claim)?;
            let error = match task(&turn) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && self.model.has_grid() => error,
                outcome => return outcome,
            };
            let least = error.least_limit().unwrap_or(0);
            claim = match claim {
                // Only a task that runs alone finds the room anew.
                Claim::Share => Claim::Rest,
                Claim::Rest if least <= turn.room && self.keep.held() > 0 => Claim::All,
                _ => {
                    self.state().usage.refused += 1;
                    return Err(too_large(least, turn.room));
                }
            };
        }
    }

    fn take_turn(self: &Arc<Self>, claim: Claim) -> Result<Turn<'_>> {
        let is_gpu = self.model.has_grid();
        let mut state = self.state();
        state.loners += usize::from(claim != Claim::Share);
        let must_wait = |state: &mut State| match claim {
            Claim::Share => is_gpu && (state.loners > 0 || state.running >= LANES),
            Claim::Rest | Claim::All => state.running > 0,
        };
        state = self.has_changed.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        state.running += 1;
        let runtime = state.idle.pop();
        // From here on, dropping the turn gives its place back.
        let mut turn = Turn { processor: self, runtime, claim, room: state.room };
        let prepared = if is_gpu { self.make_room(&mut state, &mut turn) } else { Ok(()) };
        drop(state);
        prepared?;

        if turn.runtime.is_none() {
            let runtime = Runtime::new(match self.model.device() {
                Device::Cuda(index) => self.model.on_gpu(index)?,
                _ => self.model.cpu_sibling(),
            });
            self.state().pools.push(runtime.pool.clone());
            turn.runtime = Some(runtime);
        }
        let budget = match claim {
            _ if !is_gpu => Budget::Free(u64::MAX),
            Claim::Share => Budget::Limit(turn.room / 2 / LANES as u64),
            Claim::Rest | Claim::All => Budget::Limit(turn.room.saturating_sub(self.keep.held())),
        };
        turn.runtime().pool.prepare(&turn.runtime().stream, budget, 0);
        Ok(turn)
    }

    /// Frees what a turn claims, and finds the GPU's room anew if no other task is changing it.
    fn make_room(&self, state: &mut State, turn: &mut Turn<'_>) -> Result<()> {
        if turn.claim != Claim::Share {
            state.usage.alone += u64::from(turn.claim == Claim::Rest);
            state.idle.iter().chain(&turn.runtime).for_each(Runtime::release);
            self.keep.free_spare();
        }
        if turn.claim == Claim::All {
            for body in self.keep.deferred() {
                body.move_to_host(self)?;
            }
            self.keep.clear();
        }
        if state.running == 1 {
            let free = if self.model.is_host() { None } else { Allocation::free_on_device(&self.model)? };
            let all = free.map_or(u64::MAX, |free| free + self.held(state)).min(self.limit.unwrap_or(u64::MAX));
            state.room = all - all / DRIVERS_SHARE;
            turn.room = state.room;
        }
        Ok(())
    }

    /// Frees what is kept under a ticket.
    pub(super) fn forget(&self, ticket: u64) {
        self.keep.forget(ticket);
        self.tidy(&self.state());
    }

    /// Gives the memory back if no job seems to be under way.
    fn tidy(&self, state: &State) {
        if state.running > 0 || !self.keep.is_empty() {
            return;
        }
        self.keep.free_spare();
        if self.held(state) > BYTES_BETWEEN_JOBS {
            state.idle.iter().for_each(Runtime::release);
        }
    }
}

fn too_large(least: u64, room: u64) -> Error {
    let needs = if least > room { format!("at least {}", Bytes(least)) } else { "more".to_owned() };
    let message = format!(
        "a block needs {needs} of the GPU's memory, but {} is free; free some, use smaller chunks, or let the device \
         be auto, which runs such blocks on the CPU",
        Bytes(room)
    );
    Error::new(ErrorKind::OutOfMemory, message)
}

impl Turn<'_> {
    pub fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("a turn that is handed out has a runtime")
    }

    /// The bytes up to which the processor may keep more.
    pub fn most_kept(&self) -> u64 {
        let Processor { model, limit, keep, .. } = &**self.processor;
        match self.claim {
            _ if !model.has_grid() => {
                let memory = host::available().unwrap_or(0) + keep.held();
                (memory / HOSTS_SHARE).min(limit.unwrap_or(u64::MAX))
            }
            Claim::Share => self.room / 2,
            Claim::Rest | Claim::All => 0,
        }
    }

    pub fn count_reuse(&self) {
        self.processor.state().usage.reuses += 1;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let processor = self.processor;
        let held = processor.held(&processor.state());
        if let Some(runtime) = &self.runtime {
            let is_large = !processor.model.has_grid() && runtime.held() > BYTES_BETWEEN_TASKS;
            if is_large || self.claim != Claim::Share {
                runtime.release();
            }
        }
        let mut state = processor.state();
        state.usage.peak = state.usage.peak.max(held);
        state.idle.extend(self.runtime.take());
        state.running -= 1;
        state.loners -= usize::from(self.claim != Claim::Share);
        processor.tidy(&state);
        processor.has_changed.notify_all();
    }
}
