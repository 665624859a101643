//! The NeXus groups that give coordinates to a dataset that is being replaced.

use std::io;

use rust_hdf5::H5File;
use rust_hdf5::format::messages::link::{LinkMessage, LinkTarget};

use super::examine::Earlier;
use super::full_name;
use crate::hdf5_structure::Structure;
use crate::write::commit::member::Member;
use crate::write::commit::refusal;

/// The group `/entry`, as this crate writes it to a `.nxs`. Its group `data` is made anew with the dataset.
pub(super) struct OurEntry {
    pub address: u64,
    /// Whether nothing has been added to it.
    pub is_untouched: bool,
}

/// Finds our entry if its signal is the dataset `name`. Fails if making its `data` anew would lose something.
pub(super) fn our_entry(
    contents: &H5File,
    structure: &Structure,
    root_links: &[LinkMessage],
    name: &str,
) -> io::Result<Option<OurEntry>> {
    let Some(address) = hard_link(root_links, "entry") else { return Ok(None) };
    let root = contents.root_group();
    let text = |group: &str, key: &str| root.group(group).and_then(|group| group.attr_string(key)).unwrap_or_default();
    if text("entry", "created_by") != "slic" || text("entry/data", "signal") != name {
        return Ok(None);
    }
    let entry_links = structure.links(address)?.unwrap_or_default();
    let Some(data) = hard_link(&entry_links, "data") else { return Ok(None) };

    let attributes = |group: &str| root.group(group).and_then(|group| group.attr_names()).unwrap_or_default();
    let axes = root.group("entry/data").and_then(|data| data.attr("axes")?.read_strings()).unwrap_or_default();
    let is_our_link = |found: &String| found == name || axes.contains(found);
    let is_our_key = |key: &String| ["NX_class", "signal", "axes"].contains(&key.as_str()) || key.ends_with("_indices");
    let mut links = structure.links(data)?.unwrap_or_default().into_iter().map(|link| link.name);
    let added = links
        .find(|link| !is_our_link(link))
        .or_else(|| attributes("entry/data").into_iter().find(|key| !is_our_key(key)));
    if let Some(added) = added {
        return Err(refusal(format!(
            "/entry/data describes the earlier /{name}, and `{added}` has been added to it; move that, or name another \
             dataset after a colon"
        )));
    }
    let has_our_keys =
        attributes("entry").iter().all(|key| ["NX_class", "default", "created_by"].contains(&key.as_str()));
    Ok(Some(OurEntry { address, is_untouched: entry_links.len() == 1 && has_our_keys }))
}

pub(super) fn hard_link(links: &[LinkMessage], name: &str) -> Option<u64> {
    match links.iter().find(|link| link.name == name)?.target {
        LinkTarget::Hard { address } => Some(address),
        _ => None,
    }
}

/// Fails if another program's group has the replaced dataset for its signal, with coordinates for another shape.
pub(super) fn check_coordinates(contents: &H5File, earlier: &Earlier, member: &Member) -> io::Result<()> {
    let name = full_name(member);
    let Ok(shape) = contents.dataset(&name).and_then(|dataset| dataset.shape()) else { return Ok(()) };
    if shape.iter().copied().eq(member.layout.shape.iter().map(|&len| len as u64)) {
        return Ok(());
    }
    // Each group that lists the dataset, and the name under which it does.
    let path = format!("/{name}");
    let mut listings = Vec::from_iter(path.rsplit_once('/').map(|(group, link)| (group.to_owned(), link.to_owned())));
    earlier.structure.visit_groups(|group, links| {
        for link in links {
            if matches!(&link.target, LinkTarget::Soft { target } if *target == path || format!("{group}/{target}") == path) {
                listings.push((group.to_owned(), link.name.clone()));
            }
        }
    })?;
    for (group, link) in listings {
        let is_made_anew = earlier.entry.is_some() && group == "/entry/data";
        let Ok(found) = contents.root_group().group(&format!("{group}/")) else { continue };
        if !is_made_anew && found.attr_string("signal").is_ok_and(|signal| signal == link) && found.attr("axes").is_ok()
        {
            return Err(refusal(format!(
                "the NeXus group {group}/ has coordinates for {path}, which would not fit its new shape; name another \
                 dataset after a colon"
            )));
        }
    }
    Ok(())
}
