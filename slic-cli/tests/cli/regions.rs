//! `slic regions`.

use std::fs;

use ndarray::{Array3, Array4, Axis, array};
use slic_io::{NamedAxis, WriteOptions};

use crate::sandbox::{Sandbox, scan};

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
fn contrasts_are_more_columns_of_the_edges() {
    let sandbox = small();
    sandbox.save("halves.npy", &array![[1u8, 1, 2], [1, 1, 2]]);
    let report = sandbox.json("regions grey.npy halves.npy -o t.csv --edges e.csv --contrast --repeat 1");
    assert_eq!(lines(&sandbox, "e.csv"), ["a,b,contact,colour_difference,boundary_contrast", "1,2,2,90.25,87"]);
    assert!(report["steps_ms"]["contrasts"].is_number(), "{report}");
    sandbox.refuses("regions grey.npy ids.npy -o u.csv --contrast", 2, &["--edges"]);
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
fn the_names_of_inputs_stay_text_wherever_a_spreadsheet_splits_them() {
    let sandbox = small();
    fs::create_dir(sandbox.path("labels")).unwrap();
    let names = ["a;=b.npy", "c,+d.npy", "e;f.npy"];
    for name in names {
        fs::copy(sandbox.path("grey.npy"), sandbox.path(name)).unwrap();
        fs::copy(sandbox.path("ids.npy"), sandbox.path("labels").join(name)).unwrap();
    }
    let written = [["\"a;'=b.npy\"", "\"c,'+d.npy\"", "\"e;f.npy\""], ["\"a;'=b.npy\"", "c,'+d.npy", "\"e;f.npy\""]];
    for (table, written) in ["t.csv", "t.tsv"].into_iter().zip(written) {
        sandbox.run(&format!("regions {} labels -o {table}", names.join(" ")), 0);
        let rows = lines(&sandbox, table);
        assert!((0..3).all(|input| rows[1 + 2 * input].ends_with(written[input])), "{rows:?}");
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
fn the_majority_and_its_share_come_last() {
    let sandbox = small();
    sandbox.save("scribbles.png", &array![[0u8, 0, 9], [3, 2, 9]]);
    sandbox.run("regions grey.npy -o t.csv ids.npy --majority scribbles.png --hog-bins 1", 0);
    let table = lines(&sandbox, "t.csv");
    let ends = ["hog-0,majority,majority_share", ",0,0", ",2,0.5"];
    assert!(table.len() == 3 && table.iter().zip(ends).all(|(line, end)| line.ends_with(end)), "{table:?}");
    sandbox.save("halves.npy", &array![[0.5f32, 0.0, 0.0], [0.0, 0.0, 0.0]]);
    sandbox.refuses("regions grey.npy ids.npy -o u.csv --majority halves.npy", 1, &["halves.npy", "whole numbers"]);
    sandbox.refuses("regions grey.npy ids.npy -o u.csv --majority scan.npy", 1, &["scribbles", "20 x 30 x 40"]);
}

const ALL: &str = "--axes --hog-bins 3 -o t.csv --edges e.csv --contrast";

#[test]
fn frames_and_several_inputs_give_the_rows_of_each_alone() {
    let (sandbox, stack) = (Sandbox::new(), scan((3, 20, 24)));
    let (mut expected, mut offsets) =
        ([vec![], vec![]], vec!["frame,row_start,row_end,edge_start,edge_end".to_owned()]);
    let names = ["=a.npy", "b.npy", "c,d.npy"];
    names.iter().zip(stack.outer_iter()).for_each(|(name, frame)| sandbox.save(name, &frame.to_owned()));
    sandbox.run(&format!("segment {} -o labels/ --format tif --n-segments 6", names.join(" ")), 0);
    let mut labels = Array3::<u32>::zeros(stack.dim());
    for (frame, name) in names.iter().enumerate() {
        sandbox.run(&format!("regions {name} labels {ALL}"), 0);
        let ends = expected.iter_mut().zip(["t.csv", "e.csv"]).map(|(all, file)| {
            let (lines, start) = (lines(&sandbox, file), all.len().max(1) - 1);
            all.extend((frame == 0).then(|| format!("frame,{}", lines[0])));
            all.extend(lines[1..].iter().map(|line| format!("{frame},{line}")));
            format!(",{start},{}", all.len() - 1)
        });
        offsets.push(format!("{frame}{}", String::from_iter(ends)));
        labels.index_axis_mut(Axis(0), frame).assign(&sandbox.load(&format!("labels/{}", name.replace("npy", "tif"))));
    }
    let found = || ["t.csv", "e.csv", "o.csv"].map(|file| lines(&sandbox, file));
    let expected = [expected[0].clone(), expected[1].clone(), offsets];

    for (axis, order) in [(0, [0, 1, 2]), (1, [1, 0, 2])] {
        sandbox.save("stack.npy", &stack.clone().permuted_axes(order));
        sandbox.save("ids.npy", &labels.clone().permuted_axes(order));
        let flags = format!("--frames {axis} --offsets o.csv --mean-image m{axis}.npy");
        assert_eq!(sandbox.json(&format!("regions stack.npy ids.npy {ALL} {flags}"))["frames"], 3);
        assert_eq!(found(), expected);
    }
    let means = sandbox.load::<f32>("m0.npy");
    assert_eq!(sandbox.load::<f32>("m1.npy").permuted_axes(vec![1, 0, 2]), means);

    sandbox.run(&format!("regions {} labels {ALL} --offsets o.csv --mean-image means/", names.join(" ")), 0);
    let with_input = |line: &String| {
        let frame = line.split(',').next().unwrap().parse::<usize>();
        format!("{line},{}", frame.map_or("input", |frame| ["'=a.npy", "b.npy", "\"c,d.npy\""][frame]))
    };
    assert_eq!(found(), expected.map(|table| Vec::from_iter(table.iter().map(with_input))));
    assert_eq!(sandbox.load::<f32>("means/b.npy"), means.index_axis(Axis(0), 1));
    sandbox.run("regions b.npy c,d.npy labels -o tables/ --edges tables/", 0);
    assert_eq!(sandbox.list("tables"), ["b.csv", "b.edges.csv", "c,d.csv", "c,d.edges.csv"]);
    sandbox.run("regions b.npy labels/b.tif -o t.csv", 0);
    assert_eq!(lines(&sandbox, "tables/b.csv"), lines(&sandbox, "t.csv"));

    sandbox.refuses("regions b.npy scan.npy labels -o u.csv", 1, &["labels", "no file for scan.npy"]);
    sandbox.refuses("regions b.npy c,d.npy ids.npy -o u.csv", 2, &["ids.npy", "folder"]);
    sandbox.refuses("regions b.npy means/b.npy labels -o u.csv", 2, &["the same labels"]);
    sandbox.refuses("regions b.npy c,d.npy labels -o u.csv --mean-image m.npy", 2, &["folder"]);
    sandbox.run("segment photo.npy -o labels/", 0);
    sandbox.refuses("regions b.npy photo.npy labels -o u.csv", 1, &["photo.npy", "channels"]);
    sandbox.run("segment b.npy -o labels/", 0);
    sandbox.refuses("regions b.npy labels -o u.csv", 1, &["b.npy", "b.tif", "keep one"]);
}

#[test]
fn volumes_can_be_frames_too() {
    let sandbox = Sandbox::new();
    let labels = Array4::from_shape_fn((2, 3, 4, 5), |(t, z, ..)| (t + z) as u8);
    sandbox.save("ids.npy", &labels);
    sandbox.refuses("regions ids.npy ids.npy -o t.csv", 2, &["--frames", "2 x 3 x 4 x 5"]);
    sandbox.refuses("regions ids.npy ids.npy -o t.csv --frames t", 2, &["--frames is t", "no names"]);
    sandbox.refuses("regions ids.npy ids.npy -o t.csv --frames 4", 2, &["from -4 to 3"]);
    sandbox.run("regions ids.npy ids.npy -o t.csv --edges e.csv --frames -4 --spacing 2,1,3", 0);
    assert_eq!(lines(&sandbox, "e.csv"), ["frame,a,b,contact", "0,1,2,60", "1,1,2,60", "1,2,3,60"]);
    // An axis goes by its name in either file, as it does for `segment`.
    let named = WriteOptions::new().axes(["t", "z", "y", "x"].map(NamedAxis::new));
    named.write_image(sandbox.path("ids.h5"), labels.view()).unwrap();
    for (call, frames) in [("ids.h5 ids.npy --frames Y", 4), ("ids.npy ids.h5 --frames time", 2)] {
        assert_eq!(sandbox.json(&format!("regions {call} -o t.csv"))["frames"], frames);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_limit_that_a_refusal_names_holds_and_changes_nothing() {
    let (sandbox, volume) = (Sandbox::new(), scan((900, 128, 128)));
    let cell = |(z, y, x): (usize, usize, usize)| (z / 10 * 20 + (y + z / 3) / 20) * 20 + x / 10;
    sandbox.save("ids.npy", &Array3::from_shape_fn(volume.dim(), |at| cell(at) as u32));
    sandbox.save("large.npy", &volume);
    let flags = "--feature f=ids.npy --majority ids.npy --mean-image m.npy --device cpu --threads 2";
    let call = format!("regions large.npy ids.npy {ALL} {flags}");
    let refusal = sandbox.refuses(&format!("{call} --memory-limit 1MiB"), 1, &["too small", "regions"]);
    let limit = slic_host::memory::parse_size(crate::sandbox::named_limit(&refusal)).unwrap();
    let files = ["t.csv", "e.csv", "m.npy"];
    assert!(volume.len() as u64 * (2 + 4) >= 3 * limit, "{refusal}");
    let report = sandbox.json(&format!("{call} --memory-limit {limit}"));
    crate::sandbox::assert_within(&report, limit);
    let limited = files.map(|file| fs::read(sandbox.path(file)).unwrap());
    sandbox.run(&call, 0);
    assert!(limited == files.map(|file| fs::read(sandbox.path(file)).unwrap()));
}

#[test]
fn bad_calls_leave_nothing_behind() {
    let sandbox = small();
    sandbox.save("negative.npy", &array![[1i8, 1, 1], [1, -4, 1]]);
    sandbox.save("real.npy", &array![[1f32, 1.0, 1.0], [1.0, 1.0, 1.0]]);
    sandbox.refuses("regions photo.npy ids.npy -o t.csv", 1, &["ids.npy", "2 x 3", "48 x 64"]);
    sandbox.refuses("regions colour.npy ids.npy -o t.csv --channel-axis none", 1, &["2 x 3 x 2"]);
    sandbox.refuses("regions grey.npy negative.npy -o t.csv --edges e.csv", 1, &["negative.npy", "-4"]);
    sandbox.save("half.npy", &array![[1f32, 1.0, 1.0], [1.0, 1.5, 1.0]]);
    sandbox.refuses("regions grey.npy half.npy -o t.csv --mean-image m.npy", 1, &["half.npy", "1.5"]);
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
    sandbox.refuses("regions grey.npy -o t.csv", 2, &["LABELS"]);
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --hog-bins 0", 2, &["--hog-bins"]);
    sandbox.refuses("regions grey.npy ids.npy -o t.csv --spacing 1,2,3", 2, &["spacing"]);
}
