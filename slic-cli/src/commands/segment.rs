//! `slic segment`: files to labels.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use slic_workflow::{Report, Segment, SegmentReport, Session, counted, intensity};

use crate::args::JobArgs;
use crate::console::{self, PrintArgs};
use crate::memory;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  A photograph, with a picture of the result:
    slic segment photo.jpg -o labels.npy --n-segments 400 --overlay boundaries.png
  The very labels that scikit-image gives:
    slic segment photo.png -o labels.npy --mode exact --n-segments 400 --compactness 10
  A scan that is larger than memory:
    slic segment scan.nxs:/entry/data/data -o labels.zarr --segment-size 10 --memory-limit 8GiB
  A time-lapse, whose segments keep their labels from frame to frame:
    slic segment movie.tif -o labels.tif --segment-size 12 --track
  Stacks that have a voxel size, into a folder:
    slic segment stacks/*.tif -o labels/ --format tif --segment-size 5um
  A satellite's bands, which have a file each:
    slic segment B04.tif --add-channel B03.tif --add-channel B02.tif -o labels.tif --segment-size 200m";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// NPY, TIFF, HDF5, NIfTI, MRC, Zarr, DICOM, PNG or JPEG, or a folder of slices. A dataset follows a colon:
    /// scan.h5:/data
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,

    /// The labels: a .npy, .tif, .ome.tif, .h5, .nxs, .zarr, .ome.zarr, .nii, .nii.gz or .mrc, a dataset such as ws.h5:/labels,
    /// or a folder, which several inputs need
    #[arg(short, long, value_name = "PATH", required_unless_present_any = ["overlay", "centres"])]
    output: Option<PathBuf>,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    job: JobArgs,
}

pub fn run(args: Args) -> Result<()> {
    let Args { inputs, output, print, job } = args;
    job.start_threads()?;
    let resources = job.resources();
    let has_limit = resources.memory_limit.is_some();
    let progress = Progress::new(print.quiet);
    let mut session = progress.session(resources);
    let for_all = job.request(output);
    let requests = for_all.for_each(&inputs)?;
    let segment = |session: &mut Session<'_>, request: Segment| {
        let mut report = progress.end(session.segment(&request))?;
        print_warnings(&mut report);
        print.print_result(&report, summary)
    };
    if inputs.len() == 1 {
        return requests.into_iter().try_for_each(|request| segment(&mut session, request));
    }

    // A device that cannot be used would fail every input.
    session.open_device()?;
    let mut failed = 0;
    for request in requests {
        if let Err(error) = segment(&mut session, request) {
            console::error(&error);
            failed += 1;
        }
        if has_limit {
            memory::trim();
        }
    }
    ensure!(failed == 0, "{failed} of {} inputs failed", inputs.len());
    Ok(())
}

/// Words the report's messages with flags, and prints its warnings.
pub fn print_warnings(report: &mut SegmentReport) {
    report.reword(console::flag);
    for warning in &report.warnings {
        console::warn(format_args!("{}: {warning}", report.facts.input));
    }
}

fn summary(report: &SegmentReport) -> String {
    let mut lines = vec![format!("Read   {}", report.facts)];
    lines.extend(report.notes.iter().map(|note| format!("Note   {note}")));
    lines.push(format!("Ran on {}", place_of_the_run(report)));
    lines.push(format!("Made   {}; {}", counts(report), choices(report)));
    let written: Vec<_> = [&report.output, &report.overlay, &report.centres].into_iter().flatten().cloned().collect();
    let seconds = report.elapsed_ms.unwrap_or_default() / 1000.0;
    lines.push(format!("Wrote  {} after {seconds:.2} s", written.join(", ")));
    lines.join("\n")
}

fn place_of_the_run(report: &SegmentReport) -> String {
    let mut text = format!("{} ({})", report.device, report.device_name);
    if report.slabs > 1 {
        text += &format!(" in {} slabs, reading the input {}", report.slabs, counted(report.passes.into(), "time"));
    }
    if let Some(reason) = &report.fallback_reason {
        text += &format!(", not a GPU: {reason}");
    }
    text
}

fn counts(report: &SegmentReport) -> String {
    let text = format!("{} from {}", counted(report.segments.into(), "segment"), counted(report.seeded.into(), "seed"));
    let in_frames = report.frames.iter().flat_map(|frames| frames.summaries()).map(|frame| frame.count());
    match in_frames.clone().min().zip(in_frames.max()) {
        Some((least, most)) if least < most => format!("{text}, {least} to {most} in a frame"),
        Some((each, _)) => format!("{text}, {each} in each frame"),
        None => text,
    }
}

/// What the job took for the options that follow the data.
fn choices(report: &SegmentReport) -> String {
    let mut phrases = vec![match report.noise {
        Some(noise) => format!("compactness {} for noise of {}", three_digits(report.compactness), three_digits(noise)),
        None => format!("compactness {}", report.compactness),
    }];
    phrases.extend((report.blur > 0.0).then(|| format!("blur {}", three_digits(report.blur))));
    phrases.push(match report.range {
        _ if report.channel_ranges.is_some() => "a range for each channel".to_owned(),
        Some((low, high)) => format!("range {} to {}", range_end(low), range_end(high)),
        None => "range unscaled".to_owned(),
    });
    phrases.extend(report.lab.then(|| "Lab".to_owned()));
    phrases.extend(report.merge.map(|merge| format!("{merge} merge")));
    phrases.join(", ")
}

fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// A percentile lies between two samples, and its last digits are only rounding.
fn range_end(value: f64) -> String {
    let rounded = format!("{value:.11e}").parse().unwrap_or(value);
    std::cmp::min_by_key(intensity(value), intensity(rounded), String::len)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_shows_no_rounding_noise() {
        let ends = [43000.32400000002, 0.1f32.into(), 4294967295.0].map(super::range_end);
        assert_eq!(ends, ["43000.324", "0.1", "4294967295"]);
    }
}
