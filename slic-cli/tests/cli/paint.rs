//! `slic paint`, and tables as users save them.

use std::fs;

use ndarray::{Array3, array};
use slic_io::{NamedAxis, WriteOptions};

use crate::sandbox::{Sandbox, named_limit};

const PAINT: &str = "paint ids.npy t.csv --column class -o out.npy";

/// It has `ids.npy`, and `table` as `t.csv`.
fn with_table(table: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("ids.npy", &array![[0u32, 1, 1], [2, 1000, 2]]);
    fs::write(sandbox.path("t.csv"), table).unwrap();
    sandbox
}

#[test]
fn every_way_to_save_a_table_gives_the_same_image() {
    let clean = "label,area,class\n1,2,0.5\n2,2,1.25\n1000,1,1500\n";
    let mut tables = [
        clean,
        "label;area;class\r\n1;2;0,5\r\n2;2;1,250\r\n1.000;1;1.500\r\n",
        "label\tarea\tclass\n1\t2\t0.5\n2\t2\t1.250\n1,000\t1\t1,500\n",
        "label;area;class\n2;2,5;1,250\n1;2;50%\n1000;1;1 500",
        "\u{feff}LABEL,Area,Class\r1,2,0.5\r2,2,1.25\r1000,1,1500\r",
        "\"label\",\"class\"\n\"1\",\"0,5\"\n\"2\",\"1,25\"\n\"1000\",\"1500\"\n",
        "label, \"class\"\n1 , \"0.5\"\n\n,\n2, 1.25,,\n# checked\n1000.0, 1.5e3\n3\n4,NA\n\n",
        ",label,class\n0,1000,1500.0\n1,2,1.25\n2,1,0.5\n",
        "\"\",\"label\",\"class\"\n\"1\",1,0.5\n\"2\",2,1.25\n\"3\",1e+03,1500\n",
        "\"label\" \"class\"\n\"7\" 1 0.5\n\"8\" 2 1.25\n\"9\" 1000 1500\n",
        "\"label\",\"class\"\n\"7\",1,0.5\n\"8\",2,1.25\n\"9\",1000,1500\n",
        "sep=;\nEach label and its class, 2nd try;;\n\nnote;class;label\n\"a;\nb\";0,5;1\n;1,25;2\n#3;1500;1000\n",
        "label,class,label\n1,0.5,1\nlabel,class,label\n2,1.25,2\n1000,1500,1000\n1,0.5,1\n",
    ]
    .map(|table| table.as_bytes().to_vec())
    .to_vec();
    tables.push(format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect());
    tables.push([b"Probe \xb5CT\n", clean.as_bytes()].concat());
    for table in tables {
        let (sandbox, text) = (with_table(&table), String::from_utf8_lossy(&table));
        assert_eq!(sandbox.run(PAINT, 0).1, "", "{text}");
        assert_eq!(sandbox.load::<f32>("out.npy"), array![[0.0, 0.5, 0.5], [1.25, 1500.0, 1.25]].into_dyn(), "{text}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_names_its_line() {
    let cases: [(_, &[_]); 14] = [
        ("label;class\r\n\r\n1;7\r\n2;1,250\r\n", &["line 4", "1250 or 1.25", "--decimal"]),
        ("label\tclass\n1\t1.250\n", &["line 2", "--decimal"]),
        ("label,class\n1,\"1,250\"\n", &["line 2", "--decimal"]),
        ("label,class\n1,0,5\n2,1,25\n", &["line 2", "3 cells", "decimal comma"]),
        ("label;class\n1;5;x\n2;6\n", &["line 2", "`x`"]),
        ("Title\n\nlabel,class\n1,1\n2,pore\n", &["line 5", "`pore`", "not a number"]),
        ("label,class\r1,1\r2,1\r1,2\r", &["line 4", "line 2", "label 1"]),
        ("label,class\n1.5,1\n", &["line 2", "whole"]),
        ("label,class\n1.15292E+18,1\n", &["line 2", "lost digits"]),
        ("label,class,note\n1,1,\"odd\n2,1,\n", &["line 2", "never closed"]),
        ("label,class\n,1\n", &["line 2", "no label"]),
        ("label,Class,CLASS\n1,1,2\n", &["line 2", "two columns"]),
        ("label;area;kind\n1;2;3\n", &["no column `class`", "label, area, kind"]),
        ("1,2\n3,4\n", &["`label`"]),
    ];
    for (table, words) in cases {
        with_table(table).refuses(PAINT, 1, &[words, &["t.csv"]].concat());
    }
    let sandbox = with_table(cases[0].0);
    sandbox.run(&format!("{PAINT} --decimal point"), 0);
    assert_eq!(sandbox.load::<u16>("out.npy")[[1, 0]], 1250);
}

#[test]
fn a_column_is_found_by_its_words_and_signs() {
    for (asked, other) in [("CD8-_mean", "CD8+_mean"), ("CD8-_mean", "CD8_mean"), ("x<5", "x>5"), ("b1-1", "b11")] {
        let sandbox = with_table(format!("label,{other}\n1,7\n"));
        sandbox.refuses(&format!("paint ids.npy t.csv --column {asked} -o out.npy"), 1, &["no column", asked, other]);
    }
    let sandbox = with_table("# Label,Mean.0\n1,7\n");
    sandbox.run("paint ids.npy t.csv --column mean-0 -o out.npy", 0);
    assert_eq!(sandbox.load::<u8>("out.npy")[[0, 1]], 7);
}

#[test]
fn an_empty_cell_between_spaces_is_an_error() {
    for table in [
        "label class area\n1 5 9\n2  9\n",
        "label class area\n2  9\n1 5 9\n",
        "label  class  area\n    1      5     9\n    2            9\n",
        "\"label\" \"class\" \"area\"\n\"1\" 2  9\n",
    ] {
        with_table(table).refuses(PAINT, 1, &["t.csv", "line", "empty cell"]);
    }
}

#[test]
fn a_table_that_is_too_long_for_the_limit_is_refused_before_it_is_read() {
    let rows: String = (1..=100_000).map(|label| format!("{label},1\n")).collect();
    let sandbox = with_table(format!("label,class\n{rows}5,not read\n"));
    let refusal = sandbox.refuses(&format!("{PAINT} --memory-limit 4MiB"), 1, &["too small"]);
    fs::write(sandbox.path("t.csv"), format!("label,class\n{rows}")).unwrap();
    sandbox.run(&format!("{PAINT} --memory-limit {}", named_limit(&refusal)), 0);

    fs::write(sandbox.path("t.csv"), format!("label,class\n1,\"{}", rows.repeat(2))).unwrap();
    sandbox.refuses(PAINT, 1, &["line 2", "never closed"]);
}

#[test]
fn regions_without_a_value_get_the_fill() {
    let sandbox = with_table("label,class\n1,7\n2,\n5,3\n");
    let (_, warnings) = sandbox.run(PAINT, 0);
    assert!(warnings.contains("3 voxels, such as those of label 2") && warnings.contains("no label 5"), "{warnings}");
    assert_eq!(sandbox.load::<u8>("out.npy"), array![[0, 7, 7], [0, 0, 0]].into_dyn());
    assert!(!sandbox.run(&format!("{PAINT} --fill -1"), 0).1.contains("--fill"));
    assert_eq!(sandbox.load::<i16>("out.npy"), array![[-1, 7, 7], [-1, -1, -1]].into_dyn());
    sandbox.run(&format!("{PAINT} --fill nan"), 0);
    assert_eq!(sandbox.load::<f32>("out.npy").iter().filter(|value| value.is_nan()).count(), 4);
    sandbox.refuses(&format!("{PAINT} --fill -1 --dtype u8"), 2, &["--fill -1"]);
    sandbox.refuses("paint ids.npy t.csv --column class -o ids.npy", 2, &["overwrite an input"]);
}

#[test]
fn each_frame_has_its_own_rows() {
    let sandbox = Sandbox::new();
    let ids = Array3::from_shape_fn((3, 400, 300), |(_, y, x)| (y / 100 + x / 150) as u8);
    let rows = (0..15).rev().map(|row| format!("{},{},{}\n", row / 5, row % 5, 10 * (row / 5) + row % 5));
    fs::write(sandbox.path("t.csv"), "Frame,label,class\n".to_owned() + &rows.collect::<String>()).unwrap();
    let expected = Array3::from_shape_fn(ids.dim(), |at| 10 * at.0 as u8 + ids[at]);
    for (order, axis) in [([0, 1, 2], 0), ([1, 0, 2], 1), ([1, 2, 0], -1)] {
        sandbox.save("ids.npy", &ids.clone().permuted_axes(order));
        assert_eq!(sandbox.run(&format!("{PAINT} --frames {axis}"), 0).1, "");
        assert!(sandbox.load::<u8>("out.npy") == expected.view().permuted_axes(order).into_dyn(), "axis {axis}");
    }
    sandbox.refuses(PAINT, 2, &["--frames 0"]);
    sandbox.refuses(&format!("{PAINT} --frames none"), 1, &["line", "label 0"]);

    let movie = WriteOptions::new().axes(["t", "y", "x"].map(NamedAxis::new));
    movie.write_image(sandbox.path("ids.h5"), ids.view()).unwrap();
    sandbox.run("paint ids.h5 t.csv --column class -o out.npy", 0);
    assert!(sandbox.load::<u8>("out.npy") == expected.into_dyn());
    fs::write(sandbox.path("t.csv"), "frame,label,class\n3,1,1\n").unwrap();
    sandbox.refuses("paint ids.h5 t.csv --column class -o out.npy", 1, &["line 2", "no frame 3"]);
}

#[test]
fn labels_and_values_keep_every_digit() {
    let sandbox = with_table("label,class\n1152921504606846977,18446744073709551615\n1152921504606846976,1\n-1,2\n");
    sandbox.save("ids.npy", &array![[(1i64 << 60) + 1, 1 << 60, -1]]);
    sandbox.run(PAINT, 0);
    assert_eq!(sandbox.load::<u64>("out.npy"), array![[u64::MAX, 1, 2]].into_dyn());
    sandbox.refuses(&format!("{PAINT} --dtype i64"), 1, &["line 2", "18446744073709551615"]);
}

#[test]
fn a_column_that_regions_wrote_paints_back_under_its_name() {
    let sandbox = Sandbox::new();
    sandbox.segment("scan.npy");
    sandbox.save("real.npy", &sandbox.load::<u16>("scan.npy").mapv(f64::from));
    sandbox.run("regions real.npy labels.npy -o t.csv --feature -a=scan.npy --mean-image means.npy", 0);
    for column in ["intensity_mean", "-a_mean"] {
        sandbox.run(&format!("paint labels.npy t.csv --column {column} -o out.npy"), 0);
        let difference = sandbox.load::<f64>("out.npy") - sandbox.load::<f64>("means.npy");
        assert!(difference.iter().all(|difference| difference.abs() <= if column == "-a_mean" { 1e-9 } else { 0.0 }));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn labels_five_times_the_memory_limit_are_painted_within_it() {
    let sandbox = with_table((1..=999).fold("label,class\n".into(), |table, id| format!("{table}{id},{}\n", id % 7)));
    let ids = Array3::from_shape_fn((520, 256, 256), |(z, y, x)| ((z / 9 * 31 + y / 9 * 7 + x / 9) % 1000) as u32);
    sandbox.save("ids.npy", &ids);
    let refusal = sandbox.refuses(&format!("{PAINT} --memory-limit 1MiB"), 1, &["too small"]);
    let limit: u64 = refusal.rsplit(' ').next().unwrap().trim().trim_end_matches("MiB").parse().unwrap();
    let report = sandbox.json(&format!("{PAINT} --memory-limit {limit}MiB"));
    assert!(5 * (limit << 20) <= 4 * ids.len() as u64, "{refusal}");
    crate::sandbox::assert_within(&report, limit << 20);
    assert!(sandbox.load::<u8>("out.npy") == ids.mapv(|id| (id % 7) as u8).into_dyn());
}
