//! The table and the edges as text. Every number reads back with the same bits.

use std::fmt;
use std::io::{self, Write};

use ndarray::{ArrayView1, ArrayView2, Axis};
use slic_host::regions::Adjacency;

use super::measure::Found;

/// A whole number has no point, and a very large or small one has an exponent.
struct Number(f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value) = *self;
        if value.fract() == 0.0 && value.abs() < 1e16 { write!(f, "{value}") } else { write!(f, "{value:?}") }
    }
}

type Column<'a> = (String, ArrayView1<'a, f64>);

/// Columns named `name-0`, `name-1` and so on.
fn numbered<'a>(name: &str, values: ArrayView2<'a, f64>) -> Vec<Column<'a>> {
    (0..values.ncols()).map(|column| (format!("{name}-{column}"), values.index_axis_move(Axis(1), column))).collect()
}

pub fn write_table(file: &mut impl Write, ids: ArrayView1<'_, u64>, found: &Found, channels: bool) -> io::Result<()> {
    let Found { shapes, intensities, axes, histograms, .. } = found;
    let boxes = shapes.bounding_boxes().mapv(f64::from);
    let mut columns = vec![("area".to_owned(), shapes.areas())];
    columns.extend(numbered("centroid", shapes.centroids()));
    columns.extend(numbered("bbox", boxes.view()));
    for (name, values) in [
        ("intensity_mean", intensities.mean()),
        ("intensity_std", intensities.std()),
        ("intensity_min", intensities.min()),
        ("intensity_max", intensities.max()),
    ] {
        let named = numbered(name, values).into_iter();
        columns.extend(named.map(|(numbered, values)| (if channels { numbered } else { name.to_owned() }, values)));
    }
    if let Some(axes) = axes {
        let (lengths, count) = (axes.lengths(), axes.lengths().ncols());
        let names: &[_] = if count == 2 { &["major", "minor"] } else { &["major", "middle", "minor"] };
        for (axis, name) in names.iter().enumerate() {
            columns.push((format!("axis_{name}_length"), lengths.index_axis_move(Axis(1), axis)));
            columns.extend(numbered(&format!("axis_{name}"), axes.directions().index_axis_move(Axis(1), axis)));
        }
    }
    columns.extend(histograms.iter().flat_map(|histograms| numbered("hog", histograms.view())));

    write!(file, "label")?;
    columns.iter().try_for_each(|(name, _)| write!(file, ",{name}"))?;
    for (row, id) in ids.iter().enumerate() {
        write!(file, "\n{id}")?;
        columns.iter().try_for_each(|(_, values)| write!(file, ",{}", Number(values[row])))?;
    }
    writeln!(file)
}

pub fn write_edges(file: &mut impl Write, ids: ArrayView1<'_, u64>, graph: &Adjacency) -> io::Result<()> {
    writeln!(file, "a,b,contact")?;
    graph.edges().outer_iter().zip(graph.contacts()).try_for_each(|(edge, &contact)| {
        writeln!(file, "{},{},{}", ids[edge[0] as usize], ids[edge[1] as usize], Number(contact))
    })
}
