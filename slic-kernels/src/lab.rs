//! sRGB to CIE Lab, with scikit-image's constants.

use crate::real::Real;
use crate::roots::{self, each};

const XYZ_FROM_RGB: [[f64; 3]; 3] =
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]];
const WHITE: [f64; 3] = [0.95047, 1.0, 1.08883];

/// Undoes sRGB's curve. `CAREFUL` rounds the powers correctly.
#[inline(always)]
pub fn linear<T: Real, const CAREFUL: bool, const N: usize>(values: [T; N]) -> [T; N] {
    let curve = roots::gamma::<T, CAREFUL, N>(&each(|i| (values[i] + T::of(0.055)) / T::of(1.055)));
    each(|i| if values[i] > T::of(0.04045) { curve[i] } else { values[i] / T::of(12.92) })
}

/// Converts `N` [`linear`] colours, given and returned channel by channel.
#[inline(always)]
pub fn from_linear<T: Real, const CAREFUL: bool, const N: usize>(rgb: [[T; N]; 3]) -> [[T; N]; 3] {
    let mut xyz = [[T::ZERO; N]; 3];
    for row in 0..3 {
        let weights = XYZ_FROM_RGB[row];
        for i in 0..N {
            let mut sum = rgb[0][i] * T::of(weights[0]);
            for channel in 1..3 {
                let (value, weight) = (rgb[channel][i], T::of(weights[channel]));
                // NumPy's matrix product fuses these, which shows in single precision.
                sum =
                    if CAREFUL { T::of(value.double() * weight.double() + sum.double()) } else { value * weight + sum };
            }
            xyz[row][i] = sum / T::of(WHITE[row]);
        }
    }
    for row in 0..3 {
        let values = &mut xyz[row];
        let (root, line) = (roots::cbrt::<T, CAREFUL, N>(values), |value| T::of(7.787) * value + T::of(16.0 / 116.0));
        *values = each(|i| if values[i] > T::of(0.008856) { root[i] } else { line(values[i]) });
    }
    let mut lab = [[T::ZERO; N]; 3];
    for i in 0..N {
        let (x, y, z) = (xyz[0][i], xyz[1][i], xyz[2][i]);
        lab[0][i] = T::of(116.0) * y - T::of(16.0);
        lab[1][i] = T::of(500.0) * (x - y);
        lab[2][i] = T::of(200.0) * (y - z);
    }
    lab
}
