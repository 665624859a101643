//! The input's samples, in their own type.

use crate::Buf;
use crate::assign::unrolled;
use crate::kernel::BATCH;
use crate::regions::fixed_point::nearest;

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
    BF16,
}

impl Kind {
    #[inline(always)]
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 8,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::U32 | Self::I32 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
        }
    }

    /// Whether [`by_kind!`](crate::by_kind) gives it code of its own. Batches of any other would take too many registers.
    #[inline(always)]
    pub fn is_common(self) -> bool {
        matches!(self, Self::Bool | Self::U8 | Self::U16 | Self::F32)
    }

    #[inline(always)]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    #[inline(always)]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Maps a sample's bits to an integer of the same width that sorts as the sample does. NaNs go to the ends.
    #[inline(always)]
    pub fn key(self, bits: u64) -> u64 {
        let sign = 1 << (self.bits() - 1);
        if self.is_float() && bits & sign != 0 {
            bits ^ (sign | (sign - 1))
        } else if self.is_float() || self.is_signed() {
            bits ^ sign
        } else {
            bits
        }
    }

    /// The sample that has this key.
    #[inline(always)]
    pub fn value_of_key(self, key: u64) -> f64 {
        let sign = 1 << (self.bits() - 1);
        self.value(if self.is_float() { self.key(key ^ sign) ^ sign } else { self.key(key) })
    }

    #[inline(always)]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Bool | Self::U8 | Self::U16 | Self::U32 => f64::from(bits as u32),
            Self::I8 => f64::from(bits as i8),
            Self::I16 => f64::from(bits as i16),
            Self::I32 => f64::from(bits as i32),
            Self::U64 => bits as f64,
            Self::I64 => bits as i64 as f64,
            Self::F16 => f64::from(widen_half(bits as u32)),
            Self::BF16 => f64::from(f32::from_bits((bits as u32) << 16)),
            Self::F32 => f64::from(f32::from_bits(bits as u32)),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// The bits of a floating-point type's sample that is nearest to a value.
    #[inline(always)]
    pub fn nearest_float(self, value: f64) -> u64 {
        match self {
            Self::F16 => narrow(value, 10),
            Self::BF16 => narrow(value, 7),
            Self::F32 if value.is_nan() => f32::NAN.to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ if value.is_nan() => f64::NAN.to_bits(),
            _ => value.to_bits(),
        }
    }
}

/// Rounds once, to the nearest number of 16 bits that has so many of them in its fraction. Ties go to the even one.
#[inline(always)]
fn narrow(value: f64, fraction_bits: u64) -> u64 {
    let infinity = 0x7fff >> fraction_bits << fraction_bits;
    if value.is_nan() {
        return infinity | 1 << (fraction_bits - 1);
    }
    let magnitude = f64::from_bits(value.to_bits() & u64::MAX >> 1);
    // Exponents here have the bias of an `f64`. Subnormal numbers have the steps of the least normal ones.
    let least_exponent = 1023 + 2 - (1 << (14 - fraction_bits));
    let exponent = (magnitude.to_bits() >> 52).max(least_exponent);
    let steps_in_one = f64::from_bits((2 * 1023 + fraction_bits - exponent) << 52);
    // The steps include a normal number's leading 1, which carries into the exponent.
    let bits = ((exponent - least_exponent) << fraction_bits) + nearest(magnitude * steps_in_one);
    bits.min(infinity) | value.to_bits() >> 63 << 15
}

#[inline(always)]
fn widen_half(bits: u32) -> f32 {
    let shifted = (bits & 0x7fff) << 13;
    let magnitude = if bits & 0x7c00 == 0x7c00 {
        shifted | f32::INFINITY.to_bits()
    } else {
        // Multiplying by 2¹¹² moves the exponent's bias from 15 to 127, and normalises subnormals.
        (f32::from_bits(shifted) * f32::from_bits((127 + 112) << 23)).to_bits()
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

/// Samples in raster order, each voxel's channels together.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Samples {
    pub bytes: Buf<u8>,
    pub kind: Kind,
    pub channels: u32,
}

impl Samples {
    #[inline(always)]
    pub fn bits(self, index: usize) -> u64 {
        match self.kind.bits() {
            8 if self.kind == Kind::Bool => u64::from(self.bytes.get(index) != 0),
            8 => self.bytes.get(index).into(),
            16 => self.bytes.cast::<u16>().get(index).into(),
            32 => self.bytes.cast::<u32>().get(index).into(),
            _ => self.bytes.cast::<u64>().get(index),
        }
    }

    /// The bits of a [batch](crate::Share::batch) of samples.
    #[inline(always)]
    pub fn bits_of(self, index: impl Fn(usize) -> usize) -> [u64; BATCH] {
        let mut bits = [0; BATCH];
        unrolled!(place => { bits[place] = self.bits(index(place)) });
        bits
    }

    #[inline(always)]
    pub fn value(self, index: usize) -> f64 {
        self.kind.value(self.bits(index))
    }

    /// Writes a sample of any type but `Bool`.
    #[inline(always)]
    pub fn set_bits(self, index: usize, bits: u64) {
        match self.kind.bits() {
            8 => self.bytes.set(index, bits as u8),
            16 => self.bytes.cast::<u16>().set(index, bits as u16),
            32 => self.bytes.cast::<u32>().set(index, bits as u32),
            _ => self.bytes.cast::<u64>().set(index, bits),
        }
    }

    /// The `len` samples from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, len: usize) -> Self {
        let size = self.kind.bits() as usize / 8;
        Self { bytes: self.bytes.part(first * size, len * size), ..self }
    }

    /// All samples from `first` on.
    #[inline(always)]
    pub fn starting_at(self, first: usize) -> Self {
        self.part(first, self.bytes.len() / (self.kind.bits() as usize / 8) - first)
    }

    /// The indices of a voxel's samples.
    #[inline(always)]
    pub fn of_voxel(self, voxel: usize) -> core::ops::Range<usize> {
        voxel * self.channels as usize..(voxel + 1) * self.channels as usize
    }
}

/// Evaluates `$body` with `$name` bound to `$samples`, in a copy of the code of its own for each common type.
#[macro_export]
macro_rules! by_kind {
    ($name:ident = $samples:expr => $body:expr) => {
        $crate::by_kind!($name = $samples => $body; Bool U8 U16 F32)
    };
    ($name:ident = $samples:expr => $body:expr; $($kind:ident)*) => {
        match $samples.kind {
            $($crate::samples::Kind::$kind => {
                let $name = $crate::samples::Samples { kind: $crate::samples::Kind::$kind, ..$samples };
                $body
            })*
            _ => {
                let $name = $samples;
                $body
            }
        }
    };
}

/// One byte for each voxel, 0 outside the mask. Without any bytes, every voxel is inside.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mask(pub Buf<u8>);

impl Mask {
    pub const ALL: Self = Self(Buf::EMPTY);

    #[inline(always)]
    pub fn is_all(self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn contains(self, voxel: usize) -> bool {
        self.is_all() || self.0.get(voxel) != 0
    }

    pub fn part(self, first: usize, len: usize) -> Self {
        if self.is_all() { self } else { Self(self.0.part(first, len)) }
    }
}
