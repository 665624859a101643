//! The distance from a voxel to a centre, in each mode.

use core::ops::{Add, Div, Mul};

use crate::centres::Centre;
use crate::geometry::{Extent, each_axis};
use crate::layouts::TakesLayout;
use crate::real::Real;

/// A number, or a vector of them.
pub trait Lanes<T>: Copy + Add<Output = Self> + Mul<T, Output = Self> + Div<T, Output = Self> {}

impl<T, V: Copy + Add<Output = V> + Mul<T, Output = V> + Div<T, Output = V>> Lanes<T> for V {}

/// A distance is `total(spatial(terms), colour)`. Every step rounds monotonically, so a lower bound on each term
/// gives a lower bound on the result, and pruning by it changes no label.
pub trait Metric: TakesLayout + Send + Sync + 'static {
    type T: Real;
    /// Whether this is scikit-image's arithmetic.
    const EXACT: bool;

    /// A centre at a position.
    fn centre(position: [f64; 3]) -> Centre<Self::T>;

    fn position(centre: &Centre<Self::T>) -> [f64; 3];

    /// The squared offset along an axis, or infinity outside the centre's window.
    fn term(&self, axis: usize, centre: &Centre<Self::T>, coordinate: i32) -> Self::T;

    /// The coordinate at which the centre's term is least.
    fn nearest(axis: usize, centre: &Centre<Self::T>) -> i32;

    /// The centre's position less a coordinate, to within two roundings of the result.
    fn offset(axis: usize, centre: &Centre<Self::T>, coordinate: i32) -> f32;

    /// What `spatial` multiplies each squared offset by.
    fn axis_weights(&self) -> [f64; 3];

    fn spatial<V: Lanes<Self::T>>(&self, terms: [V; 3]) -> V;

    /// `weight` is the centre's.
    fn total<V: Lanes<Self::T>>(&self, spatial: V, colour: V, weight: Self::T) -> V;

    /// A centre's weight, given the largest squared colour distance within its cluster (0 without SLICO).
    fn weight(&self, spread: Self::T) -> Self::T;

    /// The metric of a frame that has a compactness of its own, which only fast mode's can.
    #[inline(always)]
    fn with_colour_weight(self, _colour_weight: f32) -> Self {
        self
    }

    /// The least term along an axis between the corners of a box.
    #[inline(always)]
    fn least_term(&self, axis: usize, centre: &Centre<Self::T>, tile: &Extent) -> Self::T {
        self.term(axis, centre, Self::nearest(axis, centre).max(tile.low[axis]).min(tile.high[axis]))
    }

    /// No voxel of the box is nearer to the centre than this.
    #[inline(always)]
    fn lower_bound(&self, centre: &Centre<Self::T>, tile: &Extent) -> Self::T {
        self.spatial(each_axis(|axis| self.least_term(axis, centre, tile)))
    }
}

/// Single precision, with positions split into a whole and a fractional part so that they are equally precise
/// everywhere. The spatial term is left unweighted, which keeps the ties between grid points exact.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Fast {
    pub spacing: [f32; 3],
    /// Half a window: twice its stride.
    pub reach: [i32; 3],
    /// Takes a squared difference of levels to the spatial term's units.
    pub colour_weight: f32,
    /// The squared seed step.
    pub step_squared: f32,
}

impl Metric for Fast {
    type T = f32;
    const EXACT: bool = false;

    #[inline(always)]
    fn centre(position: [f64; 3]) -> Centre<f32> {
        let whole = each_axis(|axis| position[axis] as i32);
        Centre::new(whole, each_axis(|axis| (position[axis] - f64::from(whole[axis])) as f32))
    }

    #[inline(always)]
    fn position(centre: &Centre<f32>) -> [f64; 3] {
        each_axis(|axis| f64::from(centre.whole[axis]) + f64::from(centre.part[axis]))
    }

    #[inline(always)]
    fn term(&self, axis: usize, centre: &Centre<f32>, coordinate: i32) -> f32 {
        let offset = centre.whole[axis].wrapping_sub(coordinate);
        let term = (self.spacing[axis] * Self::offset(axis, centre, coordinate)).squared();
        if offset.wrapping_abs() <= self.reach[axis] { term } else { f32::INFINITY }
    }

    #[inline(always)]
    fn nearest(axis: usize, centre: &Centre<f32>) -> i32 {
        centre.whole[axis] + i32::from(centre.part[axis] > 0.5)
    }

    #[inline(always)]
    fn offset(axis: usize, centre: &Centre<f32>, coordinate: i32) -> f32 {
        centre.whole[axis].wrapping_sub(coordinate) as f32 + centre.part[axis]
    }

    #[inline(always)]
    fn axis_weights(&self) -> [f64; 3] {
        each_axis(|axis| self.spacing[axis].double().squared())
    }

    #[inline(always)]
    fn spatial<V: Lanes<f32>>(&self, [z, y, x]: [V; 3]) -> V {
        (y + x) + z
    }

    #[inline(always)]
    fn total<V: Lanes<f32>>(&self, spatial: V, colour: V, weight: f32) -> V {
        spatial + colour * weight
    }

    #[inline(always)]
    fn weight(&self, spread: f32) -> f32 {
        if spread * self.colour_weight > self.step_squared { self.step_squared / spread } else { self.colour_weight }
    }

    #[inline(always)]
    fn with_colour_weight(self, colour_weight: f32) -> Self {
        Self { colour_weight, ..self }
    }
}

/// scikit-image's arithmetic, rounding for rounding.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Exact<T> {
    pub spacing: [T; 3],
    /// Half a window: twice its stride.
    pub reach: [T; 3],
    pub spatial_weight: T,
    pub use_colour: bool,
    pub slic_zero: bool,
}

impl<T: Real> Metric for Exact<T> {
    type T = T;
    const EXACT: bool = true;

    #[inline(always)]
    fn centre(position: [f64; 3]) -> Centre<T> {
        let part = each_axis(|axis| T::of(position[axis]));
        Centre::new(each_axis(|axis| part[axis].whole()), part)
    }

    #[inline(always)]
    fn position(centre: &Centre<T>) -> [f64; 3] {
        each_axis(|axis| centre.part[axis].double())
    }

    #[inline(always)]
    fn term(&self, axis: usize, centre: &Centre<T>, coordinate: i32) -> T {
        let (at, reach) = (centre.part[axis], self.reach[axis]);
        // scikit-image truncates the window's ends to integers, which these comparisons stand for.
        let next = f64::from(coordinate) + 1.0;
        let covered = ((at - reach).double() < next) & (((at + reach) + T::ONE).double() >= next);
        let term = (self.spacing[axis] * (at - T::of_int(coordinate))).squared();
        if covered { term } else { T::INFINITY }
    }

    #[inline(always)]
    fn nearest(axis: usize, centre: &Centre<T>) -> i32 {
        centre.whole[axis] + i32::from(centre.part[axis] - T::of_int(centre.whole[axis]) > T::of(0.5))
    }

    #[inline(always)]
    fn offset(axis: usize, centre: &Centre<T>, coordinate: i32) -> f32 {
        (centre.part[axis] - T::of_int(coordinate)).single()
    }

    #[inline(always)]
    fn axis_weights(&self) -> [f64; 3] {
        each_axis(|axis| self.spacing[axis].double().squared() * self.spatial_weight.double())
    }

    #[inline(always)]
    fn spatial<V: Lanes<T>>(&self, [z, y, x]: [V; 3]) -> V {
        ((z + y) + x) * self.spatial_weight
    }

    #[inline(always)]
    fn total<V: Lanes<T>>(&self, spatial: V, colour: V, weight: T) -> V {
        match (self.use_colour, self.slic_zero) {
            (false, _) => spatial,
            (true, false) => spatial + colour,
            (true, true) => spatial + colour / weight,
        }
    }

    #[inline(always)]
    fn weight(&self, spread: T) -> T {
        T::ONE.at_least(spread)
    }
}
