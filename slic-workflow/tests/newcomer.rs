//! The first lines that a newcomer writes, across the three libraries.

use std::error::Error;
use std::io;
use std::path::Path;

use ndarray::Array3;
use slic_host::regions::RegionOptions;
use slic_host::{DType, Device, Engine, LengthUnit, Options, slic};
use slic_io::WriteOptions;
use slic_workflow::{Segment, Session};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn scan() -> Array3<u16> {
    Array3::from_shape_fn((20, 30, 40), |(z, y, x)| (z * y + x) as u16)
}

#[test]
fn whole_numbers_mean_what_reals_do() {
    let whole = Options::new().segment_size(10).sigma(1_usize).spacing([2, 1, 1]).nodata(-9999);
    assert_eq!(whole, Options::new().segment_size(10.0).sigma(1.0).spacing([2.0, 1.0, 1.0]).nodata(-9999.0));
    let unit = LengthUnit::Micrometre;
    assert_eq!(Options::new().segment_size((5, unit)), Options::new().segment_size((5.0, unit)));
}

#[test]
fn a_file_is_an_input_and_a_writer_an_output() -> Outcome {
    let folder = tempfile::tempdir()?;
    let input = folder.path().join("scan.tif");
    let output = folder.path().join("labels.npy");
    WriteOptions::new().write_image(&input, scan().view())?;
    let options = Options::new().segment_size(10);
    let expected = slic(&scan(), &options)?.into_labels();

    let mut image = slic_io::open(&input)?;
    let mut writer = WriteOptions::new().create_labels(&output, image.shape())?;
    Engine::new(Device::Auto)?.job(&image, &options).run_into(&mut writer)?;
    writer.finish()?;
    assert_eq!(slic_io::open(&output)?.read_all()?.view::<u32>().unwrap(), expected);
    assert_eq!(slic(&mut image, &options)?.labels(), expected);
    assert_eq!(slic(image, &options)?.labels(), expected);
    Ok(())
}

#[test]
fn regions_paint_into_writers() -> Outcome {
    let folder = tempfile::tempdir()?;
    let result = slic(&scan(), &Options::new().segment_size(10))?;
    let mut engine = Engine::new(Device::Auto)?;
    let mut regions = engine.regions(&result, &RegionOptions::new())?;
    let ids = regions.ids().mapv(|id| id as u32);

    let paths = ["painted.npy", "relabelled.npy"].map(|name| folder.path().join(name));
    let mut painted = WriteOptions::new().create_image(&paths[0], regions.shape(), DType::U32)?;
    let mut relabelled = WriteOptions::new().create_labels(&paths[1], regions.shape())?;
    regions.paint_into(&ids, 0, &mut painted)?;
    regions.relabel_into(1, &mut relabelled)?;
    painted.finish()?;
    relabelled.finish()?;
    for path in paths {
        assert_eq!(slic_io::open(path)?.read_all()?.view::<u32>().unwrap(), result.labels());
    }
    Ok(())
}

#[test]
fn a_job_outlives_its_options_and_ids_outlive_a_measurement() -> Outcome {
    let scan = scan();
    let mut engine = Engine::new(Device::Auto)?;
    let job = engine.job(&scan, &Options::new().segment_size(10).start_label(0));
    assert!(format!("{job:?}").contains("[20, 30, 40]"));
    let result = job.run()?;

    let mut regions = engine.regions(&result, &RegionOptions::new())?;
    let ids = regions.ids();
    let shapes = regions.shapes()?;
    assert!(ids.iter().copied().eq(0..u64::from(result.count())));
    assert_eq!(shapes.sizes().len(), ids.len());
    assert_eq!(ids.as_ptr(), regions.ids().as_ptr(), "a loop that asks for the ids must not copy them");
    Ok(())
}

/// Fails in the library that `step` names, by `?`.
fn fail<E>(step: &str, lacking: &Path) -> Result<(), E>
where
    E: From<slic_host::Error> + From<slic_io::Error> + From<slic_workflow::Error> + From<io::Error>,
{
    match step {
        "engine" => drop(slic(&scan(), &Options::new().n_segments(0))?),
        "io" => drop(slic_io::open(lacking)?),
        "workflow" => drop(Session::default().segment(&Segment::new(lacking, "labels.npy", Options::new()))?),
        _ => drop(std::fs::read(lacking)?),
    }
    Ok(())
}

/// The kinds of the I/O errors among an error and its sources.
fn io_kinds(error: &(dyn Error + 'static)) -> Vec<io::ErrorKind> {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.filter_map(|error| error.downcast_ref().map(io::Error::kind)).collect()
}

#[test]
fn one_function_passes_on_every_error_with_its_text_and_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let lacking = folder.path().join("lacking.tif");
    for step in ["engine", "io", "workflow", "std"] {
        let original = fail::<Box<dyn Error + Send + Sync>>(step, &lacking).unwrap_err();
        let converted: [Box<dyn Error>; 3] = [
            fail::<slic_host::Error>(step, &lacking).unwrap_err().into(),
            fail::<slic_workflow::Error>(step, &lacking).unwrap_err().into(),
            fail::<io::Error>(step, &lacking).unwrap_err().into(),
        ];
        let lacks_a_file = step != "engine";
        assert_eq!(io_kinds(&*original).contains(&io::ErrorKind::NotFound), lacks_a_file, "{step}");
        for error in converted {
            assert_eq!(error.to_string(), original.to_string());
            assert_eq!(io_kinds(&*error).contains(&io::ErrorKind::NotFound), lacks_a_file, "{step}");
        }
    }
    assert_eq!(fail::<slic_host::Error>("engine", &lacking).unwrap_err().kind(), slic_host::ErrorKind::InvalidOption);
}
