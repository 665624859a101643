//! Hints to the GPU's compilers. They change no result.

/// The same value, which the compiler takes for a new one. What is worked out from it is then worked out again, and
/// does not wait in a register that the kernel cannot spare.
#[inline(always)]
pub fn anew(value: u32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    {
        let same;
        // SAFETY: it copies a register.
        unsafe { core::arch::asm!("mov.b32 {}, {};", out(reg32) same, in(reg32) value, options(nomem, nostack)) };
        same
    }
    #[cfg(not(target_arch = "nvptx64"))]
    value
}

/// At the top of a loop's body, keeps the driver from unrolling it, which would take time at each first launch.
#[inline(always)]
pub fn rolled() {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: it is no instruction.
    unsafe {
        core::arch::asm!(".pragma \"nounroll\";", options(nomem, nostack));
    }
}
