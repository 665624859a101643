//! The labels of an OME-Zarr image, at `labels/NAME` within it. They have the image's version and axes, and as many
//! levels, so that viewers lay them over it.

use std::io;
use std::path::Path;

use serde_json::{Value, json};
use slic_host::DType;

use super::{Level, Pyramid, dataset};
use crate::error::{corrupt, invalid, unsupported};
use crate::grid::Along;
use crate::identity::follow_links;
use crate::write::Layout;
use crate::write::zarr_node::{Node, list};
use crate::{AxisRole, Location, NamedAxis};

pub(in crate::write) const LABELS_GROUP: &str = "labels";

/// How many groups above an output its image is looked for.
const MAX_NESTING: usize = 4;

/// The pyramid for `output`, or `None` if that is not in the `labels` group of an image.
pub(super) fn pyramid(output: &Location, layout: &Layout) -> io::Result<Option<Pyramid>> {
    let folder = Location::new(follow_links(output.file())?, output.dataset()).joined();
    let image_above = |labels: &Path| {
        let group = Node::group_at(labels.parent().filter(|_| labels.ends_with(LABELS_GROUP))?)?;
        (!group.levels().is_empty() || is_collection(&group)).then_some(group)
    };
    let mut ancestors = folder.ancestors().take(MAX_NESTING).enumerate();
    let Some((depth, labels, group)) =
        ancestors.find_map(|(depth, labels)| Some((depth, labels, image_above(labels)?)))
    else {
        return Ok(None);
    };
    if group.levels().is_empty() {
        return Err(invalid("it holds several images, and labels go within theirs, as in :/0/labels/NAME"));
    } else if depth != 1 {
        return Err(invalid("the labels of an OME-Zarr image have one name after `labels`, as in :/labels/NAME"));
    } else if layout.has_channels || matches!(layout.dtype, DType::Bool | DType::F16 | DType::F32 | DType::F64) {
        return Err(invalid(
            "the group `labels` of an OME-Zarr image holds integers without channels; write this elsewhere",
        ));
    }
    let image = Image::read(labels.parent().unwrap_or(labels), &group)?;
    let own_axes = image.pair(layout)?;
    let base = image.locate(layout, &own_axes)?;
    let (levels, datasets): (Vec<_>, Vec<_>) =
        (0..image.levels.len()).map(|depth| image.level(depth, layout, &own_axes, &base)).unzip();

    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut multiscale = json!({"name": name, "type": "nearest", "datasets": datasets});
    for key in ["version", "axes", "coordinateTransformations"] {
        if let Some(value) = image.multiscale.get(key) {
            multiscale[key] = value.clone();
        }
    }
    let mut label = json!({"source": {"image": "../../"}});
    if let Some(version) = group.ome().get("version").or(image.multiscale.get("version")) {
        label["version"] = version.clone();
    }
    let attributes = group.in_its_form(json!({"multiscales": [multiscale], "image-label": label}));
    let axes = image.axes.iter().map(|axis| axis.name().to_owned()).zip(own_axes).collect();
    Ok(Some(Pyramid { levels, axes, attributes }))
}

fn is_collection(group: &Node) -> bool {
    ["bioformats2raw.layout", "plate", "well"].iter().any(|key| group.ome().get(key).is_some())
}

/// The first pyramid of a group.
struct Image<'a> {
    multiscale: &'a Value,
    axes: Vec<NamedAxis>,
    levels: Vec<ImageLevel>,
}

struct ImageLevel {
    shape: Vec<usize>,
    /// The first versions have none.
    scale: Option<Vec<f64>>,
    translation: Vec<f64>,
}

impl<'a> Image<'a> {
    fn read(folder: &Path, group: &'a Node) -> io::Result<Self> {
        let multiscale = &group.ome()["multiscales"][0];
        if multiscale.get("coordinateSystems").is_some() {
            return Err(unsupported("adding labels to OME-Zarr later than 0.5", "write a separate .ome.zarr"));
        }
        // The first versions had five fixed axes, and the next a list of plain names.
        let axes = multiscale
            .get("axes")
            .map_or_else(|| crate::axes::lettered("TCZYX"), |axes| list(axes).iter().map(axis).collect());
        let mut levels: Vec<ImageLevel> = Vec::new();
        for dataset in list(&multiscale["datasets"]) {
            let path = dataset["path"].as_str().unwrap_or_default();
            let shape =
                Node::at(&folder.join(path.trim_start_matches('/'))).map(|array| array.shape()).unwrap_or_default();
            if shape.len() != axes.len() || shape.contains(&0) {
                return Err(corrupt(format!("the image's level {path:?} is missing, or does not have its axes")));
            }
            let numbers = |key: &str| {
                let found = list(&dataset["coordinateTransformations"]).iter().find_map(|change| change.get(key))?;
                list(found).iter().map(Value::as_f64).collect::<Option<Vec<_>>>().filter(|all| all.len() == axes.len())
            };
            let translation = numbers("translation").unwrap_or_else(|| vec![0.0; axes.len()]);
            levels.push(ImageLevel { shape, scale: numbers("scale"), translation });
        }
        if levels.is_empty() {
            return Err(corrupt("the image has no levels"));
        }
        Ok(Self { multiscale, axes, levels })
    }

    /// For each of the image's axes, that of the labels. Channels have none, and nor need an axis of length 1.
    fn pair(&self, layout: &Layout) -> io::Result<Vec<Option<usize>>> {
        let all = || (0..self.axes.len()).filter(|&axis| self.axes[axis].role() != AxisRole::Channel);
        let is_long = |&axis: &usize| self.levels[0].shape[axis] > 1;
        let named = |own: &NamedAxis| (0..self.axes.len()).find(|&axis| self.axes[axis].is_named_like(own));
        let by_name: Option<Vec<_>> = layout.axes.iter().map(named).collect();
        let is_turned = layout.grid.has_chosen_names && by_name.as_ref().is_some_and(|axes| !axes.is_sorted());
        let choices = [by_name.unwrap_or_default(), all().collect(), all().filter(is_long).collect()];
        let suits = |axes: &Vec<usize>| {
            axes.len() == layout.axes.len()
                && axes.is_sorted_by(|first, second| first < second)
                && all().filter(is_long).all(|axis| axes.contains(&axis))
        };
        let Some(chosen) = choices.into_iter().find(suits).filter(|_| !is_turned) else {
            let names: Vec<_> = self.axes.iter().map(NamedAxis::name).collect();
            let own = layout.axis_names().join(", ");
            return Err(invalid(format!("the labels' axes, {own}, are not those of the image, {}", names.join(", "))));
        };
        Ok((0..self.axes.len()).map(|axis| chosen.iter().position(|&paired| paired == axis)).collect())
    }

    /// The index in the finest level from that in level `depth`, along one axis.
    fn along(&self, depth: usize, axis: usize) -> Along {
        let finest = &self.levels[0];
        let level = &self.levels[depth];
        if let (Some(finest_scale), Some(scale)) = (&finest.scale, &level.scale) {
            let stride = scale[axis] / finest_scale[axis];
            let start = (level.translation[axis] - finest.translation[axis]) / finest_scale[axis];
            // Some writers give every level the same scale.
            let is_true = (finest.shape[axis] as f64 / stride - level.shape[axis] as f64).abs() <= 2.0;
            if is_true && start.is_finite() && stride.is_normal() && stride > 0.0 {
                return Along { axis: Some(axis), start, stride };
            }
        }
        Along::spanning(axis, finest.shape[axis], level.shape[axis])
    }

    /// The index in the finest level from that of the labels, along each of the image's axes. The labels are of a level
    /// or of a crop.
    fn locate(&self, layout: &Layout, own_axes: &[Option<usize>]) -> io::Result<Vec<Along>> {
        let finest = &self.levels[0];
        let has_shape = |level: &ImageLevel| {
            own_axes.iter().zip(&level.shape).all(|(own, &len)| own.is_none_or(|own| layout.shape[own] == len))
        };
        let whole = &layout.grid.whole;
        let in_whole = |(axis, own): (usize, &Option<usize>)| {
            let Some(own) = *own else { return Some(Along::same(axis)) };
            let old = whole.indices.old_axis(own)?;
            let along = whole.indices.0[old];
            let is_within =
                along.start >= 0.0 && along.at(layout.shape[own] - 1) < finest.shape[axis] as f64 + along.stride;
            (along.stride > 0.0 && is_within && whole.shape[old] <= finest.shape[axis]).then_some(along)
        };
        let base = if layout.grid.is_whole() {
            let of_level = |depth| (0..self.axes.len()).map(|axis| self.along(depth, axis)).collect();
            self.levels.iter().position(has_shape).map(of_level)
        } else {
            own_axes.iter().enumerate().map(in_whole).collect()
        };
        let Some(base) = base else {
            return Err(invalid(format!(
                "labels of the shape {:?} are not those of a level or a crop of this image, whose shape is {:?}",
                layout.shape, finest.shape
            )));
        };
        if finest.scale.is_none() && !has_shape(finest) {
            return Err(unsupported("placing a crop or a level in OME-Zarr before 0.4", "write a separate .ome.zarr"));
        }
        Ok(base)
    }

    /// The level that is to the labels as level `depth` is to the image, and its entry in `datasets`.
    fn level(&self, depth: usize, layout: &Layout, own_axes: &[Option<usize>], base: &[Along]) -> (Level, Value) {
        let finest = &self.levels[0];
        let theirs = &self.levels[depth];
        let mut level = Level { shape: Vec::new(), alongs: Vec::new() };
        let mut scale = theirs.scale.clone().unwrap_or_else(|| vec![1.0; self.axes.len()]);
        let mut translation = theirs.translation.clone();
        for (axis, own) in own_axes.iter().enumerate() {
            let Some(own) = *own else { continue };
            let along = self.along(depth, axis);
            let len = layout.shape[own];
            let reduced = if len == finest.shape[axis] {
                theirs.shape[axis]
            } else {
                (len as f64 / along.stride).ceil() as usize
            };
            level.shape.push(reduced.clamp(1, len));
            level.alongs.push(Along { axis: Some(own), ..along });
            let finest_step = finest.scale.as_ref().map_or(1.0, |scale| scale[axis]);
            scale[axis] *= base[axis].stride;
            translation[axis] += finest_step * (base[axis].start + (base[axis].stride - 1.0) * along.start);
        }
        let entry = if theirs.scale.is_some() {
            dataset(depth, &scale, &translation)
        } else {
            json!({"path": depth.to_string()})
        };
        (level, entry)
    }
}

/// An entry of `axes`, with only its name and whether it holds channels.
fn axis(entry: &Value) -> NamedAxis {
    let named = NamedAxis::new(entry["name"].as_str().or(entry.as_str()).unwrap_or_default());
    if entry["type"] == "channel" { named.with_role(AxisRole::Channel) } else { named }
}
