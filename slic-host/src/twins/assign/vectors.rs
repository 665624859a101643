//! Vectors of the CPU's own width, for both floating-point types.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, SimdFloatElement};
use slic_kernels::metric::Metric;
use slic_kernels::real::Real;

/// A floating-point type's vectors.
pub(crate) trait Vectors: Real + SimdFloatElement {
    type V<S: Simd>: SimdFloat<S, Element = Self>;
    const GREATEST: Self;

    /// A positive number that stands for a centre's index. A lower index has a greater one, and `NONE` has `GREATEST`.
    fn tag(index: u32) -> Self;

    /// The index that a tag stands for.
    fn index(self) -> u32;

    /// Gives a centre the voxels to which it is nearer than their nearest so far. The greater tag wins a tie.
    fn keep_nearer<S: Simd, M: Metric>(
        best: &mut Self::V<S>,
        nearest: &mut Self::V<S>,
        distance: Self::V<S>,
        tag: Self::V<S>,
    );
}

macro_rules! vectors {
    ($real:ty, $bits:ty, $vector:ident, $integers:ident) => {
        impl Vectors for $real {
            type V<S: Simd> = S::$vector;
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn tag(index: u32) -> Self {
                Self::from_bits(Self::MAX.to_bits() - index.wrapping_add(1) as $bits)
            }

            #[inline(always)]
            fn index(self) -> u32 {
                (Self::MAX.to_bits() - 1).wrapping_sub(self.to_bits()) as u32
            }

            /// It masks values and takes the greater. A plain choice between an old value and a new one would become a
            /// masked store, which is very slow on AMD's CPUs.
            #[inline(always)]
            fn keep_nearer<S: Simd, M: Metric>(
                best: &mut S::$vector,
                nearest: &mut S::$vector,
                distance: S::$vector,
                tag: S::$vector,
            ) {
                let old = best.bitcast::<S::$integers>();
                let new = distance.bitcast::<S::$integers>();
                let holder = nearest.bitcast::<S::$integers>();
                let rival = tag.bitcast::<S::$integers>();
                if M::EXACT {
                    let old_counts = !distance.simd_lt(*best).to_vector();
                    let new_counts = distance.simd_le(*best).to_vector();
                    let holder: S::$vector = (holder & old_counts).bitcast();
                    let rival: S::$vector = (rival & new_counts).bitcast();
                    *nearest = holder.max(rival);
                    let old: S::$vector = (old & old_counts).bitcast();
                    let new: S::$vector = (new & new_counts).bitcast();
                    *best = old.max(new);
                } else {
                    // Fast mode has no NaN, so its distances sort as integers. Those leave the adders free.
                    let old_counts = !old.simd_gt(new).to_vector();
                    let new_counts = !new.simd_gt(old).to_vector();
                    let holder = holder & old_counts;
                    let rival = rival & new_counts;
                    *nearest = holder.max(rival).bitcast();
                    *best = old.min(new).bitcast();
                }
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
