//! The options that a file's metadata decides, where no flag does.

use anyhow::Result;
use slic_host::IntensityRange;
use slic_io::ColourSpace;

use super::options::{Mode, OptionArgs};
use super::values::Nodata;
use crate::console::intensity;
use crate::input::Input;
use crate::nodata::{self, Search};

/// What the user is told of how an input was taken.
#[derive(Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl OptionArgs {
    /// The flags, with the file's colour space and nodata value in place of those that were not given.
    pub fn with_metadata_of(&self, input: &mut Input, remarks: &mut Remarks) -> Result<Self> {
        let mut options = self.clone();
        if self.convert2lab.is_none() && input.channels() == 3 && !self.part.has_weights() {
            remarks.notes.extend(options.take_colour_space(input.colour_space()).map(str::to_owned));
        }
        match (self.nodata, input.image.nodata()) {
            (Some(Nodata(Some(value))), _) => {
                if let Search::Absent(nearest) = nodata::search(input, value)? {
                    let nearest =
                        nearest.map_or(String::new(), |nearest| format!("; the nearest is {}", intensity(nearest)));
                    remarks.warnings.push(format!("--nodata {} matches no sample{nearest}", intensity(value)));
                }
            }
            // A mask changes where the seeds go, so a value that no sample has must not make one.
            (None, Some(value)) if matches!(nodata::search(input, value)?, Search::Found) => {
                let tag = format!("the file's nodata value, {}", intensity(value));
                if self.mode == Mode::Exact {
                    let cure = "leave them out with --mask or --mode fast, or give --nodata none";
                    remarks.warnings.push(format!("exact mode does not mask the samples that have {tag}; {cure}"));
                } else {
                    remarks.notes.push(format!("the samples that have {tag}, were masked; --nodata none keeps them"));
                    options.nodata = Some(Nodata(Some(value)));
                }
            }
            _ => {}
        }
        Ok(options)
    }

    /// Decides what three channels are, and says so unless they are plainly RGB.
    fn take_colour_space(&mut self, colour: Option<ColourSpace>) -> Option<&'static str> {
        let Some(colour) = colour else {
            return Some("three channels were taken for RGB; --convert2lab false takes them for measurements");
        };
        if colour == ColourSpace::Rgb {
            return None;
        }
        self.convert2lab = Some(false);
        if colour != ColourSpace::Lab {
            return Some(
                "the three channels are not marked as RGB, so they are not converted; --convert2lab true does that",
            );
        }
        // Exact mode always scales to 0 and 1, as scikit-image does.
        if self.range.is_some() || self.mode == Mode::Exact {
            return Some("the samples are Lab already, and are scaled to 0 and 1, where a compactness of 0.1 is usual");
        }
        (self.range, self.compactness) = (Some(IntensityRange::Unscaled), self.compactness.or(Some(10.0)));
        Some("the samples are Lab already, and are used as they are")
    }
}
