//! The kernels' names in the PTX.

use core::any::TypeId;

use crate::Kernel;
use crate::assign::Assign;
use crate::connect::{adopt, components, finish, list, number, similar, split};
use crate::features::{Convert, Levels, Rescale};
use crate::metric::{Exact, Fast};
use crate::rank::{Rank, Scan};
use crate::regions::by_key::SumByKey;
use crate::regions::by_row::ReduceByRow;
use crate::regions::{contact, gradient, index, intensity, majority, paint, shape};
use crate::{copy, ordered, probe, range, seed, smooth, update};

macro_rules! entries {
    ($($name:ident: $kernel:ty,)*) => {
        /// The name of the entry point whose one parameter is a `K`, if `K` is compiled for the GPU.
        #[inline]
        pub fn entry_name<K: Kernel>() -> Option<&'static str> {
            $(if TypeId::of::<K>() == TypeId::of::<$kernel>() {
                return Some(stringify!($name));
            })*
            None
        }

        pub const ENTRY_NAMES: &[&str] = &[$(stringify!($name)),*];

        $(
            #[cfg(target_arch = "nvptx64")]
            #[unsafe(no_mangle)]
            extern "ptx-kernel" fn $name(kernel: $kernel) {
                kernel.run(&crate::device::nvptx::Nvptx);
            }
        )*
    };
}

entries! {
    self_test: probe::SelfTest,
    copy_part: copy::CopyPart,
    mask_no_data: range::MaskNoData,
    extremes: range::Extremes,
    first_non_finite: range::FirstNonFinite,
    digits: range::Digits,

    convert_fast: Convert<Levels, false>,
    convert_fast_lab: Convert<Levels, true>,
    convert_exact32: Convert<Rescale<f32>, false>,
    convert_exact32_lab: Convert<Rescale<f32>, true>,
    convert_exact64: Convert<Rescale<f64>, false>,
    convert_exact64_lab: Convert<Rescale<f64>, true>,
    smooth32: smooth::Smooth<f32>,
    smooth64: smooth::Smooth<f64>,

    seed_fast: seed::Seed<Fast>,
    seed_exact32: seed::Seed<Exact<f32>>,
    seed_exact64: seed::Seed<Exact<f64>>,
    census: seed::Census,
    gaps: seed::Gaps,

    assign_fast: Assign<Fast, 0>,
    assign_fast_1: Assign<Fast, 1>,
    assign_fast_3: Assign<Fast, 3>,
    assign_exact32: Assign<Exact<f32>, 0>,
    assign_exact64: Assign<Exact<f64>, 0>,
    assign_exact64_1: Assign<Exact<f64>, 1>,
    assign_exact64_3: Assign<Exact<f64>, 3>,

    update_fast: update::Update,
    update_in_cells: update::InCells<update::Update>,
    mean_colours: update::MeanColours,
    mean_colours_in_cells: update::InCells<update::MeanColours>,
    link_fast: update::Link<Fast>,
    link_exact32: update::Link<Exact<f32>>,
    link_exact64: update::Link<Exact<f64>>,
    spread32: update::Spread<f32>,
    spread64: update::Spread<f64>,
    bounding_boxes: ordered::BoundingBoxes,
    update_exact32: ordered::OrderedUpdate<f32>,
    update_exact64: ordered::OrderedUpdate<f64>,
    contrast32: probe::Contrast<f32>,
    contrast64: probe::Contrast<f64>,

    scan: Scan,
    runs: components::Runs,
    unite_runs: components::UniteRuns,
    count_sizes: components::CountSizes,
    frontier: components::Frontier,
    split: split::Split,
    count_kept: Rank<adopt::Adoption, false>,
    rank_kept: Rank<adopt::Adoption, true>,
    close: adopt::Close,
    adopt: adopt::Adopt,
    adopt_listed: adopt::AdoptListed,
    count_orphans: Rank<number::Orphans, false>,
    rank_orphans: Rank<number::Orphans, true>,
    number: Rank<number::Number, true>,
    paint: number::Paint,
    count_pieces: Rank<list::ListPieces, false>,
    list_pieces: Rank<list::ListPieces, true>,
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

    regions_add_ids: index::AddIds,
    regions_count_keys: Rank<index::ListKeys, false>,
    regions_list_keys: Rank<index::ListKeys, true>,
    regions_enter_rows: index::EnterRows,
    regions_slots_to_rows: index::SlotsToRows,
    regions_find_rows: index::FindRows,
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
    regions_steepest: gradient::Steepest,
    regions_orientations: SumByKey<gradient::Orientations>,
    regions_unscale: gradient::Unscale,
    regions_scribbles: SumByKey<majority::Scribbles>,
    regions_commonest: majority::Commonest,
    regions_shares: majority::Shares,
    regions_paint: paint::PaintRegions,
}
