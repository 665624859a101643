//! The Rust half of `benches/throughput.py`: `throughput read|sweep INPUT` or `throughput write LABELS OUTPUT`.
//! Prints the seconds that one run took, and the CRC-32 of the samples.

use std::error::Error;
use std::time::{Duration, Instant};

use slic_host::{LabelSink, SlabSource};
use slic_io::{WriteOptions, open};

/// The planes in a slab of `sweep`.
const DEPTH: usize = 8;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (mut crc, started) = (flate2::Crc::new(), Instant::now());
    let mut time = Duration::ZERO;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["read", input] => {
            let pixels = open(input)?.read_all()?;
            time = started.elapsed();
            crc.update(pixels.as_bytes());
        }
        ["sweep", input] => {
            let mut image = open(input)?;
            time += started.elapsed();
            let (len, plane) = (image.shape()[0], image.shape()[1..].iter().product::<usize>() * image.dtype().size());
            let mut words = vec![0_u64; (DEPTH * plane).div_ceil(8)];
            for start in (0..len).step_by(DEPTH) {
                let (range, started) = (start..len.min(start + DEPTH), Instant::now());
                let slab = &mut bytemuck::cast_slice_mut(&mut words)[..range.len() * plane];
                image.read(0, range, slab)?;
                time += started.elapsed();
                crc.update(slab);
            }
        }
        ["write", labels, output] => {
            let (labels, started) = (open(labels)?.read_all()?, Instant::now());
            let mut writer = WriteOptions::new().create_labels(output, labels.shape())?;
            writer.write(labels.as_slice().ok_or("the labels must be u32")?)?;
            writer.finish()?;
            time = started.elapsed();
            crc.update(labels.as_bytes());
        }
        _ => return Err("usage: throughput read|sweep INPUT, or throughput write LABELS OUTPUT".into()),
    }
    println!("{} {}", time.as_secs_f64(), crc.sum());
    Ok(())
}
