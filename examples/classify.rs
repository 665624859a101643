//! From a noisy volume to supervoxels, their features and graph, a classification, and a painted picture.
//!
//! `cargo run --release --example classify [PICTURE.png]`. With `--features cuda`, the volume goes to the GPU once, and
//! only the tables and the painted classes come back.

use std::error::Error;

use slic_host::ndarray::{Array1, Array2, Array3, ArrayView1, Axis, Zip, concatenate};
use slic_host::regions::{Adjacency, RegionOptions};
use slic_host::{Device, Engine, Merge, Options};

const SIDE: usize = 128;
/// The grey levels of pores, matrix and grains.
const LEVELS: [f64; 3] = [12_000.0, 22_000.0, 32_000.0];
/// A region's own mean counts as much as this many faces of its neighbours.
const OWN_WEIGHT: f64 = 1000.0;
const COLOURS: [[u8; 3]; 3] = [[30, 60, 130], [200, 200, 190], [220, 120, 30]];

/// Each voxel's phase, and a scan in which the phases' grey levels overlap.
fn specimen() -> (Array3<u8>, Array3<u16>) {
    let phases = Array3::from_shape_fn((SIDE, SIDE, SIDE), |(z, y, x)| {
        let [z, y, x] = [z, y, x].map(|at| at as f64 / 11.0);
        let wave = x.sin() * y.cos() + y.sin() * z.cos() + z.sin() * x.cos();
        u8::from(wave > -0.5) + u8::from(wave > 0.5)
    });
    let mut rng = fastrand::Rng::with_seed(1);
    let scan = phases.mapv(|phase| (LEVELS[usize::from(phase)] + 12_000.0 * (rng.f64() - rng.f64())) as u16);
    (phases, scan)
}

/// The level nearest each region's mean. Its neighbours have a say, by the area that they share with it.
fn classify(means: ArrayView1<'_, f64>, graph: &Adjacency) -> Array1<u8> {
    let costs = Array2::from_shape_fn((means.len(), LEVELS.len()), |(row, phase)| (means[row] - LEVELS[phase]).abs());
    let mut pooled = &costs * OWN_WEIGHT;
    for (edge, &contact) in graph.edges().outer_iter().zip(graph.contacts()) {
        let (a, b) = (edge[0] as usize, edge[1] as usize);
        pooled.row_mut(a).scaled_add(contact, &costs.row(b));
        pooled.row_mut(b).scaled_add(contact, &costs.row(a));
    }
    pooled.map_axis(Axis(1), |costs| {
        (0..3).fold(0, |best, phase| if costs[phase] < costs[best] { phase } else { best }) as u8
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let (phases, scan) = specimen();
    let mut engine = Engine::new(Device::Auto)?;
    let (volume, mut labels) = (engine.upload(scan.view())?, engine.device_array::<u32>(scan.shape())?);
    let options = Options::new().segment_size(5.0).compactness(0.1).sigma(1.0).merge(Merge::Similar);
    engine.job(&volume, &options).run_into(&mut labels)?;

    let mut regions = engine.regions(&labels, &RegionOptions::new())?;
    let (means, graph) = (regions.pool(&volume)?, regions.adjacency()?);
    let painted = regions.paint(&classify(means.column(0), &graph), 0)?.into_dimensionality()?;
    println!(
        "{} supervoxels and {} edges on {}",
        regions.len(),
        graph.contacts().len(),
        regions.engine().device_name()
    );

    let thresholded = scan
        .mapv(|value| LEVELS.windows(2).map(|pair| u8::from(f64::from(value) > pair[0].midpoint(pair[1]))).sum::<u8>());
    for (method, found) in [("voxel by voxel", &thresholded), ("by supervoxels", &painted)] {
        let right = Zip::from(found).and(&phases).fold(0, |right, a, b| right + usize::from(a == b));
        println!("{method}: {:.1}% right", 100.0 * right as f64 / phases.len() as f64);
    }

    // The middle slice, classified in the two ways.
    let slices =
        concatenate![Axis(1), thresholded.index_axis(Axis(0), SIDE / 2), painted.index_axis(Axis(0), SIDE / 2)];
    let picture = Array3::from_shape_fn((SIDE, 2 * SIDE, 3), |(y, x, c)| COLOURS[usize::from(slices[[y, x]])][c]);
    let path = std::env::args().nth(1).unwrap_or("classes.png".into());
    slic_io::WriteOptions::new().channels_last(true).write_image(&path, picture.view())?;
    println!("wrote {path}");
    Ok(())
}
