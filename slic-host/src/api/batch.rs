//! Many images in one call.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::ops::Range;

use rayon::prelude::*;

use super::auto::Work;
use crate::drivers::{Request, frames};
use crate::plan::{Stack, Task};
use crate::runtime::{Cpu, Runtime, Strided, host};
use crate::transfer::{Origin, Target};
use crate::{
    AxisChoice, Completed, DType, Engine, Input, Job, LabelSink, Options, Output, Result, Segmentation, SlabSource,
    Summary,
};

/// An image of more samples than this fills a GPU by itself.
const MOST_SHARED_SAMPLES: usize = 1 << 21;

/// Host arrays of one shape, type and description.
struct Alike {
    completed: Completed,
    /// Their places in the batch.
    places: Vec<usize>,
}

/// Separate arrays of one shape and type, as a stack.
struct Stacked<'a> {
    cpu: &'a Cpu,
    shape: Vec<usize>,
    dtype: DType,
    arrays: Vec<Strided<'a>>,
}

impl SlabSource for Stacked<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn read(&mut self, _: usize, frames: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        let parts = out.par_chunks_mut(out.len() / frames.len()).zip(&self.arrays[frames]);
        self.cpu.install(|| parts.for_each(|(part, array)| array.in_order(None, None).copy_to(0, part)));
        Ok(())
    }
}

/// The places of a stack's labels that are still to be filled.
struct Unstacked<'a, 'b> {
    cpu: &'a Cpu,
    arrays: &'a mut [&'b mut [u32]],
}

impl LabelSink for Unstacked<'_, '_> {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        let len = self.arrays[0].len();
        let arrays = self.arrays.split_off_mut(..labels.len() / len).unwrap_or_default();
        self.cpu.install(|| {
            arrays.par_iter_mut().zip(labels.par_chunks(len)).for_each(|(to, from)| to.copy_from_slice(from))
        });
        Ok(())
    }
}

impl Engine {
    /// Segments each image into new labels. A bad one does not stop the others.
    ///
    /// On a GPU, small host arrays of one shape and type share their launches as [`frames`](Options::frames) do, and other
    /// images are copied while their neighbours are segmented. On the CPU, small images go one to a thread.
    pub fn batch<'a, I>(&mut self, frames: impl IntoIterator<Item = I>, options: &Options) -> Vec<Result<Segmentation>>
    where
        I: Into<Input<'a>>,
    {
        let mut images = Vec::from_iter(frames.into_iter().map(Into::into));
        let cpu = self.cpu();
        self.open_device_for(&images, options);
        let mut results = Vec::from_iter(images.iter().map(|_| None));
        for alike in self.stacks(&images, options, |_, _| true) {
            let new = |_| host::zeroed_array::<u32>(cpu, &alike.completed.label_shape);
            let Ok(mut labels) = cpu.install(|| alike.places.par_iter().map(new).collect::<Result<Vec<_>>>()) else {
                continue;
            };
            let mut arrays = Vec::from_iter(labels.iter_mut().filter_map(|labels| labels.as_slice_mut()));
            let summaries = self.run_stack(&images, &alike, &mut arrays);
            for ((place, labels), summary) in alike.places.into_iter().zip(labels).zip(summaries) {
                results[place] = Some(summary.map(|summary| Segmentation { labels, summary }));
            }
        }
        let sizes = Vec::from_iter(images.iter().map(|image| image.shape.clone()));
        self.run_rest(results, &sizes, images.drain(..), |runtime, image| {
            Job::new(self, Some(runtime), image, Cow::Borrowed(options)).run()
        })
    }

    /// Does what [`batch`](Self::batch) does, with an output for each image. Large ones are fastest in pinned arrays.
    pub fn batch_into<'a, I, O>(
        &mut self,
        frames: impl IntoIterator<Item = (I, O)>,
        options: &Options,
    ) -> Vec<Result<Summary>>
    where
        I: Into<Input<'a>>,
        O: Into<Output<'a>>,
    {
        let (images, mut outputs): (Vec<Input<'a>>, Vec<Output<'a>>) =
            frames.into_iter().map(|(image, labels)| (image.into(), labels.into())).unzip();
        if outputs.iter().any(|output| matches!(output.target, Target::Device(_))) {
            self.runtime();
        }
        self.open_device_for(&images, options);
        let mut results = Vec::from_iter(images.iter().map(|_| None));
        let fits = |place: usize, shape: &[usize]| matches!(&outputs[place], Output { shape: Some(given), target: Target::Host(Some(_)) } if given == shape);
        for alike in self.stacks(&images, options, fits) {
            let places = &alike.places;
            let mut arrays = Vec::from_iter(places.iter().filter_map(|&place| match &mut outputs[place].target {
                Target::Host(labels) => labels.take(),
                _ => None,
            }));
            let summaries = self.run_stack(&images, &alike, &mut arrays);
            places.iter().zip(summaries).for_each(|(&place, summary)| results[place] = Some(summary));
            places.iter().zip(arrays).for_each(|(&place, labels)| outputs[place].target = Target::Host(Some(labels)));
        }
        let sizes = Vec::from_iter(images.iter().map(|image| image.shape.clone()));
        self.run_rest(results, &sizes, images.into_iter().zip(outputs), |runtime, (image, labels)| {
            Job::new(self, Some(runtime), image, Cow::Borrowed(options)).run_into(labels)
        })
    }

    /// Lets [`Device::Auto`](crate::Device::Auto) decide for all the images at once.
    fn open_device_for(&self, images: &[Input<'_>], options: &Options) {
        let work = |image: &Input<'_>| {
            let completed = options.complete(image.shape(), image.description());
            completed.map_or(Work::default(), |completed| Work::of_job(&completed, image.shape()))
        };
        // An engine that would not wait even for no work spares the estimate.
        let waits = self.defers(Work::default()) && self.defers(images.iter().map(work).sum());
        if !waits || images.iter().any(Input::is_on_device) {
            self.runtime();
        }
    }

    /// The images that can share launches. `fits` says whether an image's output takes labels of a shape.
    fn stacks(&self, images: &[Input<'_>], options: &Options, fits: impl Fn(usize, &[usize]) -> bool) -> Vec<Alike> {
        let mut by_header: HashMap<_, Vec<usize>> = HashMap::new();
        for (place, image) in images.iter().enumerate() {
            if matches!(image.origin, Origin::Host(_)) && image.shape().iter().product::<usize>() <= MOST_SHARED_SAMPLES
            {
                by_header.entry((image.shape(), image.dtype)).or_default().push(place);
            }
        }
        let stack = |mut places: Vec<usize>| {
            let first = &images[places[0]];
            let completed = options.complete(first.shape(), first.description()).ok()?;
            if completed.frame_axis.is_some() || completed.options.selects() {
                return None;
            }
            let task = Task::new(&completed.options, (first.shape(), first.dtype), None).ok()?;
            if !frames::shares_launches(&self.runtime_in_use().stream, &task) {
                return None;
            }
            places
                .retain(|&place| images[place].description == first.description && fits(place, &completed.label_shape));
            (places.len() > 1).then_some(Alike { completed, places })
        };
        by_header.into_values().filter_map(stack).collect()
    }

    /// The results of some images. If the whole stack fails there are none, and each image's own job says why.
    fn run_stack(&self, images: &[Input<'_>], alike: &Alike, arrays: &mut [&mut [u32]]) -> Vec<Result<Summary>> {
        let Alike { completed, places } = alike;
        let first = &images[places[0]];
        let cpu = self.cpu();
        let host =
            |&place: &usize| if let Origin::Host(array) = &images[place].origin { Some(array.clone()) } else { None };
        let shape = [&[places.len()], first.shape()].concat();
        let mut source = Stacked { cpu, shape, dtype: first.dtype, arrays: places.iter().filter_map(host).collect() };
        let channel_axis = AxisChoice::of(completed.channel_axis.map(|axis| axis + 1));
        let options = completed.options.clone().frames(0).channel_axis(channel_axis);
        let mut request = Request::new(Input::from_source(&mut source), &options);
        let Ok(Some(stack)) = Stack::of(&options, request.image.shape()) else { return Vec::new() };
        let mut sink = Unstacked { cpu, arrays };
        let output = &mut Output::from_sink(&mut sink);
        let mut results =
            frames::each(self.runtime_in_use(), &self.resources, (&mut request, &stack), output).unwrap_or_default();
        for summary in results.iter_mut().flatten() {
            summary.take_notes_of(completed);
        }
        results
    }

    /// Runs the items that have no result yet, side by side.
    fn run_rest<T: Send, R: Send>(
        &self,
        results: Vec<Option<R>>,
        shapes: &[Vec<usize>],
        items: impl Iterator<Item = T>,
        run: impl Fn(&Runtime, T) -> R + Sync,
    ) -> Vec<R> {
        let rest = items.zip(shapes).zip(&results).filter(|(_, result)| result.is_none());
        let samples = |shape: &[usize]| shape.iter().fold(1, |samples: u64, &len| samples.saturating_mul(len as u64));
        let (rest, sizes): (Vec<T>, Vec<u64>) = rest.map(|((item, shape), _)| (item, samples(shape))).unzip();
        // Each job may use all of a limit.
        let runtime = self.runtime_in_use();
        let workers = runtime.workers(rest.len(), sizes.into_iter().max().unwrap_or(0));
        let mut others = match self.resources.memory_limit {
            None if workers > 1 => runtime.share(workers, rest.into_iter(), run),
            _ => rest.into_iter().map(|item| run(runtime, item)).collect(),
        }
        .into_iter();
        results.into_iter().filter_map(|result| result.or_else(|| others.next())).collect()
    }
}
