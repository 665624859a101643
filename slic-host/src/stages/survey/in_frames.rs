//! The survey of frames that share their launches. Their histograms stay on the device.

use slic_kernels::range::{Narrow, Population, RANKS};

use super::{Survey, SurveyScratch, digit_bits, first_shift};
use crate::Result;
use crate::stages::Context;

impl SurveyScratch {
    /// Ends the first pass, and takes any others. A frame whose own job would end in an error has no survey.
    pub fn finish_frames(&self, context: Context<'_>, frames: Population) -> Result<Vec<Option<Survey>>> {
        let Context { stream, task, .. } = context;
        let found = stream.bus().read(self.found)?;
        let surveys = Vec::from_iter(found.chunks(self.found.len()).map(|found| Survey::of(task, found).ok()?));
        if self.selection.is_empty() {
            return Ok(surveys);
        }

        let mut selections = Vec::with_capacity(surveys.len() * self.selection.len());
        for survey in &surveys {
            selections.extend([0; RANKS]);
            selections.extend(survey.and_then(|survey| survey.ranks(task)).unwrap_or_default());
        }
        stream.bus().write_frames(&selections, self.selection)?;
        let narrow = Narrow { counts: self.digits, digit_bits: digit_bits(task), selection: self.selection };
        stream.map(narrow)?;
        for shift in (0..first_shift(task)).step_by(narrow.digit_bits as usize).rev() {
            stream.fill(self.digits, 0)?;
            self.count_digits(context, frames, shift, [0; RANKS], self.selection)?;
            stream.map(narrow)?;
        }

        let selections = stream.bus().read(self.selection)?;
        let with_percentiles = |(survey, selection): (Option<Survey>, &[u64])| {
            survey?.with_percentiles(task, *selection.first_chunk()?, self.channel).ok()
        };
        Ok(surveys.into_iter().zip(selections.chunks(self.selection.len())).map(with_percentiles).collect())
    }
}
