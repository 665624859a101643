//! File to file under `--memory-limit`.

use std::fs;

use ndarray::Axis;

use crate::sandbox::{Sandbox, scan};

/// Follows the advice of a refusal, and compares the result with that of an unlimited run.
fn smallest_limit_changes_nothing(sandbox: &Sandbox, arguments: &str) {
    let (whole, _) = sandbox.segment(&format!("{arguments} --overlay whole.png"));
    fs::create_dir(sandbox.path("scratch")).unwrap();
    let limited = format!("{arguments} --overlay slabs.png --scratch-dir scratch --memory-limit");
    let refusal = sandbox.refuses(&format!("segment -o labels.npy {limited} 1KiB"), 1, &["too small"]);
    let smallest = refusal.split("would do is ").nth(1).unwrap().split(' ').next().unwrap();
    let (labels, report) = sandbox.segment(&format!("{limited} {smallest}"));
    assert!(report["slabs"].as_u64().unwrap() > 1, "{report}");
    assert_eq!(labels, whole);
    assert_eq!(sandbox.load::<u8>("slabs.png"), sandbox.load::<u8>("whole.png"));
    assert!(sandbox.list("scratch").is_empty());
}

#[test]
fn a_masked_volume_runs_under_the_smallest_limit() {
    let (sandbox, volume) = (Sandbox::new(), scan((150, 24, 28)));
    sandbox.save("deep.npy", &volume);
    sandbox.save("mask.npy", &volume.mapv(|value| value < 2000));
    smallest_limit_changes_nothing(&sandbox, "deep.npy --segment-size 5 --mask mask.npy --sigma 1 --merge similar");
}

#[test]
fn a_png_runs_under_the_smallest_limit() {
    let sandbox = Sandbox::new();
    sandbox.save("tall.png", &scan((1, 900, 120)).index_axis_move(Axis(0), 0));
    smallest_limit_changes_nothing(&sandbox, "tall.png --segment-size 8");
}

#[cfg(target_os = "linux")]
#[test]
fn the_process_stays_within_a_limit_a_fifth_of_its_data() {
    const LIMIT: u64 = 32 << 20;
    let (sandbox, volume) = (Sandbox::new(), scan((1720, 128, 128)));
    assert!(volume.len() as u64 * (2 + 4) >= 5 * LIMIT);
    sandbox.save("large.npy", &volume);
    let flags = "--segment-size 8 --max-num-iter 1 --device cpu --threads 2 --overlay out.png";
    let report = sandbox.json(&format!("segment large.npy -o out.npy {flags} --memory-limit {LIMIT}"));
    crate::sandbox::assert_within(&report, LIMIT);
}

#[cfg(target_os = "linux")]
#[test]
fn the_reports_of_many_frames_that_warn_stay_within_the_limit() {
    const LIMIT: u64 = 24 << 20;
    let sandbox = Sandbox::new();
    sandbox.save("flat.npy", &ndarray::Array3::from_shape_fn((10_000, 8, 8), |(frame, ..)| frame as u16));
    let report = sandbox.json(&format!("segment flat.npy -o out.npy --frames 0 --n-segments 4 --memory-limit {LIMIT}"));
    assert!(report["frames"][9999]["warnings"][0].as_str().unwrap().contains("9999"));
    crate::sandbox::assert_within(&report, LIMIT);
}

#[test]
fn seeds_count_towards_the_limit_and_are_refused_from_their_header() {
    let sandbox = Sandbox::new();
    let empty_zarr = |name: &str, rows: u64| {
        fs::create_dir(sandbox.path(name)).unwrap();
        let array = serde_json::json!({
            "zarr_format": 2, "shape": [rows, 3], "chunks": [1000, 3], "dtype": "<f8", "compressor": null,
            "filters": null, "fill_value": 0, "order": "C",
        });
        fs::write(sandbox.path(name).join(".zarray"), array.to_string()).unwrap();
        // Reading it would be another error.
        fs::write(sandbox.path(name).join("0.0"), "damaged").unwrap();
    };
    empty_zarr("many.zarr", 1 << 20);
    let limited = "segment scan.npy -o out.npy --seeds many.zarr --max-size-factor 100 --memory-limit";
    let refusal = sandbox.refuses(&format!("{limited} 16MiB"), 1, &["too small"]);
    let least = refusal.split("would do is ").nth(1).unwrap().split(' ').next().unwrap();
    sandbox.refuses(&format!("{limited} {least}"), 1, &["0.0"]);
    empty_zarr("absurd.zarr", 1 << 40);
    let output = sandbox.command("segment scan.npy -o out.npy --seeds absurd.zarr").output();
    assert!(matches!(output.unwrap().status.code(), Some(1 | 2)));
}
