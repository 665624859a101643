//! The graphs that measure regions. Each block fills tables for the ids that it holds, and a tree of tasks merges them.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_row::Record;
use slic_kernels::regions::contact::contact;
use slic_kernels::regions::intensity::{LevelSums, SampleSums, takes_one_pass};
use slic_kernels::regions::missing::LeaveOut;
use slic_kernels::regions::shape::Moments;

use super::graph::{Graph, Pass};
use super::part::decode;
use super::work::{Outcome, Work};
use crate::drivers::Resources;
use crate::drivers::regions::State;
use crate::plan::{Geometry, Grid, RegionTask};
use crate::runtime::Runtime;
use crate::stages::regions::adjacency::{self, PairSet, first_slots};
use crate::stages::regions::axes::AxesScratch;
use crate::stages::regions::index::{KeptRows, refuse_negative};
use crate::stages::regions::intensities::{IntensityScratch, IntensitySums, STATISTICS};
use crate::stages::regions::key_set::{HasSet, SetSize};
use crate::stages::regions::shapes::{MomentSums, ShapeScratch};
use crate::stages::table::Table;
use crate::values::regions::{Adjacency, Intensities, PrincipalAxes, RegionOptions, Shapes};
use crate::{AxisChoice, DType, Description, Error, Input, Result};

/// What to find of the regions.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// Their shapes and principal axes.
    Shapes,
    /// The pairs that touch.
    Adjacency,
    /// The statistics of an image of this type, with so many channels. It is the job's second array, each
    /// block of which brings the image's description if it has one.
    Intensities(DType, usize),
}

/// What a [`Measure`] has found.
#[derive(Debug)]
#[allow(missing_docs)]
#[expect(clippy::large_enum_variant, reason = "a job makes one")]
pub enum Measured {
    Shapes(Shapes, PrincipalAxes),
    Adjacency(Adjacency),
    Intensities(Intensities),
}

/// The ids of some regions, and the faces across each axis between each pair of them.
#[derive(Serialize, Deserialize)]
struct Contacts {
    ids: Vec<u64>,
    pairs: Vec<([u64; 2], [u64; 3])>,
}

impl Contacts {
    fn merge(parts: &[Self]) -> Self {
        let mut ids = Vec::from_iter(parts.iter().flat_map(|part| part.ids.iter().copied()));
        ids.sort();
        ids.dedup();
        let mut pairs = Vec::from_iter(parts.iter().flat_map(|part| part.pairs.iter().copied()));
        pairs.sort();
        pairs.dedup_by(|(pair, more), (kept, faces)| {
            (pair == kept).then(|| *faces = each_axis(|axis| faces[axis] + more[axis])).is_some()
        });
        Self { ids, pairs }
    }
}

/// A measure of the regions of a label array, which has one frame.
#[derive(Clone)]
pub(crate) struct RegionJob {
    task: RegionTask,
    dtype: DType,
    measure: Measure,
}

/// The table of a kernel's records, with so many in a row.
fn table<R: Record>(ids: &[u64], words: &[u64], records: usize) -> Table {
    let mut table = Table::new(R::SUMS, R::WORDS - R::SUMS).times(records);
    ids.iter().zip(words.chunks(R::WORDS * records)).for_each(|(&id, row)| table.push(id, row.iter().copied()));
    table
}

impl RegionJob {
    pub fn new(
        options: &RegionOptions,
        (shape, dtype): (&[usize], DType),
        description: Option<&Description>,
        measure: Measure,
    ) -> Result<Self> {
        if let Some(axis) = options.frames.as_ref().filter(|&axis| *axis != AxisChoice::None) {
            return Err(Error::option("frames", axis, "none, since blocks are cut from one frame"));
        }
        let task = RegionTask::new(shape, dtype, description, &options.clone().frames(None))?;
        if let Measure::Intensities(_, channels) = measure {
            Geometry::new(&[shape, &[channels]].concat(), Some(Some(-1)))?;
        }
        Ok(Self { task, dtype, measure })
    }

    /// Shows `visit` the rows of a block's labels, and the id of each row.
    fn with_rows<R>(&self, work: &Work<'_>, visit: impl FnOnce(Rows, &State) -> Result<R>) -> Result<R> {
        let state = {
            let labels = &mut work.arrays.borrow_mut()[0];
            let mut task = RegionTask::new(labels.shape(), labels.dtype(), None, &RegionOptions::new())?;
            task.ids = self.task.ids.for_a_block();
            task.takes_negative_ids = true;
            if labels.dtype() != self.dtype || task.axes != self.task.axes {
                return Err(Error::input("a chunk's type or axes are not those that its array declares"));
            }
            State::new(work.runtime, &Resources::default(), task, labels, None)?
        };
        // Regions have the array's own axes, with 2D's padding first.
        let [core, held] = [work.core(), work.held()].map(|area| {
            let ranges = work.grid.ranges(area).into_iter().zip(3 - self.task.axes..);
            let point = Area { origin: [0; 3], dims: Dims([1; 3]) };
            ranges.fold(point, |area, (range, axis)| area.with(axis, range.start as u32..range.end as u32))
        });
        let of_voxel = state.kept_rows().expect("a state with no plan keeps its rows");
        let _synced = work.runtime.stream.sync_on_drop();
        visit(Rows { of_voxel, core, held, frame_depth: self.task.frame.0[0] }, &state)
    }

    fn moments(&self, work: &Work<'_>) -> Result<Outcome> {
        self.with_rows(work, |rows, State { ids, .. }| {
            let stream = &work.runtime.stream;
            let sums = work.runtime.lease(|arena| MomentSums::new(arena, &self.task, ids.of_row.len()))?;
            sums.clear(stream)?;
            sums.add(stream, rows)?;
            Ok(Outcome::default().and(&table::<Moments>(&ids.of_row, &stream.bus().read(sums.0.words)?, 1)))
        })
    }

    fn contacts(&self, work: &Work<'_>) -> Result<Outcome> {
        self.with_rows(work, |rows, State { task, ids, .. }| {
            let (stream, ids) = (&work.runtime.stream, ids.of_row.clone());
            for bits in SetSize::with_slots(first_slots(task, ids.len())).bits..=*SetSize::BITS.end() {
                let set = work.runtime.lease(|arena| PairSet::new(arena, task, ids.len(), SetSize::with_bits(bits)))?;
                set.clear(stream)?;
                set.add(stream, rows)?;
                if !set.set().is_full(stream)? {
                    let pairs = set.read(stream)?.into_iter();
                    let pairs =
                        pairs.map(|(pair, faces)| (pair.map(|row| ids[row as usize]), faces.map(u64::from))).collect();
                    return Ok(Outcome::default().and(&Contacts { ids, pairs }));
                }
            }
            Err(Error::input("a chunk is past the limit of 10^9 pairs of regions that touch; use smaller chunks"))
        })
    }

    /// The block's [`SampleSums`] and its ids or, given those of the `whole` regions, its [`LevelSums`].
    fn sums(&self, work: &Work<'_>, (dtype, channels): (DType, usize), whole: Option<Table>) -> Result<Outcome> {
        let missing = self.task.missing_in(dtype, channels, work.arrays.borrow().get(1).and_then(Input::description));
        self.with_rows(work, |rows, State { task, ids, .. }| {
            let (stream, ids) = (&work.runtime.stream, &ids.of_row);
            let room =
                (!missing.is_none()).then(|| work.runtime.lease(|arena| KeptRows::new(arena, task))).transpose()?;
            let present_in = |samples| {
                let Some(&KeptRows(present)) = room.as_deref() else { return Ok(rows) };
                stream.map(LeaveOut { rows, samples, missing, reach: 0, present })?;
                Ok::<_, Error>(Rows { of_voxel: present, ..rows })
            };
            let describe = |arena: &mut _| IntensitySums::new(arena, &self.task, dtype.kind(), ids.len() * channels);
            let sums = work.runtime.lease(describe)?;
            let [first, second] = sums.tables();
            sums.clear(stream)?;
            work.with_samples(1, |images| match (images, whole) {
                (&[image], None) if (image.kind, image.channels as usize) == (dtype.kind(), channels) => {
                    sums.add_samples(stream, present_in(image)?, image)?;
                    Ok(Outcome::default().and(&table::<SampleSums>(ids, &stream.bus().read(first)?, channels)).and(ids))
                }
                (&[image], Some(whole)) if whole.keys() == ids => {
                    stream.bus().write(whole.words(), first)?;
                    sums.add_levels(stream, present_in(image)?, image)?;
                    Ok(Outcome::default().and(&table::<LevelSums>(ids, &stream.bus().read(second)?, channels)))
                }
                _ => {
                    Err(Error::input("a chunk is not what its array declares, or has changed since it was first read"))
                }
            })
        })
    }

    /// The graph whose last task makes the one part that [`RegionJob::finish`] takes.
    pub fn graph(&self, chunks: &[Vec<usize>]) -> Result<Graph> {
        let geometry = Geometry::new(&self.task.shape, Some(None))?;
        let (mut graph, job) = (Graph::new(Grid::new(&geometry, chunks, [1; 3], adjacency::HALO)?), self.clone());
        let pass = |name| Pass::blocks(name).samples([0; 3]);
        match self.measure {
            Measure::Shapes => {
                let measured = graph.add(pass("moments"), move |work| job.moments(work));
                graph.total(measured, 0);
            }
            Measure::Adjacency => {
                let counted = graph.add(pass("contacts").samples(adjacency::HALO), move |work| job.contacts(work));
                graph.reduce(counted, 0, Contacts::merge);
            }
            Measure::Intensities(dtype, channels) => {
                let summed = graph.add(pass("sums"), move |work| job.sums(work, (dtype, channels), None));
                let mut tables = vec![graph.total(summed, 0)];
                if !takes_one_pass(dtype.kind(), geometry.voxels()) {
                    let (whole, job) = (graph.deal(tables[0], summed, 1), self.clone());
                    let levels = move |work: &Work<'_>| job.sums(work, (dtype, channels), Some(work.one(whole)?));
                    let summed = graph.add(pass("levels").takes([whole]), levels);
                    tables.push(graph.total(summed, 0));
                }
                graph.add(Pass::of(1, "tables").takes(tables.clone()), move |work| {
                    Ok(Outcome::default()
                        .and(&tables.iter().map(|&table| work.one(table)).collect::<Result<Vec<Table>>>()?))
                });
            }
        }
        Ok(graph)
    }

    /// The ids that all the blocks hold, less the background, which only they together can show.
    fn region_ids(&self, all: &[u64]) -> Result<Vec<u64>> {
        let background = self.task.ids.background(|bits| all.binary_search(&bits).is_ok());
        let background = background.and_then(|id| self.task.ids.bits(id));
        let ids: Vec<_> = all.iter().copied().filter(|&id| Some(id) != background).collect();
        refuse_negative(&self.task, 0, &ids)?;
        Ok(ids)
    }

    /// The regions' ids, and what was found of them.
    pub fn finish(&self, runtime: &Runtime, part: &[u8]) -> Result<(Vec<u64>, Measured)> {
        let (stream, task) = (&runtime.stream, &self.task);
        match self.measure {
            Measure::Shapes => {
                let table: Table = decode(part)?;
                let table = table.select(&self.region_ids(table.keys())?);
                let regions = table.keys().len();
                let sums = runtime.lease(|arena| MomentSums::new(arena, task, regions))?;
                stream.bus().write(table.words(), sums.0.words)?;
                let shapes =
                    runtime.lease(|a| ShapeScratch::new(a, regions, task.axes))?.finish(stream, sums.0, task.axes)?;
                let axes =
                    runtime.lease(|arena| AxesScratch::new(arena, regions))?.finish(stream, sums.0, task.axes)?;
                Ok((table.keys().to_vec(), Measured::Shapes(shapes, axes)))
            }
            Measure::Adjacency => {
                let Contacts { ids, mut pairs } = decode(part)?;
                let ids = self.region_ids(&ids)?;
                pairs.retain(|(pair, _)| pair.iter().all(|id| ids.binary_search(id).is_ok()));
                let row = |(edge, end): (usize, usize)| ids.partition_point(|&id| id < pairs[edge].0[end]) as u32;
                let edges = Array2::from_shape_fn((pairs.len(), 2), row);
                let contacts = pairs.iter().map(|(_, faces)| contact(|axis| faces[axis], task.face_areas())).collect();
                Ok((ids, Measured::Adjacency(Adjacency { edges, contacts, frame_offsets: vec![0, pairs.len()] })))
            }
            Measure::Intensities(dtype, channels) => {
                let tables: Vec<Table> = decode(part)?;
                let ids = &self.region_ids(tables.first().map_or(&[][..], Table::keys))?;
                let tables: Vec<_> = tables.iter().map(|table| table.select(ids)).collect();
                let sums =
                    runtime.lease(|arena| IntensitySums::new(arena, task, dtype.kind(), ids.len() * channels))?;
                tables
                    .iter()
                    .zip(sums.tables())
                    .try_for_each(|(table, target)| stream.bus().write(table.words(), target))?;
                let scratch = runtime.lease(|arena| IntensityScratch::new(arena, ids.len() * channels))?;
                let statistics = scratch.finish(stream, &sums, [STATISTICS, ids.len(), channels])?;
                Ok((ids.to_vec(), Measured::Intensities(Intensities(statistics))))
            }
        }
    }
}
