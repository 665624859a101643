//! The links of a group in any of HDF5's formats, and the paths that they make.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io;

use rust_hdf5::format::dense_link::read_dense_links;
use rust_hdf5::format::messages::group_info::GroupInfoMessage;
use rust_hdf5::format::messages::link::{LinkMessage, LinkTarget};
use rust_hdf5::format::messages::link_info::LinkInfoMessage;
use rust_hdf5::format::messages::{MSG_GROUP_INFO, MSG_LINK, MSG_LINK_INFO, MSG_SYMBOL_TABLE};
use rust_hdf5::format::object_header::ObjectHeader;

use super::header::Header;
use super::symbol_table::SymbolTable;
use super::{Structure, damaged};
use crate::error::corrupt;

/// As many as HDF5 follows in one path.
const MAX_SOFT_LINKS: usize = 16;

impl Structure {
    /// The links of the object at `address`, or `None` if it is no group.
    pub(crate) fn links(&self, address: u64) -> io::Result<Option<Vec<LinkMessage>>> {
        let header = Header::read(self, address)?;
        if let Some(info) = self.link_info(&header)? {
            return self.listed_links(&header, &info).map(Some);
        }
        header.bodies(MSG_SYMBOL_TABLE).next().map(|message| SymbolTable::read(self, message)?.links()).transpose()
    }

    pub(crate) fn is_group(&self, address: u64) -> io::Result<bool> {
        let header = Header::read(self, address)?;
        Ok(header.bodies(MSG_LINK_INFO).chain(header.bodies(MSG_SYMBOL_TABLE)).next().is_some())
    }

    /// How many hard links lead to the object at `address`.
    pub(crate) fn link_count(&self, address: u64) -> io::Result<u64> {
        Header::read(self, address)?.link_count()
    }

    /// Calls `visit` with the path and the links of each group, once however many names it has. The root's path is empty.
    pub(crate) fn visit_groups(&self, mut visit: impl FnMut(&str, &[LinkMessage])) -> io::Result<()> {
        let mut seen = HashSet::from([self.root()]);
        let mut pending = vec![(String::new(), self.root())];
        while let Some((path, address)) = pending.pop() {
            let links = self.links(address)?.unwrap_or_default();
            visit(&path, &links);
            for link in links {
                if let LinkTarget::Hard { address } = link.target
                    && self.is_group(address)?
                    && seen.insert(address)
                {
                    pending.push((format!("{path}/{}", link.name), address));
                }
            }
        }
        Ok(())
    }

    /// Adds a group that nothing links to, and returns its address.
    pub(crate) fn append_group(&mut self, links: &[LinkMessage]) -> io::Result<u64> {
        let mut header = ObjectHeader::new();
        header.add_message(MSG_LINK_INFO, 0, LinkInfoMessage::compact().encode(&self.sizes));
        header.add_message(MSG_GROUP_INFO, 0, GroupInfoMessage::default().encode());
        for link in links {
            header.add_message(MSG_LINK, 0, link.encode(&self.sizes));
        }
        self.append(&header.encode().map_err(damaged)?)
    }

    /// Makes `name` in `group` a hard link to `object`. No object's count of links changes, so `object` must already
    /// count this one. What the name led to before is not freed.
    pub(crate) fn set_link(&mut self, group: u64, name: &str, object: u64) -> io::Result<()> {
        let header = Header::read(self, group)?;
        let Some(mut info) = self.link_info(&header)? else {
            let message = header.bodies(MSG_SYMBOL_TABLE).next().ok_or_else(|| corrupt("the object is no group"))?;
            return SymbolTable::read(self, message)?.set_link(self, name, object);
        };
        let mut links = self.listed_links(&header, &info)?;
        links.retain(|link| link.name != name);
        let mut link = LinkMessage::hard(name, object);
        link.creation_order = info.max_creation_order.map(u64::cast_signed);
        links.push(link);

        // A heap and an index of their own hold any number of links, so the header need not grow.
        self.append_links(&links, &mut info)?;
        info.max_creation_order = info.max_creation_order.map(|order| order + 1);
        let body = info.encode(&self.sizes);
        header.rewrite(self, MSG_LINK_INFO, &body, MSG_LINK)
    }

    /// A group of the first format has no such message, but a symbol table.
    fn link_info(&self, header: &Header) -> io::Result<Option<LinkInfoMessage>> {
        let Some(body) = header.bodies(MSG_LINK_INFO).next() else { return Ok(None) };
        Ok(Some(LinkInfoMessage::decode(body, &self.sizes).map_err(damaged)?.0))
    }

    fn listed_links(&self, header: &Header, info: &LinkInfoMessage) -> io::Result<Vec<LinkMessage>> {
        if self.is_defined(info.fractal_heap_address) {
            return read_dense_links(info, &self.sizes, &mut &*self).and_then(|links| links.whole()).map_err(damaged);
        }
        header.bodies(MSG_LINK).map(|body| Ok(LinkMessage::decode(body, &self.sizes).map_err(damaged)?.0)).collect()
    }
}

/// What a part of a path stands for, whichever way it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// The address of a group or a dataset.
    Object(u64),
    /// A soft or external link: the address of its group, and its name.
    Link(u64, String),
}

/// Follows paths through a file. It reads each group once.
pub(crate) struct Trails {
    file: Structure,
    groups: HashMap<u64, HashMap<String, LinkTarget>>,
}

impl Trails {
    pub(crate) fn new(file: Structure) -> Self {
        Self { file, groups: HashMap::new() }
    }

    /// All that `path` passes through or ends at, as far as it leads within this file.
    pub(crate) fn passed(&mut self, path: &str) -> io::Result<Vec<Node>> {
        let mut passed = Vec::new();
        self.follow(self.file.root(), path, &mut passed)?;
        Ok(passed)
    }

    /// What `path` names: the link, unless that is a hard one, and the object, if it is in this file.
    pub(crate) fn named(&mut self, path: &str) -> io::Result<Vec<Node>> {
        let path = path.trim_end_matches('/');
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let Some(parent) = self.follow(self.file.root(), parent, &mut Vec::new())? else { return Ok(Vec::new()) };
        let mut named = Vec::new();
        let object = self.follow(parent, name, &mut named)?;
        named.truncate(1);
        named.extend(object.map(Node::Object));
        Ok(named)
    }

    fn follow(&mut self, mut object: u64, path: &str, passed: &mut Vec<Node>) -> io::Result<Option<u64>> {
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let Some(target) = self.target(object, name)? else { return Ok(None) };
            if let LinkTarget::Hard { address } = target {
                passed.push(Node::Object(address));
                object = address;
                continue;
            }
            passed.push(Node::Link(object, name.to_owned()));
            let LinkTarget::Soft { target } = target else { return Ok(None) };
            if passed.iter().filter(|node| matches!(node, Node::Link(..))).count() > MAX_SOFT_LINKS {
                return Ok(None);
            }
            let start = if target.starts_with('/') { self.file.root() } else { object };
            let Some(reached) = self.follow(start, &target, passed)? else { return Ok(None) };
            object = reached;
        }
        Ok(Some(object))
    }

    fn target(&mut self, group: u64, name: &str) -> io::Result<Option<LinkTarget>> {
        let links = match self.groups.entry(group) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let links = self.file.links(group)?.unwrap_or_default();
                unknown.insert(links.into_iter().map(|link| (link.name, link.target)).collect())
            }
        };
        Ok(links.get(name).cloned())
    }
}
