//! Outlines as arrays, and those arrays as GeoJSON's geometries.

use ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};
use slic_host::regions::Outline;
use slic_workflow::{ChosenPlane, Position};

use crate::description::{Ends, Grid, ends_of};
use crate::errors::{Result, bad_input};
use crate::options::Argument;
use crate::summary::fields;
use crate::wording::worded;

/// The plane of some labels that is outlined.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Plane(pub ChosenPlane);

#[pymethods]
impl Plane {
    #[new]
    fn new(
        grid: &Grid,
        frame_axis: Option<usize>,
        frame: Option<&Bound<'_, PyAny>>,
        slice: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let position = |name, value: Option<&Bound<'_, PyAny>>| {
            value.map(|value| Argument { name, value }.parse::<Position>("an index, or an axis with one")).transpose()
        };
        let frame = position("frame", frame)?;
        let slice = position("slice", slice)?;
        Ok(Self(ChosenPlane::new(&grid.0, frame_axis, frame.as_ref(), slice.as_ref())?))
    }

    #[getter]
    fn ends(&self) -> Ends {
        ends_of(&self.0.ranges)
    }

    #[getter]
    fn axes(&self) -> [usize; 2] {
        self.0.axes
    }

    #[getter]
    fn frame(&self) -> Option<usize> {
        self.0.frame
    }

    #[getter]
    fn crs(&self) -> Option<String> {
        self.0.plane.system().map(ToString::to_string)
    }

    #[getter]
    fn warning(&self) -> Option<String> {
        self.0.warning().as_ref().map(worded)
    }
}

/// Outlines as GeoArrow and shapely lay out polygons in several parts. Each list of offsets is into the one before it.
pub struct Ragged {
    points: Vec<[f64; 2]>,
    rings: Vec<i64>,
    polygons: Vec<i64>,
    regions: Vec<i64>,
}

impl Ragged {
    pub fn new(outlines: Vec<Outline>, plane: &slic_io::Plane) -> Self {
        let points = outlines.iter().flat_map(|outline| outline.polygons().flatten()).map(|ring| ring.len() + 1).sum();
        let mut all = Self { points: Vec::with_capacity(points), rings: vec![0], polygons: vec![0], regions: vec![0] };
        for outline in outlines {
            for rings in outline.polygons() {
                for ring in rings {
                    all.points.extend(plane.ring(ring));
                    all.rings.push(all.points.len() as i64);
                }
                all.polygons.push(all.rings.len() as i64 - 1);
            }
            all.regions.push(all.polygons.len() as i64 - 1);
        }
        all
    }

    pub fn into_fields(self, py: Python<'_>) -> Result<Bound<'_, PyDict>> {
        Ok(
            fields!(py, coordinates: Array2::from(self.points).into_pyarray(py), ring_offsets: self.rings.into_pyarray(py),
            polygon_offsets: self.polygons.into_pyarray(py), region_offsets: self.regions.into_pyarray(py)),
        )
    }
}

/// The geometry of each region that `region_offsets` has.
#[pyfunction]
pub fn geometries<'py>(
    coordinates: PyReadonlyArray2<'py, f64>,
    ring_offsets: PyReadonlyArray1<'py, i64>,
    polygon_offsets: PyReadonlyArray1<'py, i64>,
    region_offsets: PyReadonlyArray1<'py, i64>,
) -> Result<Bound<'py, PyList>> {
    let py = coordinates.py();
    let points = coordinates.as_array();
    if points.ncols() != 2 {
        return bad_input("the coordinates must have two columns");
    }
    let all = PyList::empty(py);
    for region in 0..region_offsets.as_array().len().saturating_sub(1) {
        py.check_signals()?;
        let polygons = PyList::empty(py);
        for polygon in span(&region_offsets, region, usize::MAX)? {
            let rings = PyList::empty(py);
            for ring in span(&polygon_offsets, polygon, usize::MAX)? {
                let span = span(&ring_offsets, ring, points.nrows())?;
                rings.append(ring_of(py, points.slice_axis(ndarray::Axis(0), span.into()))?)?;
            }
            polygons.append(rings)?;
        }
        let geometry = PyDict::new(py);
        let is_whole = polygons.len() == 1;
        geometry.set_item(
            intern!(py, "type"),
            if is_whole { intern!(py, "Polygon") } else { intern!(py, "MultiPolygon") },
        )?;
        geometry
            .set_item(intern!(py, "coordinates"), if is_whole { polygons.get_item(0)? } else { polygons.into_any() })?;
        all.append(geometry)?;
    }
    Ok(all)
}

/// The range from one offset to the next, which must end by `most`.
fn span(offsets: &PyReadonlyArray1<'_, i64>, index: usize, most: usize) -> Result<std::ops::Range<usize>> {
    let offset = |index: usize| usize::try_from(*offsets.get(index)?).ok();
    match offset(index).zip(offset(index + 1)) {
        Some((start, end)) if start <= end && end <= most => Ok(start..end),
        _ => bad_input("the offsets of the outlines do not fit each other"),
    }
}

/// A list of pairs. Most points share a coordinate with the one before, and then its object too.
fn ring_of<'py>(py: Python<'py>, points: ArrayView2<'_, f64>) -> PyResult<Bound<'py, PyList>> {
    let mut last: [Option<(f64, Bound<'py, PyFloat>)>; 2] = [None, None];
    let mut pairs = Vec::with_capacity(points.nrows());
    for row in 0..points.nrows() {
        let pair = [0, 1].map(|axis| {
            let value = points[[row, axis]];
            match &last[axis] {
                Some((earlier, object)) if *earlier == value => object.clone(),
                _ => last[axis].insert((value, PyFloat::new(py, value))).1.clone(),
            }
        });
        pairs.push(PyTuple::new(py, pair)?);
    }
    PyList::new(py, pairs)
}
