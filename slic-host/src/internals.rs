//! Switches for this project's tests and benchmarks. They change how a job runs, never its labels.

use fearless_simd::Level;

use crate::EngineBuilder;

/// Every level of vector instructions that this CPU has, the portable one first.
pub fn vector_levels() -> Vec<Level> {
    #[cfg(target_arch = "x86_64")]
    let wider = [Level::new().as_avx2().map(Level::Avx2), Level::new().as_avx512().map(Level::Avx512)];
    #[cfg(not(target_arch = "x86_64"))]
    let wider = [None; 0];
    std::iter::once(Level::baseline()).chain(wider.into_iter().flatten()).collect()
}

pub trait Tune {
    /// Runs the GPU's kernels on the CPU, over a pretend grid.
    fn pretend_gpu(self) -> Self;

    /// Gives every block this many warps.
    fn warps_per_block(self, warps: u32) -> Self;

    /// Loads the kernels that were compiled for the oldest GPUs.
    fn oldest_kernels(self) -> Self;

    fn vector_level(self, level: Level) -> Self;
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
}
