//! One sample of a type that is known at run time, to and from `f64`. Bytes are in this machine's order.

use bytemuck::{bytes_of, pod_read_unaligned};
use half::f16;
use slic_host::DType;

pub(crate) fn get(dtype: DType, bytes: &[u8]) -> f64 {
    match dtype {
        DType::I8 => bytes[0].cast_signed().into(),
        DType::U16 => pod_read_unaligned::<u16>(bytes).into(),
        DType::I16 => pod_read_unaligned::<i16>(bytes).into(),
        DType::U32 => pod_read_unaligned::<u32>(bytes).into(),
        DType::I32 => pod_read_unaligned::<i32>(bytes).into(),
        DType::U64 => pod_read_unaligned::<u64>(bytes) as f64,
        DType::I64 => pod_read_unaligned::<i64>(bytes) as f64,
        DType::F16 => pod_read_unaligned::<f16>(bytes).into(),
        DType::F32 => pod_read_unaligned::<f32>(bytes).into(),
        DType::F64 => pod_read_unaligned(bytes),
        _ => bytes[0].into(),
    }
}

/// Stores the lowest bits of `value` in an integer of any size and sign.
pub(crate) fn set_bits(bytes: &mut [u8], value: i64) {
    match bytes {
        [byte] => *byte = value as u8,
        [_, _] => bytes.copy_from_slice(bytes_of(&(value as u16))),
        [_, _, _, _] => bytes.copy_from_slice(bytes_of(&(value as u32))),
        _ => bytes.copy_from_slice(bytes_of(&value)),
    }
}

/// Stores `value` as `as` would convert it.
pub(crate) fn set(dtype: DType, bytes: &mut [u8], value: f64) {
    match dtype {
        DType::I8 => bytes[0] = (value as i8).cast_unsigned(),
        DType::U16 => bytes.copy_from_slice(bytes_of(&(value as u16))),
        DType::I16 => bytes.copy_from_slice(bytes_of(&(value as i16))),
        DType::U32 => bytes.copy_from_slice(bytes_of(&(value as u32))),
        DType::I32 => bytes.copy_from_slice(bytes_of(&(value as i32))),
        DType::U64 => bytes.copy_from_slice(bytes_of(&(value as u64))),
        DType::I64 => bytes.copy_from_slice(bytes_of(&(value as i64))),
        DType::F16 => bytes.copy_from_slice(bytes_of(&f16::from_f64(value))),
        DType::F32 => bytes.copy_from_slice(bytes_of(&(value as f32))),
        DType::F64 => bytes.copy_from_slice(bytes_of(&value)),
        _ => bytes[0] = value as u8,
    }
}
