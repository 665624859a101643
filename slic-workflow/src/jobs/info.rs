//! What a file's header says.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use slic_host::{Message, Options};
use slic_io::{AxisRole, Format, Image, Location, NamedAxis};

use crate::error::Result;
use crate::image::{Facts, ImageFile, notes_on_reading};
use crate::report::{plain_report, texts};
use crate::values::Reading;

/// Each series is found by reading the header anew, so only this many are listed.
const MAX_SERIES: usize = 32;

/// What [`info`] found. Where a dataset must still be named, the keys of the facts serialise as null.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The image, unless the file has several datasets and none was named.
    #[serde(skip)]
    pub facts: Option<Facts>,
    #[serde(flatten)]
    keys_of_the_facts: Value,
    /// The name, role and step of each of its axes but the channels'.
    #[serde(skip)]
    pub steps: Vec<NamedAxis>,
    /// The arrays in an HDF5 file or a Zarr group.
    pub datasets: Vec<InfoPart>,
    /// The first 32 images, if the file has several.
    pub all_series: Vec<InfoPart>,
    /// The levels of a pyramid.
    pub levels: Vec<InfoPart>,
    /// See [`Report::notes`](crate::Report::notes).
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// See [`Report::warnings`](crate::Report::warnings).
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
}

plain_report!(Info);

/// A dataset, a series or a level. One that cannot be opened has no shape and no type.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InfoPart {
    /// What chooses it: a dataset's path, or a number.
    pub name: Value,
    /// The length of each axis.
    pub shape: Option<Vec<usize>>,
    /// The type of the samples.
    pub dtype: Option<String>,
}

impl InfoPart {
    fn numbered(number: usize, image: Option<Image>) -> Self {
        let shape = image.as_ref().map(|image| image.shape().to_vec());
        Self { name: number.into(), shape, dtype: image.map(|image| image.dtype().to_string()) }
    }
}

/// Tells what a file holds, from its header alone.
///
/// # Errors
/// If it cannot be opened.
pub fn info(path: &Path, reading: &Reading) -> Result<Info> {
    // Whatever keeps the datasets from being listed keeps the file from being opened too.
    let datasets = slic_io::datasets(path).unwrap_or_default().into_iter().map(|dataset| InfoPart {
        name: dataset.name().into(),
        shape: Some(dataset.shape().to_vec()),
        dtype: Some(dataset.dtype().to_string()),
    });
    let mut info = Info {
        facts: None,
        keys_of_the_facts: Value::Null,
        steps: Vec::new(),
        datasets: datasets.collect(),
        all_series: Vec::new(),
        levels: Vec::new(),
        notes: Vec::new(),
        warnings: Vec::new(),
    };
    // A file that leaves the choice of a series or a dataset to its user is what this job is for.
    let first_series = Reading { series: reading.series.or(Some(1)), ..reading.clone() };
    let opened =
        ImageFile::open(path, reading).or_else(|error| ImageFile::open(path, &first_series).map_err(|_| error));
    match opened {
        Ok(file) => info.describe(file)?,
        Err(_) if info.datasets.len() > 1 && reading.series.or(reading.level).is_none() => info.leave_open(path),
        Err(error) => return Err(error),
    }
    Ok(info)
}

impl Info {
    fn describe(&mut self, mut file: ImageFile) -> Result<()> {
        file.channel_axis = file.find_channel_axis(None)?;
        let image = &file.image;
        let open =
            |series, level| Reading { series: Some(series), level, ..file.reading.clone() }.options().open(&file.path);
        if image.series_count() > 1 {
            let all = 1..=image.series_count().min(MAX_SERIES);
            self.all_series = all.map(|series| InfoPart::numbered(series, open(series, None).ok())).collect();
        }
        if image.level_count() > 1 {
            let all = 0..image.level_count();
            self.levels = all.map(|level| InfoPart::numbered(level, open(image.series(), Some(level)).ok())).collect();
        }
        self.steps = image.named_axes().iter().filter(|axis| axis.role() != AxisRole::Channel).cloned().collect();
        self.notes = notes_on_reading(&file, false);
        // What would keep a segmentation with the defaults from starting.
        let refusal = Options::new().complete(image.shape(), Some(&image.description())).err();
        self.warnings.extend(refusal.map(|error| error.message().clone()));
        self.facts = Some(Facts::of(&file));
        self.keys_of_the_facts = serde_json::json!(self.facts);
        Ok(())
    }

    /// For a container whose dataset must still be named.
    fn leave_open(&mut self, path: &Path) {
        let mut keys = serde_json::json!(Facts::default());
        keys.as_object_mut().into_iter().flatten().for_each(|(_, value)| *value = Value::Null);
        keys["input"] = path.display().to_string().into();
        let format = if Location::parse(path).file().is_file() { Format::Hdf5 } else { Format::Zarr };
        keys["format"] = format.to_string().into();
        self.keys_of_the_facts = keys;
        self.notes.push("name one of the datasets after a colon".into());
    }
}
