//! Vectors of the CPU's own width, for both floating-point types.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, SimdFloatElement};
use slic_kernels::real::Real;

/// A floating-point type's vectors.
pub(crate) trait Vectors: Real + SimdFloatElement {
    type V<S: Simd>: SimdFloat<S, Element = Self>;
    const GREATEST: Self;

    /// A positive number that stands for a centre's index, and sorts as it does.
    fn tag(index: u32) -> Self;

    /// The index that a tag stands for.
    fn index(self) -> u32;

    /// The next number up, in the chosen lanes.
    fn step_up<S: Simd>(values: Self::V<S>, lanes: <Self::V<S> as SimdBase<S>>::Mask) -> Self::V<S>;

    /// A bit for each value that is above `above` and at most `limit`.
    #[inline(always)]
    fn between<S: Simd>(simd: S, values: &[Self], above: Self, limit: Self) -> u64 {
        let mut bits = 0;
        for lane in starts::<S, Self>(values.len()) {
            let values: Self::V<S> = vector(simd, values, lane);
            bits |= (values.simd_gt(above) & values.simd_le(limit)).to_bitmask() << lane;
        }
        bits
    }
}

macro_rules! vectors {
    ($real:ty, $bits:ty, $vector:ident, $integers:ident) => {
        impl Vectors for $real {
            type V<S: Simd> = S::$vector;
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn tag(index: u32) -> Self {
                Self::from_bits(Self::MIN_POSITIVE.to_bits() + index as $bits)
            }

            #[inline(always)]
            fn index(self) -> u32 {
                self.to_bits().wrapping_sub(Self::MIN_POSITIVE.to_bits()) as u32
            }

            #[inline(always)]
            fn step_up<S: Simd>(values: S::$vector, lanes: <S::$vector as SimdBase<S>>::Mask) -> S::$vector {
                (values.bitcast::<S::$integers>() - lanes.to_vector().bitcast::<S::$integers>()).bitcast()
            }
        }
    };
}

vectors!(f32, u32, f32s, i32s);
vectors!(f64, u64, f64s, i64s);

#[inline(always)]
pub fn vector<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], first: usize) -> V {
    V::from_slice(simd, &values[first..first + V::LEN])
}

/// Where each vector begins among `lanes` values.
#[inline(always)]
pub fn starts<S: Simd, T: Vectors>(lanes: usize) -> impl Iterator<Item = usize> {
    (0..lanes / T::V::<S>::LEN).map(|part| part * T::V::<S>::LEN)
}
