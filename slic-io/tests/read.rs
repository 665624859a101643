//! Files written by the Python libraries read as those libraries wrote them, whole and by slab.

mod common;

use std::fs;

use common::{Random, cases, cut, fixture, labels, options, slab, top};
use ndarray::ArrayView;
use serde_json::{Value, json};
use slic_host::SlabSource;
use slic_io::{Channels, ErrorKind, Format, Image, NamedAxis, Placement, VoxelSize, open};

/// Checks the keys that only some cases have. Without them, an image has no nodata value, no mask, no orientation,
/// no notes, one series and one level.
fn check_facts(image: &Image, case: &Value) {
    let check = |key: &str, found: Value, default: Option<Value>| {
        if let Some(expected) = case.get(key).cloned().or(default) {
            assert_eq!(found, expected, "{key} in {case}");
        }
    };
    let axes = || image.named_axes().iter();
    check("nodata", json!(image.nodata().map(|value| format!("{value:?}"))), Some(Value::Null));
    check("orientation", json!(image.orientation()), Some(Value::Null));
    check("series", json!([image.series(), image.series_count()]), Some(json!([1, 1])));
    check("level", json!([image.level(), image.level_count()]), Some(json!([0, 1])));
    check("colour", json!(image.colour_space().map(|colour| colour.to_string())), None);
    check("mask", json!(image.has_mask()), Some(json!(false)));
    check("origin", json!(image.placement().and_then(Placement::affine).map(|affine| affine.origin)), None);
    check("epsg", json!(image.placement().and_then(Placement::epsg)), None);
    check("dataset", json!(image.dataset()), None);
    check("names", json!(axes().map(NamedAxis::name).collect::<Vec<_>>()), None);
    check("steps", json!(axes().map(|axis| Some(VoxelSize::of([axis])?.to_string())).collect::<Vec<_>>()), None);
    let (notes, words) = (image.notes().join("\n"), case["notes"].as_array());
    assert_eq!(notes.is_empty(), words.is_none(), "{notes} in {case}");
    assert!(words.into_iter().flatten().all(|word| notes.contains(word.as_str().unwrap())), "{notes} in {case}");
}

#[test]
fn metadata_and_samples_match_the_manifest() {
    for (name, case) in cases().into_iter().filter(|(_, case)| case["error"].is_null()) {
        let image = options(&case).open(fixture(&name)).unwrap();
        assert_eq!(serde_json::json!(image.shape()), case["shape"], "{name}");
        assert_eq!(image.dtype().to_string(), case["dtype"], "{name}");
        assert_eq!(image.axes(), case["axes"], "{name}");
        assert_eq!(image.voxel_size().map(VoxelSize::to_string).as_deref(), case["voxel"].as_str(), "{name}");
        assert_eq!(image.alpha_dropped(), case["alpha"] == true, "{name}");
        check_facts(&image, &case);
        for source in case["sources"].as_array().into_iter().flatten() {
            assert!(image.is_overwritten_by(fixture(source.as_str().unwrap())), "{name} reads {source}");
        }
        let pixels = image.read_all().unwrap();
        if let Some(reference) = case["near"].as_str() {
            let reference = open(fixture(reference)).unwrap().read_all().unwrap();
            let worst = pixels.as_bytes().iter().zip(reference.as_bytes()).map(|(a, b)| a.abs_diff(*b)).max();
            assert!(worst <= Some(3), "{name} is up to {worst:?} from libjpeg's pixels");
        } else {
            let mut crc = flate2::Crc::new();
            crc.update(pixels.as_bytes());
            assert_eq!(crc.sum(), case["crc"], "{name}");
        }
    }
}

#[test]
fn refusals_name_the_file_and_the_cause() {
    for (name, case) in cases() {
        for word in case["error"].as_array().into_iter().flatten() {
            let error = options(&case).open(fixture(&name)).unwrap_err();
            let message = error.to_string();
            // What is named as unsupported comes with a way round, and is not called damage.
            let is_sound = error.kind() == ErrorKind::Unsupported && !message.contains("damaged");
            assert_eq!(message.contains("not supported; "), is_sound, "{message}");
            assert!(message.contains(top(&name)) && message.contains(word.as_str().unwrap()), "{word} in {message}");
        }
    }
}

#[test]
fn any_slab_under_any_budget_is_that_part_of_the_whole() {
    let mut random = Random(1);
    for (name, case) in cases().into_iter().filter(|(_, case)| case["error"].is_null()) {
        let mut image = options(&case).open(fixture(&name)).unwrap();
        let whole = image.read_all().unwrap();
        for budget in [0, 32 << 20] {
            image.set_memory_budget(budget);
            for (axis, &len) in whole.shape().iter().enumerate().flat_map(|pair| [pair; 6]) {
                let start = random.below(len);
                let range = start..start + random.below(len - start + 1);
                let expected = cut(whole.as_bytes(), whole.shape(), axis, range.clone());
                assert_eq!(slab(&mut image, axis, range.clone()).unwrap(), expected, "{name}, axis {axis}, {range:?}");
            }
        }
    }
}

#[test]
fn overlapping_sweeps_of_a_large_fortran_array_are_its_transpose() {
    let folder = tempfile::tempdir().unwrap();
    for (shape, axis) in [(&[90, 70, 130][..], 0), (&[3000, 300], 0), (&[3, 1100, 200], 1)] {
        let (path, samples) = (folder.path().join("fortran.npy"), labels(shape));
        common::write_fortran(&path, shape, &samples);
        let reversed: Vec<_> = shape.iter().rev().copied().collect();
        let expected: Vec<u32> = ArrayView::from_shape(reversed, &samples).unwrap().t().iter().copied().collect();
        let mut image = open(&path).unwrap();
        assert!(image.read_all().unwrap().as_slice() == Some(&expected[..]), "{shape:?}");
        image.set_memory_budget(2 << 20);
        let len = shape[axis];
        for start in (0..len).step_by(len / 11).chain([0]) {
            let range = start.saturating_sub(3)..len.min(start + len / 11 + 3);
            let expected = cut(bytemuck::cast_slice(&expected), shape, axis, range.clone());
            assert!(slab(&mut image, axis, range.clone()).unwrap() == expected, "{shape:?}, {range:?}");
        }
    }
}

#[test]
fn the_channel_axis_is_known_absent_or_unknown() {
    let channels = |name| open(fixture(name)).unwrap().channels();
    assert_eq!(channels("hyperstack.tif"), Channels::Axis(1));
    assert_eq!(channels("rgba.PNG"), Channels::Axis(2));
    assert_eq!(channels("three_wide.tif"), Channels::None);
    assert_eq!(channels("fortran.npy"), Channels::Unknown);
}

#[test]
fn a_view_needs_the_right_type() {
    let pixels = open(fixture("bool.npy")).unwrap().read_all().unwrap();
    assert_eq!(pixels.view::<bool>().unwrap().shape(), [3, 4, 5]);
    assert!(pixels.view::<u8>().is_none());
}

#[test]
fn any_byte_but_zero_reads_as_true() {
    let (folder, mut bytes) = (tempfile::tempdir().unwrap(), fs::read(fixture("bool.npy")).unwrap());
    *bytes.last_chunk_mut().unwrap() = [0, 2, 255];
    fs::write(folder.path().join("stray.npy"), bytes).unwrap();
    let pixels = open(folder.path().join("stray.npy")).unwrap().read_all().unwrap();
    assert_eq!(pixels.as_bytes().last_chunk(), Some(&[0, 1, 1]));
}

#[test]
fn content_decides_the_format_whatever_the_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("échantillon 12.30 µm.png");
    fs::copy(fixture("imagej.tif"), &path).unwrap();
    assert_eq!(open(&path).unwrap().format(), Format::Tiff);
    fs::write(&path, "plain text").unwrap();
    assert_eq!(open(&path).unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(open(folder.path().join("absent.tif")).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(open(fixture("imagej.tif:/data")).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
#[cfg(all(unix, feature = "hdf5"))]
fn a_colon_may_be_part_of_a_name() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture("filters.h5"), folder.path().join("scan 12:30.h5")).unwrap();
    assert_eq!(open(folder.path().join("scan 12:30.h5:/lzf")).unwrap().dataset(), Some("/lzf"));
}

#[test]
fn an_image_knows_which_outputs_would_replace_it() {
    let image = open(fixture("slices")).unwrap();
    assert!(image.is_overwritten_by(fixture("slices/../slices/slice_10.tif")));
    assert!(!image.is_overwritten_by(fixture("slices/dark.tif")));
    assert!(!image.is_overwritten_by(fixture("slices/labels.tif")));
    if cfg!(feature = "dicom") {
        let study = open(fixture("dicom_study")).unwrap();
        assert!(study.is_overwritten_by(fixture("dicom_study/one/a.dcm")));
        assert!(!study.is_overwritten_by(fixture("dicom_study/labels.nii")));
    }
    if cfg!(feature = "hdf5") {
        let bands = [fixture("filters.h5:/gzip"), fixture("filters.h5:/lzf")];
        let joined = slic_io::OpenOptions::new().open_channels(&bands).unwrap();
        assert!(joined.is_overwritten_by(&bands[1]) && !joined.is_overwritten_by(fixture("filters.h5:/labels")));
    }
    if cfg!(feature = "zarr") {
        assert!(open(fixture("group.zarr/second")).unwrap().is_overwritten_by(fixture("group.zarr")));
        assert!(open(fixture("group.zarr:/second")).unwrap().is_overwritten_by(fixture("group.zarr/second")));
    }
}

#[test]
fn a_gzipped_file_needs_scratch_only_when_it_is_read_again() {
    let mut image = slic_io::OpenOptions::new().scratch_dir(fixture("absent")).open(fixture("scan.nii.gz")).unwrap();
    image.read_all().unwrap();
    assert!(slab(&mut image, 2, 0..1).unwrap_err().to_string().contains("absent"));
}

#[test]
#[cfg(all(feature = "hdf5", feature = "zarr"))]
fn a_container_lists_its_images() {
    let names =
        |name| slic_io::datasets(fixture(name)).unwrap().iter().map(|one| one.name().to_owned()).collect::<Vec<_>>();
    assert_eq!(names("filters.h5"), ["/bitshuffle", "/blosc", "/chunked", "/gzip", "/lzf", "/zstd"]);
    assert_eq!(names("group.zarr"), ["/a/first", "/second"]);
    assert_eq!(names("group.zarr:/a"), ["/a/first"]);
    assert!(names("imagej.tif").is_empty());
}

#[test]
fn a_slab_outside_the_image_is_an_error() {
    let mut image = open(fixture("imagej.tif")).unwrap();
    assert!(slab(&mut image, 0, 4..6).is_err());
    assert!(image.read(0, 0..1, &mut [0; 2]).is_err());
    assert!(image.read(3, 0..1, &mut [0; 2]).is_err());
}
