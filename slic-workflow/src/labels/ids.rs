//! What each sample of a label file stands for, where a job reads them without the engine.

use slic_host::regions::{Background, RegionOptions};
use slic_host::{DType, Description, Nodata, SlabSource};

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
    /// Ids that would be the background if the labels held them, and that were not looked for. They count as missing.
    unsought: &'static [i128],
}

impl IdRule {
    /// The engine's rule for a file, which is read if that depends on what it holds.
    pub fn of(
        labels: &mut ImageFile,
        asked: Option<Background>,
        nodata: Option<Nodata>,
        monitor: &Monitor<'_>,
    ) -> Result<Self> {
        let (mut options, mut description) = reading_of_labels(labels, asked);
        options.nodata = nodata;
        if let Some(Nodata::Value(value)) = nodata {
            description.nodata = Some(value);
        }
        let rule = options.label_rule(labels.dtype(), Some(&description));
        // Unsigned labels hardly ever hold a sought id, and reading them all would hold up a picture of one slice.
        let is_unsigned = matches!(labels.dtype(), DType::Bool | DType::U8 | DType::U16 | DType::U32 | DType::U64);
        let held = if is_unsigned { None } else { first_held(labels, rule.sought, monitor)? };
        Ok(Self {
            background: rule.background(|id| Some(id) == held).map(|id| id as u64),
            missing: rule.nodata.and_then(Sample::whole),
            unsought: if is_unsigned { rule.sought } else { &[] },
        })
    }

    /// Fails for a sample that is no whole number.
    pub fn id<L: Sample>(self, sample: L) -> Result<Id> {
        match sample.whole() {
            Some(label) if Some(label) == self.missing => Ok(Id::Missing),
            Some(label) if self.unsought.contains(&label.into()) => Ok(Id::Missing),
            Some(label) => Ok(Id::Label(label)),
            None if sample.real().is_nan() => Ok(Id::Missing),
            None => Err(Error::input(format!("labels are whole numbers, but it holds {}", sample.real()))),
        }
    }
}

/// What the engine must know to find the background of a file's labels, if the request has `asked` for one or not.
pub(crate) fn reading_of_labels(labels: &ImageFile, asked: Option<Background>) -> (RegionOptions, Description) {
    let mut options = RegionOptions::new();
    options.background = asked.or(Record::of(&labels.image).background().map(Background::Id));
    let mut description = Description::default();
    description.nodata = own_nodata(labels, asked);
    (options, description)
}

/// The nodata value of a label file. Our own labels give their background as that, for viewers, and there a request
/// for another background sets it aside.
pub(crate) fn own_nodata(labels: &ImageFile, asked: Option<Background>) -> Option<f64> {
    let usual_background = Record::of(&labels.image).background().unwrap_or(0) as f64;
    labels.image.nodata().filter(|&nodata| asked.is_none() || nodata != usual_background)
}

/// The first of `ids` that the labels hold.
fn first_held(labels: &mut ImageFile, ids: &[i128], monitor: &Monitor<'_>) -> Result<Option<i128>> {
    // Once an id has been found, only those before it matter.
    let mut found = ids.len();
    for piece in pieces(labels.shape(), &whole(labels.shape()), SLAB_LABELS) {
        if found == 0 {
            break;
        }
        monitor.check()?;
        let place = with_sample_type!(labels.dtype(), L => labels.with_box(&piece, |slab| {
            let holds = |value: f64| slab.fold(false, |is_held, &label: &L| is_held | (label.real() == value));
            ids[..found].iter().position(|&id| holds(id as f64))
        })?);
        found = place.unwrap_or(found);
    }
    Ok(ids.get(found).copied())
}
