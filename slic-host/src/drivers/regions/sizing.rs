//! What the steps of regions need. It adds up the stages' own descriptions of their scratch, and allocates nothing.
//!
//! A step holds its table throughout, and beside it first the slabs and then what it takes to make its result.

use slic_kernels::regions::intensity::is_narrow;
use slic_kernels::regions::missing::MissingSamples;
use slic_kernels::samples::Kind;

use super::sweep::Traffic;
use crate::plan::{FilterSize, RegionTask};
use crate::runtime::{Arena, Footprint, Stream};
use crate::stages::regions::adjacency::{self, EdgeScratch, PairSet};
use crate::stages::regions::axes::AxesScratch;
use crate::stages::regions::components::{self, Cleaning};
use crate::stages::regions::contrast::ContrastSums;
use crate::stages::regions::filters::FilterTables;
use crate::stages::regions::hierarchy::GraphSize;
use crate::stages::regions::index::{IdScratch, IdSet, Ids, KeptRows, RowFinder};
use crate::stages::regions::intensities::{IntensityScratch, IntensitySums};
use crate::stages::regions::key_set::SetSize;
use crate::stages::regions::majority::MarkSet;
use crate::stages::regions::merge;
use crate::stages::regions::neighbours::{GraphScratch, TableSize};
use crate::stages::regions::paint::Palette;
use crate::stages::regions::shapes::{MomentSums, ShapeScratch};
use crate::stages::regions::surfaces::FaceSums;
use crate::stages::regions::texture::{self, HistogramSums};
use crate::transfer::{Delivery, Supply};
use crate::values::regions::Grower;
use crate::{DType, Input, Result};

/// What a planner needs to know of an image that goes with the labels.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    supply: Supply,
    pub kind: Kind,
    pub channels: usize,
    pub missing: MissingSamples,
}

impl Header {
    pub fn new(stream: &Stream, task: &RegionTask, image: &Input<'_>) -> Result<Self> {
        let channel_axis = task.channel_axis_of(image.shape(), image.description())?;
        let channels = channel_axis.map_or(1, |axis| image.shape()[axis]);
        let axis = task.slab_axis + usize::from(channel_axis.is_some_and(|axis| axis <= task.slab_axis));
        Ok(Self {
            supply: Supply::along(stream, image, axis, channel_axis),
            kind: image.dtype.kind(),
            channels,
            missing: task.missing_in(image.dtype, channels, image.description()),
        })
    }
}

/// The same of a painting.
#[derive(Clone, Copy)]
pub(crate) struct Painting {
    pub delivery: Delivery,
    pub dtype: DType,
    pub channels: usize,
}

impl Painting {
    pub fn voxel_bytes(self) -> usize {
        self.dtype.size() * self.channels
    }
}

/// A step, without its data.
#[derive(Clone, Copy)]
pub(crate) enum Demand {
    Index,
    Shapes,
    Surfaces,
    Axes,
    Adjacency,
    Contrasts(Header),
    Intensities(Header),
    Histograms(Header, usize),
    Filters(Header, FilterSize),
    /// Of so many columns.
    NeighbourMeans(usize),
    /// Of so many classes.
    Smoothing(usize),
    Majority(Header),
    Merge(Header),
    Hierarchy(Header),
    Grower,
    Paint(Painting),
    Components(Painting, Cleaning),
}

/// How many keys each set has, as far as is known.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub regions: Option<usize>,
    pub pairs: Option<usize>,
    pub marks: Option<usize>,
}

impl Counts {
    /// That of a step's set, if it has one.
    pub fn of(&mut self, demand: Demand) -> Option<&mut Option<usize>> {
        match demand {
            Demand::Index => Some(&mut self.regions),
            Demand::Adjacency => Some(&mut self.pairs),
            Demand::Majority(_) => Some(&mut self.marks),
            _ => None,
        }
    }

    pub fn with(mut self, demand: Demand, keys: usize) -> Self {
        if let Some(count) = self.of(demand) {
            *count = Some(keys);
        }
        self
    }

    /// Fills in what is not known yet with what is usual.
    pub fn or_usual(self, task: &RegionTask) -> Self {
        let pairs = self.regions.map(|regions| adjacency::usual_pairs(task, regions));
        Self { pairs: self.pairs.or(pairs), marks: self.marks.or(self.regions), ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sizer<'a> {
    pub stream: &'a Stream,
    pub task: &'a RegionTask,
    pub labels: Supply,
    /// Whether every voxel's row is kept, or else the labels are read again.
    pub keeps_rows: bool,
    /// Whether results count.
    pub charges_results: bool,
    pub counts: Counts,
}

fn of(describe: impl FnOnce(&mut Arena)) -> Footprint {
    Footprint::of(describe)
}

impl Sizer<'_> {
    fn regions(&self) -> usize {
        self.counts.regions.unwrap_or(0)
    }

    fn pairs(&self) -> usize {
        self.counts.pairs.unwrap_or(0)
    }

    pub fn graph_size(&self, image: Header) -> GraphSize {
        GraphSize { frames: self.task.frames, regions: self.regions(), edges: self.pairs(), channels: image.channels }
    }

    pub fn table_size(&self, columns: usize, demand: Demand) -> TableSize {
        let smooths = matches!(demand, Demand::Smoothing(_));
        TableSize { regions: self.regions(), edges: self.pairs(), columns, smooths }
    }

    pub fn traffic(&self, demand: Demand) -> Traffic {
        let labels = Some(self.labels);
        let rows =
            Traffic { labels: labels.filter(|_| !self.keeps_rows), finds_rows: !self.keeps_rows, ..Traffic::default() };
        let with = |image: Header, reach: u32| Traffic {
            image: Some(image.supply),
            missing: (!image.missing.is_none()).then_some((image.missing, reach)),
            twice: !is_narrow(image.kind),
            ..rows
        };
        match demand {
            Demand::Index => Traffic { labels, ..Traffic::default() },
            Demand::Shapes | Demand::Axes => rows,
            Demand::Adjacency | Demand::Surfaces => Traffic { halo: adjacency::HALO, ..rows },
            Demand::Contrasts(image) => Traffic { halo: adjacency::HALO, ..with(image, 0) },
            Demand::Intensities(image) => with(image, 0),
            Demand::Histograms(image, _) => Traffic { halo: texture::HALO, ..with(image, 1) },
            Demand::Filters(image, size) => {
                Traffic { image: Some(image.supply), filters: Some((size, !image.missing.is_none())), ..rows }
            }
            Demand::NeighbourMeans(_) | Demand::Smoothing(_) => Traffic::default(),
            Demand::Majority(image) => Traffic { image: Some(image.supply), ..rows },
            Demand::Merge(_) | Demand::Hierarchy(_) | Demand::Grower => Traffic::default(),
            Demand::Components(painting, cleaning) => {
                Traffic { halo: components::HALO, parts: Some(cleaning), ..self.traffic(Demand::Paint(painting)) }
            }
            Demand::Paint(painting) => Traffic { canvas: Some((painting.delivery, painting.voxel_bytes())), ..rows },
        }
    }

    /// What a step leaves on the host, if that counts. For a painting, it is the caller's values.
    pub fn result(&self, demand: Demand) -> Footprint {
        let (task, regions) = (self.task, self.regions());
        let bytes = match demand {
            Demand::Index => Ids::bytes(task, regions),
            Demand::Shapes => ShapeScratch::result_bytes(regions, task.axes),
            Demand::Surfaces => FaceSums::result_bytes(regions),
            Demand::Axes => AxesScratch::result_bytes(regions, task.axes),
            Demand::Adjacency => EdgeScratch::result_bytes(task, self.pairs()),
            Demand::Contrasts(_) => ContrastSums::result_bytes(self.pairs()),
            Demand::Intensities(image) => IntensityScratch::result_bytes(regions * image.channels),
            Demand::Histograms(_, bins) => HistogramSums::result_bytes(regions, bins),
            Demand::Filters(image, size) => FilterTables::result_bytes(size, regions, image.channels),
            Demand::NeighbourMeans(columns) | Demand::Smoothing(columns) => {
                self.table_size(columns, demand).result_bytes()
            }
            Demand::Majority(_) => MarkSet::result_bytes(regions),
            // The new ids are made frame by frame, and then joined.
            Demand::Merge(_) => (2 * regions + task.frames) * size_of::<u32>(),
            Demand::Hierarchy(image) => self.graph_size(image).result_bytes(),
            Demand::Grower => Grower::bytes(regions, self.pairs())[0],
            Demand::Components(..) => task.frames * size_of::<u32>(),
            Demand::Paint(painting) => regions * painting.voxel_bytes(),
        };
        Footprint { device: 0, host: if self.charges_results { bytes as u64 } else { 0 } }
    }

    /// The step's result, and the whole painting if its frames must be put in another order.
    pub fn beside_painting(&self, demand: Demand, painting: Painting) -> Footprint {
        let reordered = usize::from(!self.task.is_in_order()) * self.task.voxels() * painting.voxel_bytes();
        self.result(demand) + Footprint { device: 0, host: reordered as u64 }
    }

    /// What growing takes of the host's memory beside its result, which is among it if results do not count.
    pub fn beside_grower(&self) -> u64 {
        let [held, working] = Grower::bytes(self.regions(), self.pairs());
        (working + if self.charges_results { 0 } else { held }) as u64
    }

    fn moments(&self) -> Footprint {
        Footprint::of(|arena| MomentSums::new(arena, self.task, self.regions()))
    }

    /// The least that a step needs, beside the rows and the moments.
    pub fn step(&self, demand: Demand) -> Footprint {
        let (Self { stream, task, counts, .. }, regions) = (*self, self.regions());
        let (none, set) = (Footprint::default(), |keys: Option<usize>| SetSize::for_keys(keys.unwrap_or(0)));
        let (table, finish) = match demand {
            Demand::Index => {
                let slots = usize::from(self.keeps_rows) * set(counts.regions).slots();
                (of(|a| _ = IdSet::new(a, set(counts.regions))), of(|a| _ = IdScratch::new(a, regions, slots)))
            }
            Demand::Shapes => (none, of(|a| _ = ShapeScratch::new(a, regions, task.axes))),
            Demand::Surfaces => (of(|a| _ = FaceSums::new(a, regions)), none),
            Demand::Axes => (none, of(|a| _ = AxesScratch::new(a, regions))),
            Demand::Adjacency => (
                of(|a| _ = PairSet::new(a, task, regions, set(counts.pairs))),
                of(|a| _ = EdgeScratch::new(a, self.pairs())),
            ),
            Demand::Contrasts(Header { kind, channels, .. }) => (
                of(|a| _ = IntensitySums::new(a, task, kind, regions * channels))
                    + of(|a| _ = ContrastSums::new(a, task, kind, channels, [regions, self.pairs()])),
                of(|a| _ = IntensityScratch::new(a, regions * channels)),
            ),
            Demand::Intensities(Header { kind, channels, .. }) => (
                of(|a| _ = IntensitySums::new(a, task, kind, regions * channels)),
                of(|a| _ = IntensityScratch::new(a, regions * channels)),
            ),
            Demand::Histograms(image, bins) => {
                (of(|a| _ = HistogramSums::new(a, task, image.kind, regions, bins)), none)
            }
            Demand::Filters(Header { channels, .. }, size) => (
                of(|a| _ = FilterTables::new(a, size, regions, channels)),
                of(|a| _ = FilterTables::means(a, size, regions, channels)),
            ),
            Demand::NeighbourMeans(columns) | Demand::Smoothing(columns) => {
                (none, of(|a| _ = GraphScratch::new(a, self.table_size(columns, demand))))
            }
            Demand::Majority(_) => (of(|a| _ = MarkSet::new(a, regions, set(counts.marks))), none),
            Demand::Merge(image) => (none, of(|a| _ = merge::scratch(a, regions, self.pairs(), image.channels))),
            Demand::Hierarchy(image) => {
                let size = self.graph_size(image);
                (none, of(|a| size.count_host(a)) + of(|a| size.scratch(a)))
            }
            Demand::Grower => (none, of(|a| a.count_host(self.beside_grower()))),
            Demand::Components(painting, _) => (self.beside_painting(demand, painting), none),
            Demand::Paint(painting @ Painting { dtype, channels, .. }) => {
                (of(|a| _ = Palette::new(a, regions, dtype, channels)) + self.beside_painting(demand, painting), none)
            }
        };
        table + self.traffic(demand).least(stream, task).1.or(finish + self.result(demand), stream)
    }

    /// The least for these steps in turn, from the start.
    pub fn all(&self, steps: &[Demand]) -> Footprint {
        let (stream, regions) = (self.stream, self.regions());
        let (rows, finder, entering) = match self.keeps_rows {
            true => (of(|a| _ = KeptRows::new(a, self.task)), Footprint::default(), Footprint::default()),
            false => (
                Footprint::default(),
                of(|a| _ = RowFinder::new(a, SetSize::for_keys(regions))),
                of(|a| _ = IdScratch::new(a, regions, 0)),
            ),
        };
        let (mut held, mut moments) = (rows + finder + self.result(Demand::Index), Some(self.moments()));
        let mut most = (rows + self.step(Demand::Index)).or(held + entering, stream);
        for &demand in steps {
            held = held + moments.take_if(|_| matches!(demand, Demand::Shapes | Demand::Axes)).unwrap_or_default();
            most = most.or(held + self.step(demand), stream);
            held = held + self.result(demand);
        }
        most
    }
}
