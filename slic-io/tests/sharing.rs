//! Threads, forks and other programs share folders and containers with a writer, and nothing hangs.
#![cfg(all(unix, feature = "hdf5", feature = "zarr"))]

use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use slic_host::LabelSink;
use slic_io::{Commit, ErrorKind, LabelWriter, OpenOptions, WriteOptions};

const SHAPE: [usize; 3] = [3, 8, 9];
const VOXELS: usize = 3 * 8 * 9;
/// Far longer than any of these steps takes on a busy machine.
const HANG: Duration = Duration::from_secs(60);

/// `#` stands for the writer. The last three are containers that all writers share.
const OUTPUTS: [&str; 13] = [
    "#.npy",
    "#.tif",
    "#.ome.tif",
    "#.h5",
    "#.nxs",
    "#.zarr",
    "#.ome.zarr",
    "#.nii",
    "#.nii.gz",
    "#.mrc",
    "shared.h5:/labels/#",
    "shared.zarr:/#",
    "shared.zarr:/labels/#",
];

/// How often each writer goes through all the outputs. `SLIC_IO_SOAK` sets more.
fn rounds() -> u32 {
    env::var("SLIC_IO_SOAK").map_or(3, |text| text.parse().unwrap())
}

fn filled(path: &Path, label: u32) -> LabelWriter {
    let mut writer = WriteOptions::new().create_labels(path, &SHAPE).unwrap();
    writer.write(&[label; VOXELS]).unwrap();
    writer
}

#[track_caller]
fn assert_holds(path: &Path, label: u32) {
    let pixels = OpenOptions::new().as_labels(true).open(path).unwrap().read_all().unwrap();
    let as_mrc = pixels.as_slice() == Some(&[label as u16; VOXELS][..])
        || pixels.as_slice() == Some(&[label as i16; VOXELS][..]);
    assert!(pixels.as_slice() == Some(&[label; VOXELS][..]) || as_mrc, "{}", path.display());
}

fn write_and_read_every_format(folder: &Path, writer: &str, label: u32) {
    for output in OUTPUTS {
        let path = folder.join(output.replace('#', writer));
        filled(&path, label).finish().unwrap();
        assert_holds(&path, label);
    }
}

fn pool() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap()
}

/// More callers than the pool has workers, so that a worker that waits takes up another caller's write.
#[test]
fn threads_that_share_a_pool_and_a_folder_all_finish() {
    let folder = tempfile::tempdir().unwrap();
    let pool = std::sync::Arc::new(pool());
    let (sender, finished) = mpsc::channel();
    let writers = ["a", "b", "c", "d", "e", "f"];
    for writer in writers {
        let (folder, pool, sender) = (folder.path().to_owned(), pool.clone(), sender.clone());
        thread::spawn(move || {
            for round in 1..=rounds() {
                pool.install(|| write_and_read_every_format(&folder, writer, round));
                sender.send(()).unwrap();
            }
        });
    }
    drop(sender);
    for _ in 0..writers.len() as u32 * rounds() {
        finished.recv_timeout(HANG).unwrap();
    }
    for writer in writers {
        for output in OUTPUTS {
            assert_holds(&folder.path().join(output.replace('#', writer)), rounds());
        }
    }
}

/// Runs `work` in a forked child, and says whether that ended well in time.
fn in_a_child(work: impl FnOnce()) -> bool {
    // SAFETY: the child runs only code that is meant to work after a fork, and never returns to the test harness.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err();
        // SAFETY: this ends the child.
        unsafe { libc::_exit(failed.into()) }
    }
    let start = Instant::now();
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    while unsafe { libc::waitpid(child, &raw mut status, libc::WNOHANG) } == 0 {
        if start.elapsed() > HANG {
            // SAFETY: the child is this test's own, and has not been waited for.
            unsafe { libc::kill(child, libc::SIGKILL) };
        }
        thread::sleep(Duration::from_millis(1));
    }
    status == 0
}

#[test]
fn children_that_are_forked_while_a_thread_writes_can_write() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let is_done = AtomicBool::new(false);
    // Libraries set their constants up on first use, under locks of their own.
    pool().install(|| write_and_read_every_format(folder, "parent", 1));
    let all_ended_well = thread::scope(|scope| {
        scope.spawn(|| {
            let pool = pool();
            while !is_done.load(Ordering::Relaxed) {
                pool.install(|| write_and_read_every_format(folder, "parent", 1));
            }
        });
        let write = |round| in_a_child(|| pool().install(|| write_and_read_every_format(folder, "child", round)));
        let all_ended_well = (1..=3 * rounds()).all(write);
        is_done.store(true, Ordering::Relaxed);
        all_ended_well
    });
    assert!(all_ended_well);
}

#[test]
fn a_child_leaves_its_parents_unfinished_outputs_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labels.npy");
    let writer = filled(&path, 7);
    assert!(in_a_child(slic_io::discard_unfinished));
    writer.finish().unwrap();
    assert_holds(&path, 7);
}

#[test]
fn a_wait_for_a_lock_is_reported_and_can_be_given_up() {
    let folder = tempfile::tempdir().unwrap();
    let real_folder = folder.path().canonicalize().unwrap();
    for output in ["ws.h5:/a", "ws.zarr:/a"] {
        let path = folder.path().join(output);
        let commit = |label| {
            let mut commit = Commit::new();
            filled(&path, label).finish_with(&mut commit).unwrap();
            commit
        };
        let before = fs::read_dir(folder.path()).unwrap().count();
        let other_program = File::open(folder.path()).unwrap();
        other_program.lock().unwrap();

        let mut reports = Vec::new();
        let outcome = commit(1).finish_or_cancel(|wait| {
            reports.push(wait.to_string());
            reports.len() < 3
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
        assert!(reports.len() == 3 && reports[0].contains(real_folder.to_str().unwrap()), "{reports:?}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), before);

        commit(2).finish_or_cancel(|_| other_program.unlock().is_ok()).unwrap();
        assert_holds(&path, 2);
    }
}

#[test]
fn commits_that_need_two_folders_in_either_order_finish() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (sender, finished) = mpsc::channel();
    for order in [[0, 1], [1, 0]] {
        let paths = order.map(|index| folders[index].path().join(format!("ws.zarr:/from{}", order[0])));
        let sender = sender.clone();
        thread::spawn(move || {
            let pool = pool();
            for label in 0..10 {
                let mut commit = Commit::new();
                for path in &paths {
                    pool.install(|| filled(path, label).finish_with(&mut commit)).unwrap();
                }
                commit.finish().unwrap();
            }
            sender.send(()).unwrap();
        });
    }
    drop(sender);
    for _ in 0..2 {
        finished.recv_timeout(HANG).unwrap();
    }
}
