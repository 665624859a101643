//! The jobs of `slic-workflow`, from file to file.
//!
//! Only the calling thread may run Python's signal handlers. So a job runs on threads of its own, and that one watches.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slic_workflow::{Event, Report, Segment, Session};

use crate::engine::Engine;
use crate::errors::{OptionError, Result};
use crate::options::Options;
use crate::threads::{new_pool, without_gil};
use crate::watcher::PATIENCE;
use crate::wording::as_argument;

/// What a job has to tell Python.
enum News {
    Progress(f64),
    Waiting(PathBuf),
}

/// The job waits until this is dropped, so that what Python raises stops it there.
type Receipt = Sender<()>;

fn request<T: DeserializeOwned>(json: &str) -> Result<T> {
    // Read as a value first, an error names its keyword and not a place in the text.
    let fields: Value = serde_json::from_str(json).map_err(|error| OptionError::new_err(error.to_string()))?;
    Ok(serde_path_to_error::deserialize(fields).map_err(|error| OptionError::new_err(error.to_string()))?)
}

fn run(session: &mut Session<'_>, job: &str, json: &str, options: &slic_host::Options) -> Result<Value> {
    Ok(match job {
        "segment" => {
            let mut request: Segment = request(json)?;
            request.options = options.clone();
            session.segment(&request)?.to_json(as_argument)
        }
        "regions" => session.regions(&request(json)?)?.iter().map(|report| report.to_json(as_argument)).collect(),
        "coarsen" => session.coarsen(&request(json)?)?.to_json(as_argument),
        "components" => session.components(&request(json)?)?.to_json(as_argument),
        "paint" => session.paint(&request(json)?)?.to_json(as_argument),
        "outlines" => session.outlines(&request(json)?)?.to_json(as_argument),
        "overlay" => session.overlay(&request(json)?)?.to_json(as_argument),
        _ => return Err(OptionError::new_err(format!("there is no job `{job}`")).into()),
    })
}

/// The job's end of the line to the calling thread. It sends only what is new, and what Python has asked for.
fn reporter(
    line: Sender<(News, Receipt)>,
    has_callback: bool,
    is_cancelled: &AtomicBool,
) -> impl FnMut(Event<'_>) -> ControlFlow<()> + Send {
    let mut last_share = None;
    let mut has_waited = false;
    move |event| {
        let news = match event {
            Event::Progress(share) if has_callback && last_share.replace(share) != Some(share) => {
                Some(News::Progress(share))
            }
            Event::Waiting(folder) if !std::mem::replace(&mut has_waited, true) => Some(News::Waiting(folder.into())),
            _ => None,
        };
        if let Some(news) = news {
            let (receipt, handled) = mpsc::channel();
            _ = line.send((news, receipt));
            _ = handled.recv();
        }
        if is_cancelled.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Runs Python's signal handlers and gives `tell` the news, until the job ends. It returns what either raised.
fn watch(
    line: Receiver<(News, Receipt)>,
    is_cancelled: &AtomicBool,
    tell: impl Fn(Python<'_>, &News) -> PyResult<()>,
) -> PyResult<()> {
    loop {
        let received = match line.recv_timeout(PATIENCE) {
            Ok(received) => Some(received),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        let outcome = Python::attach(|py| {
            py.check_signals()?;
            received.as_ref().map_or(Ok(()), |(news, _)| tell(py, news))
        });
        if outcome.is_err() {
            is_cancelled.store(true, Ordering::Relaxed);
            return outcome;
        }
    }
}

/// Runs the request that `json` holds, with these options if it is a segmentation, and returns its report as JSON.
#[pyfunction]
pub fn run_file_job(
    py: Python<'_>,
    engine: &Engine,
    job: &str,
    json: &str,
    options: &Options,
    callback: Option<Py<PyAny>>,
    on_wait: Py<PyAny>,
) -> Result<String> {
    let loan = engine.lend(py)?;
    let tell = |py: Python<'_>, news: &News| match (news, &callback) {
        (News::Progress(share), Some(callback)) => callback.call1(py, (job, share)).map(drop),
        (News::Progress(_), None) => Ok(()),
        (News::Waiting(folder), _) => {
            let what = format!("waiting for another program's lock on the folder {}", folder.display());
            on_wait.call1(py, (what,)).map(drop)
        }
    };
    without_gil(py, || {
        let is_cancelled = AtomicBool::new(false);
        let (sender, receiver) = mpsc::channel();
        let on_event = reporter(sender, callback.is_some(), &is_cancelled);
        let mut report = None;
        // The pool is the job's own, so no thread that holds one job's locks can take up another.
        new_pool(engine.threads)?.in_place_scope(|scope| {
            scope.spawn(|_| {
                let mut loan = loan;
                let run_on = |engine| run(&mut Session::on(engine).on_event(on_event), job, json, &options.options);
                report = Some(loan.engine().and_then(run_on));
            });
            watch(receiver, &is_cancelled, tell)
        })?;
        Ok(report.expect("the job has ended")?.to_string())
    })
}
