//! Outlines as GeoJSON or FlatGeobuf. Threads encode the features, which are written in the order in which they came.

mod flatgeobuf;
mod geojson;
mod properties;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use slic_host::regions::{Outline, OutlineSink};

use self::flatgeobuf::{Entry, Index, Scratch};
pub use self::properties::{Field, FieldKind, Properties, Property};
use super::{AtomicFile, Commit};
use crate::Plane;
use crate::error::{Result, about, invalid};

/// The most bytes of one vertex in a file.
const ENCODED_VERTEX_BYTES: usize = 56;
/// The most that a vertex takes while its feature is being encoded.
const WORKING_VERTEX_BYTES: usize = 40;
/// The most bytes of a feature beside its vertices and properties.
const FEATURE_BYTES: usize = 128;
/// A thread encodes features of about this many bytes at a time.
const PIECE_BYTES: usize = 1 << 17;
/// The pieces that are held at once. A feature that is larger than all of them goes straight to the file.
const PIECES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    GeoJson,
    FlatGeobuf,
}

impl Format {
    fn of(path: &Path) -> io::Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("geojson" | "json") => Ok(Self::GeoJson),
            Some("fgb") => Ok(Self::FlatGeobuf),
            _ => Err(invalid("outlines take a name that ends in .geojson, .json or .fgb")),
        }
    }
}

/// What all the features of a file share.
struct Layer<'a> {
    format: Format,
    plane: Plane,
    /// `label`, and then those of the properties.
    fields: Vec<Field>,
    properties: Option<&'a dyn Properties>,
    /// The most bytes of a feature beside its vertices.
    feature_bytes: usize,
}

/// Writes outlines to a `.geojson` or `.fgb` file, each with the property `label`. The file takes its name in
/// [`finish`](Self::finish), and dropping the writer leaves any earlier one as it was.
///
/// ```no_run
/// use slic_host::{Engine, regions::RegionOptions};
///
/// let labels = slic_io::open("labels.tif")?;
/// let plane = labels.grid().plane(0, 1);
/// let mut engine = Engine::builder().memory_limit(1 << 30).build()?;
/// let mut regions = engine.regions_by_slabs(&labels, &RegionOptions::new(), &[])?;
/// let mut writer = slic_io::OutlineWriter::create("segments.fgb", plane, &regions.ids(), None)?;
/// regions.outlines_into(1.5, &mut writer)?;
/// writer.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct OutlineWriter<'a> {
    path: PathBuf,
    file: AtomicFile,
    layer: Layer<'a>,
    /// That of a FlatGeobuf file.
    index: Option<Index>,
    expected: usize,
    written: usize,
}

impl<'a> OutlineWriter<'a> {
    /// Whether outlines can be written under this name.
    pub fn has_format_for(path: impl AsRef<Path>) -> bool {
        Format::of(path.as_ref()).is_ok()
    }

    /// Begins a file for the outlines of the regions that have these `ids`, on `plane`.
    ///
    /// # Errors
    /// If the path has another extension, or cannot be written.
    pub fn create<'i>(
        path: impl AsRef<Path>,
        plane: Plane,
        ids: impl IntoIterator<Item = &'i u64>,
        properties: Option<&'a dyn Properties>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let (expected, greatest) = ids.into_iter().fold((0, 0), |(count, greatest), &id| (count + 1, id.max(greatest)));
        // GDAL reads unsigned numbers of 64 bits as reals.
        let kind = if i64::try_from(greatest).is_ok() { FieldKind::Whole } else { FieldKind::Unsigned };
        let mut fields = vec![Field { name: "label".to_owned(), kind }];
        fields.extend_from_slice(properties.map_or(&[], Properties::fields));
        let names: usize = fields.iter().map(|field| field.name.len() + 32).sum();
        let feature_bytes = FEATURE_BYTES + names + properties.map_or(0, Properties::most_text_bytes);
        about(path, || {
            let layer = Layer { format: Format::of(path)?, plane, fields, properties, feature_bytes };
            let mut file = AtomicFile::create(path)?;
            let index = match layer.format {
                Format::GeoJson => geojson::begin(&mut file, &layer).map(|()| None)?,
                Format::FlatGeobuf => Some(Index::begin(&mut file, &layer, expected)?),
            };
            Ok(Self { path: path.to_owned(), file, layer, index, expected, written: 0 })
        })
    }

    /// Syncs the file to disk and gives it its name.
    ///
    /// # Errors
    /// If that fails, or not every region was written.
    pub fn finish(self) -> Result<()> {
        Commit::alone(|commit| self.finish_with(commit))
    }

    /// As [`finish`](Self::finish), but it takes its name together with the other outputs of `commit`.
    ///
    /// # Errors
    /// As for [`finish`](Self::finish).
    pub fn finish_with(mut self, commit: &mut Commit) -> Result<()> {
        about(&self.path, || {
            if self.written != self.expected {
                return Err(invalid(format!("it was given {} of its {} outlines", self.written, self.expected)));
            }
            match self.index.take() {
                Some(index) => index.end(&mut self.file, &self.layer),
                None => geojson::end(&mut self.file),
            }
        })?;
        self.file.finish_with(commit)
    }

    fn write_all(&mut self, mut outlines: &[Outline]) -> io::Result<()> {
        if self.written + outlines.len() > self.expected {
            return Err(invalid(format!("it was given more than its {} outlines", self.expected)));
        }
        let layer = &self.layer;
        while let [first, rest @ ..] = outlines {
            let mut entries = Vec::new();
            if layer.most_bytes(first) > PIECES * PIECE_BYTES {
                entries.extend(layer.encode(first, self.written, &mut self.file, &mut Scratch::default())?);
                self.written += 1;
                outlines = rest;
            } else {
                let mut pieces = Vec::new();
                let mut room = PIECES * PIECE_BYTES;
                while let Some(piece) = layer.take_piece(&mut outlines, &mut room) {
                    pieces.push((self.written, piece));
                    self.written += piece.len();
                }
                let encoded = pieces.into_par_iter().map(|(number, piece)| layer.encode_piece(piece, number));
                for (bytes, of_piece) in encoded.collect::<io::Result<Vec<_>>>()? {
                    self.file.write_all(&bytes)?;
                    entries.extend(of_piece);
                }
            }
            if let Some(index) = &mut self.index {
                index.add(&mut self.file, &entries)?;
            }
        }
        Ok(())
    }
}

impl Layer<'_> {
    /// About the most bytes that a feature takes in the file.
    fn most_bytes(&self, outline: &Outline) -> usize {
        self.feature_bytes + outline.vertex_count() * ENCODED_VERTEX_BYTES
    }

    /// Takes the next piece's features off the front, and their bytes off the `room`. `None` if no feature fits.
    fn take_piece<'o>(&self, outlines: &mut &'o [Outline], room: &mut usize) -> Option<&'o [Outline]> {
        let mut bytes = 0;
        let mut count = 0;
        for more in outlines.iter().map(|outline| self.most_bytes(outline)) {
            if bytes >= PIECE_BYTES || bytes + more > *room {
                break;
            }
            bytes += more;
            count += 1;
        }
        *room -= bytes;
        outlines.split_off(..count).filter(|piece| !piece.is_empty())
    }

    /// `first` is the number of the piece's first feature in the file.
    fn encode_piece(&self, piece: &[Outline], first: usize) -> io::Result<(Vec<u8>, Vec<Entry>)> {
        let mut bytes = Vec::with_capacity(piece.iter().map(|outline| self.most_bytes(outline)).sum());
        let mut entries = Vec::new();
        let mut scratch = Scratch::default();
        for (outline, number) in piece.iter().zip(first..) {
            entries.extend(self.encode(outline, number, &mut bytes, &mut scratch)?);
        }
        Ok((bytes, entries))
    }

    /// Writes one feature, and returns its entry if the format has an index.
    fn encode(
        &self,
        outline: &Outline,
        number: usize,
        out: &mut impl Write,
        scratch: &mut Scratch,
    ) -> io::Result<Option<Entry>> {
        let mut values = vec![Property::Whole(outline.id().into())];
        if let Some(properties) = self.properties {
            properties.add_values(outline, &mut values);
        }
        match self.format {
            Format::GeoJson => geojson::feature(out, self, outline, &values, number == 0).map(|()| None),
            Format::FlatGeobuf => flatgeobuf::feature(out, self, outline, &values, scratch).map(Some),
        }
    }
}

impl OutlineSink for OutlineWriter<'_> {
    fn write(&mut self, outlines: Vec<Outline>) -> io::Result<()> {
        let path = self.path.clone();
        Ok(about(&path, || self.write_all(&outlines))?)
    }

    fn working_memory(&self, vertices: usize) -> u64 {
        let encoded = vertices * ENCODED_VERTEX_BYTES + vertices.min(self.expected) * self.layer.feature_bytes;
        let index = self.index.as_ref().map_or(0, Index::bytes);
        (encoded.min(PIECES * PIECE_BYTES) + vertices * WORKING_VERTEX_BYTES + index) as u64
    }
}

impl std::fmt::Debug for OutlineWriter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OutlineWriter")
            .field("path", &self.path)
            .field("written", &self.written)
            .finish_non_exhaustive()
    }
}
