//! The range of values that a picture shows.

/// The share of samples at each end that saturate, so that a few hot pixels do not darken the picture.
const SATURATED: f64 = 0.005;

#[derive(Clone, Copy)]
pub struct Contrast {
    black: f64,
    white: f64,
}

impl Contrast {
    /// For 8-bit colour, which is shown as it is.
    pub const UNCHANGED: Self = Self { black: 0.0, white: 255.0 };

    pub fn of(mut samples: Vec<f64>) -> Self {
        samples.retain(|value| value.is_finite());
        samples.sort_unstable_by(f64::total_cmp);
        let Some(last) = samples.len().checked_sub(1) else { return Self::UNCHANGED };
        let skipped = (last as f64 * SATURATED) as usize;
        // In a nearly flat image the few outliers are all that there is to see.
        let skipped = if samples[skipped] < samples[last - skipped] { skipped } else { 0 };
        Self { black: samples[skipped], white: samples[last - skipped] }
    }

    /// NaN is black, and so is a flat image.
    pub fn level(self, value: f64) -> u8 {
        (255.0 * (value - self.black) / (self.white - self.black)).round() as u8
    }
}
