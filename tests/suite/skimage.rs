//! Against stored results of scikit-image, which `tests/data/make.py` writes.

use slic_host::half::f16;
use slic_host::ndarray::ArrayD;
use slic_host::{Element, Engine, IntensityRange, Merge, Mode, Options, Segmentation};

use crate::support::{Rig, purity};

on_every_device!(exact_mode_is_equal, fast_mode_agrees);

struct Stored {
    dtype: &'static str,
    levels: ArrayD<f64>,
    options: Options,
    mask: Option<ArrayD<bool>>,
    labels: ArrayD<u32>,
}

fn numbers(text: &str) -> Vec<f64> {
    text.split([' ', ',']).map(|number| number.parse().unwrap()).collect()
}

fn with_option(options: Options, setting: &str) -> Options {
    let (name, values) = setting.split_once('=').map(|(name, text)| (name, numbers(text))).unwrap();
    match name {
        "n_segments" => options.n_segments(values[0] as usize),
        "compactness" => options.compactness(values[0]),
        "sigma" => options.sigma(values),
        "spacing" => options.spacing(values),
        "slic_zero" => options.slic_zero(values[0] != 0.0),
        "enforce_connectivity" => options.enforce_connectivity(values[0] != 0.0),
        "start_label" => options.start_label(values[0] as u32),
        "max_num_iter" => options.max_num_iter(values[0] as usize),
        "min_size_factor" => options.min_size_factor(values[0]),
        "max_size_factor" => options.max_size_factor(values[0]),
        _ => panic!("no option {name}"),
    }
}

fn stored() -> Vec<Stored> {
    let lines: Vec<&str> = include_str!("../data/skimage.txt").lines().collect();
    let parse = |[head, options, levels, mask, labels]: &[&'static str; 5]| {
        let (dtype, rest) = head.split_once(' ').unwrap();
        let head: Vec<usize> = numbers(rest).into_iter().map(|number| number as usize).collect();
        let (shape, spatial) = (&head[1..], &head[1..head.len() - head[0]]);
        let array = |shape: &[usize], text| ArrayD::from_shape_vec(shape, numbers(text)).unwrap();
        Stored {
            dtype,
            levels: array(shape, levels),
            options: options.split(' ').fold(Options::new().channel_axis((head[0] == 1).then_some(-1)), with_option),
            mask: (!mask.is_empty()).then(|| array(spatial, mask).mapv(|inside| inside != 0.0)),
            labels: array(spatial, labels).mapv(|label| label as i32 as u32),
        }
    };
    lines.as_chunks().0.iter().map(parse).collect()
}

impl Stored {
    fn run_as<A: Element>(&self, engine: &mut Engine, mode: Mode, convert: impl Fn(f64) -> A) -> Segmentation {
        let (image, options) = (
            self.levels.mapv(convert),
            self.options.clone().mode(mode).merge(Merge::Skimage).range(IntensityRange::MinMax),
        );
        let job = engine.job(&image, &options);
        if let Some(mask) = &self.mask { job.mask(mask).run() } else { job.run() }.unwrap()
    }

    /// Keep in step with `typed` in make.py.
    fn typed(&self, engine: &mut Engine, mode: Mode) -> Segmentation {
        match self.dtype {
            "bool" => self.run_as(engine, mode, |level| level > 100.0),
            "u8" => self.run_as(engine, mode, |level| level as u8),
            "u16" => self.run_as(engine, mode, |level| level as u16),
            "u32" => self.run_as(engine, mode, |level| level as u32),
            "u64" => self.run_as(engine, mode, |level| level as u64),
            "i8" => self.run_as(engine, mode, |level| (level - 128.0) as i8),
            "i16" => self.run_as(engine, mode, |level| (level - 128.0) as i16),
            "i32" => self.run_as(engine, mode, |level| (level - 128.0) as i32),
            "i64" => self.run_as(engine, mode, |level| (level - 128.0) as i64),
            "f16" => self.run_as(engine, mode, f16::from_f64),
            "f32" => self.run_as(engine, mode, |level| level as f32),
            _ => self.run_as(engine, mode, |level| level),
        }
    }
}

/// Checks one in `every` of the cases.
pub fn check_exact_mode(engine: &mut Engine, every: usize) {
    let cases = stored();
    assert_eq!(cases.len(), 48);
    for (number, case) in cases.iter().enumerate().step_by(every) {
        assert!(case.typed(engine, Mode::Exact).labels() == case.labels, "case {number}");
    }
}

fn exact_mode_is_equal(rig: Rig) {
    check_exact_mode(&mut rig.engine(), 1);
}

/// Fast mode seeds a mask in its own way, so only the cases without one are compared.
fn fast_mode_agrees(rig: Rig) {
    let mut engine = rig.engine();
    for (number, case) in stored().iter().enumerate().filter(|(_, case)| case.mask.is_none()) {
        let result = case.typed(&mut engine, Mode::Fast);
        let agreement = purity(result.labels(), case.labels.view()).min(purity(case.labels.view(), result.labels()));
        assert!(agreement >= 0.995, "case {number}: {agreement}");
    }
}
