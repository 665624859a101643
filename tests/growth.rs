//! The process's memory stays within the limit however many frames there are. It reads the whole process's peak, so it
//! is the only test in its program.
#![cfg(target_os = "linux")]

use std::io;
use std::ops::Range;

use slic_host::{DType, Device, Engine, LabelSink, Options, Output, SlabSource};

/// Frames of 8 x 8 that are constant, so that each has a warning to keep.
struct Blank([usize; 3]);

impl SlabSource for Blank {
    fn shape(&self) -> &[usize] {
        &self.0
    }

    fn dtype(&self) -> DType {
        DType::U8
    }

    fn read(&mut self, _: usize, _: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        out.fill(7);
        Ok(())
    }
}

struct Nowhere;

impl LabelSink for Nowhere {
    fn write(&mut self, _: &[u32]) -> io::Result<()> {
        Ok(())
    }
}

fn status_bytes(key: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_whitespace().skip_while(|&word| word != key).nth(1).unwrap().parse::<u64>().unwrap() << 10
}

#[test]
fn frames_that_warn_stay_within_their_least_limit() {
    let options = Options::new().frames(0).n_segments(4).max_num_iter(1);
    let before = status_bytes("VmRSS:");
    for frames in [3_000, 30_000] {
        let mut source = Blank([frames, 8, 8]);
        let plan = Engine::new(Device::Cpu).unwrap().job(&mut source, &options).plan_for_sink(0).unwrap();
        let limit = plan.least_limit() + (1 << 20);
        let mut engine = Engine::builder().device(Device::Cpu).threads(2).memory_limit(limit).build().unwrap();
        let summary = engine.job(&mut source, &options).run_into(Output::from_sink(&mut Nowhere)).unwrap();
        assert!(summary.frames().iter().all(|frame| !frame.warnings().is_empty()));
        let taken = status_bytes("VmHWM:") - before;
        println!("{frames} frames took {taken} bytes under a limit of {limit}");
        assert!(taken <= limit + limit / 10 + (16 << 20), "{taken} bytes for {frames} frames under a limit of {limit}");
    }
}
