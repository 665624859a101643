//! The library's steps, and their times.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use ndarray::Array2;
use slic_host::Engine;
use slic_host::regions::{Adjacency, Intensities, PrincipalAxes, RegionOptions, Regions, Shapes};

use crate::commands::bench::{median, milliseconds};
use crate::input::Input;
use crate::samples::with_sample_type;

/// Each step's median milliseconds.
pub type Times = BTreeMap<&'static str, f64>;

/// What to measure.
pub struct Plan {
    pub options: RegionOptions,
    pub axes: bool,
    pub edges: bool,
    pub bins: Option<usize>,
}

pub struct Found {
    pub shapes: Shapes,
    pub intensities: Intensities,
    pub axes: Option<PrincipalAxes>,
    pub graph: Option<Adjacency>,
    pub histograms: Option<Array2<f64>>,
}

impl Found {
    /// The bits of every result, so that NaNs compare too.
    fn bits(&self) -> impl Iterator<Item = u64> {
        let Self { shapes, intensities, axes, graph, histograms } = self;
        let tables = [shapes.centroids(), intensities.mean(), intensities.std(), intensities.min(), intensities.max()];
        let reals = (tables.into_iter().flatten().chain(shapes.areas()).chain(histograms.iter().flatten()))
            .chain(axes.iter().flat_map(|axes| axes.lengths().into_iter().chain(axes.directions())))
            .chain(graph.iter().flat_map(Adjacency::contacts));
        let indices = shapes.bounding_boxes().into_iter().chain(graph.iter().flat_map(Adjacency::edges));
        reals.map(|real| real.to_bits()).chain(indices.map(|&index| index.into()))
    }
}

/// The milliseconds of each run of each step.
#[derive(Default)]
struct Laps(BTreeMap<&'static str, Vec<f64>>);

impl Laps {
    fn time<T>(&mut self, step: &'static str, work: impl FnOnce() -> slic_host::Result<T>) -> Result<T> {
        let start = Instant::now();
        let result = work()?;
        self.0.entry(step).or_default().push(milliseconds(start.elapsed()));
        Ok(result)
    }
}

impl Plan {
    /// Measures loaded arrays.
    pub fn run<'a>(&self, engine: &'a mut Engine, input: &Input, labels: &Input) -> Result<(Regions<'a>, Found)> {
        self.steps(engine, loaded(labels)?, [loaded(input)?, loaded(input)?], &mut Laps::default())
    }

    /// Times the steps with the arrays on the device, and checks that they find the same again.
    pub fn time(
        &self,
        engine: &mut Engine,
        input: &Input,
        labels: &Input,
        repeat: u32,
        first: &Found,
    ) -> Result<Times> {
        let (image, labels, mut laps) = (upload(engine, input)?, upload(engine, labels)?, Laps::default());
        for _ in 0..repeat {
            let (_, found) = self.steps(engine, labels.input(), [image.input(), image.input()], &mut laps)?;
            ensure!(found.bits().eq(first.bits()), "the results changed between runs");
        }
        Ok(laps.0.into_iter().map(|(step, times)| (step, median(&times))).collect())
    }

    fn steps<'a>(
        &self,
        engine: &'a mut Engine,
        labels: slic_host::Input<'_>,
        [image, same_image]: [slic_host::Input<'_>; 2],
        laps: &mut Laps,
    ) -> Result<(Regions<'a>, Found)> {
        let mut regions = laps.time("index", || engine.regions(labels, &self.options))?;
        let found = Found {
            shapes: laps.time("shapes", || regions.shapes())?,
            intensities: laps.time("intensities", || regions.intensities(image))?,
            axes: self.axes.then(|| laps.time("axes", || regions.principal_axes())).transpose()?,
            graph: self.edges.then(|| laps.time("adjacency", || regions.adjacency())).transpose()?,
            histograms: (self
                .bins
                .map(|bins| laps.time("histograms", || regions.gradient_histograms(same_image, bins))))
            .transpose()?,
        };
        Ok((regions, found))
    }
}

pub fn loaded(input: &Input) -> Result<slic_host::Input<'_>> {
    Ok(with_sample_type!(input.image.dtype(), T => input.view_channels_last::<T>()?.into()))
}

/// A device array of any type.
trait Resident {
    fn input(&self) -> slic_host::Input<'_>;
}

impl<T: slic_host::Element> Resident for slic_host::DeviceArray<T> {
    fn input(&self) -> slic_host::Input<'_> {
        self.into()
    }
}

fn upload(engine: &Engine, input: &Input) -> Result<Box<dyn Resident>> {
    Ok(with_sample_type!(input.image.dtype(), T => Box::new(engine.upload(input.view_channels_last::<T>()?)?)))
}
