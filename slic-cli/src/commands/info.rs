//! `slic info`: what a file's header says.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use slic_io::{AxisRole, Format, Image, NamedAxis};

use crate::args::ReadArgs;
use crate::channel_axis;
use crate::console::{self, dimensions, intensity};
use crate::description::{self, Description};
use crate::input::Input;

const EXAMPLES: &str = "\
Examples:
  slic info scan.nxs
  slic info slide.svs --series 2 --json";

/// Each series is found by reading the header anew, so only this many are listed.
const MAX_SERIES: usize = 32;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file, a dataset or a folder, as `segment` takes it
    #[arg(value_name = "FILE")]
    input: PathBuf,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    read: ReadArgs,
}

/// A dataset, a series or a level.
#[derive(Serialize)]
struct Part {
    /// What chooses it: a dataset's path, or a number.
    name: Value,
    shape: Option<Vec<usize>>,
    dtype: Option<String>,
}

impl Part {
    /// One that cannot be opened is still listed.
    fn numbered(number: usize, image: Option<Image>) -> Self {
        let (shape, dtype) = image.map(|image| (image.shape().to_vec(), image.dtype().to_string())).unzip();
        Self { name: number.into(), shape, dtype }
    }
}

#[derive(Default, Serialize)]
struct Parts {
    datasets: Vec<Part>,
    all_series: Vec<Part>,
    levels: Vec<Part>,
}

pub fn run(args: &Args) -> Result<()> {
    let part = |dataset: &slic_io::Dataset| Part {
        name: dataset.name().into(),
        shape: Some(dataset.shape().to_vec()),
        dtype: Some(dataset.dtype().to_string()),
    };
    // Whatever keeps them from being listed keeps the file from being opened too.
    let datasets = slic_io::datasets(&args.input).unwrap_or_default().iter().map(part).collect();
    let mut parts = Parts { datasets, ..Parts::default() };
    let open = |series| Input::open_any(&args.input, &ReadArgs { series, ..args.read.clone() });
    // A file that leaves the choice of a series or a dataset to its user is what this command is for.
    let input = match open(args.read.series).or_else(|error| open(args.read.series.or(Some(1))).or(Err(error))) {
        Ok(input) => Some(input),
        Err(_) if parts.datasets.len() > 1 && args.read.series.or(args.read.level).is_none() => None,
        Err(error) => return Err(error),
    };
    if let Some(image) = input.as_ref().map(|input| &input.image) {
        let other = |series, level| {
            ReadArgs { series: Some(series), level, ..args.read.clone() }.options().open(&args.input).ok()
        };
        let all_series = (1..=image.series_count().min(MAX_SERIES)).filter(|_| image.series_count() > 1);
        parts.all_series = all_series.map(|series| Part::numbered(series, other(series, None))).collect();
        let levels = (0..image.level_count()).filter(|_| image.level_count() > 1);
        parts.levels = levels.map(|level| Part::numbered(level, other(image.series(), Some(level)))).collect();
    }
    if args.json {
        console::print_json(&json(args, input.as_ref(), &parts)?)
    } else {
        console::print(text(args, input.as_ref(), &parts))
    }
}

fn json(args: &Args, input: Option<&Input>, parts: &Parts) -> Result<Value> {
    let mut json = serde_json::to_value(input.map(Description::of).unwrap_or_default())?;
    if input.is_none() {
        json.as_object_mut().into_iter().flatten().for_each(|(_, value)| *value = Value::Null);
        json["input"] = args.input.display().to_string().into();
        let is_file = slic_io::split_dataset(&args.input).0.is_file();
        json["format"] = if is_file { Format::Hdf5 } else { Format::Zarr }.to_string().into();
    }
    json["warnings"] = input.and_then(description::doubt_of_the_shape).into_iter().collect();
    serde_json::to_value(parts)?.as_object().into_iter().flatten().for_each(|(key, list)| json[key] = list.clone());
    Ok(json)
}

fn text(args: &Args, input: Option<&Input>, parts: &Parts) -> String {
    let mut rows = Vec::new();
    let description = input.map(Description::of);
    rows.push(("File", description.as_ref().map_or_else(|| args.input.display().to_string(), ToString::to_string)));
    if let Some(image) = input.map(|input| &input.image) {
        let axes = channel_axis::names(image).map_or(String::new(), |names| format!(" ({names})"));
        rows.push(("Shape", format!("{}{axes}", dimensions(image.shape()))));
        let step = |axis: &NamedAxis| {
            let text = format!("{} {} {}", axis.name(), axis.step()? as f32, axis.unit().unwrap_or_default());
            Some(text.trim().to_owned()).filter(|_| axis.role() != AxisRole::Channel)
        };
        let steps: Vec<_> = image.named_axes().iter().filter_map(step).collect();
        rows.extend((!steps.is_empty()).then(|| ("Steps", steps.join(", "))));
        rows.extend(image.colour_space().map(|colour| ("Channels", colour.to_string())));
        rows.extend(image.nodata().map(|value| ("Nodata", intensity(value))));
    }
    for (title, list) in [("Dataset", &parts.datasets), ("Series", &parts.all_series), ("Level", &parts.levels)] {
        for part in list {
            let name = part.name.as_str().map_or_else(|| part.name.to_string(), str::to_owned);
            let array = part.shape.as_ref().zip(part.dtype.as_ref());
            let array =
                array.map_or("cannot be read".into(), |(shape, dtype)| format!("{} of {dtype}", dimensions(shape)));
            rows.push((title, format!("{name}: {array}")));
        }
    }
    let notes = description.map_or_else(|| vec!["name one of the datasets after a colon".into()], |known| known.notes);
    rows.extend(notes.into_iter().chain(input.and_then(description::doubt_of_the_shape)).map(|note| ("Note", note)));
    rows.iter().map(|(title, text)| format!("{title:9}{text}")).collect::<Vec<_>>().join("\n")
}
