//! Labels in a chosen type, and with levels. The command's tests have other programs read them.

mod common;

use std::fs;
use std::path::Path;

use common::{Random, extensions, files, labels};
use slic_host::{DType, LabelSink};
use slic_io::{ErrorKind, OpenOptions, WriteOptions, open};

fn write(options: &WriteOptions, path: &Path, shape: &[usize], mut labels: &[u32]) -> std::io::Result<()> {
    let mut random = Random(path.as_os_str().len() as u64);
    let mut writer = options.create_labels(path, shape)?;
    while !labels.is_empty() {
        writer.write(labels.split_off(..1 + random.below(labels.len())).unwrap())?;
    }
    Ok(writer.finish()?)
}

#[test]
fn labels_are_stored_in_the_chosen_type_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    for (dtype, signed, fitting, too_large) in [
        (DType::U8, false, 255, Some(256)),
        (DType::U8, true, 255, Some(u32::MAX)),
        (DType::I8, true, u32::MAX, Some(128)),
        (DType::U16, false, 65_535, Some(65_536)),
        (DType::I16, false, 32_767, Some(u32::MAX)),
        (DType::I32, false, i32::MAX as u32, Some(1 << 31)),
        (DType::U32, true, i32::MAX as u32, Some(u32::MAX)),
        (DType::U64, false, u32::MAX, None),
        (DType::I64, true, u32::MAX, None),
    ] {
        let options = WriteOptions::new().signed(signed).label_type(dtype);
        for extension in extensions().into_iter().chain(["nii", "mrc", "ome.tif"]) {
            let path = folder.path().join("labels").with_extension(extension);
            if (extension == "mrc" && dtype.size() != 2) || (extension == "ome.tif" && dtype.size() == 8) {
                assert_eq!(options.create_labels(&path, &[2, 2]).unwrap_err().kind(), ErrorKind::InvalidInput);
                continue;
            }
            write(&options, &path, &[2, 2], &[0, 0, 0, fitting]).unwrap();
            if let Some(label) = too_large {
                let error = write(&options, &path, &[2, 2], &[0, label, 0, 0]).unwrap_err();
                assert!(error.to_string().contains("does not fit"), "{error}");
            }
            let pixels = open(&path).unwrap().read_all().unwrap();
            let value = if signed { fitting.cast_signed().into() } else { i64::from(fitting) };
            assert_eq!(pixels.dtype(), dtype, "{extension}");
            assert_eq!(pixels.as_bytes()[3 * dtype.size()..], value.to_le_bytes()[..dtype.size()], "{extension}");
        }
    }
    assert!(WriteOptions::new().label_type(DType::F32).create_labels(folder.path().join("a.npy"), &[2, 2]).is_err());
}

/// Each label is its voxel's index, so it tells where a level took it from.
#[test]
fn every_level_takes_the_labels_at_its_place_under_any_budget() {
    let mut cases = vec![("tif", &[300, 14_001][..], 7), ("ome.tif", &[2, 2049, 2050], 5)];
    if cfg!(feature = "zarr") {
        cases.extend([("ome.zarr", &[520, 8_200][..], 8), ("ome.zarr", &[131, 9, 300], 3)]);
    }
    for (extension, shape, level_count) in cases {
        let folder = tempfile::tempdir().unwrap();
        let indices: Vec<_> = (0..shape.iter().product::<usize>() as u32).collect();
        let paths = [0, u64::MAX].map(|budget| {
            let path = folder.path().join(format!("{budget}.{extension}"));
            write(&WriteOptions::new().memory_budget(budget), &path, shape, &indices).unwrap();
            path
        });
        let [small, large] =
            paths.each_ref().map(|path| Vec::from_iter(files(path).iter().map(|file| fs::read(file).unwrap())));
        assert!(small == large, "{extension}");
        assert_eq!(open(&paths[0]).unwrap().level_count(), level_count, "{extension}");
        assert!(open(&paths[0]).unwrap().read_all().unwrap().as_slice() == Some(&indices[..]), "{extension}");
        for level in 1..level_count {
            let pixels = OpenOptions::new().level(level).open(&paths[0]).unwrap().read_all().unwrap();
            let found = pixels.view::<u32>().unwrap();
            for (position, &label) in found.indexed_iter().step_by(97) {
                let mut rest = label as usize;
                for axis in (0..shape.len()).rev() {
                    let centre = ((rest % shape[axis]) as f64 + 0.5) / shape[axis] as f64 * found.shape()[axis] as f64;
                    assert!((centre - position[axis] as f64 - 0.5).abs() < 1.0, "{extension}, level {level}");
                    rest /= shape[axis];
                }
            }
        }
    }
}

#[test]
fn ome_tiff_keeps_any_shape_and_attributes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labels.OME.tiff");
    for shape in [&[4, 5][..], &[1, 4, 5], &[3, 4, 5]] {
        write(&WriteOptions::new().attribute("note", "<é & \"\n"), &path, shape, &labels(shape)).unwrap();
        let image = open(&path).unwrap();
        assert_eq!((image.shape(), image.attribute("note")), (shape, Some("<é & \"\n")));
        assert_eq!(image.read_all().unwrap().as_slice(), Some(&labels(shape)[..]));
    }
}
