//! The ids that the samples of a label array stand for, and which of them is the background.

use slic_kernels::samples::Kind;

use crate::values::regions::{LabelRule, RegionOptions};
use crate::{DType, Description};

#[derive(Clone, Copy, Debug)]
pub(crate) struct LabelIds {
    /// The type whose bits the kernels have for an id. It is `I64` for floats.
    kind: Kind,
    rule: LabelRule,
    /// The bits of the sample that is no label.
    pub nodata: Option<u64>,
}

impl LabelIds {
    pub fn new(dtype: DType, description: Option<&Description>, options: &RegionOptions) -> Self {
        let rule = options.label_rule(dtype, description);
        // A nodata value that shows where the labels start must be seen among the ids.
        let nodata = rule.nodata.filter(|&value| !rule.sought.iter().any(|&id| id as f64 == value));
        let kind = if dtype.kind().is_float() { Kind::I64 } else { dtype.kind() };
        Self { kind, rule, nodata: nodata.and_then(|value| dtype.bits_of(value)) }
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
        self.rule.background(|id| self.bits(id).is_some_and(&holds))
    }

    /// The same for one block of the labels, which leaves a background that depends on all of them among its rows.
    pub fn for_a_block(self) -> Self {
        let known = self.rule.otherwise.filter(|_| self.rule.sought.is_empty());
        Self { rule: LabelRule { sought: &[], otherwise: known, ..self.rule }, ..self }
    }
}
