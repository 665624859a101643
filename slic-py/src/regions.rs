//! The regions of a label array. Each method is the library's, and returns NumPy arrays.

use std::sync::Mutex;

use ndarray::{Array, ArrayView, Dimension};
use numpy::{IntoPyArray, PyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use self_cell::{MutBorrow, self_cell};
use slic_host::regions::{Adjacency, Coarsening, Intensities, PrincipalAxes, Regions as Found, Shapes, Until};
use slic_host::{AxisChoice, Nodata, Spacing};

use crate::arrays::{Memory, Readable, Writable, with_element};
use crate::engine::{Engine, Loan, device_for};
use crate::errors::{Result, SlicError, bad_input};
use crate::fork::ProcessBound;
use crate::objects::{Grower, Hierarchy};
use crate::options::Argument;
use crate::outlines::{Plane, Ragged};
use crate::summary::fields;
use crate::threads::without_gil;
use crate::watcher::Watcher;

self_cell!(
    /// Regions, with the engine and the labels that they borrow.
    struct Held {
        owner: MutBorrow<(Loan, Readable)>,
        #[not_covariant]
        dependent: Found,
    }
);

#[pyclass(frozen, module = "slic_rs._native")]
pub struct Regions(ProcessBound<Mutex<Held>>);

/// Indices as the type that NumPy and PyTorch index with.
pub fn indices<'py, A: Copy + TryInto<i64>, D: Dimension>(
    py: Python<'py>,
    values: ArrayView<'_, A, D>,
) -> Bound<'py, PyArray<i64, D>> {
    values.mapv(|value| value.try_into().unwrap_or(i64::MAX)).into_pyarray(py)
}

impl Regions {
    /// Calls from several threads take turns.
    fn with<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Found<'_>) -> Result<T> + Send) -> Result<T> {
        let unusable = |why| SlicError::new_err(format!("these regions {why}; call regions() again"));
        let held = self.0.get().ok_or_else(|| unusable("were found before this process was forked"))?;
        without_gil(py, || {
            held.lock()
                .map_err(|_| unusable("were damaged by an earlier failure"))?
                .with_dependent_mut(|_, regions| work(regions))
        })
    }

    fn with_image<T: Send>(
        &self,
        image: &Bound<'_, PyAny>,
        channel_axis: isize,
        work: impl FnOnce(&mut Found<'_>, slic_host::Input<'_>) -> slic_host::Result<T> + Send,
    ) -> Result<T> {
        let (py, mut image) = (image.py(), Readable::of(image)?);
        self.with(py, |regions| {
            let device = device_for(regions.engine(), image.is_on_a_gpu());
            regions.set_channel_axis(channel_axis);
            Ok(work(regions, image.input(device)?)?)
        })
    }
}

pub type List<'py, A> = Bound<'py, PyArray1<A>>;
pub type Table<'py> = Bound<'py, PyArray2<f64>>;
/// An adjacency's edges and contacts.
type Graph<'py> = (PyReadonlyArray2<'py, u32>, PyReadonlyArray1<'py, f64>);
type Fields<'py> = Bound<'py, PyDict>;

/// The options of regions. `"auto"` is one that was not given.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct RegionOptions(pub slic_host::regions::RegionOptions);

#[pymethods]
impl RegionOptions {
    #[new]
    fn new(
        background: &Bound<'_, PyAny>,
        spacing: &Bound<'_, PyAny>,
        frames: &Bound<'_, PyAny>,
        keeps_nodata: bool,
    ) -> Result<Self> {
        let mut options = slic_host::regions::RegionOptions::new();
        let background = Argument { name: "background", value: background };
        if background.value.is_none() {
            options = options.no_background();
        } else if !background.is("auto") {
            options = options.background(background.get::<i128>("a label, None or 'auto'")?);
        }
        let frames = Argument { name: "frames", value: frames };
        if frames.value.is_none() {
            options.frames = Some(AxisChoice::None);
        } else if !frames.is("auto") {
            options.frames = Some(frames.parse("an axis, its name, None or 'auto'")?);
        }
        let spacing = Argument { name: "spacing", value: spacing };
        if !spacing.value.is_none() {
            options.spacing = Some(spacing.parse("a number, one for each axis, or 'file'")?);
        }
        options.nodata = keeps_nodata.then_some(Nodata::None);
        Ok(Self(options))
    }

    /// The lengths that were given, if any were.
    fn spacing(&self) -> Option<Vec<f64>> {
        match self.0.spacing.as_ref()? {
            Spacing::Lengths(lengths) => Some(lengths.0.clone()),
            Spacing::None => Some(vec![1.0]),
            _ => None,
        }
    }
}

/// The scales of filters as numbers, if the engine takes them.
#[pyfunction]
pub fn checked_scales(scales: &Bound<'_, PyAny>) -> Result<Vec<f64>> {
    let scales: Vec<f64> = Argument { name: "scales", value: scales }.get("a list of numbers")?;
    slic_host::regions::check_scales(&scales)?;
    Ok(scales)
}

pub fn shapes<'py>(py: Python<'py>, shapes: &Shapes) -> Result<Fields<'py>> {
    Ok(fields!(py, sizes: indices(py, shapes.sizes()), areas: shapes.areas().to_pyarray(py),
        centroids: shapes.centroids().to_pyarray(py), bounding_boxes: indices(py, shapes.bounding_boxes())))
}

pub fn principal_axes<'py>(py: Python<'py>, axes: &PrincipalAxes) -> Result<Fields<'py>> {
    Ok(fields!(py, lengths: axes.lengths().to_pyarray(py), directions: axes.directions().to_pyarray(py)))
}

pub fn adjacency<'py>(py: Python<'py>, graph: &Adjacency) -> Result<Fields<'py>> {
    Ok(fields!(py, edges: indices(py, graph.edges()), contacts: graph.contacts().to_pyarray(py),
        frame_offsets: indices(py, graph.frame_offsets())))
}

pub fn intensities<'py>(py: Python<'py>, found: &Intensities) -> Result<Fields<'py>> {
    Ok(fields!(py, mean: found.mean().to_pyarray(py), std: found.std().to_pyarray(py),
        min: found.min().to_pyarray(py), max: found.max().to_pyarray(py), sum: found.sum().to_pyarray(py)))
}

fn coarsening<'py>(py: Python<'py>, found: &Coarsening) -> Result<Fields<'py>> {
    Ok(fields!(py, new_ids: found.new_ids().to_pyarray(py), counts: indices(py, found.counts())))
}

#[pymethods]
impl Regions {
    #[new]
    fn new(engine: &Engine, labels: &Bound<'_, PyAny>, options: &RegionOptions) -> Result<Self> {
        let py = labels.py();
        let owner = MutBorrow::new((engine.lend(py)?, Readable::of(labels)?));
        let held = without_gil(py, || {
            Held::try_new(owner, |owner| {
                let (loan, labels) = owner.borrow_mut();
                let engine = loan.engine()?;
                let labels = labels.input(device_for(engine, labels.is_on_a_gpu()))?;
                Ok(engine.regions_by_slabs(labels, &options.0, &[])?)
            })
        })?;
        Ok(Self(ProcessBound::new(Mutex::new(held))))
    }

    /// The id of each row, and each frame's first row.
    fn rows<'py>(&self, py: Python<'py>) -> Result<(List<'py, u64>, List<'py, i64>)> {
        let (ids, offsets): (Array<_, _>, Array<_, _>) =
            self.with(py, |regions| Ok((regions.ids().to_owned(), regions.frame_offsets().to_owned())))?;
        Ok((ids.into_pyarray(py), indices(py, offsets.view())))
    }

    fn frame_axis(&self, py: Python<'_>) -> Result<Option<usize>> {
        self.with(py, |regions| Ok(regions.frame_axis()))
    }

    fn shapes<'py>(&self, py: Python<'py>) -> Result<Fields<'py>> {
        shapes(py, &self.with(py, |regions| Ok(regions.shapes()?))?)
    }

    fn surfaces<'py>(&self, py: Python<'py>) -> Result<Fields<'py>> {
        let found = self.with(py, |regions| Ok(regions.surfaces()?))?;
        Ok(fields!(py, faces: indices(py, found.faces()), areas: found.areas().to_pyarray(py)))
    }

    /// The arrays of the outlines, on `plane`.
    fn outlines<'py>(&self, plane: &Plane, simplify: &Bound<'py, PyAny>) -> Result<Fields<'py>> {
        let py = simplify.py();
        let simplify = Argument { name: "simplify", value: simplify }.get("a number of pixels")?;
        self.with(py, |regions| Ok(Ragged::new(regions.outlines(simplify)?, &plane.0.plane)))?.into_fields(py)
    }

    fn principal_axes<'py>(&self, py: Python<'py>) -> Result<Fields<'py>> {
        principal_axes(py, &self.with(py, |regions| Ok(regions.principal_axes()?))?)
    }

    fn adjacency<'py>(&self, py: Python<'py>) -> Result<Fields<'py>> {
        adjacency(py, &self.with(py, |regions| Ok(regions.adjacency()?))?)
    }

    /// The adjacency, with the image's contrasts.
    fn weighted_adjacency<'py>(&self, image: &Bound<'py, PyAny>, channel_axis: isize) -> Result<Fields<'py>> {
        let (contrasts, graph) = self.with_image(image, channel_axis, |regions, image| {
            let graph = regions.adjacency()?;
            Ok((regions.contrasts(&graph, image)?, graph))
        })?;
        let (py, fields) = (image.py(), adjacency(image.py(), &graph)?);
        fields.set_item("colour_differences", contrasts.colour_differences().to_pyarray(py))?;
        fields.set_item("boundary_contrasts", contrasts.boundary_contrasts().to_pyarray(py))?;
        Ok(fields)
    }

    fn intensities<'py>(&self, image: &Bound<'py, PyAny>, channel_axis: isize) -> Result<Fields<'py>> {
        intensities(image.py(), &self.with_image(image, channel_axis, |regions, it| regions.intensities(it))?)
    }

    fn pool<'py>(&self, image: &Bound<'py, PyAny>, channel_axis: isize) -> Result<Table<'py>> {
        Ok(self.with_image(image, channel_axis, |regions, it| regions.pool(it))?.into_pyarray(image.py()))
    }

    fn gradient_histograms<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        channel_axis: isize,
        bins: &Bound<'py, PyAny>,
    ) -> Result<Table<'py>> {
        let bins = Argument { name: "bins", value: bins }.count()?;
        let found = self.with_image(image, channel_axis, |regions, it| regions.gradient_histograms(it, bins))?;
        Ok(found.into_pyarray(image.py()))
    }

    fn filter_means<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        channel_axis: isize,
        scales: &Bound<'py, PyAny>,
        callback: Option<Py<PyAny>>,
    ) -> Result<Fields<'py>> {
        let py = image.py();
        let scales = checked_scales(scales)?;
        let mut watcher = Watcher::new(callback);
        let outcome = self.with_image(image, channel_axis, |regions, image| {
            regions.filter_means_with_progress(image, &scales, |fraction| watcher.step("filters", fraction))
        });
        let found = watcher.outcome(outcome)?;
        Ok(fields!(py, gaussian: found.gaussian().to_pyarray(py), gradient: found.gradient().to_pyarray(py),
            laplacian: found.laplacian().to_pyarray(py)))
    }

    fn neighbour_means<'py>(&self, graph: Graph<'py>, values: PyReadonlyArray2<'py, f64>) -> Result<Table<'py>> {
        let py = values.py();
        let edges = graph.0.to_owned_array();
        let contacts = graph.1.to_owned_array();
        let values = values.as_array();
        let means = self.with(py, |regions| {
            let graph = regions.adjacency_from(edges, contacts)?;
            Ok(regions.neighbour_means(&graph, values)?)
        })?;
        Ok(means.into_pyarray(py))
    }

    fn smooth<'py>(
        &self,
        graph: Graph<'py>,
        differences: PyReadonlyArray1<'py, f64>,
        probabilities: PyReadonlyArray2<'py, f64>,
        strength: &Bound<'py, PyAny>,
    ) -> Result<Table<'py>> {
        let py = strength.py();
        let strength = Argument { name: "smoothing", value: strength }.get("a number")?;
        let edges = graph.0.to_owned_array();
        let contacts = graph.1.to_owned_array();
        let differences = differences.as_array();
        let probabilities = probabilities.as_array();
        let smoothed = self.with(py, |regions| {
            let graph = regions.adjacency_from(edges, contacts)?;
            Ok(regions.smooth(&graph, differences, probabilities, strength)?)
        })?;
        Ok(smoothed.into_pyarray(py))
    }

    fn majority<'py>(&self, scribbles: &Bound<'py, PyAny>, channel_axis: isize) -> Result<Fields<'py>> {
        let py = scribbles.py();
        let found = self.with_image(scribbles, channel_axis, |regions, it| regions.majority(it))?;
        Ok(fields!(py, values: found.values().to_pyarray(py), shares: found.shares().to_pyarray(py)))
    }

    /// Each row's new id, and each frame's count. It merges down to `count` regions if there is one.
    fn coarsening<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        channel_axis: isize,
        count: Option<&Bound<'py, PyAny>>,
        threshold: &Bound<'py, PyAny>,
    ) -> Result<Fields<'py>> {
        let until = match count {
            Some(value) => Until::Count(Argument { name: "count", value }.count()?),
            None => Until::Threshold(Argument { name: "threshold", value: threshold }.get("a number")?),
        };
        coarsening(image.py(), &self.with_image(image, channel_axis, |regions, it| regions.coarsening(it, until))?)
    }

    fn hierarchy(&self, image: &Bound<'_, PyAny>, channel_axis: isize) -> Result<Hierarchy> {
        self.with_image(image, channel_axis, |regions, it| regions.hierarchy(it)).map(Hierarchy)
    }

    fn grower(&self, image: &Bound<'_, PyAny>, channel_axis: isize) -> Result<Grower> {
        self.with_image(image, channel_axis, |regions, it| regions.grower(it)).map(Grower)
    }

    /// What `coarsening` gives, and the number of markers that were outvoted.
    fn growth<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        channel_axis: isize,
        markers: &Bound<'py, PyAny>,
    ) -> Result<(Fields<'py>, usize)> {
        let py = image.py();
        let mut image = Readable::of(image)?;
        let mut markers = Readable::of(markers)?;
        let found = self.with(py, |regions| {
            let device = device_for(regions.engine(), image.is_on_a_gpu() || markers.is_on_a_gpu());
            regions.set_channel_axis(channel_axis);
            Ok(regions.growth(image.input(device)?, markers.input(device)?)?)
        })?;
        Ok((coarsening(py, &found)?, found.outvoted_markers()))
    }

    /// Painting only copies, so `values` and `fill` are the bits of any type, as unsigned integers.
    fn paint(&self, values: &Bound<'_, PyAny>, fill: u64, out: &Bound<'_, PyAny>) -> Result<()> {
        let (py, values, mut out) = (out.py(), Memory::of(values)?, Writable::of(out, [])?);
        self.with(py, |regions| {
            let device = device_for(regions.engine(), out.is_on_a_gpu());
            with_element!(values.dtype, A => Ok(regions.paint_into(&values.view::<A>()?, fill as A, out.canvas(device)?)?),
                else bad_input("the values must be unsigned"); U8 u8, U16 u16, U32 u32, U64 u64)
        })
    }

    fn relabel(&self, first: &Bound<'_, PyAny>, out: &Bound<'_, PyAny>) -> Result<()> {
        let first = Argument { name: "first", value: first }.get("an integer from 0 to 2^32 - 1")?;
        let (py, mut out) = (out.py(), Writable::of(out, [])?);
        self.with(py, |regions| {
            let device = device_for(regions.engine(), out.is_on_a_gpu());
            Ok(regions.relabel_into(first, out.canvas(device)?)?)
        })
    }
}
