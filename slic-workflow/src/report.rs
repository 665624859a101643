//! What the reports of all jobs share.

use std::time::Duration;

use serde::{Serialize, Serializer};
use slic_host::{Device, Engine, Message, Remedy};

/// How an interface words an option that a message names: the command as a flag, and Python as a keyword.
pub type Wording = fn(&Remedy) -> String;

/// What a job read, did and wrote. It serialises with the keys of the command's `--json`.
pub trait Report: Clone + Serialize {
    /// What was left out of the inputs, guessed or chosen, and the options that decide otherwise.
    fn notes(&self) -> &[Message];

    /// Signs that the result is not what was wanted.
    fn warnings(&self) -> &[Message];

    /// Turns every message into plain text, in which `word` has worded the options. Until then they have Rust's names.
    fn reword(&mut self, word: Wording);

    /// The report as JSON, with the options in its messages as `word` words them.
    fn to_json(&self, word: Wording) -> serde_json::Value {
        let mut report = self.clone();
        report.reword(word);
        serde_json::to_value(report).expect("a report has only keys of text")
    }
}

/// Makes a [`Report`] of a struct whose messages are all in its fields `notes` and `warnings`.
macro_rules! plain_report {
    ($type:ty) => {
        impl $crate::report::Report for $type {
            fn notes(&self) -> &[slic_host::Message] {
                &self.notes
            }

            fn warnings(&self) -> &[slic_host::Message] {
                &self.warnings
            }

            fn reword(&mut self, word: $crate::report::Wording) {
                $crate::report::reword(&mut self.notes, word);
                $crate::report::reword(&mut self.warnings, word);
            }
        }
    };
}
pub(crate) use plain_report;

pub(crate) fn reword(messages: &mut [Message], word: Wording) {
    for message in messages {
        *message = message.worded(word).into();
    }
}

/// Serialises messages as a list of texts.
pub(crate) fn texts<S: Serializer>(messages: &[Message], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(messages.iter().map(Message::to_string))
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// The median of one time or more.
pub(crate) fn median(times: &[f64]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The most bytes that the process has had resident at once, where Linux tells it.
pub(crate) fn peak_resident() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1)?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// The name of a device on which an engine has run. It opens no GPU.
pub(crate) fn device_name(engine: &Engine, device: Device) -> String {
    if device == Device::Cpu { engine.cpu_name() } else { engine.device_name() }
}
