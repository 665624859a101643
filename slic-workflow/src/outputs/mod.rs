//! Which files results go to, and that none of them is an input.

mod folders;

use std::path::{Path, PathBuf};

use slic_host::{Remedy, message};
use slic_io::{Claims, Clash, Format, Location, Watch};

pub(crate) use self::folders::{Destination, check_distinct_stems, companion, names_a_folder};
use crate::error::{Error, Result};
use crate::image::ImageFile;

/// The extensions that a picture can be written with.
pub(crate) const PICTURE_FORMATS: [&str; 2] = ["png", "tif"];

/// The extensions that labels can be written with.
pub(crate) fn label_formats() -> Vec<&'static str> {
    Format::label_endings().collect()
}

/// Whether an output is of the format that `extension` stands for.
pub(crate) fn has_format(output: &Path, extension: &str) -> bool {
    Location::parse(output).format() == Location::new(Path::new("name").with_extension(extension), None).format()
}

/// Checks that the output of an `option` has one of these formats. `or_else` names what else it may be.
pub(crate) fn check_format(option: &'static str, path: &Path, allowed: &[&str], or_else: &str) -> Result<()> {
    if allowed.iter().any(|extension| has_format(path, extension)) {
        return Ok(());
    }
    let takes = format!(" takes a name that ends in .{}{or_else}", allowed.join(", ."));
    Err(Error::option(message!(format!("{}: ", path.display()), Remedy::option(option), takes)))
}

/// The name of one of several results: `suffix` comes before the ending of a file of labels, or after a dataset's name.
pub(crate) fn with_suffix(labels: &Path, suffix: &str) -> PathBuf {
    let location = Location::parse(labels);
    if let Some(dataset) = location.dataset() {
        return Location::new(location.file(), Some(&format!("{}{suffix}", dataset.trim_end_matches('/')))).to_path();
    }
    let name = labels.file_name().unwrap_or_default().to_string_lossy();
    let lower_case = name.to_ascii_lowercase();
    let stems = Format::label_endings().filter_map(|ending| lower_case.strip_suffix(ending)?.strip_suffix('.'));
    let stem_len = stems.map(str::len).min().or(name.rfind('.')).unwrap_or(name.len());
    let (stem, ending) = name.split_at(stem_len);
    labels.with_file_name(format!("{stem}{suffix}{ending}"))
}

/// Checks that a request has named a file that it needs.
pub(crate) fn require(option: &'static str, path: &Path) -> Result<()> {
    if path.as_os_str().is_empty() {
        return Err(Error::option(message!(Remedy::option(option), " must name a file")));
    }
    Ok(())
}

/// Fails if an output would replace an input that has been claimed, or another output.
pub(crate) fn claim(claims: &mut Claims, output: &Path) -> Result<()> {
    let cause = match claims.write(output) {
        Ok(()) => return Ok(()),
        Err(Clash::Input(input)) => format!("this would overwrite an input, {}", input.display()),
        Err(Clash::Output(other)) => format!("two results would both be written to {}", other.display()),
    };
    Err(Error::option(format!("{}: {cause}; choose another output", output.display())))
}

/// Checks that no output of a job would replace one of its inputs or another output, and starts to watch the inputs.
/// Call it before any samples are read.
pub(crate) fn guard<'a>(
    inputs: impl IntoIterator<Item = &'a ImageFile>,
    table: Option<&Path>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<Watch> {
    let mut claims = Claims::new();
    let mut watch = Watch::new();
    for input in inputs {
        claims.read(&input.image);
        watch.image(&input.image);
    }
    if let Some(table) = table {
        claims.read_path(table);
        watch.file(table);
    }
    outputs.into_iter().try_for_each(|output| claim(&mut claims, output))?;
    Ok(watch)
}

/// The outcome of work on watched inputs, unless they have changed. A file that is being rewritten often seems damaged,
/// which is then not the cause.
pub(crate) fn unless_changed<T>(watch: &Watch, outcome: Result<T>) -> Result<T> {
    watch.check()?;
    outcome
}
