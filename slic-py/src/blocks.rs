//! Jobs as graphs of tasks. `slic_rs/dask` gives them to Dask.

use numpy::{IntoPyArray, PyArrayDescr, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use slic_host::blocks::{self, Given, Measure, Measured, Part, PartView, PassInfo};
use slic_host::{EngineBuilder, Warning};

use crate::arrays::{Readable, dtype_of};
use crate::completed::Completed;
use crate::description::{Described, Ends, ends_of};
use crate::engine::Engine;
use crate::errors::Result;
use crate::fork::{PerProcess, ProcessBound};
use crate::options::Argument;
use crate::regions::{self, List, RegionOptions};
use crate::summary::{Summary, fields};
use crate::threads::without_gil;
use crate::wording::worded;

/// An array's shape and type.
type Header<'py> = (Vec<usize>, Bound<'py, PyArrayDescr>);
/// A pass's name; each task's box of the samples, if they read any; the number of parts that each reads; and for all
/// those parts in turn their pass, their task, their place and whether they are the reader's own.
type Pass<'py> = (&'static str, Vec<Ends>, Vec<usize>, List<'py, u32>);
/// A part's note, its body and its ticket.
type GivenPart<'py> = (Bound<'py, PyBytes>, PyReadonlyArray1<'py, u64>, Bound<'py, Ticket>);
type NewPart<'py> = (Bound<'py, PyBytes>, List<'py, u64>, Ticket);

/// What a worker has kept for a part is freed with this. A forked child leaves that to its parent.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Ticket(ProcessBound<blocks::Ticket>);

#[pymethods]
impl Ticket {
    #[new]
    fn new() -> Self {
        Self(ProcessBound::new(blocks::Ticket::default()))
    }

    /// The size of the body that it has in its part's stead, or else 0.
    fn deferred_bytes(&self) -> usize {
        self.0.get().map_or(0, blocks::Ticket::deferred_words) * size_of::<u64>()
    }

    /// A copy of that body.
    fn deferred_body<'py>(&self, py: Python<'py>) -> Result<Option<List<'py, u64>>> {
        let Some(ticket) = self.0.get() else { return Ok(None) };
        Ok(without_gil(py, || Ok(ticket.deferred_body()?))?.map(|body| body.into_pyarray(py)))
    }
}

/// What this process runs tasks on.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Worker {
    settings: EngineBuilder,
    most_kept: Option<u64>,
    opened: PerProcess<blocks::Worker>,
}

impl Worker {
    fn opened(&self, py: Python<'_>) -> Result<std::sync::Arc<blocks::Worker>> {
        self.opened.get(py, || Ok(blocks::Worker::new(&self.settings, self.most_kept)?))
    }
}

#[pymethods]
impl Worker {
    #[new]
    fn new(device: &str, threads: Option<usize>, most_kept: Option<u64>) -> Result<Self> {
        let mut settings = slic_host::Engine::builder().device(device.parse()?);
        if let Some(threads) = threads {
            settings = settings.threads(threads);
        }
        Ok(Self { settings, most_kept, opened: PerProcess::new() })
    }

    /// It opens the device.
    fn device(&self, py: Python<'_>) -> Result<String> {
        Ok(self.opened(py)?.device().to_string())
    }

    fn usage<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let usage = self.opened(py)?.usage();
        Ok(fields!(py, held: usage.held, kept: usage.kept, peak: usage.peak, reuses: usage.reuses,
            alone: usage.alone, refused: usage.refused))
    }
}

/// The warnings of some of a stack's frames. Only all together could show that a nodata value is of no use.
#[pyfunction]
pub fn warnings_of_some_frames(summary: &Summary) -> Vec<String> {
    let holds_for_all = |warning: &&Warning| !matches!(warning, Warning::UnusedNodata { .. });
    summary.0.warnings().iter().filter(holds_for_all).map(|warning| worded(&warning.message())).collect()
}

/// Checks the name of a device, which only the workers need to have.
#[pyfunction]
pub fn check_device(device: &str) -> Result<()> {
    Ok(device.parse::<slic_host::Device>().map(drop)?)
}

#[pyclass(frozen, module = "slic_rs._native")]
pub struct BlockJob(blocks::BlockJob);

#[pymethods]
impl BlockJob {
    #[staticmethod]
    fn segment(
        completed: &Completed,
        image: Header<'_>,
        mask: Option<Header<'_>>,
        chunks: Vec<Vec<usize>>,
    ) -> Result<Self> {
        let mask = mask.as_ref().map(|(shape, dtype)| dtype_of(dtype).map(|dtype| (&shape[..], dtype))).transpose()?;
        let image = (&image.0[..], dtype_of(&image.1)?);
        Ok(Self(blocks::BlockJob::segment(&completed.for_one_frame()?, image, mask, &chunks)?))
    }

    /// `measure` is "shapes", "adjacency", or an image's type and channels for its intensities.
    #[staticmethod]
    fn regions(
        options: &RegionOptions,
        description: Option<Described>,
        labels: Header<'_>,
        measure: &Bound<'_, PyAny>,
        chunks: Vec<Vec<usize>>,
    ) -> Result<Self> {
        let named = [("shapes", Measure::Shapes), ("adjacency", Measure::Adjacency)];
        let measure = match measure.extract::<(Bound<'_, PyArrayDescr>, usize)>() {
            Ok((dtype, channels)) => Measure::Intensities(dtype_of(&dtype)?, channels),
            Err(_) => Argument { name: "measure", value: measure }.choice(&named)?,
        };
        let labels = (&labels.0[..], dtype_of(&labels.1)?);
        let description = description.map(|described| described.for_engine());
        Ok(Self(blocks::BlockJob::described_regions(&options.0, labels, description.as_ref(), measure, &chunks)?))
    }

    fn chunks(&self) -> Vec<Vec<usize>> {
        self.0.chunks()
    }

    fn passes<'py>(&self, py: Python<'py>) -> Vec<Pass<'py>> {
        let describe = |PassInfo { name, tasks }| {
            let boxes = tasks.iter().filter_map(|needs| needs.samples.as_deref().map(ends_of)).collect();
            let counts = tasks.iter().map(|needs| needs.parts.len()).collect();
            let parts = tasks.iter().flat_map(|needs| &needs.parts);
            let numbers = parts.flat_map(|from| [from.pass, from.task, from.part, from.is_own.into()]);
            (name, boxes, counts, Vec::from_iter(numbers.map(|number| number as u32)).into_pyarray(py))
        };
        self.0.passes().map(describe).collect()
    }

    /// The place of each part that a task reads, among those of the task that made it.
    fn places(&self, task: (usize, usize)) -> Vec<usize> {
        self.0.needs(task.0, task.1).into_iter().flat_map(|needs| needs.parts).map(|from| from.part).collect()
    }

    /// Returns the labels, which are flat and may be empty, the parts, and any summary.
    fn run<'py>(
        &self,
        py: Python<'py>,
        worker: &Worker,
        task: (usize, usize),
        arrays: Vec<Bound<'py, PyAny>>,
        parts: Vec<GivenPart<'py>>,
    ) -> Result<(List<'py, u32>, Vec<NewPart<'py>>, Option<Summary>)> {
        let worker = worker.opened(py)?;
        let mut arrays = arrays.iter().map(Readable::of).collect::<Result<Vec<_>>>()?;
        let spare_tickets = Vec::from_iter(parts.iter().map(|_| blocks::Ticket::default()));
        let mut views = Vec::new();
        for ((note, body, ticket), spare) in parts.iter().zip(&spare_tickets) {
            let body = body.as_slice().map_err(PyErr::from)?;
            views.push(PartView { note: note.as_bytes(), body, ticket: ticket.get().0.get().unwrap_or(spare) });
        }
        let outcome = without_gil(py, || {
            let arrays = arrays.iter_mut().map(|array| array.input(worker.device())).collect::<Result<_>>()?;
            Ok(self.0.run(&worker, task.0, task.1, Given { arrays, parts: views })?)
        })?;
        let part = |Part { note, body, ticket }| {
            (PyBytes::new(py, &note), body.into_pyarray(py), Ticket(ProcessBound::new(ticket)))
        };
        Ok((
            outcome.labels.into_pyarray(py),
            outcome.parts.into_iter().map(part).collect(),
            outcome.summary.map(Summary),
        ))
    }

    /// The ids, and the fields of each result that the measure has.
    fn measured<'py>(
        &self,
        py: Python<'py>,
        engine: &Engine,
        part: &[u8],
    ) -> Result<(List<'py, u64>, Vec<Bound<'py, PyDict>>)> {
        let loan = engine.lend(py)?;
        let (ids, measured) = without_gil(py, || Ok(self.0.measured({ loan }.engine()?, part)?))?;
        let fields = match measured {
            Measured::Shapes(shapes, axes) => vec![regions::shapes(py, &shapes)?, regions::principal_axes(py, &axes)?],
            Measured::Adjacency(graph) => vec![regions::adjacency(py, &graph)?],
            Measured::Intensities(found) => vec![regions::intensities(py, &found)?],
        };
        Ok((ids.into_pyarray(py), fields))
    }
}
