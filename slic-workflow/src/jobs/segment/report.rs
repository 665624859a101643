//! What a segmentation read, did and wrote.

use std::mem::discriminant;
use std::path::PathBuf;

use serde::{Serialize, Serializer};
use slic_host::{Device, Engine, Merge, Message, Remedy, Summary, Warning, message};

use super::Segment;
use super::task::Task;
use crate::image::Facts;
use crate::report::{Report, Wording, device_name, peak_resident, reword, texts};

/// How many further frames a warning names.
const MAX_NAMED: usize = 8;

/// What [`Session::segment`](crate::Session::segment) read, did and wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SegmentReport {
    /// What the input is.
    #[serde(flatten)]
    pub facts: Facts,
    /// See [`Report::notes`].
    #[serde(serialize_with = "texts")]
    pub notes: Vec<Message>,
    /// The options, as the labels record them in `slic_options`.
    pub options: serde_json::Value,
    /// Where the job ran.
    pub device: String,
    /// The GPU's name, or the CPU's threads and instructions.
    pub device_name: String,
    /// Why the job ran on the CPU, if it could have taken a GPU.
    pub fallback_reason: Option<String>,
    /// The compactness that was used.
    pub compactness: f64,
    /// The noise that chose the compactness and the blur, as a share of the range.
    pub noise: Option<f64>,
    /// The weight w of the automatic blur, whose filter is (w, 1 - 2w, w). It is 0 if there was none.
    pub blur: f64,
    /// The merge that was used, unless connectivity was off.
    pub merge: Option<Merge>,
    /// Whether the colours were converted to Lab.
    pub lab: bool,
    /// The intensities that were scaled to 0 and 1, unless they were left unscaled.
    pub range: Option<(f64, f64)>,
    /// Each channel's range, if they had their own.
    pub channel_ranges: Option<Vec<(f64, f64)>>,
    /// 1 if the job fitted in memory.
    pub slabs: u32,
    /// How often the input was read.
    pub passes: u32,
    /// The seeds that were placed, in all frames.
    pub seeded: u32,
    /// The segments that were made, in all frames.
    pub segments: u32,
    /// The label of masked voxels, 0 or -1, if there was a mask or a nodata value.
    pub outside_label: Option<i32>,
    /// The input's axis of frames.
    pub frame_axis: Option<usize>,
    /// What each frame gave.
    pub frames: Option<FrameReports>,
    /// See [`Report::warnings`]. With frames there is one of each kind, which names the frames that it is for.
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
    /// The process's peak resident memory so far, on Linux.
    pub peak_host_bytes: Option<u64>,
    /// The job's working memory on a GPU.
    pub peak_device_bytes: Option<u64>,
    /// The file of labels.
    pub output: Option<String>,
    /// The picture.
    pub overlay: Option<String>,
    /// The file of centres.
    pub centres: Option<String>,
    /// From opening the input to closing the outputs. A benchmark has other times in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_ms: Option<f64>,
}

impl SegmentReport {
    pub(super) fn new(request: &Segment, task: &Task, engine: &Engine, summary: Summary) -> Self {
        let subject = &task.subject;
        let name = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let mut notes = subject.notes.clone();
        notes.extend(summary.notes().iter().filter(|note| !subject.notes.contains(note)).cloned());
        let mut warnings = subject.warnings.clone();
        warnings.extend(summary.warnings().iter().map(|warning| with_its_frames(warning, summary.frames())));
        Self {
            facts: subject.facts.clone(),
            notes,
            options: task.record.clone(),
            device: summary.device().to_string(),
            device_name: device_name(engine, summary.device()),
            fallback_reason: summary.fallback_reason().map(str::to_owned),
            compactness: summary.compactness(),
            noise: summary.noise(),
            blur: summary.blur(),
            merge: summary.merge(),
            lab: summary.used_lab(),
            range: summary.range(),
            channel_ranges: Some(summary.channel_ranges().to_vec()).filter(|ranges| !ranges.is_empty()),
            slabs: summary.slabs(),
            passes: summary.passes(),
            seeded: summary.seeded(),
            segments: summary.count(),
            outside_label: summary.outside_label().map(u32::cast_signed),
            frame_axis: subject.completed.frame_axis,
            warnings,
            peak_host_bytes: peak_resident(),
            peak_device_bytes: (summary.device() != Device::Cpu).then(|| summary.peak_memory()),
            output: name(&request.output),
            overlay: name(&request.overlay),
            centres: name(&request.centres),
            elapsed_ms: None,
            frames: (!summary.frames().is_empty()).then_some(FrameReports { summary, word: Remedy::to_string }),
        }
    }
}

impl Report for SegmentReport {
    fn notes(&self) -> &[Message] {
        &self.notes
    }

    fn warnings(&self) -> &[Message] {
        &self.warnings
    }

    fn reword(&mut self, word: Wording) {
        reword(&mut self.notes, word);
        reword(&mut self.warnings, word);
        if let Some(frames) = &mut self.frames {
            frames.word = word;
        }
    }
}

/// A stack's warning, which has the first frame's figures, with the frames that have one of its kind.
fn with_its_frames(warning: &Warning, frames: &[Summary]) -> Message {
    let has_it = |frame: &Summary| frame.warnings().iter().any(|own| discriminant(own) == discriminant(warning));
    let mut having = (0..frames.len()).filter(|&frame| has_it(&frames[frame]));
    let Some(first) = having.next() else { return warning.message() };
    let others = having.clone().count();
    if others == 0 {
        return message!(format!("frame {first}: "), warning.message());
    }
    let mut named: Vec<_> = having.take(MAX_NAMED).map(|frame| frame.to_string()).collect();
    named.extend((others > MAX_NAMED).then(|| "...".to_owned()));
    message!(format!("frame {first}, and {others} more ({}): ", named.join(", ")), warning.message())
}

/// What each frame of a stack gave. It serialises as a list of `seeded`, `segments` and `warnings`, whose texts are only
/// made then, one frame at a time.
#[derive(Clone, Debug)]
pub struct FrameReports {
    summary: Summary,
    word: Wording,
}

impl FrameReports {
    /// The engine's summary of each frame.
    pub fn summaries(&self) -> &[Summary] {
        self.summary.frames()
    }
}

impl Serialize for FrameReports {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Frame {
            seeded: u32,
            segments: u32,
            warnings: Vec<String>,
        }
        serializer.collect_seq(self.summaries().iter().map(|frame| Frame {
            seeded: frame.seeded(),
            segments: frame.count(),
            warnings: frame.warnings().iter().map(|warning| warning.message().worded(self.word)).collect(),
        }))
    }
}
