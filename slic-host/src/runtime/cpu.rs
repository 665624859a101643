//! The CPU's threads and vector instructions.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use fearless_simd::Level;
use rayon::prelude::*;

use crate::{Error, ErrorKind, Result};

/// A kernel's version for the CPU, or *twin*.
pub(crate) trait OnCpu {
    fn on_cpu(&self, cpu: &Cpu);
}

pub(crate) struct Cpu {
    pool: Option<Arc<rayon::ThreadPool>>,
    /// Whether it works on the calling thread alone.
    alone: bool,
    pub level: Level,
    /// The bytes that the threads may take together for tables of their own, which no plan counts.
    spare: AtomicU64,
}

/// Compiles an expression for each level of vector instructions, and evaluates the copy for this CPU. Only what is
/// inlined into it gains. The portable copy uses what every CPU of its kind has: SSE2, or NEON.
macro_rules! vectorised {
    ($cpu:expr, $body:expr) => {
        match $cpu.level {
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx512(simd) => fearless_simd::Simd::vectorize(
                simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx2(simd) => fearless_simd::Simd::vectorize(
                simd,
                #[inline(always)]
                || $body,
            ),
            _ => $body,
        }
    };
}
pub(crate) use vectorised;

/// Whether this process was forked from one that had an engine on rayon's global pool. It has none of that pool's threads.
fn lacks_the_global_pool() -> bool {
    static FIRST_USER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    FIRST_USER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|first| first != process)
}

impl Cpu {
    pub fn new(threads: Option<usize>, level: Option<Level>) -> Result<Self> {
        // Rayon takes 0 for its default number.
        let threads = threads.or_else(|| (super::may_block() && lacks_the_global_pool()).then_some(0));
        let pool = threads.map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().map(Arc::new));
        let failed = |error| Error::new(ErrorKind::DeviceUnavailable, format!("cannot start the threads: {error}"));
        Ok(Self {
            pool: pool.transpose().map_err(failed)?,
            alone: false,
            level: level.unwrap_or_else(Level::new),
            spare: u64::MAX.into(),
        })
    }

    /// The same threads, for other jobs.
    pub fn sibling(&self) -> Self {
        Self { pool: self.pool.clone(), alone: self.alone, level: self.level, spare: u64::MAX.into() }
    }

    /// For a job that has one of the threads to itself.
    pub fn one_thread(&self) -> Self {
        Self { alone: true, ..self.sibling() }
    }

    pub fn set_spare(&self, bytes: u64) {
        self.spare.store(bytes, Relaxed);
    }

    /// How many threads may work if each takes this many bytes.
    pub fn threads_with(&self, bytes: usize) -> usize {
        (self.spare.load(Relaxed) / bytes.max(1) as u64).clamp(1, self.threads() as u64) as usize
    }

    pub fn threads(&self) -> usize {
        if self.alone {
            return 1;
        }
        self.pool.as_ref().map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads())
    }

    pub fn name(&self) -> String {
        let vectors = match self.level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "AVX2",
            _ if cfg!(target_arch = "aarch64") => "NEON",
            _ => "portable",
        };
        format!("{} thread{}, {vectors}", self.threads(), if self.threads() == 1 { "" } else { "s" })
    }

    /// Runs `work` where rayon's parallel iterators use this CPU's threads.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Runs a caller's `work` on this thread, or as [`install`](Self::install) does if it `uses_rayon`.
    pub fn install_if<R: Send>(&self, uses_rayon: bool, work: impl FnOnce() -> R + Send) -> R {
        if uses_rayon { self.install(work) } else { work() }
    }

    /// Shares out `0..items` in ranges whose lengths are multiples of `grain`.
    pub fn each_range(&self, items: usize, grain: usize, work: impl Fn(Range<usize>) + Sync) {
        self.share(items, grain, &work);
    }

    /// Apart from `each_range`, so that it is compiled once.
    fn share(&self, items: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        let size = items.div_ceil(self.threads() * 16).next_multiple_of(grain);
        if items <= size || self.threads() == 1 {
            return work(0..items);
        }
        let range = |part: usize| part * size..items.min((part + 1) * size);
        self.install(|| (0..items.div_ceil(size)).into_par_iter().with_max_len(1).for_each(|part| work(range(part))));
    }
}
