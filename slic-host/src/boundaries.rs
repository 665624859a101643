//! Where segments meet, as a mask or drawn on a picture.
//!
//! ```
//! use slic_host::boundaries::{BoundaryMode, BoundaryOptions, draw_boundaries, find_boundaries};
//! use slic_host::{Options, ndarray::Array3, slic};
//!
//! let mut photo = Array3::from_shape_fn((60, 80, 3), |(_, x, channel)| if x < 30 && channel == 0 { 200u8 } else { 20 });
//! let result = slic(&photo, &Options::new().n_segments(12))?;
//! let mask = find_boundaries(&result.labels(), &BoundaryOptions::new());
//! assert!(mask[[10, 29]] && mask[[10, 30]]);
//!
//! draw_boundaries(&mut photo, &result.labels(), &[255, 214, 0], &BoundaryOptions::new().mode(BoundaryMode::Thin))?;
//! assert_eq!([photo[[10, 29, 1]], photo[[10, 30, 1]]], [20, 214]);
//! # Ok::<(), slic_host::Error>(())
//! ```

use ndarray::{Array, ArrayRef, Axis, Dimension, Slice, Zip, indices};

use crate::{Error, Result};

/// Which voxels along a boundary are marked. All but `Thin` are the modes of `skimage.segmentation.find_boundaries`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BoundaryMode {
    /// Those on both sides.
    #[default]
    Thick,
    /// Those on both sides that are not background.
    Inner,
    /// The background's side, and both sides where two segments touch.
    Outer,
    /// Those between the voxels, in a mask of twice the size, less one, along each axis.
    Subpixel,
    /// Those on the side that comes later in C order, which gives the lines of one pixel that the command draws.
    Thin,
}

/// The options of [`find_boundaries`] and [`draw_boundaries`].
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct BoundaryOptions {
    mode: BoundaryMode,
    connectivity: usize,
    background: i128,
}

impl Default for BoundaryOptions {
    fn default() -> Self {
        Self { mode: BoundaryMode::Thick, connectivity: 1, background: 0 }
    }
}

impl BoundaryOptions {
    /// scikit-image's defaults: thick boundaries between voxels that share a face, and 0 as the background.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which voxels along a boundary are marked.
    pub fn mode(self, mode: BoundaryMode) -> Self {
        Self { mode, ..self }
    }

    /// Along how many axes at once a neighbour may lie: 1 for faces, up to the number of axes for corners.
    pub fn connectivity(self, connectivity: usize) -> Self {
        Self { connectivity: connectivity.max(1), ..self }
    }

    /// The label that the inner and the outer mode take for the background.
    pub fn background(self, label: impl Into<i128>) -> Self {
        Self { background: label.into(), ..self }
    }
}

/// The mask of the boundaries between labels, with any number of axes. It equals that of
/// `skimage.segmentation.find_boundaries`, and is found on the CPU.
pub fn find_boundaries<L, D>(labels: &ArrayRef<L, D>, options: &BoundaryOptions) -> Array<bool, D>
where
    L: Copy + Ord + Into<i128>,
    D: Dimension,
{
    let is_background = |label: L| label.into() == options.background;
    let near = |step: &[isize]| step.iter().filter(|&&step| step != 0).count() <= options.connectivity;
    match options.mode {
        BoundaryMode::Thick => any_neighbour(labels, near, |own, other| own != other),
        BoundaryMode::Inner => any_neighbour(labels, near, |own, other| own != other && !is_background(own)),
        BoundaryMode::Outer => {
            // scikit-image looks at corners too here, and takes a background above the voxel's label for a segment.
            let counts = |own, other| is_background(own) || other > own || (other < own && !is_background(other));
            any_neighbour(labels, near, |own, other| own != other) & any_neighbour(labels, |_| true, counts)
        }
        BoundaryMode::Subpixel => between_voxels(labels),
        BoundaryMode::Thin => {
            let is_earlier = |step: &[isize]| step.iter().find(|&&step| step != 0) == Some(&-1);
            any_neighbour(labels, |step| near(step) && is_earlier(step), |own, other| own != other)
        }
    }
}

/// Gives `colour` to the pixels of `picture` that [`find_boundaries`] marks.
///
/// The picture has the mask's shape and then an axis with the colour's channels, which a grey one may leave out.
///
/// # Errors
/// As for [`find_boundaries`], or if the picture has another shape.
pub fn draw_boundaries<T, E, L, D>(
    picture: &mut ArrayRef<T, E>,
    labels: &ArrayRef<L, D>,
    colour: &[T],
    options: &BoundaryOptions,
) -> Result<()>
where
    T: Copy,
    E: Dimension,
    L: Copy + Ord + Into<i128>,
    D: Dimension,
{
    let (mask, mut picture) = (find_boundaries(labels, options).into_dyn(), picture.view_mut().into_dyn());
    let (found, needed) = (picture.shape().to_vec(), [mask.shape(), &[colour.len()]].concat());
    if found == mask.shape() {
        picture.insert_axis_inplace(Axis(mask.ndim()));
    }
    if picture.shape() != needed {
        return Err(Error::input(format!(
            "the picture has shape {found:?}, but the labels and the colour need {needed:?}"
        )));
    }
    for (channel, &level) in picture.axis_iter_mut(Axis(mask.ndim())).zip(colour) {
        Zip::from(channel).and(&mask).for_each(|sample, &marked| *sample = if marked { level } else { *sample });
    }
    Ok(())
}

/// Where `test` holds for a voxel's label and that of a neighbour. A neighbour is a step of -1, 0 or 1 along each axis.
fn any_neighbour<L: Copy, D: Dimension>(
    labels: &ArrayRef<L, D>,
    is_neighbour: impl Fn(&[isize]) -> bool,
    test: impl Fn(L, L) -> bool,
) -> Array<bool, D> {
    let mut mask = Array::from_elem(labels.raw_dim(), false);
    // The voxels that have a neighbour this step away.
    let part = |step: isize| Slice::new((-step).max(0), (step > 0).then_some(-1), 1);
    for step in indices(vec![3; labels.ndim()]).into_iter().filter(|_| !labels.is_empty()) {
        let step: Vec<_> = step.slice().iter().map(|&step| step as isize - 1).collect();
        if step.iter().any(|&step| step != 0) && is_neighbour(&step) {
            Zip::from(mask.slice_each_axis_mut(|axis| part(step[axis.axis.0])))
                .and(labels.slice_each_axis(|axis| part(step[axis.axis.0])))
                .and(labels.slice_each_axis(|axis| part(-step[axis.axis.0])))
                .for_each(|marked, &own, &other| *marked |= test(own, other));
        }
    }
    mask
}

/// A place with an odd index along some axes lies between voxels along those, and is marked if they are not all alike.
fn between_voxels<L: Copy + Ord, D: Dimension>(labels: &ArrayRef<L, D>) -> Array<bool, D> {
    let mut shape = labels.raw_dim();
    shape.slice_mut().iter_mut().for_each(|len| *len = (2 * *len).saturating_sub(1));
    let mut mask = Array::from_elem(shape, false);
    for odd in indices(vec![2; labels.ndim()]).into_iter().filter(|_| !labels.is_empty()) {
        let voxels = |corner: &[usize]| {
            labels.slice_each_axis(|axis| {
                Slice::from(corner[axis.axis.0]..corner[axis.axis.0] + axis.len - odd[axis.axis.0])
            })
        };
        for corner in indices(odd.slice().iter().map(|odd| odd + 1).collect::<Vec<_>>()) {
            Zip::from(mask.slice_each_axis_mut(|axis| Slice::new(odd[axis.axis.0] as isize, None, 2)))
                .and(voxels(&vec![0; labels.ndim()]))
                .and(voxels(corner.slice()))
                .for_each(|marked, first, other| *marked |= first != other);
        }
    }
    mask
}
