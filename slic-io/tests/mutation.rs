//! Damaged files give an error that names them, or else an image: never a panic, a hang or a huge allocation.
//! `SLIC_IO_MUTATIONS` sets the number of mutations of each file.

mod common;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use common::allocator::{Counting, peak};
use common::{Random, cases, files, fixture, options, top};
use serde_json::{Value, json};
use slic_host::SlabSource;
use slic_io::{Format, OpenOptions, WriteOptions};

#[global_allocator]
static ALLOCATOR: Counting = Counting;
/// The crate turns a panic into an error, so they are counted where they are raised.
static PANICS: AtomicUsize = AtomicUsize::new(0);

const MAX_HEAP: u64 = 128 << 20;

fn mutate(original: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..=random.below(3) {
        let within = if random.below(2) == 0 { bytes.len().min(256) } else { bytes.len() };
        let at = random.below(within);
        let digit = (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit());
        match (random.below(8), digit) {
            (0, _) => bytes.truncate(at + 1),
            (1, _) => bytes[at..].iter_mut().take(1 << random.below(4)).for_each(|byte| *byte = 0xff),
            (2, _) => bytes[at..].iter_mut().take(1 << random.below(4)).for_each(|byte| *byte = 0),
            (3, Some(at)) => _ = bytes.splice(at..at, vec![b'9'; 1 + random.below(20)]),
            (4, Some(at)) => bytes[at] = b'0' + random.below(10) as u8,
            (5, _) => bytes[at] = random.below(256) as u8,
            _ => bytes[at] ^= 1 << random.below(8),
        }
    }
    bytes
}

/// Reads an image, unless it is a large one of a format in which unwritten chunks make any size valid.
fn read(path: &Path, options: &OpenOptions) -> Result<Vec<u8>, String> {
    let mut image = options.open(path).map_err(|error| error.to_string())?;
    let is_large = common::bytes(&image) > 1 << 20 || image.working_memory() > MAX_HEAP / 2;
    let is_sparse = matches!(image.format(), Format::Hdf5 | Format::Zarr) || path.to_string_lossy().contains("sparse");
    if is_large && is_sparse {
        return Ok(Vec::new());
    }
    let pixels = image.read_all().map_err(|error| error.to_string())?;
    common::slab(&mut image, 0, 0..1).map_err(|error| error.to_string())?;
    let first_voxel = image.grid().cropped(&vec![0..1; image.shape().len()]);
    let _ = (image.grid().fit(&first_voxel), first_voxel.fit(image.grid()));
    Ok(pixels.as_bytes().to_vec())
}

/// Writes crops of a map and of a scan, which record their places, and returns a case for each.
fn own_outputs(folder: &Path) -> Vec<(String, Value)> {
    let outputs = [("sparse_strips.tif", "own.tif"), ("sparse_strips.tif", "own.npy"), ("scan.nii", "own.nii")];
    let write = |(input, output): (&str, &str)| {
        let whole = slic_io::open(fixture(input)).unwrap().grid().clone();
        let grid = whole.cropped(&vec![1..4; whole.shape().len()]);
        let samples = ndarray::ArrayD::<u8>::ones(grid.shape());
        WriteOptions::new().grid(grid).write_image(folder.join(output), samples.view()).unwrap();
        let sidecar = Some(format!("{output}.slic.json")).filter(|name| folder.join(name).exists());
        (output.to_owned(), json!({"sources": [sidecar]}))
    };
    outputs.map(write).into()
}

/// One test, because the allocator and the panic hook count for all threads.
#[test]
fn damaged_files_fail_cleanly() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        PANICS.fetch_add(1, Relaxed);
        report(info);
    }));
    let rounds = std::env::var("SLIC_IO_MUTATIONS").map_or(100, |text| text.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    for file in files(&fixture("")) {
        let copy = folder.path().join(file.strip_prefix(fixture("")).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, fs::read(file).unwrap()).unwrap();
    }
    let mut faults = Vec::new();
    let sound = cases().into_iter().filter(|(_, case)| case["error"].is_null());
    for (name, case) in sound.chain(own_outputs(folder.path())) {
        let mut random =
            Random(name.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into())));
        let path = folder.path().join(&name);
        let mut files = files(&folder.path().join(top(&name)));
        // A sidecar that is cut short is noted and not used, so the samples may then be others.
        let own_files = files.len();
        let beside = case["sources"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_sidecar = |name: &&str| [".tfw", ".aux.xml", ".slic.json"].iter().any(|ending| name.ends_with(ending));
        files.extend(beside.filter(is_sidecar).map(|name| folder.path().join(name)));
        let options = options(&case);
        let intact = read(&path, &options).unwrap();
        for round in 0..rounds {
            let index = random.below(files.len());
            let file = &files[index];
            let original = fs::read(file).unwrap();
            let only_cut = round % 8 == 0;
            let damaged = if only_cut {
                original[..random.below(original.len())].to_vec()
            } else {
                mutate(&original, &mut random)
            };
            fs::write(file, damaged).unwrap();
            let started = Instant::now();
            let (outcome, heap) = peak(|| read(&path, &options));
            let fault = match &outcome {
                _ if PANICS.swap(0, Relaxed) > 0 => Some("a panic".to_owned()),
                _ if heap > MAX_HEAP => Some(format!("{heap} bytes of heap")),
                _ if started.elapsed() > Duration::from_secs(10) => Some("a long wait".to_owned()),
                Err(message) if !message.contains(folder.path().to_str().unwrap()) => {
                    Some(format!("no name in {message}"))
                }
                Ok(samples) if only_cut && index < own_files && *samples != intact => {
                    Some("wrong samples from a truncated file".to_owned())
                }
                _ => None,
            };
            faults.extend(fault.map(|fault| format!("{name}, round {round}: {fault}")));
            fs::write(file, original).unwrap();
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
