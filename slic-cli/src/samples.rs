//! From a sample type that is known at run time to a Rust type.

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
            other => anyhow::bail!("samples of {other} are not supported"),
        }
    };
}
pub(crate) use with_sample_type;

pub trait ToF64 {
    fn to_f64(self) -> f64;
}

macro_rules! to_f64 {
    ($($rust:ty),* => |$value:ident| $body:expr) => {$(
        impl ToF64 for $rust {
            fn to_f64(self) -> f64 {
                let $value = self;
                $body
            }
        }
    )*};
}

to_f64!(bool, u8, i8, u16, i16, u32, i32, half::f16, f32 => |value| f64::from(value));
to_f64!(u64, i64 => |value| value as f64);
to_f64!(f64 => |value| value);
