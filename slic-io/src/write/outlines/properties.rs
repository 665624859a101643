//! What a feature says beside its label.

use std::borrow::Cow;

use slic_host::regions::Outline;

/// The type of a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldKind {
    /// True or false.
    Flag,
    /// Whole numbers that fit an `i64`.
    Whole,
    /// Whole numbers that fit a `u64`.
    Unsigned,
    /// Any numbers.
    Real,
    /// Text.
    Text,
}

/// A property that every feature of a file may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name, which no other has.
    pub name: String,
    /// The type of its values.
    pub kind: FieldKind,
}

/// One feature's value of a field, which is of that field's kind.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Property<'a> {
    /// It has none.
    Missing,
    /// True or false.
    Flag(bool),
    /// A whole number, signed or unsigned.
    Whole(i128),
    /// A number. GeoJSON has `null` for one that is not finite.
    Real(f64),
    /// Text.
    Text(Cow<'a, str>),
}

/// The properties that an [`OutlineWriter`](super::OutlineWriter) gives its features after `label`.
pub trait Properties: Sync {
    /// Their names and types.
    fn fields(&self) -> &[Field];

    /// Adds a region's value of each field.
    fn add_values<'a>(&'a self, outline: &Outline, values: &mut Vec<Property<'a>>);

    /// The most bytes of text in one feature's values, for the writer's estimate of its memory.
    fn most_text_bytes(&self) -> usize {
        0
    }
}
