//! `slic bench`.

use crate::sandbox::Sandbox;

#[test]
fn it_times_the_labels_that_segment_gives() {
    let sandbox = Sandbox::new();
    let (labels, report) = sandbox.segment("scan.npy --sigma 1");
    let (line, _) = sandbox.run("bench scan.npy --sigma 1 --repeat 3 -o timed.npy", 0);
    let figures: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!(sandbox.load::<u32>("timed.npy"), labels);
    assert_eq!(figures["segments"], report["segments"]);

    let time = |key: &str| figures[key].as_f64().unwrap();
    assert!(0.0 < time("min_ms") && time("min_ms") <= time("median_ms") && time("median_ms") <= time("max_ms"));
    assert!(figures["stages_ms"]["smooth"].as_f64().unwrap() > 0.0);
    for key in ["pinned_ms", "copies_ms", "resident_ms", "peak_device_bytes"] {
        assert_eq!(figures[key].is_null(), figures["device"] == "cpu", "{key}");
    }
    sandbox.refuses("bench scan.npy --repeat 0", 2, &["--repeat"]);
}

#[test]
fn the_checksum_follows_the_labels_and_not_the_resources() {
    let sandbox = Sandbox::new();
    sandbox.save("deep.npy", &crate::sandbox::scan((200, 32, 32)));
    let bench =
        |flags| sandbox.json(&format!("bench deep.npy --segment-size 4 --warmup 0 --repeat 1 --host-only {flags}"));
    let (whole, limited) = (bench(""), bench("--memory-limit 1536KiB --threads 1"));
    assert!(limited["slabs"].as_u64().unwrap() > 1);
    assert_eq!(limited["checksum"], whole["checksum"]);
    assert_ne!(bench("--compactness 1")["checksum"], whole["checksum"]);
}
