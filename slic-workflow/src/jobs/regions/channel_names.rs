//! What the columns of each channel end in.

use std::collections::HashSet;

/// The ends of the columns' names for `count` channels, which a file calls by these `names`.
///
/// A channel with no name has its number, and one whose name is taken has its number after that.
///
/// ```
/// let names = ["DAPI", "", "dapi", "CD8\t+"].map(String::from);
/// assert_eq!(slic_workflow::channel_suffixes(&names, 4), ["DAPI", "1", "dapi-2", "CD8 +"]);
/// ```
pub fn channel_suffixes(names: &[String], count: usize) -> Vec<String> {
    let mut taken = HashSet::new();
    let suffix = |index: usize| {
        let name = names.get(index).map_or("", String::as_str);
        // Spreadsheets split a header at these, even within quotes.
        let name = name.replace(|c: char| c.is_control() || c == ';', " ");
        let mut suffix = if name.trim().is_empty() { index.to_string() } else { name.trim().to_owned() };
        // GDAL and databases take names that differ in case for one.
        while !taken.insert(suffix.to_lowercase()) {
            suffix = format!("{suffix}-{index}");
        }
        suffix
    };
    (0..count).map(suffix).collect()
}
