//! Writes HDF5: one chunked dataset with gzip, which every HDF5 reader has.

use std::io;
use std::path::Path;

use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, VarLenUnicode};
use slic_host::DType;

use super::chunks::{Chunker, LAYER_BYTES};
use super::commit::uninterrupted;
use super::{Encoder, Layout};
use crate::codec::{DEFLATE_LEVEL, deflate};
use crate::error::{hdf5, unsupported};

/// Several fit in the 1 MiB chunk cache that HDF5 gives a reader.
const CHUNK_BYTES: usize = 256 << 10;
/// An allowance for each entry of the chunk index, which the library holds until the file is closed.
const INDEX_ENTRY_BYTES: usize = 128;

struct Hdf5 {
    dataset: H5Dataset,
    file: Closing,
    chunker: Chunker,
    memory: u64,
}

/// A file that is closed when dropped. Left to itself, the library prints a failure to close on standard error.
pub(super) struct Closing(pub Option<H5File>);

impl Closing {
    pub(super) fn close(&mut self) -> io::Result<()> {
        self.0.take().map_or(Ok(()), H5File::close_no_sync).map_err(hdf5)
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        // The output is being discarded.
        let _ = self.close();
    }
}

pub(crate) fn create(path: &Path, is_nexus: bool, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let chunker = Chunker::new(layout, CHUNK_BYTES, LAYER_BYTES);
    let file = uninterrupted(|| H5File::options().no_locking().create(path).map_err(hdf5))?;
    let dataset = create_dataset(&file, default_name(layout), layout, &chunker.chunk)?;
    if is_nexus {
        super::nexus::add_entry(&file, default_name(layout), layout).map_err(hdf5)?;
    }
    let index = (layout.bytes() / chunker.chunk_bytes() + 1) * 2 * INDEX_ENTRY_BYTES;
    // The chunks of a band wait, compressed, for their turn to be written.
    let memory = chunker.memory() + (chunker.next_band() * 9 / 8 + index) as u64;
    Ok(Box::new(Hdf5 { dataset, file: Closing(Some(file)), chunker, memory }))
}

pub(super) fn default_name(layout: &Layout) -> &'static str {
    if layout.is_labels { "labels" } else { "image" }
}

/// A dataset with its attributes, and no chunks yet.
pub(super) fn create_dataset(file: &H5File, name: &str, layout: &Layout, chunk: &[usize]) -> io::Result<H5Dataset> {
    let wide = |lengths: &[usize]| lengths.iter().map(|&len| len as u64).collect::<Vec<_>>();
    let builder = file.new_dataset::<u8>().datatype(datatype(layout.dtype)?).shape(wide(&layout.shape));
    let dataset = builder.chunk(&wide(chunk)).deflate(DEFLATE_LEVEL).create(name).map_err(hdf5)?;
    describe(&dataset, layout).map_err(hdf5)?;
    Ok(dataset)
}

fn describe(dataset: &H5Dataset, layout: &Layout) -> rust_hdf5::Result<()> {
    let text = |key: &str, value: &str| dataset.new_attr::<VarLenUnicode>().shape(()).create(key)?.write_string(value);
    let numbers =
        |key, values: &[f64]| dataset.new_attr::<f64>().shape([values.len() as u64]).create(key)?.write_array(values);
    let names = layout.axis_names();
    text("axes", &names.join(if names.iter().all(|name| name.len() == 1) { "" } else { ":" }))?;
    dataset
        .new_attr::<VarLenUnicode>()
        .shape([names.len() as u64])
        .create("DIMENSION_LABELS")?
        .write_string_array(&names)?;
    if let Some(size) = layout.voxel_size() {
        numbers("voxel_size", size.lengths())?;
        size.unit().map_or(Ok(()), |unit| text("unit", unit))?;
        size.micrometres().map_or(Ok(()), |lengths| numbers("element_size_um", &lengths))?;
    }
    layout.attributes.iter().try_for_each(|(key, value)| text(key, value))
}

fn datatype(dtype: DType) -> io::Result<DatatypeMessage> {
    Ok(match dtype {
        DType::Bool => DatatypeMessage::bool_type(),
        DType::U8 => DatatypeMessage::u8_type(),
        DType::I8 => DatatypeMessage::i8_type(),
        DType::U16 => DatatypeMessage::u16_type(),
        DType::I16 => DatatypeMessage::i16_type(),
        DType::U32 => DatatypeMessage::u32_type(),
        DType::I32 => DatatypeMessage::i32_type(),
        DType::U64 => DatatypeMessage::u64_type(),
        DType::I64 => DatatypeMessage::i64_type(),
        DType::F16 => DatatypeMessage::f16_type(),
        DType::F32 => DatatypeMessage::f32_type(),
        DType::F64 => DatatypeMessage::f64_type(),
        _ => return Err(unsupported(format!("writing {dtype}"), crate::numpy::AS_NUMBERS)),
    })
}

impl Encoder for Hdf5 {
    fn next_band(&self) -> Option<usize> {
        Some(self.chunker.next_band())
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        let chunks = self.chunker.cut(band, |position, samples| Ok((position, deflate(samples)?)))?;
        chunks
            .iter()
            .try_for_each(|(position, stored)| self.dataset.write_chunk_raw_at(position, stored, 0))
            .map_err(hdf5)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        drop(self.dataset);
        self.file.close()
    }

    fn memory(&self) -> u64 {
        self.memory
    }
}
