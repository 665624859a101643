//! More runtimes on the same processor, for jobs that run side by side.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::{Runtime, may_block};
use crate::{Device, Result};

/// Jobs in flight on a GPU: one arriving, one being segmented and one leaving.
const GPU_WORKERS: usize = 3;
/// Up to this many voxels, a job makes poor use of several of the CPU's threads.
const SMALL_JOB: u64 = 1 << 16;
/// Above this many it makes good use of all, and needs less memory so.
const LARGE_JOB: u64 = 1 << 22;

/// The runtimes that no job is using.
#[derive(Default)]
pub(super) struct Crew(Mutex<Vec<Runtime>>);

impl Crew {
    fn idle(&self) -> MutexGuard<'_, Vec<Runtime>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn held(&self) -> u64 {
        self.idle().iter().map(Runtime::held).sum()
    }

    pub fn dismiss(&self) {
        self.idle().clear();
    }
}

impl Runtime {
    /// Whether it has had jobs run beside it since it last released its memory.
    #[cfg(feature = "internals")]
    pub fn has_workers(&self) -> bool {
        !self.crew.idle().is_empty()
    }

    /// How many of `jobs` jobs of this size are best run at once.
    pub fn workers(&self, jobs: usize, voxels: u64) -> usize {
        let threads = self.stream.cpu.threads();
        let most = match self.stream.is_host() {
            true if voxels <= SMALL_JOB || (voxels <= LARGE_JOB && jobs >= 2 * threads) => threads,
            false if may_block() => GPU_WORKERS,
            _ => 1,
        };
        most.min(jobs).max(1)
    }

    /// Lends `work` a runtime with a stream and a pool of its own. On the CPU it has all the threads unless it is `alone`.
    pub fn with_worker<R>(&self, alone: bool, work: impl FnOnce(&Runtime) -> R) -> Result<R> {
        let spare = self.crew.idle().pop();
        let mut worker = match (spare, self.stream.device()) {
            (Some(worker), _) => worker,
            (None, Device::Cuda(index)) => Self::new(self.stream.on_gpu(index)?),
            (None, _) => Self::new(self.stream.cpu_sibling()),
        };
        let cpu = &self.stream.cpu;
        worker.stream.cpu = if alone && self.stream.is_host() { cpu.one_thread() } else { cpu.sibling() };
        let result = work(&worker);
        self.crew.idle().push(worker);
        Ok(result)
    }

    /// Runs the items on up to `workers` runtimes at once, and returns their results in order.
    pub fn share<T: Send, R: Send>(
        &self,
        workers: usize,
        items: impl Iterator<Item = T> + Send,
        run: impl Fn(&Runtime, T) -> R + Sync,
    ) -> Vec<R> {
        let waiting = Mutex::new(items.enumerate());
        let drain = |runtime: &Runtime| {
            let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
            Vec::from_iter(std::iter::from_fn(next).map(|(place, item)| (place, run(runtime, item))))
        };
        // A worker that cannot be had leaves its share to the others, or in the end to this runtime.
        let work = || self.with_worker(workers > 1, drain).unwrap_or_default();
        let mut results = if workers == 1 {
            work()
        } else if self.stream.is_host() {
            self.stream.cpu.install(|| (0..workers).into_par_iter().with_max_len(1).flat_map_iter(|_| work()).collect())
        } else {
            std::thread::scope(|scope| {
                let others = Vec::from_iter((1..workers).map(|_| scope.spawn(work)));
                let joined = others
                    .into_iter()
                    .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                work().into_iter().chain(joined.flatten()).collect()
            })
        };
        results.extend(drain(self));
        results.sort_unstable_by_key(|&(place, _)| place);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
