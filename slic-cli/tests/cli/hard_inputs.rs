//! Inputs on which other SLIC tools fail, as the command line meets them.

use ndarray::{Array2, Array3};

use crate::sandbox::{Sandbox, noise, photo};

fn step() -> Array2<f32> {
    Array2::from_shape_fn((40, 40), |(_, x)| if x < 13 { 10.0 } else { 200.0 })
}

#[test]
fn a_grey_step_is_followed_and_a_plain_grid_is_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.save("step.npy", &step().mapv(|value| value as u8));
    let (labels, report) = sandbox.segment("step.npy --n-segments 4");
    assert!((0..40).all(|y| labels[[y, 12]] != labels[[y, 13]]));
    assert_eq!(report["warnings"].as_array().unwrap().len(), 0);
    let (_, warnings) = sandbox.run("segment step.npy -o out.npy --n-segments 4 --compactness 10 --quiet", 0);
    assert!(warnings.starts_with("warning: step.npy:") && warnings.contains("seed grid"), "{warnings}");
}

#[test]
fn noise_keeps_its_seeds_and_with_the_other_merge_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.save("noise.npy", &noise(64));
    assert_eq!(sandbox.segment("noise.npy --n-segments 64").1["segments"], 64);
    let (_, warnings) =
        sandbox.run("segment noise.npy -o out.npy --n-segments 64 --merge skimage --compactness 0.1", 0);
    assert!(warnings.contains("--merge similar"), "{warnings}");
}

#[test]
fn a_least_size_that_merges_the_seeds_away_is_named() {
    let (_, warnings) = Sandbox::new().run("segment photo.npy -o out.npy --min-size-factor 2.25", 0);
    assert!(warnings.contains("lower --min-size-factor from 2.25"), "{warnings}");
}

#[test]
fn seeds_that_are_lost_are_not_called_the_seed_grid() {
    let sandbox = Sandbox::new();
    sandbox
        .save("seeds.npy", &ndarray::Array2::from_shape_fn((48, 2), |(seed, axis)| [seed % 6, seed / 6][axis] as f64));
    sandbox.save("mask.npy", &ndarray::Array2::from_shape_fn((48, 64), |(y, x)| u8::from(y >= 44 && x >= 60)));
    let (_, warnings) = sandbox.run("segment photo.npy -o out.npy --seeds seeds.npy --mask mask.npy", 0);
    assert!(warnings.contains("of 48 are left") && !warnings.contains("seed grid"), "{warnings}");
}

#[test]
fn the_defaults_a_range_or_nodata_undo_an_outlier() {
    let (sandbox, mut image) = (Sandbox::new(), step());
    image[[0, 0]] = -3.4e38;
    sandbox.save("hot.npy", &image);
    assert!(
        sandbox.segment("hot.npy --n-segments 4 --range minmax --compactness 0.1").1["warnings"][0]
            .as_str()
            .unwrap()
            .contains("--range")
    );
    for cure in ["", "--range auto", "--range 10,200", "--range p1,p99", "--nodata -3.4e38"] {
        let (labels, _) = sandbox.segment(&format!("hot.npy --n-segments 4 {cure}"));
        assert!((0..40).all(|y| labels[[y, 12]] != labels[[y, 13]]), "{cure}");
    }
}

#[test]
fn nan_is_missing_or_else_an_error_with_its_position() {
    let (sandbox, mut image) = (Sandbox::new(), step());
    image[[7, 31]] = f32::NAN;
    sandbox.save("nan.npy", &image);
    sandbox.refuses("segment nan.npy -o out.npy --nodata none", 1, &["nan.npy", "7, 31", "nodata"]);
    let (labels, _) = sandbox.segment("nan.npy --sigma 1");
    assert_eq!(labels.mapv(|label| label == 0), image.mapv(f32::is_nan).into_dyn());
}

#[test]
fn an_empty_mask_is_named() {
    let sandbox = Sandbox::new();
    sandbox.save("mask.npy", &Array2::from_elem((48, 64), false));
    sandbox.refuses("segment photo.npy -o out.npy --mask mask.npy", 1, &["mask", "empty"]);
}

#[test]
fn three_axes_are_a_volume() {
    let sandbox = Sandbox::new();
    sandbox.save("stack.npy", &Array3::from_shape_fn((6, 16, 256), |(z, y, x)| (z + y + x) as u8));
    assert_eq!(sandbox.segment("stack.npy").0.shape(), [6, 16, 256]);
}

#[test]
fn alpha_is_no_colour_channel() {
    let sandbox = Sandbox::new();
    sandbox.save_with_alpha("rgba.png", &photo());
    assert_eq!(sandbox.segment("rgba.png").0, sandbox.segment("photo.npy").0);
}

#[test]
fn tiny_images_work() {
    let sandbox = Sandbox::new();
    for shape in [(5, 5), (1, 1), (1, 100)] {
        sandbox.save("tiny.npy", &Array2::from_shape_fn(shape, |(y, x)| (y + x) as u8));
        let (labels, _) = sandbox.segment("tiny.npy --n-segments 500 --compactness 10 --overlay tiny.png");
        assert!(labels.iter().copied().eq(1..=(shape.0 * shape.1) as u32), "{shape:?}");
    }
}

#[test]
fn a_bad_option_is_named_with_its_value_and_range() {
    let sandbox = Sandbox::new();
    let cases = [
        ("n-segments", "0"),
        ("compactness", "0"),
        ("compactness", "-1"),
        ("compactness", "NaN"),
        ("sigma", "-1"),
        ("spacing", "0"),
        ("max-num-iter", "0"),
        ("start-label", "2"),
    ];
    for (flag, value) in cases {
        let words = format!("--{flag} is {value}, but must be");
        sandbox.refuses(&format!("segment photo.npy -o out.npy --{flag} {value}"), 2, &[&words]);
    }
    for flags in ["merge similar", "range p1,p99", "nodata 0", "segment-size 5"] {
        let name = format!("--{}", flags.split(' ').next().unwrap());
        sandbox.refuses(&format!("segment photo.npy -o out.npy --mode exact --{flags}"), 2, &["exact mode", &name]);
    }
}
