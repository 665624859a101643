//! scikit-image's seeding of a mask: k-means on a random sample of its voxels.
//!
//! It runs on the host, since the random sequence is serial. A k-d tree takes the place of the reference's search of
//! all pairs, and finds the same neighbours.

use rayon::prelude::*;
use slic_kernels::geometry::{Dims, each_axis};
use slic_kernels::samples::Mask;

use super::Context;
use crate::plan::{Layout, Task, largest};
use crate::runtime::Cpu;
use crate::{Result, Stage};

type Point = [f64; 3];

pub(crate) struct Seeds {
    pub positions: Vec<Point>,
    pub step: f64,
}

/// The voxels of frames that are seeded side by side, after which the job can be cancelled.
const VOXELS_AT_ONCE: usize = 1 << 18;

/// The seeds of each of the stream's frames. If those have one layout they have one mask, and the first stands for all.
pub(crate) fn of_frames(context: Context<'_>, Mask(mask): Mask) -> Result<Vec<Seeds>> {
    let Context { stream, task, layout, own_layouts, monitor, .. } = context;
    let cpu = &stream.cpu;
    if own_layouts.is_empty() {
        let seeds = spread(cpu, task, layout, &stream.bus().read_piece(mask)?, &|| monitor.advance(Stage::Seed, 0))?;
        return Ok(vec![seeds]);
    }
    let masks = stream.bus().read(mask)?;
    let frames = Vec::from_iter(own_layouts.iter().zip(masks.chunks(mask.len())));
    let mut seeds = Vec::new();
    for frames in frames.chunks((VOXELS_AT_ONCE / mask.len()).max(cpu.threads())) {
        let each = frames.par_iter().map(|(layout, mask)| spread(cpu, task, layout, mask, &|| Ok(())));
        seeds.extend(cpu.install(|| each.collect::<Result<Vec<_>>>())?);
        monitor.advance(Stage::Seed, 0)?;
    }
    Ok(seeds)
}

/// It calls `report` after each iteration.
fn spread(cpu: &Cpu, task: &Task<'_>, layout: &Layout, mask: &[u8], report: &dyn Fn() -> Result<()>) -> Result<Seeds> {
    let inside: Vec<u32> = (0..).zip(mask).filter(|&(_, &value)| value != 0).map(|(voxel, _)| voxel).collect();
    let point = |voxel: u32| Dims(task.geometry.shape).point(voxel).map(f64::from);
    let mut random = Twister::new(123);
    let mut centres: Vec<Point> = random.choose(&inside, layout.centres).into_iter().map(point).collect();
    let density = if task.geometry.channel_axis.is_some() { 100 } else { 1000 };
    let dense = task.options.n_segments.unwrap_or(100).saturating_mul(density);
    let samples = if inside.len() > dense { random.choose(&inside, dense) } else { inside };

    for _ in 0..5 {
        let tree = Tree::new(&centres);
        let nearest = |&voxel: &u32| tree.nearest(point(voxel), None, |squared| squared);
        let owners: Vec<u32> = cpu.install(|| samples.par_iter().map(nearest).collect());
        let mut sums = vec![([0.0; 3], 0.0); centres.len()];
        for (&voxel, owner) in samples.iter().zip(owners) {
            let ((sum, count), point) = (sums[owner as usize], point(voxel));
            sums[owner as usize] = (each_axis(|axis| sum[axis] + point[axis]), count + 1.0);
        }
        for (centre, (sum, count)) in centres.iter_mut().zip(sums).filter(|(_, (_, count))| *count > 0.0) {
            *centre = sum.map(|sum| sum / count);
        }
        report()?;
    }

    let tree = Tree::new(&centres);
    let gaps = (0..).zip(&centres).fold([0.0; 3], |gaps, (index, &centre)| {
        let other = centres[tree.nearest(centre, Some(index), f64::sqrt) as usize];
        each_axis(|axis| gaps[axis] + (centre[axis] - other[axis]).abs())
    });
    Ok(Seeds { step: largest(gaps) / centres.len() as f64, positions: centres })
}

/// MT19937, as `numpy.random.RandomState` runs it.
struct Twister {
    state: [u32; 624],
    next: usize,
}

impl Twister {
    fn new(seed: u32) -> Self {
        let mut state = [seed; 624];
        for i in 1..624 {
            state[i] = (state[i - 1] ^ state[i - 1] >> 30).wrapping_mul(1_812_433_253).wrapping_add(i as u32);
        }
        Self { state, next: 0 }
    }

    fn word(&mut self) -> u32 {
        let (i, state) = (self.next, &mut self.state);
        self.next = (i + 1) % 624;
        let mixed = state[i] & 0x8000_0000 | state[self.next] & 0x7fff_ffff;
        state[i] = state[(i + 397) % 624] ^ mixed >> 1 ^ ((mixed & 1) * 0x9908_b0df);
        let mut word = state[i] ^ state[i] >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// The first `count` values of a shuffle, sorted.
    fn choose(&mut self, values: &[u32], count: usize) -> Vec<u32> {
        let mut values = values.to_vec();
        for last in (1..values.len() as u32).rev() {
            let mut draws = std::iter::repeat_with(|| self.word() & u32::MAX >> last.leading_zeros());
            values.swap(last as usize, draws.find(|&draw| draw <= last).unwrap_or(last) as usize);
        }
        values.truncate(count);
        values.sort_unstable();
        values
    }
}

/// A k-d tree in an array: the middle of each range splits the rest along its axis.
struct Tree(Vec<Node>);

struct Node {
    point: Point,
    index: u32,
    axis: usize,
}

impl Tree {
    fn new(points: &[Point]) -> Self {
        fn arrange(nodes: &mut [Node]) {
            if nodes.len() < 2 {
                return;
            }
            let spread = each_axis(|axis| {
                let values = nodes.iter().map(|node| node.point[axis]);
                values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
            });
            let axis = spread.iter().take_while(|&&along| along < largest(spread)).count();
            let (low, middle, high) =
                nodes.select_nth_unstable_by(nodes.len() / 2, |a, b| a.point[axis].total_cmp(&b.point[axis]));
            middle.axis = axis;
            arrange(low);
            arrange(high);
        }
        let mut nodes: Vec<Node> = (0..).zip(points).map(|(index, &point)| Node { point, index, axis: 0 }).collect();
        arrange(&mut nodes);
        Self(nodes)
    }

    /// The lowest index among the nearest points, where `measure` makes a distance of a squared one. If there is no
    /// point but `except`, it is 0.
    fn nearest(&self, to: Point, except: Option<u32>, measure: impl Fn(f64) -> f64 + Copy) -> u32 {
        fn search(
            nodes: &[Node],
            to: Point,
            except: Option<u32>,
            measure: impl Fn(f64) -> f64 + Copy,
            best: &mut (f64, u32),
        ) {
            let (low, rest) = nodes.split_at(nodes.len() / 2);
            let Some((node, high)) = rest.split_first() else { return };
            let squares = each_axis(|axis| (node.point[axis] - to[axis]) * (node.point[axis] - to[axis]));
            let candidate = (measure(squares[0] + squares[1] + squares[2]), node.index);
            if Some(node.index) != except && candidate < *best {
                *best = candidate;
            }
            let (near, far) = if to[node.axis] < node.point[node.axis] { (low, high) } else { (high, low) };
            search(near, to, except, measure, best);
            if measure(squares[node.axis]) <= best.0 {
                search(far, to, except, measure, best);
            }
        }
        let mut best = (f64::INFINITY, 0);
        search(&self.0, to, except, measure, &mut best);
        best.1
    }
}
