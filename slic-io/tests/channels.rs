//! Several files as the channels of one image.

mod common;

use std::path::{Path, PathBuf};

use common::fixture;
use ndarray::{Array2, Axis, s};
use slic_host::DType;
use slic_io::{Alpha, Channels, ColourSpace, Grid, OpenOptions, Sample, WriteOptions, open};

fn band<T: Sample>(folder: &Path, name: &str, grid: &Grid, nodata: Option<f64>, samples: &Array2<T>) -> PathBuf {
    let path = folder.join(name);
    WriteOptions::new().grid(grid.clone()).nodata(nodata).write_image(&path, samples.view()).unwrap();
    path
}

fn scene() -> Grid {
    open(fixture("outside.tif")).unwrap().grid().clone()
}

#[test]
fn bands_keep_their_place_and_a_coarser_one_is_enlarged() {
    let folder = tempfile::tempdir().unwrap();
    let fine = Array2::from_shape_fn((40, 48), |(y, x)| (y * 48 + x) as u16);
    let coarse = Array2::from_shape_fn((20, 24), |(y, x)| (y + x) as u8);
    let paths = [
        band(folder.path(), "coarse.tif", &scene().resized(&[20, 24]), Some(0.0), &coarse),
        band(folder.path(), "fine.tif", &scene(), Some(0.0), &fine),
    ];
    let mut image = OpenOptions::new().open_channels(&paths).unwrap();
    assert_eq!((image.shape(), image.dtype(), image.nodata()), (&[2, 40, 48][..], DType::U16, Some(0.0)));
    assert_eq!((image.channels(), image.colour_space()), (Channels::Axis(0), Some(ColourSpace::Separate)));
    assert_eq!(image.placement().unwrap().affine(), scene().placement().unwrap().affine());
    assert!(image.notes()[0].contains("coarse.tif") && paths.iter().all(|path| image.sources().contains(path)));

    let pixels = image.read_all().unwrap();
    let all = pixels.view::<u16>().unwrap();
    assert_eq!(all.index_axis(Axis(0), 0), Array2::from_shape_fn((40, 48), |(y, x)| (y / 2 + x / 2) as u16).into_dyn());
    assert_eq!(all.index_axis(Axis(0), 1), fine.into_dyn());
    assert_eq!(common::slab(&mut image, 1, 7..19).unwrap(), common::cut(pixels.as_bytes(), &[2, 40, 48], 1, 7..19));
}

#[test]
fn a_file_brings_all_its_channels_and_its_own_nodata() {
    let folder = tempfile::tempdir().unwrap();
    let picture = open(fixture("rgba.PNG")).unwrap().read_all().unwrap();
    let stain = Array2::from_shape_fn((7, 9), |(y, x)| (y * x) as i16 - 1);
    let grid = open(fixture("grey.png")).unwrap().grid().clone();
    let paths = [fixture("rgba.PNG"), band(folder.path(), "stain.tif", &grid, Some(-1.0), &stain)];
    let image = OpenOptions::new().open_channels(&paths).unwrap();
    assert!(image.nodata().unwrap().is_nan());
    let pixels = image.read_all().unwrap();
    let all = pixels.view::<f32>().unwrap();
    assert_eq!(all.slice(s![2, .., ..]), picture.view::<u8>().unwrap().slice(s![.., .., 2]).mapv(f32::from));
    assert!(all[[3, 0, 0]].is_nan() && all[[3, 2, 3]] == 5.0);
}

#[test]
fn the_mask_of_any_band_masks_all() {
    let folder = tempfile::tempdir().unwrap();
    let paths =
        [band(folder.path(), "plain.tif", &scene(), None, &Array2::<u8>::zeros((40, 48))), fixture("outside.tif")];
    assert!(OpenOptions::new().open_channels(&paths).unwrap().has_mask());
    let options = OpenOptions::new().alpha(Alpha::Only);
    let own = options.open(&paths[1]).unwrap().read_all().unwrap();
    assert_eq!(options.open_channels(&paths).unwrap().read_all().unwrap().as_bytes(), own.as_bytes());
}

#[test]
fn a_file_that_lies_elsewhere_is_refused_by_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let plain = |name, grid: &Grid| {
        band(folder.path(), name, grid, None, &Array2::<u8>::zeros((grid.shape()[0], grid.shape()[1])))
    };
    let unplaced = |shape: &[usize]| Grid::new(shape, vec![Default::default(); 2]);
    for paths in [
        [plain("a.tif", &scene()), plain("wrong.tif", &scene().cropped(&[0..30, 0..48]))],
        [plain("b.npy", &unplaced(&[40, 48])), plain("wrong.npy", &unplaced(&[20, 24]))],
        [fixture("outside.tif"), fixture("sparse_strips.tif")],
    ] {
        assert_eq!(OpenOptions::new().open_channels(&paths).unwrap_err().path(), paths[1]);
    }
}
