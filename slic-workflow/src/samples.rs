//! From a sample type that is known at run time to a Rust type.

use slic_host::{DType, Element};

/// Evaluates `$body` with `$T` standing for the Rust type of `$dtype`.
macro_rules! with_sample_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_sample_type!($dtype, $T => $body; Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64,
            I64 i64, F16 half::f16, F32 f32, F64 f64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($name:ident $rust:ty),*) => {
        match $dtype {
            $(slic_host::DType::$name => {
                type $T = $rust;
                $body
            })*
            other => return Err($crate::error::Error::input(format!("samples of {other} are not supported"))),
        }
    };
}
pub(crate) use with_sample_type;

/// A sample of any type.
pub(crate) trait Sample: Element + PartialEq {
    fn real(self) -> f64;

    /// `None` unless it is a whole number. A negative one wraps around.
    fn whole(self) -> Option<u64>;
}

macro_rules! integers {
    ($($rust:ty),*) => {$(
        impl Sample for $rust {
            fn real(self) -> f64 {
                i128::from(self) as f64
            }

            fn whole(self) -> Option<u64> {
                Some(i128::from(self) as u64)
            }
        }
    )*};
}

macro_rules! floats {
    ($($rust:ty),*) => {$(
        impl Sample for $rust {
            fn real(self) -> f64 {
                f64::from(self)
            }

            fn whole(self) -> Option<u64> {
                let real = self.real();
                (real.fract() == 0.0).then_some(real as i128 as u64)
            }
        }
    )*};
}

integers!(bool, u8, i8, u16, i16, u32, i32, u64, i64);
floats!(half::f16, f32, f64);

pub(crate) fn is_float(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::F32 | DType::F64)
}

/// A value as a floating-point type would hold it. Other types leave it as it is.
pub(crate) fn rounded_to(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::F16 => half::f16::from_f64(value).to_f64(),
        DType::F32 => f64::from(value as f32),
        _ => value,
    }
}
