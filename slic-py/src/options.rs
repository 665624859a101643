//! From keyword arguments to the library's options.

use std::fmt::Display;

use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyRange, PySlice, PyString};
use slic_host::{IntensityRange, Merge, Mode};
use std::ops::Bound::{self as End, Excluded, Included, Unbounded};

use crate::errors::{OptionError, Result};

/// A keyword argument. Its errors name it, its value and what is allowed.
pub struct Argument<'a, 'py> {
    pub name: &'a str,
    pub value: &'a Bound<'py, PyAny>,
}

impl<'py> Argument<'_, 'py> {
    fn complaint(&self, allowed: impl Display) -> String {
        format!("{} is {:?}, but must be {allowed}", self.name, self.value)
    }

    pub fn refusal(&self, allowed: impl Display) -> PyErr {
        OptionError::new_err(self.complaint(allowed))
    }

    pub fn get<T: FromPyObjectOwned<'py>>(&self, allowed: &str) -> PyResult<T> {
        self.part(self.value, allowed)
    }

    fn part<T: FromPyObjectOwned<'py>>(&self, part: &Bound<'py, PyAny>, allowed: &str) -> PyResult<T> {
        part.extract::<T>().map_err(|error| match error.into().is_instance_of::<PyOverflowError>(part.py()) {
            true => self.refusal(allowed),
            false => PyTypeError::new_err(self.complaint(allowed)),
        })
    }

    pub fn count(&self) -> PyResult<usize> {
        self.get("a positive integer")
    }

    fn number(&self) -> PyResult<f64> {
        self.get("a number")
    }

    fn flag(&self) -> PyResult<bool> {
        self.get("True or False")
    }

    pub fn per_axis(&self) -> PyResult<Vec<f64>> {
        (self.value.extract()).or_else(|_| self.get("a number, or one for each axis").map(|value| vec![value]))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> PyResult<T> {
        let given = self.value.extract::<&str>().ok();
        let found = choices.iter().find(|&&(name, _)| Some(name) == given).map(|&(_, choice)| choice);
        found.ok_or_else(|| {
            self.refusal(Vec::from_iter(choices.iter().map(|(name, _)| format!("'{name}'"))).join(" or "))
        })
    }

    /// Bytes, or text such as `8GiB`.
    pub fn size(&self) -> PyResult<u64> {
        let allowed = "a number of bytes, or a size such as '8GiB'";
        slic_host::memory::parse_size(self.value.str()?.to_str()?).map_err(|_| self.refusal(allowed))
    }

    fn range(&self) -> PyResult<IntensityRange> {
        let allowed = "'minmax', 'none', two values such as (0, 4095), or two percentiles such as 'p1,p99'";
        match self.value.extract::<&str>() {
            Ok(text) => text.parse().map_err(|_| self.refusal(allowed)),
            Err(_) => self.get(allowed).map(|[low, high]: [f64; 2]| IntensityRange::Values(low, high)),
        }
    }

    fn crop(&self) -> PyResult<Vec<(End<usize>, End<usize>)>> {
        let allowed = "a slice or a (start, stop) for each axis, with no step and nothing negative";
        let ends = |item: &Bound<'py, PyAny>| {
            let [start, stop]: [Option<usize>; 2] =
                if item.is_instance_of::<PySlice>() || item.is_instance_of::<PyRange>() {
                    if self.part::<Option<usize>>(&item.getattr("step")?, allowed)?.is_some_and(|step| step != 1) {
                        return Err(self.refusal(allowed));
                    }
                    [self.part(&item.getattr("start")?, allowed)?, self.part(&item.getattr("stop")?, allowed)?]
                } else {
                    self.part(item, allowed)?
                };
            Ok((start.map_or(Unbounded, Included), stop.map_or(Unbounded, Excluded)))
        };
        self.get::<Vec<Bound<'py, PyAny>>>(allowed)?.iter().map(ends).collect()
    }

    /// `None` is the default, but for `channel_axis`, where it means a grey image and `'auto'` is the default.
    fn apply(&self, options: slic_host::Options) -> PyResult<slic_host::Options> {
        type Setter = fn(slic_host::Options, &Argument<'_, '_>) -> PyResult<slic_host::Options>;
        let set: Setter = match self.name {
            "channel_axis" if self.value.is_instance_of::<PyString>() && self.value.eq("auto")? => return Ok(options),
            "channel_axis" => return Ok(options.channel_axis(self.get::<Option<isize>>("an axis, None or 'auto'")?)),
            "n_segments" => |all, it| match it.value.extract::<i128>() {
                Ok(_) => Ok(all.n_segments(it.count()?)),
                Err(_) => match it.number()? {
                    count if (1.0..f64::INFINITY).contains(&count) => Ok(all.fractional_segments(count)),
                    _ => Err(it.refusal("at least 1")),
                },
            },
            "segment_size" => |all, it| Ok(all.segment_size(it.per_axis()?)),
            "compactness" => |all, it| Ok(all.compactness(it.number()?)),
            "max_num_iter" => |all, it| Ok(all.max_num_iter(it.count()?)),
            "sigma" => |all, it| Ok(all.sigma(it.per_axis()?)),
            "spacing" => |all, it| Ok(all.spacing(it.per_axis()?)),
            "convert2lab" => |all, it| Ok(all.convert2lab(it.flag()?)),
            "enforce_connectivity" => |all, it| Ok(all.enforce_connectivity(it.flag()?)),
            "min_size_factor" => |all, it| Ok(all.min_size_factor(it.number()?)),
            "max_size_factor" => |all, it| Ok(all.max_size_factor(it.number()?)),
            "slic_zero" => |all, it| Ok(all.slic_zero(it.flag()?)),
            "start_label" => |all, it| Ok(all.start_label(it.get("0 or 1")?)),
            "mode" => |all, it| Ok(all.mode(it.choice(&[("fast", Mode::Fast), ("exact", Mode::Exact)])?)),
            "merge" => |all, it| Ok(all.merge(it.choice(&[("skimage", Merge::Skimage), ("similar", Merge::Similar)])?)),
            "refine" => |all, it| Ok(all.refine(it.flag()?)),
            "range" => |all, it| Ok(all.range(it.range()?)),
            "range_per_channel" => |all, it| Ok(all.range_per_channel(it.flag()?)),
            "nodata" => |all, it| Ok(all.nodata(it.number()?)),
            "frames" => |all, it| Ok(all.frames(it.get::<isize>("an axis")?)),
            "track" => |all, it| Ok(all.track(it.flag()?)),
            "crop" => |all, it| Ok(all.crop(it.crop()?)),
            "channels" => |all, it| Ok(all.channels(it.get::<Vec<usize>>("a list of channels, counted from 0")?)),
            "channel_weights" => |all, it| Ok(all.channel_weights(it.get::<Vec<f64>>("a list of numbers")?)),
            name => return Err(PyTypeError::new_err(format!("got an unexpected keyword argument '{name}'"))),
        };
        if self.value.is_none() { Ok(options) } else { set(options, self) }
    }
}

/// The options of a segmentation, checked as far as they can be without an image.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Options(pub slic_host::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(keywords: &Bound<'_, PyDict>) -> Result<Self> {
        let apply = |options, (name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            Argument { name: name.extract()?, value: &value }.apply(options)
        };
        let options = keywords.iter().try_fold(slic_host::Options::new(), apply)?;
        options.validate()?;
        Ok(Self(options))
    }

    fn label_shape(&self, image_shape: Vec<usize>) -> Result<Vec<usize>> {
        Ok(self.0.label_shape(&image_shape)?)
    }
}
