//! One segmentation.

use numpy::{IntoPyArray, PyArrayDyn};
use pyo3::prelude::*;

use crate::arrays::{Readable, Writable};
use crate::engine::{Engine, device_for};
use crate::errors::Result;
use crate::options::Options;
use crate::summary::{Centres, Summary};
use crate::threads::without_gil;
use crate::watcher::Watcher;

/// Returns the labels, unless they went to `out`, and the summary.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords, and a struct would cost each call time")]
pub fn segment<'py>(
    engine: &Engine,
    options: &Options,
    image: &Bound<'py, PyAny>,
    mask: Option<&Bound<'py, PyAny>>,
    seeds: Option<&Centres>,
    out: Option<&Bound<'py, PyAny>>,
    callback: Option<Py<PyAny>>,
    keep_centres: bool,
    time_stages: bool,
    may_fall_back: bool,
) -> Result<(Option<Bound<'py, PyArrayDyn<u32>>>, Summary)> {
    let py = image.py();
    let loan = engine.lend(py)?;
    let mut image = Readable::of(image)?;
    let mut mask = mask.map(Readable::of).transpose()?;
    let mut out = out.map(|out| Writable::of(out, mask.iter().chain([&image]))).transpose()?;
    let mut watcher = Watcher::new(callback);
    let outcome = without_gil(py, || {
        // The loan ends in here, so that it sees a panic, and frees memory without the GIL.
        let loan = &mut { loan };
        let engine = loan.engine()?;
        let has_gpu_array =
            mask.iter().chain([&image]).any(Readable::is_on_a_gpu) || out.iter().any(Writable::is_on_a_gpu);
        let device = device_for(engine, has_gpu_array);
        let mut job = engine.job(image.input(device)?, &options.options);
        job = job.keep_centres(keep_centres).time_stages(time_stages).may_fall_back(may_fall_back);
        if let Some(mask) = &mut mask {
            job = job.mask(mask.input(device)?);
        }
        if let Some(seeds) = seeds {
            job = job.seeds(&seeds.0);
        }
        job = job.on_progress(|progress| watcher.step(progress.stage(), progress.fraction()));
        Ok(match &mut out {
            Some(out) => (None, job.run_into(out.output(device)?)?),
            None => {
                job.run().map(slic_host::Segmentation::into_parts).map(|(labels, summary)| (Some(labels), summary))?
            }
        })
    });
    let (labels, summary) = watcher.outcome(outcome)?;
    Ok((labels.map(|labels| labels.into_pyarray(py)), Summary(summary)))
}
