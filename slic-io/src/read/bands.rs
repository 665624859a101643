//! Several files as the channels of one image, as a satellite's bands and a microscope's stains come.

use std::io;
use std::path::Path;
use std::sync::Arc;

use slic_host::{DType, message};

use super::packing::range_of;
use super::stacked::{Layer, Least, Stacked};
use super::{Facts, Opened, checked_bytes};
use crate::error::{about, invalid};
use crate::{Alpha, Channels, ColourSpace, Fit, Grid, Image, Location, NamedAxis, OpenOptions};

/// The files' channels, in their order and along the first axis, on the grid of the file that has the most voxels.
pub(crate) fn open(paths: &[&Path], options: &OpenOptions) -> io::Result<Opened> {
    let is_mask = options.alpha == Alpha::Only;
    let plain = if is_mask { options.clone().alpha(Alpha::Ignore) } else { options.clone() };
    let mut images = paths.iter().map(|path| plain.open(path)).collect::<Result<Vec<_>, _>>()?;
    let grids: Vec<_> = images.iter().map(without_channels).collect::<io::Result<_>>()?;
    let voxels = |&index: &usize| grids[index].shape().iter().product::<usize>();
    let finest = (0..grids.len()).rev().max_by_key(voxels).ok_or_else(|| invalid("no files were given as channels"))?;
    let grid = &grids[finest];
    for (path, own) in paths.iter().zip(&grids) {
        about(path, || require_cover(own, grid, paths[finest]))?;
    }
    let format = images[finest].format();
    let mut facts = facts_of(&images, paths, finest);
    if is_mask {
        let masked = paths.iter().zip(&images).filter(|(_, image)| image.has_mask() || image.alpha_dropped());
        images = masked.map(|(path, _)| options.open(path)).collect::<Result<_, _>>()?;
        if images.is_empty() {
            return Err(invalid("none of the files has an alpha channel"));
        }
    }

    let has_one_nodata =
        images.iter().all(|image| image.nodata().map(f64::to_bits) == images[0].nodata().map(f64::to_bits));
    let dtype = common_type(&images, !has_one_nodata);
    facts.nodata = if has_one_nodata { images[0].nodata() } else { Some(f64::NAN) };
    let mut layers = Vec::new();
    for (image, path) in images.into_iter().zip(paths) {
        let channel_axis = channel_axis(&image)?;
        let aligned = image.aligned(grid, channel_axis)?;
        let channels: Vec<_> = match aligned.channels() {
            Channels::Axis(axis) => (0..aligned.shape()[axis]).map(|index| Some((axis, index))).collect(),
            _ => vec![None],
        };
        facts.channel_names.extend(channel_names(&aligned, path, channels.len()));
        let source = Arc::new(aligned.into_source());
        layers.extend(channels.into_iter().map(|channel| Layer { source: source.clone(), channel }));
    }

    let count = layers.len();
    let with_channels = grid.with_axis(0, NamedAxis::new("c"), count);
    checked_bytes(with_channels.shape(), dtype.size())?;
    let stacked = Stacked::new(layers, &[count], grid.shape(), dtype, !has_one_nodata);
    if is_mask {
        let mut mask = Opened::new(format, grid.shape.clone(), dtype, Box::new(Least(stacked)));
        mask.facts.sources = facts.sources;
        mask.facts.parts = facts.parts;
        mask.set_grid(grid.clone());
        return Ok(mask);
    }
    let mut image = Opened { facts, ..Opened::new(format, with_channels.shape.clone(), dtype, Box::new(stacked)) };
    image.set_grid(with_channels);
    image.finish(Alpha::Ignore)
}

/// What a file calls its `count` channels, or else the file's own name.
fn channel_names(image: &Image, path: &Path, count: usize) -> Vec<String> {
    let stem = Location::parse(path).stem().display().to_string();
    match image.channel_names() {
        Some(names) => names.to_vec(),
        None if count == 1 => vec![stem],
        None => (0..count).map(|index| format!("{stem}-{index}")).collect(),
    }
}

/// The axis that a job on the file by itself would take for its channels.
fn channel_axis(image: &Image) -> io::Result<Option<usize>> {
    image.description().channel_axis(image.shape(), None, None).map_err(invalid)
}

fn without_channels(image: &Image) -> io::Result<Grid> {
    Ok(channel_axis(image)?.map_or_else(|| image.grid().clone(), |axis| image.grid().without_axis(axis)))
}

/// A coarser band is taken only by its place. Files that have none must have one shape.
fn require_cover(own: &Grid, grid: &Grid, finest: &Path) -> io::Result<()> {
    let reason = match own.fit(grid) {
        Fit::Elsewhere(reason) => reason,
        Fit::Resampled if own.placement().is_none() || grid.placement().is_none() => {
            format!("it has the shape {:?}, and not {:?}", own.shape(), grid.shape())
        }
        _ => return Ok(()),
    };
    Err(invalid(format!("it cannot be a channel beside {}: {reason}", finest.display())))
}

fn facts_of(images: &[Image], paths: &[&Path], finest: usize) -> Facts {
    let mut facts = Facts { colour: Some(ColourSpace::Separate), ..Facts::default() };
    let main = &images[finest];
    facts.series = super::Choice { index: main.series() - 1, count: main.series_count() };
    facts.level =
        super::Choice { index: main.level(), count: images.iter().map(Image::level_count).min().unwrap_or(1) };
    for (image, path) in images.iter().zip(paths) {
        let name = path.file_name().unwrap_or_default().display();
        facts.has_mask |= image.has_mask();
        facts.alpha_dropped |= image.alpha_dropped();
        facts.sources.extend_from_slice(image.sources());
        facts.parts.extend(image.stored());
        facts.notes.extend(image.note_messages().iter().map(|note| message!(format!("{name}: "), note)));
        if without_channels(image).is_ok_and(|own| own.fit(&main.grid().without_channels()) == Fit::Resampled) {
            facts
                .notes
                .push(format!("{name} is coarser than the other channels, and was read at the nearest pixels").into());
        }
    }
    facts
}

/// The narrowest type that holds the samples of all the images, and NaN if it must.
fn common_type(images: &[Image], needs_nan: bool) -> DType {
    let holds = |wide: DType, own: DType| match (wide, range_of(wide), range_of(own)) {
        _ if wide == own || own == DType::Bool => true,
        (_, Some([low, high]), Some([own_low, own_high])) => low <= own_low && own_high <= high,
        (DType::F32, ..) => own.size() <= 2,
        _ => wide == DType::F64,
    };
    let first = images[0].dtype();
    let all = [first, DType::U8, DType::U16, DType::I16, DType::U32, DType::I32, DType::F32];
    let mut allowed = all.into_iter().filter(|dtype| !needs_nan || matches!(dtype, DType::F32 | DType::F64));
    allowed.find(|&wide| images.iter().all(|image| holds(wide, image.dtype()))).unwrap_or(DType::F64)
}
