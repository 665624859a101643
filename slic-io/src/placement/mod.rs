//! Where an image lies in the world. Each format says that in its own terms, which are kept as they are, so that an
//! output of the same format lies exactly where its input does.

mod cell;
mod map;
mod scanner;

pub(crate) use cell::Cell;
pub(crate) use map::Map;
pub(crate) use scanner::Scanner;

/// Where an image lies: a GeoTIFF's map coordinates, a NIfTI's affine or an MRC file's cell. It comes from
/// [`Image::placement`](crate::Image::placement) and goes to [`WriteOptions::placement`](crate::WriteOptions::placement).
#[derive(Clone, Debug, PartialEq)]
pub struct Placement(pub(crate) Box<Terms>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Terms {
    Map(Map),
    Scanner(Scanner),
    Cell(Cell),
}

impl From<Terms> for Placement {
    fn from(terms: Terms) -> Self {
        Self(Box::new(terms))
    }
}
