//! The library's folders are layers, each of which uses only those before it.

use std::fs;
use std::path::Path;

/// Each layer, and the names that the crate's root takes from it.
const LAYERS: [(&str, &[&str]); 7] = [
    ("values", &[]),
    ("runtime", &[]),
    ("plan", &[]),
    ("transfer", &["Input", "Output"]),
    ("stages", &[]),
    ("drivers", &[]),
    ("api", &["Engine", "EngineBuilder", "Job", "DeviceArray", "PinnedArray"]),
];

/// The names that follow `crate::` in a folder's code.
fn imports(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| imports(&entry.unwrap().path())).collect();
    }
    let source = fs::read_to_string(path).unwrap();
    let code = String::from_iter(source.lines().filter(|line| !line.trim_start().starts_with("//")));
    let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
    let lists = code.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next(),
        None => rest.split(is_gap).next(),
    });
    let names = lists.flatten().flat_map(|list| list.split(is_gap));
    names.map(|name| (name.to_owned(), path.display().to_string())).collect()
}

#[test]
fn no_layer_uses_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("slic-host/src");
    for (place, (layer, _)) in LAYERS.iter().enumerate() {
        let imports = imports(&root.join(layer));
        assert!(!imports.is_empty(), "{layer} imports nothing");
        for (name, file) in imports {
            let later = LAYERS[place + 1..].iter().find(|(later, names)| *later == name || names.contains(&&*name));
            assert!(later.is_none(), "{file} uses {name}");
        }
    }
}
