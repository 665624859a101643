//! What a job did. It turns into Python's objects only when someone looks, since a stack has a summary for each frame.

use numpy::{PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::wording::worded;

/// A dictionary with these keys and values.
macro_rules! fields {
    ($py:expr, $($key:ident: $value:expr),* $(,)?) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($key)), $value)?;)*
        fields
    }};
}
pub(crate) use fields;

/// Centres that can seed a job.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Centres(pub slic_host::Centres);

#[pymethods]
impl Centres {
    #[new]
    fn new(positions: PyReadonlyArray2<'_, f64>) -> Self {
        Self(slic_host::Centres::from_positions(positions.as_array().as_standard_layout().into_owned()))
    }
}

#[pyclass(frozen, module = "slic_rs._native")]
pub struct Summary(pub slic_host::Summary);

#[pymethods]
impl Summary {
    fn count(&self) -> u32 {
        self.0.count()
    }

    fn warnings(&self) -> Vec<String> {
        warnings(&self.0)
    }

    /// The fields of a `slic_rs.Summary`.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        describe(py, &self.0)
    }
}

fn warnings(summary: &slic_host::Summary) -> Vec<String> {
    summary.warnings().iter().map(|warning| worded(&warning.message())).collect()
}

fn describe<'py>(py: Python<'py>, summary: &slic_host::Summary) -> PyResult<Bound<'py, PyDict>> {
    let times = summary.stage_times().iter().map(|(stage, time)| (stage.to_string(), time.as_secs_f64()));
    let frames = summary.frames().iter().map(|frame| describe(py, frame));
    let centres = summary.centres().map(|centres| {
        (centres.positions().to_pyarray(py), centres.colours().map(|all| all.to_pyarray(py)), Centres(centres.clone()))
    });
    Ok(fields!(py,
        count: summary.count(),
        seeded: summary.seeded(),
        outside_label: summary.outside_label(),
        channel_axis: summary.channel_axis(),
        compactness: summary.compactness(),
        blur: summary.blur(),
        noise: summary.noise(),
        merge: summary.merge().map(|merge| merge.to_string()),
        used_lab: summary.used_lab(),
        range: summary.range(),
        channel_ranges: summary.channel_ranges(),
        device: summary.device().to_string(),
        fallback_reason: summary.fallback_reason(),
        slabs: summary.slabs(),
        passes: summary.passes(),
        peak_memory: summary.peak_memory(),
        notes: summary.notes().iter().map(worded).collect::<Vec<_>>(),
        warnings: warnings(summary),
        stage_times: times.into_py_dict(py)?,
        centres: centres,
        frames: frames.collect::<PyResult<Vec<_>>>()?,
    ))
}
