//! All that one segmentation reads: the image, its mask and seeds, and the options.

use std::path::PathBuf;

use serde_json::{Value, json};
use slic_host::{Completed, Engine, Job, Message, Nodata, Options, Remedy, SlabSource, message};
use slic_io::{Grid, Watch};

use super::Segment;
use super::seeds::Seeds;
use crate::budget::Share;
use crate::error::{Context, Error, Result};
use crate::image::{Facts, ImageFile, Mask, notes_on_a_companion, notes_on_reading};
use crate::labels::{grid_with_spacing, record};
use crate::monitor::Monitor;
use crate::outputs::{guard, unless_changed};
use crate::session::Workbench;
use crate::text::dimensions;
use crate::values::Alpha;

/// The image and its mask, both narrowed to the crop, and what their headers decide.
pub(super) struct Subject {
    pub image: ImageFile,
    pub mask: Option<Mask>,
    pub completed: Completed,
    /// Where the labels lie.
    pub grid: Grid,
    pub facts: Facts,
    pub notes: Vec<Message>,
    pub warnings: Vec<Message>,
}

impl Subject {
    fn open(request: &Segment, scratch_dir: Option<&PathBuf>) -> Result<Self> {
        let mut image = ImageFile::open(&request.input, &request.reading.unpacking_in(scratch_dir))?;
        let options = &request.options;
        let completed =
            options.complete(image.shape(), Some(&image.image.description())).context(image.path.display())?;
        image.channel_axis = completed.channel_axis;
        image.frame_axis = completed.frame_axis;
        image.chosen = completed.options.channels.clone();
        if options.track && image.frame_axis.is_none() {
            let cause =
                message!(Remedy::option("track"), " needs frames; give their axis with ", Remedy::option("frames"));
            return Err(Error::option(cause)).context(image.path.display());
        }

        let mut notes = notes_on_reading(&image, options.channel_axis.is_some());
        notes.extend_from_slice(&completed.notes);
        let mut warnings = Vec::new();
        let mut facts = Facts::of(&image);
        let grid = grid_with_spacing(image.image.grid(), &completed);
        if let Some(crop) = &completed.crop {
            image = image.cropped(crop)?;
            facts.add_to_line(&format!("cropped to {}", dimensions(&completed.label_shape)));
        }
        if let Some(chosen) = &image.chosen {
            facts.add_to_line(&format!("using channels {chosen:?}"));
        }
        image.heed_nodata_of(&completed);
        let mask = open_mask(request, &image, &mut notes, &mut warnings)?;
        Ok(Self { image, mask, completed, grid, facts, notes, warnings })
    }
}

/// Joins the request's mask, the image's alpha band and its internal mask, as far as there are any.
fn open_mask(
    request: &Segment,
    image: &ImageFile,
    notes: &mut Vec<Message>,
    warnings: &mut Vec<Message>,
) -> Result<Option<Mask>> {
    let nodata = request.options.nodata;
    let mut files = Vec::new();
    if let Some(path) = &request.mask {
        let mask = ImageFile::open_as_labels(path, image.reading.scratch_dir.as_ref());
        let mut mask = mask.and_then(|mask| mask.laid_as_the_mask_of(image)).context("cannot use the mask")?;
        notes.extend(notes_on_a_companion(&mask).into_iter().map(|note| message!("of the mask, ", note)));
        // A value that the request gives is the image's.
        mask.heed_all_that_is_missing(nodata.filter(|&nodata| nodata == Nodata::None))?;
        files.push(mask);
    }
    let asks_for_alpha = request.reading.alpha == Some(Alpha::Mask);
    if asks_for_alpha && (image.image.alpha_dropped() || image.image.has_mask()) {
        files.push(image.open_alpha()?);
    } else if asks_for_alpha {
        warnings.push(message!("it has no alpha band, so ", Remedy::set("alpha", "mask"), " masks nothing"));
    } else if image.uses_internal_mask(nodata) {
        let otherwise = Remedy::set("nodata", "none");
        notes.push(message!("the voxels outside the file's own mask were left out; ", otherwise, " keeps them"));
        files.push(image.open_alpha()?);
    }
    Ok(Mask::new(files, image.label_frame_axis()))
}

pub(super) struct Task {
    pub subject: Subject,
    pub seeds: Option<Seeds>,
    /// The completed options without the crop, to which the files have been narrowed.
    pub options: Options,
    /// The attribute `slic_options`.
    pub record: Value,
    /// The label of masked voxels, if there may be any.
    pub outside_label: Option<u32>,
    pub watch: Watch,
    keeps_centres: bool,
}

impl Task {
    /// Reads the headers, and checks them against each other and against the outputs.
    pub fn open(request: &Segment, bench: &Workbench<'_, '_>) -> Result<Self> {
        let scratch_dir = bench.resources.scratch_dir.as_ref();
        let subject = Subject::open(request, scratch_dir)?;
        let seeds = request.seeds.as_ref().map(|path| ImageFile::open(path, &Default::default()));
        let seeds = seeds.transpose().context("cannot use the seeds")?;
        let masks = subject.mask.iter().flat_map(|mask| &mask.files);
        let watch = guard([&subject.image].into_iter().chain(masks).chain(&seeds), None, request.outputs())?;

        let mut record = record(&subject.completed, &subject.image.reading);
        record["mask"] = json!(request.mask.as_ref().map(|path| path.display().to_string()));
        record["seeds"] = json!(request.seeds.as_ref().map(|path| path.display().to_string()));
        let mut options = subject.completed.options.clone();
        options.crop = None;
        let may_mask = subject.mask.is_some() || options.may_mask();
        let mut task = Self {
            outside_label: may_mask.then_some(options.start_label.wrapping_sub(1)),
            seeds: seeds.map(Seeds::new).transpose()?,
            keeps_centres: request.centres.is_some(),
            subject,
            options,
            record,
            watch,
        };
        task.subject.image.set_decoding(bench.budget.for_a_search());
        if let Err(error) = task.settle_the_sign(bench.monitor) {
            return unless_changed(&task.watch, Err(error));
        }
        Ok(task)
    }

    /// Labels that start at 0 are signed if any voxel is outside, and their type must be known before they are written.
    /// So the image is searched, where only its own missing samples could make a mask.
    fn settle_the_sign(&mut self, monitor: &Monitor<'_>) -> Result<()> {
        let is_open =
            self.outside_label == Some(u32::MAX) && self.subject.mask.is_none() && self.options.nodata.is_none();
        if is_open && !self.subject.image.has_missing(monitor)? {
            self.outside_label = None;
        }
        Ok(())
    }

    /// The image and the files of the mask.
    pub fn files(&mut self) -> impl Iterator<Item = &mut ImageFile> {
        let masks = self.subject.mask.iter_mut().flat_map(|mask| &mut mask.files);
        [&mut self.subject.image].into_iter().chain(masks)
    }

    pub fn set_decoding(&mut self, share: Share) {
        let each = share.split(self.files().count());
        self.files().for_each(|file| file.set_decoding(each));
    }

    pub fn load(&mut self) -> Result<()> {
        self.files().try_for_each(ImageFile::load)
    }

    /// Lends the engine's job to `work`. It has placeholders for the seeds until they have been read.
    pub fn with_job<T>(
        &mut self,
        engine: &mut Engine,
        work: impl FnOnce(Job<'_>) -> slic_host::Result<T>,
    ) -> Result<T> {
        let Subject { image, mask, facts, .. } = &mut self.subject;
        let description = image.image.description();
        let mut mask = mask.as_mut().map(Mask::samples);
        let mut job =
            engine.job(image.samples()?.described(description), &self.options).keep_centres(self.keeps_centres);
        if let Some(mask) = &mut mask {
            job = job.mask(mask.input()?);
        }
        if let Some(seeds) = &self.seeds {
            job = job.seeds(&seeds.centres);
        }
        work(job).context(&facts.input)
    }
}
