//! Reads a folder with one file for each slice of a volume.

mod list;
mod names;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use slic_host::DType;

use super::detect::open_file;
use super::store::checked_bytes;
use super::{Facts, Opened, Region, Store};
use crate::axes::{letters, name_the_unnamed};
use crate::error::{about, invalid};
use crate::grid::{Along, IndexMap};
use crate::{AxisRole, ColourSpace, Fit, Format, Grid, Location, NamedAxis, OpenOptions};

/// The files are opened anew for each read, because a scan has more of them than a process may hold open.
struct Slices {
    /// In C order over the first axes.
    paths: Vec<PathBuf>,
    outer: Vec<usize>,
    /// One slice: its shape, after a length of 1 for each of the first axes.
    block: Vec<usize>,
    dtype: DType,
    options: OpenOptions,
    scratch: u64,
}

pub(crate) fn open(folder: &Path, options: &OpenOptions) -> io::Result<Opened> {
    let (paths, mut notes) = list::list(folder)?;
    if let Some(mut image) = as_one_set(&paths, options) {
        image.facts.notes.extend(notes.into_iter().map(Into::into));
        image.facts.sources.extend(paths);
        return Ok(image);
    }
    let names::Arranged { paths, outer, series, may_be_bands } = names::arrange(paths, options, &mut notes)?;
    let options = OpenOptions { series: None, as_slice: true, ..options.clone() };
    let first = about(&paths[0], || open_slice(&paths[0], &options))?;
    let (mut axes, outer): (Vec<_>, Vec<_>) = outer.into_iter().unzip();
    if may_be_bands && first.shape.len() == 2 && is_on_map(&first.grid()) {
        axes[0] = NamedAxis::new("c");
    }
    let has_channel_files = axes.iter().any(|axis| axis.role() == AxisRole::Channel);
    if has_channel_files && first.shape.len() > 2 {
        return Err(invalid("the names count channels, but each file has channels of its own"));
    }
    let (shape, dtype) = ([&outer[..], &first.shape].concat(), first.dtype);
    checked_bytes(&shape, dtype.size())?;

    let block = [&vec![1; outer.len()][..], &first.shape].concat();
    let mut slices = Slices { paths: paths.clone(), outer, block, dtype, options, scratch: 0 };
    let first_grid = first.grid().without_channels();
    let memory = |slice: Opened| {
        require_one_map(&slice.grid().without_channels(), &first_grid)?;
        Ok(slice.worker_bytes() + slice.store.resident())
    };
    let needs: Vec<_> = (0..paths.len()).into_par_iter().map(|index| slices.with(index, memory)).collect();
    slices.scratch = needs.into_iter().try_fold(0, |most, need| need.map(|need| need.max(most)))?;

    axes.extend(first.axes);
    if first.shape.len() == 2 {
        name_the_unnamed(&mut axes);
    }
    let notes = notes.into_iter().map(Into::into).chain(first.facts.notes).collect();
    let colour = if has_channel_files { Some(ColourSpace::Separate) } else { first.facts.colour };
    // A map's coordinates hold for every slice, but a scanner's or a cell's are those of the first alone.
    let stacked: IndexMap = (shape.len() - first.shape.len()..shape.len()).map(Along::same).collect();
    let placement = first.facts.placement.filter(|placement| placement.map().is_some());
    let placement = placement.map(|placement| placement.mapped(&stacked, shape.len()));
    // Files that are each a whole channel name it.
    let are_channels = has_channel_files && slices.outer.len() == 1;
    let stem = |path: &PathBuf| Location::parse(path).stem().display().to_string();
    let file_names = are_channels.then(|| paths.iter().map(stem).collect());
    let mut facts =
        Facts { colour, placement, whole: None, series, sources: paths, attributes: Vec::new(), notes, ..first.facts };
    if let Some(names) = file_names {
        facts.channel_names = names;
    }
    Ok(Opened { axes, facts, ..Opened::new(Format::Slices, shape, dtype, Box::new(slices)) })
}

fn is_on_map(grid: &Grid) -> bool {
    grid.placement().is_some_and(|placement| placement.map().is_some())
}

/// Tiles of a mosaic are no stack.
fn require_one_map(slice: &Grid, first: &Grid) -> io::Result<()> {
    if is_on_map(slice) && is_on_map(first) && slice.fit(first) != Fit::Same {
        return Err(invalid("it lies elsewhere on the map than the folder's first file, so the files are no stack"));
    }
    Ok(())
}

/// The image that the first file describes, if it spans all the files, as an OME-TIFF may.
fn as_one_set(paths: &[PathBuf], options: &OpenOptions) -> Option<Opened> {
    let image = open_file(&paths[0], None, options).ok()?;
    let sources: HashSet<_> = image.facts.sources.iter().collect();
    let spans_all = paths[1..].iter().all(|path| sources.contains(path));
    (!sources.is_empty() && (spans_all || image.facts.series.count > 1)).then_some(image)
}

/// Opens a file that holds a plane, perhaps with channels or as a volume of depth 1.
fn open_slice(path: &Path, options: &OpenOptions) -> io::Result<Opened> {
    let mut slice = open_file(path, None, options)?;
    if slice.shape.len() == 3 && slice.shape[0] == 1 && slice.channel_axis().is_none() {
        slice.hide(0);
    }
    let extra = slice.shape.iter().filter(|&&len| len > 1).count() > 2;
    let is_flat = slice.axes.len() == 2 || matches!(letters(&slice.axes).as_str(), "YXC" | "CYX" | "QQQ");
    if slice.shape.len() < 2 || (extra && !is_flat) {
        return Err(invalid(format!("a slice must be 2D, but this has the shape {:?}", slice.shape)));
    }
    Ok(slice)
}

impl Slices {
    /// Opens a slice, checks that it is like the first, and names its file in any error.
    fn with<T>(&self, index: usize, work: impl FnOnce(Opened) -> io::Result<T>) -> io::Result<T> {
        let path = &self.paths[index];
        Ok(about(path, || {
            let slice = open_slice(path, &self.options)?;
            let (shape, dtype) = (&self.block[self.outer.len()..], self.dtype);
            if slice.shape != shape || slice.dtype != dtype {
                let first = self.paths[0].file_name().unwrap_or_default().display();
                let this = format!("{:?} of {}", slice.shape, slice.dtype);
                return Err(invalid(format!(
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
        self.with(super::store::flat_index(region, &self.outer), |slice| slice.read_all(out, 1))
    }

    fn scratch(&self) -> u64 {
        self.scratch
    }

    fn resident(&self) -> u64 {
        self.paths.iter().map(|path| 2 * (path.capacity() + size_of::<PathBuf>()) as u64).sum()
    }
}
