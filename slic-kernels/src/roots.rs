//! The powers in the Lab conversion, from additions and multiplications alone.
//!
//! They give the same bits on every processor and they vectorise, which a library's `pow` and `cbrt` do not.
//! Arguments lie between 0.008 and about 1.

use crate::real::Real;

/// `x` to the power -1/`N`, to within a few units in the last place.
#[inline(always)]
fn inverse_root<T: Real, const N: i32>(x: T) -> T {
    // A float's bits are nearly linear in its logarithm, which gives a start within 4%.
    const ONE: f32 = (127.0 - 0.05) * (1 << 23) as f32;
    let bits = ONE + (ONE - x.single().to_bits() as i32 as f32) * (1.0 / N as f32);
    // The sum's low bits are `bits` / 256 as an integer, with no saturating conversion.
    let start = f32::from_bits((bits * (1.0 / 256.0) + (1 << 23) as f32).to_bits() << 9 >> 1);
    let mut root = T::of(start.into());
    for _ in 0..if T::SINGLE { 3 } else { 4 } {
        let cube = root.squared() * root;
        let power = if N == 3 { cube } else { cube * root.squared() };
        root = root + root * ((T::ONE - x * power) * T::of(1.0 / N as f64));
    }
    root
}

/// The cube root, to within a few units in the last place.
#[inline(always)]
pub fn quick_cbrt<T: Real>(x: T) -> T {
    x * inverse_root::<T, 3>(x).squared()
}

/// `x` to the power 0.4, to within a few units in the last place.
#[inline(always)]
fn two_fifths<T: Real>(x: T) -> T {
    let root = inverse_root::<T, 5>(x);
    x * root * root.squared()
}

/// `x` to the power 2.4, to within a few units in the last place.
#[inline(always)]
pub fn quick_gamma<T: Real>(x: T) -> T {
    x.squared() * two_fifths(x)
}

/// A number as the sum of an `f64` and a much smaller one.
#[derive(Clone, Copy)]
struct Wide(f64, f64);

impl Wide {
    /// Dekker's product.
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let split = |value: f64| {
            let scaled = value * 134_217_729.0;
            let high = scaled - (scaled - value);
            (high, value - high)
        };
        let (product, (a, b), (c, d)) = (self.0 * other.0, split(self.0), split(other.0));
        Self(product, ((a * c - product) + a * d + b * c) + b * d + (self.0 * other.1 + self.1 * other.0))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> f64 {
        (self.0 - other.0) + (self.1 - other.1)
    }
}

/// The cube root, correctly rounded all but always.
#[inline(always)]
pub fn cbrt<T: Real>(x: T) -> T {
    let root = Wide(quick_cbrt(x.double()), 0.0);
    let square = root.times(root);
    T::of(root.0 + Wide(x.double(), 0.0).minus(square.times(root)) / (3.0 * square.0))
}

/// `x` to the power of the `T` nearest 2.4, correctly rounded all but always.
#[inline(always)]
pub fn gamma<T: Real>(x: T) -> T {
    let x = Wide(x.double(), 0.0);
    let (square, root) = (x.times(x), Wide(two_fifths(x.0), 0.0));
    let root_squared = root.times(root);
    let fourth = root_squared.times(root_squared);
    let power = square.times(Wide(root.0, square.minus(fourth.times(root)) / (5.0 * fourth.0)));
    // The exponent exceeds 12/5 by `excess`, which multiplies the result by 1 + excess·ln(x).
    let excess = if T::SINGLE { 9.536_743_164_062_5e-8 } else { -8.881_784_197_001_253e-17 };
    let ratio = (root.0 - 1.0) / (root.0 + 1.0);
    let series = 1.0 + ratio.squared() * (1.0 / 3.0 + ratio.squared() * (0.2 + ratio.squared() / 7.0));
    T::of(power.0 + (power.1 + power.0 * (excess * 5.0 * ratio * series)))
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;

    fn arguments(from: f64) -> impl Iterator<Item = f64> {
        (0..=20_000).map(move |step| from + (1.0 - from) * f64::from(step) / 20_000.0)
    }

    #[test]
    fn quick_powers_are_within_a_millionth() {
        for x in arguments(0.008).map(|x| x as f32) {
            assert!((quick_cbrt(x) / x.cbrt() - 1.0).abs() < 1e-6, "cbrt({x})");
            assert!((quick_gamma(x) / x.powf(2.4) - 1.0).abs() < 1e-6, "gamma({x})");
        }
    }

    #[test]
    fn careful_powers_round_as_the_standard_library_does() {
        let mut differing = 0;
        for x in arguments(0.09) {
            assert!(gamma(x).to_bits().abs_diff(x.powf(2.4).to_bits()) <= 1, "gamma({x})");
            differing += usize::from(gamma(x) != x.powf(2.4)) + usize::from(gamma(x as f32) != (x as f32).powf(2.4));
        }
        assert!(differing < 100, "{differing} of 40,000 powers differ in the last place");
        for root in (52..=256).map(|step| f64::from(step) / 256.0) {
            assert_eq!(cbrt(root * root * root), root);
        }
    }
}
