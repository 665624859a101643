//! Flags reach the library, and labels reach the files.

use std::collections::BTreeSet;

use ndarray::{Array2, Array4, Axis, s};
use serde_json::json;
use slic_host::{Device, Engine, IntensityRange, Merge, Options, slic};
use slic_io::{VoxelSize, WriteOptions};
use slic_workflow::{Segment, Session};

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
        ("--merge skimage", new().merge(Merge::Skimage)),
        ("--range none", new().range(IntensityRange::Unscaled)),
        ("--range -50,100", new().range(IntensityRange::Values(-50.0, 100.0))),
        ("--range p30,p70", new().range(IntensityRange::Percentiles(30.0, 70.0))),
        ("--channels 2,0", new().channels([2, 0])),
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
fn the_engine_and_the_flags_have_the_same_options() {
    /// They are given to the job, and not among its options.
    const FILES: [&str; 2] = ["mask", "seeds"];
    let names: BTreeSet<_> = Options::NAMES.iter().map(|name| name.to_string()).collect();
    let (help, _) = Sandbox::new().run("segment -h", 0);
    let headings = ["Segmentation:", "Part and channels:"];
    let sections = help.split("\n\n").filter(|section| headings.iter().any(|heading| section.starts_with(heading)));
    let flags =
        sections.flat_map(str::lines).filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next());
    let flags: BTreeSet<_> = flags.filter(|flag| !FILES.contains(flag)).map(|flag| flag.replace('-', "_")).collect();
    assert_eq!(flags, names);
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
    let (labels, report) =
        sandbox.segment("scan.npy --segment-size 10 --range 0,2000 --compactness 0.1 --device cpu --threads 3");
    let count = *labels.iter().max().unwrap();
    let expected = json!({"input": "scan.npy", "shape": [20, 30, 40], "dtype": "u16", "channel_axis": null, "lab": false,
        "device": "cpu", "seeded": 24, "segments": count, "range": [0.0, 2000.0], "compactness": 0.1, "slabs": 1});
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(report[key], *value, "{key}"));

    let call =
        "segment scan.npy -o out.npy --segment-size 10 --range 0,2000 --compactness 0.1 --device cpu --threads 3";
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
fn the_files_voxel_size_is_reported_kept_and_used() {
    let sandbox = Sandbox::new();
    let size = VoxelSize::new(&[4.0, 0.5, 0.5], Some("um"));
    WriteOptions::new()
        .voxel_size(size.clone())
        .write_image(sandbox.path("thick.tif"), scan((20, 30, 40)).view())
        .unwrap();
    let (spaced, report) = sandbox.segment("thick.tif --segment-size 10");
    assert_eq!(
        (&report["voxel_size"], &report["options"]["spacing"]),
        (&json!([4.0, 0.5, 0.5]), &json!([4.0, 0.5, 0.5]))
    );
    assert_eq!(report["seeded"], 16 * 3 * 4);
    assert_eq!(sandbox.segment("thick.tif --segment-size 5um").0, spaced);
    assert_eq!(
        sandbox.segment("thick.tif --segment-size 10 --spacing none").0,
        sandbox.segment("scan.npy --segment-size 10").0
    );
    sandbox.json("segment thick.tif -o spaced.tif --segment-size 10 --spacing file");
    assert_eq!(sandbox.load::<u32>("spaced.tif"), spaced);
    assert_eq!(slic_io::open(sandbox.path("spaced.tif")).unwrap().voxel_size(), size.as_ref());
    sandbox.refuses("segment scan.npy -o out.npy --segment-size 5um", 2, &["scan.npy", "no voxel size"]);
    sandbox.refuses("segment scan.npy -o out.npy --spacing file", 1, &["scan.npy", "no voxel size"]);
}

#[test]
fn the_summary_says_what_was_chosen() {
    let sandbox = Sandbox::new();
    sandbox.save("noise.npy", &crate::sandbox::noise(48));
    let (_, report) = sandbox.segment("noise.npy");
    assert!(report["noise"].as_f64() > Some(0.1) && report["blur"].as_f64() > Some(0.0), "{report}");
    let (text, _) = sandbox.run("segment noise.npy -o out.npy", 0);
    assert!(["for noise of", "blur 0.", "range ", "similar merge"].iter().all(|words| text.contains(words)), "{text}");
    let (_, report) = sandbox.segment("noise.npy --compactness 2 --max-size-factor 4");
    assert_eq!((&report["noise"], &report["blur"], &report["merge"]), (&json!(null), &json!(0.0), &json!("skimage")));
}

#[test]
fn the_record_is_enough_to_repeat_the_job() {
    let sandbox = Sandbox::new();
    let options = WriteOptions::new().voxel_size(VoxelSize::new(&[2.0, 0.5, 0.5], Some("um"))).nodata(1000.0);
    options.write_image(sandbox.path("thick.h5"), scan((8, 20, 24)).mapv(|value| value.max(1000)).view()).unwrap();
    for arguments in [
        "photo.npy --channels 2,0 --crop 4:,:-9 --range-per-channel --max-size-factor 2",
        "photo.npy --refine --n-segments 9",
        "photo.npy --mode exact --n-segments 20",
        "thick.h5 --segment-size 3um",
        "thick.h5 --segment-size 2,6,6",
        "thick.h5 --n-segments 30",
        "thick.h5 --n-segments 30 --spacing none --nodata none --sigma 1",
        "thick.h5 --n-segments 9 --frames 1 --start-label 0 --enforce-connectivity false",
    ] {
        let report = sandbox.json(&format!("segment {arguments} -o first.h5"));
        let first = slic_io::open(sandbox.path("first.h5")).unwrap();
        let record = first.attribute("slic_options").unwrap();
        assert_eq!(serde_json::from_str::<serde_json::Value>(record).unwrap(), report["options"]);
        let input = sandbox.path(arguments.split(' ').next().unwrap());
        let again = Segment::new(input, sandbox.path("again.h5"), serde_json::from_str(record).unwrap());
        Session::default().segment(&again).expect(arguments);
        assert!(sandbox.load_as_f64("again.h5") == sandbox.load_as_f64("first.h5"), "{arguments}");
    }
}

#[test]
fn several_files_are_the_channels_of_one_image() {
    let sandbox = Sandbox::new();
    for (band, samples) in photo().axis_iter(Axis(2)).enumerate() {
        sandbox.save(&format!("b{band}.tif"), &samples.to_owned());
    }
    let bands = "b0.tif --add-channel b1.tif --add-channel b2.tif";
    let (labels, report) = sandbox.segment(bands);
    assert_eq!((&report["shape"], &report["lab"]), (&json!([3, 48, 64]), &json!(false)));
    assert_eq!(labels, sandbox.segment("photo.npy --convert2lab false --range-per-channel").0);
    sandbox.run(&format!("regions {bands} labels.npy -o bands.csv"), 0);
    sandbox.run("regions photo.npy labels.npy -o photo.csv", 0);
    assert_eq!(std::fs::read(sandbox.path("bands.csv")).unwrap(), std::fs::read(sandbox.path("photo.csv")).unwrap());
    sandbox.refuses(&format!("segment {bands} -o b2.tif --overwrite"), 2, &["overwrite an input"]);
    sandbox.refuses(&format!("segment scan.npy {bands} -o out/"), 2, &["--add-channel"]);
}

#[test]
fn the_labels_type_can_be_chosen_if_they_fit_it() {
    let sandbox = Sandbox::new();
    let (labels, _) = sandbox.segment("photo.npy");
    sandbox.json("segment photo.npy -o narrow.tif --dtype u8");
    assert_eq!(sandbox.load::<u8>("narrow.tif").mapv(u32::from), labels);
    sandbox.json("coarsen photo.npy narrow.tif -o merged.npy --count 5 --dtype i16");
    assert_eq!(sandbox.load::<i16>("merged.npy").iter().max(), Some(&5));
    sandbox.refuses("segment photo.npy -o out.npy --dtype u8 --n-segments 400", 1, &["u8", "--dtype"]);
    sandbox.refuses("segment photo.npy -o out.npy --dtype f32", 1, &["f32", "--dtype"]);
}
