//! The kernels' names in the PTX.

use core::any::{Any, TypeId};

use crate::Kernel;
use crate::assign::Assign;
use crate::channels::{ConvertChannels, InChannel};
use crate::connect::{adopt, components, finish, list, number, similar, split, tiles};
use crate::features::{Convert, Levels, Rescale};
use crate::metric::{Exact, Fast};
use crate::pruned::AssignPruned;
use crate::rank::{Rank, Scan};
use crate::refine::{Shades, coarsen, model, shift};
use crate::regions::by_key::SumByKey;
use crate::regions::by_row::ReduceByRow;
use crate::regions::{contact, contrast, gradient, index, intensity, majority, missing, paint, shape};
use crate::{copy, lattice, motion, ordered, probe, range, seed, smooth, update};

/// A kernel that is marked with `frames` can take [many frames](crate::frames) in one launch.
macro_rules! entries {
    ($($name:ident: $kernel:ty $(| $frames:ident)?,)*) => {
        /// The name of the entry point whose one parameter is a `K`, if `K` is compiled for the GPU.
        #[inline]
        pub fn entry_name<K: Kernel>() -> Option<&'static str> {
            $(if TypeId::of::<K>() == TypeId::of::<$kernel>() {
                return Some(stringify!($name));
            })*
            None
        }

        /// What the entry point of a `K` runs for a frame, if it takes frames.
        #[inline]
        pub fn of_frame<K: Kernel>(mut kernel: K, frame: u32) -> Option<K> {
            $($(if let Some(typed) = (&mut kernel as &mut dyn Any).downcast_mut::<$kernel>() {
                *typed = crate::$frames::PerFrame::of_frame(*typed, frame);
                return Some(kernel);
            })?)*
            None
        }

        pub const ENTRY_NAMES: &[&str] = &[$(stringify!($name)),*];

        $(
            #[cfg(target_arch = "nvptx64")]
            #[unsafe(no_mangle)]
            extern "ptx-kernel" fn $name(kernel: $kernel) {
                $(let kernel = crate::$frames::PerFrame::of_frame(kernel, crate::device::nvptx::frame());)?
                kernel.run(&crate::device::nvptx::Nvptx);
            }
        )*
    };
}

entries! {
    self_test: probe::SelfTest,
    copy_part: copy::CopyPart,
    gather: copy::Gather,
    profiles: motion::Profiles,
    mask_no_data: range::MaskNoData,
    extremes: range::Extremes | frames,
    first_non_finite: range::FirstNonFinite,
    digits: range::Digits,
    channel_extremes: InChannel<range::Extremes>,
    channel_digits: InChannel<range::Digits>,

    convert_fast: Convert<Levels, false> | frames,
    convert_fast_lab: Convert<Levels, true> | frames,
    convert_channels: ConvertChannels<false>,
    convert_channels_lab: ConvertChannels<true>,
    convert_exact32: Convert<Rescale<f32>, false> | frames,
    convert_exact32_lab: Convert<Rescale<f32>, true> | frames,
    convert_exact64: Convert<Rescale<f64>, false> | frames,
    convert_exact64_lab: Convert<Rescale<f64>, true> | frames,
    smooth32: smooth::Smooth<f32> | frames,
    smooth64: smooth::Smooth<f64> | frames,

    seed_fast: seed::Seed<Fast> | frames,
    seed_exact32: seed::Seed<Exact<f32>> | frames,
    seed_exact64: seed::Seed<Exact<f64>> | frames,
    census: seed::Census,
    gaps: seed::Gaps,

    assign_fast: Assign<Fast, 0> | frames,
    assign_fast_1: Assign<Fast, 1> | frames,
    assign_fast_3: Assign<Fast, 3> | frames,
    assign_exact32: Assign<Exact<f32>, 0> | frames,
    assign_exact64: Assign<Exact<f64>, 0> | frames,
    assign_exact64_1: Assign<Exact<f64>, 1> | frames,
    assign_exact64_3: Assign<Exact<f64>, 3> | frames,
    pruned_fast_1: AssignPruned<Fast, 1, false> | frames,
    pruned_fast_1_flat: AssignPruned<Fast, 1, true> | frames,
    pruned_fast_2: AssignPruned<Fast, 2, false> | frames,
    pruned_fast_2_flat: AssignPruned<Fast, 2, true> | frames,
    pruned_fast_3: AssignPruned<Fast, 3, false> | frames,
    pruned_fast_3_flat: AssignPruned<Fast, 3, true> | frames,
    pruned_fast_4: AssignPruned<Fast, 4, false> | frames,
    pruned_fast_4_flat: AssignPruned<Fast, 4, true> | frames,
    pruned_exact64_1: AssignPruned<Exact<f64>, 1, false> | frames,
    pruned_exact64_1_flat: AssignPruned<Exact<f64>, 1, true> | frames,
    pruned_exact64_3: AssignPruned<Exact<f64>, 3, false> | frames,
    pruned_exact64_3_flat: AssignPruned<Exact<f64>, 3, true> | frames,
    lattice_sums: lattice::LatticeSums | frames,

    update_fast: update::Update | frames,
    update_in_cells: update::InCells<update::Update>,
    mean_colours: update::MeanColours | frames,
    mean_colours_in_cells: update::InCells<update::MeanColours>,
    link_fast: update::Link<Fast> | frames,
    link_exact32: update::Link<Exact<f32>> | frames,
    link_exact64: update::Link<Exact<f64>> | frames,
    spread32: update::Spread<f32> | frames,
    spread64: update::Spread<f64> | frames,
    bounding_boxes: ordered::BoundingBoxes | frames,
    update_exact32: ordered::OrderedUpdate<f32> | frames,
    update_exact64: ordered::OrderedUpdate<f64> | frames,
    contrast32: probe::Contrast<f32> | frames,
    contrast64: probe::Contrast<f64> | frames,

    scan: Scan | frames,
    unite_tiles: tiles::UniteTiles | frames,
    unite_seams: tiles::UniteSeams | frames,
    count_sizes: components::CountSizes | frames,
    frontier: components::Frontier,
    split: split::Split | frames,
    count_kept: Rank<adopt::Adoption, false> | frames,
    rank_kept: Rank<adopt::Adoption, true>,
    close: adopt::Close,
    adopt: adopt::Adopt | frames,
    adopt_listed: adopt::AdoptListed | frames,
    count_orphans: Rank<number::Orphans, false>,
    rank_orphans: Rank<number::Orphans, true>,
    number: Rank<number::Number, true> | frames,
    paint: number::Paint | frames,
    count_pieces: Rank<list::ListPieces, false>,
    list_pieces: Rank<list::ListPieces, true>,
    list_kept: Rank<list::ListKept, true>,
    paint_rows: list::PaintRows,

    largest: similar::Largest,
    count_fragments: Rank<similar::Fragments, false>,
    rank_fragments: Rank<similar::Fragments, true>,
    sum_levels: similar::SumLevels,
    choose: similar::Choose,
    join: similar::Join,
    settle: similar::Settle,

    mark_used: finish::MarkUsed,
    count_used: Rank<finish::Compact, false>,
    rank_used: Rank<finish::Compact, true>,
    touch: finish::Touch,
    gather_weak: finish::Weak,
    count_islands: Rank<finish::Islands, false>,
    rank_islands: Rank<finish::Islands, true>,
    finish: finish::Finish,

    add_totals: ReduceByRow<Shades>,
    fit: model::Fit,
    shift: shift::Shift<false>,
    shift_flat: shift::Shift<true>,
    count_edges: Rank<coarsen::ListEdges, false>,
    list_edges: Rank<coarsen::ListEdges, true>,
    price: coarsen::Price,
    pick: coarsen::Pick,
    unite_picks: coarsen::Unite,
    absorb: coarsen::Absorb,
    contract: coarsen::Contract,
    count_survivors: Rank<coarsen::Survivors, false>,
    number_survivors: Rank<coarsen::Survivors, true>,
    follow: coarsen::Follow,

    regions_add_ids: index::AddIds,
    regions_count_keys: Rank<index::ListKeys, false>,
    regions_list_keys: Rank<index::ListKeys, true>,
    regions_enter_rows: index::EnterRows,
    regions_slots_to_rows: index::SlotsToRows,
    regions_find_rows: index::FindRows,
    regions_leave_out: missing::LeaveOut,
    regions_moments: ReduceByRow<shape::Moments>,
    regions_describe: shape::Describe,
    regions_covary: shape::Covary,
    regions_sample_sums: ReduceByRow<intensity::SampleSums>,
    regions_largest: intensity::LargestRegion,
    regions_level_sums: ReduceByRow<intensity::LevelSums>,
    regions_summarise: intensity::Summarise,
    regions_faces: SumByKey<contact::Faces>,
    regions_group_pairs: contact::GroupPairs,
    regions_write_edges: contact::WriteEdges,
    regions_add_contrasts: contrast::AddContrasts,
    regions_weigh_edges: contrast::WeighEdges,
    regions_steepest: gradient::Steepest,
    regions_orientations: SumByKey<gradient::Orientations>,
    regions_unscale: gradient::Unscale,
    regions_scribbles: SumByKey<majority::Scribbles>,
    regions_commonest: majority::Commonest,
    regions_shares: majority::Shares,
    regions_paint: paint::PaintRegions,
}
