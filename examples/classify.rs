//! From a noisy volume and a few strokes to supervoxels, their features, smoothed classes and a painted picture.
//!
//! `cargo run --release --example classify [PICTURE.png]`. With `--features cuda`, the volume goes to the GPU once, and
//! only the tables and the painted classes come back.

use std::error::Error;

use slic_host::ndarray::{Array2, Array3, ArrayView1, Axis, Zip, concatenate, s};
use slic_host::regions::RegionOptions;
use slic_host::{Device, Engine, Options};

const SIDE: usize = 128;
/// The grey levels of pores, matrix and grains.
const LEVELS: [f64; 3] = [12_000.0, 22_000.0, 32_000.0];
/// The scribbled regions that vote on each region's class.
const VOTERS: usize = 7;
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

/// Each phase's share of the votes of the scribbled regions that have the nearest features. Any classifier would do here.
fn votes(features: &Array2<f64>, marks: ArrayView1<'_, i64>) -> Array2<f64> {
    let standardised = features / &features.std_axis(Axis(0), 0.0);
    let scribbled: Vec<usize> = (0..marks.len()).filter(|&row| marks[row] != 0).collect();
    let mut shares = Array2::zeros((marks.len(), LEVELS.len()));
    for (row, own) in standardised.outer_iter().enumerate() {
        let distance =
            |other: usize| Zip::from(own).and(standardised.row(other)).fold(0.0, |sum, a, b| sum + (a - b).powi(2));
        let mut nearest: Vec<(f64, usize)> = scribbled.iter().map(|&other| (distance(other), other)).collect();
        nearest.select_nth_unstable_by(VOTERS, |a, b| a.0.total_cmp(&b.0));
        for &(_, voter) in &nearest[..VOTERS] {
            shares[[row, marks[voter] as usize - 1]] += 1.0 / VOTERS as f64;
        }
    }
    shares
}

fn main() -> Result<(), Box<dyn Error>> {
    let (phases, scan) = specimen();
    // Nine lines stand for a user's strokes. Their classes count from 1.
    let mut scribbles = Array3::<u8>::zeros(phases.dim());
    let lines = s![20..;40, 20..;40, ..];
    scribbles.slice_mut(lines).assign(&(&phases.slice(lines) + 1));

    let mut engine = Engine::new(Device::Auto)?;
    let volume = engine.upload(scan.view())?;
    let mut labels = engine.device_array::<u32>(scan.shape())?;
    engine.job(&volume, &Options::new().segment_size(5.0)).run_into(&mut labels)?;

    let mut regions = engine.regions(&labels, &RegionOptions::new())?;
    let graph = regions.adjacency()?;
    let filters = regions.filter_means(&volume, &[1.0, 2.0])?;
    let own = concatenate![Axis(1), regions.pool(&volume)?, filters.gaussian().slice(s![.., .., 0])];
    let features = concatenate![Axis(1), own, regions.neighbour_means(&graph, own.view())?];

    let guesses = votes(&features, regions.majority(&scribbles)?.values());
    let contrasts = regions.contrasts(&graph, &volume)?;
    let smoothed = regions.smooth(&graph, contrasts.colour_differences(), guesses.view(), 1.0)?;
    let likeliest = |shares: ArrayView1<'_, f64>| {
        (0..3).fold(0, |best, phase| if shares[phase] > shares[best] { phase } else { best }) as u8
    };
    let painted = regions.paint(&smoothed.map_axis(Axis(1), likeliest), 0)?.into_dimensionality()?;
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
