//! The superblock and the groups of an HDF5 file, by their addresses.
//!
//! The HDF5 library knows objects only by name, so it cannot tell that two names are one object. And to add one link it
//! loads every object of the file, with all their chunk indices. This module reads and changes one group at a time,
//! with the library's own codecs for the structures.

mod dense;
mod groups;
mod header;
mod symbol_table;

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

pub(crate) use groups::{Node, Trails};
use rust_hdf5::format::btree_v1::BTreeV1Config;
use rust_hdf5::format::superblock::{SuperblockV0V1, SuperblockV2V3, SymbolTableCache};
use rust_hdf5::format::{BlockReader, FormatContext, FormatError, FormatResult, UNDEF_ADDR};

use crate::error::{corrupt, hdf5};
use crate::read::read_at;

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";
/// The superblock is at 0, or after a user block of this size times a power of two.
const LEAST_USER_BLOCK: u64 = 512;
/// More than any superblock takes.
const SUPERBLOCK_BYTES: u64 = 256;
/// The superblock's status flags for "open for writing" and "open for SWMR writing".
const WRITING_FLAGS: u32 = 0b101;

/// An open HDF5 file. Addresses count from its superblock.
pub(crate) struct Structure {
    file: File,
    /// Where in the file the superblock is.
    base: u64,
    /// The address after the last byte.
    end: u64,
    superblock: Superblock,
    sizes: FormatContext,
}

#[derive(Clone)]
pub(crate) enum Superblock {
    Version0Or1(SuperblockV0V1),
    Version2Or3(SuperblockV2V3),
}

impl Structure {
    pub(crate) fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        let base = find_superblock(&file, len)?;
        let mut bytes = vec![0; SUPERBLOCK_BYTES.min(len - base) as usize];
        read_at(&file, base, &mut bytes)?;
        let superblock = match bytes.get(SIGNATURE.len()) {
            Some(0 | 1) => Superblock::Version0Or1(SuperblockV0V1::decode(&bytes).map_err(damaged)?),
            _ => Superblock::Version2Or3(SuperblockV2V3::decode(&bytes).map_err(damaged)?),
        };
        let (sizeof_addr, sizeof_size) = match &superblock {
            Superblock::Version0Or1(block) => (block.sizeof_offsets, block.sizeof_lengths),
            Superblock::Version2Or3(block) => (block.sizeof_offsets, block.sizeof_lengths),
        };
        if sizeof_addr > 8 || sizeof_size > 8 {
            return Err(corrupt("its addresses have more than 64 bits"));
        }
        Ok(Self { file, base, end: len - base, superblock, sizes: FormatContext { sizeof_addr, sizeof_size } })
    }

    /// Whether a writer has opened the file and not closed it. HDF5 records that even where it takes no lock.
    pub(crate) fn is_open_for_writing(&self) -> bool {
        let flags = match &self.superblock {
            Superblock::Version0Or1(block) => block.file_consistency_flags,
            Superblock::Version2Or3(block) => block.file_consistency_flags.into(),
        };
        flags & WRITING_FLAGS != 0
    }

    /// Whether the file is shorter than its superblock says.
    pub(crate) fn is_truncated(&self) -> bool {
        let (base, end) = match &self.superblock {
            Superblock::Version0Or1(block) => (block.base_address, block.end_of_file_address),
            Superblock::Version2Or3(block) => (block.base_address, block.end_of_file_address),
        };
        self.end < end.wrapping_sub(base)
    }

    /// Whether the file has rules of its own for new objects: pages, shared messages, or a driver that splits it.
    pub(crate) fn has_extension(&self) -> bool {
        match &self.superblock {
            Superblock::Version0Or1(block) => {
                self.is_defined(block.superblock_extension_address) || self.is_defined(block.driver_info_address)
            }
            Superblock::Version2Or3(block) => self.is_defined(block.superblock_extension_address),
        }
    }

    pub(crate) fn root(&self) -> u64 {
        match &self.superblock {
            Superblock::Version0Or1(block) => block.root_symbol_table_entry.obj_header_addr,
            Superblock::Version2Or3(block) => block.root_group_object_header_address,
        }
    }

    pub(crate) fn superblock(&self) -> Superblock {
        self.superblock.clone()
    }

    /// Makes the group at `address` the root, from the next [`write_superblock`](Self::write_superblock) on.
    pub(crate) fn set_root(&mut self, address: u64) {
        match &mut self.superblock {
            Superblock::Version0Or1(block) => {
                block.root_symbol_table_entry.obj_header_addr = address;
                block.root_symbol_table_entry.cache = SymbolTableCache::Nothing;
            }
            Superblock::Version2Or3(block) => block.root_group_object_header_address = address,
        }
    }

    /// Goes back to an earlier superblock, from the next [`write_superblock`](Self::write_superblock) on.
    pub(crate) fn restore(&mut self, superblock: Superblock) {
        self.superblock = superblock;
    }

    /// Records the root, and the length that the file has now.
    pub(crate) fn write_superblock(&mut self) -> io::Result<()> {
        if !self.is_defined(self.base + self.end) {
            return Err(io::Error::other("the file would outgrow its addresses"));
        }
        self.file.set_len(self.base + self.end)?;
        let bytes = match &mut self.superblock {
            Superblock::Version0Or1(block) => {
                block.end_of_file_address = block.base_address + self.end;
                block.encode()
            }
            Superblock::Version2Or3(block) => {
                block.end_of_file_address = block.base_address + self.end;
                block.encode()
            }
        };
        self.write(0, &bytes)
    }

    /// How many children the nodes of a symbol table have room for.
    fn tree_config(&self) -> BTreeV1Config {
        match &self.superblock {
            Superblock::Version0Or1(block) => BTreeV1Config {
                sym_leaf_k: block.sym_leaf_k,
                snode_internal_k: block.btree_internal_k,
                ..BTreeV1Config::default()
            },
            Superblock::Version2Or3(_) => BTreeV1Config::default(),
        }
    }

    fn address_bytes(&self) -> usize {
        self.sizes.sizeof_addr.into()
    }

    fn length_bytes(&self) -> usize {
        self.sizes.sizeof_size.into()
    }

    /// An address with all its bits set stands for none.
    fn is_defined(&self, address: u64) -> bool {
        address < UNDEF_ADDR >> (64 - 8 * self.address_bytes())
    }

    /// Up to `len` bytes: fewer where the file ends.
    fn read_at_most(&self, address: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(self.end.saturating_sub(address)) as usize];
        read_at(&self.file, self.base.saturating_add(address), &mut bytes)?;
        Ok(bytes)
    }

    fn read(&self, address: u64, len: u64) -> io::Result<Vec<u8>> {
        if address.saturating_add(len) > self.end {
            return Err(corrupt("truncated or damaged HDF5: a structure lies beyond the end of the file"));
        }
        self.read_at_most(address, len)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.base + address))?;
        self.file.write_all(bytes)
    }

    /// Sets `len` bytes aside at the end of the file.
    fn allocate(&mut self, len: u64) -> u64 {
        let address = self.end.next_multiple_of(8);
        self.end = address + len;
        address
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let address = self.allocate(bytes.len() as u64);
        self.write(address, bytes)?;
        Ok(address)
    }
}

impl BlockReader for &Structure {
    fn read_block(&mut self, address: u64, len: u64) -> FormatResult<Vec<u8>> {
        self.read_at_most(address, len).map_err(|error| FormatError::InvalidData(error.to_string()))
    }
}

fn find_superblock(file: &File, len: u64) -> io::Result<u64> {
    let mut offset = 0;
    while offset + SIGNATURE.len() as u64 <= len {
        let mut found = [0; SIGNATURE.len()];
        read_at(file, offset, &mut found)?;
        if found == *SIGNATURE {
            return Ok(offset);
        }
        offset = LEAST_USER_BLOCK.max(offset * 2);
    }
    Err(corrupt("not an HDF5 file"))
}

fn damaged(error: FormatError) -> io::Error {
    hdf5(rust_hdf5::Hdf5Error::Format(error))
}

/// The little-endian integer of `len` bytes at `start`.
fn integer(bytes: &[u8], start: usize, len: usize) -> io::Result<u64> {
    let field = bytes.get(start..start + len).ok_or_else(|| corrupt("damaged HDF5: a structure is too short"))?;
    Ok(field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}
