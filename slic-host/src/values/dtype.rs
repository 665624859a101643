//! The sample types that an image may have.

use std::fmt;

use slic_kernels::samples::Kind;

/// The type of an image's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    /// One byte; any value but 0 is true.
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
    /// The upper half of an `f32`, as networks use it. No file format has it.
    BF16,
}

impl DType {
    /// Bytes in one sample.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether scikit-image computes in single precision for this type.
    pub(crate) fn is_single(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32)
    }

    /// A value as a floating-point type would hold it. Other types leave it as it is.
    pub(crate) fn nearest(self, value: f64) -> f64 {
        match self {
            Self::F16 => half::f16::from_f64(value).to_f64(),
            Self::BF16 => half::bf16::from_f64(value).to_f64(),
            Self::F32 => f64::from(value as f32),
            _ => value,
        }
    }

    /// The bits of the sample that has this value, if the type has one. A floating-point type rounds it.
    pub(crate) fn bits_of(self, value: f64) -> Option<u64> {
        let kind = self.kind();
        let bits = match self {
            Self::F16 => half::f16::from_f64(value).to_bits().into(),
            Self::BF16 => half::bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            // The greatest 64-bit integers round up as an `f64`, and the casts bring them back.
            Self::U64 => value as u64,
            _ => (value as i64).cast_unsigned() & u64::MAX >> (64 - kind.bits()),
        };
        (kind.is_float() || kind.value(bits) == value).then_some(bits)
    }

    /// The greatest value of an integer type, which stands for full intensity. It is 1 for the other types.
    pub(crate) fn full_scale(self) -> f64 {
        match self.kind() {
            kind if kind.is_float() || self == Self::Bool => 1.0,
            kind => (u64::MAX >> (64 - kind.bits() + u32::from(kind.is_signed()))) as f64,
        }
    }
}

/// A type of sample: `bool`, the integers of 8 to 64 bits, [`half::f16`], [`half::bf16`], `f32` or `f64`.
pub trait Element: Copy + Default + Send + Sync + 'static + sealed::Sealed {
    /// This type, as a value.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed: bytemuck::CheckedBitPattern + bytemuck::NoUninit + bytemuck::Zeroable {}
}

macro_rules! elements {
    ($($name:ident: $type:ty),*) => {
        $(
            impl sealed::Sealed for $type {}

            impl Element for $type {
                const DTYPE: DType = DType::$name;
            }
        )*

        impl DType {
            pub(crate) fn kind(self) -> Kind {
                match self {
                    $(Self::$name => Kind::$name),*
                }
            }
        }
    };
}

elements!(
    Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64, I64: i64,
    F16: half::f16, BF16: half::bf16, F32: f32, F64: f64
);

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
