//! Takes the stages of outlines over the labels. Both passes are sinks, into which the regions' rows are painted.
//!
//! The census counts each region's vertices. So the tracer knows the memory that it will need, and sees when a region is
//! complete and can be let go.

mod census;
mod tracer;

pub(crate) use self::census::Census;
pub(crate) use self::tracer::Tracer;
use crate::plan::RegionTask;
use crate::stages::outlines::corners::Bands;
use crate::{Error, Result};

/// The rows of a band of exact outlines. It changes no result.
const EXACT_ROWS: u32 = 8;
/// The rows of a band of simplified outlines, which keep a vertex where they leave one.
const SIMPLIFIED_ROWS: u32 = 256;

/// The bands of these labels, for a tolerance in pixels.
pub(crate) fn bands(task: &RegionTask, tolerance: f64) -> Result<Bands> {
    if !(tolerance.is_finite() && tolerance >= 0.0) {
        return Err(Error::option("simplify", tolerance, "a number of pixels from 0"));
    }
    let ([1, height, width] | [height, 1, width] | [height, width, 1]) = task.frame.0 else {
        return Err(Error::input(format!(
            "outlines need 2D labels, but those of shape {:?} are a volume; give one slice of it",
            task.shape
        )));
    };
    let is_simplified = tolerance > 0.0;
    let rows = if is_simplified { SIMPLIFIED_ROWS } else { EXACT_ROWS };
    Ok(Bands { height, width, rows, cuts_boundaries: is_simplified })
}
