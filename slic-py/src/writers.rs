//! Writes the file formats of `slic-io`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use numpy::{PyArrayDescr, PyReadonlyArray1};
use pyo3::prelude::*;
use slic_host::{DType, LabelSink};
use slic_io::{Claims, Clash, Commit, ImageWriter, LabelWriter, NamedAxis, VoxelSize, Wait, WriteOptions};

use crate::arrays::{dtype_of, with_element};
use crate::description::{Described, Grid};
use crate::errors::{Raised, Result, bad_input};
use crate::fork::ProcessBound;
use crate::threads::{on_all_cores, without_gil};

/// A wait for a lock is not worth telling until it has lasted this long.
const SILENT_WAIT: Duration = Duration::from_secs(1);

/// The input, among these, of which writing to `output` would replace a part.
#[pyfunction]
pub fn replaced_input(py: Python<'_>, output: PathBuf, inputs: Vec<PathBuf>) -> Result<Option<PathBuf>> {
    if inputs.is_empty() {
        return Ok(None);
    }
    on_all_cores(py, || {
        let mut claims = Claims::new();
        for input in inputs {
            claims.read_path(input);
        }
        Ok(match claims.write(output) {
            Err(Clash::Input(input)) => Some(input),
            _ => None,
        })
    })
}

/// Whether two outputs would be written to one place.
#[pyfunction]
pub fn outputs_clash(py: Python<'_>, first: PathBuf, second: PathBuf) -> Result<bool> {
    on_all_cores(py, || {
        let mut claims = Claims::new();
        Ok(claims.write(first).and_then(|()| claims.write(second)).is_err())
    })
}

enum Stream {
    Labels(LabelWriter),
    Image(ImageWriter, DType),
}

/// A file that is being written under a temporary name. A forked child leaves it to its parent.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct FileWriter(ProcessBound<Mutex<Option<Stream>>>);

impl FileWriter {
    /// The lock is only held together with the GIL.
    fn replace(&self, stream: Option<Stream>) -> Option<Stream> {
        let mut slot = self.0.get()?.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut slot, stream)
    }

    fn take(&self) -> Result<Stream> {
        self.replace(None).map_or_else(|| bad_input("the file is closed"), Ok)
    }
}

/// What an array says of itself, for its file.
pub fn described_options(description: Described, are_labels: bool, is_signed: bool) -> WriteOptions {
    let record = description.record.as_deref().and_then(|text| serde_json::from_str::<serde_json::Value>(text).ok());
    match (description.grid, record) {
        (Some(Grid(grid)), Some(record)) if are_labels => {
            // Only the label before the first can be that of the voxels outside a mask.
            let outside =
                description.nodata.map(|label| label as i64 as u32).filter(|label| [0, u32::MAX].contains(label));
            let options = slic_workflow::label_writer_options(grid, &record, outside);
            if is_signed { options.signed(true) } else { options }
        }
        (grid, record) => {
            let mut options = WriteOptions::new().nodata(description.nodata).signed(is_signed);
            if let Some(Grid(grid)) = grid {
                options = options.grid(grid);
            }
            match record {
                Some(record) => options.attribute("slic_options", record.to_string()),
                None => options,
            }
        }
    }
}

/// If it must wait for a lock, it tells `on_wait` once, and Ctrl-C ends the wait.
pub fn finish_commit(py: Python<'_>, commit: Commit, on_wait: Py<PyAny>) -> Result<()> {
    let mut untold = Some(on_wait);
    let mut raised = None;
    let go_on = |wait: &Wait| {
        raised = Python::attach(|py| {
            py.check_signals()?;
            match untold.take_if(|_| wait.elapsed() >= SILENT_WAIT) {
                Some(on_wait) => on_wait.call1(py, (wait.to_string(),)).map(drop),
                None => Ok(()),
            }
        })
        .err();
        raised.is_none()
    };
    // A thread of the pool that waited here would keep other work waiting.
    let outcome = without_gil(py, || Ok(commit.finish_or_cancel(go_on)?));
    raised.map_or(outcome, |raised| Err(raised.into()))
}

#[pymethods]
impl FileWriter {
    /// Labels come as `uint32` or `int32`, and are stored as any `label_type`. The keywords override the description.
    #[new]
    #[pyo3(signature = (
        path, shape, dtype, are_labels, channels_last, description, *, axes=None, voxel_size=None, unit=None,
        attributes=None, overwrite=false, label_type=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        path: PathBuf,
        shape: Vec<usize>,
        dtype: &Bound<'_, PyArrayDescr>,
        are_labels: bool,
        channels_last: bool,
        mut description: Described,
        axes: Option<&str>,
        voxel_size: Option<Vec<f64>>,
        unit: Option<&str>,
        attributes: Option<BTreeMap<String, String>>,
        overwrite: bool,
        label_type: Option<&Bound<'_, PyArrayDescr>>,
    ) -> Result<Self> {
        let py = dtype.py();
        let dtype = dtype_of(dtype)?;
        let voxel_size = match voxel_size.map(|lengths| VoxelSize::new(&lengths, unit)) {
            Some(None) => return bad_input("voxel_size must have a positive length for each axis"),
            None if unit.is_some() => return bad_input("unit is given without a voxel_size"),
            size => size.flatten(),
        };
        let names: Vec<_> = axes.unwrap_or_default().chars().map(|letter| letter.to_lowercase().to_string()).collect();
        if let Some(Grid(grid)) = description.grid.as_mut().filter(|_| !names.is_empty()) {
            if names.len() != grid.shape().len() {
                return bad_input(format!("the shape {:?} needs {} axes", grid.shape(), grid.shape().len()));
            }
            for (axis, name) in names.iter().enumerate() {
                *grid = grid.with_axis_name(axis, name);
            }
        }
        let mut options = described_options(description, are_labels, are_labels && dtype == DType::I32)
            .axes(names.iter().map(|name| NamedAxis::new(name)))
            .voxel_size(voxel_size)
            .channels_last(channels_last)
            .label_type(label_type.map(dtype_of).transpose()?)
            .overwrite(overwrite);
        for (key, text) in attributes.unwrap_or_default() {
            options = options.attribute(key, text);
        }
        let stream = on_all_cores(py, || {
            Ok(match are_labels {
                true => Stream::Labels(options.create_labels(path, &shape)?),
                false => Stream::Image(options.create_image(path, &shape, dtype)?, dtype),
            })
        })?;
        Ok(Self(ProcessBound::new(Mutex::new(Some(stream)))))
    }

    /// Appends the samples that these bytes hold. A failure discards the file.
    fn write(&self, py: Python<'_>, bytes: PyReadonlyArray1<'_, u8>) -> Result<()> {
        let bytes = bytes.as_slice().map_err(PyErr::from)?;
        let mut stream = self.take()?;
        let stream = on_all_cores(py, || {
            match &mut stream {
                Stream::Labels(writer) => writer.write(bytemuck::cast_slice(bytes)).map_err(Raised::of_file)?,
                Stream::Image(writer, dtype) => {
                    with_element!(dtype, A => writer.write::<A>(bytemuck::checked::cast_slice(bytes))?);
                }
            }
            Ok(stream)
        })?;
        self.replace(Some(stream));
        Ok(())
    }

    /// Gives the file its name.
    fn finish(&self, py: Python<'_>, on_wait: Py<PyAny>) -> Result<()> {
        let stream = self.take()?;
        let commit = on_all_cores(py, || {
            let mut commit = Commit::new();
            match stream {
                Stream::Labels(writer) => writer.finish_with(&mut commit)?,
                Stream::Image(writer, _) => writer.finish_with(&mut commit)?,
            }
            Ok(commit)
        })?;
        finish_commit(py, commit, on_wait)
    }

    /// Removes the file, unless it has been finished.
    fn discard(&self, py: Python<'_>) -> Result<()> {
        let Some(stream) = self.replace(None) else { return Ok(()) };
        on_all_cores(py, || {
            drop(stream);
            Ok(())
        })
    }
}
