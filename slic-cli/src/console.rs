//! Lines on standard output and standard error. Unlike `println!`, these do not panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Prints a line on standard output. A reader that has left, as `head` does, is no reason to stop the work.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout().lock(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Prints one line of JSON on standard output.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(value)?)
}

pub fn warn(warning: impl Display) {
    to_stderr(format_args!("warning: {warning}\n"));
}

pub fn error(error: &anyhow::Error) {
    to_stderr(format_args!("error: {error:#}\n"));
}

pub fn to_stderr(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}

/// `2 x 3 x 4`.
pub fn dimensions(lengths: &[usize]) -> String {
    lengths.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}

/// `1 seed`, or `2 seeds`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As short as its precision allows: samples are often f32, and may be huge or tiny.
pub fn intensity(value: f64) -> String {
    let text = if f64::from(value as f32) == value { format!("{:?}", value as f32) } else { format!("{value:?}") };
    text.trim_end_matches(".0").to_owned()
}
