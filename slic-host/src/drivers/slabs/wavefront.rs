//! Takes fast mode's steps over the slabs, several in one pass over the input.
//!
//! A centre's window reaches R planes, so a step is done with a centre once it is R planes past it. The centre then moves
//! by R at most, and its new window reaches back another R. So the next step can follow about 3R behind, and steps travel
//! down the image as a wavefront, over a ring that holds the planes between the first and the last. Sums are integers, so
//! the labels are those of steps that wait for each other.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::features::Levels;

use super::feed::{FeatureFeed, slabs};
use crate::Result;
use crate::plan::{Layout, Plan};
use crate::runtime::{Arena, Lease};
use crate::stages::Context;
use crate::stages::fast::{KMeans, Step};

/// Slabs are a multiple of this many planes where they can be, which is the depth of a tile.
pub(super) const GRAIN: u32 = 8;

/// The planes by which a step follows the one before.
pub(super) fn lag(layout: &Layout) -> u64 {
    let [reach, cell] = [layout.reach()[0], layout.cells.edge(0)].map(u64::from);
    // Centres conclude by whole layers of cells. The last step also samples the cells within a gap of its voxels.
    let seen = reach.max(layout.scale.gap[0].ceil() as u64 + cell);
    (2 * reach + cell + seen).next_multiple_of(GRAIN.into())
}

/// Room for SLICO's labels of one slab, while the window is busy with the last step's.
pub(super) struct SlicoScratch(Buf<u32>);

impl SlicoScratch {
    pub fn new(arena: &mut Arena, Plan { task, .. }: Plan<'_>, steps: usize, slab: u32) -> Self {
        Self(arena.buffer_if(task.options.slic_zero && steps > 1, task.geometry.slab(0..slab).voxels()))
    }
}

/// The steps of one pass, and how far they have got.
#[derive(Default)]
struct Wave {
    /// Each step and its generation, and the layers of cells for which it has concluded.
    steps: Vec<((Step, usize), u32)>,
    /// The planes that the first step has passed. It goes on beyond the image until the last has left it.
    front: u64,
}

pub(super) struct Wavefront<'a, 'f> {
    context: Context<'a>,
    pub features: FeatureFeed<'a, 'f, Levels>,
    pub k_means: KMeans<'a>,
    slico: Lease<SlicoScratch>,
    wave: Wave,
}

impl<'a, 'f> Wavefront<'a, 'f> {
    pub fn new(context: Context<'a>, features: FeatureFeed<'a, 'f, Levels>, k_means: KMeans<'a>) -> Result<Self> {
        let sizes = features.sizes();
        let steps = sizes.most_steps();
        let slico = context.runtime.lease(|arena| SlicoScratch::new(arena, context.plan(), steps, sizes.slab))?;
        Ok(Self { context, features, k_means, slico, wave: Wave::default() })
    }

    /// Takes the steps. If the last is [`Step::Label`], its pass is left to [`Wavefront::label`]. `spare` is free until
    /// then, and has room for a slab's labels if there is SLICO.
    pub fn run(&mut self, steps: &[Step], spare: Buf<u32>) -> Result<()> {
        for pass in steps.rchunks(self.features.sizes().steps).rev() {
            let generations =
                pass.iter().scan(0, |moves, step| Some(std::mem::replace(moves, *moves + usize::from(step.moves()))));
            self.wave = Wave { steps: pass.iter().copied().zip(generations).map(|step| (step, 0)).collect(), front: 0 };
            match *pass {
                [.., Step::Label] => (),
                [step] => self.run_alone(step, spare)?,
                _ => {
                    self.advance_until(self.context.task.geometry.shape[0], None)?;
                    self.k_means.rebase(pass.iter().filter(|step| step.moves()).count());
                }
            }
        }
        Ok(())
    }

    fn run_alone(&mut self, step: Step, spare: Buf<u32>) -> Result<()> {
        let (geometry, sizes) = (&self.context.task.geometry, self.features.sizes());
        let spare = if self.slico.0.is_empty() { spare } else { self.slico.0 };
        // One slab's labels are still there in the next step, unless that is in a wave.
        let lasting = sizes.steps == 1 && sizes.slab >= geometry.shape[0];
        for planes in slabs(geometry.planes(), sizes.slab) {
            let block = self.features.bring_and_make(planes)?;
            self.k_means.visit((step, 0), block, spare.part(0, block.area.voxels().min(spare.len())), lasting)?;
        }
        self.k_means.conclude(step)
    }

    /// Moves the wave on until its last step has passed plane `end` or, if that is [`Step::Label`], may pass it.
    /// `labelled` is then the plane that it has come to.
    fn advance_until(&mut self, end: u32, labelled: Option<u32>) -> Result<()> {
        let Context { task, layout, .. } = self.context;
        let depth = task.geometry.shape[0];
        let sizes = self.features.sizes();
        let lag = lag(layout).next_multiple_of(sizes.grain(&task.geometry).into());
        let clip = |front: u64, behind: usize| front.saturating_sub(behind as u64 * lag).min(depth.into()) as u32;
        let last = self.wave.steps.len() - 1;
        while clip(self.wave.front, last) < end {
            // With all the features at hand, each step goes just as far as it must, in one launch.
            let needed = u64::from(end) + last as u64 * lag;
            let next = if sizes.streams_labels { needed } else { self.wave.front + u64::from(sizes.slab) };
            let front = self.wave.front..next;
            self.wave.front = front.end;
            self.features.bring(labelled.unwrap_or(clip(front.start, last))..clip(front.end, 0))?;
            for (behind, (step, concluded)) in self.wave.steps.iter_mut().enumerate() {
                let planes = clip(front.start, behind)..clip(front.end, behind);
                if planes.is_empty() || step.0 == Step::Label {
                    continue;
                }
                let (block, labels) = (self.features.make(planes.clone())?, self.slico.0);
                self.k_means.visit(*step, block, labels.part(0, block.area.voxels().min(labels.len())), false)?;
                let passed = layout.cells.along(0, planes.end as i32 - layout.reach()[0] as i32) as u32;
                let layers = if planes.end == depth { layout.cells.dims.0[0] } else { passed };
                self.k_means.conclude_layers(*step, std::mem::replace(concluded, layers)..layers)?;
            }
        }
        Ok(())
    }

    /// Ends the wave, once every plane has its labels.
    pub fn into_parts(self) -> (FeatureFeed<'a, 'f, Levels>, KMeans<'a>) {
        (self.features, self.k_means)
    }

    /// Writes the cluster labels of the next planes.
    pub fn label(&mut self, planes: Range<u32>, labels: Buf<u32>) -> Result<()> {
        let (geometry, slab) = (&self.context.task.geometry, self.features.sizes().slab);
        let &(step, _) = self.wave.steps.last().expect("the last pass is open");
        for (planes, labels) in slabs(planes, slab).zip(labels.pieces(geometry.slab(0..slab).voxels())) {
            if self.wave.steps.len() > 1 {
                self.advance_until(planes.end, Some(planes.start))?;
            }
            self.k_means.visit(step, self.features.bring_and_make(planes)?, labels, false)?;
        }
        Ok(())
    }
}
