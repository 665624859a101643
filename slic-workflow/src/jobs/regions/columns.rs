//! The columns of the table of regions.

use ndarray::{ArrayView1, ArrayView2, Axis};
use slic_host::regions::{Intensities, PrincipalAxes};

use super::measure::{Found, Measured};
use super::placed::{PlacedRegions, PlacedValues, surface_name};
use crate::table::Line;

/// The input or a feature, as the names of its columns show it.
pub(super) struct Source<'a> {
    pub name: &'a str,
    /// What the columns of each channel end in, if it has an axis of channels.
    pub channels: Option<Vec<String>>,
}

pub(super) struct Column<'a> {
    pub name: String,
    values: Values<'a>,
}

enum Values<'a> {
    Reals(ArrayView1<'a, f64>),
    Indices(ArrayView1<'a, u32>),
    Wholes(ArrayView1<'a, i64>),
    Computed(PlacedValues<'a>),
}

impl<'a> Column<'a> {
    pub fn reals(name: impl Into<String>, values: ArrayView1<'a, f64>) -> Self {
        Self { name: name.into(), values: Values::Reals(values) }
    }

    #[inline]
    pub fn write(&self, row: usize, line: &mut Line) {
        match &self.values {
            Values::Reals(values) => line.real(values[row]),
            Values::Indices(values) => line.whole(values[row]),
            Values::Wholes(values) => line.whole(values[row]),
            Values::Computed(value_of) => line.real(value_of(row)),
        }
    }
}

/// All but `label`. `sources` are the input and then the features.
pub(super) fn columns<'a>(
    measured: &'a Measured,
    sources: &[Source<'_>],
    placed: Option<&'a PlacedRegions>,
) -> Vec<Column<'a>> {
    let Found { shapes, surfaces, intensities, axes, histograms, .. } = &measured.found;
    let mut columns = vec![Column::reals("area", shapes.areas())];
    columns.extend(numbered("centroid", shapes.centroids(), Values::Reals));
    columns.extend(numbered("bbox", shapes.bounding_boxes(), Values::Indices));
    for (source, intensities) in sources.iter().zip([intensities].into_iter().chain(&measured.features)) {
        columns.extend(statistics(source, intensities));
    }
    if let Some(axes) = axes {
        columns.extend(principal_axes(axes));
    }
    if let Some(histograms) = histograms {
        columns.extend(numbered("hog", histograms.view(), Values::Reals));
    }
    if let Some(majority) = &measured.majority {
        columns.push(Column { name: "majority".to_owned(), values: Values::Wholes(majority.values()) });
        columns.push(Column::reals("majority_share", majority.shares()));
    }
    if let Some(surfaces) = surfaces {
        columns.push(Column::reals(surface_name(surfaces.faces().ncols()), surfaces.areas()));
    }
    if let Some(placed) = placed {
        let faces = surfaces.as_ref().map(|surfaces| surfaces.faces());
        let in_place = placed.columns(&measured.frame_offsets, shapes.sizes(), shapes.centroids(), faces);
        columns.extend(in_place.into_iter().map(|(name, values)| Column { name, values: Values::Computed(values) }));
    }
    columns
}

/// Columns named `name-0`, `name-1` and so on.
fn numbered<'a, A>(name: &str, all: ArrayView2<'a, A>, kind: fn(ArrayView1<'a, A>) -> Values<'a>) -> Vec<Column<'a>> {
    let column = |index| Column { name: format!("{name}-{index}"), values: kind(all.index_axis_move(Axis(1), index)) };
    (0..all.ncols()).map(column).collect()
}

fn statistics<'a>(source: &Source<'_>, intensities: &'a Intensities) -> Vec<Column<'a>> {
    let all = [intensities.mean(), intensities.std(), intensities.min(), intensities.max()];
    let mut columns = Vec::new();
    for (statistic, values) in ["mean", "std", "min", "max"].into_iter().zip(all) {
        let name = format!("{}_{statistic}", source.name);
        if let Some(channels) = &source.channels {
            for (index, channel) in channels.iter().enumerate() {
                columns.push(Column::reals(format!("{name}-{channel}"), values.index_axis_move(Axis(1), index)));
            }
        } else {
            columns.push(Column::reals(name, values.index_axis_move(Axis(1), 0)));
        }
    }
    columns
}

fn principal_axes(axes: &PrincipalAxes) -> Vec<Column<'_>> {
    let names: &[_] = if axes.lengths().ncols() == 2 { &["major", "minor"] } else { &["major", "middle", "minor"] };
    let mut columns = Vec::new();
    for (axis, name) in names.iter().enumerate() {
        columns.push(Column::reals(format!("axis_{name}_length"), axes.lengths().index_axis_move(Axis(1), axis)));
        let directions = axes.directions().index_axis_move(Axis(1), axis);
        columns.extend(numbered(&format!("axis_{name}"), directions, Values::Reals));
    }
    columns
}
