//! A grid passes through every format without loss, and images are matched to each other by place.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{Random, fixture, labels};
use ndarray::{ArrayD, Axis, Slice};
use slic_host::{LabelSink, SlabSource};
use slic_io::{Channels, Fit, Format, Grid, Image, NamedAxis, OpenOptions, WriteOptions, open};

fn endings() -> Vec<&'static str> {
    let is_built = |ending: &&str| match Format::from_extension(format!("a.{ending}")) {
        Some(Format::Hdf5) => cfg!(feature = "hdf5"),
        Some(Format::Zarr) => cfg!(feature = "zarr"),
        _ => true,
    };
    Format::label_endings().filter(is_built).collect()
}

/// Labels that differ in every voxel.
fn numbered(shape: &[usize]) -> ArrayD<u32> {
    ArrayD::from_shape_vec(shape, (0..shape.iter().product::<usize>() as u32).collect()).unwrap()
}

fn write(options: WriteOptions, path: PathBuf, grid: &Grid, labels: &ArrayD<u32>) -> Image {
    let mut writer = options.grid(grid.clone()).create_labels(&path, grid.shape()).unwrap();
    writer.write(labels.as_standard_layout().as_slice().unwrap()).unwrap();
    writer.finish().unwrap();
    open(path).unwrap()
}

fn write_numbered(path: PathBuf, grid: &Grid) -> Image {
    write(WriteOptions::new(), path, grid, &numbered(grid.shape()))
}

/// MRC narrows its samples.
fn read(image: &Image) -> ArrayD<u32> {
    let pixels = image.read_all().unwrap();
    pixels.view::<u32>().map_or_else(|| pixels.view::<u16>().unwrap().mapv(u32::from), |view| view.to_owned())
}

fn grid_of(name: &str) -> Grid {
    open(fixture(name)).unwrap().grid().without_channels()
}

/// Axes of these names, each with an origin and a step in micrometres.
fn on_stage(shape: &[usize], axes: &[(&str, f64, f64)]) -> Grid {
    let axis = |&(name, origin, step)| NamedAxis::new(name).with_coordinates(origin, step, Some("um"));
    Grid::new(shape, axes.iter().map(axis).collect())
}

fn bare(shape: &[usize]) -> Grid {
    Grid::new(shape, vec![NamedAxis::default(); shape.len()])
}

fn trimmed(grid: &Grid) -> Grid {
    grid.cropped(&grid.shape().iter().map(|&len| 1..len - 1).collect::<Vec<_>>())
}

fn options_of(image: &Image) -> serde_json::Value {
    serde_json::from_str(image.attribute("slic_options").unwrap()).unwrap()
}

#[test]
fn a_grid_passes_through_every_pair_of_formats() {
    let folder = tempfile::tempdir().unwrap();
    let level = OpenOptions::new().level(1).open(fixture("map.tif")).unwrap().grid().without_channels();
    let stage = on_stage(&[4, 5], &[("y", 12.0, -0.1), ("x", 100.0, 0.5)]);
    let unplaced = Grid::new(&[6, 8], vec![NamedAxis::new("y"), NamedAxis::new("x")]);
    let grids = [
        grid_of("sparse_strips.tif"),
        trimmed(&level),
        trimmed(&grid_of("scan.nii")),
        trimmed(&grid_of("permuted.map")),
        trimmed(&grid_of("imagej.tif")),
        stage,
        unplaced.resized(&[3, 4]),
    ];
    for grid in grids {
        for first in endings() {
            let between = write_numbered(folder.path().join(format!("first.{first}")), &grid);
            for second in endings() {
                let last = write_numbered(folder.path().join(format!("second.{second}")), between.grid());
                let route = format!("{first} and then {second}, of {grid:?}");
                assert_eq!((last.shape(), last.placement()), (grid.shape(), grid.placement()), "{route}");
                assert_eq!(last.named_axes(), grid.axes(), "{route}");
                assert_eq!((last.grid().fit(&grid), last.notes()), (Fit::Same, &[][..]), "{route}");
            }
        }
    }
}

#[test]
fn the_labels_of_a_crop_or_a_level_find_their_part_of_the_image() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["uint16.npy", "imagej.tif", "scan.nii", "sparse_strips.tif", "permuted.map", "rgba.PNG"] {
        let whole = grid_of(name);
        let ranges: Vec<_> = whole.shape().iter().map(|&len| 1..len - 1).collect();
        for ending in endings() {
            let crop = write_numbered(folder.path().join(format!("crop.{ending}")), &trimmed(&whole));
            assert_eq!(whole.fit(crop.grid()), Fit::Contains { ranges: ranges.clone() }, "{name}, {ending}");
            assert!(matches!(crop.grid().fit(&whole), Fit::Elsewhere(_)), "{name}, {ending}");
        }
    }
    let level = OpenOptions::new().level(1).open(fixture("slide.svs")).unwrap().grid().without_channels();
    for ending in endings() {
        let labels = write_numbered(folder.path().join(format!("level.{ending}")), &level.cropped(&[2..5, 0..7]));
        assert_eq!(level.fit(labels.grid()), Fit::Contains { ranges: vec![2..5, 0..7] }, "{ending}");
        assert_eq!(grid_of("slide.svs").fit(labels.grid()), Fit::Resampled, "{ending}");
    }
}

#[test]
fn an_affine_follows_crops_and_levels() {
    let map = grid_of("sparse_strips.tif");
    let placement = map.placement().unwrap();
    assert_eq!((placement.epsg(), placement.unit()), (Some(32632), Some("m")));
    assert_eq!(placement.affine().unwrap().position(&[0.0, 0.0]), [691297.0, 5077638.5, 0.0]);
    let coarse = map.cropped(&[1..7, 3..9]).resized(&[2, 3]).placement().unwrap().affine().unwrap();
    assert_eq!((coarse.origin, coarse.steps), ([691304.0, 5077632.5, 0.0], vec![[0.0, -9.0, 0.0], [4.0, 0.0, 0.0]]));
}

#[test]
fn only_a_stated_place_refuses() {
    let image = on_stage(&[4, 6], &[("y", 12.0, -0.5), ("x", 100.0, 0.5)]);
    let elsewhere = |other: &Grid, image: &Grid, word: &str| match other.fit(image) {
        Fit::Elsewhere(reason) => assert!(reason.contains(word), "{word} in {reason}"),
        fit => panic!("{fit:?} for {other:?}"),
    };
    elsewhere(&on_stage(&[4, 6], &[("y", 12.0, -0.5), ("x", 200.0, 0.5)]), &image, "another place");
    elsewhere(&on_stage(&[4, 6], &[("y", 12.0, -0.5), ("x", 101.0, 0.5)]), &image, "only a part");
    elsewhere(&on_stage(&[4, 6], &[("y", 12.0, -0.5), ("x", 100.25, 0.5)]), &image, "fraction");
    elsewhere(&bare(&[6, 4]), &image, "6 x 4, and not 4 x 6");
    elsewhere(&image.with_crs("EPSG:32632"), &image.with_crs("EPSG:32633"), "EPSG:32632, and not EPSG:32633");
    elsewhere(&bare(&[9, 9]).cropped(&[0..4, 0..4]), &bare(&[9, 9]).cropped(&[5..9, 0..4]), "another place");

    let sized = Grid::new(&[4, 6], ["y", "x"].map(|name| NamedAxis::new(name).with_step(7.0, Some("mm"))).to_vec());
    let in_nanometres = [("y", 12e3, -500.0), ("x", 1e5, 500.0)]
        .map(|(name, origin, step)| NamedAxis::new(name).with_coordinates(origin, step, Some("nm")));
    for other in [bare(&[4, 6]), sized, Grid::new(&[4, 6], in_nanometres.to_vec()), image.with_crs("EPSG:32632")] {
        assert_eq!(other.fit(&image), Fit::Same, "{other:?}");
    }
    assert_eq!(bare(&[1, 4, 1, 6]).fit(&image), Fit::Turned);
}

#[test]
fn an_image_is_read_in_any_order_and_direction_and_in_any_part() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = Random(4);
    let shape = [70, 45, 130];
    let stored = on_stage(&shape, &[("z", 5.0, 2.0), ("y", 12.0, -0.5), ("x", 100.0, 0.25)]);
    for ending in ["npy", "tif", "nii.gz", "zarr"].into_iter().filter(|ending| endings().contains(ending)) {
        let path = folder.path().join(format!("image.{ending}"));
        write_numbered(path.clone(), &stored);
        for round in 0..4 {
            let mut expected = numbered(&shape);
            let mut axes = Vec::new();
            for (index, axis) in stored.axes().iter().enumerate() {
                let start = random.below(shape[index] / 3);
                let end = shape[index] - random.below(shape[index] / 3);
                let direction = [1, -1][random.below(2)];
                expected.slice_axis_inplace(Axis(index), Slice::from(start..end).step_by(direction));
                let first = if direction < 0 { end - 1 } else { start };
                let step = axis.signed_step().unwrap();
                axes.push((axis.name(), axis.origin().unwrap() + first as f64 * step, step * direction as f64));
            }
            let order = [[0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1]][round];
            let expected = expected.permuted_axes(&order[..]);
            let target = on_stage(expected.shape(), &order.map(|axis| axes[axis]));

            let mut image = open(&path).unwrap().aligned(&target, None).unwrap();
            assert_eq!(image.grid().fit(&target), Fit::Same);
            assert!(read(&image) == expected, "{ending}, {target:?}");
            image.set_memory_budget([0, 32 << 20][round % 2]);
            for start in (0..expected.shape()[0]).step_by(13) {
                let range = start..expected.shape()[0].min(start + 15);
                let slab: Vec<_> = expected.slice_axis(Axis(0), range.clone().into()).iter().copied().collect();
                assert!(
                    common::slab(&mut image, 0, range).unwrap() == bytemuck::cast_slice::<_, u8>(&slab),
                    "{ending}"
                );
            }
        }
    }
}

#[test]
fn channels_and_short_axes_survive_alignment() {
    let planar = open(fixture("planar_rgba.tif")).unwrap();
    let all = planar.read_all().unwrap();
    let target = planar.grid().without_channels().cropped(&[2..5, 1..8]);
    let part = planar.aligned(&target, Some(0)).unwrap();
    assert_eq!((part.shape(), part.channels()), (&[3, 3, 7][..], Channels::Axis(0)));
    assert_eq!(
        part.read_all().unwrap().view::<u8>().unwrap(),
        all.view::<u8>().unwrap().slice(ndarray::s![.., 2..5, 1..8]).into_dyn()
    );

    let volume = open(fixture("uint16.npy")).unwrap();
    let samples = volume.read_all().unwrap();
    let padded = volume.aligned(&bare(&[1, 3, 1, 4]), Some(2)).unwrap();
    assert_eq!((padded.shape(), padded.channels()), (&[1, 3, 1, 4, 5][..], Channels::Axis(4)));
    assert_eq!(padded.read_all().unwrap().as_bytes(), samples.as_bytes());
    assert!(padded.aligned(&bare(&[4, 3]), Some(4)).unwrap_err().to_string().contains("uint16.npy"));
}

#[test]
fn a_thumbnail_is_read_at_the_nearest_voxels() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("thumbnail.npy");
    write_numbered(path.clone(), &bare(&[5, 700]));
    let whole = bare(&[160, 22_400]);
    for ranges in [[0..160, 0..22_400], [50..130, 1000..1100]] {
        let target = whole.cropped(&ranges);
        let expected = ArrayD::from_shape_fn(target.shape(), |at| {
            ((ranges[0].start + at[0]) / 32 * 700 + (ranges[1].start + at[1]) / 32) as u32
        });
        assert_eq!(bare(&[5, 700]).fit(&target), Fit::Resampled);
        let mut mask = open(&path).unwrap().aligned(&target, None).unwrap();
        assert!(read(&mask) == expected);
        let mut row = vec![0_u32; target.shape()[1]];
        mask.read(0, 47..48, bytemuck::cast_slice_mut(&mut row)).unwrap();
        assert!(row.iter().eq(expected.index_axis(Axis(0), 47)));
    }
    assert!(matches!(bare(&[9, 700]).fit(&whole), Fit::Elsewhere(_)));
}

#[test]
fn frames_and_the_first_label_are_remembered_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let time = NamedAxis::new("t").with_step(30.0, Some("s"));
    for shape in [&[3, 4, 5, 6][..], &[1, 4, 5, 6], &[3, 5, 6], &[1, 5, 6]] {
        for frames in [time.clone(), NamedAxis::new("frame")] {
            let mut axes = vec![NamedAxis::default(); shape.len()];
            axes[0] = frames.clone();
            let movie = Grid::new(shape, axes);
            for ending in endings() {
                let options = WriteOptions::new().attribute("slic_options", r#"{"frames": 0, "start_label": 0}"#);
                let image = write(options, folder.path().join(format!("movie.{ending}")), &movie, &numbered(shape));
                let case = format!("{shape:?}, {frames:?}, {ending}");
                let is_moved = ending.starts_with("nii") && (shape.len() == 4 || frames == time);
                let axis = if is_moved { 3 } else { 0 };
                assert_eq!(options_of(&image), serde_json::json!({"frames": axis, "start_label": 0}), "{case}");
                assert_eq!((image.shape()[axis], &image.named_axes()[axis]), (shape[0], &frames), "{case}");

                let image = image.aligned(&bare(shape), None).unwrap();
                assert_eq!((read(&image), &options_of(&image)["frames"]), (numbered(shape), &0.into()), "{case}");
            }
        }
    }
}

#[test]
fn an_image_keeps_its_nodata_and_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let grid = grid_of("sparse_strips.tif");
    let samples = numbered(grid.shape()).mapv(|label| label as u8);
    for ending in endings().into_iter().chain(["png"]) {
        let path = folder.path().join(format!("painted.{ending}"));
        WriteOptions::new().grid(grid.clone()).nodata(255.0).write_image(&path, samples.view()).unwrap();
        let image = open(&path).unwrap();
        assert_eq!((image.nodata(), image.placement()), (Some(255.0), grid.placement()), "{ending}");
    }
    let coloured = ArrayD::<f32>::zeros(vec![7, 9, 2]);
    for ending in ["npy", "tif", "nii"] {
        let path = folder.path().join(format!("mean.{ending}"));
        WriteOptions::new()
            .grid(grid.clone())
            .channels_last(true)
            .nodata(f64::NAN)
            .write_image(&path, coloured.view())
            .unwrap();
        let image = open(&path).unwrap();
        assert_eq!(
            (image.shape(), image.channels(), image.placement()),
            (coloured.shape(), Channels::Axis(2), grid.placement())
        );
        assert!(image.nodata().unwrap().is_nan(), "{ending}");
    }
}

fn names(folder: &Path) -> Vec<String> {
    common::files(folder).iter().map(|file| file.file_name().unwrap().to_string_lossy().into_owned()).collect()
}

#[test]
fn a_sidecar_is_written_only_when_needed_and_believed_only_while_true() {
    for ending in ["npy", "mrc"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(format!("a.{ending}"));
        let plain = || WriteOptions::new().attribute("slic_options", r#"{"frames": null, "start_label": 1}"#);
        write(plain(), path.clone(), &bare(&[7, 9]), &numbered(&[7, 9]));
        assert_eq!(names(folder.path()).len(), 1);

        let map = grid_of("sparse_strips.tif");
        write_numbered(path.clone(), &map);
        assert_eq!(names(folder.path()), [format!("a.{ending}"), format!("a.{ending}.slic.json")]);
        // A copy has another time of change.
        let copy = folder.path().join(format!("b.{ending}"));
        fs::copy(&path, &copy).unwrap();
        fs::copy(
            folder.path().join(format!("a.{ending}.slic.json")),
            folder.path().join(format!("b.{ending}.slic.json")),
        )
        .unwrap();
        assert_eq!(open(&copy).unwrap().placement(), map.placement());

        let mut bytes = fs::read(&copy).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&copy, bytes).unwrap();
        let changed = open(&copy).unwrap();
        assert!(changed.placement() != map.placement() && changed.notes()[0].to_string().contains("slic.json"));

        // The same samples again, but now with no place.
        let replaced = write(plain(), path, &bare(&[7, 9]), &numbered(&[7, 9]));
        assert!(replaced.placement() != map.placement() && replaced.notes().is_empty());
    }
}

#[test]
fn a_record_gives_way_to_an_affine_that_another_program_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labels.nii");
    let scan = grid_of("scan.nii");
    write_numbered(path.clone(), &scan);
    let mut bytes = fs::read(&path).unwrap();
    // This is the translation along X.
    bytes[292..296].copy_from_slice(&50_f32.to_ne_bytes());
    fs::write(&path, bytes).unwrap();
    let moved = open(&path).unwrap();
    assert_eq!(moved.placement().unwrap().affine().unwrap().origin, [50.0, 0.0, 0.0]);
    assert!(matches!(moved.grid().fit(&scan), Fit::Elsewhere(_)));
}

#[test]
fn labels_take_the_shape_of_a_colour_image() {
    let folder = tempfile::tempdir().unwrap();
    let image = open(fixture("map.tif")).unwrap();
    let by_parts = WriteOptions::new().axes(image.named_axes().to_vec()).placement(image.placement().cloned());
    for options in [by_parts, WriteOptions::new().grid(image.grid().clone())] {
        let mut writer = options.create_labels(folder.path().join("labels.tif"), image.shape()).unwrap();
        writer.write(&labels(&[40, 48])).unwrap();
        writer.finish().unwrap();
        assert_eq!(open(folder.path().join("labels.tif")).unwrap().placement(), image.placement());
    }
}

/// On files with colours, stains, frames and no names at all.
#[test]
fn labels_of_any_file_lie_on_their_image() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    for name in ["map.tif", "stains.ome.tif", "movie.nii.gz", "jpeg_rgb_tif.npy", "permuted.map"] {
        let mut image = open(fixture(name))?;
        let options = slic_host::Options::new().segment_size(10.0);
        let labels = slic_host::slic(&mut image, &options)?;

        let completed = options.complete(image.shape(), Some(&image.description()))?;
        let grid = match completed.channel_axis {
            Some(axis) => image.grid().without_axis(axis),
            None => image.grid().clone(),
        };
        let path = folder.path().join("labels.tif");
        let mut writer = WriteOptions::new().grid(grid.clone()).create_labels(&path, grid.shape())?;
        writer.write(labels.labels().as_slice().unwrap())?;
        writer.finish()?;

        let written = open(path)?;
        assert_eq!((written.placement(), written.grid().fit(&grid)), (image.placement(), Fit::Same), "{name}");
    }
    Ok(())
}

#[test]
fn labels_without_a_recorded_place_keep_their_frames_and_refuse_no_scan() {
    let labels = open(fixture("earlier_labels.nii")).unwrap();
    assert_eq!(labels.description().labelling, Some(slic_host::Labelling { frame_axis: Some(3), start_label: 0 }));
    assert_eq!(labels.grid().fit(&bare(&[2, 5, 7, 9])), Fit::Turned);
    // The scan's first axis runs the other way.
    assert_eq!(labels.grid().without_axis(3).fit(&grid_of("scan.nii")), Fit::Same);
}

#[test]
#[cfg(feature = "zarr")]
fn a_mask_of_the_size_of_a_level_suits_a_crop_of_that_level() {
    let level = OpenOptions::new().level(1).open(fixture("pyramid.ome.zarr")).unwrap().grid().clone();
    let ranges = vec![1..4, 2..4, 1..5];
    assert_eq!(bare(level.shape()).fit(&level.cropped(&ranges)), Fit::Contains { ranges });
}
