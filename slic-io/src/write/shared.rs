//! Zarr labels that many processes write at once. One of them makes the hidden folder and, in the end, the metadata.
//! Any that sees that folder may write whole chunks, in any order and any number of times.
//!
//! It serves the Python package's workers, and is no stable interface.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use ndarray::{ArrayViewD, Dimension, IxDyn, Slice};
use serde_json::Value;
use slic_host::DType;

use super::commit::{Staged, mark};
use super::label_type::LabelType;
use super::ome_zarr::Pyramid;
use super::syncer::Syncer;
use super::zarr::{self, CHUNK_BYTES};
use super::{Commit, Layout, WriteOptions, levels};
use crate::error::{Result, about, invalid};
use crate::{Format, Location};

/// The folder, in each array's, where a chunk lies until it is whole.
const UNFINISHED: &str = ".unfinished";
const SYNCING_THREADS: usize = 4;

/// The output, under a temporary name. Dropping it removes it.
#[derive(Debug)]
pub struct SharedLabels {
    path: PathBuf,
    shape: Vec<usize>,
    staged: Staged,
    levels: Vec<SharedLevel>,
}

/// A level of the output's pyramid, or its only array.
#[derive(Clone, Debug)]
pub struct SharedLevel {
    /// Where it goes.
    pub array: SharedArray,
    /// For each of the array's axes, that of the labels. One that has none has the length 1.
    pub axes: Vec<Option<usize>>,
    /// For each of the array's axes, the labels' indices that it takes, in rising order.
    pub picks: Vec<Vec<usize>>,
}

/// All that a process needs to write chunks.
#[derive(Clone, Debug)]
pub struct SharedArray {
    /// The name that errors give.
    pub output: PathBuf,
    /// An absolute path.
    pub folder: PathBuf,
    /// The array's shape.
    pub shape: Vec<usize>,
    /// A chunk's shape.
    pub chunk: Vec<usize>,
    /// The type that is stored.
    pub dtype: DType,
    /// Whether `u32::MAX` stands for -1.
    pub is_signed: bool,
}

/// The arrays of an output, and the metadata of any group that holds them.
struct Contents {
    layout: Layout,
    pyramid: Option<Pyramid>,
}

impl Contents {
    fn of(options: &WriteOptions, path: &Path, shape: &[usize]) -> io::Result<Self> {
        let location = Location::parse(path);
        if Format::from_extension(location.file()) != Some(Format::Zarr) {
            return Err(invalid("only Zarr is written by several processes; name a .ome.zarr or a .zarr"));
        }
        let (_, mut layout, _) = options.label_layout(path, shape)?;
        mark(&mut layout);
        Ok(Self { pyramid: Pyramid::of(&location, &layout)?, layout })
    }

    fn levels(&self, output: &Path, folder: &Path, block: &[usize], is_signed: bool) -> Vec<SharedLevel> {
        let Self { layout, pyramid } = self;
        let level = |folder: PathBuf, axes: Vec<Option<usize>>, picks: Vec<Vec<usize>>| {
            let shape: Vec<_> = picks.iter().map(Vec::len).collect();
            let most = axes.iter().zip(&shape).map(|(own, &len)| own.map_or(1, |own| block[own].min(len)));
            let chunk = chunk_within(most, layout.dtype);
            let array = SharedArray { output: output.to_owned(), folder, shape, chunk, dtype: layout.dtype, is_signed };
            SharedLevel { array, axes, picks }
        };
        let Some(pyramid) = pyramid else {
            let picks = layout.shape.iter().map(|&len| (0..len).collect()).collect();
            return vec![level(folder.to_owned(), (0..layout.shape.len()).map(Some).collect(), picks)];
        };
        let axes: Vec<_> = pyramid.axes.iter().map(|&(_, own)| own).collect();
        let mut found = Vec::new();
        for (depth, of) in pyramid.levels.iter().enumerate() {
            let along = |own: usize| levels::picks(layout.shape[own], of.shape[own], of.alongs[own]);
            let picks = axes.iter().map(|own| own.map_or(vec![0], along)).collect();
            found.push(level(folder.join(depth.to_string()), axes.clone(), picks));
        }
        found
    }

    fn array_metadata(&self, depth: usize, chunk: &[usize]) -> io::Result<Value> {
        match &self.pyramid {
            Some(pyramid) => zarr::metadata(&pyramid.layout_of(depth, &self.layout), chunk),
            None => zarr::metadata(&self.layout, chunk),
        }
    }
}

/// A chunk near a cube. Its sides are powers of two, so that blocks of the usual sizes hold whole chunks at many levels.
fn chunk_within(most: impl Iterator<Item = usize>, dtype: DType) -> Vec<usize> {
    let mut chunk: Vec<usize> = most.map(|len| 1 << len.max(1).ilog2()).collect();
    while chunk.iter().product::<usize>() * dtype.size() > CHUNK_BYTES {
        *chunk.iter_mut().rev().max_by_key(|len| **len).expect("an image has axes") /= 2;
    }
    chunk
}

impl SharedLabels {
    /// Starts labels of `shape`, which are being made in blocks of about the shape `block`.
    ///
    /// # Errors
    /// As for [`WriteOptions::create_labels`], or if the path is not of Zarr.
    pub fn create(options: &WriteOptions, path: &Path, shape: &[usize], block: &[usize]) -> Result<Self> {
        about(path, || {
            let contents = Contents::of(options, path, shape)?;
            if block.len() != contents.layout.shape.len() {
                return Err(invalid(format!("blocks of {block:?} do not suit the shape {shape:?}")));
            }
            let staged = Staged::array(&Location::parse(path), Format::Zarr, &contents.layout, options.overwrite)?;
            let levels = contents.levels(path, &path::absolute(staged.path())?, block, options.signed);
            for level in &levels {
                fs::create_dir_all(level.array.folder.join(UNFINISHED))?;
            }
            Ok(Self { path: path.to_owned(), shape: shape.to_vec(), staged, levels })
        })
    }

    /// The finest comes first.
    pub fn levels(&self) -> &[SharedLevel] {
        &self.levels
    }

    /// Completes the output. The `options` are those that it began with, but may now say that no label is -1.
    ///
    /// # Errors
    /// If a chunk is lacking, or the metadata cannot be written.
    pub fn finish_with(self, options: &WriteOptions, commit: &mut Commit) -> Result<()> {
        let Self { path, shape, staged, levels } = self;
        about(&path, || {
            let contents = Contents::of(options, &path, &shape)?;
            for (depth, SharedLevel { array, .. }) in levels.iter().enumerate() {
                fs::remove_dir_all(array.folder.join(UNFINISHED))?;
                array.check_is_whole()?;
                zarr::write_metadata(&array.folder, &contents.array_metadata(depth, &array.chunk)?)?;
            }
            if let Some(pyramid) = &contents.pyramid {
                zarr::write_metadata(staged.path(), &pyramid.metadata(&contents.layout))?;
            }
            commit.add(&path, staged)
        })
    }
}

impl SharedArray {
    /// The positions of the chunks in a box of this shape, from the box's first.
    fn positions(&self, shape: &[usize]) -> impl Iterator<Item = IxDyn> + use<> {
        let counts: Vec<_> = shape.iter().zip(&self.chunk).map(|(len, &side)| len.div_ceil(side)).collect();
        ndarray::indices(counts).into_iter()
    }

    fn check_is_whole(&self) -> io::Result<()> {
        for position in self.positions(&self.shape) {
            let file = position.slice().iter().fold(self.folder.join("c"), |path, index| path.join(index.to_string()));
            if !file.is_file() {
                return Err(io::Error::other(format!("no process has written the chunk {:?}", position.slice())));
            }
        }
        Ok(())
    }

    fn holds_whole_chunks(&self, start: &[usize], shape: &[usize]) -> bool {
        let is_edge = |axis: usize, at: usize| at.is_multiple_of(self.chunk[axis]) || at == self.shape[axis];
        let suits = |axis: usize| {
            let end = start[axis] + shape[axis];
            end <= self.shape[axis] && is_edge(axis, start[axis]) && is_edge(axis, end)
        };
        [start.len(), shape.len()] == [self.shape.len(); 2] && (0..self.shape.len()).all(suits)
    }

    /// Writes and syncs the box of labels that begins at `start`, on this thread.
    ///
    /// # Errors
    /// If the box is not of whole chunks, a label does not fit the type, or the folder cannot be written.
    pub fn write(&self, start: &[usize], labels: ArrayViewD<'_, u32>) -> Result<()> {
        about(&self.output, || {
            if !self.holds_whole_chunks(start, labels.shape()) {
                return Err(invalid(format!("{:?} from {start:?} is no box of whole chunks", labels.shape())));
            }
            if !self.folder.join(UNFINISHED).is_dir() {
                return Err(io::Error::other(
                    "a worker cannot see it, or the job has ended; all must share its file system",
                ));
            }
            let label_type = LabelType::new(self.dtype, self.is_signed, Some(Format::Zarr))?;
            let mut syncer = Syncer::start(SYNCING_THREADS)?;
            let mut folders = BTreeSet::new();
            for position in self.positions(labels.shape()) {
                let samples = label_type.convert(&self.padded_chunk(&labels, position.slice()))?;
                let whole = |axis: usize| (start[axis] / self.chunk[axis] + position[axis]) as u64;
                let file = zarr::chunk_file(&self.folder, (0..start.len()).map(whole))?;
                self.store(&file, &samples)?;
                folders.extend(file.ancestors().skip(1).take_while(|path| *path != self.folder).map(Path::to_owned));
                syncer.push(file)?;
            }
            folders.into_iter().try_for_each(|folder| syncer.push(folder))?;
            syncer.finish()
        })
    }

    /// The chunk at this position in a box, with zeros beyond the array's edge.
    fn padded_chunk(&self, labels: &ArrayViewD<'_, u32>, position: &[usize]) -> Vec<u32> {
        let part = labels.slice_each_axis(|along| {
            let side = self.chunk[along.axis.0];
            let first = position[along.axis.0] * side;
            Slice::from(first..along.len.min(first + side))
        });
        let mut chunk = ndarray::ArrayD::zeros(&self.chunk[..]);
        chunk.slice_each_axis_mut(|along| Slice::from(..part.len_of(along.axis))).assign(&part);
        chunk.into_raw_vec_and_offset().0
    }

    /// A chunk takes its name when it is whole, since a worker that was given up for lost may be writing it too.
    fn store(&self, file: &Path, samples: &[u8]) -> io::Result<()> {
        let create = |path: &Path| fs::File::create_new(path);
        let mut unfinished = tempfile::Builder::new().make_in(self.folder.join(UNFINISHED), create)?;
        unfinished.write_all(&zarr::compressed(samples))?;
        unfinished.persist(file)?;
        Ok(())
    }
}
