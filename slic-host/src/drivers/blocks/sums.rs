//! Sums between tasks, as [rows](slic_kernels::blocks::rows). A body has the first row of each section, and then the rows.

use serde::Serialize;
use slic_kernels::Buf;
use slic_kernels::blocks::label_set::LabelSet;
use slic_kernels::blocks::rows::{AddRows, Bands, FACES, InsertRows, ListRows, Rows, RowsWithin, Tally};
use slic_kernels::centres::Centre;
use slic_kernels::geometry::Area;
use slic_kernels::update::Sums;

use super::graph::{PassId, Route, Source};
use super::part::{Part, PartView};
use super::work::{Arrays, Work};
use crate::Result;
use crate::plan::{Neighbour, Task};
use crate::stages::rank::Ranker;

/// The words in the row of a centre.
pub(super) fn centre_width(task: &Task<'_>) -> usize {
    1 + Sums::COLOURS + task.channels() + usize::from(task.options.slic_zero)
}

/// A block's sums, ready to be sent.
#[derive(Clone, Copy)]
pub(super) struct Tallied {
    pub tally: Tally,
    /// The label of each place in the tally.
    pub labels: Buf<u32>,
    /// See [`ListRows::centres`].
    pub centres: Buf<Centre<f32>>,
    /// The words in a row.
    pub width: usize,
}

impl Tallied {
    /// The body of a part.
    fn list(self, work: &Work<'_>, bands: Bands) -> Result<Arrays<(Buf<u64>, Buf<u64>)>> {
        let Self { tally, labels, centres, width } = self;
        let stream = &work.runtime.stream;
        let ranker = work.runtime.lease(|arena| Ranker::new(arena, FACES * labels.len()))?;
        let rows = Rows { words: Buf::EMPTY, width };
        let listing = ListRows { tally, labels, centres, bands, sections: Buf::EMPTY, rows };
        let count = ranker.count(stream, listing)? as usize;
        let body = work.new_body(|body| (body.array(FACES), body.array(count * width)))?;
        let (sections, words) = *body;
        stream.fill(sections, 0)?;
        ranker.rank(stream, ListRows { sections, rows: Rows { words, width }, ..listing })?;
        Ok(body)
    }

    /// A part with all the rows that have voxels.
    pub fn all(self, work: &Work<'_>, note: &impl Serialize) -> Result<Part> {
        work.send(note, self.list(work, Bands { core: work.core(), faces: 0, band: [0; 3], allowance: [0; 3] })?)
    }

    /// The two parts of [`Shared`] sums. [`Bands`] describes the distances, and the second part has the note.
    pub fn share(self, work: &Work<'_>, [band, allowance]: [[u32; 3]; 2], note: &impl Serialize) -> Result<[Part; 2]> {
        let facing = |other: Neighbour| Neighbour { direction: other.back(), ..other }.face();
        let faces = work.grid.others(work.task).filter_map(facing).fold(0, |faces, face| faces | 1 << face);
        let shell = match faces {
            0 => Part::of_note(note),
            _ => work.send_to_host(note, self.list(work, Bands { core: work.core(), faces, band, allowance })?)?,
        };
        Ok([self.all(work, &())?, shell])
    }
}

/// The sums of a block and its neighbours. A block keeps all its own, and its *shell* has those that it sends, with a
/// section for each face. A part with no body has none.
#[derive(Clone, Copy)]
pub(super) struct Shared {
    own: Source,
    shells: Source,
}

impl Shared {
    /// Those of the two parts of a pass from the `first` on.
    pub fn of(pass: PassId, first: usize) -> Self {
        Self { own: pass.own(first), shells: pass.by(Route::Others, first + 1) }
    }

    pub fn sources(self) -> [Source; 2] {
        [self.own, self.shells]
    }

    /// The block's own rows, and from each neighbour those for the face between them.
    pub fn bring(self, work: &Work<'_>, width: usize) -> Result<Vec<Arrays<Rows>>> {
        let mut all = vec![work.rows(work.part(self.own), None, width)?];
        for (other, &shell) in work.grid.others(work.task).zip(work.parts(self.shells)) {
            all.push(work.rows(shell, other.face(), width)?);
        }
        Ok(all)
    }
}

impl Work<'_> {
    /// The rows of one section of a shell, or all those of any part.
    pub fn rows(&self, part: PartView<'_>, section: Option<usize>, width: usize) -> Result<Arrays<Rows>> {
        let len = part.words();
        let sections = part.body.get(..FACES).unwrap_or_default();
        let start = |section: usize| sections.get(section).map_or(len, |&row| FACES + row as usize * width);
        let range = section.map_or(FACES.min(len)..len, |section| start(section)..start(section + 1));
        self.bring_some(part, range.clone(), |body| Rows { words: body.array(range.len()), width })
    }

    /// Makes members of the labels of the rows whose voxels have their mean in an area.
    pub fn insert_rows(&self, rows: Rows, area: Area, set: LabelSet) -> Result<()> {
        self.runtime.stream.map(InsertRows { of: RowsWithin { rows, area }, set })
    }

    /// Adds those rows to a tally that has a place for each member of a set.
    pub fn add_rows(&self, rows: Rows, area: Area, set: LabelSet, tally: Tally) -> Result<()> {
        self.runtime.stream.map(AddRows { of: RowsWithin { rows, area }, set, tally })
    }

    pub fn image(&self) -> Area {
        Area { origin: [0; 3], dims: self.grid.geometry.dims() }
    }
}
