//! The values that options take.

use serde::{Deserialize, Serialize};

use crate::LengthUnit;

/// Which arithmetic is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Single precision and integer sums. The labels are the same on every device, and nearly always scikit-image's.
    #[default]
    Fast,
    /// scikit-image 0.26's arithmetic and quirks, for labels that equal its own.
    Exact,
}

/// Which segment a stray fragment joins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Merge {
    /// scikit-image's rule: a piece below the minimum size joins the last neighbour that its search saw.
    #[default]
    Skimage,
    /// Each cluster keeps its largest piece. The other fragments join, round by round, the touching segment whose
    /// mean colour is nearest. The size factors play no part.
    Similar,
}

/// The intensities that are scaled to 0 and 1. Those outside are clipped.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum IntensityRange {
    /// The job chooses, as it does when no range is given.
    #[default]
    Auto,
    /// The least and greatest sample, as in scikit-image.
    MinMax,
    /// No scaling, so compactness is in the samples' own unit. For Lab, white is the integer type's maximum, or 1.
    Unscaled,
    /// These two values.
    Values(f64, f64),
    /// These two percentiles of the samples, from 0 to 100, interpolated as `numpy.percentile` does.
    Percentiles(f64, f64),
}

/// One value for all spatial axes, or one for each. It converts from a number or an array of numbers, whole or not, and from
/// a slice or a `Vec` of `f64`.
#[derive(Clone, Debug, PartialEq)]
pub struct PerAxis(pub Vec<f64>);

macro_rules! per_axis_from {
    ($($number:ty),*) => {$(
        impl From<$number> for PerAxis {
            fn from(value: $number) -> Self {
                Self::from([value])
            }
        }

        impl<const N: usize> From<[$number; N]> for PerAxis {
            fn from(values: [$number; N]) -> Self {
                Self(values.map(|value| value as f64).into())
            }
        }
    )*};
}

per_axis_from!(f64, i32, u32, usize);

impl From<&[f64]> for PerAxis {
    fn from(values: &[f64]) -> Self {
        Self(values.into())
    }
}

impl From<Vec<f64>> for PerAxis {
    fn from(values: Vec<f64>) -> Self {
        Self(values)
    }
}

/// How long a segment is. It converts from all that a [`PerAxis`] does, and from a length and its unit.
#[derive(Clone, Debug, PartialEq)]
pub struct SegmentSize {
    /// Along all spatial axes, or along each.
    pub lengths: PerAxis,
    /// `None` for voxels. A unit needs an input whose [`Description`](crate::Description) has a voxel size.
    pub unit: Option<LengthUnit>,
}

impl<T: Into<PerAxis>> From<T> for SegmentSize {
    fn from(voxels: T) -> Self {
        Self { lengths: voxels.into(), unit: None }
    }
}

impl<T: Into<PerAxis>> From<(T, LengthUnit)> for SegmentSize {
    fn from((lengths, unit): (T, LengthUnit)) -> Self {
        Self { lengths: lengths.into(), unit: Some(unit) }
    }
}

/// The distance between voxels. It converts from all that a [`PerAxis`] does.
#[derive(Clone, Debug, PartialEq)]
pub enum Spacing {
    /// Voxels are cubes, whatever the input's [`Description`](crate::Description) says.
    None,
    /// The voxel size in the input's description, which must have one.
    File,
    /// These distances.
    Lengths(PerAxis),
}

impl<T: Into<PerAxis>> From<T> for Spacing {
    fn from(lengths: T) -> Self {
        Self::Lengths(lengths.into())
    }
}

/// The value of a missing sample. It converts from an `f64` or an `i32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nodata {
    /// No sample is missing, whatever the input's [`Description`](crate::Description) says.
    None,
    /// This value, which may be NaN.
    Value(f64),
}

impl From<f64> for Nodata {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

impl From<i32> for Nodata {
    fn from(value: i32) -> Self {
        Self::Value(value.into())
    }
}

/// One of an array's axes, or none. It converts from an `isize`, an `Option<isize>` or a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AxisChoice {
    /// No axis.
    None,
    /// The axis with this number, counted from the end if negative.
    Index(isize),
    /// The axis with this name in the input's [`Description`](crate::Description), in any case. `t` and `time` also
    /// find its time axis, and `c` and `channel` its axis of channels.
    Name(String),
}

impl AxisChoice {
    pub(crate) fn of(axis: Option<usize>) -> Self {
        axis.map(usize::cast_signed).into()
    }
}

impl From<isize> for AxisChoice {
    fn from(index: isize) -> Self {
        Self::Index(index)
    }
}

impl From<Option<isize>> for AxisChoice {
    fn from(index: Option<isize>) -> Self {
        index.map_or(Self::None, Self::Index)
    }
}

impl From<&str> for AxisChoice {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

/// A box, as a start and an end along each axis. Either may be left out, or count from the axis's end if negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Crop(pub Vec<[Option<isize>; 2]>);

/// Which samples an input's description says are missing. Options hold this once they are completed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Missing {
    /// Whether the input has a description.
    pub is_described: bool,
    /// The described nodata value. A mask changes where the seeds go, so it makes one only if a sample has it.
    pub described: Option<f64>,
    /// Whether NaN is missing too, likewise.
    pub nan: bool,
    /// Whether a voxel is missing only where all its channels are.
    pub all_channels: bool,
    /// The mask's own nodata value. Where the mask has that or NaN, the voxel is outside.
    pub in_mask: Option<f64>,
}
