//! Frames that share their launches, but not their masks.
//!
//! A mask decides how far apart the seeds lie, and with that the metric and the cells. A kernel's arguments cost no
//! registers, but values that differ from frame to frame do. So each kernel that depends on the layout has a second entry
//! point for such frames, which gives it its frame's [`OwnLayout`].

use core::any::{Any, TypeId};

use crate::assign::{Assign, Assignment, Search};
use crate::centres::{Cells, Centres};
use crate::geometry::each_axis;
use crate::metric::{Exact, Fast, Metric};
use crate::probe::Contrast;
use crate::pruned::AssignPruned;
use crate::real::Real;
use crate::seed::Gaps;
use crate::spectra::AssignSpectra;
use crate::update::{Link, Update};
use crate::{Buf, Entry, Kernel, Plain};

/// All that kernels know of a layout, but for the sizes of pieces.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OwnLayout {
    /// The metric's.
    pub spacing: [f64; 3],
    /// [`Fast::step_squared`], or [`Exact::spatial_weight`].
    pub step_term: f64,
    pub reach: [i32; 3],
    pub search: Search,
    pub cells: Cells,
    /// How far [`Contrast`] looks, and how far [`Gaps`] does at first.
    pub contrast_margin: [i32; 3],
    pub gap_margin: [i32; 3],
}

// SAFETY: four 64-bit numbers and 36 of 32 bits leave no gap.
unsafe impl Plain for OwnLayout {}
const _: () = assert!(size_of::<OwnLayout>() == 4 * 8 + 36 * 4);

/// Arguments that depend on the layout.
pub trait TakesLayout: Copy {
    fn with_layout(self, layout: &OwnLayout) -> Self;
}

impl TakesLayout for Fast {
    #[inline(always)]
    fn with_layout(self, layout: &OwnLayout) -> Self {
        let spacing = each_axis(|axis| layout.spacing[axis] as f32);
        Self { spacing, reach: layout.reach, step_squared: layout.step_term as f32, ..self }
    }
}

impl<T: Real> TakesLayout for Exact<T> {
    #[inline(always)]
    fn with_layout(self, layout: &OwnLayout) -> Self {
        let spacing = each_axis(|axis| T::of(layout.spacing[axis]));
        let reach = each_axis(|axis| T::of_int(layout.reach[axis]));
        Self { spacing, reach, spatial_weight: T::of(layout.step_term), ..self }
    }
}

impl<T: Real> TakesLayout for Centres<T> {
    #[inline(always)]
    fn with_layout(self, layout: &OwnLayout) -> Self {
        Self { cells: layout.cells, ..self }
    }
}

impl<M: Metric> TakesLayout for Assignment<M> {
    #[inline(always)]
    fn with_layout(self, layout: &OwnLayout) -> Self {
        let metric = self.metric.with_layout(layout);
        Self { metric, search: layout.search, centres: self.centres.with_layout(layout), ..self }
    }
}

impl<T: Real> TakesLayout for Contrast<T> {
    #[inline(always)]
    fn with_layout(self, layout: &OwnLayout) -> Self {
        Self { centres: self.centres.with_layout(layout), margin: layout.contrast_margin, ..self }
    }
}

impl TakesLayout for Gaps {
    #[inline(always)]
    fn with_layout(self, layout: &OwnLayout) -> Self {
        Self { centres: self.centres.with_layout(layout), margins: [layout.gap_margin, layout.search.far], ..self }
    }
}

/// The layout goes to these fields.
macro_rules! takes_layout {
    ($([$($generics:tt)*] $type:ty { $($field:tt),* })*) => {$(
        impl<$($generics)*> TakesLayout for $type {
            #[inline(always)]
            fn with_layout(mut self, layout: &OwnLayout) -> Self {
                $(self.$field = self.$field.with_layout(layout);)*
                self
            }
        }
    )*};
}

takes_layout! {
    [M: Metric, const C: usize] Assign<M, C> { job }
    [const C: usize, const FLAT: bool] AssignPruned<Fast, C, FLAT> { job, pruning }
    [] AssignSpectra<Fast> { job }
    [M: Metric] Link<M> { metric, centres }
    [] Update { link }
}

/// The parameter of a second entry point.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WithLayouts<K> {
    pub kernel: K,
    pub layouts: Buf<OwnLayout>,
}

/// As in [the list of first entry points](crate::ENTRIES), a number limits the registers.
macro_rules! second_entries {
    ($($name:ident: $kernel:ty $(=> $registers:literal)?,)*) => {
        /// The entry point whose one parameter is a [`WithLayouts<K>`], if `K` depends on the layout.
        #[inline]
        pub fn entry<K: Kernel>() -> Option<Entry> {
            $(if TypeId::of::<K>() == TypeId::of::<$kernel>() {
                return Some(Entry::new(stringify!($name), &[$($registers)?], true));
            })*
            None
        }

        /// What that entry point makes of a frame's kernel. Any other kernel stays as it is.
        #[inline]
        pub fn with_layout<K: Kernel>(mut kernel: K, layout: &OwnLayout) -> K {
            $(if let Some(typed) = (&mut kernel as &mut dyn Any).downcast_mut::<$kernel>() {
                *typed = typed.with_layout(layout);
            })*
            kernel
        }

        pub const ENTRIES: &[Entry] = &[$(Entry::new(stringify!($name), &[$($registers)?], true)),*];

        $(
            #[cfg(target_arch = "nvptx64")]
            #[unsafe(no_mangle)]
            extern "ptx-kernel" fn $name(arguments: WithLayouts<$kernel>) {
                use crate::frames::PerFrame;
                let frame = crate::device::nvptx::frame();
                let layout = arguments.layouts.of_frame(frame).get(0);
                arguments.kernel.of_frame(frame).with_layout(&layout).run(&crate::device::nvptx::Nvptx);
            }
        )*
    };
}

second_entries! {
    own_assign_fast: Assign<Fast, 0>,
    own_assign_fast_1: Assign<Fast, 1> => 80,
    own_assign_fast_3: Assign<Fast, 3> => 96,
    own_assign_exact32: Assign<Exact<f32>, 0>,
    own_assign_exact64: Assign<Exact<f64>, 0>,
    own_pruned_fast_1: AssignPruned<Fast, 1, false> => 96,
    own_pruned_fast_1_flat: AssignPruned<Fast, 1, true> => 96,
    own_pruned_fast_3: AssignPruned<Fast, 3, false> => 128,
    own_pruned_fast_3_flat: AssignPruned<Fast, 3, true> => 128,
    own_spectra_fast: AssignSpectra<Fast> => 128,
    own_update_fast: Update,
    own_link_fast: Link<Fast>,
    own_link_exact32: Link<Exact<f32>>,
    own_link_exact64: Link<Exact<f64>>,
    own_gaps: Gaps,
    own_contrast32: Contrast<f32>,
    own_contrast64: Contrast<f64>,
}
