//! Copies labels from one format to another, in place and a slab at a time: `convert INPUT OUTPUT [KEY=VALUE]...`.
//! `level=2` reads that level, and `crop=0,10,20` leaves out so much at the start of each axis. `offset=0,10,20` says
//! that the labels are a crop already, which starts there in the input's place. Other keys are recorded as attributes.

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
    let mut crop = Vec::new();
    let mut offset = Vec::new();
    let indices = |text: &str| text.split(',').map(str::parse).collect::<Result<Vec<usize>, _>>();
    for attribute in attributes {
        match attribute.split_once('=').ok_or("an attribute is KEY=VALUE")? {
            ("level", level) => open_options = open_options.level(level.parse()?),
            ("crop", starts) => crop = indices(starts)?,
            ("offset", starts) => offset = indices(starts)?,
            (key, value) => write_options = write_options.attribute(key, value),
        }
    }
    let mut image = open_options.open(input)?;
    if !matches!(image.dtype(), DType::U16 | DType::U32 | DType::I32) || image.is_overwritten_by(output) {
        return Err("the input must hold labels of u16, u32 or i32, and the output must be another file".into());
    }
    if !crop.is_empty() {
        let ranges: Vec<_> = crop.into_iter().zip(image.shape()).map(|(start, &len)| start..len).collect();
        image = image.cropped(&ranges)?;
    }
    let options = match offset.is_empty() {
        true => write_options.grid(image.grid().clone()),
        false => write_options.axes(image.named_axes().to_vec()).placement(image.placement().cloned()).offset(&offset),
    };
    let options = options.signed(image.dtype() == DType::I32);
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
