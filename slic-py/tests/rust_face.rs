//! Segments files as a Rust program does that gives an opened file to the engine, for `test_faces.py`.
//!
//! Each line of the input is a request as JSON. Each line of the output has that job's warnings, or its error.

use std::error::Error;
use std::io;

use serde_json::json;
use slic_host::{Device, Engine, Output};
use slic_io::OpenOptions;
use slic_workflow::{Alpha, Segment};

fn segment(engine: &mut Engine, request: &Segment) -> Result<Vec<String>, Box<dyn Error>> {
    let reading = &request.reading;
    let mut opening = OpenOptions::new();
    if let Some(series) = reading.series {
        opening = opening.series(series);
    }
    if let Some(level) = reading.level {
        opening = opening.level(level);
    }
    if reading.alpha == Some(Alpha::Channel) {
        opening = opening.alpha(slic_io::Alpha::Channel);
    }
    let mut image = opening.open(&request.input)?;
    let masks_by_alpha = reading.alpha == Some(Alpha::Mask) && image.alpha_dropped();
    let mut mask = None;
    if masks_by_alpha || image.has_mask() {
        mask = Some(opening.alpha(slic_io::Alpha::Only).open(&request.input)?);
    }

    let completed = request.options.complete(image.shape(), Some(&image.description()))?;
    let mut labels = ndarray::ArrayD::zeros(completed.label_shape.clone());
    let mut job = engine.job(&mut image, &request.options);
    if let Some(mask) = &mut mask {
        job = job.mask(mask);
    }
    let summary = job.run_into(Output::from(&mut labels))?;

    let options = slic_workflow::label_options(Some(image.grid()), &completed, reading, summary.outside_label());
    let mut writer = options.create_labels(request.output.as_ref().ok_or("no output")?, labels.shape())?;
    slic_host::LabelSink::write(&mut writer, labels.as_slice().ok_or("the labels are not in order")?)?;
    writer.finish()?;
    Ok(summary.warnings().iter().map(ToString::to_string).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut engine = Engine::new(Device::Cpu)?;
    for line in io::stdin().lines() {
        match segment(&mut engine, &serde_json::from_str(&line?)?) {
            Ok(warnings) => println!("{}", json!({ "warnings": warnings })),
            Err(error) => println!("{}", json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}
