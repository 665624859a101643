//! The links of a group in HDF5's first format, which h5py still writes by default: a heap of names, and a B-tree whose
//! leaves list the links in the order of their names.

use std::collections::HashSet;
use std::io;

use rust_hdf5::format::UNDEF_ADDR;
use rust_hdf5::format::btree_v1::BTreeV1Node;
use rust_hdf5::format::local_heap::{LocalHeapHeader, local_heap_get_bytes, local_heap_header_size};
use rust_hdf5::format::messages::link::LinkMessage;
use rust_hdf5::format::superblock::{SymbolTableCache, SymbolTableEntry, symbol_table_entry_size};
use rust_hdf5::format::symbol_table::SymbolTableNode;

use super::{Structure, damaged, integer};
use crate::error::corrupt;

/// Leaves and inner nodes both begin with this many bytes, whose last two count their children.
const NODE_PREFIX_BYTES: usize = 8;
/// Where the heap has the empty name, which is the tree's least key.
const EMPTY_NAME: u64 = 0;

pub(super) struct SymbolTable {
    root: u64,
    heap_address: u64,
    heap: LocalHeapHeader,
    names: Vec<u8>,
    entries: Vec<SymbolTableEntry>,
    /// The addresses of the leaves, and of the inner nodes but the root, to be used again.
    leaves: Vec<u64>,
    inner_nodes: Vec<u64>,
}

/// A node as its parent lists it.
#[derive(Clone, Copy)]
struct Child {
    address: u64,
    /// Where the heap has the last name below it.
    last_name: u64,
}

impl SymbolTable {
    /// `message` is the body of a group's symbol table message.
    pub(super) fn read(file: &Structure, message: &[u8]) -> io::Result<Self> {
        let (address_bytes, length_bytes) = (file.address_bytes(), file.length_bytes());
        let root = integer(message, 0, address_bytes)?;
        let heap_address = integer(message, address_bytes, address_bytes)?;
        let heap = file.read(heap_address, local_heap_header_size(address_bytes, length_bytes) as u64)?;
        let heap = LocalHeapHeader::decode(&heap, address_bytes, length_bytes).map_err(damaged)?;
        let names = file.read(heap.data_addr, heap.data_size)?;
        let mut table =
            Self { root, heap_address, heap, names, entries: Vec::new(), leaves: Vec::new(), inner_nodes: Vec::new() };
        table.read_node(file, root, None, &mut HashSet::new())?;
        Ok(table)
    }

    fn read_node(
        &mut self,
        file: &Structure,
        address: u64,
        level: Option<u8>,
        seen: &mut HashSet<u64>,
    ) -> io::Result<()> {
        let (address_bytes, length_bytes) = (file.address_bytes(), file.length_bytes());
        let fixed_bytes = 2 * address_bytes + length_bytes;
        let bytes = read_counted(file, address, fixed_bytes, address_bytes + length_bytes)?;
        let node = BTreeV1Node::decode(&bytes, address_bytes, length_bytes, u16::MAX).map_err(damaged)?;
        if level.is_some_and(|level| level != node.level) || !node.children.iter().all(|&child| seen.insert(child)) {
            return Err(corrupt("damaged HDF5: the index of a group is no tree"));
        }
        for child in node.children {
            if node.level > 0 {
                self.inner_nodes.push(child);
                self.read_node(file, child, Some(node.level - 1), seen)?;
                continue;
            }
            let bytes = read_counted(file, child, 0, symbol_table_entry_size(address_bytes, length_bytes))?;
            let leaf = SymbolTableNode::decode(&bytes, address_bytes, length_bytes, u16::MAX).map_err(damaged)?;
            self.leaves.push(child);
            self.entries.extend(leaf.entries);
        }
        Ok(())
    }

    fn name(&self, offset: u64) -> io::Result<&[u8]> {
        local_heap_get_bytes(&self.names, offset).map_err(damaged)
    }

    pub(super) fn links(&self) -> io::Result<Vec<LinkMessage>> {
        let mut links = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            let name = String::from_utf8_lossy(self.name(entry.name_offset)?);
            links.push(match entry.cache {
                SymbolTableCache::SoftLink { value_offset } => {
                    LinkMessage::soft(&name, &String::from_utf8_lossy(self.name(value_offset.into())?))
                }
                _ => LinkMessage::hard(&name, entry.obj_header_addr),
            });
        }
        Ok(links)
    }

    /// Makes `name` a hard link to `object`. The heap's header and the tree's root stay where the group says they are.
    pub(super) fn set_link(mut self, file: &mut Structure, name: &str, object: u64) -> io::Result<()> {
        let order = |entry: &SymbolTableEntry| self.name(entry.name_offset).unwrap_or_default().cmp(name.as_bytes());
        let entry =
            |name_offset| SymbolTableEntry { name_offset, obj_header_addr: object, cache: SymbolTableCache::Nothing };
        match self.entries.binary_search_by(order) {
            Ok(index) => self.entries[index] = entry(self.entries[index].name_offset),
            Err(index) => {
                let offset = self.add_name(file, name)?;
                self.entries.insert(index, entry(offset));
            }
        }
        let mut children = self.write_leaves(file)?;
        for level in 0..=u8::MAX {
            children = self.write_level(file, level, &children)?;
            if children.len() == 1 {
                break;
            }
        }
        Ok(())
    }

    /// Moves the heap's names to the end of the file, with one more. The others keep their offsets.
    fn add_name(&mut self, file: &mut Structure, name: &str) -> io::Result<u64> {
        let offset = self.names.len().next_multiple_of(8);
        self.names.resize(offset + (name.len() + 1).next_multiple_of(8), 0);
        self.names[offset..][..name.len()].copy_from_slice(name.as_bytes());
        self.heap.data_addr = file.append(&self.names)?;
        self.heap.data_size = self.names.len() as u64;
        file.write(self.heap_address, &self.heap.encode(file.address_bytes(), file.length_bytes()))?;
        Ok(offset as u64)
    }

    fn write_leaves(&mut self, file: &mut Structure) -> io::Result<Vec<Child>> {
        let (address_bytes, length_bytes) = (file.address_bytes(), file.length_bytes());
        let size = file.tree_config().symbol_table_node_size(address_bytes, length_bytes);
        let mut leaves = Vec::new();
        for entries in self.entries.chunks(file.tree_config().sym_leaf_max_entries().into()) {
            let address = self.leaves.pop().unwrap_or_else(|| file.allocate(size as u64));
            let leaf = SymbolTableNode { entries: entries.to_vec() };
            file.write(address, &leaf.encode(size, address_bytes, length_bytes).map_err(damaged)?)?;
            leaves.push(Child { address, last_name: entries[entries.len() - 1].name_offset });
        }
        Ok(leaves)
    }

    /// Writes the nodes that list `children`. If one is enough, it is the root.
    fn write_level(&mut self, file: &mut Structure, level: u8, children: &[Child]) -> io::Result<Vec<Child>> {
        let (address_bytes, length_bytes) = (file.address_bytes(), file.length_bytes());
        let size = file.tree_config().snode_btree_node_size(address_bytes, length_bytes);
        let families: Vec<_> = children.chunks(file.tree_config().snode_max_entries().into()).collect();
        let mut nodes = Vec::new();
        for family in &families {
            let used_before = if families.len() == 1 { Some(self.root) } else { self.inner_nodes.pop() };
            let address = used_before.unwrap_or_else(|| file.allocate(size as u64));
            nodes.push(Child { address, last_name: family[family.len() - 1].last_name });
        }
        for (index, family) in families.iter().enumerate() {
            let left = index.checked_sub(1).map(|left| nodes[left]);
            let mut keys = vec![left.map_or(EMPTY_NAME, |left| left.last_name)];
            keys.extend(family.iter().map(|child| child.last_name));
            let node = BTreeV1Node {
                node_type: 0,
                level,
                entries_used: family.len() as u16,
                left_sibling: left.map_or(UNDEF_ADDR, |left| left.address),
                right_sibling: nodes.get(index + 1).map_or(UNDEF_ADDR, |right| right.address),
                keys,
                children: family.iter().map(|child| child.address).collect(),
            };
            file.write(nodes[index].address, &node.encode(size, address_bytes, length_bytes).map_err(damaged)?)?;
        }
        Ok(nodes)
    }
}

/// The part of a node that is in use.
fn read_counted(file: &Structure, address: u64, fixed_bytes: usize, child_bytes: usize) -> io::Result<Vec<u8>> {
    let prefix = file.read(address, NODE_PREFIX_BYTES as u64)?;
    let children = integer(&prefix, NODE_PREFIX_BYTES - 2, 2)? as usize;
    file.read(address, (NODE_PREFIX_BYTES + fixed_bytes + children * child_bytes) as u64)
}
