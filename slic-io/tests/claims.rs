//! Outputs are told from inputs by what they are. The command's tests have the HDF5 links that h5py makes.
#![cfg(all(unix, feature = "hdf5", feature = "zarr"))]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use ndarray::Array2;
use slic_host::LabelSink;
use slic_io::{Claims, Clash, Location, Watch, WriteOptions, open};

fn save(path: &Path, value: u32) -> slic_io::Result<()> {
    WriteOptions::new().write_image(path, Array2::from_elem((4, 5), value).view())
}

fn write_labels(options: &WriteOptions, path: &Path) -> slic_io::Result<()> {
    let mut writer = options.create_labels(path, &[1, 2])?;
    writer.write(&[1, 2]).unwrap();
    writer.finish()
}

#[test]
fn one_rule_splits_the_names_of_inputs_and_outputs() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["scan", "scan.nc", "a.h5:b.npy"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    for (name, file, dataset, stem) in [
        ("new.h5:/a/b", "new.h5", Some("/a/b"), "new-a-b"),
        ("new.zarr:a:b", "new.zarr", Some("a:b"), "new-a:b"),
        ("scan.nc:/sst", "scan.nc", Some("/sst"), "scan.nc-sst"),
        ("scan:raw", "scan", Some("raw"), "scan-raw"),
        ("scan:2.npy", "scan:2.npy", None, "scan:2"),
        ("a.h5:b.npy", "a.h5:b.npy", None, "a.h5:b"),
        ("head.nii.gz", "head.nii.gz", None, "head"),
    ] {
        let location = Location::parse(folder.path().join(name));
        assert_eq!(location, Location::new(folder.path().join(file), dataset));
        assert_eq!((location.to_path(), location.stem()), (folder.path().join(name), stem.into()));
    }
}

#[test]
fn an_input_is_known_under_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir_all(path("outer.zarr/slices")).unwrap();
    for name in
        ["a.npy", "a.tif", "ws.h5:/g/raw", "ws.zarr:/g/raw", "outer.zarr/slices/1.npy", "outer.zarr/slices/2.npy"]
    {
        save(&path(name), 1).unwrap();
    }
    fs::write(path("a.tif.msk"), "").unwrap();
    fs::hard_link(path("a.npy"), path("hard.npy")).unwrap();
    fs::hard_link(path("ws.h5"), path("hard.h5")).unwrap();
    symlink("a.npy", path("soft.npy")).unwrap();
    symlink("ws.zarr/g", path("soft.zarr")).unwrap();
    fs::create_dir(path("view.zarr")).unwrap();
    for name in ["zarr.json", "c"] {
        symlink(path("ws.zarr/g/raw").join(name), path("view.zarr").join(name)).unwrap();
    }

    for (input, refused, allowed) in [
        ("a.npy", &["a.npy", "hard.npy", "soft.npy", "outer.zarr/../a.npy"][..], &["b.npy", "a.tif"][..]),
        ("a.tif.msk", &["a.tif"], &["a.npy"]),
        ("ws.h5:/g/raw", &["ws.h5", "ws.h5:g", "hard.h5:/g//raw/"], &["ws.h5:/g/labels", "ws.h5:/raw"]),
        ("ws.zarr:/g/raw", &["ws.zarr", "soft.zarr", "soft.zarr:/raw", "ws.zarr/g/raw/c/0/0"], &["soft.zarr:/labels"]),
        ("view.zarr", &["ws.zarr:/g/raw", "ws.zarr:/g"], &["ws.zarr:/g/labels"]),
        ("outer.zarr/slices", &["outer.zarr", "outer.zarr/slices/2.npy"], &["outer.zarr/slices/labels.npy"]),
    ] {
        let mut claims = Claims::new();
        claims.read_path(path(input));
        for output in refused {
            assert!(matches!(claims.write(path(output)), Err(Clash::Input(_))), "{input} to {output}");
        }
        for output in allowed {
            assert_eq!(claims.write(path(output)), Ok(()), "{input} to {output}");
        }
    }
    let mut claims = Claims::new();
    claims.read(&open(path("ws.zarr:/g/raw")).unwrap());
    assert!(claims.write_in_place(path("view.zarr")).is_err());
    assert_eq!(claims.write(path("view.zarr")), Ok(()));
}

#[test]
fn outputs_that_overlap_clash_before_they_exist() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    symlink("a.npy", path("soft.npy")).unwrap();
    for (first, second) in
        [("a.npy", "soft.npy"), ("a.zarr", "a.zarr/p.png"), ("a.zarr:/g/a", "a.zarr"), ("a.h5:/g", "a.h5:g/a")]
    {
        let mut claims = Claims::new();
        claims.write(path(first)).unwrap();
        assert_eq!(claims.write(path(second)), Err(Clash::Output(path(first))));
        assert_eq!(claims.write(path("other.zarr:/g")), Ok(()));
    }
}

#[test]
fn a_result_never_replaces_an_image_that_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let result = WriteOptions::new().attribute("slic_version", "0.1.0");
    for name in ["scan.h5", "scan.nxs", "ws.h5:/raw", "scan.zarr", "scan.ome.zarr", "ws.zarr:/raw"] {
        let path = folder.path().join(name);
        save(&path, 1).unwrap();
        save(&path, 2).unwrap();
        let error = result.write_image(&path, Array2::<u32>::zeros((4, 5)).view()).unwrap_err();
        assert_eq!(error.message().remedies().map(slic_host::Remedy::name).collect::<Vec<_>>(), ["overwrite"]);
        // Labels have a name of their own in an HDF5 file.
        assert_eq!(write_labels(&WriteOptions::new(), &path).is_ok(), ["scan.h5", "scan.nxs"].contains(&name));
        let saved = if ["scan.h5", "scan.nxs"].contains(&name) { format!("{name}:/image") } else { name.into() };
        assert_eq!(open(folder.path().join(saved)).unwrap().read_all().unwrap().as_slice(), Some(&[2_u32; 20][..]));

        write_labels(&WriteOptions::new().overwrite(true), &path).unwrap();
        write_labels(&WriteOptions::new(), &path).unwrap();
    }
}

#[test]
fn a_watch_finds_a_rewritten_input_but_not_a_new_neighbour() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a.npy", "a.zarr", "ws.zarr:/raw"] {
        let path = folder.path().join(name);
        save(&path, 1).unwrap();
        let mut watch = Watch::new();
        watch.image(&open(&path).unwrap());
        save(&folder.path().join("ws.zarr:/other"), 1).unwrap();
        watch.check().unwrap();
        save(&path, 2).unwrap();
        assert!(watch.check().unwrap_err().to_string().contains("changed during the run"));
    }
}
