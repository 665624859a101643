//! Reads NIfTI-1 and NIfTI-2. The axes are in the header's order, X, Y, Z and time, as nibabel shows them; the file has
//! the first of them fastest.

use std::io;
use std::sync::Arc;

use slic_host::DType;

use super::file::SharedFile;
use super::raw::Raw;
use super::{Facts, Opened, to_native};
use crate::axes::lettered;
use crate::error::{corrupt, unsupported};
use crate::grid::{IndexMap, Whole};
use crate::metadata::text_entries;
use crate::nifti_header::{self as field, COMMENT, Header, LENGTH_BITS, TYPES, unit_symbol};
use crate::placement::{Scanner, Terms};
use crate::record::{self, PLACE_KEY};
use crate::{Affine, AxisRole, ColourSpace, Format, NamedAxis, Placement};

/// The longest comment that is searched for attributes.
const MAX_COMMENT: u64 = 1 << 20;

pub(crate) fn open(file: SharedFile, start: &[u8]) -> io::Result<Opened> {
    let header = Header::parse(start).ok_or_else(|| corrupt("not a NIfTI file"))?;
    if (3000.0..3100.0).contains(&header.get::<1>(field::INTENT)[0]) {
        return Err(unsupported("CIFTI", "take its volume out with wb_command -cifti-separate"));
    }
    let (mut shape, (dtype, colours)) = (shape(&header)?, sample_type(&header)?);
    let rank = shape.len();
    let mut axes = axes(&header, rank);
    // An offset of 0, which old programs leave, means that the samples follow the header.
    let offset = (header.get::<1>(field::VOX_OFFSET)[0] as u64).max(header.bytes.len() as u64 + 4);
    let terms = Terms::Scanner(scanner(&header, &shape));
    let in_space = [0, 1, 2].map(|axis| Some(axis).filter(|&axis| axis < rank));
    let mut facts = Facts {
        colour: Some(if colours > 1 { ColourSpace::Rgb } else { ColourSpace::Separate }),
        alpha: (colours == 4).then_some((rank, 3..4)),
        placement: Some(Placement::new(terms, &in_space, rank + usize::from(colours > 1))),
        ..Facts::default()
    };
    facts.attributes = attributes(&file, &header, offset)?;
    let is_unrecorded = record::attribute(&facts.attributes, PLACE_KEY).is_none();
    if is_unrecorded && header.get::<1>(field::DIM) == [4.0] && record::frame_axis(&facts.attributes) == Some(0) {
        // These labels are from a release that moved their frames to the end, and did not say so.
        record::move_frames(&mut facts.attributes, |_| Some(3));
        if let (&[x, y, z, frames], 1) = (&shape[..], colours) {
            let indices = IndexMap::reordering(&[1, 2, 3, 0].map(Some), 4);
            facts.whole = Some(Whole { shape: vec![frames, x, y, z], indices });
        }
    }

    let mut order: Vec<_> = (0..rank).rev().collect();
    if colours > 1 {
        order.push(rank);
        shape.push(colours);
        axes.push(NamedAxis::new("c"));
    }
    let stored: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
    let raw = Raw::new(Arc::new(file), offset, &stored, dtype.size(), header.big_endian)?.transposed();
    let order = order.into_iter().map(Some).collect();
    let image = Opened { axes, facts, order, ..Opened::new(Format::Nifti, shape, dtype, Box::new(raw)) };

    let [slope, intercept] = header.get(field::SCALING).map(|number| if number.is_finite() { number } else { 0.0 });
    if slope == 0.0 || (slope, intercept) == (1.0, 0.0) || colours > 1 {
        return Ok(image);
    }
    image.converted(DType::F64, None, move |sample, _| sample * slope + intercept)
}

fn shape(header: &Header) -> io::Result<Vec<usize>> {
    let [rank, lengths @ ..] = header.get::<8>(field::DIM);
    if !(1.0..=7.0).contains(&rank) {
        return Err(corrupt(format!("the NIfTI header claims {rank} axes")));
    }
    let mut shape: Vec<_> = lengths[..rank as usize].iter().map(|&len| len as usize).collect();
    while shape.len() > 3 && shape.ends_with(&[1]) {
        shape.pop();
    }
    Ok(shape)
}

/// The type of a sample, and how many a voxel has.
fn sample_type(header: &Header) -> io::Result<(DType, usize)> {
    let code = header.get::<1>(field::DATATYPE)[0] as u16;
    match (TYPES.iter().find(|(known, _)| *known == code), code) {
        (Some(&(_, dtype)), _) => Ok((dtype, 1)),
        (_, 128) => Ok((DType::U8, 3)),
        (_, 2304) => Ok((DType::U8, 4)),
        (_, 32 | 1792 | 2048) => Err(unsupported("a NIfTI file of complex numbers", "save their magnitude")),
        (_, 1 | 1536) => Err(unsupported("a NIfTI file of single bits or 128-bit floats", "save it as another type")),
        _ => Err(corrupt(format!("the NIfTI header has the unknown data type {code}"))),
    }
}

fn axes(header: &Header, rank: usize) -> Vec<NamedAxis> {
    let ([_, steps @ ..], units) = (header.get::<5>(field::PIXDIM), header.get::<1>(field::UNITS)[0] as u8);
    let mut axes = lettered("XYZTCQQ");
    for (axis, step) in axes.iter_mut().zip(steps) {
        let code = units & if axis.role() == AxisRole::Time { 0b11_1000 } else { LENGTH_BITS };
        // From this code on, the units are those of a spectrum.
        let named = if code >= 32 { NamedAxis::new("frequency") } else { axis.clone() };
        *axis = named.with_step(step.abs(), unit_symbol(code));
    }
    let [first_time] = header.get(field::TIME_OFFSET);
    if first_time != 0.0 {
        axes[3] = axes[3].clone().with_origin(first_time);
    }
    axes.truncate(rank);
    axes
}

fn scanner(header: &Header, shape: &[usize]) -> Scanner {
    let (codes, scales) = (header.get(field::FORM_CODES), header.get::<4>(field::PIXDIM));
    // Without an affine, nibabel centres the image and mirrors its first axis.
    let steps = [-scales[1], scales[2], scales[3]];
    let centred = [0, 1, 2].map(|axis| steps[axis] * (1.0 - shape.get(axis).map_or(1.0, |&len| len as f64)) / 2.0);
    Scanner {
        codes,
        quaternion: header.get(field::QUATERNION),
        scales,
        matrix: if codes == [0.0; 2] { Affine::diagonal(steps, centred).rows() } else { header.get(field::MATRIX) },
        unit: header.get::<1>(field::UNITS)[0] as u8 & LENGTH_BITS,
        is_wide: header.is_wide,
    }
}

/// The entries of the first extension, if it is a comment in JSON. The samples start at `end`.
fn attributes(file: &SharedFile, header: &Header, end: u64) -> io::Result<Vec<(String, String)>> {
    // A flag that there are extensions, and the first one's length and code.
    let (start, mut words) = (header.bytes.len() as u64 + 12, [0_i32; 3]);
    if end > start {
        file.read(start - 12, bytemuck::cast_slice_mut(&mut words))?;
        to_native(bytemuck::cast_slice_mut(&mut words), 4, header.big_endian);
    }
    let len = u64::from(words[1].cast_unsigned()).saturating_sub(8);
    if words[0] == 0 || words[2] != COMMENT || len > MAX_COMMENT.min(end - start) {
        return Ok(Vec::new());
    }
    let comment = file.bytes(start, len)?;
    let text = comment.split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(text_entries(&serde_json::from_slice(text).unwrap_or_default()))
}
