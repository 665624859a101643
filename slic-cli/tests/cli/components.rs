//! `slic components`.

use ndarray::{Array2, Array3, array};
use slic_host::memory::parse_size;

use crate::sandbox::{Sandbox, named_limit, scan};

#[test]
fn numbers_the_parts_and_cleans_them() {
    let sandbox = Sandbox::new();
    sandbox.save("classes.tif", &array![[5u8, 5, 5, 0, 5], [5, 0, 5, 0, 0], [5, 5, 5, 7, 7]]);
    let (summary, _) = sandbox.run("components classes.tif -o out.npy", 0);
    assert!(summary.contains("3 objects"), "{summary}");
    assert_eq!(sandbox.load::<u32>("out.npy"), array![[1, 1, 1, 0, 2], [1, 0, 1, 0, 0], [1, 1, 1, 3, 3]].into_dyn());
    sandbox.run("components classes.tif -o out.npy --min-size 2 --fill-holes 1 --dtype u8", 0);
    assert_eq!(sandbox.load::<u8>("out.npy"), array![[1, 1, 1, 0, 0], [1, 1, 1, 0, 0], [1, 1, 1, 2, 2]].into_dyn());
    for (flags, objects) in [("--nodata 7", 2), ("--background 5", 3), ("--background none", 5)] {
        assert_eq!(sandbox.json(&format!("components classes.tif -o out.npy {flags}"))["objects"], objects, "{flags}");
    }
}

#[test]
fn labels_bring_their_frames_and_their_background() {
    let sandbox = Sandbox::new();
    let segments =
        sandbox.json("segment scan.npy -o ids.h5 --frames 1 --n-segments 6 --start-label 0")["segments"].clone();
    let report = sandbox.json("components ids.h5 -o out.tif");
    assert_eq!((&report["objects"], &report["frames"]), (&segments, &30.into()));
    assert_eq!(sandbox.json("regions scan.npy out.tif -o t.csv")["regions"], segments);
}

#[test]
fn the_limit_that_a_refusal_names_changes_nothing() {
    let sandbox = Sandbox::new();
    let classes: Array3<u8> = scan((600, 64, 96)).mapv(|value| (value / 200 % 3) as u8);
    sandbox.save("classes.npy", &classes);
    let call = "components classes.npy -o out.npy --min-size 3 --fill-holes 2 --device cpu";
    let refusal = sandbox.refuses(&format!("{call} --memory-limit 64KiB"), 1, &["too small"]);
    let least = parse_size(named_limit(&refusal)).unwrap();
    assert!(classes.len() as u64 * 4 >= 3 * least, "{refusal}");
    let objects = sandbox.json(&format!("{call} --memory-limit {least}"))["objects"].clone();
    let limited = sandbox.load::<u32>("out.npy");
    assert!(objects.as_u64().unwrap() > 1000 && sandbox.json(call)["objects"] == objects);
    assert!(limited == sandbox.load::<u32>("out.npy"));
}

#[test]
fn bad_calls_leave_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.save("half.npy", &Array2::from_elem((2, 5), 0.5f32));
    sandbox.save_colour("photo.png", &crate::sandbox::photo());
    let cases: [(_, _, &[_]); 7] = [
        ("half.npy -o out.npy", 1, &["half.npy", "whole numbers", "0.5"]),
        ("photo.png -o out.npy", 1, &["photo.png", "channels"]),
        ("scan.npy -o scan.npy", 2, &["overwrite an input"]),
        ("scan.npy -o out.txt", 2, &["out.txt", ".zarr"]),
        ("scan.npy -o out.npy --min-size 4000000000", 2, &["--min-size"]),
        ("half.npy -o out.npy --frames 0", 2, &["--frames"]),
        ("scan.npy -o out.npy --dtype u8", 1, &["u8"]),
    ];
    for (arguments, status, words) in cases {
        sandbox.refuses(&format!("components {arguments}"), status, words);
    }
}
