//! The file beside an NPY or MRC output, which holds the attributes that those formats have no room for.
//!
//! Another program may replace the output and leave the sidecar. So the sidecar has the output's length and checksum,
//! and is believed only while they are right. A large file is not read for that if its time of change is right too.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Format;
use crate::identity::follow_links;
use crate::metadata::text_entries;
use crate::record::Attributes;

/// What follows the output's whole name.
pub(crate) const ENDING: &str = ".slic.json";

/// A file of this size takes longer to write than one tick of a file system's clock.
const LARGE_BYTES: u64 = 256 << 20;
const MAX_SIDECAR_BYTES: u64 = 16 << 20;
const READ_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Contents {
    bytes: u64,
    /// Nanoseconds since 1970.
    modified: Option<u64>,
    crc32: u32,
    attributes: Value,
}

/// What lies beside a file.
pub(crate) enum Found {
    Nothing,
    Stale(PathBuf),
    Attributes(Attributes),
}

/// The sidecar's name for `file`. It lies beside the file itself, and not beside a link to it.
pub(crate) fn path_for(file: &Path) -> PathBuf {
    let is_link = file.is_symlink();
    let mut name = follow_links(file).ok().filter(|_| is_link).unwrap_or_else(|| file.to_owned()).into_os_string();
    name.push(ENDING);
    name.into()
}

/// The sidecar of an output that is being written.
pub(crate) struct Sidecar {
    attributes: Attributes,
    /// The checksum and the length of the samples so far, if the file ends in them as they come.
    samples: Option<(Hasher, u64)>,
}

impl Sidecar {
    pub(crate) fn new(format: Format, attributes: &Attributes) -> Self {
        let samples = (format == Format::Npy).then(|| (Hasher::new(), 0));
        Self { attributes: attributes.clone(), samples }
    }

    pub(crate) fn add_samples(&mut self, bytes: &[u8]) {
        if let Some((checksum, len)) = &mut self.samples {
            checksum.update(bytes);
            *len += bytes.len() as u64;
        }
    }

    /// The text for the complete `file`.
    pub(crate) fn contents(&self, file: &Path) -> io::Result<String> {
        let found = fs::metadata(file)?;
        let (of_samples, sample_bytes) = self.samples.clone().unwrap_or_default();
        let mut whole = checksum(file, found.len().saturating_sub(sample_bytes))?;
        whole.combine(&of_samples);
        let attributes = self.attributes.iter().cloned().collect();
        let contents = Contents { bytes: found.len(), modified: modified(&found), crc32: whole.finalize(), attributes };
        Ok(serde_json::to_string_pretty(&contents)? + "\n")
    }
}

pub(crate) fn find(file: &Path) -> io::Result<Found> {
    let path = path_for(file);
    if !path.is_file() {
        return Ok(Found::Nothing);
    }
    let text = io::BufReader::new(crate::error::about(&path, || File::open(&path))?.take(MAX_SIDECAR_BYTES));
    let Ok(sidecar) = serde_json::from_reader::<_, Contents>(text) else { return Ok(Found::Stale(path)) };
    let found = fs::metadata(file)?;
    let is_untouched = found.len() >= LARGE_BYTES && sidecar.modified.is_some() && sidecar.modified == modified(&found);
    if sidecar.bytes == found.len() && (is_untouched || checksum(file, found.len())?.finalize() == sidecar.crc32) {
        return Ok(Found::Attributes(text_entries(&sidecar.attributes)));
    }
    Ok(Found::Stale(path))
}

fn modified(found: &fs::Metadata) -> Option<u64> {
    found.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}

/// The CRC-32 of a file's first bytes.
fn checksum(file: &Path, len: u64) -> io::Result<Hasher> {
    let file = File::open(file)?;
    let mut hasher = Hasher::new();
    let mut buffer = vec![0; READ_BYTES];
    for offset in (0..len).step_by(READ_BYTES) {
        let piece = &mut buffer[..(len - offset).min(READ_BYTES as u64) as usize];
        crate::read::read_at(&file, offset, piece)?;
        hasher.update(piece);
    }
    Ok(hasher)
}
