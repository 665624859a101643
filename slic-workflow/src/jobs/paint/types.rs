//! The type of the painted samples.

use slic_host::DType;

use crate::table::Value;

/// From the narrowest. Few programs open `i8`, so it is never chosen.
const CHOSEN: [DType; 8] =
    [DType::U8, DType::U16, DType::I16, DType::U32, DType::I32, DType::U64, DType::I64, DType::F32];

/// The narrowest type that holds all the values exactly.
pub(super) fn narrowest(values: impl Iterator<Item = Value> + Clone) -> DType {
    let is_exact = |dtype, value: Value| match dtype {
        DType::F32 => f64::from(value.real() as f32) == value.real() || value.real().is_nan(),
        _ => holds(dtype, value),
    };
    CHOSEN.into_iter().find(|&dtype| values.clone().all(|value| is_exact(dtype, value))).unwrap_or(DType::F64)
}

/// Floats may round a value, and integers must hold it as it is.
pub(super) fn holds(dtype: DType, value: Value) -> bool {
    let count = 1i128 << (8 * dtype.size());
    let integers = match dtype {
        DType::F64 => return true,
        DType::F32 => return (value.real() as f32).is_finite() == value.real().is_finite(),
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => 0..count,
        _ => -count / 2..count / 2,
    };
    value.whole().is_some_and(|whole| integers.contains(&whole))
}

/// Evaluates `$body` with `$convert` as the function from a value that `$dtype` holds to a sample.
macro_rules! with_conversion {
    ($dtype:expr, $convert:ident => $body:expr) => {
        with_conversion!($dtype, $convert => $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64,
            F32 f32, F64 f64)
    };
    ($dtype:expr, $convert:ident => $body:expr; $($name:ident $rust:ty),*) => {
        match $dtype {
            $(slic_host::DType::$name => {
                let $convert = |value: $crate::table::Value| match value.whole() {
                    Some(whole) => whole as $rust,
                    None => value.real() as $rust,
                };
                $body
            })*
            other => return Err($crate::error::Error::option(format!("samples of {other} are not painted"))),
        }
    };
}
pub(super) use with_conversion;
