//! The checks of options that need no image.

use std::collections::HashSet;

use crate::{Error, ErrorKind, IntensityRange, Merge, Message, Mode, Options, Remedy, Result, message};

impl Options {
    /// Checks all that can be checked without an image.
    ///
    /// # Errors
    /// If a value is out of range, or two options contradict each other.
    pub fn validate(&self) -> Result<()> {
        self.check_numbers()?;
        self.check_channels()?;
        self.check_range()?;
        self.check_exact_mode()?;
        self.check_combinations()
    }

    fn check_numbers(&self) -> Result<()> {
        if self.n_segments == Some(0) {
            return Err(Error::option("n_segments", 0, "at least 1"));
        }
        if let Some(size) = &self.segment_size {
            let least = if size.unit.is_some() { 1e-12 } else { 1.0 };
            within("segment_size", &size.lengths.0, least, 1e9)?;
        }
        within("compactness", self.compactness.as_slice(), 1e-12, 1e12)?;
        within("max_num_iter", &[self.max_num_iter as f64], 1.0, 100_000.0)?;
        if let Some(sigma) = &self.sigma {
            within("sigma", &sigma.0, 0.0, 1e12)?;
        }
        if let Some(spacing) = self.given_spacing() {
            within("spacing", &spacing.0, 1e-12, 1e12)?;
        }
        within("min_size_factor", self.min_size_factor.as_slice(), 0.0, 1e12)?;
        within("max_size_factor", self.max_size_factor.as_slice(), 1e-12, 1e12)?;
        if self.start_label > 1 {
            return Err(Error::option("start_label", self.start_label, "0 or 1"));
        }
        within("channel_weights", self.channel_weights.as_deref().unwrap_or_default(), 0.0, 1e12)
    }

    fn check_channels(&self) -> Result<()> {
        if let Some(channels) = &self.channels {
            let distinct: HashSet<_> = channels.iter().collect();
            if channels.is_empty() || distinct.len() < channels.len() {
                let allowed = "at least one channel, and each once";
                return Err(Error::option("channels", format_args!("{channels:?}"), allowed));
            }
        }
        if let Some(weights) = self.weights().filter(|_| self.greatest_weight() == 0.0) {
            return Err(Error::option("channel_weights", format_args!("{weights:?}"), "above 0 for some channel"));
        }
        let is_fixed = matches!(self.range, Some(IntensityRange::Unscaled | IntensityRange::Values(..)));
        if self.has_range_per_channel() && is_fixed {
            let allowed = message!("false unless ", Remedy::option("range"), " is minmax or percentiles");
            return Err(Error::option("range_per_channel", true, allowed));
        }
        Ok(())
    }

    fn check_range(&self) -> Result<()> {
        let Some(range) = self.range else { return Ok(()) };
        match range {
            IntensityRange::Values(low, high) if !(low.is_finite() && high.is_finite() && low < high) => {
                Err(Error::option("range", range, "two finite values, the lower first"))
            }
            IntensityRange::Percentiles(low, high) if !(0.0 <= low && low < high && high <= 100.0) => {
                Err(Error::option("range", range, "two percentiles from 0 to 100, the lower first"))
            }
            _ => Ok(()),
        }
    }

    fn check_exact_mode(&self) -> Result<()> {
        if self.mode != Mode::Exact {
            return Ok(());
        }
        let additions = [
            (Remedy::set("merge", Merge::Similar), self.merge == Some(Merge::Similar)),
            (Remedy::option("refine"), self.refine),
            (Remedy::option("segment_size"), self.segment_size.is_some()),
            (Remedy::option("range"), self.given_range().is_some_and(|range| range != IntensityRange::MinMax)),
            (Remedy::option("nodata"), self.nodata_value().is_some()),
            (Remedy::option("track"), self.track),
            (Remedy::option("channel_weights"), self.weights().is_some()),
            (Remedy::option("range_per_channel"), self.has_range_per_channel()),
        ];
        match additions.into_iter().find(|(_, is_used)| *is_used) {
            Some((option, _)) => {
                refuse(message!("exact mode refuses ", option, ", which scikit-image lacks; use fast mode"))
            }
            None => Ok(()),
        }
    }

    fn check_combinations(&self) -> Result<()> {
        let option = Remedy::option;
        let needs_connectivity =
            |who| refuse(message!(who, " needs ", option("enforce_connectivity"), ", which is off"));
        if self.n_segments.is_some() && self.segment_size.is_some() {
            return refuse(message!(
                option("n_segments"),
                " and ",
                option("segment_size"),
                " are both given; give one"
            ));
        }
        if self.merge == Some(Merge::Similar) && !self.enforce_connectivity {
            return needs_connectivity(Remedy::set("merge", Merge::Similar));
        }
        if self.refine && !self.enforce_connectivity {
            return needs_connectivity(option("refine"));
        }
        if self.refine && self.track {
            let cause = " are both on, but merged segments keep no ids";
            return refuse(message!(option("refine"), " and ", option("track"), cause));
        }
        Ok(())
    }
}

fn refuse(message: Message) -> Result<()> {
    Err(Error::new(ErrorKind::InvalidOption, message))
}

/// Fails unless all of an option's values are from `low` to `high`.
fn within(name: &str, values: &[f64], low: f64, high: f64) -> Result<()> {
    let Some(&value) = values.iter().find(|value| !(low..=high).contains(value)) else { return Ok(()) };
    let is_extreme = value.abs() > 1e15 || (value != 0.0 && value.abs() < 1e-6);
    let value = if is_extreme { format!("{value:e}") } else { value.to_string() };
    let [low, high] = [low, high].map(|bound| {
        let is_plain = bound == 0.0 || (1.0..1e6).contains(&bound);
        if is_plain { bound.to_string() } else { format!("{bound:e}") }
    });
    Err(Error::option(name, value, format!("from {low} to {high}")))
}
