//! Sources and sinks stay within the memory that they report, and that is far less than the volume.

mod common;

use std::path::Path;

use common::allocator::{Counting, peak};
use common::{Random, cases, extensions, fixture};
use slic_host::{LabelSink, SlabSource};
use slic_io::{OpenOptions, WriteOptions};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const SHAPE: [usize; 3] = [96, 400, 420];
const PLANE: usize = SHAPE[1] * SHAPE[2];
const BUDGET: u64 = 8 << 20;

/// Opens an image and sweeps over it in overlapping slabs. Returns the memory that it reports.
fn sweep(path: &Path, options: &OpenOptions, out: &mut [u8]) -> u64 {
    let (reported, used) = peak(|| {
        let mut image = options.open(path).unwrap();
        image.set_memory_budget(BUDGET);
        let len = image.shape()[0];
        let plane = common::bytes(&image) / len;
        for start in (0..len).step_by(6) {
            let range = start..len.min(start + 8);
            image.read(0, range.clone(), &mut out[..range.len() * plane]).unwrap();
        }
        image.working_memory()
    });
    assert!(used <= reported, "reading {} used {used} bytes and reported {reported}", path.display());
    reported
}

/// One test, because the allocator counts for all threads.
#[test]
fn slab_reads_and_writes_use_no_more_than_they_report() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(16).build().unwrap();
    pool.install(|| {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Random(3));
        // Noise, which does not compress, is the worst case.
        let noise: Vec<_> = (0..8 * PLANE).map(|_| random.below(u32::MAX as usize) as u32).collect();
        let mut out = vec![0; 8 * PLANE * 4];
        for extension in extensions().into_iter().chain(["nii", "nii.gz"]) {
            let path = folder.path().join("labels").with_extension(extension);
            let (reported, used) = peak(|| {
                let mut writer = WriteOptions::new().create_labels(&path, &SHAPE).unwrap();
                let reported = writer.working_memory();
                (0..SHAPE[0] / 8).for_each(|_| writer.write(&noise).unwrap());
                writer.finish().unwrap();
                reported
            });
            assert!(
                used <= reported && reported <= 36 << 20,
                "writing {extension} used {used} and reported {reported}"
            );
            assert!(
                sweep(&path, &OpenOptions::new(), &mut out)
                    <= if extension == "nii.gz" { 18 << 20 } else { BUDGET + (2 << 20) },
                "{extension}"
            );
        }
        // A row of this image's tiles is twice the budget.
        let wide = [528, 33_600];
        for extension in ["tif", "ome.tif"].into_iter().chain(cfg!(feature = "zarr").then_some("ome.zarr")) {
            let path = folder.path().join("wide").with_extension(extension);
            let (reported, used) = peak(|| {
                let mut writer = WriteOptions::new().memory_budget(2 * BUDGET).create_labels(&path, &wide).unwrap();
                let reported = writer.working_memory();
                (0..wide[0] / 33).for_each(|_| writer.write(&noise[..33 * wide[1]]).unwrap());
                writer.finish().unwrap();
                reported
            });
            assert!(
                used <= reported && reported <= 24 << 20,
                "writing {extension} used {used} and reported {reported}"
            );
        }
        let path = folder.path().join("fortran.npy");
        common::write_fortran(&path, &[32, SHAPE[1], SHAPE[2]], &noise.repeat(4));
        assert!(sweep(&path, &OpenOptions::new(), &mut out) <= BUDGET + (1 << 20));
        for (name, case) in cases().into_iter().filter(|(_, case)| case["error"].is_null()) {
            sweep(&fixture(&name), &common::options(&case), &mut out);
        }
    });
}
