//! The entry points in the text of a PTX module. The build script uses this file too.

const ENTRY: &str = "\n.visible .entry ";
/// Only the brace that ends a body stands at the start of a line.
const END: &str = "\n}\n";

/// An entry point, from its name to the end of its body, and the shared functions and tables that follow it.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub entry: &'a str,
    pub shared: &'a str,
}

/// The header comes first, after an empty entry.
pub fn parts(ptx: &str) -> Vec<Part<'_>> {
    let mut pieces = ptx.split(ENTRY);
    let header = pieces.next().map(|header| ("", header));
    let pairs = header.into_iter().chain(pieces.filter_map(|piece| piece.split_once(END)));
    pairs.map(|(entry, shared)| Part { entry, shared }).collect()
}

/// The module that has these parts, where an empty entry stands for none.
pub fn join<'a>(parts: impl IntoIterator<Item = Part<'a>>) -> String {
    let mut ptx = String::new();
    for Part { entry, shared } in parts {
        if !entry.is_empty() {
            ptx.extend([ENTRY, entry, END]);
        }
        ptx.extend([shared, "\n"]);
    }
    ptx
}
