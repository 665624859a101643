//! All that one segmentation reads: the input, its mask and seeds, and the options.

use std::io;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use slic_host::{DType, Engine, ErrorKind, Job, LabelSink, Options, Output, SlabSource};
use slic_io::AxisRole;

use crate::args::{Alpha, ChannelAxis, JobArgs, ReadArgs, Remarks};
use crate::console::dimensions;
use crate::description;
use crate::failure::WrongCall;
use crate::input::Input;
use crate::seeds::Seeds;
use crate::targets::{self, Target};
use crate::unchanged::Unchanged;

pub struct Task {
    pub input: Input,
    pub mask: Option<Input>,
    pub seeds: Option<Seeds>,
    pub options: Options,
    /// The options as JSON.
    pub record: serde_json::Value,
    /// The label of masked voxels, if there can be any.
    pub outside_label: Option<u32>,
    pub remarks: Remarks,
    pub keep_centres: bool,
    pub unchanged: Unchanged,
}

impl Task {
    /// Reads the headers, and checks them against each other and against the outputs.
    pub fn open(target: &Target, args: &JobArgs) -> Result<Self> {
        let read = ReadArgs { scratch_dir: args.engine.scratch_dir.clone(), ..args.read.clone() };
        let mut input =
            Input::open_to_segment(&target.input, args.options.channel_axis, args.options.frames.as_deref(), &read)?;
        if args.options.track && input.frame_axis.is_none() {
            bail!(WrongCall(format!("{}: --track needs frames; give their axis with --frames", input.path.display())));
        }
        args.options.part.select(&mut input)?;
        let mut remarks =
            Remarks { notes: Vec::new(), warnings: description::doubt_of_the_shape(&input).into_iter().collect() };
        if args.options.frames.is_none() && input.frame_axis.is_none() && input.spatial_shape().len() == 3 {
            let has_time = input.axes().iter().any(|axis| axis.role() == AxisRole::Time);
            remarks
                .notes
                .extend(has_time.then(|| "time was taken as depth; --frames t segments each frame by itself".into()));
        }
        let mask = open_mask(&input, args, &mut remarks)?;
        let open = |path| Input::open(path, Some(ChannelAxis::None), &ReadArgs::default());
        let seeds = args.options.seeds.as_deref().map(open).transpose().context("cannot use the seeds")?;
        targets::check([&input].into_iter().chain(&mask).chain(&seeds), target.outputs())?;
        // With a crop the mask may have more shapes, which the job checks.
        if let Some(mask) = mask.as_ref().filter(|_| input.crop.is_none()) {
            let (found, needed) = (dimensions(mask.image.shape()), dimensions(&input.spatial_shape()));
            let frame = dimensions(&input.frame_shape());
            let (mask, input) = (mask.path.display(), input.path.display());
            let or = if frame == needed { String::new() } else { format!(", or of {frame} for every frame") };
            ensure!(
                found == needed || found == frame,
                "{mask}: the mask has shape {found}, but {input} needs one of {needed}{or}"
            );
        }
        let unchanged = Unchanged::watch([&input].into_iter().chain(&mask));
        // The search for a nodata value reads samples.
        args.engine.memory_limit.into_iter().for_each(|limit| input.image.set_memory_budget(limit / 16));
        let flags = args.options.with_metadata_of(&mut input, &mut remarks)?;
        flags.spacing(&input)?.into_iter().for_each(|spacing| input.set_spacing(&spacing));
        Ok(Self {
            options: flags.for_input(&input)?,
            record: flags.record(&input)?,
            outside_label: flags.outside_label(mask.is_some()),
            remarks,
            unchanged,
            seeds: seeds.map(Seeds::new).transpose()?,
            keep_centres: target.centres.is_some(),
            input,
            mask,
        })
    }

    /// The input and the mask.
    pub fn images(&mut self) -> impl Iterator<Item = &mut Input> {
        [&mut self.input].into_iter().chain(&mut self.mask)
    }

    /// Reads the seeds, if they have not been read.
    pub fn job<'a>(&'a mut self, engine: &'a mut Engine) -> Result<Job<'a>> {
        self.seeds.iter_mut().try_for_each(Seeds::read)?;
        let (image, mask) = (self.input.samples()?, self.mask.as_mut().map(Input::samples).transpose()?);
        Ok(describe(engine.job(image, &self.options), mask, &self.seeds, self.keep_centres))
    }

    /// Fails as the job would for any cause that the headers decide. It reads nothing.
    pub fn rehearse(&self, engine: &mut Engine, sink: &mut dyn LabelSink) -> Result<()> {
        let (mut image, mut mask) = (Header(&self.input), self.mask.as_ref().map(Header));
        let job = engine.job(slic_host::Input::from_source(&mut image), &self.options);
        let mask = mask.as_mut().map(|mask| slic_host::Input::from_source(mask));
        match describe(job, mask, &self.seeds, self.keep_centres).run_into(Output::from_sink(sink)) {
            Err(error) if error.kind() != ErrorKind::Io => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// The file of `--mask`, or the input's alpha band.
fn open_mask(input: &Input, args: &JobArgs, remarks: &mut Remarks) -> Result<Option<Input>> {
    match (&args.options.mask, args.read.alpha == Some(Alpha::Mask)) {
        (Some(_), true) => bail!(WrongCall("--mask and --alpha mask both give the mask; choose one".into())),
        (Some(path), _) => {
            let mask = Input::open_labels(path).context("cannot use the mask")?;
            remarks.notes.extend(description::notes_on_labels(&mask).iter().map(|note| format!("of the mask, {note}")));
            Ok(Some(mask))
        }
        (None, true) if input.image.alpha_dropped() => input.open_alpha().map(Some),
        (None, is_asked) => {
            remarks.warnings.extend(is_asked.then(|| "it has no alpha band, so --alpha mask masks nothing".into()));
            Ok(None)
        }
    }
}

fn describe<'a>(job: Job<'a>, mask: Option<slic_host::Input<'a>>, seeds: &'a Option<Seeds>, keep: bool) -> Job<'a> {
    let job = mask.into_iter().fold(job.keep_centres(keep), Job::mask);
    seeds.iter().map(|seeds| &seeds.centres).fold(job, Job::seeds)
}

/// A file that ends a job at its first read.
struct Header<'a>(&'a Input);

impl SlabSource for Header<'_> {
    fn shape(&self) -> &[usize] {
        self.0.image.shape()
    }

    fn dtype(&self) -> DType {
        self.0.image.dtype()
    }

    fn read(&mut self, _: usize, _: Range<usize>, _: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::Interrupted.into())
    }

    fn working_memory(&self) -> u64 {
        self.0.image.working_memory()
    }
}
