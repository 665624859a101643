//! The course of the job: choose the plane, read the table, and stream the plane's regions to the file.

use std::io;
use std::ops::Range;

use slic_host::regions::{Outline, OutlineSink};
use slic_host::{DType, Engine, Input, Message, SlabSource};
use slic_io::{Commit, Coordinates, OutlineWriter, Properties};

use super::{ChosenPlane, Outlines, OutlinesReport};
use crate::error::{Context, Result};
use crate::image::{ImageFile, notes_on_a_companion};
use crate::labels::{Record, background_taken, check_rank, open_labels, reading_of_labels};
use crate::monitor::Monitor;
use crate::outputs::{guard, unless_changed};
use crate::report::peak_resident;
use crate::session::Workbench;
use crate::table::{Columns, Outcome, Table};

/// The share of the work that one pass over the labels is taken for, and that of writing all the regions.
const READING_SHARE: f64 = 0.15;
const WRITING_SHARE: f64 = 0.55;

pub(super) fn outlines(request: &Outlines, bench: &mut Workbench<'_, '_>) -> Result<OutlinesReport> {
    let labels = open_labels(&request.labels, bench.resources.scratch_dir.as_ref())?;
    check_rank(&labels)?;
    let record = Record::of(&labels.image);
    let chosen = ChosenPlane::new(labels.image.grid(), record.frames, request.frame.as_ref(), request.slice.as_ref());
    let chosen = chosen.context(labels.path.display())?;
    let watch = guard([&labels], request.table.as_deref(), [&request.output])?;
    let table = read_table(request, &chosen, bench)?;

    let budget = bench.budget;
    let monitor = bench.monitor;
    let mut own_engine = None;
    let engine = bench.engine_for_the_host(&mut own_engine)?;
    let shares = budget.shares(None, engine.device());
    engine.set_memory_beside(table.as_ref().map_or(0, |table| table.bytes) + shares.driver);
    let mut labels = labels.cropped(&chosen.ranges)?;
    labels.set_decoding(shares.decoding);

    let job = Job { request, chosen: &chosen, table: table.as_ref(), monitor };
    let mut commit = Commit::new();
    let report = unless_changed(&watch, job.write(labels, engine, &mut commit))?;
    monitor.commit(commit)?;
    Ok(report)
}

fn read_table(request: &Outlines, chosen: &ChosenPlane, bench: &Workbench<'_, '_>) -> Result<Option<Columns>> {
    let Some(path) = &request.table else { return Ok(None) };
    match Table::open(path, None)?.read_all(chosen.frame, request.decimal, bench.budget.bytes, bench.monitor)? {
        Outcome::Rows(columns) => Ok(Some(columns)),
        Outcome::TooLarge(bytes) => Err(bench.budget.refusal(bytes)),
    }
}

struct Job<'a> {
    request: &'a Outlines,
    chosen: &'a ChosenPlane,
    table: Option<&'a Columns>,
    monitor: &'a Monitor<'a>,
}

impl Job<'_> {
    /// `labels` have been narrowed to the plane.
    fn write(&self, labels: ImageFile, engine: &mut Engine, commit: &mut Commit) -> Result<OutlinesReport> {
        let Self { request, chosen, monitor, .. } = *self;
        let notes = notes_on_a_companion(&labels);
        let (options, description) = reading_of_labels(&labels, request.background);

        let shape = chosen.axes.map(|axis| labels.shape()[axis]);
        let mut source = monitor.watch(Box::new(PlaneSource { labels, axes: chosen.axes, shape }), READING_SHARE);
        let input = Input::from_source(&mut source).described(description);
        let mut regions = engine.regions_by_slabs(input, &options, &[]).context(request.labels.display())?;

        let properties = self.table.map(|table| table as &dyn Properties);
        let writer = OutlineWriter::create(&request.output, chosen.plane.clone(), &regions.ids(), properties)?;
        let mut sink = CountingSink { writer, monitor, regions: regions.len(), polygons: 0, vertices: 0 };
        regions.outlines_into(request.simplify.unwrap_or(0.0), &mut sink)?;
        sink.writer.finish_with(commit)?;

        let is_in_pixels =
            matches!(chosen.plane.coordinates(), Coordinates::Pixels | Coordinates::PixelsOfUnrectifiedMap);
        Ok(OutlinesReport {
            output: request.output.display().to_string(),
            regions: regions.len(),
            polygons: sink.polygons,
            vertices: sink.vertices,
            coordinates: if is_in_pixels { "pixels" } else { "map" },
            crs: chosen.plane.system().map(ToString::to_string),
            background: background_taken(&options, &regions),
            notes,
            warnings: chosen.warning().into_iter().chain(self.lack_of_rows(regions.ids().view())).collect(),
            peak_host_bytes: peak_resident(),
        })
    }

    /// Regions that have no row may mean that the table is for other labels.
    fn lack_of_rows<'i>(&self, ids: impl IntoIterator<Item = &'i u64>) -> Option<Message> {
        let table = self.table?;
        let mut without_row = ids.into_iter().filter(|&&id| !table.has_row(id));
        let first = without_row.next()?;
        let path = self.request.table.as_ref()?.display();
        let count = 1 + without_row.count();
        Some(
            format!("{path}: it has no row for label {first}, whose properties are empty; regions like it: {count}")
                .into(),
        )
    }
}

/// Labels that have been narrowed to a plane, without their other axes.
struct PlaneSource {
    labels: ImageFile,
    axes: [usize; 2],
    shape: [usize; 2],
}

impl SlabSource for PlaneSource {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.labels.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.labels.read(self.axes[axis], range, out)
    }

    fn working_memory(&self) -> u64 {
        self.labels.working_memory()
    }
}

/// Counts what is written, and tells the monitor.
struct CountingSink<'a> {
    writer: OutlineWriter<'a>,
    monitor: &'a Monitor<'a>,
    regions: usize,
    polygons: u64,
    vertices: u64,
}

impl OutlineSink for CountingSink<'_> {
    fn write(&mut self, outlines: Vec<Outline>) -> io::Result<()> {
        self.monitor.advance(WRITING_SHARE * outlines.len() as f64 / self.regions as f64)?;
        for outline in &outlines {
            self.polygons += outline.polygons().count() as u64;
            self.vertices += outline.vertex_count() as u64;
        }
        self.writer.write(outlines)
    }

    fn working_memory(&self, vertices: usize) -> u64 {
        self.writer.working_memory(vertices)
    }
}
