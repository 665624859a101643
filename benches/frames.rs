//! Frames a second for stacks and batches of small photographs, on the device that `SLIC_DEVICE` names (`auto` by
//! default). `RAYON_NUM_THREADS` sets the CPU's threads.

use std::time::Instant;

use slic_host::ndarray::{Array4, ArrayViewD, Axis, Ix3, s};
use slic_host::regions::RegionOptions;
use slic_host::{Device, Engine, Options, Result};

/// Different crops of one photograph.
fn crops(count: usize, side: usize) -> Array4<u8> {
    let photo = slic_io::open("assets/cat.png").unwrap().read_all().unwrap();
    let photo = photo.view::<u8>().unwrap().into_dimensionality::<Ix3>().unwrap();
    let (mut rng, mut stack) = (fastrand::Rng::with_seed(1), Array4::zeros((count, side, side, 3)));
    for mut frame in stack.outer_iter_mut() {
        let [y, x] = [0, 1].map(|axis| rng.usize(..photo.shape()[axis] - side));
        frame.assign(&photo.slice(s![y..y + side, x..x + side, ..]));
    }
    stack
}

/// Prints the median rate of some warm runs, and returns the last one's result.
fn time<R>(name: &str, frames: usize, mut run: impl FnMut() -> Result<R>) -> Result<R> {
    let (mut result, mut seconds) = (run()?, [0.0; 3]);
    for seconds in &mut seconds {
        drop(result);
        let start = Instant::now();
        result = run()?;
        *seconds = start.elapsed().as_secs_f64();
    }
    seconds.sort_by(f64::total_cmp);
    println!("{name:56} {:9.0} frames a second, {:.3} s", frames as f64 / seconds[1], seconds[1]);
    Ok(result)
}

/// Compares some frames' labels with those of their own jobs on the CPU.
fn check<'a>(stack: &Array4<u8>, options: &Options, labels: impl Fn(usize) -> ArrayViewD<'a, u32>) -> Result<()> {
    let (mut cpu, count) = (Engine::new(Device::Cpu)?, stack.len_of(Axis(0)));
    for frame in (0..count).rev().step_by(count.div_ceil(40)) {
        let expected = cpu.job(stack.index_axis(Axis(0), frame), options).run()?;
        assert!(labels(frame) == expected.labels(), "frame {frame} is wrong");
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut engine = Engine::new(std::env::var("SLIC_DEVICE").map_or(Ok(Device::Auto), |name| name.parse())?)?;
    println!("{}", engine.device_name());
    let is_gpu = engine.device() != Device::Cpu;
    for (side, segments, on_gpu) in [(32, 75, 30_000), (224, 200, 2000)] {
        let count = if is_gpu { on_gpu } else { on_gpu / 120 * rayon::current_num_threads() };
        let stack = crops(count, side);
        let options = Options::new().n_segments(segments);
        photographs(&mut engine, &format!("{side} x {side} x 3"), &stack, &options)?;
        photographs(&mut engine, &format!("{side} x {side} x 3, refined"), &stack, &options.refine(true))?;
    }
    grey(&mut engine, if is_gpu { 60_000 } else { 6000 })?;
    graphs(&mut engine, if is_gpu { 60_000 } else { 6000 })
}

/// The ways in which the same frames can come.
fn photographs(engine: &mut Engine, name: &str, stack: &Array4<u8>, options: &Options) -> Result<()> {
    let count = stack.len_of(Axis(0));
    let frames = options.clone().frames(0);
    let result = time(&format!("{name}, one stack"), count, || engine.job(stack, &frames).run())?;
    check(stack, options, |frame| result.labels().index_axis_move(Axis(0), frame))?;

    let batch = || engine.batch(stack.outer_iter(), options).into_iter().collect::<Result<Vec<_>>>();
    let results = time(&format!("{name}, a batch of arrays"), count, batch)?;
    check(stack, options, |frame| results[frame].labels())?;

    if engine.device() != Device::Cpu {
        let first = engine.upload(stack.view().permuted_axes([0, 3, 1, 2]))?;
        let frames = frames.channel_axis(1);
        let mut labels = engine.device_array(result.labels().shape())?;
        let run = || engine.job(&first, &frames).run_into(&mut labels);
        time(&format!("{name}, on the device, channels first"), count, run)?;
        assert!(engine.download(&labels)? == result.labels(), "the labels on the device are wrong");
    }
    Ok(())
}

/// Grey frames, each of which gets a range, a blur and a compactness of its own.
fn grey(engine: &mut Engine, count: usize) -> Result<()> {
    let stack = crops(count, 32).slice(s![.., .., .., 1..2]).to_owned();
    let options = Options::new().n_segments(75).channel_axis(-1);
    let frames = options.clone().frames(0);
    let result = time("32 x 32, grey, one stack", count, || engine.job(&stack, &frames).run())?;
    check(&stack, &options, |frame| result.labels().index_axis_move(Axis(0), frame))
}

/// Labels, centroids, means and edges of small grey frames, from the host to the host.
fn graphs(engine: &mut Engine, count: usize) -> Result<()> {
    let stack = crops(count, 28).index_axis_move(Axis(3), 1);
    let (stack, options) = (stack.as_standard_layout(), Options::new().n_segments(75).frames(0));
    let (segments, shapes, means, adjacency) = time("28 x 28, graphs", count, || {
        let result = engine.job(&stack, &options).run()?;
        let mut regions = engine.regions(result.labels(), &RegionOptions::new().frames(0))?;
        Ok((result.count() as usize, regions.shapes()?, regions.pool(&stack)?, regions.adjacency()?))
    })?;
    let total: f64 = shapes.sizes().iter().zip(&means).map(|(&size, mean)| size as f64 * mean).sum();
    let expected: f64 = stack.iter().map(|&sample| f64::from(sample)).sum();
    assert!((total / expected - 1.0).abs() < 1e-9 && shapes.centroids().nrows() == segments);
    assert!(adjacency.edges().nrows() >= segments - count, "a frame's graph is connected");
    Ok(())
}
