//! `--crop` and the flags for channels.

use std::fs;

use ndarray::{Axis, s, stack};
use serde_json::json;

use crate::sandbox::{Sandbox, scan};

#[test]
fn a_part_of_a_file_equals_a_file_of_the_part() {
    let (sandbox, volume) = (Sandbox::new(), scan((90, 30, 40)));
    let channels = [1, 2, 3, 4].map(|step| volume.mapv(|value| value * step % 1500));
    let stains = stack(Axis(3), &channels.each_ref().map(|channel| channel.view())).unwrap();
    let mask = volume.mapv(|value| value < 2000);
    sandbox.save("mask.npy", &mask);
    sandbox.save("part.npy", &stains.slice(s![5..83, .., 10..37, ..]).select(Axis(3), &[3, 0]));
    sandbox.save("part-mask.npy", &mask.slice(s![5..83, .., 10..37]).to_owned());
    let flags = "--segment-size 4 --max-num-iter 2 --range-per-channel --range p1,p99 --channel-weights 1,0.5";
    let (expected, plain) = sandbox.segment(&format!("part.npy {flags} --mask part-mask.npy --overlay part.png"));
    assert_eq!(plain["channel_ranges"].as_array().unwrap().len(), 2);

    for (file, mask) in [("stains.npy", "mask"), ("stains.zarr", "part-mask"), ("stains.h5", "mask")] {
        sandbox.save(file, &stains);
        let part = format!("{file} {flags} --mask {mask}.npy --crop 5:83,:,10:-3 --channels 3,0 --overlay out.png");
        let refusal = sandbox.refuses(&format!("segment -o labels.npy {part} --memory-limit 1"), 1, &["too small"]);
        let least = refusal.split("would do is ").nth(1).unwrap().split(' ').next().unwrap();
        for limit in ["1GiB", least] {
            let (labels, report) = sandbox.segment(&format!("{part} --memory-limit {limit}"));
            assert_eq!(labels, expected, "{file} under {limit}");
            assert_eq!(sandbox.load::<u8>("out.png"), sandbox.load::<u8>("part.png"));
            assert_eq!(report["options"]["crop"], json!([[5, 83], [0, 30], [10, 37]]));
            assert_eq!(report["channel_ranges"], plain["channel_ranges"]);
        }
    }
    let (_, report) = sandbox.segment("scan.npy");
    assert!(
        ["crop", "channels", "channel_weights", "range_per_channel"]
            .iter()
            .all(|key| report["options"].get(key).is_none())
    );
}

#[test]
fn a_crop_reads_only_its_own_chunks() {
    let sandbox = Sandbox::new();
    sandbox.save("deep.zarr", &scan((256, 64, 64)));
    fs::write(sandbox.path("deep.zarr/c/1/0/0"), "damaged").unwrap();
    sandbox.refuses("segment deep.zarr -o labels.npy", 1, &["damaged"]);
    let (labels, _) = sandbox.segment("deep.zarr --crop 3:20,:,: --nodata 7 --overlay out.png");
    assert_eq!(labels.shape(), [17, 64, 64]);
}

#[test]
fn a_crop_keeps_its_place_in_space() {
    let sandbox = Sandbox::new();
    sandbox.json("segment scan.npy -o labels.ome.zarr --spacing 4,2,2 --crop 2:,5:,:9");
    let group: serde_json::Value =
        serde_json::from_slice(&fs::read(sandbox.path("labels.ome.zarr/zarr.json")).unwrap()).unwrap();
    assert!(group.to_string().contains(r#""translation":[8.0,10.0,0.0]"#), "{group}");
}

#[test]
fn a_wrong_part_is_refused_with_the_shape() {
    let sandbox = Sandbox::new();
    for flags in ["--crop 0:49,:", "--crop 5:5,:", "--crop -49:,:", "--crop :,:,:", "--channels 0,3"] {
        sandbox.refuses(
            &format!("segment photo.npy -o labels.npy {flags}"),
            2,
            &[flags.split(' ').next().unwrap(), "[48, 64, 3]"],
        );
    }
    sandbox.refuses("segment scan.npy -o labels.npy --channels 1", 2, &["[20, 30, 40]", "no channel axis"]);
    sandbox.refuses("segment photo.npy -o labels.npy --channel-weights 1,2", 2, &["--channel-weights", "3"]);
    sandbox.refuses("segment scan.npy -o labels.npy --crop 5,:,:", 2, &["a range for each axis"]);
}
