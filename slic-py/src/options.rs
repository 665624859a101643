//! From keyword arguments to the library's options, through the text that the engine's own list reads.

use std::fmt::Display;
use std::str::FromStr;

use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyRange, PySlice, PyString};
use slic_host::Nodata;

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
        self.value.extract::<T>().map_err(|error| {
            if error.into().is_instance_of::<PyOverflowError>(self.value.py()) {
                self.refusal(allowed)
            } else {
                PyTypeError::new_err(self.complaint(allowed))
            }
        })
    }

    pub fn count(&self) -> PyResult<usize> {
        self.get("a positive integer")
    }

    /// One of the engine's values, read as its text.
    pub fn parse<T: FromStr>(&self, allowed: &str) -> PyResult<T> {
        let text = text_of(self.value).ok_or_else(|| PyTypeError::new_err(self.complaint(allowed)))?;
        text.parse().map_err(|_| self.refusal(allowed))
    }

    /// Whether it is this text.
    pub fn is(&self, text: &str) -> bool {
        self.value.extract::<&str>().is_ok_and(|given| given == text)
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> PyResult<T> {
        let found = choices.iter().find(|(name, _)| self.is(name)).map(|&(_, choice)| choice);
        found.ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
            self.refusal(names.join(" or "))
        })
    }

    /// Bytes, or text such as `8GiB`.
    pub fn size(&self) -> PyResult<u64> {
        let allowed = "a number of bytes, or a size such as '8GiB'";
        slic_host::memory::parse_size(self.value.str()?.to_str()?).map_err(|_| self.refusal(allowed))
    }
}

/// A value as the command's flag would have it: `true`, `0.5`, `2,10,10`, or `0:64,:` for slices.
fn text_of(value: &Bound<'_, PyAny>) -> Option<String> {
    if let Ok(text) = value.cast::<PyString>() {
        return Some(text.to_string());
    }
    let is_sequence = value.len().is_ok();
    if !is_sequence {
        return text_of_number(value).or_else(|| text_of_bounds(value));
    }
    let items: Vec<Bound<'_, PyAny>> = value.extract().ok()?;
    let text_of_item = |item| text_of_bounds(item).or_else(|| text_of_number(item));
    Some(items.iter().map(text_of_item).collect::<Option<Vec<_>>>()?.join(","))
}

fn text_of_number(value: &Bound<'_, PyAny>) -> Option<String> {
    if let Ok(flag) = value.extract::<bool>() {
        return Some(flag.to_string());
    }
    match value.extract::<i128>() {
        Ok(whole) => Some(whole.to_string()),
        Err(_) => value.extract::<f64>().ok().map(|real| real.to_string()),
    }
}

/// That of a slice with no step, or of a start and a stop.
fn text_of_bounds(value: &Bound<'_, PyAny>) -> Option<String> {
    let bounds: [Option<isize>; 2] = if value.is_instance_of::<PySlice>() || value.is_instance_of::<PyRange>() {
        let part = |name| value.getattr(name).ok()?.extract::<Option<isize>>().ok();
        if part("step")?.is_some_and(|step| step != 1) {
            return None;
        }
        [part("start")?, part("stop")?]
    } else {
        value.extract().ok()?
    };
    Some(bounds.map(|bound| bound.map_or(String::new(), |index| index.to_string())).join(":"))
}

/// Gives an option the value of a text. It returns whether that could be read.
fn set(options: &mut slic_host::Options, name: &str, text: &str) -> bool {
    if options.set(name, text).is_ok() {
        return true;
    }
    // scikit-image takes a count that is no whole number.
    let count = text.parse().ok().filter(|count| name == "n_segments" && (1.0..f64::INFINITY).contains(count));
    if let Some(count) = count {
        *options = options.clone().fractional_segments(count);
    }
    count.is_some()
}

/// The options of a segmentation, checked as far as they can be without an image. It has the values that its keywords
/// had when it was made.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Options {
    pub options: slic_host::Options,
    /// The name and the text of each that was given.
    given: Vec<(&'static str, String)>,
}

#[pymethods]
impl Options {
    /// `None` is the default, but for `channel_axis`, where it means a grey image and `'auto'` is the default.
    #[new]
    fn new(keywords: &Bound<'_, PyDict>) -> Result<Self> {
        let mut options = slic_host::Options::new();
        let mut given = Vec::new();
        for (key, value) in keywords {
            let key: &str = key.extract()?;
            let Some(&name) = slic_host::Options::NAMES.iter().find(|&&name| name == key) else {
                return Err(PyTypeError::new_err(format!("got an unexpected keyword argument '{key}'")).into());
            };
            let text = match name {
                "channel_axis" if value.is_none() => Some("none".to_owned()),
                "channel_axis" if (Argument { name, value: &value }).is("auto") => continue,
                _ if value.is_none() => continue,
                _ => text_of(&value),
            };
            let Some(text) = text.filter(|text| set(&mut options, name, text)) else {
                let refusal = value.py().import("slic_rs._options")?.call_method1("refusal", (name, value))?;
                return Err(PyErr::from_value(refusal).into());
            };
            given.push((name, text));
        }
        options.validate()?;
        Ok(Self { options, given })
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyDict>,)> {
        Ok((self.given.iter().into_py_dict(py)?,))
    }

    /// The name of every option.
    #[staticmethod]
    fn names() -> Vec<&'static str> {
        slic_host::Options::NAMES.to_vec()
    }

    /// Whether no sample is missing, whatever the inputs say.
    #[getter]
    fn keeps_nodata(&self) -> bool {
        self.options.nodata == Some(Nodata::None)
    }
}

impl From<slic_host::Options> for Options {
    /// These cannot be pickled whole, so they must stay within a task.
    fn from(options: slic_host::Options) -> Self {
        Self { options, given: Vec::new() }
    }
}
