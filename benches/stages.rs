//! Times each stage, the whole job and a batch, on the device that `SLIC_DEVICE` names (`auto` by default).

use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use slic_host::ndarray::{ArrayD, Dimension};
use slic_host::{Engine, Options};

/// Smooth waves in three levels, with noise.
fn scene(shape: &[usize]) -> ArrayD<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    ArrayD::from_shape_fn(shape, |at| {
        let wave: f32 = at.slice().iter().zip([0.11, 0.07, 0.9]).map(|(&at, rate)| (at as f32 * rate).sin()).sum();
        60 * (u8::from(wave > -0.5) + u8::from(wave > 0.7)) + rng.u8(..20)
    })
}

fn bench(criterion: &mut Criterion, engine: &mut Engine, name: &str, image: &ArrayD<u8>, options: &Options) {
    let first = engine.job(image, options).time_stages(true).run().unwrap();
    let mut group = criterion.benchmark_group(format!("{name} on {}", engine.device()));
    group.sample_size(10).throughput(Throughput::Elements(first.labels().len() as u64));
    // `run` returns the time that counts, and labels that are checked outside it.
    let mut time = |name: &str, run: &mut dyn FnMut() -> (Duration, bool)| {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|count| {
                (0..count).map(|_| run()).inspect(|(_, right)| assert!(right)).map(|run| run.0).sum()
            });
        });
    };
    time("whole", &mut || {
        let (start, result) = (Instant::now(), engine.job(image, options).run().unwrap());
        (start.elapsed(), result.labels() == first.labels())
    });
    // A stage that has nothing to do on this device would never fill a sample.
    let busy = first.summary().stage_times().iter().filter(|(_, time)| *time > Duration::from_micros(50));
    for &(stage, _) in busy {
        time(&stage.to_string(), &mut || {
            let result = engine.job(image, options).time_stages(true).run().unwrap();
            let times = result.summary().stage_times().iter().filter(|time| time.0 == stage);
            (times.map(|time| time.1).sum(), result.labels() == first.labels())
        });
    }
    let mut frame = engine.pinned(image.shape()).unwrap();
    frame.view_mut().assign(image);
    let mut outputs: Vec<_> = (0..12).map(|_| engine.pinned(first.labels().shape()).unwrap()).collect();
    time("one frame of a pinned batch", &mut || {
        let (start, results) =
            (Instant::now(), engine.batch_into(outputs.iter_mut().map(|labels| (&frame, labels)), options));
        (
            start.elapsed() / 12,
            results.iter().all(Result::is_ok) && outputs.iter().all(|labels| labels.view() == first.labels()),
        )
    });
}

fn main() {
    let device = std::env::var("SLIC_DEVICE").unwrap_or_else(|_| "auto".to_owned());
    let mut engine = Engine::new(device.parse().unwrap()).unwrap();
    // Criterion counts only a stage's own time, so these are short.
    let brief = Duration::from_millis(300);
    let mut criterion = Criterion::default().warm_up_time(brief).measurement_time(brief).configure_from_args();
    let photo = Options::new().n_segments(2025);
    bench(&mut criterion, &mut engine, "photo", &scene(&[1080, 1920, 3]), &photo);
    bench(
        &mut criterion,
        &mut engine,
        "volume",
        &scene(&[128, 128, 128]),
        &Options::new().segment_size(10.0).sigma(0.7),
    );
    criterion.final_summary();
}
