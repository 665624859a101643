//! The times of the steps, with the arrays on the device.

use std::collections::BTreeMap;
use std::time::Instant;

use slic_host::{Description, DeviceArray, Element, Engine, Input, SlabSource};

use super::Regions;
use super::measure::{Found, Steps, find};
use super::subject::Subject;
use crate::error::{Error, ErrorKind, Result};
use crate::image::{ImageFile, whole};
use crate::monitor::Monitor;
use crate::report::{median, milliseconds};
use crate::samples::with_sample_type;

/// A device array of any type.
trait Resident {
    fn input(&self) -> Input<'_>;
}

impl<T: Element> Resident for DeviceArray<T> {
    fn input(&self) -> Input<'_> {
        self.into()
    }
}

/// The file's samples with any channels last.
fn upload(engine: &Engine, file: &mut ImageFile) -> Result<Box<dyn Resident>> {
    if file.has_internal_mask() {
        let samples = file.read_filled(&whole(&file.label_shape()), f64::NAN)?;
        let shape = file.filled(f64::NAN).shape().to_vec();
        return Ok(Box::new(engine.upload(samples.to_shape(shape).expect("it has as many samples").view())?));
    }
    file.load()?;
    Ok(with_sample_type!(file.dtype(), T => Box::new(engine.upload(file.loaded_channels_last::<T>())?)))
}

struct Timed {
    image: Box<dyn Resident>,
    description: Description,
    /// The milliseconds of each run of each step.
    laps: BTreeMap<&'static str, Vec<f64>>,
}

impl Steps for Timed {
    fn step<T>(&mut self, name: &'static str, step: impl FnOnce() -> slic_host::Result<T>) -> Result<T> {
        let start = Instant::now();
        let result = step()?;
        self.laps.entry(name).or_default().push(milliseconds(start.elapsed()));
        Ok(result)
    }

    fn step_on_image<T>(
        &mut self,
        name: &'static str,
        step: impl FnOnce(Input<'_>) -> slic_host::Result<T>,
    ) -> Result<T> {
        let image = self.image.input().described(self.description.clone());
        let start = Instant::now();
        let result = step(image)?;
        self.laps.entry(name).or_default().push(milliseconds(start.elapsed()));
        Ok(result)
    }
}

/// Each step's median milliseconds in `repeat` runs, which must find what the `first` did.
pub(super) fn time(
    request: &Regions,
    subject: &mut Subject,
    engine: &mut Engine,
    repeat: u32,
    first: &Found,
    monitor: &Monitor<'_>,
) -> Result<BTreeMap<&'static str, f64>> {
    let pair = &mut subject.pair;
    let labels = upload(engine, &mut pair.labels)?;
    let image = upload(engine, &mut pair.image)?;
    let mut timed = Timed { image, description: pair.image.describe_for_regions(true), laps: BTreeMap::new() };
    for _ in 0..repeat {
        let labels = labels.input().described(pair.describe_labels(request.background));
        let mut regions = timed.step("index", || engine.regions(labels, &subject.options))?;
        if bits(&find(request, &mut regions, &mut timed, monitor)?) != bits(first) {
            return Err(Error::new(ErrorKind::Device, "the results changed between runs"));
        }
    }
    Ok(timed.laps.into_iter().map(|(step, times)| (step, median(&times))).collect())
}

/// The bits of every result, so that NaNs compare too.
fn bits(found: &Found) -> Vec<u64> {
    let Found { shapes, surfaces, intensities, axes, graph, contrasts, histograms, filters } = found;
    let mut reals = shapes.areas().to_vec();
    for table in [shapes.centroids(), intensities.mean(), intensities.std(), intensities.min(), intensities.max()] {
        reals.extend(table);
    }
    reals.extend(shapes.bounding_boxes().iter().map(|&index| f64::from(index)));
    reals.extend(histograms.iter().flatten());
    if let Some((means, _)) = filters {
        reals.extend([means.gaussian(), means.gradient(), means.laplacian()].into_iter().flatten());
    }
    if let Some(surfaces) = surfaces {
        reals.extend(surfaces.areas());
    }
    if let Some(axes) = axes {
        reals.extend(axes.lengths());
        reals.extend(axes.directions());
    }
    if let Some(graph) = graph {
        reals.extend(graph.edges().iter().map(|&row| f64::from(row)));
        reals.extend(graph.contacts());
    }
    if let Some(contrasts) = contrasts {
        reals.extend(contrasts.colour_differences());
        reals.extend(contrasts.boundary_contrasts());
    }
    reals.into_iter().map(f64::to_bits).collect()
}
