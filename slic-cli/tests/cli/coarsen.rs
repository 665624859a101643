//! `slic coarsen`.

use std::fs;

use ndarray::{Array3, Axis, array};
use slic_host::memory::parse_size;

use crate::sandbox::{Sandbox, named_limit, scan};

fn small() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("ids.npy", &array![[7u64, 9, 1 << 60, 0, 3], [7, 9, 8, 0, 3]]);
    sandbox.save("grey.npy", &array![[10u8, 12, 90, 0, 90], [10, 12, 95, 0, 90]]);
    sandbox
}

#[test]
fn writes_the_labels_and_a_map_that_paints_them() {
    let (sandbox, expected) = (small(), array![[2, 2, 3, 0, 1], [2, 2, 3, 0, 1]].into_dyn());
    for goal in ["--count 3", "--threshold 6"] {
        let (summary, warnings) = sandbox.run(&format!("coarsen grey.npy ids.npy -o out.npy --map m.csv {goal}"), 0);
        assert!(summary.contains("3 regions from 5") && warnings.is_empty(), "{summary}{warnings}");
        assert_eq!(sandbox.load::<u32>("out.npy"), expected);
        let map = "label,new_label\n3,1\n7,2\n8,3\n9,2\n1152921504606846976,3\n";
        assert_eq!(fs::read_to_string(sandbox.path("m.csv")).unwrap(), map);
    }
    sandbox.run("paint ids.npy m.csv --column new_label --dtype u32 -o painted.npy", 0);
    assert_eq!(sandbox.load::<u32>("painted.npy"), expected);
    assert_eq!(sandbox.json("coarsen grey.npy ids.npy -o out.npy --count 1 --background none")["regions"], 1);
}

#[test]
fn several_counts_give_a_file_or_a_dataset_each_and_one_map() {
    let sandbox = small();
    let cuts = [(4, array![[2, 2, 4, 0, 1], [2, 2, 3, 0, 1]]), (2, array![[2, 2, 2, 0, 1], [2, 2, 2, 0, 1]])];
    let names = [("out.nii.gz", "out-N.nii.gz"), ("ws.h5:/cut", "ws.h5:/cut-N"), ("ws.zarr:/a/b", "ws.zarr:/a/b-N")];
    // The second time, they replace what is there.
    for (output, each) in names.into_iter().chain(names) {
        let report =
            sandbox.json(&format!("coarsen grey.npy ids.npy -o {output} --count 4,2 --map m.csv --linkage z.csv"));
        for (index, (count, expected)) in cuts.iter().enumerate() {
            let name = each.replace('N', &count.to_string());
            assert_eq!(report["cuts"][index], serde_json::json!({"count": count, "output": name, "regions": count}));
            assert_eq!(sandbox.load::<u32>(&name), expected.clone().into_dyn());
        }
    }
    let map = fs::read_to_string(sandbox.path("m.csv")).unwrap();
    assert!(map.starts_with("label,new_label-4,new_label-2\n3,1,1\n7,2,2\n8,3,2\n"), "{map}");
    let linkage = fs::read_to_string(sandbox.path("z.csv")).unwrap();
    assert!(linkage.starts_with("a,b,distance,regions\n1,3,2.828") && linkage.ends_with("\n0,7,inf,5\n"), "{linkage}");
}

#[test]
fn markers_grow_and_those_that_are_lost_are_told() {
    let sandbox = small();
    sandbox.save("dots.npy", &array![[4u8, 0, 0, 0, 0], [0, 0, 200, 0, 0]]);
    let report = sandbox.json("coarsen grey.npy ids.npy -o out.npy --markers dots.npy");
    assert_eq!(sandbox.load::<u32>("out.npy"), array![[4, 4, 200, 0, 0], [4, 4, 200, 0, 0]].into_dyn());
    assert_eq!(report["notes"][0], "no marker reaches 1 region, left as background");
    for (dots, words) in [
        (array![[1u8, 0, 0, 0, 0], [2, 0, 0, 0, 0]], "1 marker left out"),
        (array![[0, 0, 0, 1, 0], [0, 0, 0, 0, 0]], "no marker lies"),
    ] {
        sandbox.save("dots.npy", &dots);
        let (_, warnings) = sandbox.run("coarsen grey.npy ids.npy -o out.npy -q --markers dots.npy", 0);
        assert!(warnings.contains(words), "{warnings}");
    }
}

#[test]
fn a_count_that_cannot_be_had_is_a_warning() {
    let sandbox = small();
    for (count, words) in [(1, "2 regions and not 1, since none of them touch"), (9, "5 regions and not 9")] {
        let (_, warnings) = sandbox.run(&format!("coarsen grey.npy ids.npy -o out.npy -q --count {count}"), 0);
        assert!(warnings.starts_with("warning:") && warnings.contains(words), "{warnings}");
    }
}

#[test]
fn each_frame_is_merged_as_if_alone_and_stays_a_frame() {
    let (sandbox, stack) = (Sandbox::new(), scan((20, 3, 24)));
    sandbox.save("stack.npy", &stack);
    sandbox.run("segment stack.npy -o ids.h5 --frames 1 --n-segments 20 --merge similar --start-label 0", 0);
    let report = sandbox.json("coarsen stack.npy ids.h5 -o out.tif --count 4 --map m.csv");
    assert_eq!((&report["frames"], &report["regions"], &report["background"]), (&3.into(), &12.into(), &(-1).into()));
    let (ids, merged) = (sandbox.load::<u32>("ids.h5"), sandbox.load::<u32>("out.tif"));
    for frame in 0..3 {
        sandbox.save("frame.npy", &stack.index_axis(Axis(1), frame).to_owned());
        sandbox.save("ids.npy", &ids.index_axis(Axis(1), frame).to_owned());
        sandbox.run("coarsen frame.npy ids.npy -o alone.npy --count 4 --background none", 0);
        assert_eq!(sandbox.load::<u32>("alone.npy"), merged.index_axis(Axis(1), frame));
    }
    assert_eq!(sandbox.json("regions stack.npy out.tif -o t.csv")["regions"], 12);
    sandbox.run("paint ids.h5 m.csv --column new_label --dtype u32 -o painted.npy", 0);
    assert_eq!(sandbox.load::<u32>("painted.npy"), merged);
}

#[test]
fn the_limit_that_a_refusal_names_changes_nothing() {
    let (sandbox, volume) = (Sandbox::new(), scan((800, 128, 128)));
    let cell = |(z, y, x): (usize, usize, usize)| (z / 10 * 20 + (y + z / 3) / 20) * 20 + x / 10;
    sandbox.save("ids.npy", &Array3::from_shape_fn(volume.dim(), |at| cell(at) as u32));
    sandbox.save("large.npy", &volume);
    let call = "coarsen large.npy ids.npy -o out.npy --count 50 --device cpu";
    let refusal = sandbox.refuses(&format!("{call} --memory-limit 1MiB"), 1, &["too small", "regions"]);
    let least = parse_size(named_limit(&refusal)).unwrap();
    assert!(volume.len() as u64 * (2 + 4) >= 3 * least, "{refusal}");
    sandbox.run(&format!("{call} --memory-limit {least}"), 0);
    let limited = sandbox.load::<u32>("out.npy");
    assert_eq!(sandbox.json(call)["regions"], 50);
    assert!(limited == sandbox.load::<u32>("out.npy"));
}

#[test]
fn bad_calls_leave_nothing_behind() {
    let sandbox = small();
    sandbox.save("nan.npy", &ndarray::Array2::from_shape_fn((2, 5), |at| if at == (0, 1) { f32::NAN } else { 0.0 }));
    sandbox.save("half.npy", &ndarray::Array2::from_elem((2, 5), 0.5f32));
    let cases: [(_, _, &[_]); 19] = [
        ("grey.npy ids.npy -o out.npy --count 2,0", 2, &["--count"]),
        ("grey.npy ids.npy -o out.npy --count 2,2", 2, &["--count", "twice"]),
        ("grey.npy ids.npy -o out.npy --threshold 1 --linkage z.csv", 2, &["--linkage", "--count"]),
        ("grey.npy ids.npy -o out.npy --markers scan.npy", 1, &["markers", "20 x 30 x 40", "2 x 5"]),
        ("grey.npy ids.npy -o out.npy --markers half.npy", 1, &["markers", "whole numbers"]),
        ("grey.npy ids.npy -o half.npy --markers half.npy", 2, &["overwrite an input"]),
        ("grey.npy half.npy -o out.npy --markers grey.npy", 1, &["half.npy", "0.5"]),
        ("grey.npy ids.npy -o out.npy", 2, &["--count", "--threshold"]),
        ("grey.npy ids.npy -o out.npy --count 2 --threshold 1", 2, &["--count", "--threshold"]),
        ("grey.npy ids.npy -o out.npy --count 0", 2, &["--count"]),
        ("grey.npy ids.npy -o out.npy --threshold -1", 2, &["--threshold", "0 or more"]),
        ("grey.npy ids.npy -o out.npy --threshold nan", 2, &["--threshold"]),
        ("grey.npy ids.npy -o out.txt --count 2", 2, &["out.txt", ".zarr"]),
        ("grey.npy ids.npy -o ids.npy --count 2", 2, &["overwrite an input"]),
        ("grey.npy ids.npy -o out.npy --count 2 --map m.xlsx", 2, &["CSV"]),
        ("grey.npy ids.npy -o out.npy --count 2 --frames 0", 2, &["one axis"]),
        ("scan.npy ids.npy -o out.npy --count 2", 1, &["ids.npy", "20 x 30 x 40"]),
        ("grey.npy half.npy -o out.npy --count 2", 1, &["half.npy", "0.5"]),
        ("nan.npy ids.npy -o out.npy --count 2 --map m.csv --nodata none", 1, &["nan.npy", "region 9", "NaN"]),
    ];
    for (arguments, status, words) in cases {
        sandbox.refuses(&format!("coarsen {arguments}"), status, words);
    }
}
