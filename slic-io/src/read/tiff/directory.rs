//! TIFF's image file directories. Values stay in the file until they are asked for: the strip tables of a large stack
//! can outweigh a memory limit.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::error::corrupt;
use crate::read::file::SharedFile;

const MAX_ENTRIES: u64 = 4096;

/// A TIFF file, and how its numbers are written.
#[derive(Clone)]
pub(super) struct Tiff {
    pub file: Arc<SharedFile>,
    pub big_endian: bool,
    /// The bytes in an offset: 4, or 8 in BigTIFF.
    word: usize,
}

/// A tag's values.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub count: u64,
    /// The bytes in one value.
    size: usize,
    /// The values if they fit, or else their offset.
    field: [u8; 8],
}

/// The tags of one page.
pub(super) struct Directory<'a> {
    pub tiff: &'a Tiff,
    entries: Vec<(u16, Entry)>,
}

impl Tiff {
    pub(super) fn new(file: SharedFile) -> io::Result<Self> {
        let start = file.bytes(0, 4)?;
        let word = if start[2..].contains(&43) { 8 } else { 4 };
        Ok(Self { file: Arc::new(file), big_endian: start[0] == b'M', word })
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    fn number_at(&self, offset: u64, size: usize) -> io::Result<u64> {
        Ok(self.number(&self.file.bytes(offset, size as u64)?))
    }

    /// Calls `visit` with each directory in turn.
    pub(super) fn walk(&self, mut visit: impl FnMut(Directory<'_>) -> io::Result<()>) -> io::Result<()> {
        let (count_size, entry_size) = (if self.word == 8 { 8 } else { 2 }, 4 + 2 * self.word);
        let (mut seen, mut bytes_read) = (HashSet::new(), 0);
        let mut offset = self.number_at(self.word as u64, self.word)?;
        while offset != 0 {
            let count = self.number_at(offset, count_size)?;
            if !(1..=MAX_ENTRIES).contains(&count) {
                return Err(corrupt(format!("a TIFF directory claims {count} entries")));
            }
            let bytes = self.file.bytes(offset + count_size as u64, count * entry_size as u64 + self.word as u64)?;
            bytes_read += bytes.len() as u64;
            if !seen.insert(offset) || bytes_read > self.file.len() {
                return Err(corrupt("the TIFF directories form a loop or overlap"));
            }
            let (entries, next) = bytes.split_at(bytes.len() - self.word);
            let entries = entries.chunks_exact(entry_size).filter_map(|bytes| self.entry(bytes)).collect();
            visit(Directory { tiff: self, entries })?;
            offset = self.number(next);
        }
        Ok(())
    }

    /// An entry and its tag, unless it is empty or of an unknown type.
    fn entry(&self, bytes: &[u8]) -> Option<(u16, Entry)> {
        let size = match self.number(&bytes[2..4]) {
            1 | 2 | 6 | 7 => 1,
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            _ => return None,
        };
        let (count, mut field) = (self.number(&bytes[4..4 + self.word]), [0; 8]);
        field[..self.word].copy_from_slice(&bytes[4 + self.word..]);
        (count > 0).then_some((self.number(&bytes[..2]) as u16, Entry { count, size, field }))
    }

    fn bytes(&self, entry: Entry, range: Range<u64>) -> io::Result<Vec<u8>> {
        let size = entry.size as u64;
        if range.end > entry.count {
            return Err(corrupt(format!("a TIFF tag has {} values where {} are needed", entry.count, range.end)));
        }
        if entry.count <= self.word as u64 / size {
            return Ok(entry.field[(range.start * size) as usize..(range.end * size) as usize].to_vec());
        }
        let offset = self.number(&entry.field[..self.word]);
        self.file.require(offset, entry.count.saturating_mul(size))?;
        self.file.bytes(offset + range.start * size, (range.end - range.start) * size)
    }

    pub(super) fn numbers(&self, entry: Entry, range: Range<u64>) -> io::Result<Vec<u64>> {
        Ok(self.bytes(entry, range)?.chunks_exact(entry.size).map(|bytes| self.number(bytes)).collect())
    }
}

impl Directory<'_> {
    pub(super) fn entry(&self, tag: u16) -> Option<Entry> {
        self.entries.iter().find(|entry| entry.0 == tag).map(|entry| entry.1)
    }

    /// The first `limit` values of a tag, or all if it has fewer.
    pub(super) fn numbers(&self, tag: u16, limit: usize) -> io::Result<Vec<u64>> {
        self.entry(tag).map_or(Ok(Vec::new()), |entry| self.tiff.numbers(entry, 0..entry.count.min(limit as u64)))
    }

    pub(super) fn number(&self, tag: u16, default: usize) -> io::Result<usize> {
        Ok(self.numbers(tag, 1)?.first().map_or(default, |&number| number.try_into().unwrap_or(usize::MAX)))
    }

    pub(super) fn fraction(&self, tag: u16) -> Option<f64> {
        let bytes = self.tiff.bytes(self.entry(tag).filter(|entry| entry.size == 8)?, 0..1).ok()?;
        Some(self.tiff.number(&bytes[..4]) as f64 / self.tiff.number(&bytes[4..]) as f64)
    }

    /// A tag's text, which is UTF-8 or else Latin-1.
    pub(super) fn text(&self, tag: u16) -> io::Result<String> {
        let mut bytes = self.entry(tag).map_or(Ok(Vec::new()), |entry| self.tiff.bytes(entry, 0..entry.count))?;
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect()))
    }
}
