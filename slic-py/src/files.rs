//! Reads the file formats of `slic-io`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use numpy::PyReadwriteArray1;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyDict, PyList, PyString};
use slic_host::SlabSource;
use slic_io::{Alpha, Channels, Format, Image, NamedAxis, OpenOptions, VoxelSize};

use crate::arrays::with_element;
use crate::description::{Described, Ends, Grid, ranges_of};
use crate::errors::{FileError, Raised, Result};
use crate::fork::PerProcess;
use crate::options::Argument;
use crate::stores::Store;
use crate::summary::fields;
use crate::threads::on_all_cores;
use crate::wording::worded;

/// The names of the images in an HDF5 file or a Zarr store.
#[pyfunction]
pub fn datasets(py: Python<'_>, path: PathBuf) -> Result<Vec<String>> {
    on_all_cores(py, || Ok(slic_io::datasets(path)?.iter().map(|dataset| dataset.name().to_owned()).collect()))
}

/// The state of the files that an image is read from.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Watch(slic_io::Watch);

impl Watch {
    fn of(image: &Image) -> Self {
        let mut watch = slic_io::Watch::new();
        watch.image(image);
        Self(watch)
    }
}

#[pymethods]
impl Watch {
    /// Fails if they have changed.
    fn check(&self, py: Python<'_>) -> Result<()> {
        on_all_cores(py, || self.0.check().map_err(|error| FileError::new_err(worded(&error.message())).into()))
    }
}

struct Opened {
    image: Image,
    /// A folder has none, since that would mean looking at each of its files.
    since_opening: Option<Watch>,
}

/// Where an image is read from.
enum Origin {
    Path(PathBuf),
    /// Files that are its channels.
    Channels(Vec<PathBuf>),
    /// A Zarr store, and a path in it.
    Store(Arc<Store>, String),
}

impl Origin {
    fn of(origin: &Bound<'_, PyAny>) -> PyResult<Self> {
        if origin.is_instance_of::<PyString>() {
            origin.extract().map(Self::Path)
        } else if origin.is_instance_of::<PyList>() {
            origin.extract().map(Self::Channels)
        } else {
            Ok(Self::Store(Arc::new(Store(origin.clone().unbind())), origin.getattr("path")?.extract()?))
        }
    }
}

/// An image in a file. A forked child opens it again, so that the two share no position in it.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct FileReader {
    origin: Origin,
    /// What messages call it.
    name: PathBuf,
    options: OpenOptions,
    /// The grid that the image is laid on, and its axis of channels.
    target: Option<(Grid, Option<usize>)>,
    opened: PerProcess<Mutex<Opened>>,
}

impl FileReader {
    fn open(&self) -> Result<Opened> {
        let mut image = match &self.origin {
            Origin::Path(path) => self.options.open(path)?,
            Origin::Channels(paths) => self.options.open_channels(paths)?,
            Origin::Store(store, path) => self.options.open_zarr(store.clone(), &self.name.to_string_lossy(), path)?,
        };
        if let Some((Grid(grid), channel_axis)) = &self.target {
            image = image.aligned(grid, *channel_axis)?;
        }
        let is_folder = matches!(image.format(), Format::Zarr | Format::Slices | Format::Dicom);
        Ok(Opened { since_opening: (!is_folder).then(|| Watch::of(&image)), image })
    }

    /// Threads take turns here, outside the pool: one of its own that waited could be holding up the other's work.
    fn with<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Opened) -> Result<T> + Send) -> Result<T> {
        let open = || Python::attach(|py| on_all_cores(py, || self.open().map(Mutex::new)));
        let shared: Arc<_> = self.opened.get(py, open)?;
        let opened = &mut *shared.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        on_all_cores(py, || work(opened))
    }
}

/// Whether all that an `ImageFile` has told of one image is true of another.
fn has_the_same_header(image: &Image, other: &Image) -> bool {
    image.dtype() == other.dtype()
        && image.grid() == other.grid()
        && image.colour_space() == other.colour_space()
        && image.nodata().map(f64::to_bits) == other.nodata().map(f64::to_bits)
        && image.has_mask() == other.has_mask()
        && image.attribute("slic_options") == other.attribute("slic_options")
}

fn fields_of<'py>(py: Python<'py>, image: &Image) -> Result<Bound<'py, PyDict>> {
    let size = image.voxel_size();
    let name = |axis: &NamedAxis| Some(axis.name().to_owned()).filter(|name| !name.is_empty());
    let sources = image.sources().iter().map(|path| path.as_os_str());
    let fields = fields!(py,
        format: image.format().to_string(),
        shape: image.shape(),
        dtype: with_element!(image.dtype(), A => numpy::dtype::<A>(py)),
        axes: image.axes(),
        axis_names: image.named_axes().iter().map(name).collect::<Vec<_>>(),
        channel_names: image.channel_names(),
        voxel_size: size.map(VoxelSize::lengths),
        unit: size.and_then(VoxelSize::unit),
        nodata: image.nodata(),
        series_count: image.series_count(),
        level_count: image.level_count(),
        description: Described::fields_of(image),
        notes: image.note_messages().iter().map(worded).collect::<Vec<_>>(),
        working_memory: image.working_memory(),
        sources: sources.collect::<Vec<_>>(),
        dataset: image.dataset(),
        has_alpha: image.alpha_dropped(),
        has_mask: image.has_mask(),
    );
    match image.channels() {
        Channels::Axis(axis) => fields.set_item("channel_axis", axis),
        Channels::None => fields.set_item("channel_axis", py.None()),
        _ => fields.set_item("channel_axis", "auto"),
    }?;
    Ok(fields)
}

#[pymethods]
impl FileReader {
    #[new]
    #[pyo3(signature = (origin, name, *, target=None, series=None, level=None, alpha=None, as_labels=false))]
    fn new(
        origin: &Bound<'_, PyAny>,
        name: PathBuf,
        target: Option<(Grid, Option<usize>)>,
        series: Option<&Bound<'_, PyAny>>,
        level: Option<&Bound<'_, PyAny>>,
        alpha: Option<&Bound<'_, PyAny>>,
        as_labels: bool,
    ) -> Result<Self> {
        let mut options = OpenOptions::new().as_labels(as_labels);
        if let Some(value) = series {
            options = options.series(Argument { name: "series", value }.count()?);
        }
        if let Some(value) = level {
            options = options.level(Argument { name: "level", value }.get("an integer from 0")?);
        }
        if let Some(value) = alpha {
            // A band that masks is read by another reader.
            let choices = [
                ("ignore", Alpha::Ignore),
                ("channel", Alpha::Channel),
                ("mask", Alpha::Ignore),
                ("only", Alpha::Only),
            ];
            options = options.alpha(Argument { name: "alpha", value }.choice(&choices)?);
        }
        Ok(Self { origin: Origin::of(origin)?, name, options, target, opened: PerProcess::new() })
    }

    /// The fields of an `ImageFile`.
    fn fields(&self, py: Python<'_>) -> Result<Py<PyDict>> {
        self.with(py, |opened| Python::attach(|py| Ok(fields_of(py, &opened.image)?.unbind())))
    }

    fn attribute(&self, py: Python<'_>, key: &str) -> Result<Option<String>> {
        self.with(py, |opened| Ok(opened.image.attribute(key).map(str::to_owned)))
    }

    /// Begins a run over the file as it is now. If it may have changed since it was opened, it is opened again.
    fn watch(&self, py: Python<'_>) -> Result<Watch> {
        self.with(py, |opened| {
            // A store has no files to watch.
            let is_store = matches!(self.origin, Origin::Store(..));
            let watch = if is_store { Watch(slic_io::Watch::new()) } else { Watch::of(&opened.image) };
            if opened.since_opening.as_ref().is_some_and(|earlier| earlier.0.check().is_ok()) {
                return Ok(watch);
            }
            let again = self.open()?;
            if !has_the_same_header(&again.image, &opened.image) {
                let path = self.name.display();
                return Err(FileError::new_err(format!("{path}: it changed since it was opened; open it again")).into());
            }
            // A folder is watched by its name, which still holds.
            let watch = if again.since_opening.is_some() { Watch::of(&again.image) } else { watch };
            *opened = again;
            Ok(watch)
        })
    }

    /// Fills `out` with the bytes of the box that has these starts and ends.
    fn read(&self, py: Python<'_>, ends: Ends, mut out: PyReadwriteArray1<'_, u8>) -> Result<()> {
        let out = out.as_slice_mut().map_err(PyErr::from)?;
        self.with(py, |Opened { image, .. }| {
            let is_long = |&axis: &usize| image.shape()[axis] > 1 && image.channels() != Channels::Axis(axis);
            let axis = (0..image.shape().len()).find(is_long).unwrap_or(0);
            image.read_box(axis, &ranges_of(&ends), out).map_err(Raised::of_file)
        })
    }
}
