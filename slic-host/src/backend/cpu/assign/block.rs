//! One block of voxels, in vectors of the CPU's own width.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, SimdFloatElement};
use slic_kernels::NONE;
use slic_kernels::assign::Assignment;
use slic_kernels::features::level_bits;
use slic_kernels::geometry::{Extent, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::real::Real;
use slic_kernels::update::Sums;

use super::candidates::Candidates;
use super::tally::Tally;
use super::{LANES, PLANES, VOXELS, block_size, tile_size};

/// A floating-point type's vectors.
pub(crate) trait Vectors: Real + SimdFloatElement {
    type V<S: Simd>: SimdFloat<S, Element = Self>;
    const GREATEST: Self;

    /// A positive number that stands for a centre's index, and sorts as it does.
    fn tag(index: u32) -> Self;

    /// The index that a tag stands for. That of 0 is `NONE`.
    fn index(self) -> u32;

    /// The next number up, in the chosen lanes.
    fn step_up<S: Simd>(values: Self::V<S>, lanes: <Self::V<S> as SimdBase<S>>::Mask) -> Self::V<S>;
}

macro_rules! vectors {
    ($real:ty, $bits:ty, $vector:ident, $integers:ident) => {
        impl Vectors for $real {
            type V<S: Simd> = S::$vector;
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn tag(index: u32) -> Self {
                Self::from_bits(Self::MIN_POSITIVE.to_bits() + index as $bits)
            }

            #[inline(always)]
            fn index(self) -> u32 {
                self.to_bits().checked_sub(Self::MIN_POSITIVE.to_bits()).map_or(NONE, |index| index as u32)
            }

            #[inline(always)]
            fn step_up<S: Simd>(values: S::$vector, lanes: <S::$vector as SimdBase<S>>::Mask) -> S::$vector {
                (values.bitcast::<S::$integers>() - lanes.to_vector().bitcast::<S::$integers>()).bitcast()
            }
        }
    };
}

vectors!(f32, u32, f32s, i32s);
vectors!(f64, u64, f64s, i64s);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Voxels<T>([T; VOXELS]);

/// `C` is the number of channels, or 0 for any.
pub struct Block<T, const C: usize, const WIDTH: usize> {
    /// The least distance so far. A voxel that takes no part has 0, which nothing beats.
    best: Voxels<T>,
    /// The tag of the centre at that distance, or 0.
    nearest: Voxels<T>,
    few_colours: [Voxels<T>; C],
    many_colours: Vec<Voxels<T>>,
    /// The part of the image that the block covers, and the index in the slab of its first voxel.
    extent: Extent,
    first: usize,
}

#[inline(always)]
pub fn vector<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], first: usize) -> V {
    V::from_slice(simd, &values[first..first + V::LEN])
}

impl<T: Vectors, const C: usize, const WIDTH: usize> Block<T, C, WIDTH> {
    const ROWS: usize = LANES / WIDTH;

    pub fn new(channels: usize) -> Self {
        let zeros = Voxels([T::ZERO; VOXELS]);
        let many_colours = vec![zeros; if C == 0 { channels } else { 0 }];
        Self { best: zeros, nearest: zeros, few_colours: [zeros; C], many_colours, extent: Extent::EMPTY, first: 0 }
    }

    #[inline(always)]
    fn colours(&self) -> &[Voxels<T>] {
        if C > 0 { &self.few_colours } else { &self.many_colours }
    }

    /// A voxel's offset in the block.
    const fn offset(voxel: usize) -> [u32; 3] {
        [(voxel / LANES) as u32, (voxel % LANES / WIDTH) as u32, (voxel % WIDTH) as u32]
    }

    #[inline(always)]
    fn is_whole(&self) -> bool {
        self.extent.dims().0 == block_size(WIDTH)
    }

    /// The place in the block, the index in the slab and the position of each voxel that lies in the slab.
    fn inside<M: Metric>(
        &self,
        job: &Assignment<M>,
    ) -> impl Iterator<Item = (usize, usize, [i32; 3])> + use<T, C, WIDTH, M> {
        let (extent, first, dims) = (self.extent, self.first, job.slab.dims);
        (0..VOXELS).filter_map(move |place| {
            let offset = Self::offset(place);
            let point = each_axis(|axis| extent.low[axis] + offset[axis] as i32);
            extent.contains(point.map(|at| at as u32)).then(|| (place, first + dims.index(offset) as usize, point))
        })
    }

    /// Takes the voxels from `origin` on, and says whether any takes part.
    #[inline(always)]
    pub fn load<M: Metric<T = T>>(&mut self, job: &Assignment<M>, origin: [u32; 3]) -> bool {
        let (dims, features) = (job.slab.dims, job.features);
        (self.extent, self.first) = (job.slab.tile(origin, block_size(WIDTH)), dims.index(origin) as usize);
        self.nearest.0 = [T::ZERO; VOXELS];
        if !self.is_whole() {
            return self.load_part(job);
        }
        let colours = if C > 0 { &mut self.few_colours[..] } else { &mut self.many_colours };
        let rows: [usize; VOXELS / 4] =
            std::array::from_fn(|row| self.first + dims.index(Self::offset(row * WIDTH)) as usize);
        for (channel, colours) in colours.iter_mut().enumerate() {
            for (colours, voxel) in colours.0.as_chunks_mut::<WIDTH>().0.iter_mut().zip(rows) {
                *colours = features.values.get_array(channel * features.voxels + voxel);
            }
        }
        self.best.0 = [T::GREATEST; VOXELS];
        if job.mask.is_all() {
            return true;
        }
        for (best, voxel) in self.best.0.as_chunks_mut::<WIDTH>().0.iter_mut().zip(rows) {
            *best = job.mask.0.get_array(voxel).map(|inside| if inside != 0 { T::GREATEST } else { T::ZERO });
        }
        self.best.0.contains(&T::GREATEST)
    }

    #[inline(never)]
    fn load_part<M: Metric<T = T>>(&mut self, job: &Assignment<M>) -> bool {
        self.best.0 = [T::ZERO; VOXELS];
        for (place, voxel, _) in self.inside(job).filter(|&(_, voxel, _)| job.mask.contains(voxel)) {
            self.best.0[place] = T::GREATEST;
            for (channel, colours) in self.few_colours.iter_mut().chain(&mut self.many_colours).enumerate() {
                colours.0[place] = job.features.get(channel, voxel);
            }
        }
        self.best.0.contains(&T::GREATEST)
    }

    /// Meets every centre that may be the nearest to a voxel, in rounds of rising lower bounds. `at` is the block's
    /// place in its tile.
    #[inline(always)]
    pub fn search<S: Simd, M: Metric<T = T>>(
        &mut self,
        simd: S,
        job: &Assignment<M>,
        candidates: &mut Candidates<T>,
        at: [usize; 3],
        rounds: [T; 3],
    ) {
        let (metric, width, len) = (job.metric, candidates.width, T::V::<S>::LEN);
        let (mut above, mut bound, mut worst) = (T::of(-1.0), T::GREATEST, [T::GREATEST; LANES]);
        let mut ranges = [[T::ZERO; 2]; C];
        for (range, colours) in ranges.iter_mut().zip(&self.few_colours) {
            *range = Self::range(simd, colours);
        }
        for limit in rounds {
            let limit = if limit < bound { limit } else { bound };
            let mut count = candidates.choose(simd, metric, at, above, limit);
            if bound < T::GREATEST {
                // Most of these centres are too far, in place or colour, from each voxel that is doing badly.
                for taken in 0..std::mem::take(&mut count) {
                    let (place, mut hopeful) = (candidates.chosen[taken] as usize, 0);
                    let mut colour = T::ZERO;
                    for (&[low, high], &mean) in ranges.iter().zip(&candidates.colours[place * C..][..C]) {
                        colour += T::ZERO.at_least(low - mean).at_least(mean - high).squared();
                    }
                    let z = T::V::<S>::splat(simd, candidates.least[0][at[0] * width + place]);
                    for lane in (0..LANES / len).map(|part| part * len) {
                        let (y, x) = Self::terms(simd, candidates, at, place, lane);
                        let least = metric.total(
                            metric.spatial([z, y, x]),
                            T::V::<S>::splat(simd, colour),
                            candidates.weights[place],
                        );
                        hopeful |= least.simd_le(vector::<S, T::V<S>>(simd, &worst, lane)).to_bitmask();
                    }
                    candidates.chosen[count] = place as u32;
                    count += usize::from(hopeful != 0);
                }
            }
            for &place in &candidates.chosen[..count] {
                self.visit(simd, metric, candidates, at, place as usize);
            }
            let mut all = T::V::<S>::splat(simd, T::ZERO);
            for lane in (0..LANES / len).map(|part| part * len) {
                let mut column: T::V<S> = vector(simd, &self.best.0, lane);
                for plane in 1..PLANES {
                    column = column.max(vector::<S, T::V<S>>(simd, &self.best.0, plane * LANES + lane));
                }
                column.store_slice(&mut worst[lane..lane + len]);
                all = all.max(column);
            }
            (above, bound) = (above.at_least(limit), all.reduce_max());
            if bound < above {
                break;
            }
        }
    }

    /// The least and greatest of a channel's values that are not NaN, or a wider range.
    #[inline(always)]
    fn range<S: Simd>(simd: S, colours: &Voxels<T>) -> [T; 2] {
        let mut low = T::V::<S>::splat(simd, T::GREATEST);
        let mut high = -low;
        for values in colours.0.chunks_exact(T::V::<S>::LEN) {
            let values = T::V::<S>::from_slice(simd, values);
            (low, high) = (values.simd_lt(low).select(values, low), values.simd_gt(high).select(values, high));
        }
        [low.reduce_min(), high.reduce_max()]
    }

    /// A centre's terms in y and x, for a vector of lanes from `lane` on.
    #[inline(always)]
    fn terms<S: Simd>(
        simd: S,
        candidates: &Candidates<T>,
        at: [usize; 3],
        place: usize,
        lane: usize,
    ) -> (T::V<S>, T::V<S>) {
        let spans = each_axis(|axis| tile_size(WIDTH)[axis] as usize);
        let y = &candidates.terms[1][place * spans[1] + at[1] * Self::ROWS..][..Self::ROWS];
        let x = &candidates.terms[2][place * spans[2] + at[2] * WIDTH..][..WIDTH];
        let along_x = match T::V::<S>::LEN {
            len if len <= WIDTH => vector(simd, x, lane % WIDTH),
            _ => T::V::<S>::from_fn(
                simd,
                #[inline(always)]
                |step| x[step % WIDTH],
            ),
        };
        (
            T::V::<S>::from_fn(
                simd,
                #[inline(always)]
                |step| y[(lane + step) / WIDTH],
            ),
            along_x,
        )
    }

    /// Tries a centre for every voxel.
    #[inline(always)]
    fn visit<S: Simd, M: Metric<T = T>>(
        &mut self,
        simd: S,
        metric: M,
        candidates: &Candidates<T>,
        at: [usize; 3],
        place: usize,
    ) {
        let (len, channels) = (T::V::<S>::LEN, self.colours().len());
        let z = &candidates.terms[0][place * tile_size(WIDTH)[0] as usize + at[0] * PLANES..][..PLANES];
        let (tag, weight) = (T::V::<S>::splat(simd, T::tag(candidates.indices[place])), candidates.weights[place]);
        let means = &candidates.colours[place * channels..][..channels];
        for lane in (0..LANES / len).map(|part| part * len) {
            let (y, x) = Self::terms(simd, candidates, at, place, lane);
            for (plane, &z) in z.iter().enumerate() {
                let (first, mut colour) = (plane * LANES + lane, T::V::<S>::splat(simd, T::ZERO));
                for (channel, (values, &mean)) in self.colours().iter().zip(means).enumerate() {
                    let difference = vector::<S, T::V<S>>(simd, &values.0, first) - mean;
                    colour =
                        if C > 0 && channel == 0 { difference * difference } else { colour + difference * difference };
                }
                let distance = metric.total(metric.spatial([T::V::<S>::splat(simd, z), y, x]), colour, weight);
                let (best, nearest): (T::V<S>, T::V<S>) =
                    (vector(simd, &self.best.0, first), vector(simd, &self.nearest.0, first));
                // A lower index also wins a tie.
                let wins = distance.simd_lt(T::step_up::<S>(best, tag.simd_lt(nearest)));
                // Only exact mode's distances can be NaN, on which `min` differs between CPUs.
                let best = if M::EXACT { wins.select(distance, best) } else { distance.min(best) };
                best.store_slice(&mut self.best.0[first..first + len]);
                wins.select(tag, nearest).store_slice(&mut self.nearest.0[first..first + len]);
            }
        }
    }

    /// Writes the labels and adds to the sums.
    #[inline(always)]
    pub fn store<S: Simd, M: Metric<T = T>>(&self, simd: S, job: &Assignment<M>, tally: &mut Tally) {
        let mut labels = Voxels([0; VOXELS]);
        for (label, tag) in labels.0.iter_mut().zip(&self.nearest.0) {
            *label = tag.index();
        }
        if !M::EXACT && !job.sums.is_empty() {
            self.add_to_sums(simd, &labels.0, tally);
        }
        if job.labels.is_empty() {
            return;
        }
        if labels.0.contains(&NONE) {
            self.store_part(job, &labels.0);
        } else {
            for (row, &labels) in labels.0.as_chunks::<WIDTH>().0.iter().enumerate() {
                job.labels.set_array(self.first + job.slab.dims.index(Self::offset(row * WIDTH)) as usize, labels);
            }
        }
    }

    #[inline(never)]
    fn store_part<M: Metric>(&self, job: &Assignment<M>, labels: &[u32; VOXELS]) {
        for (place, voxel, point) in self.inside(job) {
            match labels[place] {
                NONE => job.label_unassigned(voxel, point),
                label => job.labels.set(voxel, label),
            }
        }
    }

    /// Each voxel's 1, z, y and x, in fields of 7, 7, 7 and 11 bits, which hold their sums over a block.
    const PLACES: [u32; VOXELS] = {
        let (mut places, mut voxel) = ([0; VOXELS], 0);
        while voxel < VOXELS {
            let [z, y, x] = Self::offset(voxel);
            places[voxel] = 1 | z << 7 | y << 14 | x << 21;
            voxel += 1;
        }
        places
    };

    /// Adds the block to the sums, one label at a time.
    #[inline(always)]
    fn add_to_sums<S: Simd>(&self, simd: S, labels: &[u32; VOXELS], tally: &mut Tally) {
        let levels_of = |colours: &Voxels<T>| {
            let mut levels = Voxels([0; VOXELS]);
            for (level, colour) in levels.0.iter_mut().zip(&colours.0) {
                *level = level_bits(colour.single());
            }
            levels
        };
        let mut levels = [Voxels([0; VOXELS]); C];
        for (levels, colours) in levels.iter_mut().zip(&self.few_colours) {
            *levels = levels_of(colours);
        }
        let mut label = least_from(simd, labels, 0);
        while label != NONE {
            let (row, places) = (tally.row(label), sum_where(simd, labels, label, &Self::PLACES));
            let (count, offsets) = (u64::from(places & 127), [places >> 7 & 127, places >> 14 & 127, places >> 21]);
            row[0] += count;
            for axis in 0..3 {
                row[1 + axis] += u64::from(offsets[axis]) + count * self.extent.low[axis] as u64;
            }
            for (channel, levels) in levels.iter().enumerate() {
                row[Sums::COLOURS + channel] += u64::from(sum_where(simd, labels, label, &levels.0));
            }
            for (channel, colours) in self.many_colours.iter().enumerate().filter(|_| C == 0) {
                row[Sums::COLOURS + channel] += u64::from(sum_where(simd, labels, label, &levels_of(colours).0));
            }
            label = least_from(simd, labels, label + 1);
        }
    }
}

/// The least label that is at least `from`, or `NONE`.
#[inline(always)]
fn least_from<S: Simd>(simd: S, labels: &[u32; VOXELS], from: u32) -> u32 {
    let mut least = S::u32s::splat(simd, NONE);
    for labels in labels.chunks_exact(S::u32s::LEN) {
        least = least.min(S::u32s::from_slice(simd, labels) - from);
    }
    least.reduce_min().saturating_add(from)
}

#[inline(always)]
fn sum_where<S: Simd>(simd: S, labels: &[u32; VOXELS], label: u32, values: &[u32; VOXELS]) -> u32 {
    let mut sum = S::u32s::splat(simd, 0);
    for (labels, values) in labels.chunks_exact(S::u32s::LEN).zip(values.chunks_exact(S::u32s::LEN)) {
        let chosen: S::u32s = S::u32s::from_slice(simd, labels).simd_eq(label).to_vector().bitcast();
        sum += chosen & S::u32s::from_slice(simd, values);
    }
    sum.reduce_sum()
}
