//! What each sample of a label file stands for, where a job reads them without the engine. It follows the rule of
//! [`RegionOptions`](slic_host::regions::RegionOptions).

use slic_host::regions::Background;
use slic_host::{DType, Nodata, SlabSource};

use super::Record;
use crate::error::{Error, Result};
use crate::image::{ImageFile, pieces, whole};
use crate::monitor::Monitor;
use crate::samples::{Sample, with_sample_type};

/// About how many labels are read at once.
pub(crate) const SLAB_LABELS: usize = 1 << 20;

/// What a sample stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Id {
    /// A negative label wraps around.
    Label(u64),
    /// The file has no label there.
    Missing,
}

#[derive(Clone, Copy)]
pub(crate) struct IdRule {
    /// The label that is no region.
    pub background: Option<u64>,
    /// The sample that stands for a missing label.
    missing: Option<u64>,
    /// Whether the greatest `u32` is -1, as in the engine's own labels that start at 0.
    wraps: bool,
}

impl IdRule {
    /// The rule for a file, which is read if it records no background and might hold -1.
    pub fn of(
        labels: &mut ImageFile,
        asked: Option<Background>,
        nodata: Option<Nodata>,
        monitor: &Monitor<'_>,
    ) -> Result<Self> {
        let recorded = Record::of(&labels.image).background();
        let background = match (asked, recorded) {
            (Some(Background::Id(id)), _) | (None, Some(id)) => Some(id),
            (Some(_), _) => None,
            (None, None) => Some(if holds_minus_one(labels, monitor)? { -1 } else { 0 }),
        };
        let nodata = match nodata {
            Some(Nodata::Value(value)) => Some(value),
            Some(Nodata::None) => None,
            None if asked == Some(Background::None) => None,
            None => own_nodata(labels, asked),
        };
        Ok(Self {
            background: background.map(|id| id as u64),
            missing: nodata.and_then(Sample::whole),
            wraps: labels.dtype() == DType::U32 && (background == Some(-1) || asked.is_none() && recorded.is_none()),
        })
    }

    /// Fails for a sample that is no whole number.
    pub fn id<L: Sample>(self, sample: L) -> Result<Id> {
        match sample.whole() {
            Some(label) if Some(label) == self.missing => Ok(Id::Missing),
            Some(label) if self.wraps && label == u64::from(u32::MAX) => Ok(Id::Missing),
            Some(label) => Ok(Id::Label(label)),
            None if sample.real().is_nan() => Ok(Id::Missing),
            None => Err(Error::input(format!("labels are whole numbers, but it holds {}", sample.real()))),
        }
    }
}

/// The nodata value of a label file. Our own labels give their background as that, for viewers, and there a request
/// for another background sets it aside.
pub(crate) fn own_nodata(labels: &ImageFile, asked: Option<Background>) -> Option<f64> {
    let usual_background = Record::of(&labels.image).background().unwrap_or(0) as f64;
    labels.image.nodata().filter(|&nodata| asked.is_none() || nodata != usual_background)
}

fn holds_minus_one(labels: &mut ImageFile, monitor: &Monitor<'_>) -> Result<bool> {
    if matches!(labels.dtype(), DType::Bool | DType::U8 | DType::U16 | DType::U32 | DType::U64) {
        return Ok(false);
    }
    for piece in pieces(labels.shape(), &whole(labels.shape()), SLAB_LABELS) {
        monitor.check()?;
        let is_found = with_sample_type!(labels.dtype(), L => labels.with_box(&piece, |slab| {
            slab.fold(false, |found, &label: &L| found | (label.real() == -1.0))
        })?);
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}
