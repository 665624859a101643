//! Whether any sample has a nodata value.

use anyhow::Result;
use slic_host::DType;

use crate::input::Input;
use crate::labels::with_slab;
use crate::samples::{ToF64, with_sample_type};

/// About how many bytes are read at once.
const SLAB_BYTES: u64 = 2 << 20;

pub enum Search {
    Found,
    /// With the nearest sample, if any is at a finite distance.
    Absent(Option<f64>),
}

/// Reads the file until a sample has `value`, once that is rounded to the samples' type as a job rounds it.
pub fn search(input: &mut Input, value: f64) -> Result<Search> {
    let dtype = input.image.dtype();
    let value = match dtype {
        DType::F16 => half::f16::from_f64(value).to_f64(),
        DType::F32 => f64::from(value as f32),
        _ => value,
    };
    let shape = input.image.shape().to_vec();
    let axis = (0..shape.len()).find(|&axis| shape[axis] > 1 && Some(axis) != input.channel_axis).unwrap_or(0);
    let depth = (SLAB_BYTES / (input.bytes() / shape[axis] as u64)).max(1) as usize;
    let (mut is_found, mut buffer) = (false, Vec::new());
    // The samples that are nearest from below and from above.
    let (mut below, mut above) = (f64::NEG_INFINITY, f64::INFINITY);
    for start in (0..shape[axis]).step_by(depth) {
        with_slab(input, axis, start..shape[axis].min(start + depth), &mut buffer, |bytes| {
            with_sample_type!(dtype, T => for sample in bytemuck::checked::cast_slice::<_, T>(bytes) {
                let sample = ToF64::to_f64(*sample);
                is_found |= sample == value || (sample.is_nan() && value.is_nan());
                below = if sample < value && sample > below { sample } else { below };
                above = if sample > value && sample < above { sample } else { above };
            });
            Ok(())
        })?;
        if is_found {
            return Ok(Search::Found);
        }
    }
    Ok(Search::Absent(
        Some(if value - below < above - value { below } else { above }).filter(|nearest| nearest.is_finite()),
    ))
}
