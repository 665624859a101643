//! The frames of a series as a store of their values, such as Hounsfield units.

use std::io;
use std::path::PathBuf;

use slic_host::DType;

use super::encoding::Encoding;
use super::fragments::Fragments;
use crate::error::about;
use crate::pixels::zeroed;
use crate::read::file::SharedFile;
use crate::read::packing::Line;
use crate::read::store::{Region, Store, flat_index};
use crate::scalar;

/// The parser's table of tags, and an allowance for what is kept of each slice while the series are sorted.
const DICTIONARY_BYTES: usize = 1 << 20;
const HEADER_BYTES: usize = 4 << 10;

pub(super) struct Frame {
    pub path: PathBuf,
    pub encoding: Encoding,
    pub fragments: Fragments,
    pub line: Line,
    /// The least and the greatest stored number that pads the image, as around a scanner's circle.
    pub padding: Option<[f64; 2]>,
}

pub(super) struct Frames {
    /// In C order over `outer`.
    frames: Vec<Frame>,
    outer: Vec<usize>,
    block: Vec<usize>,
    /// Those of all the folder's series.
    slices_read: usize,
    pub dtype: DType,
    /// What padding is read as.
    pub nodata: Option<f64>,
}

impl Frames {
    /// There is at least one frame, and all have one shape.
    pub(super) fn new(frames: Vec<Frame>, outer: &[usize], slices_read: usize) -> Self {
        let padding_value = |frame: &Frame| frame.padding.map(|[least, _]| frame.line.at(least));
        let mut nodata = frames.iter().find_map(padding_value);
        let own = frames[0].encoding.dtype;
        let needed = |frame: &Frame| frame.encoding.range().map_or(DType::F64, |range| frame.line.type_for(range));
        let dtype = if frames.iter().any(|frame| padding_value(frame) != nodata) {
            // One frame's padding could be another's value.
            nodata = Some(f64::NAN);
            DType::F64
        } else if frames.iter().all(|frame| frame.line == Line::IDENTITY && frame.encoding.dtype == own) {
            own
        } else {
            frames.iter().map(needed).max_by_key(|dtype| dtype.size()).unwrap_or(own)
        };
        let block = outer.iter().map(|_| 1).chain(frames[0].encoding.shape).collect();
        Self { frames, outer: outer.to_vec(), block, slices_read, dtype, nodata }
    }

    fn read(&self, frame: &Frame, out: &mut [u8]) -> io::Result<()> {
        let file = SharedFile::open(&frame.path)?;
        let own = frame.encoding.dtype;
        if own == self.dtype && frame.line == Line::IDENTITY && frame.padding.is_none() {
            return frame.encoding.decode(&file, &frame.fragments, out);
        }
        let mut stored = zeroed(frame.encoding.frame_bytes())?;
        frame.encoding.decode(&file, &frame.fragments, &mut stored)?;
        for (stored, out) in stored.chunks_exact(own.size()).zip(out.chunks_exact_mut(self.dtype.size())) {
            let number = scalar::get(own, stored);
            let is_padding = frame.padding.is_some_and(|[least, greatest]| (least..=greatest).contains(&number));
            scalar::set(self.dtype, out, self.nodata.filter(|_| is_padding).unwrap_or(frame.line.at(number)));
        }
        Ok(())
    }
}

impl Store for Frames {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let frame = &self.frames[flat_index(region, &self.outer)];
        Ok(about(&frame.path, || self.read(frame, out))?)
    }

    fn scratch(&self) -> u64 {
        let of_frame = |frame: &Frame| {
            let stored = frame.fragments.iter().map(|fragment| fragment.end - fragment.start).sum();
            frame.encoding.frame_bytes() as u64 + frame.encoding.scratch(stored)
        };
        self.frames.iter().map(of_frame).max().unwrap_or(0)
    }

    fn resident(&self) -> u64 {
        let of_frame = |frame: &Frame| 2 * frame.path.capacity() + size_of_val(&frame.fragments[..]);
        (DICTIONARY_BYTES + self.slices_read * HEADER_BYTES + self.frames.iter().map(of_frame).sum::<usize>()) as u64
    }
}
