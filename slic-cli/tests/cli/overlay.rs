//! The picture of the boundaries.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Ix2, Ix3, s};

use crate::sandbox::{Sandbox, photo};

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
