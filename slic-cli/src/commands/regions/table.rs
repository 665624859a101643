//! The columns of the table and of the edges.

use anyhow::Result;
use ndarray::{ArrayView1, ArrayView2, Axis};
use slic_host::regions::{Adjacency, Intensities};

use super::measure::Found;
use crate::table::{Number, TableFile};

/// The intensities of the input or of a feature.
pub struct Measured<'a> {
    /// What the names of its columns start with.
    pub name: &'a str,
    pub intensities: &'a Intensities,
    pub has_channels: bool,
}

type Column<'a> = (String, ArrayView1<'a, f64>);

/// Columns named `name-0`, `name-1` and so on.
fn numbered<'a>(name: &str, values: ArrayView2<'a, f64>) -> Vec<Column<'a>> {
    (0..values.ncols()).map(|column| (format!("{name}-{column}"), values.index_axis_move(Axis(1), column))).collect()
}

fn statistics<'a>(&Measured { name, intensities, has_channels }: &Measured<'a>) -> Vec<Column<'a>> {
    let values = [intensities.mean(), intensities.std(), intensities.min(), intensities.max()];
    let columns = |(statistic, values): (_, ArrayView2<'a, f64>)| match format!("{name}_{statistic}") {
        name if has_channels => numbered(&name, values),
        name => vec![(name, values.index_axis_move(Axis(1), 0))],
    };
    ["mean", "std", "min", "max"].into_iter().zip(values).flat_map(columns).collect()
}

pub fn write_table(
    file: &mut TableFile,
    ids: ArrayView1<'_, u64>,
    found: &Found,
    images: &[Measured<'_>],
) -> Result<()> {
    let Found { shapes, axes, histograms, .. } = found;
    let boxes = shapes.bounding_boxes().mapv(f64::from);
    let mut columns = vec![("area".to_owned(), shapes.areas())];
    columns.extend(numbered("centroid", shapes.centroids()));
    columns.extend(numbered("bbox", boxes.view()));
    columns.extend(images.iter().flat_map(statistics).map(|(name, values)| (name, values.reborrow())));
    if let Some(axes) = axes {
        let (lengths, count) = (axes.lengths(), axes.lengths().ncols());
        let names: &[_] = if count == 2 { &["major", "minor"] } else { &["major", "middle", "minor"] };
        for (axis, name) in names.iter().enumerate() {
            columns.push((format!("axis_{name}_length"), lengths.index_axis_move(Axis(1), axis)));
            columns.extend(numbered(&format!("axis_{name}"), axes.directions().index_axis_move(Axis(1), axis)));
        }
    }
    columns.extend(histograms.iter().flat_map(|histograms| numbered("hog", histograms.view())));

    file.header(["label"].into_iter().chain(columns.iter().map(|(name, _)| name.as_str())))?;
    ids.iter().enumerate().try_for_each(|(row, id)| {
        file.cell(id)?;
        columns.iter().try_for_each(|(_, values)| file.cell(Number(values[row])))?;
        file.end_row()
    })
}

pub fn write_edges(file: &mut TableFile, ids: ArrayView1<'_, u64>, graph: &Adjacency) -> Result<()> {
    file.header(["a", "b", "contact"])?;
    graph.edges().outer_iter().zip(graph.contacts()).try_for_each(|(edge, &contact)| {
        edge.iter().try_for_each(|&row| file.cell(ids[row as usize]))?;
        file.cell(Number(contact))?;
        file.end_row()
    })
}
