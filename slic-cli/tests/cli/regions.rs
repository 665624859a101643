//! `slic regions`.

use std::fs;

use ndarray::{Array3, array};

use crate::sandbox::Sandbox;

/// It has `grey.npy`, `colour.npy` and labels for them in `ids.npy`.
fn small() -> Sandbox {
    let (sandbox, grey) = (Sandbox::new(), array![[1u8, 4, 99], [10, 20, 99]]);
    sandbox.save("ids.npy", &array![[7u64, 7, 0], [1 << 60, 1 << 60, 0]]);
    sandbox.save("colour.npy", &Array3::from_shape_fn((2, 3, 2), |(y, x, channel)| grey[[y, x]] + channel as u8));
    sandbox.save("grey.npy", &grey);
    sandbox
}

fn lines(sandbox: &Sandbox, name: &str) -> Vec<String> {
    fs::read_to_string(sandbox.path(name)).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn writes_the_table_the_edges_and_the_mean_image() {
    let sandbox = small();
    let (summary, _) = sandbox.run("regions grey.npy ids.npy -o t.csv --edges e.csv --mean-image m.npy", 0);
    assert!(summary.contains("2 regions and 1 edges"), "{summary}");
    let header = "label,area,centroid-0,centroid-1,bbox-0,bbox-1,bbox-2,bbox-3,\
                  intensity_mean,intensity_std,intensity_min,intensity_max";
    let rows = [header, "7,2,0,0.5,0,0,1,2,2.5,1.5,1,4", "1152921504606846976,2,1,0.5,1,0,2,2,15,5,10,20"];
    assert_eq!(lines(&sandbox, "t.csv"), rows);
    assert_eq!(lines(&sandbox, "e.csv"), ["a,b,contact", "7,1152921504606846976,2"]);
    assert_eq!(sandbox.load::<f32>("m.npy"), array![[2.5, 2.5, 0.0], [15.0, 15.0, 0.0]].into_dyn());
    assert_eq!(sandbox.run("regions grey.npy ids.npy -o t.csv --mean-image m.png -q", 0).0, "");
    assert_eq!(sandbox.load::<u8>("m.png"), array![[3, 3, 0], [15, 15, 0]].into_dyn());
}

#[test]
fn channels_are_numbered_wherever_their_axis_lies() {
    let sandbox = small();
    sandbox.run("regions colour.npy ids.npy -o last.csv --mean-image m.npy", 0);
    let table = lines(&sandbox, "last.csv");
    assert!(table[0].contains("intensity_mean-0,intensity_mean-1,intensity_std-0"), "{table:?}");
    assert!(table[1].ends_with("2.5,3.5,1.5,1.5,1,2,4,5"), "{table:?}");
    assert_eq!(sandbox.load::<f32>("m.npy").shape(), [2, 3, 2]);
    sandbox.save("planar.npy", &sandbox.load::<u8>("colour.npy").permuted_axes(vec![2, 0, 1]));
    sandbox.run("regions planar.npy ids.npy -o first.csv --channel-axis 0", 0);
    assert_eq!(lines(&sandbox, "first.csv"), table);
    // Labels of the same shape make a volume of what looks like a photograph.
    assert_eq!(sandbox.json("regions colour.npy colour.npy -o t.csv")["regions"], 10);
    sandbox.run("regions photo.npy photo.npy -o t.csv", 0);
    assert!(lines(&sandbox, "t.csv")[0].contains("centroid-2"));
}

#[test]
fn features_add_columns_whose_names_stay_text() {
    let sandbox = small();
    sandbox.run("regions grey.npy ids.npy -o t.tsv --feature stain=colour.npy --feature ids=ids.npy", 0);
    let table = lines(&sandbox, "t.tsv");
    assert!(table[0].contains("intensity_max\tstain_mean-0\tstain_mean-1\tstain_std-0"), "{table:?}");
    assert!(table[1].ends_with(&"2.5,3.5,1.5,1.5,1,2,4,5,7,0,7,7".replace(',', "\t")), "{table:?}");
    let names =
        [("=A1", "'=A1_mean"), ("-x", "'-x_mean"), ("@é", "'@é_mean"), ("+f(1,\"a\")", r#""'+f(1,""a"")_mean""#)];
    for (name, written) in names {
        sandbox.run(&format!("regions grey.npy ids.npy -o t.csv --feature {name}=grey.npy"), 0);
        assert!(lines(&sandbox, "t.csv")[0].contains(&format!("intensity_max,{written},")), "{name}");
    }
}

#[test]
fn flags_choose_the_background_the_spacing_and_more_columns() {
    let sandbox = small();
    sandbox
        .run("regions grey.npy ids.npy -o t.csv --edges e.csv --background none --spacing 2,3 --axes --hog-bins 2", 0);
    let table = lines(&sandbox, "t.csv");
    let more = "axis_major_length,axis_major-0,axis_major-1,axis_minor_length,axis_minor-0,axis_minor-1,hog-0,hog-1";
    assert!(table[0].ends_with(more), "{table:?}");
    assert!(table[1].starts_with("0,12,1,6,0,2,2,3,99,0,99,99,4,1,0,0,0,1,"), "{table:?}");
    assert_eq!(lines(&sandbox, "e.csv")[1..], ["0,7,2", "0,1152921504606846976,2", "7,1152921504606846976,6"]);
    sandbox.save("masked.npy", &array![[0i32, 0, -1], [1, 1, -1]]);
    assert_eq!(sandbox.json("regions grey.npy masked.npy -o t.csv --background -1")["regions"], 2);
}

#[test]
fn labels_that_start_at_0_lose_no_region() {
    let sandbox = Sandbox::new();
    sandbox.save("mask.npy", &Array3::from_shape_fn((20, 30, 40), |(_, _, x)| x < 30));
    for (file, mask) in [("a.tif", ""), ("a.h5", ""), ("a.zarr", "--mask mask.npy"), ("a.npy", "--mask mask.npy")] {
        let made = sandbox.json(&format!("segment scan.npy -o {file} --start-label 0 {mask}"));
        let measured = sandbox.json(&format!("regions scan.npy {file} -o t.csv"));
        assert_eq!((&measured["regions"], &measured["background"]), (&made["segments"], &(-1).into()), "{file}");
        assert!(lines(&sandbox, "t.csv")[1].starts_with("0,"), "{file}");
    }
    sandbox.run("regions scan.npy a.tif -o t.csv --background 0", 0);
    assert!(lines(&sandbox, "t.csv")[1].starts_with("1,"));
}

#[test]
fn takes_a_folder_of_slices() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("slices")).unwrap();
    for (z, slice) in sandbox.load::<u16>("scan.npy").outer_iter().enumerate() {
        sandbox.save(&format!("slices/{z}.tif"), &slice.to_owned());
    }
    sandbox.segment("scan.npy");
    sandbox.run("regions slices labels.npy -o slices.csv --threads 1", 0);
    sandbox.run("regions scan.npy labels.npy -o t.csv", 0);
    assert_eq!(lines(&sandbox, "slices.csv"), lines(&sandbox, "t.csv"));
}

#[test]
fn takes_the_labels_of_segment_and_times_each_step() {
    let sandbox = Sandbox::new();
    let (labels, _) = sandbox.segment("scan.npy --n-segments 40");
    let report = sandbox.json("regions scan.npy labels.npy -o t.csv --edges e.csv --hog-bins 8 --repeat 2");
    assert_eq!(report["regions"], *labels.iter().max().unwrap());
    assert_eq!(report["edges"], lines(&sandbox, "e.csv").len() - 1);
    let steps = report["steps_ms"].as_object().unwrap();
    assert!(steps.keys().eq(["adjacency", "histograms", "index", "intensities", "shapes"]), "{report}");
}

#[test]
fn bad_calls_leave_nothing_behind() {
    let sandbox = small();
    sandbox.save("negative.npy", &array![[1i8, 1, 1], [1, -4, 1]]);
    sandbox.save("real.npy", &array![[1f32, 1.0, 1.0], [1.0, 1.0, 1.0]]);
    sandbox.refuses("regions photo.npy ids.npy -o t.csv", 1, &["ids.npy", "2 x 3", "48 x 64"]);
    sandbox.refuses("regions colour.npy ids.npy -o t.csv --channel-axis none", 1, &["2 x 3 x 2"]);
    sandbox.refuses("regions grey.npy negative.npy -o t.csv --edges e.csv", 1, &["negative.npy", "-4"]);
    sandbox.refuses("regions grey.npy real.npy -o t.csv --mean-image m.npy", 1, &["real.npy", "integers"]);
    sandbox.refuses("regions real.npy ids.npy -o t.csv --mean-image m.png", 1, &["m.png"]);
    sandbox.refuses("regions grey.npy missing.npy -o t.csv", 1, &["missing.npy"]);
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --mean-image grey.npy", 2, &["overwrite"]);
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --edges ./t.csv", 2, &["both"]);
    for table in ["-o t.npy", "-o t.parquet", "-o t.csv.gz", "-o t.csv --edges e.xlsx"] {
        sandbox.refuses(&format!("regions grey.npy ids.npy {table}"), 2, &["CSV"]);
    }
    for feature in ["grey.npy", "a;b=grey.npy", "Intensity=grey.npy", "a=grey.npy --feature A=real.npy"] {
        sandbox.refuses(&format!("regions grey.npy ids.npy -o t.csv --feature {feature}"), 2, &["--feature"]);
    }
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --feature a=scan.npy", 1, &["feature a", "20 x 30 x 40"]);
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --feature a=real.npy --mean-image real.npy", 2, &["overwrite"]);
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --hog-bins 0", 2, &["--hog-bins"]);
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --spacing 1,2,3", 2, &["spacing"]);
}
