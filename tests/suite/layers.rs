//! The library's folders are layers, each of which uses only those before it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &[&str] = &["values", "runtime", "twins", "plan", "transfer", "stages", "drivers", "api"];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("slic-host/src")
}

/// A file's code, without comments and without the imports that only its documentation's links need.
fn code_of(file: &Path) -> String {
    let source = fs::read_to_string(file).unwrap();
    let lines: Vec<_> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = lines.join(" ");
    let mut parts = code.split("#[cfg(doc)]");
    let first = parts.next().unwrap().to_owned();
    first + &String::from_iter(parts.map(|part| part.split_once(';').unwrap().1))
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// The names with which a path goes on: the first of each item if it goes on with a list.
fn next_names(path: &str) -> Vec<&str> {
    let Some(list) = path.strip_prefix('{') else { return vec![first_word(path)] };
    let mut names = vec![first_word(list)];
    let mut depth = 0;
    for (place, letter) in list.char_indices() {
        match letter {
            '{' => depth += 1,
            '}' if depth == 0 => break,
            '}' => depth -= 1,
            ',' if depth == 0 => names.push(first_word(&list[place + 1..])),
            _ => (),
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The layer of each name in the crate's root, by the root's own `pub use` lines.
fn layers_of_names() -> HashMap<String, usize> {
    let root = code_of(&source_folder().join("lib.rs"));
    let mut layers = HashMap::from([("message".to_owned(), 0)]);
    for (place, layer) in LAYERS.iter().enumerate() {
        layers.insert(layer.to_string(), place);
        for path in root.split(&format!("pub use {layer}::")).skip(1) {
            layers.extend(next_names(path).into_iter().map(|name| (name.to_owned(), place)));
        }
    }
    layers
}

/// The names that some code takes from the crate's root, which is `depth` modules above it.
fn names_from_the_root(code: &str, depth: usize) -> Vec<&str> {
    let upwards = "super::".repeat(depth);
    let paths = code.split("crate::").skip(1).chain(code.split(&upwards).skip(1));
    // `$crate::` in a macro is a path like any other.
    paths.flat_map(next_names).filter(|&name| name != "super").collect()
}

/// Each file in a folder, and how many modules lie between it and the crate's root.
fn files(folder: &Path, depth: usize) -> Vec<(PathBuf, usize)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let each = entries.flat_map(|path| match path {
        _ if path.is_dir() => files(&path, depth + 1),
        _ if path.ends_with("mod.rs") => vec![(path, depth)],
        _ => vec![(path, depth + 1)],
    });
    each.collect()
}

#[test]
fn no_layer_uses_a_later_one() {
    let layers = layers_of_names();
    for (place, layer) in LAYERS.iter().enumerate() {
        for (file, depth) in files(&source_folder().join(layer), 1) {
            let code = code_of(&file);
            for name in names_from_the_root(&code, depth) {
                // A name in no layer, such as `slic`, lies above them all.
                assert!(layers.get(name).is_some_and(|&used| used <= place), "{} uses {name}", file.display());
            }
        }
    }
}

#[test]
fn every_folder_is_a_layer() {
    for entry in fs::read_dir(source_folder()).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        assert!(LAYERS.iter().any(|&layer| entry.file_name() == layer), "{:?} is no layer", entry.file_name());
    }
}

#[test]
fn every_way_to_the_root_is_seen() {
    let code =
        "use crate::{Error, regions::{Regions, Step}, gpus}; crate::memory::available(); super::super::blocks::run()";
    assert_eq!(names_from_the_root(code, 2), ["Error", "regions", "gpus", "memory", "blocks"]);
    let layers = layers_of_names();
    assert!(["regions", "memory", "blocks", "gpus", "Engine"].iter().all(|&name| LAYERS[layers[name]] == "api"));
}
