//! The engine's ways in and out.

use fastrand::Rng;
use slic_host::internals::allocations;
use slic_host::ndarray::{Array2, ArrayD, Axis, ShapeBuilder, array, s};
use slic_host::{Centres, Device, Engine, ErrorKind, Mode, Options, Stage};

use crate::support::{Rig, patches};

on_every_device!(
    any_layout,
    pinned_and_device_arrays,
    batches,
    centres_continue_a_run,
    threads,
    every_rayon_thread_at_once,
    a_warm_engine_allocates_nothing
);

fn photo(seed: u64) -> ArrayD<u8> {
    patches(&mut Rng::with_seed(seed), &[30, 45, 3], 30)
}

fn options() -> Options {
    Options::new().n_segments(20).max_num_iter(3)
}

fn expected(seed: u64) -> ArrayD<u32> {
    Rig::Cpu.engine().job(&photo(seed), &options()).run().unwrap().into_labels()
}

fn any_layout(rig: Rig) {
    let (mut engine, image) = (rig.engine(), photo(0));
    let mut fortran = ArrayD::zeros(image.raw_dim().f());
    fortran.assign(&image.mapv(|value| u16::from(value) * 257));
    assert_eq!(engine.job(&fortran, &options()).run().unwrap().labels(), expected(0));

    let mut roomy = ArrayD::zeros(vec![60, 45, 5]);
    roomy.slice_mut(s![..;2, ..;-1, 1..4]).assign(&image.mapv(f64::from));
    assert_eq!(engine.job(roomy.slice(s![..;2, ..;-1, 1..4]), &options()).run().unwrap().labels(), expected(0));

    let planar = image.view().permuted_axes(vec![2, 0, 1]).as_standard_layout().into_owned();
    assert_eq!(engine.job(&planar, &options().channel_axis(0)).run().unwrap().labels(), expected(0));

    let error = engine.job(&image, &options()).run_into(&mut Array2::zeros((30, 45).f())).unwrap_err();
    assert!(error.to_string().contains("C order"), "{error}");
    let error = engine.job(&image, &options()).run_into(&mut Array2::zeros((45, 30))).unwrap_err();
    assert!(error.to_string().contains("[45, 30]"), "{error}");
}

fn pinned_and_device_arrays(rig: Rig) {
    let mut engine = rig.engine();
    assert!(engine.self_test().unwrap() > 1000);
    let (mut image, mut labels) = (engine.pinned::<u8>(&[30, 45, 3]).unwrap(), engine.pinned(&[30, 45]).unwrap());
    image.view_mut().assign(&photo(1));
    let summary = engine.job(&image, &options()).time_stages(true).run_into(&mut labels).unwrap();
    assert!(summary.stage_times().iter().any(|(stage, _)| *stage == Stage::Assign));

    let (resident, mut resident_labels) =
        (engine.upload(image.view()).unwrap(), engine.device_array(&[30, 45]).unwrap());
    engine.job(&resident, &options()).run_into(&mut resident_labels).unwrap();
    assert_eq!(engine.download(&resident_labels).unwrap(), expected(1));
    drop(engine);
    assert_eq!(labels.view(), expected(1));
}

fn batches(rig: Rig) {
    let (mut engine, mut frames): (_, Vec<_>) = (rig.engine(), (0..5).map(photo).collect());
    frames[2] = ArrayD::zeros(vec![0, 4]);
    let mut outputs = vec![ArrayD::zeros(vec![30, 45]); 5];
    let summaries = engine.batch_into(frames.iter().zip(&mut outputs), &options());
    for (seed, result) in engine.batch(&frames, &options()).into_iter().enumerate() {
        assert_eq!((result.is_err(), summaries[seed].is_err()), (seed == 2, seed == 2));
        if let Ok(result) = result {
            assert!(result.labels() == expected(seed as u64) && result.labels() == outputs[seed]);
        }
    }
}

fn centres_continue_a_run(rig: Rig) {
    let (mut engine, image) = (rig.engine(), photo(2));
    for options in [Mode::Fast, Mode::Exact].map(|mode| options().mode(mode).enforce_connectivity(false)) {
        let first = engine.job(&image, &options).keep_centres(true).run().unwrap();
        let centres = first.summary().centres().unwrap();
        let rows: Vec<f64> =
            first.labels().indexed_iter().filter(|(_, label)| **label == 1).map(|(at, _)| at[0] as f64).collect();
        assert!((centres.positions()[[0, 0]] - rows.iter().sum::<f64>() / rows.len() as f64).abs() < 1e-5);
        assert_eq!(centres.colours().unwrap().dim(), (first.count() as usize, 3));

        let second = engine.job(&image, &options).seeds(centres).run().unwrap();
        let together = engine.job(&image, &options.clone().max_num_iter(6)).run().unwrap();
        assert!(crate::support::purity(second.labels(), together.labels()) > 0.999);
    }
    let halves = Centres::from_positions(array![[15.0, 10.0], [15.0, 35.0]]);
    let result = engine.job(&image, &options().max_num_iter(1)).seeds(&halves).run().unwrap();
    assert!(
        result
            .labels()
            .axis_iter(Axis(1))
            .enumerate()
            .all(|(x, column)| column.iter().all(|&label| label == 1 + u32::from(x > 22)))
    );
    let outside = Centres::from_positions(array![[30.0, 10.0]]);
    assert!(engine.job(&image, &options()).seeds(&outside).run().unwrap_err().to_string().contains("outside"));
}

fn threads(rig: Rig) {
    let engines: Vec<Engine> = (0..3).map(|_| rig.engine()).collect();
    std::thread::scope(|scope| {
        for (seed, mut engine) in (0..).zip(engines) {
            scope.spawn(move || {
                assert_eq!(engine.job(&photo(seed), &options()).run().unwrap().labels(), expected(seed))
            });
        }
    });
}

fn every_rayon_thread_at_once(rig: Rig) {
    rayon::broadcast(|_| {
        let results = rig.engine().batch([&photo(0), &photo(1)], &options());
        assert!(results.into_iter().zip(0..).all(|(result, seed)| result.unwrap().labels() == expected(seed)));
    });
}

fn a_warm_engine_allocates_nothing(rig: Rig) {
    let mut engine = rig.engine();
    let used = engine.job(&photo(0), &options()).run().unwrap().summary().peak_memory();
    let cold = allocations(&engine);
    assert_eq!(engine.job(&photo(1), &options()).run().unwrap().summary().peak_memory(), used);
    assert!(cold > 0 && allocations(&engine) == cold && engine.memory_held() >= used);
    engine.release_memory();
    assert_eq!(engine.memory_held(), 0);
    assert_eq!(engine.job(&photo(1), &options()).run().unwrap().labels(), expected(1));
}

#[test]
fn auto_says_when_it_falls_back() {
    assert_eq!(slic_host::slic(&photo(0), &options()).unwrap().labels(), expected(0));
    let mut engine = Engine::new(Device::Auto).unwrap();
    let device = engine.device();
    let result = engine.job(&photo(0), &options()).run().unwrap();
    assert_eq!(result.summary().device(), device);
    match slic_host::gpus() {
        Ok(gpus) => assert_eq!((device, result.summary().fallback_reason()), (gpus[0].device, None)),
        Err(error) => {
            assert_eq!(Engine::new(Device::Cuda(0)).unwrap_err().kind(), ErrorKind::DeviceUnavailable);
            assert_eq!((device, result.summary().fallback_reason()), (Device::Cpu, Some(&*error.to_string())));
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn real_gpu_copies_large_arrays_in_any_layout() {
    let (mut engine, image) = (Rig::Gpu.engine(), patches(&mut Rng::with_seed(0), &[1031, 1277, 3], 40));
    for image in [image.view(), image.view().permuted_axes(vec![1, 0, 2])] {
        let expected = Rig::Cpu.engine().job(&image, &options()).run().unwrap();
        assert!(engine.job(&image, &options()).run().unwrap().labels() == expected.labels());
    }
    assert_eq!(Engine::new(Device::Cuda(99)).unwrap_err().kind(), ErrorKind::DeviceUnavailable);
    assert_eq!(engine.device_array::<u8>(&[1 << 42]).err().unwrap().kind(), ErrorKind::OutOfMemory);
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn real_gpu_is_shared_with_another_cuda_user() {
    use cust::memory::{AsyncCopyDestination, DeviceBuffer};
    use cust::stream::{Stream, StreamFlags};
    use slic_host::{DType, Input, Output};

    let current = || {
        let mut context = std::ptr::null_mut();
        // SAFETY: `context` is a valid place for the result.
        unsafe { cust::sys::cuCtxGetCurrent(&mut context) };
        context
    };
    let (mut engine, image) = (Rig::Gpu.engine(), photo(0));
    let mut labels = engine.device_array::<u32>(&[30, 45]).unwrap();
    engine.job(&image, &options()).run_into(&mut labels).unwrap();
    assert!(current().is_null());

    let context = cust::context::Context::new(cust::device::Device::get_device(0).unwrap()).unwrap();
    let (stream, next, options) = (Stream::new(StreamFlags::DEFAULT, None).unwrap(), photo(1), options());
    // SAFETY: the buffers have these shapes and outlive the job, which waits for the copy.
    unsafe {
        let mut theirs = DeviceBuffer::<u8>::uninitialized(next.len()).unwrap();
        theirs.async_copy_from(next.as_slice().unwrap(), &stream).unwrap();
        let input = Input::from_device_ptr(theirs.as_device_ptr().as_raw(), DType::U8, next.shape());
        let job = engine.job(input, &options).on_stream(stream.as_inner().cast());
        job.run_into(Output::from_device_ptr(labels.device_ptr(), &[30, 45])).unwrap();
    }
    assert_eq!(engine.download(&labels).unwrap(), expected(1));
    drop((engine, labels));
    assert_eq!(current(), context.as_raw());
    stream.synchronize().unwrap();
}
