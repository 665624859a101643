//! Flags reach the library, and labels reach the files.

use ndarray::{Array2, Array4, s};
use serde_json::json;
use slic_host::{Device, Engine, IntensityRange, Merge, Options, slic};
use slic_io::{VoxelSize, WriteOptions};

use crate::sandbox::{Sandbox, photo, scan};

#[test]
fn each_flag_gives_the_librarys_labels() {
    let (sandbox, new) = (Sandbox::new(), Options::new);
    let default = slic(&photo(), &new()).unwrap().into_labels();
    assert_eq!(sandbox.segment("photo.npy").0, default);
    let cases = [
        ("--n-segments 12", new().n_segments(12)),
        ("--segment-size 4,12", new().segment_size([4.0, 12.0])),
        ("--compactness 1", new().compactness(1.0)),
        ("--max-num-iter 1", new().max_num_iter(1)),
        ("--sigma 1.5", new().sigma(1.5)),
        ("--sigma 0,2", new().sigma([0.0, 2.0])),
        ("--spacing 3,1", new().spacing([3.0, 1.0])),
        ("--convert2lab false", new().convert2lab(false)),
        ("--enforce-connectivity false", new().enforce_connectivity(false)),
        ("--min-size-factor 1.2", new().min_size_factor(1.2)),
        ("--max-size-factor 0.7", new().max_size_factor(0.7)),
        ("--slic-zero", new().slic_zero(true)),
        ("--start-label 0", new().start_label(0)),
        ("--channel-axis none", new().channel_axis(None)),
        ("--channel-axis -3", new().channel_axis(0)),
        ("--merge similar", new().merge(Merge::Similar)),
        ("--range none", new().range(IntensityRange::Unscaled)),
        ("--range -50,100", new().range(IntensityRange::Values(-50.0, 100.0))),
        ("--range p30,p70", new().range(IntensityRange::Percentiles(30.0, 70.0))),
        ("--nodata 100", new().nodata(100.0)),
    ];
    for (flags, options) in cases {
        let (expected, (labels, report)) =
            (slic(&photo(), &options).unwrap(), sandbox.segment(&format!("photo.npy {flags}")));
        assert_ne!(expected.labels(), default, "{flags} changes nothing in this image");
        assert_eq!(labels, expected.labels(), "{flags}");
        assert_eq!(report["segments"], expected.count(), "{flags}");
    }
}

#[test]
fn exact_mode_keeps_a_quirk_that_fast_mode_mends() {
    let sandbox = Sandbox::new();
    sandbox.save("mask.npy", &Array2::from_elem((48, 64), true));
    for (mode, label) in [("fast", 1), ("exact", 0)] {
        let (labels, _) = sandbox.segment(&format!("photo.npy --mask mask.npy --n-segments 1 --mode {mode}"));
        assert!(labels.iter().all(|&found| found == label), "{mode}");
    }
}

#[test]
fn the_summary_says_what_was_read_where_it_ran_and_what_it_made() {
    let sandbox = Sandbox::new();
    let (labels, report) = sandbox.segment("scan.npy --segment-size 10 --range 0,2000 --device cpu --threads 3");
    let count = *labels.iter().max().unwrap();
    let expected = json!({"input": "scan.npy", "shape": [20, 30, 40], "dtype": "u16", "channel_axis": null, "lab": false,
        "device": "cpu", "seeded": 24, "segments": count, "range": [0.0, 2000.0], "compactness": 0.1, "slabs": 1});
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(report[key], *value, "{key}"));

    let call = "segment scan.npy -o out.npy --segment-size 10 --range 0,2000 --device cpu --threads 3";
    let (text, errors) = sandbox.run(call, 0);
    for words in
        ["20 x 30 x 40 volume of u16", "cpu (3 threads", &format!("{count} segments from 24 seeds"), "0 to 2000"]
    {
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(errors, "");
    assert_eq!(sandbox.run(&format!("{call} --quiet"), 0), Default::default());
}

#[test]
fn four_axes_have_their_channels_last() {
    let sandbox = Sandbox::new();
    sandbox.save("video.npy", &Array4::from_shape_fn((4, 12, 16, 2), |(t, y, x, c)| (t + y * x + c) as f32));
    let (labels, report) = sandbox.segment("video.npy");
    assert_eq!((labels.shape(), &report["channel_axis"]), (&[4, 12, 16][..], &json!(3)));
    sandbox.refuses("segment video.npy -o out.npy --channel-axis none", 1, &["video.npy", "2 or 3 spatial axes"]);
}

#[test]
fn labels_are_signed_only_where_the_outside_is_minus_one() {
    let sandbox = Sandbox::new();
    let mask = Array2::from_shape_fn((48, 64), |(_, x)| if x < 20 { 0u8 } else { 255 });
    sandbox.save("mask.png", &mask);
    let (from_one, _) = sandbox.segment("photo.npy --mask mask.png");
    assert_eq!(from_one.mapv(|label| label > 0), mask.mapv(|value| value > 0).into_dyn());
    let report = sandbox.json("segment photo.npy -o signed.npy --mask mask.png --start-label 0");
    assert_eq!(sandbox.load::<i32>("signed.npy"), from_one.mapv(|label| label as i32 - 1));
    assert_eq!(report["outside_label"], -1);
    sandbox.refuses("segment scan.npy -o out.npy --mask mask.png", 1, &["mask.png", "48 x 64", "20 x 30 x 40"]);
}

#[test]
fn centres_seed_another_run() {
    let sandbox = Sandbox::new();
    sandbox.segment("photo.npy --n-segments 12 --centres centres.npy");
    let centres = sandbox.load::<f64>("centres.npy");
    let mut engine = Engine::new(Device::Cpu).unwrap();
    let expected = engine.job(&photo(), &Options::new().n_segments(12)).keep_centres(true).run().unwrap();
    assert_eq!(centres, expected.summary().centres().unwrap().positions().into_dyn());
    sandbox.save("seeds.npy", &centres.slice(s![..9, ..]).to_owned());
    assert_eq!(sandbox.segment("photo.npy --seeds seeds.npy").1["seeded"], 9);
    sandbox.refuses("segment photo.npy -o out.npy --seeds scan.npy", 1, &["scan.npy", "rows of 2 or 3"]);
}

#[test]
fn every_output_format_holds_the_same_labels() {
    let sandbox = Sandbox::new();
    let (expected, _) = sandbox.segment("scan.npy");
    for name in ["é.TIF", "labels.h5", "labels.zarr"] {
        sandbox.json(&format!("segment scan.npy -o {name}"));
        assert_eq!(sandbox.load::<u32>(name), expected, "{name}");
    }
    let metadata = std::fs::read_to_string(sandbox.path("labels.zarr/zarr.json")).unwrap();
    assert!(metadata.contains(env!("CARGO_PKG_VERSION")) && metadata.contains("max_num_iter"), "{metadata}");
}

#[test]
fn the_files_voxel_size_is_reported_kept_and_used_on_request() {
    let sandbox = Sandbox::new();
    let size = VoxelSize::new(&[4.0, 0.5, 0.5], Some("um"));
    WriteOptions::new()
        .voxel_size(size.clone())
        .write_image(sandbox.path("thick.tif"), scan((20, 30, 40)).view())
        .unwrap();
    let (plain, report) = sandbox.segment("thick.tif");
    assert_eq!(report["voxel_size"], json!([4.0, 0.5, 0.5]));
    assert_eq!(plain, sandbox.segment("scan.npy").0);
    sandbox.json("segment thick.tif -o spaced.tif --spacing file");
    assert_eq!(sandbox.load::<u32>("spaced.tif"), sandbox.segment("scan.npy --spacing 4,0.5,0.5").0);
    assert_eq!(slic_io::open(sandbox.path("spaced.tif")).unwrap().voxel_size(), size.as_ref());
    sandbox.refuses("segment scan.npy -o out.npy --spacing file", 1, &["scan.npy", "no voxel size"]);
}
