//! Classes to objects.

use std::path::PathBuf;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;
use slic_host::regions::{Background, ComponentOptions};
use slic_host::{AxisChoice, Message, Nodata, Output, Remedy, SlabSource, message};
use slic_io::{Commit, LabelWriter};

use crate::budget::Share;
use crate::error::{Context, Result};
use crate::image::{ImageFile, LabelAxes, notes_on_a_companion};
use crate::labels::{Record, check_rank, label_writer_options, own_nodata};
use crate::outputs::{check_format, guard, label_formats, require, unless_changed};
use crate::report::{device_name, milliseconds, peak_resident, plain_report, texts};
use crate::session::{Session, Workbench};
use crate::values::SampleType;

/// A request to number the connected parts of each class, for [`Session::components`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Components {
    /// The classes: whole numbers of any type, with no channels.
    pub input: PathBuf,
    /// The objects, which count from 1 and have 0 for the background.
    pub output: PathBuf,
    /// Their integer type, which they must fit. The default is `u32`.
    pub dtype: Option<SampleType>,
    /// See [`ComponentOptions::min_size`].
    pub min_size: u32,
    /// See [`ComponentOptions::fill_holes`].
    pub fill_holes: u32,
    /// The axis along which each index is taken by itself. The default is the one that the file records, or else its axis
    /// of time.
    pub frames: Option<AxisChoice>,
    /// The value that makes no objects. The default is 0, or for labels that record their first, the one before it.
    pub background: Option<Background>,
    /// The value of missing voxels, which are background, in place of the file's.
    pub nodata: Option<Nodata>,
    /// Whether the objects may replace what is not an earlier result. The input is never replaced.
    pub overwrite: bool,
}

/// What [`Session::components`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComponentsReport {
    /// The file of the objects.
    pub output: String,
    /// Their number, in all frames.
    pub objects: u64,
    /// How many frames there are.
    pub frames: Option<usize>,
    /// Where the job ran.
    pub device: String,
    /// The GPU's name, or the CPU's threads and instructions.
    pub device_name: String,
    /// See [`Report::notes`](crate::Report::notes).
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// See [`Report::warnings`](crate::Report::warnings).
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
    /// The process's peak resident memory so far, on Linux.
    pub peak_host_bytes: Option<u64>,
    /// From opening the input to closing the output.
    pub elapsed_ms: f64,
}

plain_report!(ComponentsReport);

impl Session<'_> {
    /// Numbers the connected parts of each class, in a file of any size.
    ///
    /// # Errors
    /// If the request is wrong, a file cannot be read or written, a class is no whole number, or the memory cannot hold a
    /// few planes.
    pub fn components(&mut self, request: &Components) -> Result<ComponentsReport> {
        require("input", &request.input)?;
        check_format("output", &request.output, &label_formats(), "")?;
        self.run(|bench| components(request, bench))
    }
}

fn components(request: &Components, bench: &mut Workbench<'_, '_>) -> Result<ComponentsReport> {
    let start = Instant::now();
    let mut classes = ImageFile::open_as_labels(&request.input, bench.resources.scratch_dir.as_ref())?;
    check_rank(&classes)?;
    classes.frame_axis = request.frame_axis(&classes)?;
    classes.heed_all_that_is_missing(request.nodata)?;
    let watch = guard([&classes], None, [&request.output])?;

    let outcome = request.number(&mut classes, bench);
    bench.make_room();
    let (writer, counts) = unless_changed(&watch, outcome)?;
    let mut commit = Commit::new();
    writer.finish_with(&mut commit)?;
    bench.monitor.commit(commit)?;

    let engine = bench.engine()?;
    Ok(ComponentsReport {
        output: request.output.display().to_string(),
        objects: counts.iter().map(|&count| u64::from(count)).sum(),
        frames: classes.frame_axis.map(|_| counts.len()),
        device: engine.device_in_use().to_string(),
        device_name: device_name(engine, engine.device_in_use()),
        notes: notes_on_a_companion(&classes),
        warnings: Vec::new(),
        peak_host_bytes: peak_resident(),
        elapsed_ms: milliseconds(start.elapsed()),
    })
}

impl Components {
    /// A request with the defaults.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self { input: input.into(), output: output.into(), ..Self::default() }
    }

    fn frame_axis(&self, classes: &ImageFile) -> Result<Option<usize>> {
        let axes = LabelAxes::of(classes);
        let rank = axes.shape.len();
        let axis = match &self.frames {
            Some(asked) => classes.find_frames(asked)?,
            None => Record::of(&classes.image).usual_frames(rank, axes.time()),
        };
        let frames = Remedy::option("frames");
        match (rank, axis) {
            (2, Some(_)) => Err(axes.wrong(message!(frames, " would leave each frame one axis"))),
            (4, None) => Err(axes.wrong(message!("classes with four axes need ", frames))),
            _ => Ok(axis),
        }
    }

    fn create(&self, classes: &ImageFile, encoding: Share) -> Result<LabelWriter> {
        let mut record = Record::of(&classes.image).carried_on(classes.frame_axis);
        record["start_label"] = json!(1);
        record["min_size"] = json!(self.min_size);
        record["fill_holes"] = json!(self.fill_holes);
        let options = label_writer_options(classes.label_grid(), &record, None);
        let options = options.label_type(self.dtype.map(|dtype| dtype.0)).overwrite(self.overwrite);
        Ok(options.memory_budget(encoding.bytes).create_labels(&self.output, classes.shape())?)
    }

    /// Writes the objects, and counts those of each frame.
    fn number(&self, classes: &mut ImageFile, bench: &mut Workbench<'_, '_>) -> Result<(LabelWriter, Vec<u32>)> {
        let budget = bench.budget;
        let monitor = bench.monitor;
        let engine = bench.engine()?;
        let shares = budget.shares(None, engine.device_for_regions(classes.shape()));
        engine.set_memory_beside(shares.driver);
        let mut writer = self.create(classes, shares.encoding)?;
        classes.set_decoding(shares.decoding);

        let mut options = ComponentOptions::new().min_size(self.min_size).fill_holes(self.fill_holes);
        options.background = self.background;
        options.frames = Some(classes.frame_axis.map(usize::cast_signed).into());
        let mut description = classes.describe_for_regions(false);
        description.axes = classes.image.description().axes;
        description.labelling = Record::of(&classes.image).labelling();
        if self.nodata.is_none() {
            description.nodata = own_nodata(classes, self.background);
        }
        // By slabs, the file is read for its classes, to follow the parts, to paint them, and for each kind of cleaning.
        let passes = 3 + u8::from(self.min_size > 1) + u8::from(self.fill_holes > 0);
        let mut samples = classes.measurable(monitor, 1.0 / f64::from(passes)).described(description);
        let found = engine.components_into(samples.input()?, &options, Output::from_sink(&mut writer));
        let found = found.context(self.input.display())?;
        Ok((writer, found.counts().to_vec()))
    }
}
