//! What the names of a folder's files say of how they fit together.
//!
//! A name is a pattern with numbers in it: `img_z3_c1` is `img_z#_c#` with 3 and 1. Patterns that share their numbers,
//! as `dapi_#` and `gfp_#` do, are series. Within one pattern, each number that varies on its own is an axis.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::invalid;
use crate::read::Choice;
use crate::{AxisRole, NamedAxis, OpenOptions};

/// More files than this with a `c` before their only number are slices.
const MAX_CHANNELS: usize = 16;

/// The files of one image.
pub(super) struct Arranged {
    /// In C order over `outer`.
    pub paths: Vec<PathBuf>,
    pub outer: Vec<(NamedAxis, usize)>,
    pub series: Choice,
    /// Whether the files are numbered as `B02` and `B03` are, which on a map are bands.
    pub may_be_bands: bool,
}

struct Name {
    path: PathBuf,
    /// The text around the numbers, with `/`, which no name has, in place of each.
    pattern: String,
    numbers: Vec<u128>,
}

pub(super) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Name {
    fn new(path: PathBuf) -> Self {
        let (stem, mut pattern, mut numbers) = (stem(&path), String::new(), Vec::new());
        for run in stem.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let text = String::from_utf8_lossy(run);
            if run[0].is_ascii_digit() {
                pattern.push('/');
                numbers.push(text.parse().unwrap_or(u128::MAX));
            } else {
                pattern.push_str(&text);
            }
        }
        Self { path, pattern, numbers }
    }

    fn shown_pattern(&self) -> String {
        self.pattern.replace('/', "#")
    }

    fn word_before(&self, index: usize) -> Option<&str> {
        let before = self.pattern.split('/').nth(index)?.trim_end_matches(['_', '-', ' ', '=']);
        before.rsplit(|c: char| !c.is_alphabetic()).next()
    }

    /// The axis that the word before number `index` stands for.
    fn axis(&self, index: usize) -> Option<NamedAxis> {
        Some(NamedAxis::new(match self.word_before(index)? {
            "z" | "slice" | "plane" | "section" => "z",
            "c" | "ch" | "chan" | "channel" | "w" | "band" => "c",
            "t" | "tp" | "time" | "frame" => "t",
            _ => return None,
        }))
    }
}

/// `paths` are in numeric order.
pub(super) fn arrange(paths: Vec<PathBuf>, options: &OpenOptions, notes: &mut Vec<String>) -> io::Result<Arranged> {
    let mut all = series(paths.into_iter().map(Name::new).collect());
    let series = Choice { index: options.series_index(all.len())?, count: all.len() };
    if series.count > 1 {
        let patterns: Vec<_> = all.iter().take(8).map(|names| names[0].shown_pattern()).collect();
        notes.push(format!("the folder's series are the files named {}", patterns.join(", ")));
    }
    let names = all.swap_remove(series.index);
    let has_one_pattern = names.iter().all(|name| name.pattern == names[0].pattern);
    let outer = if has_one_pattern { axes(&names, notes)? } else { None };
    let outer = outer.unwrap_or_else(|| vec![(NamedAxis::new("z"), names.len())]);
    let may_be_bands = has_one_pattern && are_numbered_as_bands(&names);
    Ok(Arranged { paths: names.into_iter().map(|name| name.path).collect(), outer, series, may_be_bands })
}

/// Whether names of one pattern differ only in a number after `b`.
fn are_numbered_as_bands(names: &[Name]) -> bool {
    let first = &names[0];
    let varies = |&index: &usize| names.iter().any(|name| name.numbers[index] != first.numbers[index]);
    let words: Vec<_> = (0..first.numbers.len()).filter(varies).map(|index| first.word_before(index)).collect();
    words == [Some("b")]
}

/// The names of each series, the longest first.
fn series(names: Vec<Name>) -> Vec<Vec<Name>> {
    let patterns = names.iter().map(|name| &name.pattern).collect::<HashSet<_>>().len();
    let numberings = names.iter().map(|name| &name.numbers).collect::<HashSet<_>>().len();
    // Names with random letters in them have about as many patterns as there are files.
    if numberings == names.len() || patterns > names.len() / 2 {
        return vec![names];
    }
    let mut by_pattern = BTreeMap::<_, Vec<_>>::new();
    names.into_iter().for_each(|name| by_pattern.entry(name.pattern.clone()).or_default().push(name));
    let mut all: Vec<_> = by_pattern.into_values().collect();
    all.sort_by_key(|names| std::cmp::Reverse(names.len()));
    all
}

/// The axes that names of one pattern run over, or `None` for a plain stack of slices.
fn axes(names: &[Name], notes: &mut Vec<String>) -> io::Result<Option<Vec<(NamedAxis, usize)>>> {
    let (first, pattern) = (&names[0], names[0].shown_pattern());
    let values = |index: usize| names.iter().map(|name| name.numbers[index]).collect::<BTreeSet<_>>();
    let varying = (0..first.numbers.len()).map(|index| (first.axis(index), values(index)));
    let varying: Vec<_> = varying.filter(|(_, values)| values.len() > 1).collect();
    if let [(axis, values)] = &varying[..] {
        notes.extend(
            gap(values).map(|(a, b)| format!("the files' numbers jump from {a} to {b}; slices may be missing")),
        );
        let is_likely = |axis: &NamedAxis| axis.role() != AxisRole::Channel || names.len() <= MAX_CHANNELS;
        return Ok(axis.clone().filter(is_likely).map(|axis| vec![(axis, names.len())]));
    }
    // A number that never repeats counts the slices, whatever clock or position runs beside it, unless channels do.
    let is_channel = |axis: &Option<NamedAxis>| axis.as_ref().is_some_and(|axis| axis.role() == AxisRole::Channel);
    let has_counter = varying.iter().any(|(_, values)| values.len() == names.len());
    if varying.is_empty() || (has_counter && !varying.iter().any(|(axis, _)| is_channel(axis))) {
        return Ok(None);
    }
    let is_grid = varying.iter().fold(1, |cells: usize, (_, values)| cells.saturating_mul(values.len())) == names.len();
    let is_decimal = varying.len() == 2 && first.pattern.contains("/./");
    if varying.iter().all(|(axis, _)| axis.is_none()) && (is_decimal || !is_grid) {
        notes.push(format!("several numbers vary in the names {pattern}; the files were stacked in their order"));
        return Ok(None);
    }
    // One number without a word before it may be the slice's.
    let named = |(axis, values): &(Option<_>, BTreeSet<_>)| (axis.clone().unwrap_or(NamedAxis::new("z")), values.len());
    let outer: Vec<_> = varying.iter().map(named).collect();
    if is_grid && outer.iter().map(|(axis, _)| axis.name()).collect::<HashSet<_>>().len() == outer.len() {
        return Ok(Some(outer));
    }
    let cause = if is_grid { "they do not say which is the slice" } else { "some of their combinations have no file" };
    Err(invalid(format!(
        "{} numbers vary in the names {pattern}, and {cause}; name the files as in img_t0_z3_c1, or give each stack a \
         folder of its own",
        varying.len()
    )))
}

/// Two neighbours that are further apart than the closest two, in numbers that otherwise rise evenly.
fn gap(values: &BTreeSet<u128>) -> Option<(u128, u128)> {
    let pairs = || values.iter().copied().zip(values.iter().copied().skip(1));
    let step = pairs().map(|(a, b)| b - a).min()?;
    let is_even = 2 * pairs().filter(|(a, b)| b - a == step).count() >= values.len();
    pairs().find(|(a, b)| is_even && b - a > step)
}
