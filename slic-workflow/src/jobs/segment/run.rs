//! The course of one segmentation: plan it, share the memory out, run it, and write the results.

use std::ops::ControlFlow;
use std::time::Instant;

use slic_host::{Device, Engine, JobPlan, LabelSink, Output, Remedy, Summary, message};

use super::outputs::Outputs;
use super::seeds::Seeds;
use super::task::Task;
use super::{Segment, SegmentReport};
use crate::budget::{Share, Shares};
use crate::error::{Error, Result};
use crate::outputs::unless_changed;
use crate::report::milliseconds;
use crate::session::{Session, Workbench};

impl Session<'_> {
    /// Segments an image, and writes its labels where it lies.
    ///
    /// # Errors
    /// If the request is wrong, a file cannot be read or written, or the job does not fit the memory even by slabs.
    /// Nothing is written then.
    pub fn segment(&mut self, request: &Segment) -> Result<SegmentReport> {
        if request.outputs().next().is_none() {
            let [output, overlay, centres] = ["output", "overlay", "centres"].map(Remedy::option);
            return Err(Error::option(message!("give ", output, ", ", overlay, " or ", centres)));
        }
        let request = request.resolved()?;
        self.run(|bench| segment(&request, bench))
    }
}

fn segment(request: &Segment, bench: &mut Workbench<'_, '_>) -> Result<SegmentReport> {
    let start = Instant::now();
    let mut task = Task::open(request, bench)?;
    let outcome = run(request, &mut task, bench);
    bench.make_room();
    let (outputs, summary) = outcome.or_else(|error| unless_changed(&task.watch, Err(error)))?;
    outputs.finish(&mut task, &summary, bench.monitor)?;
    let mut report = SegmentReport::new(request, &task, bench.engine()?, summary);
    report.elapsed_ms = Some(milliseconds(start.elapsed()));
    Ok(report)
}

fn run(request: &Segment, task: &mut Task, bench: &mut Workbench<'_, '_>) -> Result<(Outputs, Summary)> {
    // This tries the outputs' paths before any work, and tells the least memory that they take.
    let sink_memory = Outputs::create(request, task, Share::default())?.working_memory();
    task.set_decoding(Share::default());
    load_if_it_pays(request, task, bench, sink_memory)?;

    let budget = bench.budget;
    let monitor = bench.monitor;
    let engine = bench.engine()?;
    let seed_bytes = task.seeds.as_ref().map_or(0, Seeds::bytes);
    engine.set_memory_beside(seed_bytes);
    let plan = plan(task, engine, sink_memory)?;
    let device = plan.device();
    // How much a mask's seeds need shows only when it has been read.
    let least = Some(plan.least_limit()).filter(|_| task.subject.mask.is_none());
    if let Some(seeds) = &mut task.seeds {
        plan.into_result()?;
        seeds.read()?;
    }

    let Shares { decoding, encoding, driver } = budget.shares(least, device);
    engine.set_memory_beside(seed_bytes + driver);
    task.set_decoding(decoding);
    let mut outputs = Outputs::create(request, task, encoding)?;
    let summary = task.with_job(engine, |job| {
        let job = job.on_progress(|progress| match monitor.reach(progress.fraction()) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        });
        job.run_into(Output::from_sink(&mut outputs))
    })?;
    Ok((outputs, summary))
}

fn plan(task: &mut Task, engine: &mut Engine, sink_memory: u64) -> Result<JobPlan> {
    task.with_job(engine, |job| job.plan_for_sink(sink_memory))
}

/// The engine holds what samples it can. They are loaded beforehand only if they are small beside the memory, and an
/// overlay needs them afterwards or there is a GPU to wait for anyway.
fn load_if_it_pays(request: &Segment, task: &mut Task, bench: &mut Workbench<'_, '_>, sink_memory: u64) -> Result<()> {
    let bytes = task.files().map(|file| file.bytes()).sum();
    let has_to_wait = bench.will_open_a_gpu(|engine| task.with_job(engine, |job| job.needs_the_device()))?;
    if !bench.budget.may_load(bytes) || !(has_to_wait || request.overlay.is_some()) {
        return Ok(());
    }
    let mut load = || {
        // Whatever the CPU would refuse is left for the real engine to refuse, or to run.
        let fits = plan(task, &mut Engine::new(Device::Cpu)?, sink_memory).is_ok_and(|plan| plan.fits());
        if fits { task.load() } else { Ok(()) }
    };
    if has_to_wait { bench.while_opening(load) } else { load() }
}
