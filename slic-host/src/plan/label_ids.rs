//! The ids that the samples of a label array stand for, and which of them is the background.

use slic_kernels::samples::Kind;

use crate::values::regions::{Background, RegionOptions};
use crate::{DType, Description, Nodata};

/// What lies outside a mask in labels that start at 0, in a signed type and in `u32`.
const BEFORE_ZERO: [i128; 2] = [-1, u32::MAX as i128];

#[derive(Clone, Copy, Debug)]
enum Rule {
    Known(Option<i128>),
    /// One of [`BEFORE_ZERO`] if the labels hold it, or else this.
    BeforeZeroOr(Option<i128>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LabelIds {
    /// The type whose bits the kernels have for an id. It is `I64` for floats.
    kind: Kind,
    background: Rule,
    /// The bits of the sample that is no label.
    pub nodata: Option<u64>,
}

impl LabelIds {
    pub fn new(dtype: DType, description: Option<&Description>, options: &RegionOptions) -> Self {
        let start_label = description.and_then(|description| Some(description.labelling?.start_label));
        let background = match (options.background, start_label) {
            (Some(Background::None), _) => Rule::Known(None),
            (Some(Background::Id(-1)), _) if dtype == DType::U32 => Rule::Known(Some(u32::MAX.into())),
            (Some(Background::Id(id)), _) => Rule::Known(Some(id)),
            (None, Some(0)) => Rule::BeforeZeroOr(None),
            (None, Some(first)) => Rule::Known(Some(i128::from(first) - 1)),
            (None, None) => Rule::BeforeZeroOr(Some(0)),
        };
        let mut nodata = description.and_then(|description| description.nodata);
        // A nodata value that shows where the labels start must be seen among the ids.
        let shows_the_start = |value: f64| BEFORE_ZERO.iter().any(|&id| id as f64 == value);
        let is_sought = matches!(background, Rule::BeforeZeroOr(_)) && nodata.is_some_and(shows_the_start);
        if is_sought || options.nodata == Some(Nodata::None) || options.background == Some(Background::None) {
            nodata = None;
        }
        let kind = if dtype.kind().is_float() { Kind::I64 } else { dtype.kind() };
        Self { kind, background, nodata: nodata.and_then(|value| dtype.bits_of(value)) }
    }

    /// The id that a label's bits stand for.
    pub fn id(self, label: u64) -> i128 {
        i128::from(self.kind.key(label)) - i128::from(self.kind.key(0))
    }

    /// The bits of an id, if the labels' type has it.
    pub fn bits(self, id: i128) -> Option<u64> {
        let bits = id as u64 & u64::MAX >> (64 - self.kind.bits());
        (self.id(bits) == id).then_some(bits)
    }

    /// The background of labels that hold the bits for which `holds` is true.
    pub fn background(self, holds: impl Fn(u64) -> bool) -> Option<i128> {
        match self.background {
            Rule::Known(id) => id,
            Rule::BeforeZeroOr(otherwise) => {
                BEFORE_ZERO.into_iter().find(|&id| self.bits(id).is_some_and(&holds)).or(otherwise)
            }
        }
    }

    /// The same for one block of the labels, which leaves a background that depends on all of them among its rows.
    pub fn for_a_block(self) -> Self {
        let known = if let Rule::Known(id) = self.background { id } else { None };
        Self { background: Rule::Known(known), ..self }
    }
}
