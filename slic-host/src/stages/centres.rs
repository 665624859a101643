//! The centres of a running job, and the steps that both modes take with them.

use std::cell::RefCell;
use std::iter::repeat;

use ndarray::Array2;
use slic_kernels::Buf;
use slic_kernels::assign::Search;
use slic_kernels::centres::{Centre, Centres};
use slic_kernels::geometry::each_axis;
use slic_kernels::layouts::OwnLayout;
use slic_kernels::metric::Metric;
use slic_kernels::probe::{Contrast, is_weak};
use slic_kernels::real::Real;
use slic_kernels::seed::{Lattice, Seed};
use slic_kernels::update::Link;

use super::Context;
use super::assign::BoxCache;
use super::features::Prepared;
use crate::plan::{Layout, Plan, Task};
use crate::runtime::{Arena, Lease};
use crate::twins::Vectors;
use crate::values::Scale;
use crate::{Result, Stage};

/// A colour term below this, where a step counts as 1, moves a boundary by less than a fortieth of a step.
const WEAK_COLOUR: f64 = 0.05;
/// The samples of a frame that one thread probes in turn. The first are nearly always enough.
const FRAME_PROBES: usize = 16;
/// Centres that are brought to the host at a time.
const READ_CENTRES: usize = 1 << 13;

/// A feature is `(colour - offset) / gain`, where a colour is what the caller sees.
#[derive(Clone, Copy)]
pub(crate) struct ColourScale {
    pub offset: f64,
    pub gain: f64,
}

/// What colours and distances are measured by in one frame.
#[derive(Clone, Copy)]
pub(super) struct Units {
    pub colour_scale: ColourScale,
    /// The layout's, unless a mask's seeds give another.
    pub step: f64,
}

/// The lengths that a mode makes its metric of.
pub(super) struct Lengths {
    pub spacing: [f64; 3],
    /// See [`OwnLayout::step_term`].
    pub step_term: f64,
    /// The offset along each axis whose spatial distance is 1.
    pub unit_offset: [f64; 3],
}

/// A mode's lengths for a layout and a step.
pub(super) type Measure = fn(&Task<'_>, &Layout, f64) -> Lengths;

fn for_kernels(task: &Task<'_>, layout: &Layout, Lengths { spacing, step_term, unit_offset }: Lengths) -> OwnLayout {
    let reach = layout.reach().map(|reach| reach as i32);
    let gap = layout.scale.gap;
    // Exact mode rounds its windows, and in single precision its coordinates.
    let slack = each_axis(|axis| if task.is_exact() { 1 + (task.geometry.shape[axis] >> 22) as i32 } else { 0 });
    let far = each_axis(|axis| reach[axis] + slack[axis]);
    let search = Search {
        inner: each_axis(|axis| far[axis].min((0.8 * gap[axis]).ceil() as i32)),
        far,
        rounding: slack.map(|slack| slack.max(1)),
        unit_offset: unit_offset.map(|offset| offset as f32),
    };
    let contrast_margin = gap.map(|gap| gap.ceil() as i32);
    let gap_margin = gap.map(|gap| (1.25 * gap).ceil() as i32);
    OwnLayout { spacing, step_term, reach, search, cells: layout.cells, contrast_margin, gap_margin }
}

pub(crate) struct CentreScratch<T> {
    centres: Centres<T>,
    /// SLICO's state, or empty.
    spreads: Buf<u64>,
    /// What [`Contrast`] found.
    contrast: Buf<u64>,
    /// The threshold of that, for a frame in a group.
    threshold: Buf<T>,
}

impl<T: Real> CentreScratch<T> {
    pub fn new(arena: &mut Arena, Plan { task, layout, .. }: Plan<'_>) -> Self {
        let centres = Centres {
            records: arena.buffer(layout.centres),
            colours: arena.buffer(layout.centres * task.channels()),
            heads: arena.buffer(layout.cells.dims.voxels()),
            cells: layout.cells,
        };
        let spreads = arena.buffer_if(task.options.slic_zero, layout.centres);
        Self { centres, spreads, contrast: arena.buffer(2), threshold: arena.buffer_if(task.is_in_group, 1) }
    }
}

pub(crate) struct Clusters<'a, M: Metric> {
    pub(super) context: Context<'a>,
    pub(super) centres: Centres<M::T>,
    pub(super) metric: M,
    /// Each frame's weight of colour in place of the metric's, or empty.
    pub(super) colour_weights: Buf<f32>,
    pub(super) search: Search,
    /// The context's layout, for the kernels of frames that have none of their own.
    pub(super) common: OwnLayout,
    pub(super) spreads: Buf<u64>,
    /// Each frame's. Their steps differ only if their layouts do.
    pub(super) units: Vec<Units>,
    measure: Measure,
    /// Each frame's threshold of [`Contrast`], if they differ.
    thresholds: Buf<M::T>,
    pub(super) boxes: RefCell<Option<BoxCache>>,
    scratch: Lease<CentreScratch<M::T>>,
}

impl<'a, M: Metric<T: Vectors>> Clusters<'a, M> {
    /// The metric gets its lengths from `measure`.
    pub(super) fn new(context: Context<'a>, metric: M, measure: Measure, units: Vec<Units>) -> Result<Self> {
        let Context { runtime, stream, task, layout, .. } = context;
        let scratch = runtime.lease(|arena| CentreScratch::new(arena, context.plan()))?;
        let CentreScratch { centres, spreads, contrast, threshold } = *scratch;
        let thresholds = Vec::from_iter(units.iter().map(|units| contrast_threshold::<M::T>(task, units)));
        let thresholds = stream.bus().own_values(&thresholds, threshold)?;
        stream.fill(centres.colours, 0)?;
        stream.fill(spreads, 0)?;
        stream.fill(contrast, 0)?;
        let common = for_kernels(task, layout, measure(task, layout, units[0].step));
        let mut clusters = Self {
            context,
            centres,
            metric,
            colour_weights: Buf::EMPTY,
            search: common.search,
            common,
            spreads,
            units,
            measure,
            thresholds,
            boxes: RefCell::default(),
            scratch,
        };
        clusters.take_steps()?;
        Ok(clusters)
    }

    /// Brings the steps of the units into the metric.
    pub(super) fn take_steps(&mut self) -> Result<()> {
        let Context { stream, task, layout, own_layouts, .. } = self.context;
        let measure = self.measure;
        let describe = |layout, units: &Units| for_kernels(task, layout, measure(task, layout, units.step));
        self.common = describe(layout, &self.units[0]);
        self.metric = self.metric.with_layout(&self.common);
        if own_layouts.is_empty() {
            return Ok(());
        }
        let own = Vec::from_iter(own_layouts.iter().zip(&self.units).map(|(layout, units)| describe(layout, units)));
        stream.bus().write_frames(&own, stream.layouts())
    }

    pub(super) fn seed_lattice(&self, lattice: Lattice) -> Result<()> {
        self.context.stream.map(Seed::<M> { lattice, records: self.centres.records })
    }

    /// Places each frame's centres at its `positions`. The others that it has room for are dead.
    pub(super) fn seed_at<P: Iterator<Item = [f64; 3]>>(&self, positions: impl Fn(usize) -> P) -> Result<()> {
        let stream = self.context.stream;
        let records = self.centres.records;
        let of_frame = |frame| positions(frame).map(M::centre).chain(repeat(Centre::dead())).take(records.len());
        stream.bus().write_all((0..self.units.len()).flat_map(of_frame), records.with_frames(stream.frames()))
    }

    /// Starts from the caller's centres, and says whether they have colours.
    pub(super) fn seed_given(&self) -> Result<bool> {
        let Context { stream, task, .. } = self.context;
        let Some(seeds) = task.seeds else { return Ok(false) };
        let coordinate =
            |seed: &ndarray::ArrayView1<f64>, axis| task.geometry.spatial_axis(axis).map_or(0.0, |axis| seed[axis]);
        self.seed_at(|_| seeds.positions.rows().into_iter().map(|seed| each_axis(|axis| coordinate(&seed, axis))))?;
        let has_colour = self.units.iter().any(|units| units.colour_scale.gain > 0.0);
        let Some(colours) = seeds.colours.as_ref().filter(|_| has_colour) else { return Ok(false) };
        // The bound keeps colours that were on another scale from overflowing.
        let bound: f64 = if M::EXACT { 1e15 } else { 1e8 };
        let features = self.units.iter().flat_map(|units| {
            let ColourScale { offset, gain } = units.colour_scale;
            let feature = move |colour: f64| (-bound).at_least((colour - offset) / gain).min(bound);
            colours.iter().map(move |&colour| M::T::of(if gain > 0.0 { feature(colour) } else { 0.0 }))
        });
        stream.bus().write_all(features, self.centres.colours.with_frames(stream.frames()))?;
        Ok(true)
    }

    /// The kernel that weighs the centres, and lists them in cells that have these heads.
    pub(super) fn linker(&self, heads: Buf<u32>) -> Link<M> {
        let centres = Centres { heads, ..self.centres };
        Link { metric: self.metric, colour_weights: self.colour_weights, centres, spreads: self.spreads }
    }

    /// Makes new positions and a new metric take effect.
    pub(super) fn link(&self, stage: Stage) -> Result<()> {
        self.context.stream.fill(self.centres.heads, 0xff)?;
        self.context.stream.map(self.linker(self.centres.heads))?;
        self.context.monitor.spent(stage)
    }

    /// Samples how much colour matters in an area. A compactness that follows the noise needs no such check.
    pub(super) fn probe(&self, heads: Buf<u32>, Prepared { area, features, mask }: Prepared<M::T>) -> Result<()> {
        let Context { stream, task, .. } = self.context;
        if task.options.iterations() == 1 || task.follows_noise() {
            return Ok(());
        }
        stream.map(Contrast {
            centres: Centres { heads, ..self.centres },
            area,
            features,
            mask,
            image: task.geometry.dims(),
            margin: self.common.contrast_margin,
            threshold: contrast_threshold(task, &self.units[0]),
            thresholds: self.thresholds,
            tally: self.scratch.contrast,
            per_item: if stream.frames() > 1 { FRAME_PROBES } else { 1 },
        })
    }

    /// Each frame's tally of [`Contrast`].
    pub(super) fn contrast(&self) -> Result<Vec<u64>> {
        self.context.stream.bus().read(self.scratch.contrast)
    }

    /// For each of the stream's frames, whether colour was too weak to move any boundary.
    pub fn gave_only_the_grid(&self) -> Result<Vec<bool>> {
        let tallies = self.contrast()?;
        let frames = tallies.chunks(2).enumerate();
        Ok(frames.map(|(frame, tally)| self.context.layout_of(frame).centres > 1 && is_weak(tally)).collect())
    }

    /// The living centres, for the caller. They take less memory than the sums of a running job.
    pub fn read(&self) -> Result<crate::Centres> {
        Ok(self.read_frames()?.swap_remove(0))
    }

    /// Those of each of the stream's frames.
    pub fn read_frames(&self) -> Result<Vec<crate::Centres>> {
        let Context { runtime, stream, task, .. } = self.context;
        let geometry = &task.geometry;
        let channels = task.channels();
        let axes = geometry.spatial.len();
        let room = self.centres.records.len();
        runtime.pool.make_room(stream, (8 * room * (axes + channels)) as u64);
        let mut living = Vec::from_iter((0..self.units.len()).map(|frame| {
            let most = self.context.layout_of(frame).centres;
            let positions = Vec::with_capacity(most * axes);
            Living { positions, colours: Vec::with_capacity(most * channels), seeds: Vec::new() }
        }));

        let mut places = (0..self.units.len()).flat_map(|frame| (0..room as u32).map(move |seed| (frame, seed)));
        let all_records = self.centres.records.with_frames(stream.frames()).pieces(READ_CENTRES);
        let all_features = self.centres.colours.with_frames(stream.frames()).pieces(READ_CENTRES * channels);
        for (records, features) in all_records.zip(all_features) {
            let records = stream.bus().read_piece(records)?;
            let features = stream.bus().read_piece(features)?;
            for ((record, features), (frame, seed)) in records.iter().zip(features.chunks(channels)).zip(&mut places) {
                if record.is_dead() {
                    continue;
                }
                let position = M::position(record);
                let mut row = [0.0; 3];
                for (axis, spatial) in (0..3).filter_map(|axis| Some((axis, geometry.spatial_axis(axis)?))) {
                    row[spatial] = position[axis].min(f64::from(geometry.shape[axis] - 1));
                }
                let ColourScale { offset, gain } = self.units[frame].colour_scale;
                let Living { positions, colours, seeds } = &mut living[frame];
                positions.extend(&row[..axes]);
                colours.extend(features.iter().map(|feature| offset + gain * feature.double()));
                seeds.extend(task.options.track.then_some(seed));
            }
        }

        let table = |values: Vec<f64>, columns: usize| {
            Array2::from_shape_vec((values.len() / columns, columns), values).expect("the rows are whole")
        };
        let centres = |(frame, Living { positions, colours, seeds }): (usize, Living)| {
            let scale = Scale { step: self.units[frame].step, ..self.context.layout_of(frame).scale };
            let origin = Some((geometry.shape, scale));
            crate::Centres { positions: table(positions, axes), colours: Some(table(colours, channels)), origin, seeds }
        };
        Ok(living.into_iter().enumerate().map(centres).collect())
    }
}

/// The rows of one frame's [`crate::Centres`].
struct Living {
    positions: Vec<f64>,
    colours: Vec<f64>,
    seeds: Vec<u32>,
}

fn contrast_threshold<T: Real>(task: &Task<'_>, units: &Units) -> T {
    T::of(WEAK_COLOUR * (task.compactness / units.colour_scale.gain).powi(2))
}
