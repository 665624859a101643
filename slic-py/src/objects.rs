//! Hierarchies, growing and connected parts. The first two hold no engine, so any number of threads may use them at once.

use numpy::{IntoPyArray, PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;
use slic_host::regions::ComponentOptions;

use crate::arrays::{Readable, Writable};
use crate::engine::{Engine, device_for};
use crate::errors::Result;
use crate::options::Argument;
use crate::regions::{List, RegionOptions, Table, indices};
use crate::threads::without_gil;

#[pyclass(frozen, module = "slic_rs._native")]
pub struct Hierarchy(pub slic_host::regions::Hierarchy);

#[pymethods]
impl Hierarchy {
    fn cut<'py>(&self, count: &Bound<'py, PyAny>) -> Result<List<'py, u32>> {
        let py = count.py();
        let count = Argument { name: "count", value: count }.count()?;
        let cut = without_gil(py, || Ok(self.0.cut(count)?))?;
        Ok(cut.new_ids().to_pyarray(py))
    }

    fn linkage<'py>(&self, frame: &Bound<'py, PyAny>) -> Result<Table<'py>> {
        let py = frame.py();
        let frame = Argument { name: "frame", value: frame }.get("the number of a frame, from 0")?;
        Ok(without_gil(py, || Ok(self.0.linkage(frame)?))?.into_pyarray(py))
    }
}

#[pyclass(frozen, module = "slic_rs._native")]
pub struct Grower(pub slic_host::regions::Grower);

#[pymethods]
impl Grower {
    fn grow<'py>(
        &self,
        markers: PyReadonlyArray1<'py, u32>,
        classes: Option<PyReadonlyArray1<'py, i64>>,
    ) -> Result<List<'py, u32>> {
        let py = markers.py();
        let markers = markers.as_array();
        let classes = classes.as_ref().map(PyReadonlyArray1::as_array);
        let grown = without_gil(py, || {
            Ok(match classes {
                Some(classes) => self.0.grow_within(&markers, &classes)?,
                None => self.0.grow(&markers)?,
            })
        })?;
        Ok(grown.into_pyarray(py))
    }
}

/// Fills `out` with the objects. It returns their number in each frame, and the axis of the frames.
#[pyfunction]
pub fn components<'py>(
    engine: &Engine,
    classes: &Bound<'py, PyAny>,
    shared: &RegionOptions,
    min_size: &Bound<'py, PyAny>,
    fill_holes: &Bound<'py, PyAny>,
    out: &Bound<'py, PyAny>,
) -> Result<(List<'py, i64>, Option<usize>)> {
    let py = classes.py();
    let voxels = |name, value| Argument { name, value }.get("a number of voxels, from 0 to 2 * 10^9");
    let mut options = ComponentOptions::new();
    options.min_size = voxels("min_size", min_size)?;
    options.fill_holes = voxels("fill_holes", fill_holes)?;
    options.background = shared.0.background;
    options.frames.clone_from(&shared.0.frames);
    options.nodata = shared.0.nodata;
    let mut classes = Readable::of(classes)?;
    let mut out = Writable::of(out, [&classes])?;
    let mut loan = engine.lend(py)?;
    let found = without_gil(py, || {
        let engine = loan.engine()?;
        let device = device_for(engine, classes.is_on_a_gpu() || out.is_on_a_gpu());
        Ok(engine.components_into(classes.input(device)?, &options, out.canvas::<u32>(device)?)?)
    })?;
    Ok((indices(py, found.counts()), found.frame_axis()))
}
