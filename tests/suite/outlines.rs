//! Outlines, against the labels that they are drawn back into and against every pair of their edges.

use std::collections::{BTreeMap, HashSet};
use std::io;

use fastrand::Rng;
use slic_host::ndarray::{Array2, Array3, Axis, Ix2, array};
use slic_host::regions::{Outline, OutlineSink, RegionOptions};
use slic_host::{ErrorKind, Result};

use crate::regions::{assert_refused, labels_of_shape};
use crate::support::{Rig, pieces};

on_every_device!(every_device_and_limit_gives_the_same_outlines, each_frame_is_outlined_as_if_alone);

type Point = [i64; 2];
type Edge = [Point; 2];

/// Patches, noise of a few values, or rings within rings. The tall ones have several bands when they are simplified.
fn random_plane(rng: &mut Rng) -> Array2<u64> {
    let shape = match rng.u8(..6) {
        0 => [rng.usize(1..3), rng.usize(1..140)],
        1 => [rng.usize(250..530), rng.usize(1..9)],
        _ => [rng.usize(2..36), rng.usize(2..36)],
    };
    let values = rng.u64(2..5);
    match rng.u8(..4) {
        0 => labels_of_shape(rng, &shape).into_dimensionality::<Ix2>().unwrap(),
        1 => Array2::from_shape_simple_fn(shape, || rng.u64(..values)),
        2 => Array2::from_shape_simple_fn(shape, || if rng.u8(..10) < 7 { 1 } else { rng.u64(..values) }),
        _ => {
            let width = 1.0 + 3.0 * rng.f64();
            Array2::from_shape_fn(shape, |(y, x)| {
                let radius = (y as f64 % 40.0 - 15.0).hypot(x as f64 - 0.5 * shape[1] as f64);
                ((radius / width) as u64 + u64::from(rng.u8(..40) == 0)) % values
            })
        }
    }
}

fn outlines(labels: &Array2<u64>, simplify: f64) -> Vec<Outline> {
    Rig::Cpu.engine().regions(labels, &RegionOptions::new()).unwrap().outlines(simplify).unwrap()
}

fn edges(ring: &[[u32; 2]]) -> impl Iterator<Item = Edge> {
    (0..ring.len()).map(|at| [ring[at], ring[(at + 1) % ring.len()]].map(|point| point.map(i64::from)))
}

fn all_edges(outline: &Outline) -> impl Iterator<Item = Edge> {
    outline.polygons().flatten().flat_map(edges)
}

/// Twice the signed area of a triangle.
fn turn(a: Point, b: Point, c: Point) -> i64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

/// How often a ring goes around a point, which lies on none of its edges.
fn winding(ring: &[[u32; 2]], [x, y]: [f64; 2]) -> i32 {
    let crossing = |edge: Edge| {
        let [[x0, y0], [x1, y1]] = edge.map(|point| point.map(|at| at as f64));
        let is_crossed = (y0 < y) != (y1 < y) && x0 + (y - y0) / (y1 - y0) * (x1 - x0) > x;
        if is_crossed { (y1 - y0).signum() as i32 } else { 0 }
    };
    edges(ring).map(crossing).sum()
}

/// Each pixel's label by the polygon that has a point near its centre, and that polygon's number. None may overlap, and
/// each hole must lie in its own outer ring.
fn drawn(outlines: &[Outline], shape: (usize, usize)) -> Array2<Option<(u64, usize)>> {
    let mut canvas = Array2::from_elem(shape, None);
    let polygons = outlines.iter().flat_map(|outline| outline.polygons().map(|rings| (outline.id(), rings)));
    for (number, (id, rings)) in polygons.enumerate() {
        let rings: Vec<_> = rings.collect();
        let rows = rings.iter().flat_map(|ring| ring.iter().map(|point| point[1] as usize));
        for y in rows.clone().min().unwrap()..rows.max().unwrap() {
            for x in 0..shape.1 {
                let point = [x as f64 + 0.500_031_4, y as f64 + 0.500_000_271];
                let outer = winding(rings[0], point);
                let inside = outer + rings[1..].iter().map(|hole| winding(hole, point)).sum::<i32>();
                assert!(matches!((outer, inside), (0, 0) | (1, 0 | 1)), "label {id} at {point:?}");
                assert!(inside == 0 || canvas[[y, x]].replace((id, number)).is_none(), "an overlap at {point:?}");
            }
        }
    }
    canvas
}

/// Checks that rings are simple and turn the right way, and that any two edges are one or meet only at their ends.
fn assert_valid(outlines: &[Outline]) {
    for outline in outlines {
        for (place, ring) in outline.polygons().flat_map(Iterator::enumerate) {
            let area: i64 = edges(ring).map(|[a, b]| turn([0, 0], a, b)).sum();
            assert!(if place == 0 { area > 0 } else { area < 0 }, "{ring:?}");
            assert_eq!(HashSet::<_>::from_iter(ring).len(), ring.len(), "{ring:?}");
        }
        let own: HashSet<_> = all_edges(outline).map(|[a, b]| [a.min(b), a.max(b)]).collect();
        assert_eq!(own.len(), outline.vertex_count(), "label {} has an edge twice", outline.id());
    }
    let mut all: Vec<_> = outlines.iter().flat_map(all_edges).collect();
    all.sort_unstable_by_key(|[a, b]| a[1].min(b[1]));
    let lies_within = |[a, b]: Edge, point: Point| turn(a, b, point) == 0 && a.min(b) < point && point < a.max(b);
    let parts = |[a, b]: Edge, [c, d]: Edge| turn(a, b, c) * turn(a, b, d) < 0;
    for (place, &edge) in all.iter().enumerate() {
        let bottom = edge[0][1].max(edge[1][1]);
        for &other in all[place + 1..].iter().take_while(|[a, b]| a[1].min(b[1]) <= bottom) {
            let touches =
                other.iter().any(|&end| lies_within(edge, end)) || edge.iter().any(|&end| lies_within(other, end));
            let crosses = parts(edge, other) && parts(other, edge);
            assert!(edge != other && !touches && !crosses, "{edge:?} and {other:?}");
        }
    }
}

fn distance([a, b]: Edge, point: Point) -> f64 {
    let [dx, dy] = [b[0] - a[0], b[1] - a[1]].map(|length| length as f64);
    let [x, y] = [point[0] - a[0], point[1] - a[1]].map(|length| length as f64);
    let share = ((x * dx + y * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
    (x - share * dx).hypot(y - share * dy)
}

#[test]
fn exact_outlines_give_the_labels_back_with_a_polygon_for_each_piece() {
    for seed in 0..150 {
        let labels = random_plane(&mut Rng::with_seed(seed));
        let found = outlines(&labels, 0.0);
        assert_valid(&found);
        let canvas = drawn(&found, labels.dim());
        assert_eq!(canvas.mapv(|pixel| pixel.map_or(0, |(id, _)| id)), labels, "seed {seed}");

        let shape = [1, labels.nrows(), labels.ncols()];
        let regions: Vec<_> = labels.iter().map(|&id| (id != 0).then_some(id)).collect();
        let expected = pieces(shape, &regions);
        assert_eq!(pieces(shape, canvas.as_slice().unwrap()), expected, "seed {seed}");
        assert_eq!(found.iter().flat_map(Outline::polygons).count(), expected.len(), "seed {seed}");
    }
}

#[test]
fn simplified_outlines_keep_their_parts_and_leave_no_gap_or_overlap() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let has_background = rng.bool();
        let labels = random_plane(rng) + u64::from(!has_background);
        let tolerance = *rng.choice(&[0.3, 0.8, 1.0, 2.0, 5.0, 1e9]).unwrap();
        let exact = outlines(&labels, 0.0);
        let found = outlines(&labels, tolerance);
        assert_valid(&found);
        let canvas = drawn(&found, labels.dim());
        assert!(has_background || canvas.iter().all(Option::is_some), "seed {seed}");

        for (exact, found) in std::iter::zip(&exact, &found) {
            let rings = |outline: &Outline| outline.polygons().map(|rings| rings.len()).collect::<Vec<_>>();
            assert_eq!(rings(found), rings(exact), "seed {seed}");
            for (exact, found) in exact.polygons().flatten().zip(found.polygons().flatten()) {
                let is_near = |[point, _]: Edge| edges(found).any(|edge| distance(edge, point) <= tolerance + 1e-9);
                assert!(edges(exact).all(is_near), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_staircase_becomes_one_edge_and_a_disc_a_few() {
    let halves = Array2::from_shape_fn((40, 40), |(y, x)| 1 + u64::from(x > y));
    let counts = |found: Vec<Outline>| found.iter().map(Outline::vertex_count).collect::<Vec<_>>();
    assert_eq!(counts(outlines(&halves, 0.0)), [82, 80]);
    assert_eq!(counts(outlines(&halves, 1.0)), [5, 3]);

    // Its boundary has more corners than one shortcut may replace, and crosses the ends of bands.
    let disc =
        Array2::from_shape_fn((900, 900), |(y, x)| u64::from((y as f64 - 450.0).hypot(x as f64 - 450.0) < 440.0));
    let found = outlines(&disc, 1.5);
    assert_valid(&found);
    assert!(found[0].vertex_count() < 80 && outlines(&disc, 0.0)[0].vertex_count() > 2000);
}

#[test]
fn the_exact_outline_is_as_long_as_the_perimeter() {
    for seed in 0..20 {
        let labels = random_plane(&mut Rng::with_seed(seed));
        let mut engine = Rig::Cpu.engine();
        let mut regions = engine.regions(&labels, &RegionOptions::new()).unwrap();
        let length =
            |outline| all_edges(outline).map(|[a, b]| (a[0] - b[0]).abs() + (a[1] - b[1]).abs()).sum::<i64>() as f64;
        let lengths: Vec<_> = regions.outlines(0.0).unwrap().iter().map(length).collect();
        assert_eq!(regions.surfaces().unwrap().areas().to_vec(), lengths);
    }
}

/// The outlines in the order in which a sink gets them.
fn streamed(rig: Rig, labels: &Array2<u64>, simplify: f64, limit: u64) -> Result<Vec<Outline>> {
    let mut engine = rig.builder().memory_limit(limit).build()?;
    let mut found = Vec::new();
    engine.regions_by_slabs(labels, &RegionOptions::new(), &[])?.outlines_into(simplify, &mut found)?;
    Ok(found)
}

fn every_device_and_limit_gives_the_same_outlines(rig: Rig) {
    for seed in rig.seeds(15) {
        let rng = &mut Rng::with_seed(seed);
        // The first has several batches of regions.
        let is_large = seed == 0 && !rig.is_slow();
        let labels = match is_large {
            true => Array2::from_shape_fn((700, 300), |(y, x)| ((y + x / 2) / 4 * 200 + (x + y % 3) / 4) as u64),
            false => random_plane(rng),
        };
        for simplify in [0.0, 1.5] {
            let expected = streamed(Rig::Cpu, &labels, simplify, 1 << 30).unwrap();
            let mut limit = 100;
            // One refusal counts the regions, one finds the census's memory, and one counts the vertices.
            let mut attempt =
                || streamed(rig, &labels, simplify, limit).map_err(|error| limit = error.least_limit().unwrap());
            let found = (0..4).find_map(|_| attempt().ok());
            assert!(found == Some(expected), "seed {seed}");
        }
    }
}

fn each_frame_is_outlined_as_if_alone(rig: Rig) {
    let mut engine = rig.engine();
    for seed in rig.seeds(15) {
        let rng = &mut Rng::with_seed(seed);
        let shape = [rng.usize(1..6), rng.usize(1..9), rng.usize(1..12)];
        let stack = Array3::from_shape_simple_fn(shape, || rng.u64(..3));
        let axis = rng.usize(..3);
        let simplify = f64::from(rng.u8(..2));
        let mut regions = engine.regions(&stack, &RegionOptions::new().frames(axis as isize)).unwrap();
        let found = regions.outlines(simplify).unwrap();
        let offsets = regions.frame_offsets();
        let by_id = |outlines: &[Outline]| {
            BTreeMap::from_iter(outlines.iter().map(|outline| (outline.id(), Vec::from_iter(all_edges(outline)))))
        };
        for (frame, labels) in stack.axis_iter(Axis(axis)).enumerate() {
            let alone = outlines(&labels.to_owned(), simplify);
            assert_eq!(by_id(&found[offsets[frame]..offsets[frame + 1]]), by_id(&alone), "seed {seed}");
        }
    }
}

struct FullDisk;

impl OutlineSink for FullDisk {
    fn write(&mut self, _: Vec<Outline>) -> io::Result<()> {
        Err(io::Error::other("the disk is full"))
    }
}

#[test]
fn volumes_bad_tolerances_and_failed_writes_are_errors() {
    let mut engine = Rig::Cpu.engine();
    let options = RegionOptions::new();
    let volume = Array3::<u8>::ones((2, 2, 2));
    assert_refused(engine.regions(&volume, &options).unwrap().outlines(0.0), ErrorKind::InvalidInput, "are a volume");
    for tolerance in [-1.0, f64::NAN, f64::INFINITY] {
        let refused = engine.regions(&array![[1u8]], &options).unwrap().outlines(tolerance);
        assert_refused(refused, ErrorKind::InvalidOption, "simplify");
    }
    // The large one fails in the middle of the pass, and the small one after it.
    for side in [2, 200] {
        let labels = Array2::from_shape_fn((side, side), |(y, x)| (y * side + x) as u32);
        let error = engine.regions(&labels, &options).unwrap().outlines_into(0.0, &mut FullDisk).unwrap_err();
        assert!(error.to_string().contains("the disk is full"), "{error}");
    }
    assert_eq!(engine.regions(&array![[0u8, 0]], &options).unwrap().outlines(1.0).unwrap(), []);
}
