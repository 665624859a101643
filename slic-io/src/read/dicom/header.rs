//! The elements of a DICOM file that say what its pixels are and where they lie.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use dicom_encoding::{Codec, Endianness, TransferSyntax};
use dicom_parser::StatefulDecode;
use dicom_parser::dataset::LazyDataToken;
use dicom_parser::dataset::lazy_read::LazyDataSetReader;

use crate::error::{corrupt, unsupported};
use crate::read::to_native;

/// A group and an element.
pub(super) type Tag = (u16, u16);

/// Declares the elements that are kept. All others are passed over unread.
macro_rules! kept {
    ($($name:ident = $tag:expr;)*) => {
        $(pub(super) const $name: Tag = $tag;)*
        const KEPT: &[Tag] = &[$($name),*];
    };
}

kept! {
    STORAGE_CLASS = (0x0002, 0x0002);
    TRANSFER_SYNTAX = (0x0002, 0x0010);
    IMAGE_TYPE = (0x0008, 0x0008);
    CLASS = (0x0008, 0x0016);
    INSTANCE = (0x0008, 0x0018);
    MODALITY = (0x0008, 0x0060);
    THICKNESS = (0x0018, 0x0050);
    ECHO = (0x0018, 0x0086);
    SLICE_SPACING = (0x0018, 0x0088);
    TRIGGER_TIME = (0x0018, 0x1060);
    FRAME_TIME = (0x0018, 0x1063);
    FRAME_TIMES = (0x0018, 0x1065);
    DETECTOR_SPACING = (0x0018, 0x1164);
    SERIES = (0x0020, 0x000e);
    SERIES_NUMBER = (0x0020, 0x0011);
    ACQUISITION_NUMBER = (0x0020, 0x0012);
    INSTANCE_NUMBER = (0x0020, 0x0013);
    POSITION = (0x0020, 0x0032);
    ORIENTATION = (0x0020, 0x0037);
    TIME_POINT = (0x0020, 0x0100);
    SAMPLES = (0x0028, 0x0002);
    PHOTOMETRIC = (0x0028, 0x0004);
    PLANAR = (0x0028, 0x0006);
    FRAMES = (0x0028, 0x0008);
    ROWS = (0x0028, 0x0010);
    COLUMNS = (0x0028, 0x0011);
    PIXEL_SPACING = (0x0028, 0x0030);
    BITS_ALLOCATED = (0x0028, 0x0100);
    BITS_STORED = (0x0028, 0x0101);
    HIGH_BIT = (0x0028, 0x0102);
    IS_SIGNED = (0x0028, 0x0103);
    PADDING = (0x0028, 0x0120);
    PADDING_LIMIT = (0x0028, 0x0121);
    INTERCEPT = (0x0028, 0x1052);
    SLOPE = (0x0028, 0x1053);
    SLIDE_COLUMNS = (0x0048, 0x0006);
    FRAME_REFERENCE_TIME = (0x0054, 0x1300);
    FRAME_OFFSETS = (0x3004, 0x000c);
    DOSE_SCALE = (0x3004, 0x000e);
}

const META_LENGTH: [u8; 8] = *b"\x02\0\0\0UL\x04\0";
const MODALITY_TABLE: Tag = (0x0028, 0x3000);
const SHARED_GROUPS: Tag = (0x5200, 0x9229);
const FRAME_GROUPS: Tag = (0x5200, 0x9230);
const PIXEL_GROUP: u16 = 0x7fe0;
/// The elements of the pixels, as floats, as doubles and as integers.
const PIXEL_ELEMENTS: [u16; 3] = [0x0008, 0x0009, 0x0010];

const EXPLICIT: &str = "1.2.840.10008.1.2.1";
const BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";
const DEFLATED: &str = "1.2.840.10008.1.2.1.99";

/// The longest value that is kept, and the deepest that sequences go.
const MAX_VALUE_BYTES: u32 = 1 << 16;
const MAX_DEPTH: usize = 32;

/// The values of some elements, as they are stored, but for numbers of 16 bits, which are in this machine's order.
#[derive(Default)]
pub(super) struct Values(Vec<(Tag, Vec<u8>)>);

impl Values {
    fn bytes(&self, tag: Tag) -> Option<&[u8]> {
        self.0.iter().find(|(own, bytes)| *own == tag && !bytes.is_empty()).map(|(_, bytes)| &bytes[..])
    }

    pub(super) fn has(&self, tag: Tag) -> bool {
        self.bytes(tag).is_some()
    }

    pub(super) fn text(&self, tag: Tag) -> &str {
        self.bytes(tag).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default().trim_matches([' ', '\0'])
    }

    pub(super) fn short(&self, tag: Tag) -> Option<u16> {
        self.bytes(tag)?.first_chunk().copied().map(u16::from_ne_bytes)
    }

    /// The numbers in a decimal or an integer string.
    pub(super) fn numbers(&self, tag: Tag) -> Option<Vec<f64>> {
        self.text(tag)
            .split('\\')
            .map(|text| text.trim().parse().ok().filter(|number: &f64| number.is_finite()))
            .collect()
    }
}

/// Where the pixels are in the file.
pub(super) enum Pixels {
    Absent,
    Plain {
        bytes: Range<u64>,
        are_floats: bool,
    },
    /// From here on there are fragments, of which the first is a table.
    Fragments(u64),
}

pub(super) struct Header {
    pub path: PathBuf,
    /// The kind of object that the file holds.
    pub class: String,
    pub syntax: String,
    pub values: Values,
    /// Those that a multi-frame file gives for all its frames, and for each.
    shared: Values,
    frames: Vec<Values>,
    pub has_modality_table: bool,
    pub pixels: Pixels,
}

/// The parser's own errors are left out, so that nothing from the file can be in the message.
fn damaged<E>(_: E) -> io::Error {
    corrupt("the DICOM header is truncated or damaged")
}

impl Header {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let mut header = Self {
            path: path.to_owned(),
            class: String::new(),
            syntax: String::new(),
            values: Values::default(),
            shared: Values::default(),
            frames: Vec::new(),
            has_modality_table: false,
            pixels: Pixels::Absent,
        };
        let mut file = BufReader::new(File::open(path)?);
        let mut start = Vec::new();
        file.by_ref().take(144).read_to_end(&mut start)?;
        // Old files have no preamble, and perhaps no group that gives their syntax.
        let mut offset = if start.get(128..132) == Some(b"DICM") { 132 } else { 0 };
        let first = start.get(offset as usize..).and_then(<[u8]>::first_chunk::<12>).ok_or_else(|| damaged(()))?;
        header.syntax = EXPLICIT.into();
        if first.starts_with(&META_LENGTH) {
            let len = 12 + u64::from(u32::from_le_bytes([first[8], first[9], first[10], first[11]]));
            let mut meta = Vec::new();
            file.seek(SeekFrom::Start(offset))?;
            file.by_ref().take(len.min(MAX_VALUE_BYTES.into())).read_to_end(&mut meta)?;
            header.take_elements(io::Cursor::new(meta))?;
            header.syntax = header.values.text(TRANSFER_SYNTAX).into();
            offset += len;
        } else if first.starts_with(&META_LENGTH[..2]) {
            return Err(corrupt("the DICOM header does not give the length of its first group"));
        }
        if header.syntax == DEFLATED {
            return Err(unsupported("deflated DICOM", super::encoding::UNPACK));
        }
        file.seek(SeekFrom::Start(offset))?;
        header.take_elements(file)?;
        let classes = [STORAGE_CLASS, CLASS].map(|tag| header.values.text(tag));
        header.class = classes.into_iter().find(|class| !class.is_empty()).unwrap_or_default().into();
        if header.values.has(ROWS) && !header.is_image() && header.values.has(BITS_ALLOCATED) {
            return Err(corrupt("the file is truncated: it ends before its pixels"));
        }
        Ok(header)
    }

    pub(super) fn is_image(&self) -> bool {
        !matches!(self.pixels, Pixels::Absent)
    }

    pub(super) fn is_big_endian(&self) -> bool {
        self.syntax == BIG_ENDIAN
    }

    /// The numbers of an element for one frame: its own, or those that all share, or those of the file.
    pub(super) fn numbers(&self, frame: usize, tag: Tag) -> Option<Vec<f64>> {
        self.frames.get(frame).into_iter().chain([&self.shared, &self.values]).find_map(|values| values.numbers(tag))
    }

    pub(super) fn number(&self, frame: usize, tag: Tag) -> Option<f64> {
        self.numbers(frame, tag)?.first().copied()
    }

    /// Whether each frame has elements of its own.
    pub(super) fn describes_frames(&self) -> bool {
        !self.frames.is_empty()
    }

    /// Reads up to the pixels or to the end.
    fn take_elements(&mut self, mut source: impl Read + Seek) -> io::Result<()> {
        // Some writers name one syntax and use the other, so the first element shows whether types are given.
        let mut first = [0; 6];
        source.read_exact(&mut first).map_err(damaged)?;
        source.seek_relative(-(first.len() as i64))?;
        let is_explicit = self.is_big_endian() || first[4..].iter().all(u8::is_ascii_uppercase);
        let order = if self.is_big_endian() { Endianness::Big } else { Endianness::Little };
        let syntax: TransferSyntax = TransferSyntax::new("", "", order, is_explicit, Codec::None);
        let mut reader = LazyDataSetReader::new_with_ts(source, &syntax).map_err(damaged)?;
        // The sequences that the next element is in, from the outermost, each with whether one of its items is open.
        let mut within: Vec<(Tag, bool)> = Vec::new();
        while let Some(token) = reader.advance() {
            match token.map_err(damaged)? {
                LazyDataToken::PixelSequenceStart if within.is_empty() => {
                    self.pixels = Pixels::Fragments(reader.into_decoder().position());
                    return Ok(());
                }
                LazyDataToken::PixelSequenceStart => within.push(((PIXEL_GROUP, 0), false)),
                LazyDataToken::SequenceStart { tag, .. } if within.len() < MAX_DEPTH => {
                    within.push(((tag.0, tag.1), false))
                }
                LazyDataToken::SequenceEnd if matches!(within.last(), Some((_, false))) => _ = within.pop(),
                LazyDataToken::ItemStart { .. } => {
                    within.last_mut().ok_or_else(|| damaged(()))?.1 = true;
                    self.has_modality_table |= within[0].0 == MODALITY_TABLE;
                    self.frames.extend((within == [(FRAME_GROUPS, true)]).then(Values::default));
                }
                LazyDataToken::ItemEnd if matches!(within.last(), Some((_, true))) => {
                    within.last_mut().ok_or_else(|| damaged(()))?.1 = false;
                }
                LazyDataToken::LazyValue { header, decoder } => {
                    let (tag, len) = ((header.tag.0, header.tag.1), header.len.0);
                    if within.is_empty() && tag.0 == PIXEL_GROUP && PIXEL_ELEMENTS.contains(&tag.1) {
                        let are_words = header.vr.to_bytes() == *b"OW";
                        if are_words && self.is_big_endian() && self.values.short(BITS_ALLOCATED) == Some(8) {
                            return Err(unsupported("DICOM with bytes in big-endian words", super::encoding::UNPACK));
                        }
                        let bytes = decoder.position()..decoder.position() + u64::from(len);
                        self.pixels = Pixels::Plain { bytes, are_floats: tag.1 != PIXEL_ELEMENTS[2] };
                        return Ok(());
                    }
                    let word_bytes = if matches!(&header.vr.to_bytes(), b"US" | b"SS") { 2 } else { 1 };
                    match self.values_within(&within).filter(|values| is_wanted(values, tag, len)) {
                        Some(values) => {
                            let mut bytes = Vec::new();
                            decoder.read_to_vec(len, &mut bytes).map_err(damaged)?;
                            to_native(&mut bytes, word_bytes, order == Endianness::Big);
                            values.0.push((tag, bytes));
                        }
                        None => decoder.skip_bytes(len).map_err(damaged)?,
                    }
                }
                token @ (LazyDataToken::ElementHeader(_) | LazyDataToken::LazyItemValue { .. }) => {
                    token.skip().map_err(damaged)?
                }
                _ => return Err(damaged(())),
            }
        }
        Ok(())
    }

    /// Where an element within these sequences is kept. Those of icons, references and private sequences are not.
    fn values_within(&mut self, within: &[(Tag, bool)]) -> Option<&mut Values> {
        match *within {
            [] => Some(&mut self.values),
            [(SHARED_GROUPS, _), ((group, _), _)] if group % 2 == 0 => Some(&mut self.shared),
            [(FRAME_GROUPS, _), ((group, _), _)] if group % 2 == 0 => self.frames.last_mut(),
            _ => None,
        }
    }
}

fn is_wanted(values: &Values, tag: Tag, len: u32) -> bool {
    KEPT.contains(&tag) && (1..=MAX_VALUE_BYTES).contains(&len) && !values.has(tag)
}
