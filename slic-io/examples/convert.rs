//! Copies labels from one format to another, a slab at a time: `convert INPUT OUTPUT [KEY=VALUE]...`. The key `offset`
//! says where in the input's place the labels start, as in `offset=0,10,20`.

use std::error::Error;

use slic_host::{DType, LabelSink, SlabSource};
use slic_io::WriteOptions;

const SLAB_LABELS: usize = 1 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [input, output, attributes @ ..] = &arguments[..] else {
        return Err("usage: convert INPUT OUTPUT [KEY=VALUE]...".into());
    };
    let mut image = slic_io::open(input)?;
    if !matches!(image.dtype(), DType::U32 | DType::I32) || image.is_overwritten_by(output) {
        return Err("the input must hold 32-bit labels, and the output must be another file".into());
    }
    let mut options = WriteOptions::new()
        .signed(image.dtype() == DType::I32)
        .axes(image.named_axes().to_vec())
        .placement(image.placement().cloned());
    for attribute in attributes {
        let (key, value) = attribute.split_once('=').ok_or("an attribute is KEY=VALUE")?;
        options = match key {
            "offset" => options.offset(&value.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?),
            _ => options.attribute(key, value),
        };
    }
    let mut writer = options.create_labels(output, image.shape())?;

    let (depth, plane) = (image.shape()[0], image.shape()[1..].iter().product::<usize>());
    let step = SLAB_LABELS.div_ceil(plane);
    let mut slab = vec![0_u32; step * plane];
    for start in (0..depth).step_by(step) {
        let range = start..depth.min(start + step);
        let labels = &mut slab[..range.len() * plane];
        image.read(0, range, bytemuck::cast_slice_mut(labels))?;
        writer.write(labels)?;
    }
    Ok(writer.finish()?)
}
