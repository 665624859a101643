//! FlatGeobuf, with its spatial index.
//!
//! The crate's own writer sorts the features, for which it spools them and keeps some 150 bytes for each. Outlines come
//! from top to bottom, which is order enough for an index. So its place is left free, and filled in as they pass.

use std::io::{self, Seek, SeekFrom, Write};

use flatbuffers::FlatBufferBuilder;
use flatgeobuf::packed_r_tree::{NodeItem, PackedRTree};
use flatgeobuf::{
    Column, ColumnArgs, ColumnType, Crs, CrsArgs, Feature, FeatureArgs, Geometry, GeometryArgs, GeometryType, Header,
    HeaderArgs,
};
use slic_host::regions::Outline;

use super::{Field, FieldKind, Layer, Property};
use crate::CoordinateSystem;
use crate::error::invalid;
use crate::write::AtomicFile;

const MAGIC: [u8; 8] = [b'f', b'g', b'b', flatgeobuf::VERSION, b'f', b'g', b'b', 0];
/// The children of a node of the index.
const BRANCHES: usize = PackedRTree::DEFAULT_NODE_SIZE as usize;
const NODE_BYTES: u64 = size_of::<NodeItem>() as u64;

/// What the index must know of a feature.
pub(super) struct Entry {
    bounds: NodeItem,
    bytes: usize,
}

/// What encoding a feature takes, and the next can use again.
#[derive(Default)]
pub(super) struct Scratch {
    builder: FlatBufferBuilder<'static>,
    properties: Vec<u8>,
    points: Vec<[f64; 2]>,
}

pub(super) fn feature(
    out: &mut impl Write,
    layer: &Layer<'_>,
    outline: &Outline,
    values: &[Property<'_>],
    Scratch { builder, properties, points }: &mut Scratch,
) -> io::Result<Entry> {
    encode(values, properties)?;
    // A ring has three vertices or more, and its first again.
    let capacity = properties.len() + 32 * outline.vertex_count() + 256;
    if capacity > flatbuffers::FLATBUFFERS_MAX_BUFFER_SIZE / 2 {
        return Err(invalid(format!("the outline of label {} is too large for FlatGeobuf; use GeoJSON", outline.id())));
    }
    if capacity > builder.mut_finished_buffer().0.len() {
        // A builder that grows holds its old buffer and one of twice the size.
        *builder = FlatBufferBuilder::with_capacity(capacity);
    }
    builder.reset();
    let mut bounds = NodeItem::create(0);
    let mut parts = Vec::new();
    points.clear();
    points.reserve_exact(outline.vertex_count() + 1);
    let mut ends = Vec::new();
    for rings in outline.polygons() {
        points.clear();
        ends.clear();
        for ring in rings {
            points.extend(layer.plane.ring(ring));
            ends.push(points.len() as u32);
        }
        points.iter().for_each(|&[x, y]| bounds.expand_xy(x, y));
        let xy = Some(builder.create_vector(points.as_flattened()));
        let ends = (ends.len() > 1).then(|| builder.create_vector(&ends));
        let polygon = GeometryArgs { type_: GeometryType::Polygon, xy, ends, ..GeometryArgs::default() };
        parts.push(Geometry::create(builder, &polygon));
    }
    let parts = Some(builder.create_vector(&parts));
    let all = GeometryArgs { type_: GeometryType::MultiPolygon, parts, ..GeometryArgs::default() };
    let geometry = Some(Geometry::create(builder, &all));
    let properties = Some(builder.create_vector(properties));
    let feature = Feature::create(builder, &FeatureArgs { geometry, properties, columns: None });
    builder.finish_size_prefixed(feature, None);
    out.write_all(builder.finished_data())?;
    Ok(Entry { bounds, bytes: builder.finished_data().len() })
}

/// Lists each value that is there, after its column's number.
fn encode(values: &[Property<'_>], bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.clear();
    for (column, value) in values.iter().enumerate().filter(|(_, value)| **value != Property::Missing) {
        let column = u16::try_from(column).map_err(|_| invalid("FlatGeobuf has no more than 65,536 columns"))?;
        bytes.extend(column.to_le_bytes());
        match value {
            Property::Missing => {}
            Property::Flag(flag) => bytes.push(u8::from(*flag)),
            Property::Whole(whole) => bytes.extend((*whole as u64).to_le_bytes()),
            Property::Real(real) => bytes.extend(real.to_le_bytes()),
            Property::Text(text) => {
                bytes.extend((text.len() as u32).to_le_bytes());
                bytes.extend(text.bytes());
            }
        }
    }
    Ok(())
}

/// The start of a file. Its length does not depend on the `bounds`.
fn header(layer: &Layer<'_>, features: usize, bounds: &NodeItem) -> Vec<u8> {
    let mut builder = FlatBufferBuilder::new();
    let mut columns = Vec::new();
    for Field { name, kind } in &layer.fields {
        let type_ = match kind {
            FieldKind::Flag => ColumnType::Bool,
            FieldKind::Whole => ColumnType::Long,
            FieldKind::Unsigned => ColumnType::ULong,
            FieldKind::Real => ColumnType::Double,
            FieldKind::Text => ColumnType::String,
        };
        let name = Some(builder.create_string(name));
        columns.push(Column::create(&mut builder, &ColumnArgs { name, type_, ..ColumnArgs::default() }));
    }
    let system = layer.plane.system().map(|system| match system {
        CoordinateSystem::Epsg(code) => {
            CrsArgs { org: Some(builder.create_string("EPSG")), code: (*code).into(), ..CrsArgs::default() }
        }
        CoordinateSystem::Text(text) => CrsArgs { wkt: Some(builder.create_string(text)), ..CrsArgs::default() },
    });
    let envelope = [bounds.min_x, bounds.min_y, bounds.max_x, bounds.max_y];
    let fields = HeaderArgs {
        name: Some(builder.create_string("outlines")),
        envelope: (features > 0).then(|| builder.create_vector(&envelope)),
        geometry_type: GeometryType::MultiPolygon,
        columns: Some(builder.create_vector(&columns)),
        features_count: features as u64,
        index_node_size: if features > 0 { PackedRTree::DEFAULT_NODE_SIZE } else { 0 },
        crs: system.map(|system| Crs::create(&mut builder, &system)),
        ..HeaderArgs::default()
    };
    let header = Header::create(&mut builder, &fields);
    builder.finish_size_prefixed(header, None);
    [&MAGIC, builder.finished_data()].concat()
}

/// The packed R-tree, which lies between the header and the features: its root first, and a leaf for each feature last.
pub(super) struct Index {
    features: usize,
    /// Where the leaves and the features begin in the file.
    leaves_start: u64,
    features_start: u64,
    /// The features so far, and their bytes.
    added: usize,
    added_bytes: u64,
    /// The level above the leaves.
    twigs: Vec<NodeItem>,
}

impl Index {
    /// Leaves room for the header and the index.
    pub fn begin(file: &mut AtomicFile, layer: &Layer<'_>, features: usize) -> io::Result<Self> {
        let index_bytes =
            if features > 0 { PackedRTree::index_size(features, PackedRTree::DEFAULT_NODE_SIZE) } else { 0 };
        let features_start = (header(layer, features, &NodeItem::create(0)).len() + index_bytes) as u64;
        file.seek(SeekFrom::Start(features_start))?;
        let leaves_start = features_start - features as u64 * NODE_BYTES;
        Ok(Self { features, leaves_start, features_start, added: 0, added_bytes: 0, twigs: Vec::new() })
    }

    /// The most memory that it holds.
    pub fn bytes(&self) -> usize {
        2 * self.features.div_ceil(BRANCHES) * size_of::<NodeItem>()
    }

    /// Writes the leaves of the features that have just been written.
    pub fn add(&mut self, file: &mut AtomicFile, entries: &[Entry]) -> io::Result<()> {
        file.seek(SeekFrom::Start(self.leaves_start + self.added as u64 * NODE_BYTES))?;
        for Entry { bounds, bytes } in entries {
            NodeItem { offset: self.added_bytes, ..*bounds }.write(file)?;
            if self.added.is_multiple_of(BRANCHES) {
                self.twigs.push(NodeItem::create(0));
            }
            self.twigs[self.added / BRANCHES].expand(bounds);
            self.added += 1;
            self.added_bytes += *bytes as u64;
        }
        file.seek(SeekFrom::Start(self.features_start + self.added_bytes)).map(drop)
    }

    /// Writes the header and the levels above the leaves.
    pub fn end(self, file: &mut AtomicFile, layer: &Layer<'_>) -> io::Result<()> {
        let mut levels = vec![self.twigs];
        while let Some(level @ [_, _, ..]) = levels.last().map(Vec::as_slice) {
            let parents = level.chunks(BRANCHES).map(|nodes| nodes.iter().fold(NodeItem::create(0), NodeItem::sum));
            levels.push(parents.collect());
        }
        levels.reverse();
        file.rewind()?;
        file.write_all(&header(layer, self.features, levels[0].first().unwrap_or(&NodeItem::create(0))))?;
        // A node's offset is the number of its first child among all the nodes.
        let mut next_level = 0;
        for level in &levels {
            next_level += level.len();
            for (index, node) in level.iter().enumerate() {
                NodeItem { offset: (next_level + index * BRANCHES) as u64, ..*node }.write(file)?;
            }
        }
        Ok(())
    }
}
