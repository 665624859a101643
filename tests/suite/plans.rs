//! A plan tells, without reading, what the job then does.

use fastrand::Rng;
use slic_host::{Engine, ErrorKind, Input, Job, Options, Output};

use crate::slabs::{Sink, Source};
use crate::support::{Rig, patches};

on_every_device!(a_job_runs_as_planned, memory_beside_a_job_counts);

fn limited(rig: Rig, limit: u64) -> Engine {
    rig.builder().memory_limit(limit).build().unwrap()
}

fn run_into_sink(job: Job<'_>) -> slic_host::Result<slic_host::Summary> {
    job.run_into(Output::from_sink(&mut Sink::roomy()))
}

fn a_job_runs_as_planned(rig: Rig) {
    let sized = || Options::new().segment_size(3.0).max_num_iter(3);
    let cases: [(&[usize], Options); 4] = [
        (&[150, 6, 9], sized()),
        (&[160, 12, 5], sized().channel_axis(-1).channels([3, 1]).crop([5..155, 0..11])),
        (&[3, 150, 10], sized().frames(0)),
        (&[150, 2, 10], sized().frames(1)),
    ];
    for (shape, options) in cases {
        let mut source = Source::of(patches(&mut Rng::with_seed(1), shape, 10));
        let least = limited(rig, 1).job(&mut source, &options).plan_for_sink(0).unwrap().least_limit();
        for limit in [least, 2 * least, 100 * least] {
            let mut engine = limited(rig, limit);
            let job = engine.job(&mut source, &options);
            let plan = job.plan_for_sink(0).unwrap().into_result().unwrap();
            let summary = run_into_sink(job).unwrap();
            assert_eq!(plan.least_limit(), least);
            assert_eq!((plan.slabs(), plan.passes()), (summary.slabs(), summary.passes()), "{shape:?} under {limit}");
            assert!((summary.peak_memory()..=limit).contains(&plan.bytes()), "{plan:?} of {shape:?} under {limit}");
        }
        let mut engine = limited(rig, least - least / 8);
        let job = engine.job(&mut source, &options);
        let planned = job.plan_for_sink(0).unwrap().into_result().unwrap_err();
        let refused = run_into_sink(job).unwrap_err();
        assert_eq!((planned.kind(), planned.least_limit()), (ErrorKind::OutOfMemory, Some(least)));
        assert_eq!(refused.least_limit(), Some(least), "{refused}");
    }
}

fn memory_beside_a_job_counts(rig: Rig) {
    const BESIDE: u64 = 10 << 20;
    let image = patches(&mut Rng::with_seed(2), &[5, 20, 20], 10);
    let mut engine = limited(rig, BESIDE / 2);
    for options in [Options::new(), Options::new().frames(0)] {
        engine.set_memory_beside(BESIDE);
        let least = engine.job(&image, &options).plan().unwrap().least_limit();
        assert!((BESIDE..BESIDE + BESIDE / 8).contains(&least), "{least}");
        assert_eq!(engine.job(&image, &options).run().unwrap_err().least_limit(), Some(least));
        engine.set_memory_beside(0);
        engine.job(&image, &options).run().unwrap();
    }
    engine.set_memory_beside(BESIDE);
    let refusal = engine.regions_by_slabs(&image, &Default::default(), &[]).unwrap_err();
    assert!(refusal.least_limit().is_some_and(|least| least >= BESIDE), "{refusal}");
}

#[test]
fn a_plan_refuses_what_the_headers_decide() {
    let image = patches(&mut Rng::with_seed(3), &[20, 20], 10);
    let mask = patches(&mut Rng::with_seed(3), &[20, 21], 10);
    let error = Rig::Cpu.engine().job(&image, &Options::new()).mask(Input::from(&mask)).plan().unwrap_err();
    assert!(error.to_string().contains("the mask has shape [20, 21]"), "{error}");
}
