//! An image and its labels, on the same voxels.

use std::ops::Range;
use std::path::{Path, PathBuf};

use slic_host::regions::{Background, RegionOptions, Regions};
use slic_host::{AxisChoice, Description, Message, Nodata, Remedy, SlabSource, message};
use slic_io::{AxisRole, Fit, Grid};

use super::Record;
use super::ids::reading_of_labels;
use crate::error::{Context, Error, Result};
use crate::image::{ImageFile, LabelAxes, notes_on_a_companion, notes_on_reading};
use crate::text::dimensions;
use crate::values::{Alpha, Reading};

/// The most axes that labels have: three in space, and one of frames.
const MOST_AXES: usize = 4;

/// What a request says of an image and its labels.
pub(crate) struct PairRequest<'a> {
    pub image: &'a Path,
    pub labels: &'a Path,
    pub reading: Reading,
    pub channel_axis: Option<&'a AxisChoice>,
    pub nodata: Option<Nodata>,
}

/// The image is narrowed to the part and the level that the labels are for, and they are turned to its order of axes.
pub(crate) struct Pair {
    pub image: ImageFile,
    pub labels: ImageFile,
    pub record: Record,
}

pub(crate) fn open_labels(path: &Path, scratch_dir: Option<&PathBuf>) -> Result<ImageFile> {
    ImageFile::open_as_labels(path, scratch_dir).context("cannot use the labels")
}

impl Pair {
    /// Reads the headers, and checks them against each other.
    pub fn open(request: &PairRequest<'_>) -> Result<Self> {
        let labels = open_labels(request.labels, request.reading.scratch_dir.as_ref())?;
        let mut image = open_under(&labels, request)?;
        let labels = labels.laid_on(&image.label_grid())?;
        check_rank(&labels)?;
        image.heed_all_that_is_missing(request.nodata)?;
        Ok(Self { record: Record::of(&labels.image), image, labels })
    }

    /// Where results lie: on whichever of the two files says more of its place.
    pub fn grid(&self) -> Grid {
        let knowledge = |file: &ImageFile| (file.image.grid().has_place(), file.voxel_size().is_some());
        if knowledge(&self.labels) > knowledge(&self.image) { &self.labels } else { &self.image }.label_grid()
    }

    /// Opens scribbles or markers on the labels' voxels. A `nodata` value that the request gives is only the image's.
    pub fn open_marks(&self, path: &Path, nodata: Option<Nodata>) -> Result<ImageFile> {
        let marks = ImageFile::open_as_labels(path, self.labels.reading.scratch_dir.as_ref())?;
        let mut marks = marks.laid_voxel_for_voxel(&self.grid(), &self.labels.path.display().to_string())?;
        marks.heed_all_that_is_missing(nodata.filter(|&nodata| nodata == Nodata::None))?;
        Ok(marks)
    }

    /// What was left out of the two files.
    pub fn notes(&self) -> Vec<Message> {
        let mut of_image = notes_on_reading(&self.image, true);
        if self.image.reading.alpha == Some(Alpha::Mask) {
            let asked = Remedy::set("alpha", "mask");
            of_image.push(message!(asked, " only leaves the band out here, as the labels say which voxels count"));
        }
        let named = |file: &ImageFile, note| message!(format!("{}: ", file.path.display()), note);
        let of_image = of_image.into_iter().map(|note| named(&self.image, note));
        of_image.chain(notes_on_a_companion(&self.labels).into_iter().map(|note| named(&self.labels, note))).collect()
    }

    /// The labels' axis of frames where none is asked for.
    pub fn usual_frames(&self) -> Option<usize> {
        let time = [&self.image, &self.labels].into_iter().find_map(|file| LabelAxes::of(file).time());
        self.record.usual_frames(self.labels.shape().len(), time)
    }

    /// Settles the labels' axis of frames: the image's that is `asked` for, or else the usual one.
    pub fn settle_frames(&mut self, asked: Option<&AxisChoice>) -> Result<Option<usize>> {
        let rank = self.labels.shape().len();
        let axis = match asked {
            Some(asked) => self.find_frames(asked)?,
            None => self.usual_frames(),
        };
        let frames = Remedy::option("frames");
        if rank == 2 && axis.is_some() {
            return Err(self.wrong(message!(frames, " would leave each frame one axis")));
        }
        if rank == MOST_AXES && axis.is_none() {
            return Err(self.wrong(message!("labels with four axes need ", frames)));
        }
        self.image.set_label_frame_axis(axis);
        self.labels.set_label_frame_axis(axis);
        Ok(axis)
    }

    fn find_frames(&self, asked: &AxisChoice) -> Result<Option<usize>> {
        let find = |file: &ImageFile| file.image.description().find_axis("frames", file.shape(), asked);
        match find(&self.image) {
            Ok(None) => Ok(None),
            Ok(Some(axis)) => match self.image.label_axes().into_iter().position(|own| own == axis) {
                None => Err(self.wrong(message!(Remedy::option("frames"), " names its channels"))),
                among_the_labels => Ok(among_the_labels),
            },
            // The labels may name axes that the image does not.
            Err(error) => find(&self.labels).map_err(|_| error).context(self.image.path.display()),
        }
    }

    fn wrong(&self, cause: Message) -> Error {
        let image = &self.image;
        let axes = format!("; its axes are {}, and its shape is {}", image.image.axes(), dimensions(image.shape()));
        Error::option(message!(format!("{}: ", image.path.display()), cause, axes))
    }

    /// The engine's options for these labels, once their frames are settled.
    pub fn region_options(&self, background: Option<Background>, nodata: Option<Nodata>) -> RegionOptions {
        let (mut options, _) = reading_of_labels(&self.labels, background);
        options.frames = Some(self.labels.frame_axis.map(usize::cast_signed).into());
        // A value that the request gives is the image's, and is in its description.
        options.nodata = nodata.filter(|&nodata| nodata == Nodata::None);
        options
    }

    /// What the engine must know of the labels: how to find their background, and their voxel size.
    pub fn describe_labels(&self, background: Option<Background>) -> Description {
        let (_, mut description) = reading_of_labels(&self.labels, background);
        description.axes = self.labels.describe_for_regions(false).axes;
        description.labelling = self.record.labelling();
        description
    }
}

/// The label that was no region. One that was given or recorded stays as it was: -1, though `u32` labels hold 2³² - 1.
pub(crate) fn background_taken(options: &RegionOptions, regions: &Regions<'_>) -> Option<i128> {
    match options.background {
        Some(Background::Id(id)) => Some(id),
        _ => regions.background(),
    }
}

pub(crate) fn check_rank(labels: &ImageFile) -> Result<()> {
    if (2..=MOST_AXES).contains(&labels.shape().len()) {
        return Ok(());
    }
    let shape = dimensions(labels.shape());
    Err(Error::input(format!("{}: labels have 2 to {MOST_AXES} axes, but its shape is {shape}", labels.path.display())))
}

/// Opens the part of an image that `labels` are for. Where the request leaves the series and the level open, and the
/// first of each is not the labels', it tries those that they record, and then the other levels.
fn open_under(labels: &ImageFile, request: &PairRequest<'_>) -> Result<ImageFile> {
    let target = labels.label_grid();
    let record = Record::of(&labels.image);
    let asked = &request.reading;
    let mut first = ImageFile::open(request.image, asked)?;
    let first_fit = settle_channels(&mut first, request.channel_axis, &target)?;
    if let Some(part) = part_under(&first_fit, &first) {
        return narrowed(first, part);
    }

    let series = asked.series.or(record.series);
    let other_levels = (0..first.image.level_count()).map(Some).filter(|_| asked.level.is_none());
    for level in [asked.level.or(record.level)].into_iter().chain(other_levels) {
        let Ok(mut image) = ImageFile::open(request.image, &Reading { series, level, ..asked.clone() }) else {
            continue;
        };
        let fit = settle_channels(&mut image, request.channel_axis, &target)?;
        let is_as_recorded = image.image.level() == record.level.unwrap_or(0);
        let by_record = || recorded_part(&image, &record, &target).filter(|_| is_as_recorded);
        if let Some(part) = part_under(&fit, &image).or_else(by_record) {
            return narrowed(image, part);
        }
    }
    Err(first.misfit(&first_fit, labels.shape(), &labels.path.display().to_string()))
}

/// The box of an image that has this fit to its labels.
fn part_under(fit: &Fit, image: &ImageFile) -> Option<Vec<Range<usize>>> {
    match fit {
        Fit::Same | Fit::Turned => Some(crate::image::whole(&image.label_shape())),
        Fit::Contains { ranges } => Some(ranges.clone()),
        _ => None,
    }
}

/// The crop that labels record, if it suits the image. Labels of the first releases have no other place.
fn recorded_part(image: &ImageFile, record: &Record, target: &Grid) -> Option<Vec<Range<usize>>> {
    let crop = record.crop.as_ref()?;
    let shape = image.label_shape();
    let is_within = |(range, &len): (&Range<usize>, &usize)| !range.is_empty() && range.end <= len;
    let suits = crop.len() == shape.len() && crop.iter().zip(&shape).all(is_within);
    let has_no_other_place = target.is_whole();
    (suits && has_no_other_place && image.label_grid().cropped(crop).fit(target) == Fit::Same).then(|| crop.clone())
}

fn narrowed(image: ImageFile, part: Vec<Range<usize>>) -> Result<ImageFile> {
    let is_all = part.iter().map(Range::len).eq(image.label_shape());
    if is_all { Ok(image) } else { image.cropped(&part) }
}

/// Gives an image the channel axis with which it fits `target`, and returns that fit. The labels' shape thus settles
/// what the file leaves open.
fn settle_channels(image: &mut ImageFile, asked: Option<&AxisChoice>, target: &Grid) -> Result<Fit> {
    let usual = image.find_channel_axis(asked)?;
    let last = image.shape().len() - 1;
    let mut candidates = vec![usual];
    if asked.is_none() {
        candidates.insert(usize::from(image.shape() != target.shape()), None);
        let may_be_channels = image.image.named_axes()[last].role() == AxisRole::Other && last >= 2;
        candidates.extend((usual.is_none() && may_be_channels).then_some(Some(last)));
    }
    for axis in candidates {
        image.channel_axis = axis;
        let fit = image.fit(target);
        // Labels that lack an axis of the image are not a slice of it: that axis holds the channels.
        let is_one_channel = matches!(fit, Fit::Contains { .. }) && image.label_axes().len() > target.shape().len();
        if !matches!(fit, Fit::Resampled | Fit::Elsewhere(_)) && (axis == usual || !is_one_channel) {
            return Ok(fit);
        }
    }
    image.channel_axis = usual;
    Ok(image.fit(target))
}

/// Opens another image, such as a feature, on the voxels of `target`, which is from the file that `owner` names. It is cut
/// and turned as its place says, and of a pyramid it takes the level that fits.
pub(crate) fn open_beside(target: &Grid, owner: &str, path: &Path, reading: &Reading) -> Result<ImageFile> {
    let mut image = ImageFile::open(path, reading)?;
    let mut fit = settle_channels(&mut image, None, target)?;
    for level in 1..image.image.level_count() {
        if fit == Fit::Resampled {
            image = ImageFile::open(path, &Reading { level: Some(level), ..reading.clone() })?;
            fit = settle_channels(&mut image, None, target)?;
        }
    }
    image.laid_voxel_for_voxel(target, owner)
}
