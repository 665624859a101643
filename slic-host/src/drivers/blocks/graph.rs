//! The passes of a job, and the routes by which parts go from task to task.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::processor::Processor;
use super::work::{Given, Outcome, Work};
use crate::plan::{Grid, Neighbour};
use crate::stages::table::Table;
use crate::{Error, Result};

/// The most parts that one task merges.
const FAN_IN: usize = 16;

/// Where one of the parts that a task reads comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The task's pass.
    pub pass: usize,
    /// Its number within that pass.
    pub task: usize,
    /// The place in [`Outcome::parts`].
    pub part: usize,
    /// Whether an earlier task of the reader's own block made it. The two are best run in one place, where the reader may
    /// as well be given all that task's parts.
    pub is_own: bool,
}

/// What a task must be given.
#[derive(Clone, Debug)]
pub struct Needs {
    /// The box of each of the job's arrays that it reads, as a range of each spatial axis.
    pub samples: Option<Vec<Range<usize>>>,
    /// The parts that it reads, in order.
    pub parts: Vec<Address>,
}

/// A pass, for whoever runs it.
#[derive(Clone, Debug)]
pub struct PassInfo {
    /// What it does. Passes of one name take about equally long.
    pub name: &'static str,
    /// Its tasks. If there is one for each block, they are in raster order.
    pub tasks: Vec<Needs>,
}

/// Which tasks of an earlier pass a task reads a part of. A *row* is the blocks that differ only along the last axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// That of the same number.
    Own,
    /// The only one.
    Only,
    /// The only one, which makes a part for each reader in turn.
    Dealt,
    All,
    /// Some, for a tree of tasks that merge.
    Fan,
    /// Those of the block and its neighbours.
    Around,
    /// Those of its neighbours alone.
    Others,
    /// The same, of which each makes a part for each direction in turn. The direction that is read is
    /// [shortened](Neighbour::shortened) to so many axes.
    Halo(usize),
    /// Those of a row's blocks.
    Row,
    /// That of the block's row, which makes a part for each of its blocks in turn.
    DealtInRow,
    /// The only one, which makes a part for each row in turn.
    DealtToRows,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Source {
    pass: usize,
    route: Route,
    part: usize,
}

#[derive(Clone, Copy)]
pub(super) struct PassId(usize);

impl PassId {
    pub fn by(self, route: Route, part: usize) -> Source {
        Source { pass: self.0, route, part }
    }

    pub fn own(self, part: usize) -> Source {
        self.by(Route::Own, part)
    }
}

/// A pass, but for what its tasks do.
pub(super) struct Pass {
    name: &'static str,
    tasks: Option<usize>,
    /// The halo of the samples, if they are read.
    pub samples: Option<[u32; 3]>,
    /// Whether it has too little work for a GPU.
    is_on_the_cpu: bool,
    sources: Vec<Source>,
}

impl Pass {
    /// One with a task for each block, which runs on the worker's device.
    pub fn blocks(name: &'static str) -> Self {
        Self { name, tasks: None, samples: None, is_on_the_cpu: false, sources: Vec::new() }
    }

    /// One of so many tasks, which run on the CPU.
    pub fn of(tasks: usize, name: &'static str) -> Self {
        Self { tasks: Some(tasks), ..Self::blocks(name).on_the_cpu() }
    }

    pub fn on_the_cpu(self) -> Self {
        Self { is_on_the_cpu: true, ..self }
    }

    pub fn on_the_device(self) -> Self {
        Self { is_on_the_cpu: false, ..self }
    }

    /// Its tasks read the samples of their blocks, with this halo.
    pub fn samples(self, halo: [u32; 3]) -> Self {
        Self { samples: Some(halo), ..self }
    }

    /// They read their blocks' own chunks.
    pub fn chunks(self) -> Self {
        self.samples([0; 3])
    }

    pub fn takes(mut self, sources: impl IntoIterator<Item = Source>) -> Self {
        self.sources.extend(sources);
        self
    }
}

type Body = dyn Fn(&Work<'_>) -> Result<Outcome> + Send + Sync;

pub(crate) struct Graph {
    pub grid: Grid,
    passes: Vec<(Pass, Box<Body>)>,
}

impl Graph {
    pub(super) fn new(grid: Grid) -> Self {
        Self { grid, passes: Vec::new() }
    }

    pub(super) fn add(
        &mut self,
        pass: Pass,
        body: impl Fn(&Work<'_>) -> Result<Outcome> + Send + Sync + 'static,
    ) -> PassId {
        self.passes.push((pass, Box::new(body)));
        PassId(self.passes.len() - 1)
    }

    /// Merges one part of all the tasks of a pass.
    pub(super) fn reduce<T>(&mut self, mut from: PassId, mut part: usize, merge: fn(&[T]) -> T) -> Source
    where
        T: Serialize + DeserializeOwned + 'static,
    {
        loop {
            let (source, tasks) = (from.by(Route::Fan, part), self.tasks(from.0).div_ceil(FAN_IN));
            let body = move |work: &Work<'_>| Ok(Outcome::default().and(&merge(&work.all(source)?)));
            (from, part) = (self.add(Pass::of(tasks, "merge").takes([source]), body), 0);
            if tasks == 1 {
                return from.by(Route::Only, 0);
            }
        }
    }

    /// The same for a part that is a table.
    pub(super) fn total(&mut self, from: PassId, part: usize) -> Source {
        self.reduce(from, part, Table::merge)
    }

    /// Gives each block the rows of a table that it asks for, with a list of keys in one of its parts.
    pub(super) fn deal(&mut self, table: Source, asker: PassId, part: usize) -> Source {
        let keys = asker.by(Route::All, part);
        let dealer = self.add(Pass::of(1, "deal").takes([table, keys]), move |work| {
            let table: Table = work.one(table)?;
            Ok(Outcome::default().and_each(work.all::<Vec<u64>>(keys)?.iter().map(|keys| table.select(keys))))
        });
        dealer.by(Route::Dealt, 0)
    }

    fn tasks(&self, pass: usize) -> usize {
        self.passes[pass].0.tasks.unwrap_or(self.grid.blocks())
    }

    fn parts(&self, Source { pass, route, part }: Source, task: usize) -> Vec<Address> {
        let row = self.grid.dims().0[2] as usize;
        let each = |tasks: Range<usize>| Vec::from_iter(tasks.map(|task| (task, 0)));
        let found = match route {
            Route::Own => vec![(task, 0)],
            Route::Only => vec![(0, 0)],
            Route::Dealt => vec![(0, task)],
            Route::All => each(0..self.tasks(pass)),
            Route::Fan => each(task * FAN_IN..self.tasks(pass).min((task + 1) * FAN_IN)),
            Route::Around => self.grid.around(task).map(|other| (other.block, 0)).collect(),
            Route::Others => self.grid.others(task).map(|other| (other.block, 0)).collect(),
            Route::Halo(axes) => {
                self.grid.others(task).map(|other| (other.block, Neighbour::shortened(other.back(), axes))).collect()
            }
            Route::Row => each(task * row..(task + 1) * row),
            Route::DealtInRow => vec![(task / row, task % row)],
            Route::DealtToRows => vec![(0, task / row)],
        };
        let is_own = |maker: usize| maker == task && matches!(route, Route::Own | Route::Around);
        found
            .into_iter()
            .map(|(task, later)| Address { pass, task, part: part + later, is_own: is_own(task) })
            .collect()
    }

    fn needs(&self, pass: &Pass, task: usize) -> Needs {
        Needs {
            samples: pass.samples.map(|halo| self.grid.ranges(self.grid.block(task, halo).held)),
            parts: pass.sources.iter().flat_map(|&source| self.parts(source, task)).collect(),
        }
    }

    pub fn passes(&self) -> impl Iterator<Item = PassInfo> {
        self.passes.iter().enumerate().map(|(number, (pass, _))| PassInfo {
            name: pass.name,
            tasks: (0..self.tasks(number)).map(|task| self.needs(pass, task)).collect(),
        })
    }

    /// Those of one task, if there is such a task.
    pub fn needs_of(&self, pass: usize, task: usize) -> Option<Needs> {
        (pass < self.passes.len() && task < self.tasks(pass)).then(|| self.needs(&self.passes[pass].0, task))
    }

    /// Whether a task exists, and has been given what it needs.
    fn suits(&self, pass: usize, task: usize, given: &Given<'_>) -> bool {
        let Some(Needs { samples, parts }) = self.needs_of(pass, task) else { return false };
        let has_shape = |ranges: &[Range<usize>], shape: &[usize]| {
            shape.len() >= ranges.len() && ranges.iter().zip(shape).all(|(range, &len)| range.len() == len)
        };
        samples.is_none_or(|box_| !given.arrays.is_empty() && given.arrays.iter().all(|a| has_shape(&box_, a.shape())))
            && parts.len() == given.parts.len()
    }

    pub fn is_on_the_cpu(&self, pass: usize) -> bool {
        self.passes.get(pass).is_none_or(|(pass, _)| pass.is_on_the_cpu)
    }

    pub fn run(&self, on: &Arc<Processor>, (pass, task): (usize, usize), given: &mut Given<'_>) -> Result<Outcome> {
        if !self.suits(pass, task, given) {
            return Err(Error::input(format!(
                "task {task} of pass {pass} was not given what it needs: a chunk's shape is not the one that its array \
                 declares"
            )));
        }
        let (pass, body) = &self.passes[pass];
        let counts = Vec::from_iter(pass.sources.iter().map(|&source| (source, self.parts(source, task).len())));
        on.run(|turn| {
            let work = Work::new(turn, (&self.grid, task), pass.samples, &counts, given);
            let _synced = turn.runtime().stream.sync_on_drop();
            body(&work)
        })
    }
}
