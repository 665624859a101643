//! Where the corners of a plane's pixels lie, for outlines.

use super::{Along, Grid};
use crate::placement::Map;
use crate::{AxisRole, CoordinateSystem, NamedAxis};

/// What the coordinates of a [`Plane`] are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coordinates {
    /// A map's, in this system.
    Map(CoordinateSystem),
    /// A map's, whose file names no system.
    MapWithoutSystem,
    /// A map's, whose file spells out a system that this crate cannot put into words.
    MapOfUnknownSystem,
    /// Pixels of the whole image at full resolution, from its top left corner.
    Pixels,
    /// The same, of a map that has only control points or a sensor's model.
    PixelsOfUnrectifiedMap,
}

/// Two axes of a grid, and where their pixels lie: on the grid's map, or else in the whole image at full resolution. It
/// comes from [`Grid::plane`].
#[derive(Clone, Debug, PartialEq)]
pub struct Plane {
    coordinates: Coordinates,
    /// The outer corner of the first pixel, and what one column and one row add to it.
    origin: [f64; 2],
    column: [f64; 2],
    row: [f64; 2],
    /// The slice and the frame of the whole image, if the plane lies across its last two axes.
    pub(crate) slice_and_frame: [u64; 2],
}

impl Grid {
    /// The plane of the axes `rows` and `columns`, at the first index of any others.
    ///
    /// ```
    /// use slic_io::{Grid, NamedAxis};
    ///
    /// let slide = Grid::new(&[400, 600], vec![NamedAxis::default(); 2]);
    /// let part_of_a_level = slide.resized(&[100, 150]).cropped(&[10..20, 5..50]);
    /// assert_eq!(part_of_a_level.plane(0, 1).position([1, 0]), [24.0, 40.0]);
    /// ```
    ///
    /// # Panics
    /// Unless the grid has those axes.
    pub fn plane(&self, rows: usize, columns: usize) -> Plane {
        self.plane_on_a_map(rows, columns).unwrap_or_else(|| self.plane_in_the_whole(rows, columns))
    }

    fn plane_on_a_map(&self, rows: usize, columns: usize) -> Option<Plane> {
        let placement = self.placement.as_ref()?;
        // netCDF and xarray have maps that only the names of their axes tell of.
        let has_axis = |names: &[&str]| {
            let is_named = |axis: &NamedAxis| names.contains(&&*axis.name().to_lowercase());
            self.axes.iter().any(|axis| axis.origin().is_some() && is_named(axis))
        };
        let map = placement.map();
        let coordinates = match map.and_then(Map::system) {
            Some(system) => Coordinates::Map(system),
            None if map.is_some_and(Map::names_a_system) => Coordinates::MapOfUnknownSystem,
            None if has_axis(&["lon", "longitude"]) => Coordinates::Map(CoordinateSystem::Epsg(4326)),
            None if map.is_some() || has_axis(&["easting"]) => Coordinates::MapWithoutSystem,
            None => return None,
        };
        let affine = placement.affine()?;
        let mut corner = vec![0.0; self.shape.len()];
        corner[rows] = -0.5;
        corner[columns] = -0.5;
        let flat = |[x, y, _]: [f64; 3]| [x, y];
        let plane = Plane {
            coordinates,
            origin: flat(affine.position(&corner)),
            column: flat(affine.steps[columns]),
            row: flat(affine.steps[rows]),
            slice_and_frame: [0; 2],
        };
        (plane.determinant() != 0.0).then_some(plane)
    }

    fn plane_in_the_whole(&self, rows: usize, columns: usize) -> Plane {
        let indices = &self.whole.indices;
        let along = |axis| indices.old_axis(axis).map_or(Along::same(axis), |old| indices.0[old]);
        let (down, across) = (along(rows), along(columns));
        let is_unrectified =
            self.placement.as_ref().is_some_and(|place| place.map().is_some() && place.affine().is_none());
        let mut plane = Plane {
            coordinates: if is_unrectified { Coordinates::PixelsOfUnrectifiedMap } else { Coordinates::Pixels },
            origin: [first_edge(across), first_edge(down)],
            column: [across.stride, 0.0],
            row: [0.0, down.stride],
            slice_and_frame: [0; 2],
        };
        let is_transposed =
            indices.old_axis(rows).zip(indices.old_axis(columns)).is_some_and(|(rows, columns)| rows > columns);
        if is_transposed {
            [&mut plane.origin, &mut plane.column, &mut plane.row].into_iter().for_each(|pair| pair.reverse());
        }
        if rows.min(columns) + 2 == self.shape.len() {
            for (index, axis) in self.axes[..self.shape.len() - 2].iter().enumerate() {
                let is_frames = axis.role() == AxisRole::Time || axis.name() == "frame";
                plane.slice_and_frame[usize::from(is_frames)] = along(index).start.round() as u64;
            }
        }
        plane
    }
}

/// Where an axis's first pixel begins in the whole image.
fn first_edge(along: Along) -> f64 {
    // Many writers of pyramids leave out the shift between the centres of two levels' first pixels. Their edges coincide.
    let pixels_before = along.start / along.stride;
    let lacks_the_shift = along.stride > 1.0 && (pixels_before - pixels_before.round()).abs() < 1e-6;
    if lacks_the_shift { along.start } else { along.start + (1.0 - along.stride) / 2.0 }
}

impl Plane {
    /// What its coordinates are.
    pub fn coordinates(&self) -> &Coordinates {
        &self.coordinates
    }

    /// The coordinate reference system, if the plane is on a map that has one.
    pub fn system(&self) -> Option<&CoordinateSystem> {
        if let Coordinates::Map(system) = &self.coordinates { Some(system) } else { None }
    }

    /// Where a vertex of an [`Outline`](slic_host::regions::Outline) lies.
    #[inline]
    pub fn position(&self, [x, y]: [u32; 2]) -> [f64; 2] {
        [0, 1].map(|at| self.origin[at] + f64::from(x) * self.column[at] + f64::from(y) * self.row[at])
    }

    /// A ring of an outline as GeoJSON wants it: it ends with its first point, and runs anticlockwise unless it is a hole.
    pub fn ring(&self, vertices: &[[u32; 2]]) -> impl ExactSizeIterator<Item = [f64; 2]> {
        let len = vertices.len();
        let is_mirrored = self.determinant() < 0.0;
        (0..len + 1).map(move |step| {
            let index = if is_mirrored { len - step } else { step };
            self.position(vertices[if index == len { 0 } else { index }])
        })
    }

    fn determinant(&self) -> f64 {
        self.column[0] * self.row[1] - self.column[1] * self.row[0]
    }
}
