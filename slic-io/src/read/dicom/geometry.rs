//! Puts slices in order by their positions, and finds their place. DICOM's coordinates run left, back and up, in mm.

use std::io;

use crate::Affine;
use crate::error::invalid;
use crate::placement::{Scanner, cross, dot, length};

/// Slices closer than this, in mm, are at one position.
const SAME_POSITION: f64 = 1e-3;
/// How far a slice may lie from its even place: this share of the step, or else the rounding of a position to 0.1 mm,
/// as long as that is no more than the greater share.
const EVENNESS: f64 = 0.02;
const ROUNDING: f64 = 0.1;
const MOST_UNEVEN: f64 = 0.2;
/// A stack that leans by more than this sine has a tilted gantry.
const LEAST_TILT: f64 = 1e-3;

/// The directions of a row and of a column, and the normal to both.
#[derive(Clone, Copy)]
pub(super) struct Orientation([[f64; 3]; 3]);

impl Orientation {
    pub(super) fn of(cosines: &[f64]) -> Option<Self> {
        let &[row, column] = cosines.as_chunks().0 else { return None };
        let normal = cross(row, column);
        let is_sound = [row, column, normal].iter().all(|&direction| (length(direction) - 1.0).abs() < 0.01);
        is_sound.then(|| Self([row, column, normal].map(|direction| direction.map(|part| part / length(direction)))))
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.0.as_flattened().iter().zip(other.0.as_flattened()).all(|(own, other)| (own - other).abs() < 1e-3)
    }

    /// The point at `distance` along the normal from `position`.
    pub(super) fn beyond(&self, position: [f64; 3], distance: f64) -> [f64; 3] {
        [0, 1, 2].map(|axis| position[axis] + distance * self.0[2][axis])
    }

    /// The indices of the slices at each position, from the lowest along the normal.
    pub(super) fn layers(&self, positions: &[[f64; 3]]) -> Vec<Vec<usize>> {
        let height = |&slice: &usize| dot(positions[slice], self.0[2]);
        let mut order: Vec<_> = (0..positions.len()).collect();
        order.sort_by(|a, b| height(a).total_cmp(&height(b)));
        order.chunk_by(|a, b| height(b) - height(a) < SAME_POSITION).map(<[usize]>::to_vec).collect()
    }

    /// The step from each of two or more positions to the next. Fails unless it is the same for all.
    pub(super) fn step(&self, positions: &[[f64; 3]]) -> io::Result<[f64; 3]> {
        let (first, last) = (positions[0], positions[positions.len() - 1]);
        let step = [0, 1, 2].map(|axis| (last[axis] - first[axis]) / (positions.len() - 1) as f64);
        let tolerance = (EVENNESS * length(step)).max(ROUNDING.min(MOST_UNEVEN * length(step)));
        let error = |(index, position): (usize, &[f64; 3])| {
            length([0, 1, 2].map(|axis| position[axis] - first[axis] - index as f64 * step[axis]))
        };
        if positions.iter().enumerate().map(error).all(|error| error <= tolerance) {
            return Ok(step);
        }
        let gaps: Vec<_> = positions.windows(2).map(|pair| dot(pair[1], self.0[2]) - dot(pair[0], self.0[2])).collect();
        let least = gaps.iter().copied().fold(f64::INFINITY, f64::min);
        let (before, widest) = (1..).zip(&gaps).max_by(|a, b| a.1.total_cmp(b.1)).unwrap_or((1, &least));
        Err(invalid(match widest - least > tolerance {
            true => format!(
                "the slices are unevenly spaced, or some are missing: slices {before} and {} of {} are {widest:.3} mm \
                 apart, and others {least:.3} mm",
                before + 1,
                positions.len()
            ),
            false => "the slices are unevenly placed: they do not lie along one line".into(),
        }))
    }

    pub(super) fn is_tilted(&self, step: [f64; 3]) -> bool {
        length(cross(step, self.0[2])) > LEAST_TILT * length(step)
    }

    /// NIfTI's terms, for the indices of columns, rows and slices. `spacing` is between rows and then between columns.
    pub(super) fn scanner(&self, origin: [f64; 3], spacing: [f64; 2], step: [f64; 3]) -> Scanner {
        let [row, column, normal] = self.0;
        let times = |direction: [f64; 3], len: f64| direction.map(|part| part * len);
        // NIfTI's coordinates run right, front and up.
        let turned = |[x, y, z]: [f64; 3]| [0.0 - x, 0.0 - y, z];
        let affine = |step| Affine {
            origin: turned(origin),
            steps: [times(row, spacing[1]), times(column, spacing[0]), step].map(turned).to_vec(),
        };
        let upright = affine(times(normal, length(step)));
        Scanner::in_millimetres(&if self.is_tilted(step) { affine(step) } else { upright.clone() }, &upright)
    }
}
