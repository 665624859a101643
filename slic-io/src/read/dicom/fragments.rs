//! Compressed pixels, which lie in a list of fragments. A frame has one or more.

use std::io;
use std::ops::Range;

use crate::error::corrupt;
use crate::read::file::SharedFile;

const ITEM: [u8; 4] = *b"\xfe\xff\x00\xe0";
const SEQUENCE_END: [u8; 4] = *b"\xfe\xff\xdd\xe0";

/// The stretches of a file that one frame is in.
pub(super) type Fragments = Vec<Range<u64>>;

pub(super) fn joined(file: &SharedFile, fragments: &Fragments) -> io::Result<Vec<u8>> {
    let parts = fragments.iter().map(|fragment| file.bytes(fragment.start, fragment.end - fragment.start));
    Ok(parts.collect::<io::Result<Vec<_>>>()?.concat())
}

/// The fragments of each of `count` frames, from the items at `offset`.
pub(super) fn frames_of(file: &SharedFile, mut offset: u64, count: usize) -> io::Result<Vec<Fragments>> {
    // Each with whether it starts as a JPEG or a JPEG 2000 stream does.
    let mut fragments = Vec::new();
    loop {
        let mut item = [[0; 4]; 2];
        file.read(offset, item.as_flattened_mut())?;
        let bytes = offset + 8..offset + 8 + u64::from(u32::from_le_bytes(item[1]));
        match item[0] {
            SEQUENCE_END => break,
            ITEM => offset = bytes.end,
            _ => return Err(corrupt("the DICOM pixels are damaged")),
        }
        let start = file.bytes(bytes.start, 4.min(bytes.end - bytes.start))?;
        fragments.push((bytes, matches!(start[..], [0xff, 0xd8, 0xff, _] | [0xff, 0x4f, 0xff, 0x51] | [0, 0, 0, 12])));
    }
    let has_one_each = fragments.len() == count + 1;
    let mut frames: Vec<Fragments> = Vec::new();
    // The first item is a table of offsets, which may be empty.
    for (bytes, starts_stream) in fragments.into_iter().skip(1) {
        match frames.last_mut() {
            Some(frame) if count == 1 || !(has_one_each || starts_stream) => frame.push(bytes),
            _ => frames.push(Vec::from([bytes])),
        }
    }
    if frames.len() != count {
        return Err(corrupt(format!("the header claims {count} frames, and the pixels hold {}", frames.len())));
    }
    Ok(frames)
}
