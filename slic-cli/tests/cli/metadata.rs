//! What a file says of itself decides how it is segmented, and the user is told. The files are slic-io's.

use ndarray::{Array2, Array3, Array4, Axis};
use serde_json::{Value, json};
use slic_io::{NamedAxis, VoxelSize, WriteOptions};

use crate::sandbox::{Sandbox, photo, scan};

/// A sandbox with copies of some of the test files.
fn with(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        std::fs::copy(format!("{}/../slic-io/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")), sandbox.path(name))
            .unwrap();
    }
    sandbox
}

#[track_caller]
fn says(report: &Value, key: &str, words: &[&str]) {
    let text = report[key].to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} in {text}");
}

#[test]
fn a_nodata_tag_masks_unless_a_flag_or_exact_mode_says_otherwise() {
    let sandbox = with(&["sparse_strips.tif", "lowest.tif"]);
    let outside = |arguments: &str| {
        let (labels, report) = sandbox.segment(&format!("{arguments} --n-segments 2"));
        (labels.iter().filter(|&&label| label == 0).count(), report)
    };
    let (count, report) = outside("sparse_strips.tif");
    assert_eq!((count, &report["outside_label"]), (4 * 9, &json!(0)));
    says(&report, "notes", &["-9999", "--nodata none"]);
    assert_eq!(outside("sparse_strips.tif --nodata none").0, 0);
    let (count, report) = outside("sparse_strips.tif --mode exact");
    assert_eq!(count, 0);
    says(&report, "warnings", &["exact mode", "-9999"]);
    // A value that no sample has makes no mask.
    assert!(outside("lowest.tif").1["outside_label"].is_null());

    sandbox.json("segment sparse_strips.tif -o placed.tif --start-label 0");
    let [input, labels] = ["sparse_strips.tif", "placed.tif"].map(|name| slic_io::open(sandbox.path(name)).unwrap());
    assert_eq!((labels.placement(), labels.nodata()), (input.placement(), Some(-1.0)));
}

#[test]
fn a_nodata_flag_that_matches_nothing_names_the_nearest_value() {
    let sandbox = Sandbox::new();
    sandbox.save("edge.npy", &Array2::from_shape_fn((9, 9), |(y, x)| if x < 2 { f32::MIN } else { y as f32 }));
    says(&sandbox.segment("edge.npy --nodata=-3.40282e38").1, "warnings", &["matches no sample", "-3.4028235e38"]);
    assert!(!sandbox.segment("edge.npy --nodata=-3.4028235e38").1["warnings"].to_string().contains("matches"));
}

#[test]
fn only_rgb_is_converted_to_lab() {
    let sandbox = with(&["stains.ome.tif", "cielab.tif", "rgba.tif"]);
    for (arguments, lab, has_labs_compactness, range_is_scaled) in [
        ("rgba.tif", true, true, true),
        ("stains.ome.tif", false, false, true),
        ("stains.ome.tif --convert2lab true", true, true, true),
        ("cielab.tif", false, true, false),
        ("cielab.tif --range minmax", false, false, true),
    ] {
        let report = sandbox.segment(arguments).1;
        let found = (&report["lab"], report["compactness"] == 10.0, report["options"]["range"] != "none");
        assert_eq!(found, (&json!(lab), has_labs_compactness, range_is_scaled), "{arguments}");
    }
    says(&sandbox.segment("photo.npy").1, "notes", &["--channel-axis", "--convert2lab"]);
}

#[test]
fn a_named_axis_is_never_taken_for_channels() {
    let sandbox = with(&["unnamed_axes.tif", "narrow_pages.tif", "movie.tif"]);
    let axes = ["y", "x", "angle"].map(NamedAxis::new);
    WriteOptions::new().axes(axes).write_image(sandbox.path("angles.h5"), photo().view()).unwrap();
    sandbox.refuses("segment angles.h5 -o out.zarr", 1, &["y, x, angle", "--channel-axis none"]);
    sandbox.json("segment angles.h5 -o out.zarr --channel-axis none");
    assert_eq!(sandbox.json("info out.zarr")["axis_names"], json!(["y", "x", "angle"]));
    sandbox.refuses("segment unnamed_axes.tif -o no.npy", 1, &["?, ?, y, x", "--channel-axis"]);
    assert_eq!(sandbox.segment("narrow_pages.tif").1["channel_axis"], 3);

    sandbox.save("rgba.npy", &scan((20, 30, 4)));
    sandbox.refuses("segment rgba.npy -o no.npy", 1, &["--channel-axis 2", "--frames"]);
    says(&sandbox.json("info rgba.npy"), "warnings", &["--channel-axis 2"]);
    assert_eq!(sandbox.segment("rgba.npy --channel-axis none").0.shape(), [20, 30, 4]);
}

#[test]
fn series_levels_and_orientation_are_told_and_chosen() {
    let sandbox = with(&["slide.svs", "turned.jpg"]);
    let (summary, _) = sandbox.run("segment slide.svs -o out.npy", 0);
    assert!(["series 1 of 3", "--series", "level 0", "--level"].iter().all(|word| summary.contains(word)), "{summary}");
    assert_eq!(sandbox.segment("slide.svs --series 3").0.shape(), [3, 9]);
    let (labels, report) = sandbox.segment("slide.svs --level 1");
    assert_eq!((labels.shape(), &report["voxel_size"]), (&[10, 12][..], &json!([2.0, 2.0])));
    assert!(sandbox.run("regions slide.svs labels.npy -o table.csv --level 1", 0).1.contains("level 1"));
    sandbox.refuses("segment slide.svs -o no.npy --level 2", 1, &["slide.svs", "no level 2"]);
    says(&sandbox.segment("turned.jpg").1, "notes", &["orientation", "not applied"]);
}

#[test]
fn alpha_is_ignored_kept_or_the_mask() {
    let sandbox = with(&["rgba.tif"]);
    says(&sandbox.segment("rgba.tif").1, "notes", &["--alpha"]);
    assert_eq!(sandbox.segment("rgba.tif --alpha channel").1["shape"], json!([7, 9, 4]));
    let whole = slic_io::OpenOptions::new().alpha(slic_io::Alpha::Channel).open(sandbox.path("rgba.tif")).unwrap();
    let alpha = whole.read_all().unwrap().view::<u8>().unwrap().index_axis(Axis(2), 3).to_owned();
    assert!(alpha.iter().any(|&value| value == 0));
    sandbox.save("alpha.npy", &alpha);
    assert_eq!(sandbox.segment("rgba.tif --alpha mask").0, sandbox.segment("rgba.tif --mask alpha.npy").0);
    let (_, notes) = sandbox.run("regions rgba.tif labels.npy -o t.csv --alpha mask", 0);
    assert!(notes.contains("the labels say which voxels count"), "{notes}");
    let west = Array2::from_shape_fn((7, 9), |(_, x)| x < 5).into_dyn();
    sandbox.save("west.npy", &west);
    let (labels, _) = sandbox.segment("rgba.tif --alpha mask --mask west.npy");
    assert_eq!(labels.mapv(|label| label > 0), alpha.mapv(|value| value > 0) & west);
}

#[test]
fn labels_with_a_palette_are_its_indices() {
    let sandbox = with(&["rgba.tif", "two_bits.png"]);
    assert_eq!(sandbox.json("regions rgba.tif two_bits.png -o table.csv")["regions"], 3);
}

#[test]
fn new_formats_hold_the_same_labels_whole_and_by_slabs() {
    let sandbox = Sandbox::new();
    let volume: Array3<u16> = scan((120, 110, 100));
    ["big.npy", "big.nii.gz"].iter().for_each(|name| sandbox.save(name, &volume));
    let (expected, _) = sandbox.segment("big.npy --max-num-iter 2");
    for name in ["out.nii", "out.nii.gz", "out.ome.zarr", "out.nxs"] {
        sandbox.json(&format!("segment big.nii.gz -o {name} --max-num-iter 2"));
        assert!(sandbox.load::<u32>(name) == expected, "{name}");
    }
    let report = sandbox.json("segment big.nii.gz -o out.mrc --max-num-iter 2 --memory-limit 30MiB --threads 1");
    assert!(report["slabs"].as_u64() > Some(1));
    assert!(sandbox.load::<u16>("out.mrc").mapv(u32::from) == expected);
    sandbox.run("segment big.nii.gz scan.npy -o all --format nii.gz --max-num-iter 1", 0);
    assert_eq!(sandbox.list("all"), ["big.nii.gz", "scan.nii.gz"]);
}

#[test]
fn spacing_becomes_the_voxel_size_unless_the_file_has_one() {
    let sandbox = with(&["imagej.tif"]);
    for (arguments, size) in [
        ("scan.npy --spacing 4,1,1", "4 x 1 x 1"),
        ("imagej.tif --spacing 12,2,1", "3 x 0.5 x 0.25 µm"),
        ("imagej.tif --spacing 2,1,1", "3 x 0.5 x 0.25 µm"),
    ] {
        for name in ["out.tif", "out.h5", "out.ome.zarr", "out.nii"] {
            sandbox.json(&format!("segment {arguments} -o {name}"));
            let found = slic_io::open(sandbox.path(name)).unwrap().voxel_size().map(VoxelSize::to_string);
            assert_eq!(found.as_deref(), Some(size), "{arguments}, {name}");
        }
    }
}

#[test]
fn info_has_the_keys_of_segment_and_lists_what_can_be_chosen() {
    let sandbox = with(&["slide.svs", "filters.h5", "unequal_pages.tif", "movie.tif"]);
    let (info, report) = (sandbox.json("info slide.svs"), sandbox.segment("slide.svs").1);
    for key in
        ["input", "format", "dataset", "shape", "dtype", "axes", "channel_axis", "voxel_size", "voxel_unit", "notes"]
    {
        assert_eq!(info.get(key).unwrap(), &report[key], "{key}");
    }
    assert_eq!(
        (&info["levels"][1]["shape"], &info["all_series"][2]["shape"]),
        (&json!([10, 12, 3]), &json!([3, 9, 3]))
    );
    let several = sandbox.json("info filters.h5");
    assert!(several["shape"].is_null());
    assert_eq!(several["datasets"][0], json!({"name": "/bitshuffle", "shape": [5, 7, 9], "dtype": "u16"}));
    assert_eq!(sandbox.json("info unequal_pages.tif")["series_count"], 2);
    let (text, _) = sandbox.run("info movie.tif", 0);
    assert!(
        ["2 x 2 x 3 x 5 (t, z, y, x)", "t 1.5 s", "3 x 0.5 x 0.25 µm"].iter().all(|word| text.contains(word)),
        "{text}"
    );
    sandbox.refuses("info filters.h5:/absent", 1, &["no dataset /absent"]);

    // It reads no samples, so damage among them goes unseen.
    sandbox.save("torn.zarr", &Array4::<u8>::ones((4, 5, 6, 2)));
    std::fs::write(sandbox.path("torn.zarr/c/0/0/0/0"), "torn").unwrap();
    assert_eq!(sandbox.json("info torn.zarr")["channels"], 2);
}
