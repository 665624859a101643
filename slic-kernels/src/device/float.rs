//! Floating-point instructions that `core` lacks.

/// The square root, correctly rounded on every processor.
#[inline(always)]
pub fn sqrt(value: f64) -> f64 {
    #[cfg(target_arch = "nvptx64")]
    {
        let root;
        // SAFETY: the instruction only reads and writes these registers.
        unsafe {
            core::arch::asm!("sqrt.rn.f64 {}, {};", out(reg64) root, in(reg64) value, options(pure, nomem, nostack));
        }
        root
    }
    #[cfg(not(target_arch = "nvptx64"))]
    {
        extern crate std;
        value.sqrt()
    }
}
