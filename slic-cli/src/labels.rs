//! A file of labels, and the images that go with it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use slic_host::{DType, SlabSource};
use slic_io::Channels;

use crate::args::ChannelAxis;
use crate::console::dimensions;
use crate::input::Input;

/// About how many labels are read at once.
const SLAB: usize = 1 << 20;

pub fn open(path: &Path) -> Result<Input> {
    Input::open_labels(path).context("cannot use the labels")
}

/// The value of `--background`: the label that is no region, if any.
#[derive(Clone, Copy)]
pub struct Background(pub Option<i128>);

pub fn background(text: &str) -> Result<Background, &'static str> {
    let id = (!text.eq_ignore_ascii_case("none")).then(|| text.parse());
    id.transpose().map(Background).map_err(|_| "expected a label, or none")
}

impl Background {
    /// The one asked for, or else the label before the file's first: 0, or -1 after `--start-label 0`.
    pub fn of(labels: &mut Input, asked: Option<Self>) -> Result<Self> {
        let options = labels.image.attribute("slic_options").and_then(|text| serde_json::from_str(text).ok());
        let first = options.and_then(|options: serde_json::Value| options["start_label"].as_u64());
        if let Some(known) = asked.or(first.map(|first| Self(Some(i128::from(first) - 1)))) {
            return Ok(known);
        }
        // NPY records nothing, but masked labels that start at 0 show by their type and their -1.
        let mut has_outside = false;
        if labels.image.dtype() == DType::I32 {
            for_each_slab(labels, |slab| {
                has_outside |= bytemuck::cast_slice::<_, i32>(slab).contains(&-1);
                Ok(())
            })?;
        }
        Ok(Self(Some(-i128::from(has_outside))))
    }
}

/// Calls `take` with the bytes of all the labels in C order, some planes at a time and aligned for their type.
pub fn for_each_slab(labels: &mut Input, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let (shape, size) = (labels.image.shape().to_vec(), labels.image.dtype().size());
    let axis = shape.iter().position(|&len| len > 1).unwrap_or(0);
    let plane: usize = shape[axis + 1..].iter().product();
    let planes = (SLAB / plane).clamp(1, shape[axis]);
    let mut words = Vec::new();
    words
        .try_reserve_exact((planes * plane * size).div_ceil(8))
        .context("one plane of labels does not fit in memory")?;
    words.resize(words.capacity(), 0u64);
    (0..shape[axis]).step_by(planes).try_for_each(|start| {
        let range = start..(start + planes).min(shape[axis]);
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..range.len() * plane * size];
        labels.image.read(axis, range, bytes)?;
        take(bytes)
    })
}

/// Opens an image that has the shape of `labels`, with or without channels.
pub fn open_image(labels: &Input, path: &Path, asked: Option<ChannelAxis>) -> Result<Input> {
    let (shape, mut input) = (labels.image.shape(), Input::open(path, asked)?);
    // The labels' shape settles what the file leaves open.
    if asked.is_none() && input.image.shape() == shape {
        input.channel_axis = None;
    } else if asked.is_none() && input.image.channels() == Channels::Unknown {
        input.channel_axis = input.channel_axis.or(input.image.shape().starts_with(shape).then_some(shape.len()));
    }
    ensure!(
        input.spatial_shape() == shape,
        "{}: the labels have shape {}, but {} needs labels of {}",
        labels.path.display(),
        dimensions(shape),
        path.display(),
        dimensions(&input.spatial_shape())
    );
    Ok(input)
}
