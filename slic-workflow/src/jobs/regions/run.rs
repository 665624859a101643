//! The loop over the inputs. No output takes its name until all have been measured.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use slic_host::{Remedy, SlabSource, message};
use slic_io::{Claims, Commit, ImageWriter, Watch};

use super::mean_image::MeanImage;
use super::measure::{Measured, measure};
use super::smoothing::Probabilities;
use super::subject::Subject;
use super::tables::{Part, Tables};
use super::{Regions, RegionsReport, timing};
use crate::error::{Error, Result};
use crate::outputs::{Destination, check_distinct_stems, claim, names_a_folder, unless_changed};
use crate::report::{device_name, peak_resident};
use crate::session::Workbench;

/// What is kept for each input until the end: its report, and each output's place in the commit.
const BYTES_PER_REPORT: u64 = 1 << 10;
const BYTES_PER_OUTPUT: u64 = 1 << 10;

/// Where each kind of result goes.
struct Destinations<'a> {
    table: Destination<'a>,
    edges: Option<Destination<'a>>,
    offsets: Option<Destination<'a>>,
    mean_image: Option<Destination<'a>>,
}

impl<'a> Destinations<'a> {
    fn of(request: &'a Regions) -> Result<Self> {
        let to = |path: &'a PathBuf, extension| match names_a_folder(path) {
            true => Destination::Folder(path, extension),
            false => Destination::File(path),
        };
        let mean_image = request.mean_image.as_ref().map(|path| to(path, "npy"));
        if let Some(Destination::File(path)) = mean_image.filter(|_| request.inputs.len() > 1) {
            let takes = format!(" takes a folder, such as {}/", path.with_extension("").display());
            return Err(Error::option(message!("with several inputs ", Remedy::option("mean_image"), takes)));
        }
        Ok(Self {
            table: to(&request.output, "csv"),
            edges: request.edges.as_ref().map(|path| to(path, "edges.csv")),
            offsets: request.offsets.as_ref().map(|path| to(path, "offsets.csv")),
            mean_image,
        })
    }

    fn all(&self) -> impl Iterator<Item = Destination<'a>> {
        [Some(self.table), self.edges, self.offsets, self.mean_image].into_iter().flatten()
    }

    /// Every file that is written for these inputs.
    fn files(&self, inputs: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
        self.all().flat_map(move |destination| {
            let count = if matches!(destination, Destination::File(_)) { 1 } else { inputs.len() };
            inputs[..count].iter().map(move |input| destination.file_for(input))
        })
    }
}

pub(super) fn regions(request: &Regions, bench: &mut Workbench<'_, '_>) -> Result<Vec<RegionsReport>> {
    let inputs = &request.inputs;
    check_distinct_stems(inputs)?;
    let destinations = Destinations::of(request)?;
    let open = |input| Subject::open(request, input, bench.resources.scratch_dir.as_ref());

    // A fault in the last header should not wait for all the work before it.
    let mut claims = Claims::new();
    if let Some(table) = &request.probabilities {
        claims.read_path(table);
    }
    let mut first = None;
    let mut placed_names = HashSet::new();
    for input in inputs {
        bench.monitor.check()?;
        let subject = open(input)?;
        subject.files().for_each(|file| claims.read(&file.image));
        placed_names.insert(subject.placed().map(|placed| placed.names(request.perimeter)));
        first.get_or_insert(subject);
    }
    destinations.files(inputs).try_for_each(|output| claim(&mut claims, &output))?;
    drop(claims);
    destinations.all().try_for_each(Destination::prepare)?;

    let outputs = destinations.files(inputs).count() as u64;
    let mut measuring = Measuring {
        request,
        held_bytes: inputs.len() as u64 * BYTES_PER_REPORT + outputs * BYTES_PER_OUTPUT,
        tables: Tables::new(destinations.table, destinations.edges, destinations.offsets, inputs.len() > 1),
        commit: Commit::new(),
        has_unlike_places: placed_names.len() > 1 && matches!(destinations.table, Destination::File(_)),
        destinations,
    };
    let mut reports = Vec::with_capacity(inputs.len());
    for (index, input) in inputs.iter().enumerate() {
        bench.monitor.begin_part(index, inputs.len())?;
        let subject = first.take().map_or_else(|| open(input), Ok)?;
        reports.push(measuring.add(input, subject, bench)?);
    }
    measuring.tables.close(&mut measuring.commit)?;
    bench.monitor.commit(measuring.commit)?;
    Ok(reports)
}

/// What the inputs share.
struct Measuring<'a> {
    request: &'a Regions,
    destinations: Destinations<'a>,
    /// What all the inputs together keep until the end.
    held_bytes: u64,
    tables: Tables<'a>,
    commit: Commit,
    /// Whether the inputs share a table, but would not have the same columns in their files' coordinates.
    has_unlike_places: bool,
}

impl Measuring<'_> {
    /// Measures one input, and adds it to the tables.
    fn add(&mut self, input: &Path, mut subject: Subject, bench: &mut Workbench<'_, '_>) -> Result<RegionsReport> {
        let request = self.request;
        self.tables.open(input)?;
        let mut watch = Watch::new();
        subject.files().for_each(|file| watch.image(&file.image));
        if let Some(table) = &request.probabilities {
            watch.file(table);
        }
        let outcome = self.measure(input, &mut subject, bench);
        bench.make_room();
        let (measured, mean_image) = unless_changed(&watch, outcome)?;
        if let Some(image) = mean_image {
            image.finish_with(&mut self.commit)?;
        }

        let mut notes = subject.pair.notes();
        let sources = subject.sources(request, &mut notes);
        if self.has_unlike_places {
            notes.push("the inputs differ in their units or places, so one table cannot have columns in those".into());
        }
        let placed = subject.placed().filter(|_| !self.has_unlike_places);
        let has_frames = subject.pair.labels.frame_axis.is_some();
        let part = Part { input, measured: &measured, placed: placed.as_ref(), has_frames, monitor: bench.monitor };
        self.tables.add(&part, &sources, &mut self.commit)?;

        let monitor = bench.monitor;
        let engine = bench.engine()?;
        let steps_ms = request
            .repeat
            .map(|repeat| timing::time(request, &mut subject, engine, repeat.get(), &measured.found, monitor));
        Ok(RegionsReport {
            input: input.display().to_string(),
            output: self.destinations.table.file_for(input).display().to_string(),
            regions: measured.ids.len(),
            edges: measured.found.graph.as_ref().map(|graph| graph.contacts().len()),
            frames: has_frames.then_some(measured.frame_offsets.len() - 1),
            background: measured.background,
            device: engine.device_in_use().to_string(),
            device_name: device_name(engine, engine.device_in_use()),
            notes,
            warnings: Vec::new(),
            peak_host_bytes: peak_resident(),
            steps_ms: steps_ms.transpose()?,
        })
    }

    fn measure(
        &self,
        input: &Path,
        subject: &mut Subject,
        bench: &mut Workbench<'_, '_>,
    ) -> Result<(Measured, Option<ImageWriter>)> {
        let request = self.request;
        let budget = bench.budget;
        let monitor = bench.monitor;
        let labels = &subject.pair.labels;
        let probabilities = Probabilities::read(request, labels.frame_axis.map(|axis| labels.shape()[axis]), bench)?;
        let engine = bench.engine()?;
        let shares = budget.shares(None, engine.device_for_regions(subject.pair.labels.image.shape()));
        engine.set_memory_beside(
            self.held_bytes + probabilities.as_ref().map_or(0, Probabilities::bytes) + shares.driver,
        );
        let each = shares.decoding.split(subject.files().count());
        subject.files_mut().for_each(|file| file.set_decoding(each));
        let create = |to: Destination<'_>| {
            MeanImage::create(&to.file_for(input), &subject.pair, request.overwrite, shares.encoding)
        };
        let mean_image = self.destinations.mean_image.map(create).transpose()?;
        // An image that several steps read is decoded once, if that leaves ample room.
        if request.steps_on_the_input() > 1 && budget.may_load(subject.pair.image.bytes()) {
            subject.pair.image.load()?;
        }
        measure(request, subject, probabilities.as_ref(), mean_image, engine, monitor)
    }
}
