//! What a reader makes of a header.

use std::io;
use std::path::PathBuf;

use ndarray::{ArrayViewMutD, Axis};
use slic_host::DType;

use super::gather::{gather, permuted, view};
use super::store::{Region, Store, whole};
use crate::axes::{lettered, set_voxel_size};
use crate::{Format, NamedAxis, VoxelSize};

/// An image as its user sees it, and the store behind it.
pub(crate) struct Opened {
    pub format: Format,
    /// The shape that the user sees. The channel axis is shorter than the store's where alpha is dropped.
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub axes: String,
    pub named_axes: Vec<NamedAxis>,
    pub voxel_size: Option<VoxelSize>,
    /// Text that the file records with the image, by key.
    pub attributes: Vec<(String, String)>,
    pub alpha_dropped: bool,
    pub dataset: Option<String>,
    pub sources: Vec<PathBuf>,
    pub store: Box<dyn Store>,
    /// For each axis of the store, the axis of `shape` that it is, or `None` if it is hidden and read at index 0.
    pub order: Vec<Option<usize>>,
}

impl Opened {
    /// A bare array in C order. `shape` has passed `checked_bytes`.
    pub(crate) fn new(format: Format, shape: Vec<usize>, dtype: DType, store: Box<dyn Store>) -> Self {
        Self {
            format,
            dtype,
            axes: "Q".repeat(shape.len()),
            named_axes: vec![NamedAxis::default(); shape.len()],
            voxel_size: None,
            attributes: Vec::new(),
            alpha_dropped: false,
            dataset: None,
            sources: Vec::new(),
            store,
            order: (0..shape.len()).map(Some).collect(),
            shape,
        }
    }

    /// A picture whose store has the axes Y, X and samples, of which the first `colours` are kept.
    pub(crate) fn picture(format: Format, colours: usize, dtype: DType, store: impl Store + 'static) -> Self {
        let [height, width, samples] = store.block().try_into().expect("a picture is one block with three axes");
        let image = Self::new(format, vec![height, width, colours], dtype, Box::new(store));
        Self { alpha_dropped: colours < samples, ..image }.with_axes("YXC", None)
    }

    /// Takes axis letters and a voxel size from a file's metadata, each only if it suits the shape. Then hides time and
    /// channel axes of length 1.
    pub(crate) fn with_axes(mut self, axes: &str, voxel_size: Option<VoxelSize>) -> Self {
        if axes.len() == self.shape.len() && axes.matches('C').count() <= 1 {
            self.axes = axes.into();
        }
        for axis in (0..self.shape.len()).rev() {
            if self.shape[axis] == 1 && self.shape.len() > 2 && matches!(&self.axes[axis..=axis], "T" | "C") {
                self.shape.remove(axis);
                self.axes.remove(axis);
                for shown in &mut self.order {
                    *shown = shown.filter(|&shown| shown != axis).map(|shown| shown - usize::from(shown > axis));
                }
            }
        }
        let spatial = self.axes.chars().filter(|&letter| letter != 'C').count();
        self.named_axes = lettered(&self.axes);
        voxel_size.iter().for_each(|size| _ = set_voxel_size(&mut self.named_axes, size));
        self.voxel_size = voxel_size.filter(|size| size.lengths().len() == spatial);
        self
    }

    pub(crate) fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }

    /// The bytes at one index along `axis`.
    pub(crate) fn plane_bytes(&self, axis: usize) -> usize {
        self.bytes() / self.shape[axis]
    }

    /// The bytes of one decoded block.
    pub(crate) fn block_bytes(&self) -> u64 {
        (self.store.block().iter().product::<usize>() * self.dtype.size()) as u64
    }

    /// The most bytes that one worker uses.
    pub(crate) fn worker_bytes(&self) -> u64 {
        self.block_bytes() + self.store.scratch()
    }

    /// See [`Store::grain`]; `axis` is one of `shape`.
    pub(crate) fn grain(&self, axis: usize) -> usize {
        self.order.iter().position(|&shown| shown == Some(axis)).map_or(1, |stored| self.store.grain(stored))
    }

    pub(crate) fn read_all(&self, out: &mut [u8], workers: usize) -> io::Result<()> {
        self.read(&whole(&self.shape), view(out, &self.shape, self.dtype.size()), workers)
    }

    /// Fills `out`, a [`view`], with a box of the image. Each `bool` becomes
    /// 0 or 1, whatever byte the file has.
    pub(crate) fn read(&self, shown: &Region, mut out: ArrayViewMutD<'_, u8>, workers: usize) -> io::Result<()> {
        let region = self.order.iter().map(|axis| axis.map_or(0..1, |axis| shown[axis].clone())).collect();
        let mut stored = permuted(out.view_mut(), &self.order.iter().flatten().copied().collect::<Vec<_>>());
        for hidden in (0..self.order.len()).filter(|&axis| self.order[axis].is_none()) {
            stored.insert_axis_inplace(Axis(hidden));
        }
        gather(&*self.store, region, stored, workers)?;
        if self.dtype == DType::Bool {
            out.map_inplace(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    }
}
