//! Jobs keep each other's results where locks do nothing, as between the hosts of some network file systems.
#![cfg(all(target_os = "linux", feature = "hdf5", feature = "zarr"))]

use std::ffi::c_int;
use std::fs::{self, File};
use std::path::Path;
use std::thread;

use serde_json::{Value, json};
use slic_host::LabelSink;
use slic_io::WriteOptions;

const JOBS: u32 = 6;
const ARRAYS_EACH: u32 = 10;

/// Takes the place of the C library's function in this program.
#[unsafe(no_mangle)]
extern "C" fn flock(_file: c_int, _operation: c_int) -> c_int {
    0
}

/// Jobs add `/new/0`, `/new/1` and so on at the same time, and each must read back.
fn add_together(container: &Path) {
    let locks = [(); 2].map(|()| File::open(container.parent().unwrap()).unwrap());
    assert!(locks.iter().all(|folder| folder.try_lock().is_ok()), "the locks work");
    let name = |number: u32| format!("{}:/new/{number}", container.display());
    thread::scope(|scope| {
        for job in 0..JOBS {
            scope.spawn(move || {
                for number in job * ARRAYS_EACH..(job + 1) * ARRAYS_EACH {
                    let mut writer = WriteOptions::new().create_labels(name(number), &[2, 2]).unwrap();
                    writer.write(&[number; 4]).unwrap();
                    writer.finish().unwrap();
                }
            });
        }
    });
    for number in 0..JOBS * ARRAYS_EACH {
        assert_eq!(slic_io::open(name(number)).unwrap().read_all().unwrap().as_slice(), Some(&[number; 4][..]));
    }
    assert_eq!(fs::read_dir(container.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn an_hdf5_file_has_every_dataset() {
    add_together(&tempfile::tempdir().unwrap().path().join("ws.h5"));
}

#[test]
fn consolidated_metadata_lists_every_array() {
    let inline = json!({"kind": "inline", "must_understand": false, "metadata": {}});
    let version_3 = json!({"zarr_format": 3, "node_type": "group", "consolidated_metadata": inline});
    let version_2 = json!({"zarr_consolidated_format": 1, "metadata": {".zgroup": {"zarr_format": 2}}});
    for (file, empty, pointer, ending) in [
        ("zarr.json", version_3, "/consolidated_metadata/metadata", ""),
        (".zmetadata", version_2, "/metadata", "/.zarray"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let store = folder.path().join("ws.zarr");
        fs::create_dir(&store).unwrap();
        fs::write(store.join(file), empty.to_string()).unwrap();
        if file == ".zmetadata" {
            fs::write(store.join(".zgroup"), r#"{"zarr_format": 2}"#).unwrap();
        }
        add_together(&store);
        let catalogue: Value = serde_json::from_slice(&fs::read(store.join(file)).unwrap()).unwrap();
        let listed = catalogue.pointer(pointer).unwrap();
        let is_listed = |number: &u32| listed.get(format!("new/{number}{ending}")).is_some();
        assert_eq!((0..JOBS * ARRAYS_EACH).filter(is_listed).count() as u32, JOBS * ARRAYS_EACH, "{file}");
        assert!(listed.get("new").or(listed.get("new/.zgroup")).is_some(), "{file}");
    }
}
