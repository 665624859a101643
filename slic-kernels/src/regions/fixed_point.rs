//! Real numbers as integers, whose sums are exact.

/// Adding this to a smaller positive number leaves its nearest integer in the low bits.
const SHIFT: f64 = (1u64 << 52) as f64;

/// A power of two that takes any number up to `limit` below 2^`bits`. `limit` is finite and not negative.
#[inline(always)]
pub fn scale_for(limit: f64, bits: u32) -> f64 {
    let exponent = 2 * 1023 - 1 + u64::from(bits) - (limit.to_bits() >> 52);
    f64::from_bits(exponent.min(2 * 1023) << 52)
}

/// The integer nearest to a number from 0 to 2^52. Unlike `as`, it vectorises.
#[inline(always)]
pub fn nearest(value: f64) -> u64 {
    (value + SHIFT).to_bits() ^ SHIFT.to_bits()
}
