//! How an area is cut into tiles and patches.

use core::ops::Range;

use super::{PATCH_CENTRES, boxes};
use crate::assign::{COLUMN, tiling};
use crate::device::warp::LANES;
use crate::geometry::{Dims, each_axis};

/// The shapes of tiles and patches. An image is flat if its y axis has length 1.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub flat: bool,
    /// An area with fewer whole patches than this takes halves.
    pub few_patches: usize,
}

impl Tiling {
    pub const fn new(flat: bool) -> Self {
        Self { flat, few_patches: 3000 }
    }

    /// The lanes along each axis of a tile.
    pub(super) const fn lanes(self) -> Dims {
        Dims(if self.flat { [2, 1, 16] } else { [1, 4, 8] })
    }

    pub(super) const fn tile(self) -> [u32; 3] {
        let Dims([z, y, x]) = self.lanes();
        [z * COLUMN as u32, y, x]
    }

    /// The tiles along each axis of a patch.
    pub(super) const fn tiles(self) -> Dims {
        Dims(if self.flat { [2, 1, 4] } else { [2, 2, 2] })
    }

    /// The size of a patch that has this many of its layers of tiles along z.
    #[inline(always)]
    pub(super) fn patch(self, layers: u32) -> [u32; 3] {
        each_axis(|axis| self.tile()[axis] * if axis == 0 { layers } else { self.tiles().0[axis] })
    }

    /// The layers in a patch, and the patches of an area. Where they are few, the GPU would wait long for the last, so
    /// each does half the work.
    pub(super) fn patches(self, area: Dims) -> (u32, Dims) {
        let patches = |layers| Dims(each_axis(|axis| area.0[axis].div_ceil(self.patch(layers)[axis])));
        let layers = if patches(2).voxels() < self.few_patches { 1 } else { 2 };
        (layers, patches(layers))
    }

    /// The planes of a whole patch.
    pub fn depth(self) -> u32 {
        self.patch(2)[0]
    }

    /// The tiling that cuts some planes of an image as this one cuts the whole, and how far into the whole's
    /// `Pruning::boxes` theirs lie. There is none if the planes begin or end inside a patch.
    pub fn of_planes(self, image: Dims, planes: Range<u32>, channels: usize) -> Option<(Self, usize)> {
        let (layers, _) = self.patches(image);
        let is_cut = |plane: u32| plane.is_multiple_of(self.patch(layers)[0]) || plane == image.0[0];
        let tiling = Self { few_patches: if layers == 1 { usize::MAX } else { 0 }, ..self };
        let before = Dims([planes.start, image.0[1], image.0[2]]);
        (is_cut(planes.start) && is_cut(planes.end)).then(|| (tiling, tiling.box_words(before, channels)))
    }

    /// The length of `Pruning::boxes`.
    pub fn box_words(self, area: Dims, channels: usize) -> usize {
        self.patches(area).1.voxels() * LANES as usize * boxes::words(channels)
    }

    /// Whether pruning is faster than the general search, in an area whose centres are `gap` apart. It is not if the
    /// tiles hang far over the area's edges, or if lists would overflow as a rule.
    pub fn pays(self, area: Dims, gap: [f64; 3]) -> bool {
        let product = |along: &dyn Fn(usize) -> f64| along(0) * along(1) * along(2);
        let tiles = product(&|axis| area.0[axis].div_ceil(self.tile()[axis]).into());
        let near = |size: [u32; 3]| {
            product(&|axis| (f64::from(size[axis]) / gap[axis] + 2.0).min(f64::from(area.0[axis]) / gap[axis] + 0.5))
        };
        tiles <= 1.5 * tiling(area).1.voxels() as f64 && near(self.patch(2)) <= 0.75 * f64::from(PATCH_CENTRES)
    }
}

/// [`Dims::point`] for constant powers of two, in a form that compiles to shifts and masks.
#[inline(always)]
pub(super) fn point_in(Dims([_, rows, columns]): Dims, index: u32) -> [u32; 3] {
    [index / columns / rows, index / columns % rows, index % columns]
}
