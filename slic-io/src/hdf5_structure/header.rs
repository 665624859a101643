//! An object's header, whose messages can be changed where they lie. The object keeps its address, so all links and
//! references to it stay true.

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use rust_hdf5::format::checksum::checksum_metadata;
use rust_hdf5::format::messages::{MSG_OBJ_HEADER_CONTINUATION, MSG_OBJ_REF_COUNT};
use rust_hdf5::format::object_header::{OCHK_SIGNATURE, OHDR_SIGNATURE};

use super::{Structure, integer};
use crate::error::corrupt;

/// More than comes before the first message of any header.
const PREFIX_BYTES: u64 = 40;
const VERSION_1_PREFIX_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;

/// The flags of a header of version 2.
const LENGTH_WIDTH: u8 = 0b11;
const HAS_CREATION_ORDER: u8 = 1 << 2;
const HAS_PHASE_CHANGE: u8 = 1 << 4;
const HAS_TIMES: u8 = 1 << 5;

pub(super) struct Header {
    is_version_1: bool,
    /// What precedes each message's body: its type, length and flags.
    envelope_bytes: usize,
    chunks: Vec<Chunk>,
}

struct Chunk {
    address: u64,
    /// All of it, with any signature and checksum.
    bytes: Vec<u8>,
    /// The part of `bytes` that is for messages.
    room: Range<usize>,
    /// The type of each message, and where in `bytes` its body is.
    messages: Vec<(u16, Range<usize>)>,
}

impl Header {
    pub(super) fn read(file: &Structure, address: u64) -> io::Result<Self> {
        let prefix = file.read_at_most(address, PREFIX_BYTES)?;
        let is_version_1 = !prefix.starts_with(&OHDR_SIGNATURE);
        let mut header = Self { is_version_1, envelope_bytes: 8, chunks: Vec::new() };
        if is_version_1 {
            if prefix.first() != Some(&1) {
                return Err(corrupt("damaged HDF5: a link leads to no object"));
            }
            let len = VERSION_1_PREFIX_BYTES as u64 + integer(&prefix, 8, 4)?;
            header.read_chunk(file, address, len, VERSION_1_PREFIX_BYTES)?;
        } else {
            let flags = integer(&prefix, 5, 1)? as u8;
            let bytes_if = |flag: u8, bytes: usize| if flags & flag == 0 { 0 } else { bytes };
            header.envelope_bytes = 4 + bytes_if(HAS_CREATION_ORDER, 2);
            let length_at = 6 + bytes_if(HAS_TIMES, 16) + bytes_if(HAS_PHASE_CHANGE, 4);
            let length_width = 1 << (flags & LENGTH_WIDTH);
            let start = length_at + length_width;
            let len = integer(&prefix, length_at, length_width)?.saturating_add((start + CHECKSUM_BYTES) as u64);
            header.read_chunk(file, address, len, start)?;
        }
        header.read_continuations(file)?;
        Ok(header)
    }

    fn read_continuations(&mut self, file: &Structure) -> io::Result<()> {
        let start = if self.is_version_1 { 0 } else { OCHK_SIGNATURE.len() };
        let mut seen = HashSet::new();
        let mut total_bytes = 0_u64;
        let mut next = 0;
        while let Some(chunk) = self.chunks.get(next) {
            let continuations: Vec<_> = chunk.bodies(MSG_OBJ_HEADER_CONTINUATION).map(<[u8]>::to_vec).collect();
            for body in continuations {
                let address = integer(&body, 0, file.address_bytes())?;
                let len = integer(&body, file.address_bytes(), file.length_bytes())?;
                total_bytes = total_bytes.saturating_add(len);
                if !seen.insert(address) || total_bytes > file.end {
                    return Err(corrupt("damaged HDF5: the parts of a header overlap"));
                }
                self.read_chunk(file, address, len, start)?;
            }
            next += 1;
        }
        Ok(())
    }

    /// The chunk's messages begin at `start`.
    fn read_chunk(&mut self, file: &Structure, address: u64, len: u64, start: usize) -> io::Result<()> {
        let bytes = file.read(address, len)?;
        let mut end = bytes.len();
        if !self.is_version_1 {
            end = end.saturating_sub(CHECKSUM_BYTES);
            if integer(&bytes, end, CHECKSUM_BYTES)? != u64::from(checksum_metadata(&bytes[..end])) {
                return Err(corrupt("damaged HDF5: a header's checksum is wrong"));
            }
        }
        let type_width = if self.is_version_1 { 2 } else { 1 };
        let mut messages = Vec::new();
        let mut at = start;
        while at + self.envelope_bytes <= end {
            let kind = integer(&bytes, at, type_width)? as u16;
            let body_start = at + self.envelope_bytes;
            at = body_start + integer(&bytes, at + type_width, 2)? as usize;
            if at > end {
                return Err(corrupt("damaged HDF5: a message is longer than its header"));
            }
            messages.push((kind, body_start..at));
        }
        self.chunks.push(Chunk { address, bytes, room: start..end, messages });
        Ok(())
    }

    /// The bodies of the messages of one type.
    pub(super) fn bodies(&self, kind: u16) -> impl Iterator<Item = &[u8]> {
        self.chunks.iter().flat_map(move |chunk| chunk.bodies(kind))
    }

    /// How many hard links the object has.
    pub(super) fn link_count(&self) -> io::Result<u64> {
        match self.bodies(MSG_OBJ_REF_COUNT).next() {
            _ if self.is_version_1 => integer(&self.chunks[0].bytes, 4, 4),
            Some(body) => integer(body, 1, 4),
            None => Ok(1),
        }
    }

    /// Writes the header back with `body` in its message of the type `replaced`, and with no messages of the type
    /// `removed`. The new body must fit where the old one is.
    pub(super) fn rewrite(self, file: &mut Structure, replaced: u16, body: &[u8], removed: u16) -> io::Result<()> {
        for mut chunk in self.chunks {
            let mut last_removed = None;
            for (kind, place) in &chunk.messages {
                if *kind == replaced {
                    let room = chunk.bytes[place.clone()].get_mut(..body.len());
                    room.ok_or_else(|| corrupt("damaged HDF5: a message is too short"))?.copy_from_slice(body);
                } else if *kind == removed {
                    blank(
                        &mut chunk.bytes[place.start - self.envelope_bytes..place.end],
                        place.len(),
                        self.is_version_1,
                    );
                    last_removed = Some(place.clone());
                }
            }
            if !self.is_version_1 {
                if let Some(place) = last_removed {
                    chunk.close_gap(place, self.envelope_bytes)?;
                }
                let checksum = checksum_metadata(&chunk.bytes[..chunk.room.end]);
                chunk.bytes[chunk.room.end..].copy_from_slice(&checksum.to_le_bytes());
            }
            file.write(chunk.address, &chunk.bytes)?;
        }
        Ok(())
    }
}

impl Chunk {
    fn bodies(&self, kind: u16) -> impl Iterator<Item = &[u8]> {
        self.messages.iter().filter(move |message| message.0 == kind).map(|message| &self.bytes[message.1.clone()])
    }

    /// A chunk of version 2 may end in a gap that is too small for a message, but not if it has a null message. So the
    /// gap joins the null message whose body is at `null`.
    fn close_gap(&mut self, null: Range<usize>, envelope_bytes: usize) -> io::Result<()> {
        let gap = self.room.end - self.messages.last().map_or(self.room.start, |message| message.1.end);
        if null.len() + gap > usize::from(u16::MAX) {
            return Err(io::Error::other("a link's name is too long"));
        }
        self.bytes[null.end..self.room.end].rotate_right(gap);
        blank(&mut self.bytes[null.start - envelope_bytes..null.end + gap], null.len() + gap, false);
        Ok(())
    }
}

/// Turns a message with its envelope into a null message, whose type is 0.
fn blank(message: &mut [u8], body_len: usize, is_version_1: bool) {
    let length_at = if is_version_1 { 2 } else { 1 };
    message.fill(0);
    message[length_at..][..2].copy_from_slice(&(body_len as u16).to_le_bytes());
}
