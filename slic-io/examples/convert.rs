//! Copies labels from one format to another, in place and a slab at a time: `convert INPUT OUTPUT [KEY=VALUE]...`.
//! `level=2` reads that level, and `offset=0,10,20` leaves out so much at the start of each axis. Other keys are
//! recorded as attributes.

use std::error::Error;

use slic_host::{DType, LabelSink, SlabSource};
use slic_io::{OpenOptions, WriteOptions};

const SLAB_LABELS: usize = 1 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [input, output, attributes @ ..] = &arguments[..] else {
        return Err("usage: convert INPUT OUTPUT [KEY=VALUE]...".into());
    };
    let mut open_options = OpenOptions::new();
    let mut write_options = WriteOptions::new();
    let mut offset = Vec::new();
    for attribute in attributes {
        match attribute.split_once('=').ok_or("an attribute is KEY=VALUE")? {
            ("level", level) => open_options = open_options.level(level.parse()?),
            ("offset", starts) => offset = starts.split(',').map(str::parse).collect::<Result<_, _>>()?,
            (key, value) => write_options = write_options.attribute(key, value),
        }
    }
    let mut image = open_options.open(input)?;
    if !matches!(image.dtype(), DType::U16 | DType::U32 | DType::I32) || image.is_overwritten_by(output) {
        return Err("the input must hold labels of u16, u32 or i32, and the output must be another file".into());
    }
    if !offset.is_empty() {
        let ranges: Vec<_> = offset.into_iter().zip(image.shape()).map(|(start, &len)| start..len).collect();
        image = image.cropped(&ranges)?;
    }
    let options = write_options.signed(image.dtype() == DType::I32).grid(image.grid().clone());
    let mut writer = options.create_labels(output, image.shape())?;

    let (depth, plane) = (image.shape()[0], image.shape()[1..].iter().product::<usize>());
    let step = SLAB_LABELS.div_ceil(plane);
    let mut slab = vec![0_u32; step * plane];
    for start in (0..depth).step_by(step) {
        let range = start..depth.min(start + step);
        let labels = &mut slab[..range.len() * plane];
        if image.dtype() == DType::U16 {
            let mut narrow = vec![0_u16; labels.len()];
            image.read(0, range, bytemuck::cast_slice_mut(&mut narrow))?;
            labels.iter_mut().zip(narrow).for_each(|(label, narrow)| *label = narrow.into());
        } else {
            image.read(0, range, bytemuck::cast_slice_mut(labels))?;
        }
        writer.write(labels)?;
    }
    Ok(writer.finish()?)
}
