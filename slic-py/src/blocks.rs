//! Jobs as graphs of tasks. `slic_rs/dask` gives them to Dask.

use numpy::{IntoPyArray, PyArrayDescr, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use slic_host::blocks::{self, Given, Measure, Measured, Needs};

use crate::arrays::{Readable, dtype_of};
use crate::completed::Completed;
use crate::description::{Described, Ends, ends_of};
use crate::engine::Engine;
use crate::errors::Result;
use crate::options::Argument;
use crate::regions::{self, List, RegionOptions};
use crate::threads::without_gil;

/// An array's shape and type.
type Header<'py> = (Vec<usize>, Bound<'py, PyArrayDescr>);
/// A task's box of the samples, the pass whose labels it reads, and each part's pass, task and place.
type Task = (Option<Ends>, Option<usize>, Vec<(usize, usize, usize)>);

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

    /// Each one's name and tasks.
    fn passes(&self) -> Vec<(&'static str, Vec<Task>)> {
        let task = |Needs { samples, labels, parts }| {
            (
                samples.as_deref().map(ends_of),
                labels,
                parts.iter().map(|from| (from.pass, from.task, from.part)).collect(),
            )
        };
        self.0.passes().into_iter().map(|pass| (pass.name, pass.tasks.into_iter().map(task).collect())).collect()
    }

    /// Returns the labels, which are flat and may be empty, and the parts.
    fn run<'py>(
        &self,
        py: Python<'py>,
        engine: &Engine,
        task: (usize, usize),
        arrays: Vec<Bound<'py, PyAny>>,
        labels: Option<PyReadonlyArrayDyn<'py, u32>>,
        parts: Vec<Bound<'py, PyBytes>>,
    ) -> Result<(List<'py, u32>, Vec<Bound<'py, PyBytes>>)> {
        let (loan, mut arrays) = (engine.lend(py)?, arrays.iter().map(Readable::of).collect::<Result<Vec<_>>>()?);
        let labels = labels.as_ref().map_or(Ok(&[][..]), |labels| labels.as_slice()).map_err(PyErr::from)?;
        let parts = parts.iter().map(|part| part.as_bytes()).collect();
        let outcome = without_gil(py, || {
            let loan = &mut { loan };
            let engine = loan.engine()?;
            let arrays = arrays.iter_mut().map(|array| array.input(engine.device())).collect::<Result<_>>()?;
            Ok(self.0.run(engine, task.0, task.1, Given { arrays, labels, parts })?)
        })?;
        Ok((outcome.labels.into_pyarray(py), outcome.parts.iter().map(|part| PyBytes::new(py, part)).collect()))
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
