//! Which labels are no region.

use super::{Background, RegionOptions};
use crate::{DType, Description, Nodata};

/// What lies outside a mask in labels that start at 0, in a signed type and in `u32`.
const BEFORE_ZERO: &[i128] = &[-1, u32::MAX as i128];

/// Which samples of some labels belong to no region, for a program that reads them without the engine. It comes from
/// [`RegionOptions::label_rule`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LabelRule {
    /// The first of these ids that the labels hold is the background.
    pub sought: &'static [i128],
    /// The background of labels that hold none of those.
    pub otherwise: Option<i128>,
    /// The value of the samples that have no label. NaN has none either.
    pub nodata: Option<f64>,
}

impl RegionOptions {
    /// The rule for labels of this type that say this of themselves.
    pub fn label_rule(&self, dtype: DType, description: Option<&Description>) -> LabelRule {
        let start_label = description.and_then(|description| Some(description.labelling?.start_label));
        let (sought, otherwise): (&[i128], _) = match (self.background, start_label) {
            (Some(Background::None), _) => (&[], None),
            (Some(Background::Id(-1)), _) if dtype == DType::U32 => (&[], Some(u32::MAX.into())),
            (Some(Background::Id(id)), _) => (&[], Some(id)),
            (None, Some(0)) => (BEFORE_ZERO, None),
            (None, Some(first)) => (&[], Some(i128::from(first) - 1)),
            (None, None) => (BEFORE_ZERO, Some(0)),
        };
        let keeps_all = self.nodata == Some(Nodata::None) || self.background == Some(Background::None);
        let nodata = description.and_then(|description| description.nodata).filter(|_| !keeps_all);
        LabelRule { sought, otherwise, nodata }
    }
}

impl LabelRule {
    /// The background of labels that hold the ids for which `holds` is true.
    pub fn background(self, holds: impl Fn(i128) -> bool) -> Option<i128> {
        self.sought.iter().copied().find(|&id| holds(id)).or(self.otherwise)
    }
}
