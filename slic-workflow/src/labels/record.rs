//! What labels record of how they were made: the attribute `slic_options`.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slic_host::{Completed, Labelling, Nodata, PerAxis, Spacing};
use slic_io::{Grid, Image, WriteOptions};

use crate::image::label_grid;
use crate::values::Reading;

pub(crate) const OPTIONS_KEY: &str = "slic_options";
/// It tells a later job that an array is a result, which may be replaced.
const VERSION_KEY: &str = "slic_version";
/// The keys that say how labels are numbered and which part of their image they are for.
const CARRIED_KEYS: [&str; 6] = ["frames", "start_label", "crop", "series", "level", "spacing"];

/// What a file of labels says of how they were made. Labels from other programs say nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Record {
    /// The axis along which each index has a numbering of its own.
    pub frames: Option<usize>,
    /// The first label.
    pub start_label: Option<u32>,
    /// The part of the image that was segmented, along each of its axes but the channels'.
    pub crop: Option<Vec<Range<usize>>>,
    /// The series that was segmented, if one was asked for.
    pub series: Option<usize>,
    /// The level that was segmented, if one was asked for.
    pub level: Option<usize>,
    /// The distance between voxels that the segmentation took.
    pub spacing: Option<Vec<f64>>,
    options: Value,
}

impl Record {
    /// That of a file of labels.
    pub fn of(labels: &Image) -> Self {
        let text = labels.attribute(OPTIONS_KEY).unwrap_or_default();
        let options: Value = serde_json::from_str(text).unwrap_or_default();
        let axes = labels.named_axes();
        // xarray's labels name the axis, since its number would go stale.
        let frames = match options["frames"].as_str() {
            Some(name) => axes.iter().position(|axis| axis.name() == name),
            None => field(&options, "frames"),
        };
        let crop: Option<Vec<[usize; 2]>> = field(&options, "crop");
        Self {
            frames: frames.filter(|&axis| axes.len() > 2 && axis < axes.len()),
            start_label: field(&options, "start_label"),
            crop: crop.map(|crop| crop.into_iter().map(|[start, end]| start..end).collect()),
            series: field(&options, "series"),
            level: field(&options, "level"),
            spacing: field(&options, "spacing"),
            options,
        }
    }

    /// The label before the first, which is no region.
    pub fn background(&self) -> Option<i128> {
        self.start_label.map(|first| i128::from(first) - 1)
    }

    /// The axis of frames where none is asked for, in labels with so many axes: the one that they record, or else their axis of
    /// `time`, unless they were segmented as one volume.
    pub(crate) fn usual_frames(&self, rank: usize, time: Option<usize>) -> Option<usize> {
        let may_be_a_movie = rank > 3 || (rank == 3 && self.start_label.is_none());
        self.frames.or(time.filter(|_| may_be_a_movie))
    }

    pub(crate) fn labelling(&self) -> Option<Labelling> {
        self.start_label.map(|start_label| Labelling { frame_axis: self.frames, start_label })
    }

    /// Whether these are a segmentation's own labels, in which only masked voxels have the background's label.
    pub(crate) fn is_of_a_segmentation(&self) -> bool {
        self.options["mode"].is_string()
    }

    /// The record of a result that is made from these labels, and has these frames.
    pub(crate) fn carried_on(&self, frames: Option<usize>) -> Value {
        let kept = CARRIED_KEYS.iter().filter(|&&key| !self.options[key].is_null());
        let mut carried = Value::Object(kept.map(|&key| (key.to_owned(), self.options[key].clone())).collect());
        carried["frames"] = json!(frames);
        carried
    }
}

fn field<T: DeserializeOwned>(options: &Value, key: &str) -> Option<T> {
    T::deserialize(&options[key]).ok()
}

/// The attribute `slic_options` for the labels of a job that had these options, and read its file in this way.
pub fn record(completed: &Completed, reading: &Reading) -> Value {
    let mut record = json!(completed.recorded());
    // Without these, a job that is repeated from the record would take the file's own.
    if completed.options.spacing == Some(Spacing::None) {
        record["spacing"] = json!(Spacing::None);
    }
    if completed.options.nodata == Some(Nodata::None) {
        record["nodata"] = json!(Nodata::None);
    }
    if !reading.add_channel.is_empty() {
        record["add_channel"] = reading.add_channel.iter().map(|path| path.display().to_string()).collect();
    }
    record["series"] = json!(reading.series);
    record["level"] = json!(reading.level);
    record["alpha"] = json!(reading.alpha);
    record["mask"] = Value::Null;
    record["seeds"] = Value::Null;
    record
}

/// How to write the labels of a job that the engine has run, so that they lie on the `image` and have their record, as those
/// of [`Session::segment`](crate::Session::segment) do. `outside_label` is that of the job's summary.
///
/// ```no_run
/// use slic_host::{Input, LabelSink, Options};
///
/// let mut image = slic_io::open("stains.ome.tif")?;
/// let completed = Options::new().complete(image.shape(), Some(&image.description()))?;
/// let result = slic_host::slic(Input::from_source(&mut image), &completed.options)?;
/// let outside = result.summary().outside_label();
/// let options = slic_workflow::label_options(Some(image.grid()), &completed, &Default::default(), outside);
/// let mut writer = options.create_labels("labels.ome.zarr", &completed.label_shape)?;
/// writer.write(result.labels().as_slice().unwrap())?;
/// writer.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn label_options(
    image: Option<&Grid>,
    completed: &Completed,
    reading: &Reading,
    outside_label: Option<u32>,
) -> WriteOptions {
    let grid = match image {
        Some(image) => grid_with_spacing(image, completed),
        None => {
            let shape = &completed.label_shape;
            let bare = Grid::new(shape, vec![Default::default(); shape.len()]);
            label_grid(&bare, None, completed.label_frame_axis)
        }
    };
    label_writer_options(grid, &record(completed, reading), outside_label)
}

/// Where a job's labels lie. A spacing that was given becomes their voxel size only if the image says nothing of its own.
pub fn grid_with_spacing(image: &Grid, completed: &Completed) -> Grid {
    let mut grid = label_grid(image, completed.channel_axis, completed.frame_axis);
    let mut axes = grid.axes().to_vec();
    let in_frame: Vec<_> = (0..axes.len()).filter(|&axis| Some(axis) != completed.label_frame_axis).collect();
    let has_steps = in_frame.iter().any(|&axis| axes[axis].step().is_some());
    let says_nothing = !has_steps && grid.placement().is_none() && image.is_whole();
    if let Some(Spacing::Lengths(PerAxis(lengths))) = &completed.options.spacing
        && says_nothing
        && lengths.len() == in_frame.len()
    {
        for (&axis, &step) in in_frame.iter().zip(lengths) {
            axes[axis] = axes[axis].clone().with_step(step, None);
        }
        grid = Grid::new(grid.shape(), axes);
    }
    match &completed.crop {
        Some(crop) => grid.cropped(crop),
        None => grid,
    }
}

/// For labels on this grid that have this record. They are signed if the label of the voxels outside a mask is -1. That
/// label, or 0 if they start at 1, is their nodata value.
pub fn label_writer_options(grid: Grid, record: &Value, outside_label: Option<u32>) -> WriteOptions {
    let is_signed = outside_label == Some(u32::MAX);
    let nodata = if is_signed { Some(-1.0) } else { (record["start_label"] == 1).then_some(0.0) };
    result_options(grid).attribute(OPTIONS_KEY, record.to_string()).nodata(nodata).signed(is_signed)
}

/// For any result on this grid.
pub(crate) fn result_options(grid: Grid) -> WriteOptions {
    WriteOptions::new().grid(grid).attribute(VERSION_KEY, env!("CARGO_PKG_VERSION"))
}
