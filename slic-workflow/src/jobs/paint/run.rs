//! The course of a painting: read the table, choose the type, and stream the labels through it.

use slic_host::{DType, Device, Message, Remedy, SlabSource, message};
use slic_io::{Commit, ImageWriter, WriteOptions};

use super::lookup::{Frames, Lookup};
use super::types::{self, with_conversion};
use super::{Paint, PaintReport};
use crate::budget::Share;
use crate::error::{Context, Error, Result};
use crate::image::{ImageFile, LabelAxes, notes_on_a_companion, pieces, whole};
use crate::labels::{IdRule, OPTIONS_KEY, Record, SLAB_LABELS, check_rank, open_labels, result_options};
use crate::monitor::Monitor;
use crate::outputs::{guard, unless_changed};
use crate::report::peak_resident;
use crate::samples::with_sample_type;
use crate::session::Workbench;
use crate::table::{Outcome, ROW_BYTES, Row, Table, Value};
use crate::values::SampleType;

/// How many voxels are painted at once.
const PIECE: usize = 1 << 18;

pub(super) fn paint(request: &Paint, bench: &Workbench<'_, '_>) -> Result<PaintReport> {
    let mut labels = open_labels(&request.labels, bench.resources.scratch_dir.as_ref())?;
    check_rank(&labels)?;
    let watch = guard([&labels], Some(&request.table), [&request.output])?;
    let record = Record::of(&labels.image);
    let table = Table::open(&request.table, Some(&request.column))?;
    let row_axis = request.axis_of_rows(&labels, &record, &table)?;
    let frames = Frames::along(row_axis, labels.shape());
    labels.frame_axis = row_axis.or(record.frames);
    labels.set_decoding(Share::default());

    let options = result_options(labels.label_grid()).overwrite(request.overwrite);
    let options = options.attribute(OPTIONS_KEY, record.carried_on(labels.frame_axis).to_string());
    let frame_count = row_axis.map(|_| frames.count);
    let rows = match table.read(&request.column, frame_count, request.decimal, bench.budget.bytes, bench.monitor)? {
        Outcome::Rows(rows) => rows,
        Outcome::TooLarge(bytes) => {
            return Err(bench.budget.refusal(bytes + widest_memory(request, &labels, &options)?));
        }
    };
    let fill = request.fill.unwrap_or(Value::Whole(0));
    let dtype = request.sample_type(&rows, fill)?;
    let mut notes = notes_on_a_companion(&labels);
    let is_a_value = rows.iter().any(|row| row.value == fill) && !fill.real().is_nan();
    if is_a_value && request.fill.is_some() {
        notes.push(format!("a row has the fill's value, {fill}, so that is not recorded as the nodata value").into());
    }
    let options = options.nodata(Some(fill.real()).filter(|_| !is_a_value));

    let least = rows.len() as u64 * ROW_BYTES + least_memory(request, &labels, &options, dtype)?;
    if least > bench.budget.bytes {
        return Err(bench.budget.refusal(least));
    }
    let shares = bench.budget.shares(Some(least), Device::Cpu);
    labels.set_decoding(shares.decoding);
    let mut writer =
        options.memory_budget(shares.encoding.bytes).create_image(&request.output, labels.shape(), dtype)?;

    let lookup = Lookup::new(&rows, frames, IdRule::of(&mut labels, None, request.nodata, bench.monitor)?);
    let values = rows.iter().map(|row| row.value).chain([fill]);
    unless_changed(&watch, write(&mut labels, &lookup, values, dtype, &mut writer, bench.monitor))?;
    let mut commit = Commit::new();
    writer.finish_with(&mut commit)?;
    bench.monitor.commit(commit)?;
    Ok(PaintReport {
        output: request.output.display().to_string(),
        dtype: dtype.to_string(),
        regions: rows.len() - lookup.unused().count(),
        voxels_without_row: lookup.voxels_without_row(),
        notes,
        warnings: request.warnings(&rows, &lookup),
        peak_host_bytes: peak_resident(),
    })
}

/// The least memory that a painting of this type takes, but for the table.
fn least_memory(request: &Paint, labels: &ImageFile, options: &WriteOptions, dtype: DType) -> Result<u64> {
    let shape = labels.shape();
    let slab = pieces(shape, &whole(shape), SLAB_LABELS).next().unwrap_or_default();
    let slab_bytes = slab.iter().map(|range| range.len()).product::<usize>() * labels.dtype().size();
    let piece_bytes = PIECE * (size_of::<usize>() + dtype.size());
    let writer = options.clone().memory_budget(0).create_image(&request.output, shape, dtype)?;
    Ok((slab_bytes + piece_bytes) as u64 + labels.working_memory() + writer.working_memory())
}

/// As [`least_memory`], for the widest type that the request and the output's format allow.
fn widest_memory(request: &Paint, labels: &ImageFile, options: &WriteOptions) -> Result<u64> {
    let of_type = |dtype| least_memory(request, labels, options, dtype);
    match request.dtype {
        Some(SampleType(dtype)) => of_type(dtype),
        None => of_type(DType::F64).or_else(|_| of_type(DType::F32)).or_else(|_| of_type(DType::U16)),
    }
}

/// Writes the painting. `values` are those of the rows, and then the fill.
fn write(
    labels: &mut ImageFile,
    lookup: &Lookup,
    values: impl Iterator<Item = Value>,
    dtype: DType,
    writer: &mut ImageWriter,
    monitor: &Monitor<'_>,
) -> Result<()> {
    with_conversion!(dtype, convert => {
        let samples: Vec<_> = values.map(convert).collect();
        for_each_piece(labels, lookup, monitor, &mut |rows| {
            let piece: Vec<_> = rows.iter().map(|&row| samples[row]).collect();
            Ok(writer.write(&piece)?)
        })
    })
}

/// Calls `take` with the row of each voxel, in C order.
fn for_each_piece(
    labels: &mut ImageFile,
    lookup: &Lookup,
    monitor: &Monitor<'_>,
    take: &mut dyn FnMut(&[usize]) -> Result<()>,
) -> Result<()> {
    let path = labels.path.clone();
    let voxels: usize = labels.shape().iter().product();
    let mut rows = vec![0; PIECE.min(voxels)];
    let mut done = 0;
    for slab in pieces(labels.shape(), &whole(labels.shape()), SLAB_LABELS) {
        with_sample_type!(labels.dtype(), L => labels.with_box(&slab, |slab| -> Result<()> {
            for piece in slab.as_slice().expect("a slab that is read is in C order").chunks(PIECE) {
                let rows = &mut rows[..piece.len()];
                lookup.rows::<L>(done, piece, rows).context(path.display())?;
                take(rows)?;
                done += piece.len();
                monitor.reach(done as f64 / voxels as f64)?;
            }
            Ok(())
        })??);
    }
    Ok(())
}

impl Paint {
    /// The labels' axis of frames, if rows are for one frame each.
    fn axis_of_rows(&self, labels: &ImageFile, record: &Record, table: &Table<'_>) -> Result<Option<usize>> {
        let axes = LabelAxes::of(labels);
        let name = self.table.display();
        if let Some(asked) = &self.frames {
            let axis = labels.find_frames(asked)?;
            if axis.is_some() && !table.has_frames() {
                let needs = " needs a column `frame`, and there is none";
                return Err(Error::input(message!(format!("{name}: "), Remedy::option("frames"), needs)));
            }
            return Ok(axis);
        }
        if !table.has_frames() || axes.shape.len() < 3 {
            return Ok(None);
        }
        match record.frames.or(axes.time()).or((axes.shape.len() > 3).then_some(0)) {
            Some(axis) => Ok(Some(axis)),
            None => {
                let cause = format!("{name} has a column `frame`, so give its axis, as in ");
                Err(axes.wrong(message!(cause, Remedy::set("frames", 0), ", or none")))
            }
        }
    }

    fn sample_type(&self, rows: &[Row], fill: Value) -> Result<DType> {
        let Some(SampleType(dtype)) = self.dtype else {
            return Ok(types::narrowest(rows.iter().map(|row| row.value).chain([fill])));
        };
        let cannot_hold = message!(Remedy::set("dtype", dtype), " cannot hold ");
        if !types::holds(dtype, fill) {
            return Err(Error::option(message!(cannot_hold, Remedy::set("fill", fill))));
        }
        if let Some(Row { line, value, .. }) = rows.iter().find(|row| !types::holds(dtype, row.value)) {
            let place = format!("{}: line {line}: ", self.table.display());
            return Err(Error::input(message!(place, cannot_hold, value.to_string())));
        }
        Ok(dtype)
    }

    /// What the table and the labels do not share may mean that they do not belong together.
    fn warnings(&self, rows: &[Row], lookup: &Lookup) -> Vec<Message> {
        let table = self.table.display();
        let mut warnings = Vec::new();
        let voxels = lookup.voxels_without_row();
        if voxels > 0 && self.fill.is_none() {
            let which = format!("{table}: {voxels} voxels, such as those of label {}", lookup.lowest_without_row());
            warnings.push(message!(which, ", have no value and get 0; see ", Remedy::option("fill")));
        }
        if let Some(first) = lookup.unused().next() {
            let Row { label, line, .. } = &rows[first];
            let which = format!("{table}: line {line}: {} has no label {label}", self.labels.display());
            warnings.push(format!("{which}; rows like this one: {}", lookup.unused().count()).into());
        }
        warnings
    }
}
