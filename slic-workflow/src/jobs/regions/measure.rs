//! The engine's steps on one input.

use std::ops::ControlFlow;

use ndarray::Array2;
use slic_host::regions::{
    Adjacency, Contrasts, FilterMeans, Intensities, Majority, PrincipalAxes, Shapes, Step, Surfaces,
};
use slic_host::{Engine, Input, SlabSource};
use slic_io::ImageWriter;

use super::Regions;
use super::columns::{count_of_images, table_of_images};
use super::mean_image::MeanImage;
use super::smoothing::{Probabilities, Smoothed};
use super::subject::Subject;
use crate::error::{Context, Result};
use crate::image::ImageFile;
use crate::labels::background_taken;
use crate::monitor::Monitor;

/// The share of the work that filtering is taken for, beside the reading of the files.
const FILTERS_SHARE: f64 = 0.4;

type EngineRegions<'a> = slic_host::regions::Regions<'a>;

/// What is found of the labels and the input.
pub(super) struct Found {
    pub graph: Option<Adjacency>,
    pub contrasts: Option<Contrasts>,
    pub shapes: Shapes,
    pub surfaces: Option<Surfaces>,
    pub axes: Option<PrincipalAxes>,
    pub intensities: Intensities,
    pub histograms: Option<Array2<f64>>,
    /// With their scales.
    pub filters: Option<(FilterMeans, Vec<f64>)>,
}

/// All that the tables of one input hold.
pub(super) struct Measured {
    pub ids: Vec<u64>,
    /// The first row of each frame, and then the number of rows.
    pub frame_offsets: Vec<usize>,
    pub background: Option<i128>,
    pub found: Found,
    pub features: Vec<Intensities>,
    pub majority: Option<Majority>,
    /// Of the columns that are measured in the images.
    pub neighbour_means: Option<Array2<f64>>,
    pub smoothed: Option<Smoothed>,
    /// Whether the edges' table has the contrasts, which may have been found for the smoothing alone.
    pub shows_contrasts: bool,
}

/// Runs the steps on an image: from a file, or on the device with a clock.
pub(super) trait Steps {
    /// Runs a step that needs only the labels.
    fn step<T>(&mut self, name: &'static str, step: impl FnOnce() -> slic_host::Result<T>) -> Result<T>;

    fn step_on_image<T>(
        &mut self,
        name: &'static str,
        step: impl FnOnce(Input<'_>) -> slic_host::Result<T>,
    ) -> Result<T>;
}

struct FromFile<'a> {
    file: &'a mut ImageFile,
    monitor: &'a Monitor<'a>,
    /// The share of the work that one pass over a file is taken for.
    pass: f64,
}

impl Steps for FromFile<'_> {
    fn step<T>(&mut self, _: &'static str, step: impl FnOnce() -> slic_host::Result<T>) -> Result<T> {
        self.monitor.check()?;
        Ok(step()?)
    }

    fn step_on_image<T>(&mut self, _: &'static str, step: impl FnOnce(Input<'_>) -> slic_host::Result<T>) -> Result<T> {
        self.monitor.check()?;
        let outcome = step(self.file.measurable(self.monitor, self.pass).input()?);
        // The next step knows nothing of what was read ahead.
        self.file.rest();
        outcome.context(self.file.path.display())
    }
}

/// Measures the files by slabs, and paints any mean image.
pub(super) fn measure(
    request: &Regions,
    subject: &mut Subject,
    probabilities: Option<&Probabilities<'_>>,
    mean_image: Option<MeanImage>,
    engine: &mut Engine,
    monitor: &Monitor<'_>,
) -> Result<(Measured, Option<ImageWriter>)> {
    let passes = subject.files().count() + request.steps_on_the_input() - 1;
    let pass = 1.0 / (2 * passes) as f64;
    let feature_channels = subject.features.iter().map(ImageFile::channels).sum();
    let columns = count_of_images(request, subject.pair.image.channels(), feature_channels);
    let Subject { pair, features, scribbles, options } = subject;
    let name = pair.labels.path.display().to_string();
    let voxels: usize = pair.labels.shape().iter().product();
    let description = pair.describe_labels(request.background);
    let mut labels = pair.labels.measurable(monitor, pass).described(description);
    let mut regions = {
        let files = [&mut pair.image].into_iter().chain(features.iter_mut()).chain(scribbles.as_mut());
        let mut files: Vec<_> = files.map(|file| file.measurable(monitor, pass)).collect();
        let inputs = files.iter_mut().map(|file| file.input()).collect::<Result<Vec<_>>>()?;
        let mut steps = planned_steps(request, &inputs);
        // The table that goes into each of these steps takes as much memory as the one that comes out.
        steps.extend(request.neighbour_means.then_some(Step::NeighbourMeans(2 * columns)));
        steps.extend(probabilities.map(|_| Step::Smooth(2 * request.classes.len() + 2)));
        steps.extend(mean_image.as_ref().map(MeanImage::step));
        engine.regions_by_slabs(labels.input()?, options, &steps).context(name)?
    };

    let probabilities = probabilities.map(|table| table.of_regions(&regions)).transpose()?;
    let found = find(request, &mut regions, &mut FromFile { file: &mut pair.image, monitor, pass }, monitor)?;
    let mut of_features = Vec::new();
    for file in features {
        of_features
            .push(FromFile { file, monitor, pass }.step_on_image("feature", |image| regions.intensities(image))?);
    }
    let majority = scribbles
        .as_mut()
        .map(|file| FromFile { file, monitor, pass }.step_on_image("majority", |image| regions.majority(image)));
    let majority = majority.transpose()?;
    let mut neighbour_means = None;
    if let Some(graph) = found.graph.as_ref().filter(|_| request.neighbour_means) {
        neighbour_means = Some(regions.neighbour_means(graph, table_of_images(&found, &of_features).view())?);
    }
    let mut smoothed = None;
    if let (Some(probabilities), Some(graph), Some(contrasts)) = (probabilities, &found.graph, &found.contrasts) {
        let strength = request.smoothing.unwrap_or(1.0);
        let shares = regions.smooth(graph, contrasts.colour_differences(), probabilities.view(), strength)?;
        smoothed = Some(Smoothed::new(&request.classes, shares));
    }
    let has_background = found.shapes.sizes().sum() < voxels as u64;
    let painted =
        mean_image.map(|image| image.paint(&mut regions, found.intensities.mean(), has_background)).transpose()?;
    let background = background_taken(options, &regions);
    let (ids, frame_offsets) = regions.into_ids();
    Ok((
        Measured {
            ids,
            frame_offsets,
            background,
            found,
            features: of_features,
            majority,
            neighbour_means,
            smoothed,
            shows_contrasts: request.contrast,
        },
        painted,
    ))
}

/// What will be asked of the engine, but for painting. `inputs` are the image, the features and any scribbles.
fn planned_steps<'a>(request: &'a Regions, inputs: &'a [Input<'a>]) -> Vec<Step<'a>> {
    let image = &inputs[0];
    let (features, scribbles) = inputs[1..].split_at(request.features.len());
    let mut steps = Vec::new();
    steps.extend(request.needs_graph().then_some(Step::Adjacency));
    steps.extend(request.needs_contrasts().then_some(Step::Contrasts(image)));
    steps.push(Step::Shapes);
    steps.extend(request.perimeter.then_some(Step::Surfaces));
    steps.extend(request.axes.then_some(Step::PrincipalAxes));
    steps.push(Step::Intensities(image));
    steps.extend(request.hog_bins.map(|bins| Step::GradientHistograms(image, bins)));
    steps.extend(request.scales.as_deref().map(|scales| Step::FilterMeans(image, scales)));
    steps.extend(features.iter().map(Step::Intensities));
    steps.extend(scribbles.iter().map(Step::Majority));
    steps
}

/// The steps on the labels and the image. The adjacency needs the most room, so it comes while there is the most.
pub(super) fn find(
    request: &Regions,
    regions: &mut EngineRegions<'_>,
    run: &mut impl Steps,
    monitor: &Monitor<'_>,
) -> Result<Found> {
    let mut graph = None;
    let mut contrasts = None;
    if request.needs_graph() {
        let graph = graph.insert(run.step("adjacency", || regions.adjacency())?);
        if request.needs_contrasts() {
            contrasts = Some(run.step_on_image("contrasts", |image| regions.contrasts(graph, image))?);
        }
    }
    let shapes = run.step("shapes", || regions.shapes())?;
    let surfaces = request.perimeter.then(|| run.step("surfaces", || regions.surfaces())).transpose()?;
    let axes = request.axes.then(|| run.step("axes", || regions.principal_axes())).transpose()?;
    let intensities = run.step_on_image("intensities", |image| regions.intensities(image))?;
    let mut histograms = None;
    if let Some(bins) = request.hog_bins {
        histograms = Some(run.step_on_image("histograms", |image| regions.gradient_histograms(image, bins))?);
    }
    let mut filters = None;
    if let Some(scales) = &request.scales {
        let mut done = 0.0;
        let go_on = |share: f64| {
            let step = share - std::mem::replace(&mut done, share);
            if monitor.advance(FILTERS_SHARE * step).is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let means = run.step_on_image("filters", |image| regions.filter_means_with_progress(image, scales, go_on))?;
        filters = Some((means, scales.clone()));
    }
    Ok(Found { graph, contrasts, shapes, surfaces, axes, intensities, histograms, filters })
}
