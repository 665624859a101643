//! `slic info`: what a file's header says.

use std::path::PathBuf;

use anyhow::Result;
use slic_workflow::{Info, InfoPart, Report, dimensions};

use crate::args::ReadArgs;
use crate::console;

const EXAMPLES: &str = "\
Examples:
  slic info scan.nxs
  slic info slide.svs --series 2 --json";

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

pub fn run(args: Args) -> Result<()> {
    let mut info = slic_workflow::info(&args.input, &args.read.reading())?;
    info.reword(console::flag);
    if args.json {
        return console::print_json(&info);
    }
    let mut rows = match &info.facts {
        Some(facts) => rows_of_the_image(facts, &info),
        None => vec![("File", args.input.display().to_string())],
    };
    for (title, parts) in [("Dataset", &info.datasets), ("Series", &info.all_series), ("Level", &info.levels)] {
        rows.extend(parts.iter().map(|part| (title, describe(part))));
    }
    rows.extend(info.notes.iter().chain(&info.warnings).map(|note| ("Note", note.to_string())));
    rows.iter().try_for_each(|(title, text)| console::print(format_args!("{title:9}{text}")))
}

fn rows_of_the_image(facts: &slic_workflow::Facts, info: &Info) -> Vec<(&'static str, String)> {
    let mut shape = dimensions(&facts.shape);
    if facts.axis_names.iter().any(Option::is_some) {
        let names: Vec<_> = facts.axis_names.iter().map(|name| name.as_deref().unwrap_or("?")).collect();
        shape += &format!(" ({})", names.join(", "));
    }
    let mut rows = vec![("File", facts.to_string()), ("Shape", shape)];
    let steps = info.steps.iter().filter_map(|axis| {
        let text = format!("{} {} {}", axis.name(), axis.step()? as f32, axis.unit().unwrap_or_default());
        Some(text.trim().to_owned())
    });
    let steps: Vec<_> = steps.collect();
    if !steps.is_empty() {
        rows.push(("Steps", steps.join(", ")));
    }
    rows.extend(facts.colour_space.clone().map(|colour| ("Channels", colour)));
    rows.extend(facts.nodata.clone().map(|value| ("Nodata", value)));
    rows
}

fn describe(part: &InfoPart) -> String {
    let name = part.name.as_str().map_or_else(|| part.name.to_string(), str::to_owned);
    match (&part.shape, &part.dtype) {
        (Some(shape), Some(dtype)) => format!("{name}: {} of {dtype}", dimensions(shape)),
        _ => format!("{name}: cannot be read"),
    }
}
