//! Starts each frame from the centres of the one before.
//!
//! A centre follows the texture under it, but in a flat region nothing moves it, and its neighbours hold each other back.
//! So when the whole picture shifts, as in a pan or with a drifting stage, the centres are shifted with it first. They
//! would then pile up at the edge that the ground leaves by, since a centre is the mean of what is still in view. So each
//! has an *anchor*, its first position, which only the shifts move. When that leaves the frame it comes back on the other
//! side, where there is new ground, and its centre starts a new segment there.

use std::collections::HashMap;

use ndarray::Array2;
use slic_kernels::geometry::each_axis;
use slic_kernels::motion::Profiles;
use slic_kernels::{Buf, NONE};

use crate::drivers::slabs::feed::slabs;
use crate::drivers::{Request, Resources, slabs};
use crate::plan::Geometry;
use crate::runtime::{Budget, Runtime};
use crate::stages::track::Ids;
use crate::transfer::{Holding, Reader, Supply};
use crate::{Centres, Output, Result, Summary};

/// A shift is believed if it leaves less than this share of the difference between two profiles.
const CLEARLY_BETTER: f64 = 0.7;
/// Voxels that are read at a time for the profiles, under no limit.
const SLAB_VOXELS: u64 = 1 << 24;

/// A tracker holds about as much as this many copies of a frame's centres.
pub(super) const TABLES: u64 = 5;

#[derive(Default)]
pub(super) struct Tracker {
    ids: Ids,
    last: Option<LastFrame>,
}

struct LastFrame {
    centres: Centres,
    anchors: Array2<f64>,
    profiles: Vec<u64>,
}

struct ProfileScratch(Buf<u64>);

/// The frame's profile along each axis in turn.
fn profiles(
    runtime: &Runtime,
    resources: &Resources,
    request: &mut Request<'_>,
    geometry: &Geometry,
) -> Result<Vec<u64>> {
    let (stream, _synced) = (&runtime.stream, runtime.stream.sync_on_drop());
    let most =
        resources.memory_limit.map_or(SLAB_VOXELS, |limit| SLAB_VOXELS.min(limit / 64 / u64::from(geometry.channels)));
    let depth = (most / geometry.plane()).clamp(1, geometry.shape[0].into()) as u32;
    // The job that follows checks the limit, and needs more.
    runtime.pool.prepare(stream, Budget::Free(resources.memory_limit.unwrap_or(u64::MAX)), 0);
    let supply = Supply::new(stream, &request.image, geometry, geometry.channel_axis);
    let mut reader = Reader::new(runtime, &mut request.image, supply)?;
    reader.hold(Holding { ring: depth, span: 0, read: depth, cache: false })?;
    let sums = runtime.lease(|arena| ProfileScratch(arena.buffer(geometry.shape.iter().sum::<u32>() as usize)))?;
    stream.fill(sums.0, 0)?;
    for planes in slabs(geometry.planes(), depth) {
        reader.advance(planes.clone())?;
        let (samples, area) = (reader.planes(planes.clone())?, geometry.slab(planes));
        stream.map(Profiles { samples, area, image: geometry.dims(), sums: sums.0 })?;
    }
    stream.bus().read(sums.0)
}

/// How far the picture has moved along an axis, up to `most`. Slopes are compared, so a change of brightness does no harm.
fn shift(before: &[u64], after: &[u64], most: usize) -> f64 {
    let slopes = |sums: &[u64]| Vec::from_iter(sums.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as i64 as f64));
    let (before, after, most) = (slopes(before), slopes(after), most.min(before.len() / 4) as isize);
    let difference = |shift: isize| {
        let pairs = before[(-shift).max(0) as usize..].iter().zip(&after[shift.max(0) as usize..]);
        pairs.clone().map(|(before, after)| (before - after).abs()).sum::<f64>() / pairs.len() as f64
    };
    // Of equal differences, as on a repeating pattern, the least shift wins.
    let shifts = (1..=most).flat_map(|shift| [shift, -shift]).map(|shift| (difference(shift), shift));
    let best = shifts.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 < CLEARLY_BETTER * difference(0));
    best.map_or(0.0, |(_, shift)| shift as f64)
}

impl Tracker {
    /// Moves the last frame's centres to where they start in a frame with these profiles.
    fn follow(&mut self, geometry: &Geometry, profiles: &[u64]) {
        let Some(LastFrame { centres, anchors, profiles: before }) = &mut self.last else { return };
        let Centres { positions, colours: Some(colours), origin: Some((_, scale)), .. } = centres else { return };
        let (ids, mut first, mut returned) = (&mut self.ids.0.get_mut().of_seeds, 0, vec![false; positions.nrows()]);
        for (axis, len) in geometry.shape.map(|len| len as usize).into_iter().enumerate() {
            let moved =
                shift(&before[first..][..len], &profiles[first..][..len], 2 * scale.window[axis].min(64) as usize);
            first += len;
            let Some(column) = geometry.spatial_axis(axis) else { continue };
            let inside = |at: f64| at.clamp(0.0, len as f64 - 1.0);
            positions.column_mut(column).mapv_inplace(|at| inside(at + moved));
            for (anchor, returned) in anchors.column_mut(column).iter_mut().zip(&mut returned) {
                *returned |= !(0.0..len as f64).contains(&(*anchor + moved));
                *anchor = (*anchor + moved).rem_euclid(len as f64);
            }
        }
        for row in (0..returned.len()).filter(|&row| returned[row]) {
            positions.row_mut(row).assign(&anchors.row(row));
        }
        // A centre that returns has the colour of other ground, with which it might win no voxel. It takes a neighbour's.
        let cell = |row: usize| {
            each_axis(|axis| {
                geometry.spatial_axis(axis).map_or(0, |column| (positions[[row, column]] / scale.gap[axis]) as i64)
            })
        };
        let (returned, stayed): (Vec<_>, Vec<_>) = (0..positions.nrows()).partition(|&row| returned[row]);
        let cells: HashMap<_, _> =
            stayed.into_iter().filter(|_| !returned.is_empty()).map(|row| (cell(row), row)).collect();
        for row in returned {
            let around =
                (0..27).map(|step| each_axis(|axis| cell(row)[axis] + [0, -1, 1][step / 3usize.pow(axis as u32) % 3]));
            if let Some(&neighbour) = around.into_iter().find_map(|cell| cells.get(&cell)) {
                let colour = colours.row(neighbour).to_owned();
                colours.row_mut(row).assign(&colour);
            }
            ids[row] = NONE;
        }
    }

    /// Takes a frame's final centres. One that lost all its voxels tries again from where it started.
    fn keep(&mut self, found: &Centres, profiles: Vec<u64>) {
        let Some(LastFrame { centres, profiles: last, .. }) = &mut self.last else {
            let ids = &mut self.ids.0.get_mut().of_seeds;
            *ids = found.seeds.iter().map(|&seed| ids[seed as usize]).collect();
            return self.last = (!found.seeds.is_empty()).then(|| LastFrame {
                centres: found.clone(),
                anchors: found.positions.clone(),
                profiles,
            });
        };
        *last = profiles;
        for (row, &seed) in found.seeds.iter().enumerate() {
            centres.positions.row_mut(seed as usize).assign(&found.positions.row(row));
            for (colours, found) in centres.colours.iter_mut().zip(&found.colours) {
                colours.row_mut(seed as usize).assign(&found.row(row));
            }
        }
    }

    /// Segments the next frame.
    pub fn segment(
        &mut self,
        runtime: &Runtime,
        resources: &Resources,
        mut request: Request<'_>,
        output: &mut Output<'_>,
    ) -> Result<Summary> {
        let (geometry, wants_centres) = (request.task()?.geometry, request.keep_centres);
        let profiles = profiles(runtime, resources, &mut request, &geometry)?;
        self.follow(&geometry, &profiles);
        let Request { image, options, mask, seeds, watch, .. } = request;
        let seeds = self.last.as_ref().map(|last| &last.centres).or(seeds);
        let mut request = Request { image, options, mask, seeds, keep_centres: true, watch, ids: Some(&self.ids) };
        let mut summary = slabs::segment(runtime, resources, &mut request, output, false)?;
        drop(request);
        summary.centres.iter().for_each(|found| self.keep(found, profiles.clone()));
        summary.centres.take_if(|_| !wants_centres);
        Ok(summary)
    }
}
