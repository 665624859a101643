//! Whether any sample has a nodata value.

use anyhow::Result;
use slic_host::DType;

use crate::input::Input;
use crate::samples::{ToF64, with_sample_type};

/// About how many bytes are read at once.
const SLAB_BYTES: usize = 1 << 20;

pub enum Search {
    Found,
    /// With the nearest sample, if any is at a finite distance.
    Absent(Option<f64>),
}

/// Reads the part that is used until a sample has `value`, once that is rounded to the samples' type as a job rounds it.
pub fn search(input: &mut Input, value: f64) -> Result<Search> {
    let dtype = input.image.dtype();
    let value = match dtype {
        DType::F16 => half::f16::from_f64(value).to_f64(),
        DType::F32 => f64::from(value as f32),
        _ => value,
    };
    let shape = input.spatial_shape();
    let axis = shape.iter().position(|&len| len > 1).unwrap_or(0);
    let plane = shape[axis + 1..].iter().product::<usize>() * input.all_channels() * dtype.size();
    let (depth, mut is_found) = ((SLAB_BYTES / plane).max(1), false);
    // The samples that are nearest from below and from above.
    let (mut below, mut above) = (f64::NEG_INFINITY, f64::INFINITY);
    for start in (0..shape[axis]).step_by(depth) {
        with_sample_type!(dtype, T => input.read::<T>(axis, start..shape[axis].min(start + depth))?.for_each(|&sample| {
            let sample = ToF64::to_f64(sample);
            is_found |= sample == value || (sample.is_nan() && value.is_nan());
            below = if sample < value && sample > below { sample } else { below };
            above = if sample > value && sample < above { sample } else { above };
        }));
        if is_found {
            return Ok(Search::Found);
        }
    }
    Ok(Search::Absent(
        Some(if value - below < above - value { below } else { above }).filter(|nearest| nearest.is_finite()),
    ))
}
