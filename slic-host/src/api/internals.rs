//! Switches for this project's tests and benchmarks. They change how a job runs, never its labels.

use fearless_simd::Level;
use ndarray::Array2;

use crate::{Centres, Engine, EngineBuilder};

/// Every level of vector instructions that this CPU has, the portable one first.
pub fn vector_levels() -> Vec<Level> {
    #[cfg(target_arch = "x86_64")]
    let wider = [Level::new().as_avx2().map(Level::Avx2), Level::new().as_avx512().map(Level::Avx512)];
    #[cfg(not(target_arch = "x86_64"))]
    let wider = [None; 0];
    std::iter::once(Level::baseline()).chain(wider.into_iter().flatten()).collect()
}

/// How often an engine has allocated working memory.
pub fn allocations(engine: &Engine) -> u64 {
    engine.runtime_in_use().pool.allocations()
}

/// Whether an engine with no memory limit has given any frame a job of its own.
pub fn has_workers(engine: &Engine) -> bool {
    engine.runtime().has_workers()
}

/// Seeds that have colours, a row for each.
pub fn coloured_seeds(positions: Array2<f64>, colours: Array2<f64>) -> Centres {
    Centres { colours: Some(colours), ..Centres::from_positions(positions) }
}

/// Settings of an engine that change speed.
pub trait Tune {
    /// Runs the GPU's kernels on the CPU, over a pretend grid.
    fn pretend_gpu(self) -> Self;

    /// Gives every block this many warps.
    fn warps_per_block(self, warps: u32) -> Self;

    /// Loads the kernels that were compiled for the oldest GPUs.
    fn oldest_kernels(self) -> Self;

    /// Uses these vector instructions.
    fn vector_level(self, level: Level) -> Self;

    /// Cuts the kernels whose work can be long into many launches, however small the job.
    fn short_launches(self) -> Self;

    /// Takes the assignment's shortcuts wherever they can run, however small the job, or nowhere.
    fn prune(self, prune: bool) -> Self;

    /// Has the pruned assignment take whole patches, as it does in a large job.
    fn whole_patches(self) -> Self;
}

impl Tune for EngineBuilder {
    fn pretend_gpu(mut self) -> Self {
        self.tuning.pretend = true;
        self
    }

    fn warps_per_block(mut self, warps: u32) -> Self {
        self.tuning.warps_per_block = Some(warps);
        self
    }

    fn oldest_kernels(mut self) -> Self {
        self.tuning.oldest_kernels = true;
        self
    }

    fn vector_level(mut self, level: Level) -> Self {
        self.tuning.vector_level = Some(level);
        self
    }

    fn short_launches(mut self) -> Self {
        self.tuning.short_launches = true;
        self
    }

    fn prune(mut self, prune: bool) -> Self {
        self.tuning.prune = Some(prune);
        self
    }

    fn whole_patches(mut self) -> Self {
        self.tuning.few_patches = Some(0);
        self
    }
}
