//! Jobs finish whichever threads they run on, and in a child that is forked while other threads run theirs.

use std::io;
use std::ops::Range;

use fastrand::Rng;
use rayon::prelude::*;
use slic_host::ndarray::ArrayD;
use slic_host::{DType, LabelSink, Options, Output, SlabSource};

use crate::slabs::{Sink, Source};
use crate::support::{Rig, patches};

fn volume() -> ArrayD<u8> {
    patches(&mut Rng::with_seed(0), &[120, 12, 14], 20)
}

/// A source or a sink that works on rayon's threads, and notes how many it had.
struct Parallel<T> {
    inner: T,
    pool_sizes: Vec<usize>,
}

impl<T> Parallel<T> {
    fn new(inner: T) -> Self {
        Self { inner, pool_sizes: Vec::new() }
    }

    fn work(&mut self) {
        let sizes = (0..64).into_par_iter().with_max_len(1).map(|_| rayon::current_num_threads());
        self.pool_sizes.extend(sizes.max());
    }
}

impl SlabSource for Parallel<Source> {
    fn shape(&self) -> &[usize] {
        self.inner.shape()
    }

    fn dtype(&self) -> DType {
        self.inner.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.work();
        self.inner.read(axis, range, out)
    }

    fn uses_rayon(&self) -> bool {
        true
    }
}

impl LabelSink for Parallel<Sink> {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        self.work();
        self.inner.write(labels)
    }

    fn uses_rayon(&self) -> bool {
        true
    }
}

/// Runs a job by slabs. It returns the labels, and the sizes of the pools that its source and its sink worked in.
fn by_slabs(threads: Option<usize>) -> (Vec<u32>, Vec<usize>) {
    let mut builder = Rig::Cpu.builder().memory_limit(250_000);
    if let Some(threads) = threads {
        builder = builder.threads(threads);
    }
    let mut source = Parallel::new(Source::of(volume()));
    let mut sink = Parallel::new(Sink::roomy());
    let options = Options::new().segment_size(4.0).max_num_iter(2).crop([0..120, 1..12, 0..14]);
    let summary = builder.build().unwrap().job(&mut source, &options).run_into(Output::from_sink(&mut sink)).unwrap();
    assert!(summary.slabs() > 1);
    (sink.inner.labels, [source.pool_sizes, sink.pool_sizes].concat())
}

#[test]
fn sources_and_sinks_get_the_engines_own_threads() {
    let threads = rayon::current_num_threads() + 1;
    let (labels, pool_sizes) = by_slabs(Some(threads));
    assert!(pool_sizes.iter().all(|&size| size == threads), "{pool_sizes:?}");
    assert_eq!(by_slabs(Some(1)).0, labels);
}

#[test]
fn jobs_that_one_pool_steals_from_each_other_finish() {
    let expected = by_slabs(None).0;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    pool.install(|| (0..24).into_par_iter().with_max_len(1).for_each(|_| assert_eq!(by_slabs(None).0, expected)));
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_that_is_forked_during_a_job_runs_its_own() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    const SECONDS_UNTIL_HUNG: u32 = 120;
    let expected = by_slabs(None).0;
    let fork_and_wait = || {
        // SAFETY: the child runs only the library, and leaves without returning to the harness.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(SECONDS_UNTIL_HUNG);
                let is_right = std::panic::catch_unwind(|| by_slabs(None).0 == expected).unwrap_or(false);
                libc::_exit(i32::from(!is_right));
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0);
            status
        }
    };
    let is_over = AtomicBool::new(false);
    let failure = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                by_slabs(None);
            }
        });
        let failure = (0..10).map(|_| fork_and_wait()).find(|&status| status != 0);
        is_over.store(true, Relaxed);
        failure
    });
    assert_eq!(failure, None, "the status of a child");
}
