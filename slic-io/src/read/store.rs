//! What every format comes down to: an array cut into a regular grid of blocks.

use std::io;
use std::ops::Range;

use crate::error::corrupt;

/// A header that claims more than this is taken for damaged: 16 TiB.
const MAX_BYTES: u64 = 1 << 44;
const MAX_AXES: usize = 12;

/// A box within an array: one range of indices for each axis.
pub(crate) type Region = Vec<Range<usize>>;

/// An array in a file, with its axes in stored order.
pub(crate) trait Store: Send + Sync {
    /// The shape of a block, the unit of work of one thread.
    fn block(&self) -> &[usize];

    /// The region to decode to get `wanted`, which lies within one block. It lies within the same block, and may
    /// pass the array's edge where the file pads its blocks.
    fn cover(&self, wanted: &Region) -> Region {
        wanted.iter().zip(self.block()).map(|(range, &n)| range.start / n * n..(range.start / n + 1) * n).collect()
    }

    /// Fills `out` with a region that `cover` returned, in C order and in this machine's byte order.
    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()>;

    /// How many indices along `axis` cost about as much to read as one does.
    fn grain(&self, axis: usize) -> usize {
        self.block()[axis]
    }

    /// Whether blocks should be decoded one at a time and in order.
    fn is_sequential(&self) -> bool {
        false
    }

    /// The most bytes that one `decode` allocates.
    fn scratch(&self) -> u64;

    /// The bytes that the store holds for as long as it is open.
    fn resident(&self) -> u64 {
        0
    }
}

pub(crate) fn whole(shape: &[usize]) -> Region {
    shape.iter().map(|&len| 0..len).collect()
}

pub(crate) fn lengths(region: &[Range<usize>]) -> Vec<usize> {
    region.iter().map(Range::len).collect()
}

/// Where `region` starts, in C order over its first axes, whose lengths are `outer`.
pub(crate) fn flat_index(region: &Region, outer: &[usize]) -> usize {
    region.iter().zip(outer).fold(0, |index, (range, len)| index * len + range.start)
}

/// The bytes in an array whose shape comes from a header. Once this has passed, products of its lengths are safe.
pub(crate) fn checked_bytes(shape: &[usize], sample: usize) -> io::Result<usize> {
    if shape.is_empty() || shape.len() > MAX_AXES {
        return Err(corrupt(format!("an array with {} axes is no image", shape.len())));
    }
    if shape.contains(&0) {
        return Err(corrupt(format!("the shape {shape:?} is empty")));
    }
    let bytes = shape.iter().try_fold(sample, |bytes, &len| bytes.checked_mul(len));
    bytes
        .filter(|&bytes| bytes as u64 <= MAX_BYTES && isize::try_from(bytes).is_ok())
        .ok_or_else(|| corrupt(format!("the header claims an absurd size, {shape:?}")))
}

/// A block of at most `bytes` that is one stretch of an array in C order.
pub(crate) fn contiguous_block(shape: &[usize], sample: usize, bytes: usize) -> Vec<usize> {
    let mut room = bytes / sample;
    let mut block = shape.to_vec();
    for len in block.iter_mut().rev() {
        *len = room.clamp(1, *len);
        room /= *len;
    }
    block
}

/// Turns samples of `size` bytes from the given byte order into this machine's.
pub(crate) fn to_native(bytes: &mut [u8], size: usize, big_endian: bool) {
    if big_endian == cfg!(target_endian = "big") {
        return;
    }
    match size {
        2 => bytes.as_chunks_mut().0.iter_mut().for_each(|s| *s = u16::from_be_bytes(*s).to_le_bytes()),
        4 => bytes.as_chunks_mut().0.iter_mut().for_each(|s| *s = u32::from_be_bytes(*s).to_le_bytes()),
        8 => bytes.as_chunks_mut().0.iter_mut().for_each(|s| *s = u64::from_be_bytes(*s).to_le_bytes()),
        _ => {}
    }
}
