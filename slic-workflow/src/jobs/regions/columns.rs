//! The columns of the table of regions.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use slic_host::regions::{FilterMeans, Intensities, PrincipalAxes};

use super::Regions;
use super::measure::{Found, Measured};
use super::placed::{PlacedRegions, PlacedValues, surface_name};
use crate::table::Line;

const STATISTIC_NAMES: [&str; 4] = ["mean", "std", "min", "max"];
const FILTER_NAMES: [&str; 3] = ["gaussian", "gradient", "laplacian"];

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
    let Found { shapes, surfaces, intensities, axes, histograms, filters, .. } = &measured.found;
    let mut columns = vec![Column::reals("area", shapes.areas())];
    columns.extend(numbered("centroid", shapes.centroids(), Values::Reals));
    columns.extend(numbered("bbox", shapes.bounding_boxes(), Values::Indices));
    for (source, intensities) in sources.iter().zip([intensities].into_iter().chain(&measured.features)) {
        columns.extend(reals(statistics(source, intensities)));
    }
    if let Some(axes) = axes {
        columns.extend(principal_axes(axes));
    }
    if let Some(histograms) = histograms {
        columns.extend(reals(bins(histograms)));
    }
    if let Some((means, scales)) = filters {
        columns.extend(reals(filter_means(&sources[0], means, scales)));
    }
    if let Some(means) = &measured.neighbour_means {
        for (column, (name, _)) in of_images(&measured.found, &measured.features, sources).into_iter().enumerate() {
            columns.push(Column::reals(format!("neighbour_{name}"), means.column(column)));
        }
    }
    if let Some(smoothed) = &measured.smoothed {
        for (column, name) in smoothed.names.iter().enumerate() {
            columns.push(Column::reals(format!("smoothed-{name}"), smoothed.probabilities.column(column)));
        }
        columns.push(Column { name: "class".to_owned(), values: Values::Indices(smoothed.classes.view()) });
        columns.push(Column::reals("confidence", smoothed.confidence.view()));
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

/// Columns of real numbers, with their names.
type Named<'a> = Vec<(String, ArrayView1<'a, f64>)>;

fn reals(named: Named<'_>) -> impl Iterator<Item = Column<'_>> {
    named.into_iter().map(|(name, values)| Column::reals(name, values))
}

/// The columns that are measured in the input and the features.
fn of_images<'a>(found: &'a Found, features: &'a [Intensities], sources: &[Source<'_>]) -> Named<'a> {
    let mut columns = Vec::new();
    for (source, intensities) in sources.iter().zip([&found.intensities].into_iter().chain(features)) {
        columns.extend(statistics(source, intensities));
    }
    columns.extend(found.histograms.iter().flat_map(bins));
    columns.extend(found.filters.iter().flat_map(|(means, scales)| filter_means(&sources[0], means, scales)));
    columns
}

/// How many of those a request will have.
pub(super) fn count_of_images(request: &Regions, input_channels: usize, feature_channels: usize) -> usize {
    let filters = FILTER_NAMES.len() * request.scales.as_ref().map_or(0, Vec::len);
    STATISTIC_NAMES.len() * (input_channels + feature_channels)
        + filters * input_channels
        + request.hog_bins.unwrap_or(0)
}

/// Their values, with a row for each region.
pub(super) fn table_of_images(found: &Found, features: &[Intensities]) -> Array2<f64> {
    let unnamed = |image: &Intensities| Source { name: "", channels: Some(vec![String::new(); image.mean().ncols()]) };
    let sources: Vec<_> = [&found.intensities].into_iter().chain(features).map(unnamed).collect();
    let columns = of_images(found, features, &sources);
    Array2::from_shape_fn((found.intensities.mean().nrows(), columns.len()), |(row, column)| columns[column].1[row])
}

fn bins(histograms: &Array2<f64>) -> Named<'_> {
    histograms.columns().into_iter().enumerate().map(|(bin, values)| (format!("hog-{bin}"), values)).collect()
}

/// One measure of a source, which has a column for each channel.
fn of_channels<'a>(source: &Source<'_>, measure: &str, values: ArrayView2<'a, f64>) -> Named<'a> {
    let name = format!("{}_{measure}", source.name);
    let column = |index| values.index_axis_move(Axis(1), index);
    match &source.channels {
        Some(ends) => ends.iter().enumerate().map(|(index, end)| (format!("{name}-{end}"), column(index))).collect(),
        None => vec![(name, column(0))],
    }
}

fn statistics<'a>(source: &Source<'_>, intensities: &'a Intensities) -> Named<'a> {
    let all = [intensities.mean(), intensities.std(), intensities.min(), intensities.max()];
    STATISTIC_NAMES.into_iter().zip(all).flat_map(|(name, values)| of_channels(source, name, values)).collect()
}

fn filter_means<'a>(source: &Source<'_>, means: &'a FilterMeans, scales: &[f64]) -> Named<'a> {
    let mut columns = Vec::new();
    for (filter, values) in FILTER_NAMES.into_iter().zip([means.gaussian(), means.gradient(), means.laplacian()]) {
        for (index, scale) in scales.iter().enumerate() {
            columns.extend(of_channels(source, &format!("{filter}_{scale}"), values.index_axis_move(Axis(1), index)));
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
