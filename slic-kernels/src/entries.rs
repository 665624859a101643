//! The kernels' names in the PTX.

use core::any::{Any, TypeId};

use crate::Kernel;
use crate::assign::Assign;
use crate::blocks::{boxes, ends, label_set, rows, runs};
use crate::channels::{ConvertChannels, InChannel};
use crate::connect::similar::Visit;
use crate::connect::{adopt, components, finish, list, number, similar, split, tiles};
use crate::features::{Convert, Levels, Rescale};
use crate::metric::{Exact, Fast};
use crate::pruned::AssignPruned;
use crate::rank::{Rank, Scan};
use crate::refine::{Shades, coarsen, model, picks, shift};
use crate::regions::by_key::SumByKey;
use crate::regions::by_row::ReduceByRow;
use crate::regions::{
    contact, contrast, filters, gradient, index, intensity, majority, missing, neighbours, paint, parts, shape,
    surface, ward,
};
use crate::spectra::{AssignSpectra, InStrips};
use crate::{copy, denoise, lattice, motion, ordered, poll, pooling, probe, range, seed, smooth, update};

/// A kernel's entry point.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub name: &'static str,
    /// The most registers that a thread may have. Rust cannot state that, so the host adds it to the PTX.
    pub registers: Option<u32>,
    /// Whether one launch can serve [many frames](crate::frames).
    pub takes_frames: bool,
}

impl Entry {
    pub(crate) const fn new(name: &'static str, registers: &[u32], takes_frames: bool) -> Self {
        Self { name, registers: registers.first().copied(), takes_frames }
    }

    /// The most threads that a block can have on any GPU, whatever registers its compiler chooses.
    pub fn most_threads(self) -> u32 {
        const IN_A_BLOCK: u32 = 1 << 16;
        const IN_A_THREAD: u32 = 256;
        IN_A_BLOCK / self.registers.unwrap_or(IN_A_THREAD)
    }
}

macro_rules! is_marked {
    () => {
        false
    };
    ($mark:ident) => {
        true
    };
}

/// A kernel that is marked with `frames` can take [many frames](crate::frames) in one launch.
///
/// A number after `=>` limits its registers. A kernel whose blocks have over 256 threads needs that. In the assignments
/// it lets more warps run at once, which makes them a tenth faster.
macro_rules! entries {
    ($($name:ident: $kernel:ty $(| $frames:ident)? $(=> $registers:literal)?,)*) => {
        /// The entry point whose one parameter is a `K`, if `K` is compiled for the GPU.
        #[inline]
        pub fn entry<K: Kernel>() -> Option<Entry> {
            $(if TypeId::of::<K>() == TypeId::of::<$kernel>() {
                return Some(Entry::new(stringify!($name), &[$($registers)?], is_marked!($($frames)?)));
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

        pub const ENTRIES: &[Entry] = &[$(Entry::new(stringify!($name), &[$($registers)?], is_marked!($($frames)?))),*];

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
    copy_frames: copy::CopyFrames | frames,
    gather: copy::Gather,
    profiles: motion::Profiles,
    mask_no_data: range::MaskNoData | frames,
    find_no_data: range::FindNoData | frames,
    extremes: range::Extremes | frames,
    first_non_finite: range::FirstNonFinite,
    digits: range::Digits | frames,
    channel_extremes: InChannel<range::Extremes> | frames,
    channel_digits: InChannel<range::Digits> | frames,
    narrow: range::Narrow | frames,
    elect: poll::Elect | frames,
    record: poll::Record | frames,
    select: poll::Select | frames => 64,

    convert_fast: Convert<Levels, false> | frames,
    convert_fast_lab: Convert<Levels, true> | frames,
    convert_channels: ConvertChannels<false> | frames,
    convert_channels_lab: ConvertChannels<true> | frames,
    convert_exact32: Convert<Rescale<f32>, false> | frames,
    convert_exact32_lab: Convert<Rescale<f32>, true> | frames,
    convert_exact64: Convert<Rescale<f64>, false> | frames,
    convert_exact64_lab: Convert<Rescale<f64>, true> | frames,
    strips_fast: InStrips<Convert<Levels, false>> | frames,
    strips_channels: InStrips<ConvertChannels<false>> | frames,
    strips_exact32: InStrips<Convert<Rescale<f32>, false>> | frames,
    strips_exact64: InStrips<Convert<Rescale<f64>, false>> | frames,
    smooth32: smooth::Smooth<f32> | frames,
    smooth64: smooth::Smooth<f64> | frames,
    copy_bytes: copy::CopyBytes,
    denoise: denoise::Denoise | frames => 96,

    seed_fast: seed::Seed<Fast> | frames,
    seed_exact32: seed::Seed<Exact<f32>> | frames,
    seed_exact64: seed::Seed<Exact<f64>> | frames,
    census: seed::Census,
    census_of_frames: seed::CensusOfFrames | frames,
    gaps: seed::Gaps | frames,

    assign_fast: Assign<Fast, 0> | frames,
    assign_fast_1: Assign<Fast, 1> | frames => 64,
    assign_fast_3: Assign<Fast, 3> | frames => 80,
    assign_exact32: Assign<Exact<f32>, 0> | frames,
    assign_exact64: Assign<Exact<f64>, 0> | frames,
    assign_exact64_1: Assign<Exact<f64>, 1> | frames,
    assign_exact64_3: Assign<Exact<f64>, 3> | frames,
    pruned_fast_1: AssignPruned<Fast, 1, false> | frames => 72,
    pruned_fast_1_flat: AssignPruned<Fast, 1, true> | frames => 72,
    pruned_fast_2: AssignPruned<Fast, 2, false> | frames => 80,
    pruned_fast_2_flat: AssignPruned<Fast, 2, true> | frames => 80,
    pruned_fast_3: AssignPruned<Fast, 3, false> | frames => 96,
    pruned_fast_3_flat: AssignPruned<Fast, 3, true> | frames => 96,
    pruned_fast_4: AssignPruned<Fast, 4, false> | frames => 128,
    pruned_fast_4_flat: AssignPruned<Fast, 4, true> | frames => 128,
    pruned_exact64_1: AssignPruned<Exact<f64>, 1, false> | frames => 128,
    pruned_exact64_1_flat: AssignPruned<Exact<f64>, 1, true> | frames => 128,
    pruned_exact64_3: AssignPruned<Exact<f64>, 3, false> | frames,
    pruned_exact64_3_flat: AssignPruned<Exact<f64>, 3, true> | frames,
    spectra_fast: AssignSpectra<Fast> | frames => 128,
    spectra_exact32: AssignSpectra<Exact<f32>> | frames => 128,
    spectra_exact64: AssignSpectra<Exact<f64>> | frames,
    lattice_sums: lattice::LatticeSums | frames,

    update_fast: update::Update | frames,
    move_colours: update::MoveColours | frames,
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

    scan: Scan | frames => 128,
    unite_tiles: tiles::UniteTiles | frames,
    unite_seams: tiles::UniteSeams | frames,
    count_sizes: components::CountSizes | frames,
    frontier: components::Frontier,
    split: split::Split | frames => 128,
    count_kept: Rank<adopt::Adoption, false> | frames,
    rank_kept: Rank<adopt::Adoption, true> | frames,
    close: adopt::Close | frames,
    adopt: adopt::Adopt | frames,
    adopt_listed: adopt::AdoptListed | frames => 128,
    count_orphans: Rank<number::Orphans, false> | frames,
    rank_orphans: Rank<number::Orphans, true> | frames,
    number: Rank<number::Number, true> | frames,
    paint: number::Paint | frames,
    list_kept: Rank<list::ListKept, true>,

    nominate: Visit<similar::Nominate> | frames,
    mark: Visit<similar::Mark> | frames,
    choose: similar::Choose | frames,
    point: Visit<similar::Point> | frames,
    save_plane: similar::SavePlane,
    carry_plane: similar::CarryPlane,

    mark_used: finish::MarkUsed | frames,
    count_used: Rank<finish::Compact, false> | frames,
    rank_used: Rank<finish::Compact, true> | frames,
    touch: finish::Touch | frames,
    gather_weak: finish::Weak | frames,
    count_islands: Rank<finish::Islands, false> | frames,
    rank_islands: Rank<finish::Islands, true> | frames,
    finish: finish::Finish | frames,

    blocks_copy_box: boxes::CopyBox,
    blocks_find_runs: runs::FindRuns,
    blocks_collect_runs: runs::CollectRuns,
    blocks_expand_runs: runs::ExpandRuns,
    blocks_look_up_runs: runs::LookUpRuns,
    blocks_insert_labels: label_set::InsertLabels,
    blocks_count_members: label_set::CountMembers,
    blocks_list_members: label_set::ListMembers,
    blocks_rank_labels: label_set::RankLabels,
    blocks_insert_rows: rows::InsertRows,
    blocks_add_rows: rows::AddRows,
    blocks_seed_rows: rows::SeedRows,
    blocks_count_rows: Rank<rows::ListRows, false>,
    blocks_list_rows: Rank<rows::ListRows, true>,
    blocks_select_sums: rows::SelectSums,
    blocks_mark_targets: Visit<ends::MarkTargets>,
    blocks_mark_entering: ends::MarkEntering,
    blocks_count_ends: Rank<ends::ListEnds, false>,
    blocks_list_ends: Rank<ends::ListEnds, true>,
    blocks_follow_chains: ends::FollowChains,
    blocks_count_touching: Rank<finish::ListTouching, false>,
    blocks_list_touching: Rank<finish::ListTouching, true>,

    add_totals: ReduceByRow<Shades> | frames,
    fit: model::Fit | frames,
    shift: shift::Shift<false> | frames => 64,
    shift_flat: shift::Shift<true> | frames => 64,
    count_edges: Rank<coarsen::ListEdges, false> | frames,
    list_edges: Rank<coarsen::ListEdges, true> | frames,
    plant: coarsen::Plant | frames,
    price: coarsen::Price | frames,
    pick: picks::Pick | frames,
    decide: picks::Decide | frames => 64,
    unite_picks: picks::Unite | frames,
    absorb: coarsen::Absorb | frames,
    contract: coarsen::Contract | frames,
    count_survivors: Rank<coarsen::Survivors, false> | frames,
    number_survivors: Rank<coarsen::Survivors, true> | frames,
    follow: coarsen::Follow | frames,

    pooling_count: pooling::CountVoxels,
    pooling_list_patches: pooling::ListPatches,
    pooling_peaks: pooling::Collect<pooling::Peaks> => 80,
    pooling_units: pooling::ChooseUnits,
    pooling_sums: pooling::Collect<pooling::Sums> => 80,
    pooling_maxima: pooling::Collect<pooling::Maxima> => 80,
    pooling_ties: pooling::Collect<pooling::Ties>,
    pooling_conclude: pooling::Conclude,
    pooling_divide: pooling::Divide,
    pooling_paint: pooling::PaintColumns,
    pooling_spread: pooling::SpreadShares,

    regions_add_ids: index::AddIds,
    regions_count_keys: Rank<index::ListKeys, false>,
    regions_list_keys: Rank<index::ListKeys, true>,
    regions_enter_rows: index::EnterRows,
    regions_slots_to_rows: index::SlotsToRows,
    regions_find_rows: index::FindRows,
    regions_leave_out: missing::LeaveOut,
    regions_moments: ReduceByRow<shape::Moments>,
    regions_open_faces: ReduceByRow<surface::OpenFaces>,
    regions_describe: shape::Describe,
    regions_covary: shape::Covary,
    regions_sample_sums: ReduceByRow<intensity::SampleSums>,
    regions_largest: intensity::LargestRegion,
    regions_level_sums: ReduceByRow<intensity::LevelSums>,
    regions_summarise: intensity::Summarise,
    regions_faces: SumByKey<contact::Faces> | frames,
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

    filters_find_gaps: filters::load::FindGaps,
    filters_load_channel: filters::load::LoadChannel,
    filters_load_rows: filters::load::LoadRows,
    filters_blur: filters::convolve::Convolve<false>,
    filters_derive: filters::convolve::Convolve<true>,
    filters_combine: filters::combine::Combine,
    filters_sums: ReduceByRow<filters::sums::FilterSums>,
    filters_means: filters::sums::FilterMeans,
    neighbour_means: neighbours::NeighbourMeans,
    mean_field: neighbours::MeanField,

    ward_models: ward::MakeModels,
    ward_pick: ward::PickEdges,
    ward_sample: ward::SamplePicks,
    ward_join: ward::Join,
    ward_count: Rank<ward::Renumber, false>,
    ward_renumber: Rank<ward::Renumber, true>,
    ward_follow: ward::FollowTargets,
    ward_collect: ward::CollectEdges,

    parts_exchange: parts::Exchange,
    parts_drop_specks: parts::DropSpecks,
    parts_open_background: parts::OpenBackground,
    parts_surround: parts::Surround,
    parts_fill_holes: parts::FillHoles,
    parts_count: Rank<parts::NumberParts, false>,
    parts_number: Rank<parts::NumberParts, true>,
    parts_paint: parts::PaintParts,
}
