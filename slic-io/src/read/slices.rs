//! Reads a folder with one file for each slice of a volume.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;
use slic_host::DType;

use super::detect::open_file;
use super::store::checked_bytes;
use super::{Opened, Region, Store};
use crate::Format;
use crate::error::{about, corrupt, invalid};

/// The formats of slices. Of those that a folder has equally many files of, the last here is taken.
const FORMATS: [Format; 5] = [Format::Jpeg, Format::Png, Format::Npy, Format::Mrc, Format::Tiff];

/// The files are opened anew for each read, because a scan has more of them than a process may hold open.
struct Slices {
    paths: Vec<PathBuf>,
    /// One slice: its shape, after an axis of length 1.
    block: Vec<usize>,
    dtype: DType,
    scratch: u64,
}

pub(crate) fn open(folder: &Path) -> io::Result<Opened> {
    let paths = list(folder)?;
    let first = paths.first().ok_or_else(|| invalid("the folder holds no TIFF, MRC, NPY, PNG or JPEG slices"))?;
    let first = about(first, || {
        let slice = open_file(first, None)?;
        let extra = slice.shape.iter().filter(|&&len| len > 1).count() > 2;
        let is_flat = slice.axes.len() == 2 || matches!(slice.axes.as_str(), "YXC" | "CYX" | "QQQ");
        if slice.shape.len() < 2 || (extra && !is_flat) {
            return Err(invalid(format!("a slice must be 2D, but this has the shape {:?}", slice.shape)));
        }
        Ok(slice)
    })?;
    let (block, dtype) = ([&[1], plane(&first)].concat(), first.dtype);
    let shape = [&[paths.len()], plane(&first)].concat();
    checked_bytes(&shape, dtype.size())?;

    let mut slices = Slices { paths: paths.clone(), block, dtype, scratch: 0 };
    let memory = |slice: Opened| slice.worker_bytes() + slice.store.resident();
    let needs: Vec<_> = (0..paths.len()).into_par_iter().map(|index| slices.with(index, |s| Ok(memory(s)))).collect();
    slices.scratch = needs.into_iter().try_fold(0, |most, need| need.map(|need| need.max(most)))?;

    let axes = if shape.len() == 3 { "ZYX".into() } else { format!("Z{}", first.axes) };
    let image = Opened::new(Format::Slices, shape, dtype, Box::new(slices));
    Ok(Opened { sources: paths, alpha_dropped: first.alpha_dropped, ..image }.with_axes(&axes, None))
}

/// The shape of a slice, which may be stored as a volume of depth 1.
fn plane(slice: &Opened) -> &[usize] {
    match slice.shape.as_slice() {
        [1, plane @ ..] if plane.len() == 2 && !slice.axes.contains('C') => plane,
        shape => shape,
    }
}

/// The slices in order: the files of the commonest format, less hidden ones, and less those with no number in their
/// name if others have one.
fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let is_of = |path: &Path, format| Format::from_extension(path) == Some(format);
    // A link that leads nowhere stays, so that a lost slice is an error.
    let is_file = |path: &Path| path.is_file() || !path.exists();
    paths.retain(|path| FORMATS.iter().any(|&f| is_of(path, f)) && !stem(path).starts_with('.') && is_file(path));
    let is_numbered = |path: &PathBuf| stem(path).contains(|c: char| c.is_ascii_digit());
    if paths.iter().any(is_numbered) {
        paths.retain(is_numbered);
    }
    let commonest = FORMATS.into_iter().max_by_key(|&format| paths.iter().filter(|path| is_of(path, format)).count());
    paths.retain(|path| Format::from_extension(path) == commonest);
    paths.sort_by_cached_key(|path| (numeric_key(&stem(path)), path.clone()));
    Ok(paths)
}

/// Orders names by their text, and by the value of each run of digits.
fn numeric_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| {
        if !run[0].is_ascii_digit() {
            return (usize::MAX, run.to_vec());
        }
        let digits: Vec<_> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
        (digits.len(), digits)
    };
    runs.map(key).collect()
}

impl Slices {
    /// Opens a slice, checks that it is like the first, and names its file in any error.
    fn with<T>(&self, index: usize, work: impl FnOnce(Opened) -> io::Result<T>) -> io::Result<T> {
        let path = &self.paths[index];
        Ok(about(path, || {
            let slice = open_file(path, None)?;
            if plane(&slice) != &self.block[1..] || slice.dtype != self.dtype {
                let first = self.paths[0].file_name().unwrap_or_default().display();
                let (shape, dtype) = (&self.block[1..], self.dtype);
                let this = format!("{:?} of {}", slice.shape, slice.dtype);
                return Err(corrupt(format!(
                    "slices differ in size or type: this is {this}, {first} is {shape:?} of {dtype}"
                )));
            }
            work(slice)
        })?)
    }
}

impl Store for Slices {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        self.with(region[0].start, |slice| slice.read_all(out, 1))
    }

    fn scratch(&self) -> u64 {
        self.scratch
    }

    fn resident(&self) -> u64 {
        self.paths.iter().map(|path| 2 * (path.capacity() + size_of::<PathBuf>()) as u64).sum()
    }
}
