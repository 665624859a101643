//! The powers in the Lab conversion, from additions and multiplications alone.
//!
//! They give the same bits on every processor and they vectorise, which a library's `pow` and `cbrt` do not.
//! Arguments lie between 0.008 and about 1.

use crate::real::Real;

/// Applies a function to each value. Short loops over a batch let the CPU overlap the steps of its values.
#[inline(always)]
pub fn each<T: Real, const N: usize>(mut value: impl FnMut(usize) -> T) -> [T; N] {
    let mut values = [T::ZERO; N];
    for i in 0..N {
        values[i] = value(i);
    }
    values
}

/// Each `x` to the power -1/`ROOT`, to within a few units in the last place.
#[inline(always)]
fn inverse_roots<T: Real, const ROOT: i32, const N: usize>(x: &[T; N]) -> [T; N] {
    // A float's bits are nearly linear in its logarithm, which gives a start within 4%.
    const ONE: f32 = (127.0 - 0.05) * (1 << 23) as f32;
    let mut roots: [T; N] = each(|i| {
        let bits = ONE + (ONE - x[i].single().to_bits() as i32 as f32) * (1.0 / ROOT as f32);
        // The sum's low bits are `bits` / 256 as an integer, with no saturating conversion.
        T::of(f32::from_bits((bits * (1.0 / 256.0) + (1 << 23) as f32).to_bits() << 9 >> 1).into())
    });
    for _ in 0..if T::SINGLE { 3 } else { 4 } {
        for i in 0..N {
            let (root, cube) = (roots[i], roots[i].squared() * roots[i]);
            let power = if ROOT == 3 { cube } else { cube * root.squared() };
            roots[i] = root + root * ((T::ONE - x[i] * power) * T::of(1.0 / ROOT as f64));
        }
    }
    roots
}

#[inline(always)]
fn quick_cbrt<T: Real, const N: usize>(x: &[T; N]) -> [T; N] {
    let roots = inverse_roots::<T, 3, N>(x);
    each(|i| x[i] * roots[i].squared())
}

/// Each `x` to the power 0.4.
#[inline(always)]
fn two_fifths<T: Real, const N: usize>(x: &[T; N]) -> [T; N] {
    let roots = inverse_roots::<T, 5, N>(x);
    each(|i| x[i] * roots[i] * roots[i].squared())
}

/// Cube roots, to within a few units in the last place or, if `CAREFUL`, correctly rounded all but always.
#[inline(always)]
pub fn cbrt<T: Real, const CAREFUL: bool, const N: usize>(x: &[T; N]) -> [T; N] {
    if !CAREFUL {
        return quick_cbrt(x);
    }
    let (x, mut result): ([f64; N], _) = (each(|i| x[i].double()), [T::ZERO; N]);
    let roots = quick_cbrt(&x);
    for i in 0..N {
        result[i] = refine_cbrt(x[i], roots[i]);
    }
    result
}

/// Each `x` to the power of the `T` nearest 2.4, as precise as [`cbrt`].
#[inline(always)]
pub fn gamma<T: Real, const CAREFUL: bool, const N: usize>(x: &[T; N]) -> [T; N] {
    if !CAREFUL {
        let roots = two_fifths(x);
        return each(|i| x[i].squared() * roots[i]);
    }
    let (x, mut result): ([f64; N], _) = (each(|i| x[i].double()), [T::ZERO; N]);
    let roots = two_fifths(&x);
    for i in 0..N {
        result[i] = refine_gamma(x[i], roots[i]);
    }
    result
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

#[inline(always)]
fn refine_cbrt<T: Real>(x: f64, root: f64) -> T {
    let root = Wide(root, 0.0);
    let square = root.times(root);
    T::of(root.0 + Wide(x, 0.0).minus(square.times(root)) / (3.0 * square.0))
}

/// `root` is about `x` to the power 0.4.
#[inline(always)]
fn refine_gamma<T: Real>(x: f64, root: f64) -> T {
    let (square, root) = (Wide(x, 0.0).times(Wide(x, 0.0)), Wide(root, 0.0));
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
            assert!((cbrt::<f32, false, 1>(&[x])[0] / x.cbrt() - 1.0).abs() < 1e-6, "cbrt({x})");
            assert!((gamma::<f32, false, 1>(&[x])[0] / x.powf(2.4) - 1.0).abs() < 1e-6, "gamma({x})");
        }
    }

    #[test]
    fn careful_powers_round_as_the_standard_library_does() {
        fn gamma<T: Real>(x: T) -> T {
            super::gamma::<T, true, 1>(&[x])[0]
        }
        let mut differing = 0;
        for x in arguments(0.09) {
            assert!(gamma(x).to_bits().abs_diff(x.powf(2.4).to_bits()) <= 1, "gamma({x})");
            differing += usize::from(gamma(x) != x.powf(2.4)) + usize::from(gamma(x as f32) != (x as f32).powf(2.4));
        }
        assert!(differing < 100, "{differing} of 40,000 powers differ in the last place");
        for root in (52..=256).map(|step| f64::from(step) / 256.0) {
            assert_eq!(cbrt::<f64, true, 1>(&[root * root * root]), [root]);
        }
    }
}
