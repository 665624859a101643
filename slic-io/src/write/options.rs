//! What is recorded with an output, and the calls that make one.

use std::io;
use std::path::Path;

use ndarray::{ArrayView, Dimension};
use slic_host::DType;

use super::label_type::LabelType;
use super::stream::{Stream, ends_in};
use super::{Budget, ImageWriter, LabelWriter, Layout};
use crate::axes::{name_the_unnamed, set_voxel_size};
use crate::error::{Result, about, invalid, unsupported};
use crate::format::one_of;
use crate::grid::{Grid, IndexMap, Whole};
use crate::{AxisRole, Format, Location, NamedAxis, Placement, Sample, VoxelSize};

/// Keys by which the formats describe the array itself.
const RESERVED_KEYS: &str = "ImageJ axes channels element_size_um frames images shape slic_place slices spacing \
                             truncated unit voxel_size xorigin yorigin zorigin";

/// How labels and images are written. The format follows the extension, in any letter case.
///
/// A name such as `workspace.h5:/supervoxels` or `store.zarr:/labels/a` adds or replaces that dataset, and keeps the rest.
/// Within an OME-Zarr image, `image.ome.zarr:/labels/a` is a label image with that image's axes and levels.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriteOptions {
    attributes: Vec<(String, String)>,
    grid: Option<Grid>,
    voxel_size: Option<VoxelSize>,
    axes: Vec<NamedAxis>,
    offset: Vec<usize>,
    placement: Option<Placement>,
    nodata: Option<f64>,
    pub(super) signed: bool,
    label_type: Option<DType>,
    channels_last: bool,
    pub(super) overwrite: bool,
    budget: Budget,
}

impl WriteOptions {
    /// Unsigned labels, no channel axis and no metadata.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records text under `key`, which replaces an earlier value for that key. NPY and MRC have little or no room, and keep
    /// it beside the file, if they have a place or frames to keep there too.
    ///
    /// A key is 1 to 64 ASCII letters, digits, `_`, `-` or `.`, and not one that describes the array itself, such as
    /// `shape`, `axes`, `spacing` or `unit`. Any other is an error when the output is made.
    pub fn attribute(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let key = key.into();
        self.attributes.retain(|(earlier, _)| *earlier != key);
        self.attributes.push((key, value.into()));
        self
    }

    /// Gives the output the axes and the place of `grid`, in every format. The grid's channel axis, if any, is left out.
    /// It takes the place of [`axes`](Self::axes), [`placement`](Self::placement) and [`offset`](Self::offset).
    pub fn grid(mut self, grid: Grid) -> Self {
        self.grid = Some(grid);
        self
    }

    /// Records the name, role and step of each axis but the channel axis. There may then be four, as in a time-lapse
    /// of volumes. Axes without a name are called `z`, `y` and `x`.
    pub fn axes(mut self, axes: impl IntoIterator<Item = NamedAxis>) -> Self {
        self.axes = axes.into_iter().collect();
        self
    }

    /// Puts the output where another image lies. The output's axes must be that image's, less its channels.
    pub fn placement(mut self, placement: impl Into<Option<Placement>>) -> Self {
        self.placement = placement.into();
        self
    }

    /// Records the value of missing samples. An image has it in every format, and a TIFF in GDAL's tag. Labels have it only
    /// in a GeoTIFF, so that maps show them as transparent there.
    pub fn nodata(mut self, value: impl Into<Option<f64>>) -> Self {
        self.nodata = value.into();
        self
    }

    /// Says that the output is a crop, which starts at these indices along the [`axes`](Self::axes). Formats that record
    /// where an image lies shift it by as much.
    pub fn offset(mut self, start: &[usize]) -> Self {
        self.offset = start.to_vec();
        self
    }

    /// Records the voxel size, in place of the steps of the [`axes`](Self::axes). It needs one length for each axis but
    /// the channel axis, or else for each that is not time either.
    pub fn voxel_size(mut self, voxel_size: impl Into<Option<VoxelSize>>) -> Self {
        self.voxel_size = voxel_size.into();
        self
    }

    /// Stores labels as `i32` with the same bits, so that `u32::MAX` becomes -1.
    pub fn signed(mut self, signed: bool) -> Self {
        self.signed = signed;
        self
    }

    /// Stores labels in this integer type. A label that does not fit is an error, and nothing is written.
    ///
    /// If the labels are [`signed`](Self::signed), `u32::MAX` stands for -1, which only a signed type holds.
    pub fn label_type(mut self, dtype: impl Into<Option<DType>>) -> Self {
        self.label_type = dtype.into();
        self
    }

    /// Says that the last axis of an image holds channels. It has no bearing on labels.
    pub fn channels_last(mut self, channels_last: bool) -> Self {
        self.channels_last = channels_last;
        self
    }

    /// Lets an output replace a whole HDF5 file or Zarr group, or the group that its dataset names, with all that it
    /// holds. Otherwise other data stays, or the output is refused.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    /// Sets how many bytes a writer may use for buffering and compressing: 32 MiB unless set.
    ///
    /// 8 MiB for each thread keeps all of them busy. The output is the same whatever the budget. HDF5 and Zarr always
    /// buffer one layer of chunks; [`LabelSink::working_memory`](slic_host::LabelSink::working_memory) gives the outcome.
    pub fn memory_budget(mut self, bytes: u64) -> Self {
        self.budget = Budget::new(bytes);
        self
    }

    /// Starts a file of labels: `.npy`, `.tif`, `.ome.tif`, `.h5`, `.nxs`, `.zarr`, `.ome.zarr`, `.nii`, `.nii.gz` or `.mrc`.
    ///
    /// Labels have no channels, so if `shape` has a length for a channel axis of the grid or the axes, that is left out.
    ///
    /// # Errors
    /// If the path cannot be written, or its format is unknown or cannot hold this shape.
    pub fn create_labels(&self, path: impl AsRef<Path>, shape: &[usize]) -> Result<LabelWriter> {
        let path = path.as_ref();
        about(path, || {
            let (format, layout, label_type) = self.label_layout(path, shape)?;
            Ok(LabelWriter { stream: Stream::create(path, format, &layout, self.overwrite)?, label_type })
        })
    }

    /// What is stored of labels, and the type that they are converted to if they do not keep their bits.
    pub(super) fn label_layout(&self, path: &Path, shape: &[usize]) -> io::Result<(Format, Layout, Option<LabelType>)> {
        let axes = self.grid.as_ref().map_or(&self.axes[..], Grid::axes);
        let is_channels = |axis: usize| axes.len() == shape.len() && axes[axis].role() == AxisRole::Channel;
        let shape: Vec<_> = (0..shape.len()).filter(|&axis| !is_channels(axis)).map(|axis| shape[axis]).collect();
        let own_type = if self.signed { DType::I32 } else { DType::U32 };
        let chosen = |dtype| LabelType::new(dtype, self.signed, Location::parse(path).format());
        let Some(label_type) = self.label_type.map(chosen).transpose()? else {
            let (format, layout) = self.layout(path, &shape, own_type, true)?;
            return Ok((format, layout, None));
        };
        // No label has a value that the type does not hold.
        let options = self.clone().nodata(self.nodata.filter(|&value| label_type.holds(value)));
        let (format, layout) = options.layout(path, &shape, label_type.dtype, true)?;
        Ok((format, layout, Some(label_type).filter(|chosen| chosen.dtype != own_type)))
    }

    /// Starts a file for an image, in a format of labels or, for 2D `u8` and `u16` in grey or RGB, as `.png`.
    ///
    /// # Errors
    /// As for [`create_labels`](Self::create_labels), or if the format cannot hold this type.
    pub fn create_image(&self, path: impl AsRef<Path>, shape: &[usize], dtype: DType) -> Result<ImageWriter> {
        let path = path.as_ref();
        about(path, || {
            let (format, layout) = self.layout(path, shape, dtype, false)?;
            Ok(ImageWriter { stream: Stream::create(path, format, &layout, self.overwrite)?, dtype })
        })
    }

    /// Writes an image in one call, as [`create_image`](Self::create_image) describes.
    ///
    /// # Errors
    /// As for [`create_image`](Self::create_image), or if the writing fails.
    pub fn write_image<T: Sample, D: Dimension>(
        &self,
        path: impl AsRef<Path>,
        image: ArrayView<'_, T, D>,
    ) -> Result<()> {
        let mut writer = self.create_image(path, image.shape(), T::DTYPE)?;
        writer.write(image.as_standard_layout().as_slice().expect("standard layout is contiguous"))?;
        writer.finish()
    }

    /// The grid of an output whose shape without channels is `shape`.
    fn grid_of(&self, shape: &[usize]) -> io::Result<Grid> {
        let mut grid = match &self.grid {
            Some(grid) => grid.without_channels(),
            None => self.grid_of_parts(shape)?,
        };
        if grid.shape() != shape {
            return Err(invalid(format!("the grid has the shape {:?}, and the output {shape:?}", grid.shape())));
        }
        name_the_unnamed(&mut grid.axes);
        if let Some(size) = self.voxel_size.as_ref().filter(|size| !set_voxel_size(&mut grid.axes, size)) {
            return Err(invalid(format!("the voxel size {size} does not suit the shape {shape:?}")));
        }
        Ok(grid)
    }

    /// The grid that the axes, the placement and the offset make together.
    fn grid_of_parts(&self, shape: &[usize]) -> io::Result<Grid> {
        let rank = shape.len();
        let mut axes = if self.axes.is_empty() { vec![NamedAxis::default(); rank] } else { self.axes.clone() };
        axes.retain(|axis| axis.role() != AxisRole::Channel);
        if axes.len() != rank {
            return Err(invalid(format!("the shape {shape:?} needs {rank} axes that are not channels")));
        }
        let mut grid = Grid { has_chosen_names: false, ..Grid::new(shape, axes) };
        if let Some(placement) = &self.placement {
            if !placement.indices.is_sound(rank) {
                return Err(invalid(format!("the placement is of more axes than the shape {shape:?} has")));
            }
            grid.placement = Some(placement.mapped(&IndexMap::identity(placement.rank), rank));
        }
        if self.offset.is_empty() {
            return Ok(grid);
        } else if self.offset.len() != rank {
            return Err(invalid(format!("the offset {:?} does not suit the shape {shape:?}", self.offset)));
        }
        let ranges: Vec<_> =
            self.offset.iter().zip(shape).map(|(&start, &len)| start..start.saturating_add(len)).collect();
        // How far the image goes on beyond the crop is not known.
        grid.whole = Whole::itself(&ranges.iter().map(|range| range.end).collect::<Vec<_>>());
        Ok(grid.cropped(&ranges))
    }

    fn layout(&self, path: &Path, shape: &[usize], dtype: DType, is_labels: bool) -> io::Result<(Format, Layout)> {
        let location = Location::parse(path);
        let file = location.file();
        let format = match Format::from_extension(file) {
            Some(Format::Mrc) if ends_in(file, ".gz") => return Err(unsupported("writing gzipped MRC", "write .mrc")),
            Some(format) if format.writes_labels() || (format.writes_images() && !is_labels) => format,
            _ if is_labels => {
                return Err(invalid(format!("labels are written as {}", dotted(Format::label_endings()))));
            }
            _ => return Err(invalid(format!("images are written as {}", dotted(Format::image_endings())))),
        };
        if dtype == DType::BF16 {
            return Err(unsupported("writing bfloat16", "convert it to f32, which holds it exactly"));
        }
        let has_channels = self.channels_last && !is_labels;
        let rank = shape.len().saturating_sub(has_channels.into());
        let most = if self.axes.is_empty() && self.grid.is_none() { 3 } else { 4 };
        let is_empty_list = format == Format::Npy && !is_labels && matches!(shape, [0, _]);
        if !(2..=most).contains(&rank) || (crate::read::checked_bytes(shape, dtype.size()).is_err() && !is_empty_list) {
            return Err(invalid(format!("the shape {shape:?} is not that of an image or a volume")));
        }
        let is_plain = |key: &str| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        for (key, _) in &self.attributes {
            if !(1..=64).contains(&key.len()) || !is_plain(key) || RESERVED_KEYS.split(' ').any(|word| word == key) {
                return Err(invalid(format!("{key:?} cannot be the key of an attribute")));
            }
        }
        let grid = self.grid_of(&shape[..rank])?;
        let mut layout = Layout {
            shape: shape.to_vec(),
            dtype,
            has_channels,
            is_labels,
            axes: grid.upright(),
            grid,
            needs_sidecar: false,
            nodata: self.nodata,
            attributes: self.attributes.clone(),
            budget: self.budget,
        };
        layout.add_record(format, super::tiff::is_ome(file))?;
        Ok((format, layout))
    }
}

/// `.a, .b or .c`.
fn dotted(endings: impl Iterator<Item = &'static str>) -> String {
    one_of(endings.map(|ending| format!(".{ending}")))
}
