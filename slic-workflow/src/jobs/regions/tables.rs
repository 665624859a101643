//! The tables of the regions, of the edges and of the frames' offsets, which one input or several add to.

use std::path::Path;

use slic_io::Commit;

use super::columns::{Column, Source, columns};
use super::measure::Measured;
use super::placed::PlacedRegions;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::outputs::Destination;
use crate::table::{Line, TableFile};

/// What one input adds to the tables.
pub(super) struct Part<'a> {
    pub input: &'a Path,
    pub measured: &'a Measured,
    /// Where the regions lie, if the table is to say.
    pub placed: Option<&'a PlacedRegions>,
    pub has_frames: bool,
    pub monitor: &'a Monitor<'a>,
}

/// One kind of table: a file for all the inputs, or one for each.
struct Table<'a> {
    destination: Destination<'a>,
    /// Whether several inputs go to one file, which then has the columns `frame` and `input`.
    is_shared: bool,
    file: Option<TableFile>,
    /// The names of the open file's columns, once it has a header.
    names: Vec<String>,
    /// The frames that it has so far.
    frames: usize,
    /// The rows that it has so far.
    rows: usize,
}

impl<'a> Table<'a> {
    fn new(destination: Destination<'a>, has_several_inputs: bool) -> Self {
        let is_shared = has_several_inputs && matches!(destination, Destination::File(_));
        Self { destination, is_shared, file: None, names: Vec::new(), frames: 0, rows: 0 }
    }

    /// Adds rows with these columns. `offsets` has each frame's first row, and then the number of rows.
    fn add<'n>(
        &mut self,
        part: &Part<'_>,
        names: impl IntoIterator<Item = &'n str>,
        offsets: &[usize],
        cells: impl Fn(usize, &mut Line) + Sync,
    ) -> Result<()> {
        let has_frames = part.has_frames || self.is_shared;
        let names = has_frames.then_some("frame").into_iter().chain(names).chain(self.is_shared.then_some("input"));
        let names: Vec<_> = names.map(str::to_owned).collect();
        let file = self.file.as_mut().expect("a table is opened first");
        if self.names.is_empty() {
            file.header(&names)?;
            self.names.clone_from(&names);
        }
        if self.names != names {
            let table = self.destination.file_for(part.input);
            let cause = format!("its axes or channels are not those of the inputs before it in {}", table.display());
            return Err(Error::input(format!("{}: {cause}; give a folder for the tables", part.input.display())));
        }
        let input = self.is_shared.then(|| file.text_cell(&part.input.to_string_lossy()));
        let first_frame = self.frames;
        let count = offsets[offsets.len() - 1];
        file.rows(count, names.len(), part.monitor, |row, line| {
            if has_frames {
                line.whole(first_frame + offsets.partition_point(|&offset| offset <= row) - 1);
            }
            cells(row, line);
            if let Some(input) = &input {
                line.text(input);
            }
        })?;
        self.frames += offsets.len() - 1;
        self.rows += count;
        Ok(())
    }

    fn add_regions(&mut self, part: &Part<'_>, sources: &[Source<'_>]) -> Result<()> {
        let Measured { ids, frame_offsets, .. } = part.measured;
        let columns = columns(part.measured, sources, part.placed);
        let names = ["label"].into_iter().chain(columns.iter().map(|column| column.name.as_str()));
        self.add(part, names, frame_offsets, |row, line| {
            line.whole(ids[row]);
            columns.iter().for_each(|column| column.write(row, line));
        })
    }

    fn add_edges(&mut self, part: &Part<'_>) -> Result<()> {
        let Measured { ids, found, .. } = part.measured;
        let Some(graph) = &found.graph else { return Ok(()) };
        let mut columns = vec![Column::reals("contact", graph.contacts())];
        if let Some(contrasts) = found.contrasts.as_ref().filter(|_| part.measured.shows_contrasts) {
            columns.push(Column::reals("colour_difference", contrasts.colour_differences()));
            columns.push(Column::reals("boundary_contrast", contrasts.boundary_contrasts()));
        }
        let names = ["a", "b"].into_iter().chain(columns.iter().map(|column| column.name.as_str()));
        let edges = graph.edges();
        self.add(part, names, &graph.frame_offsets().to_vec(), |row, line| {
            line.whole(ids[edges[[row, 0]] as usize]);
            line.whole(ids[edges[[row, 1]] as usize]);
            columns.iter().for_each(|column| column.write(row, line));
        })
    }

    fn close(&mut self, commit: &mut Commit) -> Result<()> {
        self.names.clear();
        self.frames = 0;
        self.rows = 0;
        self.file.take().map_or(Ok(()), |file| file.finish_with(commit))
    }
}

pub(super) struct Tables<'a> {
    regions: Table<'a>,
    edges: Option<Table<'a>>,
    offsets: Option<Table<'a>>,
}

impl<'a> Tables<'a> {
    pub fn new(
        regions: Destination<'a>,
        edges: Option<Destination<'a>>,
        offsets: Option<Destination<'a>>,
        has_several_inputs: bool,
    ) -> Self {
        let table = |destination| Table::new(destination, has_several_inputs);
        Self { regions: table(regions), edges: edges.map(table), offsets: offsets.map(table) }
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Table<'a>> {
        [&mut self.regions].into_iter().chain(&mut self.edges).chain(&mut self.offsets)
    }

    /// Starts the files that an input's rows go to, unless an earlier input has. It fails if one cannot be written.
    pub fn open(&mut self, input: &Path) -> Result<()> {
        for table in self.all().filter(|table| table.file.is_none()) {
            table.file = Some(TableFile::create(&table.destination.file_for(input))?);
        }
        Ok(())
    }

    /// Adds an input's rows, and closes the files that are its own.
    pub fn add(&mut self, part: &Part<'_>, sources: &[Source<'_>], commit: &mut Commit) -> Result<()> {
        // The offsets count from the rows that the other tables have had until now.
        self.add_offsets(part)?;
        // A file takes text from one thread at a time, so two files are written side by side.
        let (regions, edges) = rayon::join(
            || self.regions.add_regions(part, sources),
            || self.edges.as_mut().map_or(Ok(()), |table| table.add_edges(part)),
        );
        regions.and(edges)?;
        self.all().filter(|table| !table.is_shared).try_for_each(|table| table.close(commit))
    }

    pub fn close(mut self, commit: &mut Commit) -> Result<()> {
        self.all().try_for_each(|table| table.close(commit))
    }

    /// Adds where each frame's rows lie in the table and among the edges.
    fn add_offsets(&mut self, part: &Part<'_>) -> Result<()> {
        let Some(table) = &mut self.offsets else { return Ok(()) };
        let Measured { frame_offsets, found, .. } = part.measured;
        let mut names = vec!["row_start", "row_end"];
        let mut all_offsets: Vec<Vec<_>> =
            vec![frame_offsets.iter().map(|offset| self.regions.rows + offset).collect()];
        if let (Some(edges), Some(graph)) = (&self.edges, &found.graph) {
            names.extend(["edge_start", "edge_end"]);
            all_offsets.push(graph.frame_offsets().iter().map(|offset| edges.rows + offset).collect());
        }
        let one_row_each: Vec<_> = (0..frame_offsets.len()).collect();
        table.add(&Part { has_frames: true, ..*part }, names, &one_row_each, |frame, line| {
            all_offsets.iter().flat_map(|offsets| &offsets[frame..=frame + 1]).for_each(|&end| line.whole(end));
        })
    }
}
