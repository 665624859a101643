//! A program written against release 1fc3374, with the results that it got there. It takes only the upgrade
//! steps of the changelog.

use std::io;
use std::ops::{ControlFlow, Range};

use slic_host::ndarray::{Array3, ArrayD, ArrayViewD};
use slic_host::regions::RegionOptions;
use slic_host::{
    Centres, DType, Device, Engine, ErrorKind, Input, IntensityRange, LabelSink, Merge, Mode, Options, Output, Result,
    Segmentation, SlabSource, Summary, slic,
};

fn scan() -> Array3<u8> {
    Array3::from_shape_fn((24, 30, 36), |(z, y, x)| {
        (((z * z + y * x) / 9) % 200 + (z * 7 + y * 13 + x * 29) % 11) as u8
    })
}

fn options() -> Options {
    let fixed = Options::new().merge(Merge::Skimage).range(IntensityRange::MinMax).compactness(0.1);
    fixed.segment_size(6.0).channel_axis(None)
}

fn digest(labels: ArrayViewD<'_, u32>) -> u32 {
    labels.iter().fold(0, |sum: u32, &label| sum.wrapping_mul(31).wrapping_add(label))
}

struct Source(Array3<u8>);

impl SlabSource for Source {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        DType::U8
    }

    fn read(&mut self, _axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        out.copy_from_slice(&self.0.as_slice().unwrap()[range.start * 30 * 36..range.end * 30 * 36]);
        Ok(())
    }
}

struct Sink(Vec<u32>);

impl LabelSink for Sink {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        self.0.extend(labels);
        Ok(())
    }
}

#[test]
fn options_give_the_same_labels() -> Result<()> {
    let all = [
        options(),
        Options::new().n_segments(50).mode(Mode::Exact).compactness(0.2).max_num_iter(4).start_label(0),
        options().sigma(1.0).spacing([2.0, 1.0, 1.0]).slic_zero(true).convert2lab(false),
        options().merge(Merge::Similar).range(IntensityRange::Percentiles(1.0, 99.0)).nodata(7.0),
        options().range(IntensityRange::Values(20.0, 180.0)).min_size_factor(0.1).max_size_factor(1.5),
        options().range(IntensityRange::Unscaled).compactness(30.0).enforce_connectivity(false),
    ];
    let mut digests = Vec::new();
    for options in all {
        options.validate()?;
        digests.push(digest(slic(&scan(), &options)?.labels()));
    }
    assert_eq!(digests, [1486044510, 3903441806, 316450959, 1210481446, 1134091131, 1948632218]);
    Ok(())
}

#[test]
fn every_way_in_and_out_agrees() -> Result<()> {
    let (scan, options) = (scan(), options());
    let builder = Engine::builder().device(Device::Cpu).threads(2).memory_limit(64 << 20);
    let mut engine = builder.scratch_dir(std::env::temp_dir()).build()?;
    let whole: Segmentation = engine.job(&scan, &options).keep_centres(true).time_stages(true).run()?;
    let summary: &Summary = whole.summary();
    assert_eq!((summary.device(), summary.slabs(), summary.seeded()), (Device::Cpu, 1, 120));
    assert_eq!((summary.channel_axis(), summary.used_lab(), summary.outside_label()), (None, false, None));
    assert!(summary.peak_memory() > 0 && !summary.stage_times().is_empty() && summary.fallback_reason().is_none());

    let (mut source, mut sink) = (Source(scan.clone()), Sink(Vec::new()));
    engine.job(Input::from_source(&mut source), &options).run_into(Output::from_sink(&mut sink))?;
    assert!(whole.labels().iter().eq(&sink.0));
    let (mut pinned, resident) = (engine.pinned::<u32>(scan.shape())?, engine.upload(scan.view())?);
    engine.job(&resident, &options).run_into(pinned.view_mut())?;
    assert_eq!(pinned.view(), whole.labels());
    for result in engine.batch([&scan, &scan], &options) {
        assert_eq!(result?.into_labels(), whole.labels());
    }

    let seeds = Centres::from_positions(summary.centres().unwrap().positions().to_owned());
    let seeded = engine.job(&scan, &options).seeds(&seeds).run()?;
    let masked = engine.job(&scan, &options).mask(&scan.mapv(|value| value > 30)).run()?;
    assert_eq!([digest(seeded.labels()), digest(masked.labels())], [2575736092, 1887131483]);
    let stopped = engine.job(&scan, &options).on_progress(|_| ControlFlow::Break(())).run();
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
    engine.release_memory();
    Ok(())
}

#[test]
fn regions_are_measured_and_painted() -> Result<()> {
    let (scan, mut engine) = (scan(), Engine::new(Device::Cpu)?);
    let labels: ArrayD<u32> = engine.job(&scan, &options()).run()?.into_labels();
    let mut regions = engine.regions(&labels, &RegionOptions::new().background(0).spacing([2.0, 1.0, 1.0]))?;
    let (shapes, adjacency, rows) = (regions.shapes()?, regions.adjacency()?, regions.len());
    assert_eq!((shapes.sizes().sum(), shapes.areas().sum()), (25_920, 51_840.0));
    assert_eq!((shapes.centroids().dim(), shapes.bounding_boxes().dim()), ((rows, 3), (rows, 6)));
    assert_eq!((rows, adjacency.edges().nrows(), adjacency.contacts().sum()), (120, 584, 29661.0));
    assert_eq!(regions.principal_axes()?.lengths().dim(), (rows, 3));
    assert_eq!(regions.gradient_histograms(&scan, 8)?.nrows(), rows);
    assert_eq!(regions.intensities(&scan)?.mean(), regions.pool(&scan)?);
    let ids = regions.ids().mapv(|id| id as u32);
    assert_eq!((regions.row_of(1), regions.shape()), (Some(0), labels.shape()));
    assert_eq!((regions.paint(&ids, 0)?, regions.relabel(1)?), (labels.clone(), labels.clone()));
    Ok(())
}
