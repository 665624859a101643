//! What a reader makes of a header.

use std::io;
use std::ops::Range;

use ndarray::{ArrayViewMutD, Axis, Slice};
use slic_host::DType;

use super::Facts;
use super::gather::{gather, permuted, view};
use super::store::{Region, Store, whole};
use crate::axes::lettered;
use crate::error::invalid;
use crate::grid::{Grid, IndexMap};
use crate::{Alpha, AxisRole, ColourSpace, Format, NamedAxis, record};

/// An image as its user sees it, and the store behind it.
pub(crate) struct Opened {
    pub format: Format,
    /// The shape that the user sees.
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub axes: Vec<NamedAxis>,
    pub facts: Facts,
    pub store: Box<dyn Store>,
    /// For each axis of the store, the axis of `shape` that it is, or `None` if it is hidden and read at one index.
    /// An axis of `shape` that is none of the store's has the length 1.
    pub order: Vec<Option<usize>>,
    /// For each axis of the store, where the image starts along it.
    pub starts: Vec<Start>,
    /// An axis of the store, and indices along it that reads pass over, such as those of alpha.
    pub skipped: (usize, Range<usize>),
}

/// The stored index of an image's first sample, and whether the stored indices fall from there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Start {
    index: usize,
    is_reversed: bool,
}

impl Start {
    /// The stored indices of a range of the image's.
    fn stored(self, range: &Range<usize>) -> Range<usize> {
        match self.is_reversed {
            true => self.index + 1 - range.end..self.index + 1 - range.start,
            false => self.index + range.start..self.index + range.end,
        }
    }
}

impl Opened {
    /// A bare array in C order. `shape` has passed `checked_bytes`.
    pub(crate) fn new(format: Format, shape: Vec<usize>, dtype: DType, store: Box<dyn Store>) -> Self {
        let axes = vec![NamedAxis::default(); shape.len()];
        let order = (0..shape.len()).map(Some).collect();
        let starts = vec![Start::default(); shape.len()];
        Self { format, shape, dtype, axes, facts: Facts::default(), store, order, starts, skipped: (0, 0..0) }
    }

    /// A picture that is one block with the axes Y, X and samples: grey or RGB, and perhaps alpha.
    pub(crate) fn picture(format: Format, dtype: DType, store: impl Store + 'static) -> Self {
        let (shape, samples) = (store.block().to_vec(), store.block()[2]);
        let facts = Facts {
            colour: (samples >= 3).then_some(ColourSpace::Rgb),
            alpha: (samples % 2 == 0).then_some((2, samples - 1..samples)),
            ..Facts::default()
        };
        Self { axes: lettered("YXC"), facts, ..Self::new(format, shape, dtype, Box::new(store)) }
    }

    /// Deals with alpha, and hides time and channel axes of length 1. This follows every reader.
    pub(super) fn finish(mut self, alpha: Alpha) -> io::Result<Self> {
        self.take_colour_from_the_name();
        match (self.facts.alpha.take(), alpha) {
            (Some((axis, indices)), Alpha::Ignore) => {
                if self.facts.channel_names.len() == self.shape[axis] {
                    self.facts.channel_names.drain(indices.clone());
                }
                self.shape[axis] -= indices.len();
                self.skipped = (self.stored_axis(axis).unwrap_or(0), indices);
                self.facts.alpha_dropped = true;
            }
            (Some((axis, indices)), Alpha::Only) => {
                self.shape[axis] = 1;
                self.skipped = (self.stored_axis(axis).unwrap_or(0), 0..indices.start);
                (self.facts.colour, self.facts.nodata) = (None, None);
            }
            (Some(_), _) => self.facts.colour = Some(ColourSpace::Separate),
            (None, Alpha::Only) => return Err(invalid("it has no alpha channel")),
            (None, _) => {}
        }
        for axis in (0..self.shape.len()).rev() {
            let is_spare = matches!(self.axes[axis].role(), AxisRole::Time | AxisRole::Channel);
            let is_frames = record::frame_axis(&self.facts.attributes) == Some(axis);
            if is_spare && !is_frames && self.shape[axis] == 1 && self.shape.len() > 2 {
                self.hide(axis);
            }
        }
        // An image has one axis of channels at most: the last of those that claim it.
        let claims = self.axes.iter_mut().rev().filter(|axis| axis.role() == AxisRole::Channel);
        claims.skip(1).for_each(|axis| *axis = axis.clone().with_role(AxisRole::Other));
        self.facts.colour = self.channel_axis().and(self.facts.colour);
        Ok(self)
    }

    /// A name such as `rgba` or `stain` tells what the channels are, where nothing else does.
    fn take_colour_from_the_name(&mut self) {
        let Some(axis) = self.channel_axis().filter(|_| self.facts.colour.is_none()) else { return };
        self.facts.colour = match (self.axes[axis].name().to_lowercase().trim_end_matches('s'), self.shape[axis]) {
            ("rgb" | "color" | "colour", 3) => Some(ColourSpace::Rgb),
            ("rgba", 4) => {
                self.facts.alpha = Some((axis, 3..4));
                Some(ColourSpace::Rgb)
            }
            ("stain" | "wavelength" | "feature" | "component", _) => Some(ColourSpace::Separate),
            _ => None,
        };
    }

    pub(crate) fn grid(&self) -> Grid {
        let grid = Grid::new(&self.shape, self.axes.clone());
        Grid {
            placement: self.facts.placement.clone().or(grid.placement),
            whole: self.facts.whole.clone().unwrap_or(grid.whole),
            has_chosen_names: self.facts.has_chosen_names && grid.has_chosen_names,
            ..grid
        }
    }

    /// Takes the shape, the axes and the place of `grid`.
    pub(super) fn set_grid(&mut self, grid: Grid) {
        self.shape = grid.shape;
        self.axes = grid.axes;
        self.facts.placement = grid.placement;
        self.facts.whole = Some(grid.whole);
        self.facts.has_chosen_names = grid.has_chosen_names;
    }

    /// Becomes the new array of `map`, which has `grid`. The starts must be whole, and the strides 1 or -1.
    pub(crate) fn rearrange(&mut self, map: &IndexMap, grid: Grid) {
        for (shown, start) in self.order.iter_mut().zip(&mut self.starts) {
            let Some(along) = shown.map(|axis| map.0[axis]) else { continue };
            let first = along.start as usize;
            start.index = start.stored(&(first..first + 1)).start;
            start.is_reversed ^= along.stride < 0.0;
            *shown = along.axis;
        }
        self.facts.alpha = self.facts.alpha.take().and_then(|(axis, indices)| Some((map.0[axis].axis?, indices)));
        self.set_grid(grid);
    }

    /// Takes an axis out of the shape. Reads get its first index.
    pub(super) fn hide(&mut self, axis: usize) {
        self.rearrange(&IndexMap::without(axis, self.shape.len()), self.grid().without_axis(axis));
    }

    /// Makes an axis the last of the shape.
    pub(super) fn move_to_end(&mut self, axis: usize) {
        let last = self.shape.len() - 1;
        let mut order: Vec<_> = (0..=last).map(Some).collect();
        order[axis..].rotate_left(1);
        let grid = self.grid().without_axis(axis).with_axis(last, self.axes[axis].clone(), self.shape[axis]);
        self.rearrange(&IndexMap::reordering(&order, last + 1), grid);
    }

    pub(crate) fn channel_axis(&self) -> Option<usize> {
        self.axes.iter().rposition(|axis| axis.role() == AxisRole::Channel)
    }

    /// The store's axis that is `axis` of the shape.
    pub(super) fn stored_axis(&self, axis: usize) -> Option<usize> {
        self.order.iter().position(|&shown| shown == Some(axis))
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
        self.stored_axis(axis).map_or(1, |stored| self.store.grain(stored))
    }

    /// How far into a [`grain`](Self::grain) the first index along `axis` lies.
    pub(crate) fn phase(&self, axis: usize) -> usize {
        let Some(stored) = self.stored_axis(axis) else { return 0 };
        let Start { index, is_reversed } = self.starts[stored];
        let grain = self.store.grain(stored);
        if is_reversed { grain - 1 - index % grain } else { index % grain }
    }

    pub(crate) fn read_all(&self, out: &mut [u8], workers: usize) -> io::Result<()> {
        self.read(&whole(&self.shape), view(out, &self.shape, self.dtype.size()), workers)
    }

    /// Fills `out`, a [`view`], with a box of the image. Each `bool` becomes
    /// 0 or 1, whatever byte the file has.
    pub(crate) fn read(&self, shown: &Region, mut out: ArrayViewMutD<'_, u8>, workers: usize) -> io::Result<()> {
        let range = |(axis, start): (&Option<usize>, &Start)| start.stored(axis.map_or(&(0..1), |axis| &shown[axis]));
        let region = self.order.iter().zip(&self.starts).map(range).collect();
        // The axes that the store lacks go first, and are then left out.
        let added: Vec<_> = (0..shown.len()).filter(|&axis| self.stored_axis(axis).is_none()).collect();
        let order: Vec<_> = added.iter().chain(self.order.iter().flatten()).copied().collect();
        let mut stored = permuted(out.view_mut(), &order);
        for _ in added {
            stored.index_axis_inplace(Axis(0), 0);
        }
        for (axis, start) in self.starts.iter().enumerate() {
            if self.order[axis].is_none() {
                stored.insert_axis_inplace(Axis(axis));
            } else if start.is_reversed {
                stored.invert_axis(Axis(axis));
            }
        }
        self.gather_around_the_skipped(region, stored, workers)?;
        if self.dtype == DType::Bool {
            out.map_inplace(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    }

    /// Gathers the part of `region` before the skipped indices, and then the part after them.
    fn gather_around_the_skipped(
        &self,
        region: Region,
        mut out: ArrayViewMutD<'_, u8>,
        workers: usize,
    ) -> io::Result<()> {
        let (axis, skipped) = &self.skipped;
        let wanted = region[*axis].clone();
        let cut = skipped.start.clamp(wanted.start, wanted.end);
        for (part, shift) in [(wanted.start..cut, 0), (cut..wanted.end, skipped.len())] {
            let mut region = region.clone();
            region[*axis] = part.start + shift..part.end + shift;
            let place = Slice::from(part.start - wanted.start..part.end - wanted.start);
            gather(&*self.store, region, out.slice_axis_mut(Axis(*axis), place), workers)?;
        }
        Ok(())
    }
}
