//! The two floating-point types behind one trait.

use core::ops::{Add, Div, Mul, Sub};

use crate::device::memory::Number;
use crate::device::warp::Warp;

pub trait Real:
    Number + Send + Sync + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
    const SINGLE: bool = size_of::<Self>() == 4;

    fn of(value: f64) -> Self;

    fn of_int(value: i32) -> Self;

    fn double(self) -> f64;

    fn single(self) -> f32;

    /// Rounds towards zero.
    fn whole(self) -> i32;

    /// Whether `(self, index)` comes before `(other, other_index)`. Neither number is negative, `other` is no NaN,
    /// and a NaN comes before nothing.
    fn precedes(self, index: u32, other: Self, other_index: u32) -> bool;

    /// The larger of two numbers that are neither negative nor NaN.
    fn larger(self, other: Self) -> Self;

    /// The smaller of two such numbers.
    fn smaller(self, other: Self) -> Self;

    /// The number at a place among those that fill four words.
    fn in_quad(words: [u32; 4], place: usize) -> Self;

    /// One of the words of its bits, from the lowest up.
    fn word(self, place: u32) -> u32;

    /// The value of lane `from`.
    fn shuffled(self, warp: &impl Warp, from: u32) -> Self;

    #[inline(always)]
    fn squared(self) -> Self {
        self * self
    }

    /// `other` if it is larger; a NaN in `other` is ignored.
    #[inline(always)]
    fn at_least(self, other: Self) -> Self {
        if other > self { other } else { self }
    }
}

macro_rules! conversions {
    () => {
        const ZERO: Self = 0.0;
        const ONE: Self = 1.0;
        const INFINITY: Self = Self::INFINITY;

        #[inline(always)]
        fn of(value: f64) -> Self {
            value as Self
        }

        #[inline(always)]
        fn of_int(value: i32) -> Self {
            value as Self
        }

        #[inline(always)]
        fn double(self) -> f64 {
            self as f64
        }

        #[inline(always)]
        fn single(self) -> f32 {
            self as f32
        }

        #[inline(always)]
        fn whole(self) -> i32 {
            self as i32
        }

        #[inline(always)]
        fn larger(self, other: Self) -> Self {
            Self::from_bits(self.to_bits().max(other.to_bits()))
        }

        #[inline(always)]
        fn smaller(self, other: Self) -> Self {
            Self::from_bits(self.to_bits().min(other.to_bits()))
        }
    };
}

impl Real for f32 {
    conversions!();

    #[inline(always)]
    fn precedes(self, index: u32, other: Self, other_index: u32) -> bool {
        let key = |value: f32, index: u32| u64::from(value.to_bits()) << 32 | u64::from(index);
        key(self, index) < key(other, other_index)
    }

    #[inline(always)]
    fn in_quad(words: [u32; 4], place: usize) -> Self {
        Self::from_bits(words[place])
    }

    #[inline(always)]
    fn word(self, _: u32) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn shuffled(self, warp: &impl Warp, from: u32) -> Self {
        Self::from_bits(warp.shuffle(self.to_bits(), from))
    }
}

impl Real for f64 {
    conversions!();

    #[inline(always)]
    fn precedes(self, index: u32, other: Self, other_index: u32) -> bool {
        (self < other) | ((self == other) & (index < other_index))
    }

    #[inline(always)]
    fn in_quad(words: [u32; 4], place: usize) -> Self {
        Self::from_bits(u64::from(words[2 * place + 1]) << 32 | u64::from(words[2 * place]))
    }

    #[inline(always)]
    fn word(self, place: u32) -> u32 {
        (self.to_bits() >> (32 * place)) as u32
    }

    #[inline(always)]
    fn shuffled(self, warp: &impl Warp, from: u32) -> Self {
        let (high, low) = ((self.to_bits() >> 32) as u32, self.to_bits() as u32);
        Self::from_bits(u64::from(warp.shuffle(high, from)) << 32 | u64::from(warp.shuffle(low, from)))
    }
}
