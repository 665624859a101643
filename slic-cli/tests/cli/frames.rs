//! `--frames` and `--track`.

use std::fs;

use ndarray::{Array3, ArrayD, Axis, s, stack};
use slic_io::{NamedAxis, WriteOptions};

use crate::sandbox::{Sandbox, photo, scan};

const FEW: &str = "--n-segments 12 --max-num-iter 3";

/// Saves with these axes, of which those in space have steps of 2 µm along z and 1 µm otherwise.
fn save_named(sandbox: &Sandbox, name: &str, axes: &str, array: &ArrayD<u16>) {
    let axis = |letter: char| match letter {
        't' => NamedAxis::new("t").with_step(30.0, Some("s")),
        _ => NamedAxis::new(&letter.to_string()).with_step(if letter == 'z' { 2.0 } else { 1.0 }, Some("µm")),
    };
    WriteOptions::new().axes(axes.chars().map(axis)).write_image(sandbox.path(name), array.view()).unwrap();
}

fn time_lapse() -> ArrayD<u16> {
    scan((3 * 6, 16, 20)).into_shape_with_order(vec![3, 6, 16, 20]).unwrap()
}

/// An array, and its axis of frames.
type Stack<'a, T> = (&'a ArrayD<T>, usize);

/// Checks that each frame of `labels` is what its frame of `input` gives alone, with `flags(frame)`.
#[track_caller]
fn assert_as_alone<T: slic_io::Sample>(
    sandbox: &Sandbox,
    (input, labels): (Stack<T>, Stack<u32>),
    flags: impl Fn(usize) -> String,
) {
    for (index, frame) in input.0.axis_iter(Axis(input.1)).enumerate() {
        sandbox.save("frame.npy", &frame.to_owned());
        let (alone, _) = sandbox.segment(&format!("frame.npy {FEW} {}", flags(index)));
        assert_eq!(labels.0.index_axis(Axis(labels.1), index), alone, "frame {index}");
    }
}

#[test]
fn a_stack_of_photographs_is_segmented_one_by_one() {
    let (sandbox, photo) = (Sandbox::new(), photo());
    let photos = stack![Axis(0), photo.slice(s![..24, ..30, ..]), photo.slice(s![24.., 34.., ..])].into_dyn();
    sandbox.save("last.npy", &photos);
    sandbox.save("first.npy", &photos.clone().permuted_axes(vec![3, 1, 0, 2]));
    for mode in ["--mode fast", "--mode exact"] {
        let (labels, report) = sandbox.segment(&format!("last.npy --frames 0 {FEW} {mode} --centres c.npy"));
        assert_as_alone(&sandbox, ((&photos, 0), (&labels, 0)), |_| format!("{mode} --centres alone.npy"));
        assert_eq!(report["frames"][1]["segments"], *labels.index_axis(Axis(0), 1).iter().max().unwrap());
        let (centres, alone) = (sandbox.load::<f64>("c.npy"), sandbox.load::<f64>("alone.npy"));
        let last = centres.slice(s![-(alone.shape()[0] as isize).., ..]);
        assert!(centres[[0, 0]] == 0.0 && last.column(0).iter().all(|&frame| frame == 1.0));
        assert_eq!(last.slice(s![.., 1..]).into_dyn(), alone);

        let (moved, report) = sandbox.segment(&format!("first.npy --frames -2 --channel-axis 0 {FEW} {mode}"));
        assert_eq!(moved.permuted_axes(vec![1, 0, 2]), labels);
        assert_eq!((&report["frame_axis"], &report["options"]["frames"]), (&2.into(), &1.into()));
    }
    let timed = sandbox.json(&format!("bench last.npy --frames 0 {FEW} --repeat 1"));
    assert_eq!(timed["frames"].as_array().unwrap().len(), 2);
}

#[test]
fn volumes_in_time_take_frames_by_themselves() {
    let (sandbox, movie) = (Sandbox::new(), time_lapse());
    save_named(&sandbox, "movie.h5", "tzyx", &movie);
    for output in ["out.h5", "out.zarr", "out.ome.zarr", "out.tif"] {
        let report = sandbox.json(&format!("segment movie.h5 -o {output} {FEW} --spacing file"));
        assert_eq!(report["options"]["spacing"], serde_json::json!([2.0, 1.0, 1.0]));
        assert_eq!(slic_io::open(sandbox.path(output)).unwrap().axes(), "TZYX", "{output}");
        for (frame, labels) in movie.outer_iter().zip(sandbox.load::<u32>(output).outer_iter()) {
            save_named(&sandbox, "frame.h5", "zyx", &frame.to_owned());
            assert_eq!(sandbox.segment(&format!("frame.h5 {FEW}")).0, labels, "{output}");
        }
    }
    sandbox.refuses("segment movie.h5 -o out.npy --frames none", 1, &["t, z, y, x", "--frames"]);
}

#[test]
fn images_in_time_are_frames_unless_told() {
    let (sandbox, movie) = (Sandbox::new(), time_lapse().index_axis_move(Axis(0), 0));
    save_named(&sandbox, "movie.zarr", "tyx", &movie);
    assert!(sandbox.json("segment movie.zarr -o volume.h5 --frames none")["frames"].is_null());
    let (summary, _) = sandbox.run(&format!("segment movie.zarr -o out.npy {FEW}"), 0);
    assert!(summary.contains("6 frames"), "{summary}");
    sandbox.save("foreign.npy", &sandbox.load::<u32>("out.npy"));
    assert_eq!(sandbox.json("regions movie.zarr foreign.npy -o t.csv")["frames"], 6);
    assert!(sandbox.json("regions movie.zarr volume.h5 -o t.csv")["frames"].is_null());
    assert_as_alone(&sandbox, ((&movie, 0), (&sandbox.load("out.npy"), 0)), |_| String::new());
}

#[test]
fn a_mask_is_for_one_frame_or_for_all() {
    let (sandbox, movie) = (Sandbox::new(), scan((3, 16, 20)).into_dyn());
    let masks = Array3::from_shape_fn((3, 16, 20), |(t, y, x)| x + y > 5 * t + 3);
    sandbox.save("movie.npy", &movie);
    sandbox.save("masks.npy", &masks);
    masks.outer_iter().enumerate().for_each(|(t, mask)| sandbox.save(&format!("mask{t}.npy"), &mask.to_owned()));
    for (mask, each) in [("masks", [0, 1, 2]), ("mask2", [2; 3])] {
        let (labels, _) = sandbox.segment(&format!("movie.npy --frames 0 {FEW} --mask {mask}.npy"));
        assert_as_alone(&sandbox, ((&movie, 0), (&labels, 0)), |t| format!("--mask mask{}.npy", each[t]));
    }
    sandbox.refuses("segment movie.npy -o out.npy --frames 1 --mask mask0.npy", 1, &["3 x 16 x 20", "3 x 20"]);
}

#[test]
fn other_commands_find_the_frames_in_the_labels() {
    let sandbox = Sandbox::new();
    sandbox.save("movie.npy", &scan((16, 2, 20)));
    fs::write(sandbox.path("t.csv"), "frame,label,class\n0,1,5\n1,1,6\n").unwrap();
    for labels in ["ids.h5", "ids.zarr", "ids.tif"] {
        sandbox
            .run(&format!("segment movie.npy -o {labels} --frames 1 {FEW} --spacing 2,1 --overlay a.png --frame 1"), 0);
        sandbox.run(&format!("overlay movie.npy {labels} -o b.png --frame 1"), 0);
        assert_eq!(sandbox.load::<u8>("a.png").shape(), [32, 20, 3]);
        assert_eq!(sandbox.load::<u8>("a.png"), sandbox.load::<u8>("b.png"));
        sandbox.run(&format!("paint {labels} t.csv --column class -o out.npy"), 0);
        assert_eq!(sandbox.load::<u8>("out.npy").slice(s![0, .., 0]).to_vec(), [5, 6]);
    }
}

#[test]
fn a_warning_is_printed_once_and_names_its_frames() {
    let (sandbox, mut movie) = (Sandbox::new(), scan((30, 16, 20)));
    movie.slice_mut(s![2..;2, .., ..]).fill(7);
    sandbox.save("movie.npy", &movie);
    let (report, errors) = sandbox.run(&format!("segment movie.npy -o out.npy --frames 0 {FEW} --json"), 0);
    assert!(errors.contains("frame 2, and 13 more (4, 6, 8,") && errors.lines().count() <= 3, "{errors}");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert!(report["frames"][28]["warnings"].to_string().contains('7'), "{report}");
}

#[test]
fn tracked_segments_keep_their_labels_in_a_pan() {
    let (sandbox, photo) = (Sandbox::new(), photo());
    let views: Vec<_> = (0..6).map(|t| photo.slice(s![.., 3 * t..3 * t + 48, ..])).collect();
    sandbox.save("pan.npy", &stack(Axis(0), &views).unwrap());
    let [alone, tracked] = ["", "--track"].map(|flag| {
        let (labels, report) = sandbox.segment(&format!("pan.npy --frames 0 --segment-size 8 {flag}"));
        assert_eq!(report["options"]["track"], !flag.is_empty());
        let (before, after) = (labels.slice(s![..-1, .., 3..]), labels.slice(s![1.., .., ..-3]));
        before.iter().zip(after).filter(|(a, b)| a == b).count()
    });
    assert!(tracked > alone, "{tracked} pixels keep their label, and {alone} without tracking");
}

#[test]
fn a_wrong_axis_is_told_with_the_files_axes() {
    let sandbox = Sandbox::new();
    save_named(&sandbox, "volume.h5", "zyx", &scan((4, 5, 6)).into_dyn());
    for (axis, allowed) in [("t", "z, y, x"), ("w", "z, y, x"), ("3", "-3 to 2"), ("-4", "-3 to 2")] {
        sandbox.refuses(&format!("segment volume.h5 -o out.npy --frames {axis}"), 2, &["[4, 5, 6]", allowed]);
    }
    sandbox.refuses("segment volume.h5 -o out.npy --frames z --channel-axis 0", 2, &["--channel-axis", "--frames"]);
    sandbox.refuses("segment volume.h5 -o out.npy --track", 2, &["--frames"]);
    sandbox.refuses("segment volume.h5 -o out.npy --track --frames 0 --mode exact", 2, &["track"]);
}
