//! Results in an HDF5 file or a Zarr group that holds other data. `tests/python` has those that other programs wrote.

use std::fs;

use crate::sandbox::{Sandbox, scan};

/// It has the scan at `/raw` and `/more/raw` in `ws.h5` and in `ws.zarr`.
fn workspaces() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["ws.h5:/raw", "ws.h5:more/raw", "ws.zarr:/raw", "ws.zarr:more/raw"] {
        sandbox.save(name, &scan((20, 30, 40)));
    }
    sandbox
}

#[track_caller]
fn assert_keeps_the_scan(sandbox: &Sandbox, container: &str) {
    for name in ["raw", "more/raw"] {
        assert_eq!(sandbox.load::<u16>(&format!("{container}:/{name}")), sandbox.load::<u16>("scan.npy"));
    }
}

#[test]
fn a_named_dataset_is_added_or_replaced_beside_the_input() {
    let sandbox = workspaces();
    for (container, count) in [("ws.h5", 10), ("ws.zarr", 10), ("ws.h5", 60), ("ws.zarr", 60)] {
        let (labels, _) = sandbox.segment(&format!("scan.npy --n-segments {count}"));
        let before = sandbox.list("");
        sandbox.run(&format!("segment {container}:/raw -o {container}:/labels/a --n-segments {count}"), 0);
        assert_eq!(sandbox.load::<u32>(&format!("{container}:/labels/a")), labels);
        assert_keeps_the_scan(&sandbox, container);
        assert_eq!(sandbox.list(""), before);
    }
    assert_eq!(sandbox.list("ws.zarr/labels"), ["a", "zarr.json"]);
}

#[test]
fn a_plain_name_keeps_other_data_unless_told_to_overwrite() {
    let sandbox = workspaces();
    for count in [10, 60] {
        sandbox.run(&format!("segment scan.npy -o ws.h5 --n-segments {count}"), 0);
        assert_eq!(sandbox.load::<u32>("ws.h5:/labels"), sandbox.segment(&format!("scan.npy --n-segments {count}")).0);
        assert_keeps_the_scan(&sandbox, "ws.h5");
    }
    sandbox.run("segment scan.npy -o array.zarr", 0);
    fs::write(sandbox.path("array.zarr/notes.txt"), "mine").unwrap();
    fs::write(sandbox.path("cut.h5"), &fs::read(sandbox.path("ws.h5")).unwrap()[..3000]).unwrap();
    for output in ["ws.zarr:/more", "ws.h5:/more", "ws.zarr", "array.zarr", "cut.h5"] {
        sandbox.refuses(&format!("segment scan.npy -o {output}"), 1, &[output, "--overwrite"]);
        sandbox.run(&format!("segment scan.npy -o {output} --overwrite"), 0);
        assert_eq!(sandbox.load::<u32>(output), sandbox.segment("scan.npy").0);
    }
    assert_eq!(sandbox.load::<u16>("ws.h5:/raw"), sandbox.load::<u16>("scan.npy"));
    sandbox.run("segment scan.npy -o ws.h5 --overwrite", 0);
    assert!(slic_io::open(sandbox.path("ws.h5:/raw")).is_err());
}

#[test]
fn an_earlier_result_alone_is_replaced_whole() {
    let sandbox = Sandbox::new();
    sandbox.run("segment scan.npy -o fresh.h5", 0);
    sandbox.run("segment scan.npy -o again.h5 --n-segments 900", 0);
    sandbox.run("segment scan.npy -o again.h5", 0);
    assert_eq!(fs::read(sandbox.path("again.h5")).unwrap(), fs::read(sandbox.path("fresh.h5")).unwrap());
}

#[test]
fn a_dataset_that_cannot_be_added_is_refused_before_the_work() {
    let sandbox = workspaces();
    for container in ["ws.h5", "ws.zarr"] {
        let refuses = |input: &str, output: &str, status, words| {
            let arguments = format!("segment {input} -o {container}{output} --memory-limit 1KiB --overwrite");
            sandbox.refuses(&arguments, status, &[words]);
        };
        for output in ["", ":/more/raw", ":more//raw/", ":/more"] {
            refuses(&format!("{container}:/more/raw"), output, 2, "overwrite an input");
        }
        refuses("scan.npy", ":/raw/labels", 1, "nothing can be added");
        refuses("scan.npy", ":/", 1, "name must follow");
        refuses("scan.npy", ":/../labels", 1, "name must follow");
        assert_keeps_the_scan(&sandbox, container);
    }
}

#[cfg(unix)]
#[test]
fn jobs_at_the_same_time_keep_each_others_results() {
    let sandbox = workspaces();
    for container in ["ws.h5", "ws.zarr"] {
        let names = ["a", "b", "c", "d"].map(|name| format!("{container}:/labels/{name}"));
        let start = |name| sandbox.command(&format!("segment {container}:/raw -q -o {name}")).spawn().unwrap();
        assert!(names.each_ref().map(start).iter_mut().all(|job| job.wait().unwrap().success()));
        assert!(names.iter().all(|name| sandbox.load::<u32>(name) == sandbox.segment("scan.npy").0));
    }
}

#[test]
fn what_a_kill_leaves_in_a_store_is_not_one_of_its_arrays() {
    let sandbox = Sandbox::new();
    sandbox.save("ws.zarr:/raw", &scan((20, 30, 40)));
    sandbox.save("ws.zarr:/.slic-1-0.tmp", &scan((2, 3, 4)));
    assert_eq!(sandbox.load::<u16>("ws.zarr"), sandbox.load::<u16>("scan.npy"));
}

#[test]
fn a_kill_at_any_moment_leaves_the_earlier_dataset_or_the_new_one() {
    let sandbox = workspaces();
    let versions = [10, 60].map(|count| sandbox.segment(&format!("scan.npy --n-segments {count}")).0);
    for container in ["ws.h5", "ws.zarr"] {
        let job = |count| format!("segment scan.npy -q -o {container}:/labels/a --n-segments {count}");
        let start = std::time::Instant::now();
        sandbox.run(&job(10), 0);
        let whole_run = start.elapsed();
        for moment in 1..=24 {
            let mut child = sandbox.command(&job([10, 60][moment as usize % 2])).spawn().unwrap();
            std::thread::sleep(whole_run * moment / 20);
            child.kill().unwrap();
            child.wait().unwrap();
            assert!(versions.contains(&sandbox.load::<u32>(&format!("{container}:/labels/a"))));
            assert_keeps_the_scan(&sandbox, container);
        }
    }
}
