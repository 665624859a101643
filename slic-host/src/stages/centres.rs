//! The centres of a running job, and the steps that both modes take with them.

use std::cell::RefCell;

use ndarray::Array2;
use slic_kernels::Buf;
use slic_kernels::assign::Search;
use slic_kernels::centres::Centres;
use slic_kernels::geometry::each_axis;
use slic_kernels::metric::Metric;
use slic_kernels::probe::Contrast;
use slic_kernels::real::Real;
use slic_kernels::seed::{Lattice, Seed};
use slic_kernels::update::Link;

use super::Context;
use super::assign::BoxCache;
use super::features::Prepared;
use crate::plan::Plan;
use crate::runtime::{Arena, Lease};
use crate::twins::Vectors;
use crate::values::Scale;
use crate::{Result, Stage};

/// A colour term below this, where a step counts as 1, moves a boundary by less than a fortieth of a step.
const WEAK_COLOUR: f64 = 0.05;
/// The result is only the grid if fewer than one voxel in this many sees a stronger colour term.
const RARE: u64 = 200;
/// Centres that are brought to the host at a time.
const READ_CENTRES: usize = 1 << 13;

/// A feature is `(colour - offset) / gain`, where a colour is what the caller sees.
#[derive(Clone, Copy)]
pub(crate) struct ColourScale {
    pub offset: f64,
    pub gain: f64,
}

pub(crate) struct CentreScratch<T> {
    centres: Centres<T>,
    /// SLICO's state, or empty.
    spreads: Buf<u64>,
    /// What [`Contrast`] found.
    contrast: Buf<u64>,
}

impl<T: Real> CentreScratch<T> {
    pub fn new(arena: &mut Arena, Plan { task, layout, .. }: Plan<'_>) -> Self {
        let centres = Centres {
            records: arena.buffer(layout.centres),
            colours: arena.buffer(layout.centres * task.channels()),
            heads: arena.buffer(layout.cells.dims.voxels()),
            cells: layout.cells,
        };
        Self { centres, spreads: arena.buffer_if(task.options.slic_zero, layout.centres), contrast: arena.buffer(2) }
    }
}

pub(crate) struct Clusters<'a, M: Metric> {
    pub(super) context: Context<'a>,
    pub(super) centres: Centres<M::T>,
    pub(super) metric: M,
    /// Each frame's weight of colour in place of the metric's, or empty.
    pub(super) colour_weights: Buf<f32>,
    pub(super) search: Search,
    pub(super) spreads: Buf<u64>,
    pub(super) colour_scale: ColourScale,
    /// The layout's, but for the step that a mask's seeds give.
    pub(super) scale: Scale,
    pub(super) boxes: RefCell<Option<BoxCache>>,
    scratch: Lease<CentreScratch<M::T>>,
}

impl<'a, M: Metric<T: Vectors>> Clusters<'a, M> {
    /// `unit_offset` is the offset along each axis whose spatial distance is 1.
    pub(super) fn new(
        context: Context<'a>,
        metric: M,
        unit_offset: [f64; 3],
        colour_scale: ColourScale,
    ) -> Result<Self> {
        let Context { runtime, stream, task, layout, .. } = context;
        let scratch = runtime.lease(|arena| CentreScratch::new(arena, context.plan()))?;
        let CentreScratch { centres, spreads, contrast } = *scratch;
        stream.fill(centres.colours, 0)?;
        stream.fill(spreads, 0)?;
        stream.fill(contrast, 0)?;
        // Exact mode rounds its windows, and in single precision its coordinates.
        let slack = each_axis(|axis| if M::EXACT { 1 + (task.geometry.shape[axis] >> 22) as i32 } else { 0 });
        let far = each_axis(|axis| layout.reach()[axis] as i32 + slack[axis]);
        let inner = each_axis(|axis| far[axis].min((0.8 * layout.scale.gap[axis]).ceil() as i32));
        let rounding = slack.map(|slack| slack.max(1));
        let search = Search { inner, far, rounding, unit_offset: unit_offset.map(|offset| offset as f32) };
        Ok(Self {
            context,
            centres,
            metric,
            colour_weights: Buf::EMPTY,
            search,
            spreads,
            colour_scale,
            scale: layout.scale,
            boxes: RefCell::default(),
            scratch,
        })
    }

    pub(super) fn seed_lattice(&self, lattice: Lattice) -> Result<()> {
        self.context.stream.map(Seed::<M> { lattice, records: self.centres.records })
    }

    pub(super) fn seed_at(&self, positions: impl Iterator<Item = [f64; 3]>) -> Result<()> {
        self.context.stream.bus().write_all(positions.map(M::centre), self.centres.records)
    }

    /// Starts from the caller's centres, and says whether they have colours.
    pub(super) fn seed_given(&self) -> Result<bool> {
        let Context { stream, task, .. } = self.context;
        let Some(seeds) = task.seeds else { return Ok(false) };
        let rows = seeds.positions.rows().into_iter();
        let coordinate =
            |seed: &ndarray::ArrayView1<f64>, axis| task.geometry.spatial_axis(axis).map_or(0.0, |axis| seed[axis]);
        self.seed_at(rows.map(|seed| each_axis(|axis| coordinate(&seed, axis))))?;
        let ColourScale { offset, gain } = self.colour_scale;
        let Some(colours) = seeds.colours.as_ref().filter(|_| gain > 0.0) else { return Ok(false) };
        // The bound keeps colours that were on another scale from overflowing.
        let bound: f64 = if M::EXACT { 1e15 } else { 1e8 };
        let feature = |colour: &f64| M::T::of((-bound).at_least((colour - offset) / gain).min(bound));
        stream.bus().write_all(colours.iter().map(feature), self.centres.colours)?;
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
        let Context { stream, task, layout, .. } = self.context;
        if task.options.iterations() == 1 || task.follows_noise() {
            return Ok(());
        }
        stream.map(Contrast {
            centres: Centres { heads, ..self.centres },
            area,
            features,
            mask,
            image: task.geometry.dims(),
            margin: layout.scale.gap.map(|gap| gap.ceil() as i32),
            threshold: M::T::of(WEAK_COLOUR * (task.compactness / self.colour_scale.gain).powi(2)),
            tally: self.scratch.contrast,
        })
    }

    /// For each of the stream's frames, whether colour was too weak to move any boundary.
    pub fn gave_only_the_grid(&self) -> Result<Vec<bool>> {
        let tallies = self.context.stream.bus().read(self.scratch.contrast)?;
        Ok(tallies.chunks(2).map(|tally| self.context.layout.centres > 1 && tally[1] * RARE < tally[0]).collect())
    }

    /// The living centres, for the caller. They take less memory than the sums of a running job.
    pub fn read(&self) -> Result<crate::Centres> {
        let Context { runtime, stream, task, .. } = self.context;
        let (geometry, channels, ColourScale { offset, gain }) = (&task.geometry, task.channels(), self.colour_scale);
        let (all, axes) = (self.centres.records.len(), geometry.spatial.len());
        runtime.pool.make_room(stream, (8 * all * (axes + channels)) as u64);
        let (mut positions, mut colours) = (Vec::with_capacity(all * axes), Vec::with_capacity(all * channels));
        let (mut numbers, mut seeds) = (0.., Vec::new());
        let features = self.centres.colours.pieces(READ_CENTRES * channels);
        for (records, features) in self.centres.records.pieces(READ_CENTRES).zip(features) {
            let (records, features) = (stream.bus().read(records)?, stream.bus().read(features)?);
            let living = records.iter().zip(&mut numbers).filter(|(record, _)| task.options.track && !record.is_dead());
            seeds.extend(living.map(|(_, seed)| seed));
            for (record, features) in records.iter().zip(features.chunks(channels)).filter(|(at, _)| !at.is_dead()) {
                let (position, mut row) = (M::position(record), [0.0; 3]);
                for (axis, spatial) in (0..3).filter_map(|axis| Some((axis, geometry.spatial_axis(axis)?))) {
                    row[spatial] = position[axis].min(f64::from(geometry.shape[axis] - 1));
                }
                positions.extend(&row[..axes]);
                colours.extend(features.iter().map(|feature| offset + gain * feature.double()));
            }
        }
        let table = |values: Vec<f64>, columns: usize| {
            Array2::from_shape_vec((values.len() / columns, columns), values).expect("the rows are whole")
        };
        let (positions, colours) = (table(positions, axes), Some(table(colours, channels)));
        Ok(crate::Centres { positions, colours, origin: Some((geometry.shape, self.scale)), seeds })
    }
}
