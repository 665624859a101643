//! All that one segmentation reads: the input, its mask and seeds, and the options.

use anyhow::{Context, Result, bail, ensure};
use ndarray::{Axis, Ix2};
use slic_host::{Centres, Engine, Job, Options};

use crate::args::{ChannelAxis, JobArgs};
use crate::console::dimensions;
use crate::input::Input;
use crate::targets::{self, Target};
use crate::unchanged::Unchanged;

pub struct Task {
    pub input: Input,
    pub mask: Option<Input>,
    pub seeds: Option<Centres>,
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
            seeds: seeds.map(read_seeds).transpose()?,
            keep_centres: target.centres.is_some(),
            input,
            mask,
        })
    }

    /// The input and the mask.
    pub fn images(&mut self) -> impl Iterator<Item = &mut Input> {
        [&mut self.input].into_iter().chain(&mut self.mask)
    }

    pub fn job<'a>(&'a mut self, engine: &'a mut Engine) -> Result<Job<'a>> {
        let mut job = engine.job(self.input.samples()?, &self.options).keep_centres(self.keep_centres);
        if let Some(mask) = &mut self.mask {
            job = job.mask(mask.samples()?);
        }
        Ok(self.seeds.iter().fold(job, Job::seeds))
    }
}

fn read_seeds(mut file: Input) -> Result<Centres> {
    let &[rows, 2..=3] = file.image.shape() else {
        let (path, shape) = (file.path.display(), dimensions(file.image.shape()));
        bail!("{path}: seeds are rows of 2 or 3 coordinates, but the shape is {shape}");
    };
    let positions = file.read_f64(0, 0..rows)?.index_axis_move(Axis(2), 0);
    Ok(Centres::from_positions(positions.into_dimensionality::<Ix2>()?))
}
