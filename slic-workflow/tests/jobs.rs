//! The jobs as a Rust program meets them. The command's tests cover what they compute.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;

use ndarray::Array3;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slic_host::{Device, Engine, Input, LabelSink};
use slic_io::{NamedAxis, WriteOptions};
use slic_workflow::{ErrorKind, Event, Options, Record, Report, Resources, Result, Segment, Session};
use tempfile::TempDir;

/// A folder with `scan.h5`, its labels `ids.h5`, and their table `table.csv`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let scan = Array3::from_shape_fn((12, 30, 40), |(z, y, x)| ((z + y / 7 + x / 9) % 3 * 900 + x) as u16);
        let axes =
            [("z", 2.0), ("y", 0.5), ("x", 0.5)].map(|(name, step)| NamedAxis::new(name).with_step(step, Some("µm")));
        WriteOptions::new().axes(axes).write_image(folder.path("scan.h5"), scan.view()).unwrap();
        let mut session = Session::default();
        session.segment(&Segment::new(folder.path("scan.h5"), folder.path("ids.h5"), Options::new())).unwrap();
        let regions =
            slic_workflow::Regions::new(folder.path("scan.h5"), folder.path("ids.h5"), folder.path("table.csv"));
        session.regions(&regions).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn files(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }

    /// Runs one of the [`JOBS`] from a request in JSON, and returns its report.
    fn run(&self, session: &mut Session<'_>, job: &str) -> Result<Value> {
        let [input, labels, table] = ["scan.h5", "ids.h5", "table.csv"].map(|name| self.path(name));
        let output = |extension| self.path(job).with_extension(extension);
        let word = |remedy: &slic_workflow::Remedy| format!("<{}>", remedy.name());
        Ok(match job {
            "segment" => {
                let options = json!({"n_segments": 20, "crop": [[2, -2], [null, null], [0, 30]]});
                let request = json!({"input": input, "output": output("zarr"), "options": options});
                session.segment(&read(request))?.to_json(word)
            }
            "regions" => {
                let features = json!([["again", input]]);
                let request =
                    json!({"inputs": [input], "labels": labels, "output": output("csv"), "features": features});
                session.regions(&read(request))?[0].to_json(word)
            }
            "coarsen" => {
                let request = json!({"input": input, "labels": labels, "output": output("npy"), "count": 3, "background": "none"});
                session.coarsen(&read(request))?.to_json(word)
            }
            "components" => {
                let request = json!({"input": labels, "output": output("h5"), "min_size": 2, "fill_holes": 2});
                session.components(&read(request))?.to_json(word)
            }
            "paint" => {
                let request =
                    json!({"labels": labels, "table": table, "column": "area", "output": output("tif"), "fill": "nan"});
                session.paint(&read(request))?.to_json(word)
            }
            "outlines" => {
                let request = json!({"labels": labels, "table": table, "output": output("fgb"), "slice": "y=3"});
                session.outlines(&read(request))?.to_json(word)
            }
            _ => {
                let view = json!({"slice": [1, 2, 3], "draw": "means,boundaries", "zoom": 2});
                let request = json!({"input": input, "labels": labels, "output": output("png"), "view": view});
                session.overlay(&read(request))?.to_json(word)
            }
        })
    }
}

const JOBS: [&str; 7] = ["segment", "regions", "coarsen", "paint", "components", "overlay", "outlines"];

fn read<T: DeserializeOwned>(request: Value) -> T {
    serde_json::from_value(request).unwrap()
}

#[test]
fn each_job_goes_from_a_request_in_json_to_a_report() {
    let folder = Folder::new();
    let reports = JOBS.map(|job| folder.run(&mut Session::default(), job).unwrap());
    assert_eq!(reports[0]["options"]["crop"], json!([[2, 10], [0, 30], [0, 30]]));
    assert_eq!(reports[1]["regions"], reports[3]["regions"]);
    assert_eq!(reports[2]["regions"], 3);
    assert_eq!(reports[3]["dtype"], "f32");
    assert_eq!(reports[4]["objects"], reports[1]["regions"]);
    assert_eq!(reports[5]["height"], 2 * 12 * 4);
    assert_eq!(reports[6]["coordinates"], "pixels");
    assert!(serde_json::from_value::<Segment>(json!({"input": "a.npy", "outptu": "b.npy"})).is_err());
    assert_eq!(read::<Segment>(json!({"input": "a.npy", "level": 2})).reading.level, Some(2));
    let refusal = serde_json::from_value::<Segment>(json!({"level": -2})).unwrap_err();
    assert!(refusal.to_string().starts_with("level: "), "{refusal}");
}

#[test]
fn progress_rises_to_1_and_a_job_that_is_stopped_at_any_point_writes_nothing() {
    let folder = Folder::new();
    for job in JOBS {
        let mut shares = Vec::new();
        let mut session = Session::default().on_event(|event| {
            shares.extend(if let Event::Progress(share) = event { Some(share) } else { None });
            ControlFlow::Continue(())
        });
        let output = folder.run(&mut session, job).unwrap()["output"].as_str().unwrap().to_owned();
        drop(session);
        assert!(shares.is_sorted() && shares.last() == Some(&1.0), "{job}: {shares:?}");
        fs::remove_dir_all(&output).or_else(|_| fs::remove_file(&output)).unwrap();
        let _ = fs::remove_file(format!("{output}.slic.json"));

        let before = folder.files();
        for last_call in [0, 1, shares.len() / 2, shares.len() - 1] {
            let mut calls = 0..last_call;
            let go_on = move |_: Event<'_>| calls.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
            let error = folder.run(&mut Session::default().on_event(go_on), job).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Cancelled, "{job}, call {last_call}: {error}");
            assert_eq!(folder.files(), before, "{job}, call {last_call}");
        }
    }
}

#[test]
fn messages_name_options_as_values() {
    let folder = Folder::new();
    let mut request = Segment::new(folder.path("scan.h5"), folder.path("out.npy"), Options::new().track(true));
    let error = Session::default().segment(&request).unwrap_err();
    let names: Vec<_> = error.message().remedies().map(|remedy| remedy.name()).collect();
    assert_eq!(names, ["track", "frames"]);
    assert_eq!(error.kind(), ErrorKind::InvalidOption);

    request.options = Options::new();
    request.reading.alpha = Some(slic_workflow::Alpha::Mask);
    let report = Session::default().segment(&request).unwrap();
    let json = report.to_json(|remedy| format!("<{}>", remedy.name()));
    assert_eq!(json["warnings"][0], "it has no alpha band, so <alpha> masks nothing");
}

#[test]
fn a_refusal_gives_the_least_limit_as_a_value() {
    let folder = Folder::new();
    let limited = |bytes| {
        let mut resources = Resources::default();
        resources.memory_limit = Some(bytes);
        Session::new(resources)
    };
    for job in &JOBS[..5] {
        let least = folder.run(&mut limited(1000), job).unwrap_err().least_limit().expect(job);
        folder.run(&mut limited(least), job).expect(job);
    }
}

#[test]
fn labels_from_the_engine_are_written_as_a_job_writes_them() {
    let folder = Folder::new();
    let options = Options::new().n_segments(9).frames(0).start_label(0).crop([4..20, 8..40]);
    let mut engine = Engine::new(Device::Cpu).unwrap();
    Session::on(&mut engine)
        .segment(&Segment::new(folder.path("scan.h5"), folder.path("job.nii"), options.clone()))
        .unwrap();

    let mut image = slic_io::open(folder.path("scan.h5")).unwrap();
    let completed = options.complete(image.shape(), Some(&image.description())).unwrap();
    let result = engine.job(Input::from_source(&mut image), &options).run().unwrap();
    let in_place = slic_workflow::label_options(Some(image.grid()), &completed, &Default::default(), None);
    let mut writer = in_place.create_labels(folder.path("engine.nii"), &completed.label_shape).unwrap();
    writer.write(result.labels().as_slice().unwrap()).unwrap();
    writer.finish().unwrap();
    assert!(fs::read(folder.path("engine.nii")).unwrap() == fs::read(folder.path("job.nii")).unwrap());
    assert_eq!(Record::of(&slic_io::open(folder.path("job.nii")).unwrap()).background(), Some(-1));
}

/// The text of every source file of a module.
fn sources(path: PathBuf) -> String {
    match fs::read_dir(&path) {
        Ok(entries) => entries.map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn modules_use_only_those_above_them_and_none_prints_or_names_a_flag() {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src");
    let library = sources(root.join("lib"));
    let modules: Vec<_> = library.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    assert!(modules.len() > 10);
    for (place, module) in modules.iter().enumerate() {
        let text = sources(root.join(module));
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                let used: String = path.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
                assert!(modules[..=place].contains(&used.as_str()), "{module} uses {used}: {line}");
            }
            let has_a_flag = line.match_indices("--").any(|(at, _)| line[at + 2..].starts_with(char::is_alphabetic));
            let is_global = line.contains("static ") && !line.contains("'static");
            assert!(!has_a_flag && !is_global && !line.contains("print"), "{module}: {line}");
        }
    }
}
