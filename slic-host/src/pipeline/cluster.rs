//! The centres of a running job, and the steps that both modes take with them.

use ndarray::Array2;
use slic_kernels::Buf;
use slic_kernels::assign::{Assign, Assignment, Search};
use slic_kernels::centres::{Centre, Centres};
use slic_kernels::geometry::each_axis;
use slic_kernels::metric::Metric;
use slic_kernels::probe::Contrast;
use slic_kernels::real::Real;
use slic_kernels::seed::{Lattice, Seed};
use slic_kernels::update::{Link, Sums};

use super::Context;
use super::features::Prepared;
use crate::backend::Vectors;
use crate::layout::Scale;
use crate::{Result, Stage};

/// A colour term below this, where a step counts as 1, moves a boundary by less than a fortieth of a step.
const WEAK_COLOUR: f64 = 0.05;
/// The result is only the grid if fewer than one voxel in this many sees a stronger colour term.
const RARE: u64 = 200;

/// What a mode's run found.
pub(super) struct Outcome {
    pub count: u32,
    pub only_grid: bool,
    pub centres: Option<crate::Centres>,
}

/// A feature is `(colour - offset) / gain`, where a colour is what the caller sees.
#[derive(Clone, Copy)]
pub(super) struct ColourScale {
    pub offset: f64,
    pub gain: f64,
}

pub(super) struct Clusters<'a, M: Metric> {
    context: Context<'a>,
    pub centres: Centres<M::T>,
    pub metric: M,
    pub search: Search,
    /// SLICO's state, or empty.
    pub spreads: Buf<u64>,
    colour_scale: ColourScale,
    tally: Buf<u64>,
}

impl<'a, M: Metric<T: Vectors>> Clusters<'a, M> {
    /// `unit_offset` is the offset along each axis whose spatial distance is 1.
    pub fn new(context: Context<'a>, metric: M, unit_offset: [f64; 3], colour_scale: ColourScale) -> Result<Self> {
        let Context { queue, task, layout, .. } = context;
        let centres = Centres {
            records: queue.buffer("centres", layout.centres)?,
            colours: queue.filled("colours", layout.centres * task.geometry.channels as usize, 0)?,
            heads: queue.buffer("cell heads", layout.cells.dims.voxels())?,
            cells: layout.cells,
        };
        // Exact mode rounds its windows, and in single precision its coordinates.
        let slack = each_axis(|axis| if M::EXACT { 1 + (task.geometry.shape[axis] >> 22) as i32 } else { 0 });
        let far = each_axis(|axis| 2 * layout.scale.window[axis] as i32 + slack[axis]);
        let near = each_axis(|axis| far[axis].min((0.8 * layout.scale.gap[axis]).ceil() as i32));
        let rounding = slack.map(|slack| slack.max(1));
        let search = Search { near, far, rounding, unit_offset: unit_offset.map(|offset| offset as f32) };
        let spreads = if task.options.slic_zero { queue.filled("spreads", layout.centres, 0)? } else { Buf::EMPTY };
        Ok(Self { context, centres, metric, search, spreads, colour_scale, tally: queue.filled("tally", 2, 0)? })
    }

    pub fn seed_lattice(&self, lattice: Lattice) -> Result<()> {
        self.context.queue.map(Seed::<M> { lattice, records: self.centres.records })
    }

    pub fn seed_at(&self, positions: impl Iterator<Item = [f64; 3]>) -> Result<()> {
        self.context.queue.write(&positions.map(M::centre).collect::<Vec<_>>(), self.centres.records)
    }

    /// Starts from the caller's centres, and says whether they have colours.
    pub fn seed_given(&self) -> Result<bool> {
        let Context { queue, task, .. } = self.context;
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
        queue.write(&colours.iter().map(feature).collect::<Vec<_>>(), self.centres.colours)?;
        Ok(true)
    }

    /// Empties the cells, and returns the kernel that fills them again.
    pub fn unlink(&self) -> Result<Link<M>> {
        self.context.queue.fill(self.centres.heads, 0xff)?;
        Ok(Link { metric: self.metric, centres: self.centres, spreads: self.spreads })
    }

    /// Makes new positions and a new metric take effect.
    pub fn link(&self, stage: Stage) -> Result<()> {
        self.context.queue.map(self.unlink()?)?;
        self.context.monitor.spent(stage)
    }

    pub fn assign(&self, prepared: Prepared<M::T>, labels: Buf<u32>, sums: Sums) -> Result<()> {
        let (Self { metric, search, centres, .. }, Prepared { slab, features, mask }) = (self, prepared);
        let job =
            Assignment { metric: *metric, search: *search, centres: *centres, slab, features, mask, labels, sums };
        let queue = self.context.queue;
        // Single precision is rare in exact mode, and not worth the time that its own copies take to compile.
        if const { M::EXACT && <M::T as Real>::SINGLE } {
            queue.run(Assign::<M, 0>::new(job))
        } else {
            match features.channels {
                1 => queue.run(Assign::<M, 1>::new(job)),
                3 => queue.run(Assign::<M, 3>::new(job)),
                _ => queue.run(Assign::<M, 0>::new(job)),
            }
        }
    }

    /// Samples how much colour matters in some planes.
    pub fn probe(&self, Prepared { slab, features, mask }: Prepared<M::T>) -> Result<()> {
        let Context { queue, task, layout, .. } = self.context;
        queue.map(Contrast {
            centres: self.centres,
            slab,
            features,
            mask,
            image_voxels: task.geometry.voxels(),
            margin: layout.scale.gap.map(|gap| gap.ceil() as i32),
            threshold: M::T::of(WEAK_COLOUR * (task.compactness / self.colour_scale.gain).powi(2)),
            tally: self.tally,
        })
    }

    /// `scale` is the one that the run ended with.
    pub fn outcome(&self, count: u32, scale: Scale) -> Result<Outcome> {
        let Context { queue, task, layout, .. } = self.context;
        let tally = queue.read(self.tally)?;
        let only_grid = layout.centres > 1 && tally[1] * RARE < tally[0];
        Ok(Outcome { count, only_grid, centres: task.keep_centres.then(|| self.read_centres(scale)).transpose()? })
    }

    fn read_centres(&self, scale: Scale) -> Result<crate::Centres> {
        let (queue, geometry) = (self.context.queue, &self.context.task.geometry);
        let (records, features): (Vec<Centre<M::T>>, _) =
            (queue.read(self.centres.records)?, queue.read(self.centres.colours)?);
        let living: Vec<usize> = (0..records.len()).filter(|&index| !records[index].is_dead()).collect();
        let (channels, ColourScale { offset, gain }) = (geometry.channels as usize, self.colour_scale);
        let mut positions = Array2::zeros((living.len(), geometry.spatial.len()));
        for (mut row, &index) in positions.rows_mut().into_iter().zip(&living) {
            for (axis, coordinate) in M::position(&records[index]).into_iter().enumerate() {
                if let Some(spatial) = geometry.spatial_axis(axis) {
                    row[spatial] = coordinate.min(f64::from(geometry.shape[axis] - 1));
                }
            }
        }
        let colour =
            |(row, channel): (usize, usize)| offset + gain * features[living[row] * channels + channel].double();
        let colours = Some(Array2::from_shape_fn((living.len(), channels), colour));
        Ok(crate::Centres { positions, colours, origin: Some((geometry.shape, scale)) })
    }
}
