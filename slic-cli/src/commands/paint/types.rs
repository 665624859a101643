//! The type of the painted samples.

use slic_host::DType;

use crate::table::Value;

/// From the narrowest. Few programs open `i8`, so it is never chosen.
const CHOSEN: [DType; 8] =
    [DType::U8, DType::U16, DType::I16, DType::U32, DType::I32, DType::U64, DType::I64, DType::F32];

pub fn dtype(text: &str) -> Result<DType, &'static str> {
    let mut all = CHOSEN.into_iter().chain([DType::I8, DType::F64]);
    let found = all.find(|dtype| dtype.to_string().eq_ignore_ascii_case(text));
    found.ok_or("expected one of u8, u16, u32, u64, i8, i16, i32, i64, f32 and f64")
}

/// The narrowest type that holds all the values exactly.
pub fn narrowest(values: impl Iterator<Item = Value> + Clone) -> DType {
    let is_exact = |dtype, value: Value| match dtype {
        DType::F32 => f64::from(value.real() as f32) == value.real() || value.real().is_nan(),
        _ => holds(dtype, value),
    };
    CHOSEN.into_iter().find(|&dtype| values.clone().all(|value| is_exact(dtype, value))).unwrap_or(DType::F64)
}

/// Floats may round a value, and integers must hold it as it is.
pub fn holds(dtype: DType, value: Value) -> bool {
    let count = 1i128 << (8 * dtype.size());
    match dtype {
        DType::F64 => true,
        DType::F32 => (value.real() as f32).is_finite() == value.real().is_finite(),
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => {
            value.whole().is_some_and(|whole| (0..count).contains(&whole))
        }
        _ => value.whole().is_some_and(|whole| (-count / 2..count / 2).contains(&whole)),
    }
}

/// Evaluates `$body` with `$convert` as the function from a value that `$dtype` holds to a sample.
macro_rules! with_conversion {
    ($dtype:expr, $convert:ident => $body:expr) => {
        with_conversion!($dtype, $convert => $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($dtype:expr, $convert:ident => $body:expr; $($name:ident $rust:ty),*) => {
        match $dtype {
            $(slic_host::DType::$name => {
                let $convert = |value: $crate::table::Value| value.whole().map_or(value.real() as $rust, |whole| whole as $rust);
                $body
            })*
            other => anyhow::bail!("samples of {other} are not painted"),
        }
    };
}
pub(super) use with_conversion;
