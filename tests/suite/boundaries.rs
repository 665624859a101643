//! The boundary mask, against scikit-image's, and its drawing.

use slic_host::boundaries::{BoundaryMode, BoundaryOptions, draw_boundaries, find_boundaries};
use slic_host::ndarray::{Array2, Array3, ArrayD, Axis, array};

#[test]
fn the_mask_is_scikit_images() {
    let cases = include_str!("../data/boundaries.txt").lines();
    assert!(cases.clone().count() > 80);
    for case in cases {
        let [mode, connectivity, background, shape, labels, mask] = case.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        let mode = match mode {
            "thick" => BoundaryMode::Thick,
            "inner" => BoundaryMode::Inner,
            "outer" => BoundaryMode::Outer,
            _ => BoundaryMode::Subpixel,
        };
        let options = BoundaryOptions::new().mode(mode).connectivity(connectivity.parse().unwrap());
        let shape: Vec<usize> = shape.split(',').map(|len| len.parse().unwrap()).collect();
        let labels = ArrayD::<i32>::from_shape_vec(shape, labels.split(',').map(|id| id.parse().unwrap()).collect());
        let found = find_boundaries(&labels.unwrap(), &options.background(background.parse::<i32>().unwrap()));
        assert_eq!(found.iter().map(|&marked| if marked { '1' } else { '0' }).collect::<String>(), mask, "{case}");
    }
}

#[test]
fn no_labels_have_no_boundaries() {
    for mode in [BoundaryMode::Outer, BoundaryMode::Subpixel] {
        assert!(find_boundaries(&Array2::<u8>::zeros((0, 4)), &BoundaryOptions::new().mode(mode)).is_empty());
    }
}

#[test]
fn a_picture_is_drawn_on_in_grey_or_in_colour() {
    let (labels, thin) = (array![[1u32, 1, 2], [1, 1, 2], [3, 3, 3]], BoundaryOptions::new().mode(BoundaryMode::Thin));
    let (mut grey, mut colour) = (Array2::from_elem((3, 3), 5u8), Array3::from_elem((3, 3, 2), 5u8));
    draw_boundaries(&mut grey, &labels, &[9], &thin).unwrap();
    assert_eq!(grey, array![[5, 5, 9], [5, 5, 9], [9, 9, 9]]);
    draw_boundaries(&mut colour, &labels, &[0, 9], &thin).unwrap();
    assert_eq!((colour.index_axis(Axis(2), 1), colour[[2, 0, 0]]), (grey.view(), 0));
    let error = draw_boundaries(&mut grey, &labels, &[1, 2, 3], &thin).unwrap_err();
    assert!(error.to_string().contains("[3, 3, 3]"), "{error}");
}
