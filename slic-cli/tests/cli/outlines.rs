//! `slic outlines`. The tests in `../python` read its files with GDAL and shapely.

use std::fs;

use ndarray::{Array2, array};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, named_limit, photo};

fn features(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice::<Value>(&fs::read(sandbox.path(name)).unwrap()).unwrap()["features"].take()
}

#[test]
fn a_region_has_its_holes_its_parts_and_its_row() {
    let sandbox = Sandbox::new();
    sandbox.save("ids.npy", &array![[7u8, 7, 7, 0], [7, 9, 7, 0], [7, 7, 7, 9]]);
    fs::write(sandbox.path("t.csv"), "label,kind,share\n9,\"a \"\"pore\"\"\",0.25\n7,wall,\n").unwrap();
    let report = sandbox.json("outlines ids.npy -o out.geojson --table t.csv");
    assert_eq!([&report["regions"], &report["polygons"], &report["vertices"]], [2, 3, 17]);

    let found = features(&sandbox, "out.geojson");
    assert_eq!(found[0]["properties"], json!({"label": 7, "kind": "wall", "share": null}));
    assert_eq!(found[1]["properties"], json!({"label": 9, "kind": "a \"pore\"", "share": 0.25}));
    // Neighbours share their vertices, so the straight side has one where the other region begins.
    let rings = json!([[[0, 0], [3, 0], [3, 2], [3, 3], [0, 3], [0, 0]], [[1, 1], [1, 2], [2, 2], [2, 1], [1, 1]]]);
    assert_eq!(found[0]["geometry"], json!({"type": "Polygon", "coordinates": rings}));
    assert_eq!(found[1]["geometry"]["type"], "MultiPolygon");
}

#[test]
fn what_has_no_outlines_is_refused_with_nothing_written() {
    let sandbox = Sandbox::new();
    sandbox.save("halves.npy", &array![[1.0f32, 2.5], [1.0, 1.0]]);
    sandbox.save("ids.npy", &array![[1u8, 2], [1, 1]]);
    fs::write(sandbox.path("twice.csv"), "label,class\n1,2\n1,3\n").unwrap();
    fs::write(sandbox.path("table.json"), "label,class\n1,2\n").unwrap();
    sandbox.refuses("outlines scan.npy -o out.geojson", 2, &["scan.npy", "volume", "--slice"]);
    sandbox.refuses("outlines scan.npy -o out.fgb --slice 20", 2, &["--slice", "20"]);
    sandbox.save_colour("photo.png", &photo());
    for slice in ["", "--slice 0"] {
        sandbox.refuses(&format!("outlines photo.png -o out.fgb {slice}"), 2, &["no channels", "--slice c=0"]);
    }
    sandbox.refuses("outlines ids.npy -o out.fgb --slice 0", 2, &["--slice", "two axes"]);
    sandbox.refuses("outlines halves.npy -o out.fgb", 1, &["halves.npy", "whole numbers", "2.5"]);
    sandbox.refuses("outlines ids.npy -o out.shp", 2, &["out.shp", ".geojson", ".fgb"]);
    sandbox.refuses("outlines ids.npy -o out.fgb --simplify -1", 2, &["--simplify", "-1"]);
    sandbox.refuses("outlines ids.npy -o out.fgb --table twice.csv", 1, &["twice.csv", "lines 2 and 3"]);
    sandbox.refuses("outlines ids.npy -o table.json --table table.json", 2, &["table.json", "input"]);
}

#[test]
fn the_least_limit_is_kept_and_changes_no_byte() {
    let sandbox = Sandbox::new();
    let cell = |(y, x): (usize, usize)| ((y + x / 3) / 40 * 1000 + (x + y / 2) / 40) as u32;
    sandbox.save("ids.npy", &Array2::from_shape_fn((4000, 1500), cell));
    let idle = sandbox.json("outlines scan.npy --slice 0 -o small.fgb");
    for arguments in ["-o out.geojson", "-o out.fgb --simplify 1"] {
        let written = || fs::read(sandbox.path(arguments.split(' ').nth(1).unwrap())).unwrap();
        let under = |limit: &str| format!("outlines ids.npy {arguments} --json --memory-limit {limit}");
        sandbox.run(&under("1GiB"), 0);
        let expected = written();

        // A limit that holds the regions lets their vertices be counted, which may ask for more.
        let mut limit = "1KiB".to_owned();
        let mut attempt = || {
            let output = sandbox.command(&under(&limit)).output().unwrap();
            let report = serde_json::from_slice::<Value>(&output.stdout).ok();
            if report.is_none() {
                limit = named_limit(&String::from_utf8_lossy(&output.stderr)).to_owned();
            }
            report
        };
        let report = (0..4).find_map(|_| attempt()).unwrap();
        assert!(written() == expected);
        let bytes = limit.strip_suffix("KiB").expect(&limit).parse::<u64>().unwrap() << 10;
        assert!(bytes < 12 << 20, "{limit} is over half of the labels");
        // Only Linux tells the peak. Most of it is the program itself, at so small a limit.
        if let Some((peak, idle)) = report["peak_host_bytes"].as_u64().zip(idle["peak_host_bytes"].as_u64()) {
            assert!(peak <= idle + bytes + (4 << 20), "a peak of {peak} under a limit of {limit}");
        }
    }
}
