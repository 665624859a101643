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

/// `a * b + c` with one rounding, on every processor.
#[inline(always)]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    #[cfg(target_arch = "nvptx64")]
    return core::f32::math::mul_add(a, b, c);
    #[cfg(not(target_arch = "nvptx64"))]
    {
        extern crate std;
        a.mul_add(b, c)
    }
}

/// Shifts `bits` left by one, with a number's sign as the new bit.
#[inline(always)]
pub fn shift_in_sign(mut bits: u32, number: f32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: the instruction only reads and writes these registers.
    unsafe {
        core::arch::asm!(
            "shf.l.wrap.b32 {0}, {1}, {0}, 1;",
            inout(reg32) bits, in(reg32) number.to_bits(), options(pure, nomem, nostack),
        );
    }
    #[cfg(not(target_arch = "nvptx64"))]
    {
        bits = bits << 1 | u32::from(number.is_sign_negative());
    }
    bits
}
