//! The host's memory as an engine sees and takes it, for those who write a source or a sink.

use crate::runtime::host;
use crate::{Element, Error, ErrorKind, Result};

/// The bytes that this process could still take, if the system says. On Linux that respects its control groups, by
/// which SLURM, Docker and systemd set limits, and `ulimit`.
pub fn available() -> Option<u64> {
    host::available()
}

/// Zeros that take no memory until they are written, and then huge pages if there are many.
///
/// # Errors
/// If the memory cannot hold them.
pub fn zeroed<A: Element>(len: usize) -> Result<Vec<A>> {
    host::zeroed_vec(len)
}

/// The bytes of a size such as `192MiB`. `KiB` and a bare `K` are powers of 1024, and `kB` is a power of 1000.
///
/// # Errors
/// If the text is no size of at least one byte.
pub fn parse_size(text: &str) -> Result<u64> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let bytes = number.trim().parse::<f64>().ok().zip(bytes_in(&text[number.len()..]));
    match bytes.map(|(number, unit)| number * unit) {
        Some(bytes) if bytes >= 1.0 => Ok(bytes as u64),
        _ => Err(Error::new(ErrorKind::InvalidOption, "expected a size such as 192MiB or 8GiB")),
    }
}

/// The bytes of a unit, which is in lower case.
fn bytes_in(unit: &str) -> Option<f64> {
    if matches!(unit, "" | "b") {
        return Some(1.0);
    }
    let (prefix, rest) = unit.split_at(1);
    let power = "kmgt".find(prefix)? as i32 + 1;
    match rest {
        "" | "ib" => Some(1024f64.powi(power)),
        "b" => Some(1000f64.powi(power)),
        _ => None,
    }
}
