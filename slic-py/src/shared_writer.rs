//! Zarr labels that a cluster's workers write.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{PyArray1, PyArrayDescr, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use slic_host::DType;
use slic_io::{Commit, SharedArray, SharedLabels, SharedLevel, WriteOptions};

use crate::arrays::{dtype_of, with_element};
use crate::description::Described;
use crate::errors::{Result, bad_input};
use crate::fork::ProcessBound;
use crate::regions::List;
use crate::threads::{on_all_cores, without_gil};
use crate::writers::{described_options, finish_commit};

/// A [`SharedArray`] that can be pickled.
type Array<'py> = (PathBuf, PathBuf, Vec<usize>, Vec<usize>, Bound<'py, PyArrayDescr>, bool);
/// Its array, the shape of its chunks, its axes and its picks.
type Level<'py> = (Array<'py>, Vec<usize>, Vec<Option<usize>>, Vec<List<'py, usize>>);

/// The client's hold on the output. A forked child leaves it to its parent.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct SharedWriter {
    labels: ProcessBound<Mutex<Option<SharedLabels>>>,
    label_type: Option<DType>,
}

fn label_options(description: Described, label_type: Option<DType>) -> WriteOptions {
    described_options(description, true, false).label_type(label_type)
}

impl SharedWriter {
    /// The lock is only held together with the GIL.
    fn slot(&self) -> Option<MutexGuard<'_, Option<SharedLabels>>> {
        Some(self.labels.get()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[pymethods]
impl SharedWriter {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        shape: Vec<usize>,
        block: Vec<usize>,
        description: Described,
        overwrite: bool,
        label_type: Option<&Bound<'_, PyArrayDescr>>,
    ) -> Result<Self> {
        let label_type = label_type.map(dtype_of).transpose()?;
        let options = label_options(description, label_type).overwrite(overwrite);
        let labels = on_all_cores(py, || Ok(SharedLabels::create(&options, &path, &shape, &block)?))?;
        Ok(Self { labels: ProcessBound::new(Mutex::new(Some(labels))), label_type })
    }

    fn levels<'py>(&self, py: Python<'py>) -> Vec<Level<'py>> {
        let levels = self.slot().and_then(|slot| Some(slot.as_ref()?.levels().to_vec())).unwrap_or_default();
        let described = |SharedLevel { array, axes, picks }| {
            let SharedArray { output, folder, shape, chunk, dtype, is_signed } = array;
            let picks = picks.into_iter().map(|along| PyArray1::from_vec(py, along)).collect();
            (
                (output, folder, shape, chunk.clone(), with_element!(dtype, A => numpy::dtype::<A>(py)), is_signed),
                chunk,
                axes,
                picks,
            )
        };
        levels.into_iter().map(described).collect()
    }

    /// Gives the output its name. The description may now lack the label outside a mask.
    fn finish(&self, py: Python<'_>, description: Described, on_wait: Py<PyAny>) -> Result<()> {
        let Some(labels) = self.slot().and_then(|mut slot| slot.take()) else { return bad_input("the file is closed") };
        let options = label_options(description, self.label_type);
        let commit = on_all_cores(py, || {
            let mut commit = Commit::new();
            labels.finish_with(&options, &mut commit)?;
            Ok(commit)
        })?;
        finish_commit(py, commit, on_wait)
    }

    /// Removes the output, unless it has been finished.
    fn discard(&self, py: Python<'_>) {
        let labels = self.slot().and_then(|mut slot| slot.take());
        py.detach(|| drop(labels));
    }
}

/// Writes a box of whole chunks to the array of a level.
#[pyfunction]
pub fn write_chunks(array: Array<'_>, start: Vec<usize>, labels: PyReadonlyArrayDyn<'_, u32>) -> Result<()> {
    let (output, folder, shape, chunk, dtype, is_signed) = array;
    let array = SharedArray { output, folder, shape, chunk, dtype: dtype_of(&dtype)?, is_signed };
    let labels = labels.as_array();
    without_gil(dtype.py(), || Ok(array.write(&start, labels)?))
}
