//! All that one segmentation reads: the input, its mask and seeds, and the options.

use std::io;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use slic_host::{DType, Engine, ErrorKind, Job, LabelSink, Options, Output, SlabSource};

use crate::args::{ChannelAxis, JobArgs};
use crate::console::dimensions;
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
    pub keep_centres: bool,
    pub unchanged: Unchanged,
}

impl Task {
    /// Reads the headers, and checks them against each other and against the outputs.
    pub fn open(target: &Target, args: &JobArgs) -> Result<Self> {
        let input = Input::open(&target.input, args.options.channel_axis)?;
        let open = |path| Input::open(path, Some(ChannelAxis::None));
        let mask = args.options.mask.as_deref().map(Input::open_labels).transpose().context("cannot use the mask")?;
        let seeds = args.options.seeds.as_deref().map(open).transpose().context("cannot use the seeds")?;
        targets::check([&input].into_iter().chain(&mask).chain(&seeds), target.outputs())?;
        if let Some(mask) = &mask {
            let (found, needed) = (dimensions(mask.image.shape()), dimensions(&input.spatial_shape()));
            let (mask, input) = (mask.path.display(), input.path.display());
            ensure!(found == needed, "{mask}: the mask has shape {found}, but {input} needs one of {needed}");
        }
        Ok(Self {
            options: args.options.for_input(&input)?,
            record: args.options.record(&input)?,
            unchanged: Unchanged::watch([&input].into_iter().chain(&mask)),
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
