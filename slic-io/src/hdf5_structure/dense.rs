//! The links of a group in HDF5's later format: a heap of them, and B-trees that list them by name and by age.
//!
//! The library's own builder leaves a tree's last node nearly empty. libhdf5 takes every node to be at least two fifths
//! full, and damages the group when it deletes the last link of one that is not. So the links are shared out evenly here.

use std::io;

use rust_hdf5::format::UNDEF_ADDR;
use rust_hdf5::format::chunk_index::btree_v2::{
    BT2_MERGE_PERCENT, BT2_SPLIT_PERCENT, BT2_TYPE_GRP_CORDER, BT2_TYPE_GRP_NAME, Bt2Geometry, Bt2Tree, Bt2TreeNode,
};
use rust_hdf5::format::dense_link::name_hash;
use rust_hdf5::format::fractal_heap::HeapParams;
use rust_hdf5::format::fractal_heap_write::build_heap;
use rust_hdf5::format::messages::link::LinkMessage;
use rust_hdf5::format::messages::link_info::LinkInfoMessage;

use super::{Structure, damaged};

/// As libhdf5 has it for both indices.
const NODE_BYTES: u32 = 512;

impl Structure {
    /// Writes at least one link to a new heap and new indices, and points `info` at them.
    pub(super) fn append_links(&mut self, links: &[LinkMessage], info: &mut LinkInfoMessage) -> io::Result<()> {
        let sizes = self.sizes;
        let encoded: Vec<_> = links.iter().map(|link| link.encode(&sizes)).collect();
        let heap = build_heap(&HeapParams::group_links(), None, &sizes, &encoded, &mut |len| self.allocate(len));
        let heap = heap.map_err(damaged)?;
        drop(encoded);
        for block in heap.blocks {
            self.write(block.addr, &block.image)?;
        }
        info.fractal_heap_address = heap.header_addr;

        // A record is its key, and then the link's place in the heap.
        let mut order: Vec<_> = (0..links.len()).collect();
        order.sort_by_cached_key(|&index| (name_hash(&links[index].name), &links[index].name));
        let record = |&index: &usize| [&name_hash(&links[index].name).to_le_bytes()[..], &heap.ids[index]].concat();
        info.name_btree_address = self.append_tree(BT2_TYPE_GRP_NAME, &Vec::from_iter(order.iter().map(record)))?;
        if let Some(address) = &mut info.creation_order_btree_address {
            let age = |index: usize| links[index].creation_order.unwrap_or(0);
            order.sort_by_key(|&index| age(index));
            let record = |&index: &usize| [&age(index).to_le_bytes()[..], &heap.ids[index]].concat();
            *address = self.append_tree(BT2_TYPE_GRP_CORDER, &Vec::from_iter(order.iter().map(record)))?;
        }
        Ok(())
    }

    /// Writes a tree of sorted records, and returns the address of its header.
    fn append_tree(&mut self, record_type: u8, records: &[Vec<u8>]) -> io::Result<u64> {
        let tree = even_tree(record_type, records, self.sizes.sizeof_addr);
        let addresses: Vec<_> = tree.nodes.iter().map(|_| self.allocate(NODE_BYTES.into())).collect();
        for (node, &address) in addresses.iter().enumerate() {
            self.write(address, &tree.encode_node(&self.sizes, node, &addresses))?;
        }
        self.append(&tree.header(addresses.last().copied().unwrap_or(UNDEF_ADDR)).encode(&self.sizes))
    }
}

fn even_tree(record_type: u8, records: &[Vec<u8>], address_bytes: u8) -> Bt2Tree {
    let record_size = records[0].len() as u16;
    let geometry = |depth| Bt2Geometry::new(NODE_BYTES, record_size, depth, address_bytes);
    let mut depth = 0;
    while geometry(depth).node_info[usize::from(depth)].cum_max_nrec < records.len() as u64 {
        depth += 1;
    }
    let mut tree = Bt2Tree {
        nodes: Vec::new(),
        record_type,
        record_size,
        node_size: NODE_BYTES,
        split_percent: BT2_SPLIT_PERCENT,
        merge_percent: BT2_MERGE_PERCENT,
        geometry: geometry(depth),
    };
    add_node(&mut tree, depth, records);
    tree
}

/// Adds a node with as few children as hold `records`, after those children. One record lies between each two.
fn add_node(tree: &mut Bt2Tree, depth: u16, records: &[Vec<u8>]) {
    let mut own = Vec::new();
    let mut children = Vec::new();
    if depth == 0 {
        own.extend(records);
    } else {
        let child_room = tree.geometry.node_info[usize::from(depth) - 1].cum_max_nrec as usize;
        let count = (records.len() + 1).div_ceil(child_room + 1);
        let start = |child: usize| child * (records.len() + 1) / count;
        for child in 0..count {
            let end = start(child + 1) - 1;
            add_node(tree, depth - 1, &records[start(child)..end]);
            children.push(tree.nodes.len() - 1);
            own.extend(records.get(end));
        }
    }
    tree.nodes.push(Bt2TreeNode {
        depth,
        num_records: own.len() as u16,
        record_data: own.into_iter().flatten().copied().collect(),
        children,
        total_records: records.len() as u64,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_but_the_root_is_as_full_as_libhdf5_takes_it_to_be() {
        let records = vec![vec![0; 11]; 30_000];
        for count in (1..1300).chain([26_449, 26_450, 30_000]) {
            let tree = even_tree(BT2_TYPE_GRP_NAME, &records[..count], 8);
            assert_eq!(tree.nodes.iter().map(|node| usize::from(node.num_records)).sum::<usize>(), count);
            for (index, node) in tree.nodes.iter().enumerate() {
                let most = tree.geometry.node_info[usize::from(node.depth)].max_nrec;
                let least = if index + 1 == tree.nodes.len() { 1 } else { most * u64::from(BT2_MERGE_PERCENT) / 100 };
                assert!((least..=most).contains(&node.num_records.into()), "{count} records");
            }
        }
    }
}
