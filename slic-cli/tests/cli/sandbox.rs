//! A temporary folder to run the binary in, and inputs to give it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output};

use ndarray::{Array, Array2, Array3, ArrayD, Dimension};
use serde_json::Value;
use slic_io::{Pixels, Sample, WriteOptions};
use tempfile::TempDir;

pub struct Sandbox(TempDir);

impl Sandbox {
    /// It starts with `photo.npy` and `scan.npy`.
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        sandbox.save_colour("photo.npy", &photo());
        sandbox.save("scan.npy", &scan((20, 30, 40)));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The names in a folder, hidden ones too, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn save<T: Sample, D: Dimension>(&self, name: &str, array: &Array<T, D>) {
        WriteOptions::new().channels_last(array.ndim() == 4).write_image(self.path(name), array.view()).unwrap();
    }

    pub fn save_colour(&self, name: &str, array: &Array3<u8>) {
        WriteOptions::new().channels_last(true).write_image(self.path(name), array.view()).unwrap();
    }

    pub fn save_with_alpha(&self, name: &str, rgb: &Array3<u8>) {
        let (height, width, _) = rgb.dim();
        let mut encoder = png::Encoder::new(File::create(self.path(name)).unwrap(), width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgba);
        let rgba: Vec<_> = rgb.rows().into_iter().flat_map(|pixel| [pixel[0], pixel[1], pixel[2], 255]).collect();
        encoder.write_header().unwrap().write_image_data(&rgba).unwrap();
    }

    pub fn load<T: Sample>(&self, name: &str) -> ArrayD<T> {
        slic_io::open(self.path(name)).unwrap().read_all().unwrap().view::<T>().expect("another type").to_owned()
    }

    /// For outputs whose type depends on the format or on the values.
    pub fn load_as_f64(&self, name: &str) -> ArrayD<f64> {
        fn widened<T: Sample + Into<f64>>(pixels: &Pixels) -> Option<ArrayD<f64>> {
            Some(pixels.view::<T>()?.mapv(Into::into))
        }
        let pixels = slic_io::open(self.path(name)).unwrap().read_all().unwrap();
        let types = [widened::<u8>, widened::<u16>, widened::<i16>, widened::<u32>, widened::<i32>, widened::<f32>];
        types.iter().find_map(|widened| widened(&pixels)).expect("another type")
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_slic"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// Checks the exit status, and returns standard output and standard error.
    #[track_caller]
    pub fn run(&self, arguments: &str, expected_status: i32) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
        assert_eq!(status.code(), Some(expected_status), "slic {arguments}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"), 0).0).unwrap()
    }

    /// The labels and the report of `slic segment`.
    #[track_caller]
    pub fn segment(&self, arguments: &str) -> (ArrayD<u32>, Value) {
        let report = self.json(&format!("segment -o labels.npy {arguments}"));
        (self.load("labels.npy"), report)
    }

    /// Checks that a call fails with this status and all these words, and leaves nothing behind.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, words: &[&str]) -> String {
        let before = self.list("");
        let (stdout, stderr) = self.run(arguments, status);
        assert!(stdout.is_empty() && words.iter().all(|word| stderr.contains(word)), "slic {arguments}\n{stderr}");
        assert_eq!(self.list(""), before, "slic {arguments}");
        stderr
    }
}

/// The limit that a refusal names, as a flag takes it.
pub fn named_limit(refusal: &str) -> &str {
    refusal.split("would do is ").nth(1).and_then(|rest| rest.split_whitespace().next()).expect(refusal)
}

/// Checks the promise of a memory limit: the process stays within 10% of it and 16 MiB.
#[cfg(target_os = "linux")]
#[track_caller]
pub fn assert_within(report: &Value, limit: u64) {
    let peak = report["peak_host_bytes"].as_u64().unwrap();
    assert!(peak <= limit + limit / 10 + (16 << 20), "a peak of {peak} under a limit of {limit}");
}

/// A repeatable byte of noise.
fn noise_at(index: usize) -> u8 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 56) as u8
}

pub fn noise(side: usize) -> Array2<u8> {
    Array2::from_shape_fn((side, side), |(y, x)| noise_at(y * side + x))
}

/// Slanted bands of colour, with grain.
pub fn photo() -> Array3<u8> {
    Array3::from_shape_fn((48, 64, 3), |(y, x, c)| {
        noise_at((x + y / 2) / 11 * 3 + c) / 4 * 3 + noise_at((y * 64 + x) * 3 + c) / 16
    })
}

/// Slanted blocks, with grain.
pub fn scan(shape: (usize, usize, usize)) -> Array3<u16> {
    Array3::from_shape_fn(shape, |(z, y, x)| {
        let block = (z + x / 3) / 9 + (y + z / 2) / 13 * 5 + x / 17;
        (block % 3 * 1000) as u16 + u16::from(noise_at((z * shape.1 + y) * shape.2 + x))
    })
}
