//! An array's metadata, from `.zarray` or `zarr.json`.

use std::io;

use serde_json::Value;
use slic_host::DType;

use crate::codec::Codec;
use crate::error::{corrupt, unsupported};
use crate::numpy::{AS_NUMBERS, parse_type};
use crate::read::store::{checked_bytes, to_native};

const REWRITE: &str = "copy the array with zarr-python and its default settings";

pub(super) struct Array {
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub chunk: Vec<usize>,
    /// For each axis of a stored chunk, the array's axis that it is.
    pub order: Vec<usize>,
    pub big_endian: bool,
    pub codec: Codec,
    /// Whether a stored chunk ends in a CRC-32C.
    pub checksum: bool,
    /// The sample that a chunk with no file is full of, in this machine's byte order.
    pub fill: Vec<u8>,
    /// Whether a chunk's key starts with `c`.
    pub prefixed: bool,
    pub separator: &'static str,
    pub shard: Option<Shard>,
}

/// A file that holds several chunks and an index of them.
pub(super) struct Shard {
    /// The chunks along each axis.
    pub grid: Vec<usize>,
    pub index_first: bool,
    pub checksum: bool,
}

fn bad(key: &str) -> io::Error {
    corrupt(format!("the Zarr metadata has no valid \"{key}\""))
}

pub(super) fn lengths(value: &Value) -> Option<Vec<usize>> {
    value.as_array()?.iter().map(|len| len.as_u64()?.try_into().ok()).collect()
}

/// The name of a codec, which may be given bare.
fn name(codec: &Value) -> &str {
    [codec, &codec["name"], &codec["id"]].into_iter().find_map(Value::as_str).unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The type of the samples, and whether it is marked as big-endian.
pub(super) fn sample_type(metadata: &Value) -> io::Result<(DType, bool)> {
    let name = metadata.get("data_type").unwrap_or(&metadata["dtype"]).as_str();
    parse_type(name.ok_or_else(|| unsupported("an array of records or text", AS_NUMBERS))?)
}

impl Array {
    pub(super) fn parse(metadata: &Value) -> io::Result<Self> {
        let version_3 = match metadata["zarr_format"].as_u64() {
            Some(2) => false,
            Some(3) => true,
            _ => return Err(bad("zarr_format")),
        };
        let (dtype, big_endian) = sample_type(metadata)?;
        let shape = lengths(&metadata["shape"]).ok_or_else(|| bad("shape"))?;
        checked_bytes(&shape, dtype.size())?;
        let keys = &metadata["chunk_key_encoding"];
        let prefixed = version_3 && name(keys) != "v2";
        let separator = match metadata["dimension_separator"].as_str().or(keys["configuration"]["separator"].as_str()) {
            Some("/") => "/",
            None if prefixed => "/",
            Some(".") | None => ".",
            _ => return Err(bad("separator")),
        };
        let mut array = Self {
            chunk: Vec::new(),
            order: (0..shape.len()).collect(),
            codec: Codec::None,
            checksum: false,
            fill: fill(&metadata["fill_value"], dtype).ok_or_else(|| bad("fill_value"))?,
            shard: None,
            shape,
            dtype,
            big_endian,
            prefixed,
            separator,
        };
        if version_3 { array.version_3(metadata) } else { array.version_2(metadata) }?;
        Ok(array)
    }

    fn set_chunk(&mut self, value: &Value) -> io::Result<()> {
        self.chunk = lengths(value).filter(|chunk| chunk.len() == self.shape.len()).ok_or_else(|| bad("chunks"))?;
        checked_bytes(&self.chunk, self.dtype.size()).map(drop)
    }

    fn version_2(&mut self, metadata: &Value) -> io::Result<()> {
        self.set_chunk(&metadata["chunks"])?;
        match metadata["order"].as_str() {
            Some("C") => {}
            Some("F") => self.order.reverse(),
            _ => return Err(bad("order")),
        }
        let compressor =
            Some(metadata.get("compressor").ok_or_else(|| bad("compressor"))?).filter(|codec| !codec.is_null());
        list(&metadata["filters"]).iter().chain(compressor).try_for_each(|codec| self.add_byte_codec(name(codec)))
    }

    fn version_3(&mut self, metadata: &Value) -> io::Result<()> {
        if name(&metadata["chunk_grid"]) != "regular" || !list(&metadata["storage_transformers"]).is_empty() {
            return Err(unsupported("a Zarr array with an irregular grid or a storage transformer", REWRITE));
        }
        self.set_chunk(&metadata["chunk_grid"]["configuration"]["chunk_shape"])?;
        let mut codecs = list(&metadata["codecs"]);
        if let [only] = codecs
            && name(only) == "sharding_indexed"
        {
            self.set_shard(&only["configuration"])?;
            codecs = list(&only["configuration"]["codecs"]);
        }
        if codecs.is_empty() {
            return Err(bad("codecs"));
        }
        for codec in codecs {
            match name(codec) {
                "bytes" => self.big_endian = codec["configuration"]["endian"] == "big",
                "transpose" => {
                    let rank = self.shape.len();
                    let order = lengths(&codec["configuration"]["order"]);
                    let order =
                        order.filter(|order| order.len() == rank && (0..rank).all(|axis| order.contains(&axis)));
                    self.order = order.ok_or_else(|| bad("order"))?.iter().map(|&axis| self.order[axis]).collect();
                }
                name => self.add_byte_codec(name)?,
            }
        }
        Ok(())
    }

    fn set_shard(&mut self, setup: &Value) -> io::Result<()> {
        let outer = self.chunk.clone();
        self.set_chunk(&setup["chunk_shape"])?;
        let grid = outer.iter().zip(&self.chunk).map(|(outer, inner)| (outer % inner == 0).then_some(outer / inner));
        let checksum = match list(&setup["index_codecs"]) {
            [bytes, rest @ ..] if name(bytes) == "bytes" && bytes["configuration"]["endian"] != "big" => match rest {
                [] => false,
                [last] if name(last) == "crc32c" => true,
                _ => return Err(unsupported("this encoding of a shard's index", REWRITE)),
            },
            _ => return Err(bad("index_codecs")),
        };
        let grid = grid.collect::<Option<_>>().ok_or_else(|| bad("chunk_shape"))?;
        self.shard = Some(Shard { grid, index_first: setup["index_location"] == "start", checksum });
        Ok(())
    }

    /// Takes one compressor, and then one checksum.
    fn add_byte_codec(&mut self, name: &str) -> io::Result<()> {
        let is_first = self.codec == Codec::None && !self.checksum;
        match name.trim_start_matches("numcodecs.") {
            "zstd" if is_first => self.codec = Codec::Zstd,
            "blosc" if is_first => self.codec = Codec::Blosc,
            "gzip" if is_first => self.codec = Codec::Gzip,
            "zlib" if is_first => self.codec = Codec::Zlib,
            "crc32c" if !self.checksum => self.checksum = true,
            _ => {
                return Err(unsupported(
                    format!("the Zarr codec {name:?}{}", if is_first { "" } else { " after another" }),
                    REWRITE,
                ));
            }
        }
        Ok(())
    }
}

fn fill(value: &Value, dtype: DType) -> Option<Vec<u8>> {
    let float = || match value.as_str() {
        Some(word) => word.parse::<f64>().ok(),
        None => value.as_f64(),
    };
    let bits = match (value, dtype) {
        (Value::Null, _) => 0,
        (&Value::Bool(flag), _) => flag.into(),
        (Value::String(text), _) if text.starts_with("0x") => u64::from_str_radix(&text[2..], 16).ok()?,
        (_, DType::F16) => half::f16::from_f64(float()?).to_bits().into(),
        (_, DType::F32) => (float()? as f32).to_bits().into(),
        (_, DType::F64) => float()?.to_bits(),
        _ => value.as_u64().or(value.as_i64().or(float().map(|float| float as i64)).map(i64::cast_unsigned))?,
    };
    let mut bytes = bits.to_le_bytes()[..dtype.size()].to_vec();
    to_native(&mut bytes, dtype.size(), false);
    Some(bytes)
}
