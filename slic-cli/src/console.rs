//! Lines on standard output and standard error. Unlike `println!`, these do not panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use slic_host::Remedy;
use slic_workflow::Report;

/// An option that a message names, as its flag.
pub fn flag(remedy: &Remedy) -> String {
    let flag = match remedy.name() {
        "features" => "--feature".to_owned(),
        name => format!("--{}", name.replace('_', "-")),
    };
    match (remedy.name(), remedy.value()) {
        (_, None) | ("slic_zero" | "track" | "refine" | "overwrite" | "range_per_channel", Some("true")) => flag,
        ("range_per_channel", Some(value)) => format!("{flag}={value}"),
        (_, Some(value)) => format!("{flag} {value}"),
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct PrintArgs {
    /// Print one line of JSON for each input, instead of the summary
    #[arg(long)]
    pub json: bool,

    /// Print no summary and no progress bar. Warnings and errors still appear
    #[arg(short, long)]
    pub quiet: bool,
}

impl PrintArgs {
    /// Prints a report's notes and warnings, and then its JSON or its `summary`.
    pub fn print<R: Report>(self, mut report: R, summary: impl FnOnce(&R) -> String) -> Result<()> {
        report.reword(flag);
        for note in report.notes().iter().filter(|_| !self.quiet) {
            to_stderr(format_args!("note: {note}\n"));
        }
        report.warnings().iter().for_each(warn);
        self.print_result(&report, summary)
    }

    /// Prints only the JSON or the summary of a report that has been reworded.
    pub fn print_result<R: Report>(self, report: &R, summary: impl FnOnce(&R) -> String) -> Result<()> {
        match (self.json, self.quiet) {
            (true, _) => print_json(report),
            (false, false) => print(summary(report)),
            (false, true) => Ok(()),
        }
    }
}

/// Prints a line on standard output.
pub fn print(line: impl Display) -> Result<()> {
    unless_closed(writeln!(io::stdout().lock(), "{line}"))
}

/// Prints one line of JSON on standard output. It is never held whole, since a stack's may be long.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer(&mut out, value).map_err(io::Error::from);
    unless_closed(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// A reader that has left, as `head` does, is no reason to stop the work.
fn unless_closed(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn warn(warning: impl Display) {
    to_stderr(format_args!("warning: {warning}\n"));
}

pub fn error(error: &anyhow::Error) {
    let text = match error.downcast_ref::<slic_workflow::Error>() {
        Some(error) => error.message().worded(flag),
        None => with_causes(error),
    };
    to_stderr(format_args!("error: {text}\n"));
}

/// An error's text and then its causes'. The libraries' messages end in their causes already.
fn with_causes(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.ends_with(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

pub fn to_stderr(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}
