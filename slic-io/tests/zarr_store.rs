//! A Zarr store that is not a folder reads as the folder does, and a failure is never taken for an absent key.
#![cfg(feature = "zarr")]

mod common;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, io};

use common::{cases, fixture, options, top};
use slic_io::{ByteRange, Format, ZarrStore};

/// A folder, behind the trait. It fails the request whose number is `failing`.
struct Served {
    root: PathBuf,
    requests: AtomicUsize,
    failing: usize,
}

impl ZarrStore for Served {
    fn get(&self, key: &str, range: Option<ByteRange>) -> io::Result<Option<Vec<u8>>> {
        if self.requests.fetch_add(1, Relaxed) == self.failing {
            return Err(io::Error::other("the server is busy"));
        }
        Ok(fs::read(self.root.join(key)).ok().map(|bytes| match range {
            None => bytes,
            Some(ByteRange::Within(range)) => bytes[range.start as usize..range.end as usize].to_vec(),
            Some(ByteRange::Last(len)) => bytes[bytes.len() - len as usize..].to_vec(),
        }))
    }

    fn list(&self, group: &str) -> io::Result<Vec<String>> {
        fs::read_dir(self.root.join(group))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }
}

#[test]
fn every_store_reads_as_its_folder_does_unless_a_request_fails() {
    let is_store = |name: &str| Format::from_extension(top(name)) == Some(Format::Zarr);
    for (name, case) in cases().into_iter().filter(|(name, case)| is_store(name) && case["error"].is_null()) {
        let read = |failing| {
            let store = Arc::new(Served { root: fixture(top(&name)), requests: 0.into(), failing });
            let image =
                options(&case).open_zarr(store.clone(), "the store", name[top(&name).len()..].trim_matches(':'));
            (image.and_then(|image| Ok((image.read_all()?, image))), store.requests.load(Relaxed))
        };
        let (outcome, requests) = read(usize::MAX);
        let (pixels, image) = outcome.unwrap();
        let local = options(&case).open(fixture(&name)).unwrap();
        assert_eq!((image.grid(), image.level_count()), (local.grid(), local.level_count()), "{name}");
        assert_eq!(pixels.as_bytes(), local.read_all().unwrap().as_bytes(), "{name}");
        for failing in 0..requests {
            let message = read(failing).0.unwrap_err().to_string();
            assert!(message.contains("the store") && message.contains("busy"), "{name}: {message}");
        }
    }
}
