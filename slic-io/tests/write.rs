//! Output reads back equal, and appears whole or not at all.

mod common;

use std::fs;
use std::io::Write;
use std::path::Path;

use common::{Random, extensions, files, labels};
use ndarray::{Array, ArrayD};
use slic_host::{DType, LabelSink};
use slic_io::{AtomicFile, Channels, Commit, ErrorKind, NamedAxis, Sample, VoxelSize, WriteOptions, open};

fn write(options: &WriteOptions, path: &Path, shape: &[usize], labels: &[u32]) {
    let mut writer = options.create_labels(path, shape).unwrap();
    writer.write(labels).unwrap();
    writer.finish().unwrap();
}

fn read<T: Sample>(path: &Path) -> ArrayD<T> {
    open(path).unwrap().read_all().unwrap().view().unwrap().to_owned()
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn labels_in_pieces_of_any_size_read_back_equal() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Random(2));
    // The last three take several bands: of slices, of rows within a slice, and of parts of a row.
    for shape in [&[1, 1][..], &[1, 5, 3], &[4, 1, 1], &[37, 251, 263], &[2, 1501, 1499], &[2, 2_200_001]] {
        let (labels, row) = (labels(shape), shape[shape.len() - 1]);
        for extension in extensions() {
            let path = folder.path().join(format!("étiquettes 1.{}", extension.to_uppercase()));
            let mut writer = WriteOptions::new().create_labels(&path, shape).unwrap();
            let mut rest = &labels[..];
            while !rest.is_empty() {
                writer.write(rest.split_off(..row * (1 + random.below(rest.len() / row))).unwrap()).unwrap();
            }
            writer.finish().unwrap();
            let found = read::<u32>(&path);
            assert!(found.shape() == shape && found.as_slice() == Some(&labels[..]), "{extension}, {shape:?}");
        }
    }
    assert_eq!(entries(folder.path()), extensions().len());
}

#[test]
fn the_budget_does_not_change_the_output() {
    let (folder, shape) = (tempfile::tempdir().unwrap(), [37, 251, 263]);
    for extension in extensions() {
        let [small, large] = [0, u64::MAX].map(|budget| {
            let path = folder.path().join(format!("{budget}.{extension}"));
            write(&WriteOptions::new().memory_budget(budget), &path, &shape, &labels(&shape));
            files(&path).iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>()
        });
        assert!(small == large, "{extension}");
    }
}

#[test]
fn signed_labels_turn_the_largest_into_minus_one() {
    let folder = tempfile::tempdir().unwrap();
    for extension in extensions() {
        let path = folder.path().join("labels").with_extension(extension);
        write(&WriteOptions::new().signed(true), &path, &[1, 3], &[u32::MAX, 0, 7]);
        assert_eq!(read::<i32>(&path).as_slice().unwrap(), [-1, 0, 7], "{extension}");
    }
}

#[test]
fn the_voxel_size_and_the_axes_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let sizes = [(&[4, 5, 3][..], Some("um")), (&[1, 5, 3], Some("Å")), (&[5, 3], Some("Å")), (&[2, 5, 3], None)];
    for (shape, unit) in sizes {
        let size = VoxelSize::new(&[2.5, 0.3, 0.65][3 - shape.len()..], unit).unwrap();
        for extension in &extensions()[1..] {
            let path = folder.path().join("labels").with_extension(extension);
            write(
                &WriteOptions::new().voxel_size(size.clone()).attribute("note", "é\nunit=m"),
                &path,
                shape,
                &labels(shape),
            );
            let image = open(&path).unwrap();
            assert_eq!((image.shape(), image.channels()), (shape, Channels::None), "{extension}");
            assert_eq!(image.voxel_size().map(VoxelSize::to_string), Some(size.to_string()), "{extension}");
        }
    }
}

#[test]
fn named_axes_and_attributes_read_back() {
    let folder = tempfile::tempdir().unwrap();
    for (names, shape, step) in [
        ("tzyx", &[2, 3, 4, 5][..], 0.5),
        ("tzyx", &[2, 3, 4, 5], 0.0),
        ("tyx", &[3, 4, 5], 2.0),
        ("xyz", &[3, 4, 5], 2.0),
        ("xyzt", &[2, 3, 4, 5], 0.5),
    ] {
        let axis = |name| NamedAxis::new(name).with_step(if name == "t" { 0.0 } else { step }, Some("nm"));
        let axes: Vec<_> = names.split_inclusive(|_| true).map(axis).collect();
        for extension in &extensions()[1..] {
            let path = folder.path().join("labels").with_extension(extension);
            write(&WriteOptions::new().axes(axes.clone()).attribute("note", "é\nunit=m"), &path, shape, &labels(shape));
            let image = open(&path).unwrap();
            assert_eq!((image.shape(), image.axes()), (shape, &*names.to_uppercase()), "{extension}");
            assert_eq!(image.attribute("note"), Some("é\nunit=m"), "{extension}");
            assert_eq!(image.named_axes(), axes, "{extension}");
            assert_eq!(read::<u32>(&path).as_slice().unwrap(), labels(shape), "{extension}");
        }
    }
}

#[test]
fn nifti_is_the_same_under_any_budget_and_reads_back_equal() {
    let folder = tempfile::tempdir().unwrap();
    for (names, shape) in
        [("yx", &[40_000, 3][..]), ("zyx", &[37, 51, 63]), ("xyzt", &[9, 8, 7, 2]), ("tzyx", &[2, 9, 8, 7])]
    {
        let mut expected = ArrayD::from_shape_vec(shape, labels(shape)).unwrap();
        if names == "tzyx" {
            expected = expected.permuted_axes(vec![1, 2, 3, 0]);
        }
        for (budget, name) in [(0, "a.nii"), (4000, "b.NII.gz"), (300_000, "c.nii"), (u64::MAX, "d.nii.gz")] {
            let options = WriteOptions::new().axes(names.split_inclusive(|_| true).map(NamedAxis::new));
            let path = folder.path().join(name);
            write(&options.memory_budget(budget).attribute("note", "é"), &path, shape, &labels(shape));
            assert!(read::<u32>(&path) == expected, "{names}, {name}");
            assert_eq!(open(&path).unwrap().attribute("note"), Some("é"));
        }
    }
    assert_eq!(entries(folder.path()), 4);
}

#[test]
fn mrc_holds_labels_up_to_two_to_the_24th() {
    let folder = tempfile::tempdir().unwrap();
    let (path, shape) = (folder.path().join("labels.mrc"), [3, 400, 500]);
    write(&WriteOptions::new(), &path, &shape, &labels(&shape));
    assert!(read::<u16>(&path).iter().map(|&label| u32::from(label)).eq(labels(&shape)));
    write(&WriteOptions::new(), &path, &[1, 2], &[1, 1 << 24]);
    let mut writer = WriteOptions::new().create_labels(&path, &[1, 2]).unwrap();
    assert!(writer.write(&[1, (1 << 24) + 1]).unwrap_err().to_string().contains("MRC cannot hold"));
    let kept = slic_io::OpenOptions::new().as_labels(true).open(&path).unwrap().read_all().unwrap();
    assert_eq!(kept.as_slice(), Some(&[1_i32, 1 << 24][..]));
}

#[test]
fn an_output_lies_where_its_input_does() {
    let folder = tempfile::tempdir().unwrap();
    for (input, output) in [("sparse_strips.tif", "a.tif"), ("scan.nii", "a.nii"), ("permuted.map", "a.mrc")] {
        let (input, path) = (open(common::fixture(input)).unwrap(), folder.path().join(output));
        let options = WriteOptions::new().axes(input.named_axes().to_vec()).placement(input.placement().cloned());
        write(&options, &path, input.shape(), &labels(input.shape()));
        let output = open(&path).unwrap();
        assert!(input.placement().is_some());
        assert_eq!((output.placement(), output.named_axes()), (input.placement(), input.named_axes()));
    }
}

#[test]
#[cfg(all(feature = "hdf5", feature = "zarr"))]
fn an_earlier_nexus_file_or_ome_zarr_is_replaced_whole() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["labels.nxs", "labels.ome.zarr"] {
        let path = folder.path().join(name);
        for (shape, steps) in [(&[2, 3, 4][..], &[3.0, 2.0, 1.0][..]), (&[5, 6], &[0.5, 0.25])] {
            let size = VoxelSize::new(steps, Some("nm"));
            write(&WriteOptions::new().voxel_size(size.clone()), &path, shape, &labels(shape));
            let image = open(&path).unwrap();
            assert_eq!((image.shape(), image.voxel_size()), (shape, size.as_ref()), "{name}");
        }
    }
    // One with more in it is the user's.
    let store = folder.path().join("labels.ome.zarr");
    fs::create_dir(store.join("1")).unwrap();
    assert!(WriteOptions::new().create_labels(&store, &[2, 2]).is_err());
}

#[test]
fn images_of_any_layout_read_back_equal() {
    fn check<T: Sample + PartialEq + std::fmt::Debug>(
        extension: &str,
        shape: &[usize],
        has_channels: bool,
        make: fn(u32) -> T,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mean").with_extension(extension);
        let reversed: Vec<_> = shape.iter().rev().copied().collect();
        let image = Array::from_shape_vec(reversed, labels(shape)).unwrap().mapv(make).reversed_axes();
        WriteOptions::new().channels_last(has_channels).attribute("by", "é").write_image(&path, image.view()).unwrap();
        assert_eq!(read::<T>(&path), image, "{extension}");
        assert!(extension == "npy" || (open(&path).unwrap().channels() == Channels::None) != has_channels);
    }
    for extension in extensions().into_iter().chain(["png"]) {
        check(extension, &[9, 8, 3], true, |label| label as u8);
        check(extension, &[9, 8], false, |label| label as u16 * 300);
    }
    for extension in extensions() {
        check(extension, &[4, 9, 8, 2], true, |label| label as f32 / 3.0);
        check(extension, &[1, 9, 8, 5], true, |label| label as f32);
        check(extension, &[400, 300, 3], true, |label| label as f32);
        check(extension, &[4, 9, 3], false, |label| f64::from(label) / 3.0);
    }
}

#[test]
fn an_unfinished_output_leaves_the_earlier_result_and_nothing_else() {
    for extension in extensions() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("labels").with_extension(extension);
        write(&WriteOptions::new(), &path, &[2, 2], &[1, 2, 3, 4]);
        let start = |labels: &[u32]| {
            let mut writer = WriteOptions::new().create_labels(&path, &[2, 2]).unwrap();
            assert!(writer.temporary_path().exists());
            assert_eq!(writer.write(labels).is_ok(), labels.len() <= 4);
            writer
        };
        drop(start(&[9; 4]));
        assert_eq!(start(&[9; 2]).finish().unwrap_err().kind(), ErrorKind::InvalidInput);
        assert!(start(&[9; 6]).finish().is_err());
        if cfg!(unix) {
            let writer = start(&[9; 4]);
            fs::remove_file(writer.temporary_path()).or_else(|_| fs::remove_dir_all(writer.temporary_path())).unwrap();
            assert!(writer.finish().is_err());
        }
        assert_eq!(read::<u32>(&path).as_slice().unwrap(), [1, 2, 3, 4], "{extension}");
        assert_eq!(entries(folder.path()), 1, "{extension}");
    }
}

#[test]
fn a_bad_output_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |options: WriteOptions, name: &str, shape: &[usize]| {
        let error = options.create_labels(folder.path().join(name), shape).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
        error.kind()
    };
    let new = WriteOptions::new;
    assert_eq!(refusal(new(), "absent/labels.npy", &[2, 2]), ErrorKind::Io);
    assert_eq!(refusal(new(), "labels.npy/", &[2, 2]), ErrorKind::Io);
    assert_eq!(refusal(new(), "labels.png", &[2, 2]), ErrorKind::InvalidInput);
    assert_eq!(refusal(new(), "labels.npy", &[2, 0]), ErrorKind::InvalidInput);
    assert_eq!(refusal(new().attribute("shape", "1"), "labels.tif", &[2, 2]), ErrorKind::InvalidInput);
    assert_eq!(refusal(new().voxel_size(VoxelSize::new(&[1.0], None)), "labels.tif", &[2, 2]), ErrorKind::InvalidInput);
    assert!(new().create_image(folder.path().join("mean.png"), &[2, 2], DType::F32).is_err());
    assert!(new().create_image(folder.path().join("mean.tif"), &[2, 2], DType::BF16).is_err());
    assert_eq!(entries(folder.path()), 0);
}

#[test]
fn a_folder_that_is_no_zarr_array_is_never_replaced() {
    for (name, file) in
        [("out.zarr", "thesis.txt"), ("out.zarr", "zarr.json"), ("out.zarr", ".zgroup"), ("out.npy", ".zarray")]
    {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let early = WriteOptions::new().create_labels(&path, &[1, 1]);
        fs::create_dir(&path).unwrap();
        fs::write(path.join(file), r#"{"zarr_format": 3, "node_type": "group"}"#).unwrap();
        assert!(WriteOptions::new().create_labels(&path, &[1, 1]).is_err());
        if let Ok(mut writer) = early {
            writer.write(&[1]).unwrap();
            assert!(writer.finish().is_err());
        }
        assert_eq!(files(folder.path()), [path.join(file)]);
    }
}

#[cfg(unix)]
#[test]
fn a_commit_takes_its_outputs_back_if_the_last_fails() {
    let folder = tempfile::tempdir().unwrap();
    let mut names: Vec<_> = extensions().iter().map(|extension| format!("earlier.{extension}")).collect();
    names.iter().for_each(|name| write(&WriteOptions::new(), &folder.path().join(name), &[1, 1], &[1]));
    let (earlier, mut commit) = (names.len(), Commit::new());
    names.push("new.npy".into());
    for name in &names {
        let mut writer = WriteOptions::new().create_labels(folder.path().join(name), &[1, 1]).unwrap();
        writer.write(&[2]).unwrap();
        writer.finish_with(&mut commit).unwrap();
    }
    let last = AtomicFile::create(folder.path().join("last.csv")).unwrap();
    let temporary = last.temporary_path().to_owned();
    last.finish_with(&mut commit).unwrap();
    fs::remove_file(temporary).unwrap();
    assert!(commit.finish().unwrap_err().path().ends_with("last.csv"));
    assert!(names[..earlier].iter().all(|name| read::<u32>(&folder.path().join(name)).sum() == 1));
    assert_eq!(entries(folder.path()), earlier);
}

#[test]
fn an_atomic_file_appears_when_it_is_finished() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("regions.csv");
    fs::write(&path, "earlier").unwrap();
    AtomicFile::create(&path).unwrap().write_all(b"dropped").unwrap();
    let mut file = AtomicFile::create(&path).unwrap();
    file.write_all(b"later").unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    file.finish().unwrap();
    assert_eq!((fs::read(&path).unwrap(), entries(folder.path())), (b"later".to_vec(), 1));
}
