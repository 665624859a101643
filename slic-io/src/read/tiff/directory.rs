//! TIFF's image file directories. Values stay in the file until they are asked for: the strip tables of a large stack
//! can outweigh a memory limit.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
    /// How many more strips and tiles the file can have. This bounds the work of checking them over all its pages.
    blocks_left: Arc<AtomicU64>,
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
    pub offset: u64,
    entries: Vec<(u16, Entry)>,
    /// The bytes that the directory takes, and the offset of the next.
    len: u64,
    next: u64,
}

impl Tiff {
    pub(super) fn new(file: SharedFile) -> io::Result<Self> {
        let start = file.bytes(0, 4)?;
        let word = match start[..] {
            [b'I', b'I', 42, 0] | [b'M', b'M', 0, 42] => 4,
            [b'I', b'I', 43, 0] | [b'M', b'M', 0, 43] => 8,
            _ => return Err(corrupt("not a TIFF file")),
        };
        let blocks_left = Arc::new(file.len().into());
        Ok(Self { file: Arc::new(file), big_endian: start[0] == b'M', word, blocks_left })
    }

    pub(super) fn is_same_file(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
    }

    /// Whether the file has room for `count` more strips or tiles.
    pub(super) fn has_blocks(&self, count: u64) -> bool {
        self.blocks_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(count)).is_ok()
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    fn number_at(&self, offset: u64, size: usize) -> io::Result<u64> {
        Ok(self.number(&self.file.bytes(offset, size as u64)?))
    }

    pub(super) fn directory(&self, offset: u64) -> io::Result<Directory<'_>> {
        let (count_size, entry_size) = (if self.word == 8 { 8 } else { 2 }, 4 + 2 * self.word);
        let count = self.number_at(offset, count_size)?;
        if !(1..=MAX_ENTRIES).contains(&count) {
            return Err(corrupt(format!("a TIFF directory claims {count} entries")));
        }
        let bytes = self.file.bytes(offset + count_size as u64, count * entry_size as u64 + self.word as u64)?;
        let (entries, next) = bytes.split_at(bytes.len() - self.word);
        let entries = entries.chunks_exact(entry_size).filter_map(|bytes| self.entry(bytes)).collect();
        Ok(Directory { tiff: self, offset, entries, len: bytes.len() as u64, next: self.number(next) })
    }

    fn first_offset(&self) -> io::Result<u64> {
        self.number_at(self.word as u64, self.word)
    }

    pub(super) fn first_directory(&self) -> io::Result<Directory<'_>> {
        self.directory(self.first_offset()?)
    }

    /// Calls `visit` with each directory in turn.
    pub(super) fn walk(&self, mut visit: impl FnMut(Directory<'_>) -> io::Result<()>) -> io::Result<()> {
        let (mut offset, mut seen, mut bytes_read) = (self.first_offset()?, HashSet::new(), 0);
        while offset != 0 {
            let directory = self.directory(offset)?;
            bytes_read += directory.len;
            if !seen.insert(offset) || bytes_read > self.file.len() {
                return Err(corrupt("the TIFF directories form a loop or overlap"));
            }
            offset = directory.next;
            visit(directory)?;
        }
        Ok(())
    }

    /// Where each directory is.
    pub(super) fn offsets(&self) -> io::Result<Vec<u64>> {
        let mut offsets = Vec::new();
        self.walk(|directory| {
            offsets.push(directory.offset);
            Ok(())
        })?;
        Ok(offsets)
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

    pub(super) fn bytes(&self, entry: Entry, range: Range<u64>) -> io::Result<Vec<u8>> {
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

    /// As [`numbers`](Self::numbers), for a long tag whose values have 16 bits.
    pub(super) fn shorts(&self, tag: u16, limit: usize) -> io::Result<Vec<u16>> {
        let size = self.entry(tag).map_or(1, |entry| entry.size);
        Ok(self.bytes(tag, limit)?.chunks_exact(size).map(|bytes| self.tiff.number(bytes) as u16).collect())
    }

    pub(super) fn number(&self, tag: u16, default: usize) -> io::Result<usize> {
        Ok(self.numbers(tag, 1)?.first().map_or(default, |&number| number.try_into().unwrap_or(usize::MAX)))
    }

    /// The bytes of the first `limit` values of a tag.
    pub(super) fn bytes(&self, tag: u16, limit: usize) -> io::Result<Vec<u8>> {
        self.entry(tag).map_or(Ok(Vec::new()), |entry| self.tiff.bytes(entry, 0..entry.count.min(limit as u64)))
    }

    pub(super) fn fractions<const N: usize>(&self, tag: u16) -> Option<[f64; N]> {
        let bytes = self.tiff.bytes(self.entry(tag).filter(|entry| entry.size == 8)?, 0..N as u64).ok()?;
        let term = |index: usize| self.tiff.number(&bytes[4 * index..][..4]) as f64;
        Some(std::array::from_fn(|index| term(2 * index) / term(2 * index + 1)))
    }

    pub(super) fn fraction(&self, tag: u16) -> Option<f64> {
        self.fractions(tag).map(|[fraction]| fraction)
    }

    /// A tag's text, which is UTF-8 or else Latin-1.
    pub(super) fn text(&self, tag: u16) -> io::Result<String> {
        let mut bytes = self.bytes(tag, usize::MAX)?;
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect()))
    }
}
