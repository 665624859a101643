//! An MRC file's place in its unit cell. Its indices run along the cell's X, Y and Z.

use serde::{Deserialize, Serialize};

use super::Affine;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell {
    /// The index of the first voxel.
    pub start: [i32; 3],
    /// How many samples the cell has, where that is not the image's own length, as in a crystal's map.
    pub sampling: [Option<u32>; 3],
    /// The voxel size in Å, which is 0 if the file has none.
    pub steps: [f64; 3],
    pub angles: [f32; 3],
    /// Where the first voxel lies, in Å. Viewers go by `start` if this is zero.
    pub origin: [f32; 3],
    /// That of one volume, or 0 for images.
    pub space_group: u32,
    pub imod: Option<Imod>,
}

/// How a file from IMOD stores its origin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Imod {
    /// With the opposite sign, as IMOD did before the standard of 2014.
    Negated,
    Standard,
}

impl Cell {
    pub(super) fn is_stated(&self) -> bool {
        self.origin != [0.0; 3] || self.start != [0; 3]
    }

    /// Whether a crop moves `start`, and not `origin`.
    pub(crate) fn goes_by_start(&self) -> bool {
        self.origin == [0.0; 3] && (self.imod.is_none() || self.start != [0; 3])
    }

    fn step(&self, axis: usize) -> f64 {
        if self.steps[axis] > 0.0 { self.steps[axis] } else { 1.0 }
    }

    /// The first voxel's distance along one of the cell's axes, if the file gives a place.
    pub(crate) fn distance(&self, axis: usize) -> Option<f64> {
        let by_start = f64::from(self.start[axis]) * self.step(axis);
        self.is_stated().then_some(if self.goes_by_start() { by_start } else { self.origin[axis].into() })
    }

    /// The cell's first axis lies along X, and its second in the plane of X and Y.
    pub(super) fn affine(&self) -> Affine {
        let is_oblique = |angle: f32| angle != 90.0 && angle > 0.0 && angle < 180.0;
        let [alpha, beta, gamma] =
            self.angles.map(|angle| if is_oblique(angle) { f64::from(angle).to_radians().cos() } else { 0.0 });
        let second = [gamma, (1.0 - gamma * gamma).sqrt(), 0.0];
        let lean = (alpha - beta * gamma) / second[1];
        let directions = [[1.0, 0.0, 0.0], second, [beta, lean, (1.0 - beta * beta - lean * lean).sqrt()]];
        let steps = (0..3).map(|axis| directions[axis].map(|part| part * self.step(axis))).collect();
        let affine = Affine { origin: self.origin.map(f64::from), steps };
        match self.goes_by_start() {
            true => Affine { origin: affine.position(&self.start.map(f64::from)), ..affine },
            false => affine,
        }
    }
}
