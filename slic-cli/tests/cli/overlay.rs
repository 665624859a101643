//! `slic overlay`, and `--overlay`.

use ndarray::{Array2, Array3, Array4, ArrayView2, ArrayView3, Axis, Ix2, Ix3, array, s};
use slic_io::{NamedAxis, VoxelSize, WriteOptions};

use crate::sandbox::{Sandbox, photo, scan};

const YELLOW: [u8; 3] = [255, 214, 0];

fn picture(sandbox: &Sandbox) -> Array3<u8> {
    sandbox.load("out.png").into_dimensionality().unwrap()
}

fn assert_outlines(picture: ArrayView3<'_, u8>, labels: ArrayView2<'_, u32>) {
    for ((y, x), &label) in labels.indexed_iter() {
        let boundary = label != labels[[y.saturating_sub(1), x]] || label != labels[[y, x.saturating_sub(1)]];
        assert_eq!(picture.slice(s![y, x, ..]).iter().eq(&YELLOW), boundary, "at {y}, {x}");
    }
}

#[test]
fn a_photograph_keeps_its_colours_wherever_its_channels_are() {
    let sandbox = Sandbox::new();
    let (labels, _) = sandbox.segment("photo.npy --overlay out.png");
    let drawn = picture(&sandbox);
    assert_outlines(drawn.view(), labels.into_dimensionality::<Ix2>().unwrap().view());
    assert!(drawn.rows().into_iter().zip(photo().rows()).all(|(drawn, own)| drawn == own || drawn.iter().eq(&YELLOW)));

    sandbox.save("planar.npy", &photo().permuted_axes([2, 0, 1]));
    sandbox.segment("planar.npy --channel-axis 0 --overlay out.png");
    assert_eq!(picture(&sandbox), drawn);
}

#[test]
fn a_volume_shows_its_three_middle_slices() {
    let sandbox = Sandbox::new();
    let labels = sandbox.segment("scan.npy --overlay out.png").0.into_dimensionality::<Ix3>().unwrap();
    let drawn = picture(&sandbox);
    assert_eq!(drawn.dim(), (30, 40 + 8 + 40 + 8 + 30, 3));
    assert_outlines(drawn.view(), labels.slice(s![10, .., ..]));
    assert_outlines(drawn.slice(s![.., 48.., ..]), labels.slice(s![.., 15, ..]));
    assert_outlines(drawn.slice(s![.., 96.., ..]), labels.slice(s![.., .., 20]));
}

#[test]
fn neither_a_hot_pixel_nor_masked_values_darken_the_picture() {
    let sandbox = Sandbox::new();
    let mut ramp = Array2::from_shape_fn((400, 256), |(y, x)| if y < 50 { -9999.0 } else { x as f32 / 1000.0 });
    ramp[[60, 60]] = 1e9;
    sandbox.save("ramp.npy", &ramp);
    sandbox.segment("ramp.npy --nodata -9999 --n-segments 1 --overlay out.png");
    let drawn = picture(&sandbox);
    assert!((0..256).all(|x| usize::from(drawn[[399, x, 0]]).abs_diff(x) <= 2));
}

#[test]
fn existing_labels_give_the_picture_that_segment_draws() {
    let sandbox = Sandbox::new();
    sandbox.save("mask.npy", &scan((20, 30, 40)).mapv(|value| value < 2000));
    let views = ["", "--draw means,boundaries --zoom 2.5", "--draw classes --zoom 0.4"];
    for (input, flags) in [("photo.npy", ""), ("scan.npy", "--mask mask.npy --start-label 0 --spacing 3,1,1")] {
        sandbox.run(&format!("segment {input} {flags} -o labels.h5"), 0);
        for view in views {
            let report = sandbox.json(&format!("segment {input} {flags} --overlay direct.png {view}"));
            assert!(report["output"].is_null());
            sandbox.run(&format!("overlay {input} labels.h5 -o out.png {view}"), 0);
            assert_eq!(picture(&sandbox).into_dyn(), sandbox.load::<u8>("direct.png"), "{input} {view}");
        }
    }
}

#[test]
fn slices_are_chosen_by_place_or_by_name() {
    let sandbox = Sandbox::new();
    let labels = sandbox.segment("scan.npy").0.into_dimensionality::<Ix3>().unwrap();
    let cases = [
        ("3", vec![labels.slice(s![3, .., ..])]),
        ("-1", vec![labels.slice(s![19, .., ..])]),
        ("X=39,1=0,x=2", vec![labels.slice(s![.., .., 39]), labels.slice(s![.., 0, ..]), labels.slice(s![.., .., 2])]),
        ("1,2,3", vec![labels.slice(s![1, .., ..]), labels.slice(s![.., 2, ..]), labels.slice(s![.., .., 3])]),
    ];
    for (slices, expected) in cases {
        for command in ["overlay scan.npy labels.npy -o", "segment scan.npy --overlay"] {
            sandbox.run(&format!("{command} out.png --slice {slices}"), 0);
            let (drawn, mut left) = (picture(&sandbox), 0);
            for slice in &expected {
                assert_outlines(drawn.slice(s![.., left.., ..]), slice.view());
                left += slice.ncols() + 8;
            }
            assert_eq!(drawn.dim().1, left - 8);
        }
    }
}

#[test]
fn side_views_honour_the_voxel_size_and_lines_stay_thin() {
    let sandbox = Sandbox::new();
    let options = WriteOptions::new().voxel_size(VoxelSize::new(&[2.0, 0.5, 0.5], Some("µm")));
    options.write_image(sandbox.path("thick.tif"), scan((10, 30, 40)).view()).unwrap();
    let labels = sandbox.segment("thick.tif --overlay out.png --slice y=7 --zoom 2").0;
    let drawn = picture(&sandbox);
    assert_eq!(drawn.dim(), (80, 80, 3));
    assert_outlines(drawn.view(), Array2::from_shape_fn((80, 80), |(z, x)| labels[[z / 8, 7, x / 2]]).view());
    assert_eq!(sandbox.json("overlay thick.tif labels.npy -o out.png --slice y=7 --spacing 1,1,1")["height"], 10);
}

#[test]
fn a_frame_is_drawn_as_it_would_be_alone() {
    let sandbox = Sandbox::new();
    let movie = scan((4, 3 * 12, 20)).into_shape_with_order((4, 3, 12, 20)).unwrap();
    let ids = Array4::from_shape_fn(movie.dim(), |(z, t, y, x)| (1 << 60) + ((y + z) / 5 * 9 + (x + 2 * t) / 6) as u64);
    let options = WriteOptions::new().axes(["z", "time", "y", "x"].map(NamedAxis::new));
    options.write_image(sandbox.path("movie.zarr"), movie.view()).unwrap();
    options.write_image(sandbox.path("ids.npy"), ids.view()).unwrap();
    for (flags, axis, index) in [("", 1, 0), ("--frame 2", 1, 2), ("--frame t=-2", 1, 1), ("--frame 0=3", 0, 3)] {
        sandbox.save("frame.npy", &movie.index_axis(Axis(axis), index).to_owned());
        sandbox.save("frame-ids.npy", &ids.index_axis(Axis(axis), index).to_owned());
        sandbox.run("overlay frame.npy frame-ids.npy -o alone.png --draw means,boundaries", 0);
        sandbox.run(&format!("overlay movie.zarr ids.npy -o out.png --draw means,boundaries {flags}"), 0);
        assert_eq!(picture(&sandbox).into_dyn(), sandbox.load::<u8>("alone.png"), "{flags}");
        assert!(picture(&sandbox).rows().into_iter().any(|pixel| pixel.iter().eq(&YELLOW)));
    }
    let labels = sandbox.segment("scan.npy --overlay out.png --frame 4").0.into_dimensionality::<Ix3>().unwrap();
    assert_eq!(picture(&sandbox).dim(), (30, 40, 3));
    assert_outlines(picture(&sandbox).view(), labels.slice(s![4, .., ..]));
}

#[test]
fn means_and_classes_colour_all_but_the_background() {
    let sandbox = Sandbox::new();
    sandbox.save_colour("row.npy", &array![[[10, 0, 90], [30, 0, 70], [100, 100, 100], [60, 60, 60]]]);
    sandbox.save("ids.tif", &array![[1f32, 1.0, 2.0, 0.0]]);
    sandbox.run("overlay row.npy ids.tif -o out.png --draw means", 0);
    assert_eq!(picture(&sandbox), array![[[20, 0, 80], [20, 0, 80], [100, 100, 100], [60, 60, 60]]]);
    sandbox.run("overlay row.npy ids.tif -o out.png --draw means --background 1", 0);
    assert_eq!(picture(&sandbox), array![[[3, 0, 30], [10, 0, 23], [100, 100, 100], [60, 60, 60]]]);
    sandbox.run("overlay row.npy ids.tif -o out.png --draw classes", 0);
    assert_eq!(picture(&sandbox), array![[[6, 51, 130], [17, 51, 119], [159, 127, 55], [60, 60, 60]]]);
}

#[test]
fn a_view_that_does_not_exist_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.segment("scan.npy");
    for (flags, words) in [
        ("--slice 20", "0 to 19"),
        ("--slice 1,2", "three"),
        ("--slice w=1", "20 x 30 x 40"),
        ("--slice 3=1", "axis 3"),
        ("--frame 1 --slice 1", "needs a volume"),
        ("--frame -21", "0 to 19"),
        ("--zoom 0", "factor"),
        ("--zoom 100 --spacing 100,1,1", "lower --zoom"),
        ("--spacing 1,0,1", "spacing"),
    ] {
        sandbox.refuses(&format!("overlay scan.npy labels.npy -o out.png {flags}"), 2, &[words]);
        sandbox.refuses(&format!("segment scan.npy --overlay out.png {flags}"), 2, &[words]);
    }
    sandbox.refuses("segment photo.npy --overlay out.png --frame 0", 2, &["--frame"]);
    sandbox.refuses("segment photo.npy -o out.npy --zoom 2", 2, &["--overlay"]);
    sandbox.refuses("overlay scan.npy labels.npy -o out.jpg", 2, &[".png"]);
    sandbox.refuses("overlay photo.npy labels.npy -o out.png", 1, &["20 x 30 x 40"]);
    sandbox.save("real.tif", &Array2::from_elem((48, 64), 0.5f32));
    sandbox.refuses("overlay photo.npy real.tif -o out.png", 1, &["real.tif", "0.5"]);
    sandbox.refuses("overlay photo.npy real.tif -o real.tif", 2, &["overwrite an input"]);
}
