//! Takes a group of frames from their facts to their labels. The stages are those of a job in memory.

use slic_kernels::Buf;
use slic_kernels::connect::{CLAIMED, Owned};
use slic_kernels::features::{Features, Levels};
use slic_kernels::range::Population;
use slic_kernels::update::Sums;

use crate::drivers::refine::{FeatureStep, Passes, refine};
use crate::drivers::summary::{Outcome, add_outcome, before_outcome};
use crate::plan::{Block, Clustering, Connection, Ending, Recipe, Seeds};
use crate::stages::exact::{self, ExactKMeans};
use crate::stages::facts::Facts;
use crate::stages::fast::{KMeans, Step};
use crate::stages::features::{FeatureMaker, Prepared};
use crate::stages::finish::in_frames::{number_clusters, settle};
use crate::stages::finish::renumber;
use crate::stages::pieces::PieceScratch;
use crate::stages::refine::Refiner;
use crate::stages::similar::{Counts, Similar};
use crate::stages::{Context, mask_seeds};
use crate::twins::Vectors;
use crate::{Centres, Result, Stage, Summary};

/// A group whose samples have been looked at. Its buffers are those of the first frame.
pub(super) struct Surveyed<'a> {
    context: Context<'a>,
    voxels: Population,
    labels: Buf<u32>,
    /// Those of each frame that is to be segmented, of which there is at least one.
    wanted: &'a [Option<Facts>],
    /// Those that each frame runs with.
    frames: Vec<&'a Facts>,
}

/// What has become of each frame.
struct Outcomes {
    counts: Vec<u32>,
    only_grid: Vec<bool>,
    /// There are none unless they are kept.
    centres: Vec<Centres>,
}

/// Fast mode's connected labels.
struct Clustered<'a> {
    k_means: KMeans<'a>,
    labelled: Labelled,
}

struct Labelled {
    counts: Vec<u32>,
    /// Each frame's count without its islands of weak labels.
    strong: Vec<u32>,
}

impl<'a> Surveyed<'a> {
    pub fn new(context: Context<'a>, voxels: Population, labels: Buf<u32>, wanted: &'a [Option<Facts>]) -> Self {
        let any = wanted.iter().flatten().next().expect("a frame is to be segmented");
        let frames = wanted.iter().map(|facts| facts.as_ref().unwrap_or(any)).collect();
        Self { context, voxels, labels, wanted, frames }
    }

    pub fn run(&self) -> Result<Vec<Option<Summary>>> {
        let task = self.context.task;
        let mut summaries = Vec::new();
        // The host writes the summaries while the device iterates.
        let meanwhile = &mut || {
            let frames = self.wanted.iter().enumerate();
            summaries = frames.map(|(frame, facts)| Some(before_outcome(self.of(frame), facts.as_ref()?))).collect();
        };
        let Outcomes { counts, only_grid, centres } = match (task.is_exact(), task.dtype.is_single()) {
            (false, _) => self.run_fast(meanwhile)?,
            (true, true) => self.run_exact::<f32>(meanwhile)?,
            (true, false) => self.run_exact::<f64>(meanwhile)?,
        };
        let mut centres = centres.into_iter();
        for (frame, summary) in summaries.iter_mut().enumerate() {
            let centres = centres.next();
            if let Some(summary) = summary {
                let outcome = Outcome { count: counts[frame], only_grid: only_grid[frame] };
                add_outcome(summary, self.of(frame), self.frames[frame], outcome);
                summary.centres = centres.map(Box::new);
            }
        }
        Ok(summaries)
    }

    /// The context with a frame's own layout.
    fn of(&self, frame: usize) -> Context<'a> {
        Context { layout: self.context.layout_of(frame), ..self.context }
    }

    fn block(&self) -> Block {
        let geometry = &self.context.task.geometry;
        let area = geometry.slab(geometry.planes());
        Block { core: area, held: area }
    }

    fn run_fast(&self, meanwhile: &mut dyn FnMut()) -> Result<Outcomes> {
        let context = self.context;
        let Recipe { looks: _, seeds, clustering: _, connection: _, ending, reads_centres } = context.task.recipe();
        let mask_seeds = match seeds {
            Seeds::Mask => mask_seeds::in_frames::seeds(context, self.voxels.mask)?,
            Seeds::Lattice | Seeds::Given => Vec::new(),
        };
        let maker = FeatureMaker::fast(context, &self.frames, self.voxels.voxels, true)?;
        let image = maker.make(self.block(), self.voxels)?;
        let clustered = self.cluster(image, &mask_seeds, &[], meanwhile)?;
        match ending {
            Ending::Deliver | Ending::Settle => {
                let clusters = clustered.k_means.finish()?;
                let centres = if reads_centres { clusters.read_frames()? } else { Vec::new() };
                Ok(Outcomes { counts: clustered.labelled.counts, only_grid: clusters.gave_only_the_grid()?, centres })
            }
            Ending::Refine => self.refine(&maker, image, &mask_seeds, clustered),
        }
    }

    /// Takes fast mode from the seeds to connected labels. Colour does not count in the frames that are `by_position`.
    fn cluster(
        &self,
        image: Prepared<f32>,
        mask_seeds: &[Vec<[u32; 3]>],
        by_position: &[usize],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Clustered<'a>> {
        let task = self.context.task;
        let mut k_means = KMeans::new(self.context, &self.frames, false)?;
        for &frame in by_position {
            k_means.ignore_colour(frame);
        }
        k_means.keep_boxes()?;
        k_means.seed(mask_seeds)?;
        for &clustering in task.recipe().clustering {
            for step in Step::of(clustering, task) {
                k_means.visit((step, 0), image, self.labels, true)?;
                if step != Step::Label {
                    k_means.conclude(step)?;
                }
            }
            match clustering {
                Clustering::ByPosition => k_means.settle_mask_seeds()?,
                Clustering::ByColour => meanwhile(),
            }
        }
        let labelled = self.connect(k_means.last_sums())?;
        Ok(Clustered { k_means, labelled })
    }

    fn refine(
        &self,
        maker: &FeatureMaker<'_, Levels>,
        image: Prepared<f32>,
        mask_seeds: &[Vec<[u32; 3]>],
        mut clustered: Clustered<'a>,
    ) -> Result<Outcomes> {
        let context = self.context;
        let has_too_few = |&frame: &usize| {
            let strong = clustered.labelled.strong[frame];
            let refinement = context.layout_of(frame).refinement.filter(|_| self.wanted[frame].is_some());
            refinement.is_some_and(|refinement| refinement.needs_more_than(strong))
        };
        let by_position = Vec::from_iter((0..self.frames.len()).filter(has_too_few));
        if !by_position.is_empty() {
            // The other frames get the same labels again.
            drop(clustered);
            clustered = self.cluster(image, mask_seeds, &by_position, &mut || ())?;
        }
        let Clustered { k_means, labelled } = clustered;
        let only_grid = k_means.gave_only_the_grid()?;
        drop(k_means);

        let block = self.block();
        let sharp = if maker.blurs() { maker.make_sharp(block.core, self.voxels)? } else { image };
        let mut passes = WholeFrames { context, block, labels: self.labels, features: sharp.features };
        let refined = refine(&Refiner::new(context, &self.frames), &mut passes, &labelled.counts)?;
        renumber(context.stream, self.labels, Buf::EMPTY, context.task.options.start_label)?;
        Ok(Outcomes { counts: refined.counts, only_grid, centres: refined.centres })
    }

    fn run_exact<T: Vectors>(&self, meanwhile: &mut dyn FnMut()) -> Result<Outcomes> {
        // Exact mode places its own seeds, and `connect` follows the rest.
        let Recipe { looks: _, seeds: _, clustering, connection: _, ending: _, reads_centres } =
            self.context.task.recipe();
        let maker = exact::feature_maker::<T>(self.context, &self.frames)?;
        let mut k_means = ExactKMeans::new(self.context, maker.make(self.block(), self.voxels)?)?;
        k_means.clusters.keep_boxes()?;
        for &clustering in clustering {
            k_means.iterate(clustering, self.labels)?;
        }
        k_means.label(self.labels)?;
        meanwhile();
        let counts = self.connect(Sums::NONE)?.counts;
        let centres = if reads_centres { k_means.clusters.read_frames()? } else { Vec::new() };
        Ok(Outcomes { counts, only_grid: k_means.clusters.gave_only_the_grid()?, centres })
    }

    /// Makes the labels final or, for refinement, count from 0.
    fn connect(&self, sums: Sums) -> Result<Labelled> {
        let context = self.context;
        let Context { runtime, stream, task, monitor, .. } = context;
        let Recipe { looks: _, seeds: _, clustering: _, connection, ending, reads_centres: _ } = task.recipe();
        let similar = match connection {
            Connection::None => {
                let counts = number_clusters(context, self.labels)?;
                monitor.spent(Stage::Connect)?;
                return Ok(Labelled { strong: counts.clone(), counts });
            }
            Connection::Skimage => None,
            Connection::Similar => Some(Similar::new(context, Counts::of(context.plan(), true), sums)?),
        };
        let image = task.geometry.dims();
        let area = self.block().core;
        let mut scratch = runtime.lease(|arena| PieceScratch::new(arena, context.plan(), self.labels.len()))?;
        scratch.take_own_sizes(context)?;
        let pieces = scratch.find(stream, self.labels, image)?;
        let adoption = match &similar {
            Some(similar) => similar.choose(Owned { pieces, begin: 0, area, core: area, image })?,
            None => scratch.adopt(context, pieces)?,
        };
        let paint = |offset: u32| -> Result<Vec<u32>> {
            let totals = scratch.paint_frames(stream, adoption, offset, 0)?;
            Ok(totals.into_iter().map(|[kept, shared]| kept.max(shared)).collect())
        };
        let labelled = match ending {
            Ending::Deliver => {
                let counts = paint(task.options.start_label)?;
                Labelled { strong: counts.clone(), counts }
            }
            // A job that is not tracked has weak labels to settle.
            Ending::Settle | Ending::Refine => {
                let weak = scratch.weaken_frames(stream, adoption)?;
                let strong = paint(CLAIMED)?;
                drop(scratch);
                Labelled { counts: settle(context, self.labels, strong.clone(), &weak)?, strong }
            }
        };
        monitor.spent(Stage::Connect)?;
        Ok(labelled)
    }
}

/// A pass over frames is one block.
struct WholeFrames<'a> {
    context: Context<'a>,
    block: Block,
    labels: Buf<u32>,
    features: Features<f32>,
}

impl Passes for WholeFrames<'_> {
    fn with_features(&mut self, _: bool, step: &mut FeatureStep<'_>) -> Result<()> {
        let features = self.features;
        self.read_labels(&mut |block, labels| step(block, labels, (block.core, features)))
    }

    fn read_labels(&mut self, step: &mut dyn FnMut(Block, Buf<u32>) -> Result<()>) -> Result<()> {
        step(self.block, self.labels)?;
        self.context.monitor.advance(Stage::Refine, 0)
    }

    fn rewrite(&mut self, step: &mut dyn FnMut(Buf<u32>) -> Result<()>) -> Result<()> {
        self.read_labels(&mut |_, labels| step(labels))
    }
}
