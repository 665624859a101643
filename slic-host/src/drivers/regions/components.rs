//! The connected parts of the regions. Where parts go on from slab to slab, each task takes a pass to follow them, and one
//! more pass paints them. Otherwise that last pass is the only one.

use std::path::Path;

use slic_kernels::regions::Rows;

use super::Driver;
use super::sizing::{Demand, Painting};
use crate::Result;
use crate::runtime::Stream;
use crate::stages::regions::components::seams::{SeamSurvey, Shelf, Spool};
use crate::stages::regions::components::{Cleaning, PartScratch, Slab, Task};
use crate::transfer::Store;

/// What the passes so far have learnt.
struct Surveyed {
    spool: Spool,
    /// Each task that is ready, with a shelf for each slab if there are seams.
    tasks: Vec<(Task, Vec<Shelf>)>,
}

impl Surveyed {
    /// Loads the slab of this number, and does the tasks that are ready.
    fn load<'a>(
        &mut self,
        stream: &'a Stream,
        scratch: &'a PartScratch,
        rows: Rows,
        number: usize,
    ) -> Result<Slab<'a>> {
        let slab = scratch.load(stream, rows)?;
        for (task, shelves) in &self.tasks {
            slab.find_parts(*task)?;
            if let Some(&shelf) = shelves.get(number) {
                slab.complete(*task, &mut self.spool, shelf)?;
            }
            slab.clean(*task)?;
        }
        Ok(slab)
    }
}

impl Driver<'_, '_> {
    /// Paints the objects in the kernels' order, and returns the number of them in each frame.
    pub fn components(
        &mut self,
        cleaning: Cleaning,
        painting: Painting,
        canvas: Store<'_, u8>,
        scratch_dir: &Path,
    ) -> Result<Vec<u32>> {
        let runtime = self.runtime;
        let stream = &runtime.stream;
        let demand = Demand::Components(painting, cleaning);
        let mut canvas = Some(canvas);
        self.step(demand, |driver| {
            let elsewhere = driver.sizer().beside_painting(demand, painting);
            let _counted = runtime.lease(|arena| arena.count_host(elsewhere.host))?;
            let (mut sweep, state) = driver.sweep(demand, None)?;
            let mut easel = sweep.easel(canvas.take().expect("a painting has one attempt"), painting.delivery)?;
            let planes = sweep.sizes.slab;
            let scratch = runtime.lease(|arena| PartScratch::new(arena, &state.task, cleaning, planes))?;

            let mut surveyed = Surveyed { spool: Spool::new(scratch.spool_bytes, scratch_dir), tasks: Vec::new() };
            for task in cleaning.tasks() {
                let mut survey = SeamSurvey::default();
                if scratch.has_seams() {
                    let mut number = 0;
                    sweep.each(state.row_source(), |rows, _| {
                        let slab = surveyed.load(stream, &scratch, rows, number)?;
                        number += 1;
                        slab.find_parts(task)?;
                        slab.survey(task, &mut survey, &mut surveyed.spool)
                    })?;
                }
                let shelves = survey.finish(&mut surveyed.spool)?;
                surveyed.tasks.push((task, shelves));
            }

            let mut counts = Vec::with_capacity(state.task.frames);
            let mut number = 0;
            sweep.each(state.row_source(), |rows, _| {
                let slab = surveyed.load(stream, &scratch, rows, number)?;
                number += 1;
                easel.paint(rows.core.voxels() * size_of::<u32>(), |bytes| slab.paint(bytes.cast(), &mut counts))
            })?;
            easel.finish().map(|()| counts)
        })
    }
}
