//! Exit statuses, paths, several inputs and pipes.

use std::{fs, io};

use crate::sandbox::Sandbox;

#[test]
fn a_wrong_call_has_status_2() {
    let sandbox = Sandbox::new();
    let cases = [
        ("photo.npy", "--output"),
        ("photo.npy -o out.txt", ".zarr"),
        ("photo.npy -o out.npy --format tif", "contradicts"),
        ("photo.npy -o out.npy --overlay out.jpg", ".png"),
        ("photo.npy -o out.tif --overlay ./out.tif", "both be written"),
        ("photo.npy scan.npy -o out.npy", "takes a folder"),
        ("photo.npy other/photo.png -o out", "both be written"),
        ("photo.npy -o out.npy --device gpu", "cuda"),
        ("photo.npy -o out.npy --threads 0", "--threads"),
        ("photo.npy -o out.npy --memory-limit lots", "8GiB"),
        ("photo.npy -o out.npy --channel-axis 3", "from -3 to 2"),
        ("photo.npy -o out.npy --spacing 1,2,3,4", "spacing"),
        ("photo.npy -o out.npy --n-segments 5 --segment-size 5", "--segment-size"),
    ];
    for (arguments, words) in cases {
        sandbox.refuses(&format!("segment {arguments}"), 2, &[words]);
    }
}

#[test]
fn a_bad_file_or_device_has_status_1_and_spares_an_earlier_result() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("short.npy"), &fs::read(sandbox.path("scan.npy")).unwrap()[..999]).unwrap();
    fs::write(sandbox.path("out.npy"), "earlier").unwrap();
    let cases: [(_, &[_]); 6] = [
        ("absent.npy", &["absent.npy"]),
        ("short.npy", &["short.npy", "truncated"]),
        ("scan.npy --mask absent.npy", &["mask", "absent.npy"]),
        ("scan.npy --overlay absent/out.png", &["absent/out.png"]),
        ("scan.npy --scratch-dir absent", &["absent", "scratch"]),
        ("scan.npy --device cuda:99", &["cuda"]),
    ];
    for (arguments, words) in cases {
        sandbox.refuses(&format!("segment -o out.npy {arguments}"), 1, words);
    }
    assert_eq!(fs::read(sandbox.path("out.npy")).unwrap(), b"earlier");
}

#[test]
fn a_bad_output_path_is_found_before_the_work() {
    let sandbox = Sandbox::new();
    // The job itself would be refused for its memory.
    for outputs in ["-o absent/out.npy", "-o out.npy --centres absent/out.npy"] {
        sandbox.refuses(&format!("segment scan.npy {outputs} --memory-limit 1KiB"), 1, &["absent/out.npy"]);
    }
}

#[test]
fn no_input_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.save("mask.png", &ndarray::Array2::from_elem((48, 64), 1u8));
    let mut cases = vec![
        "scan.npy -o ./scan.npy",
        "scan.npy photo.npy -o .",
        "photo.npy -o out.npy --mask mask.png --overlay mask.png",
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("scan.npy", sandbox.path("link.npy")).unwrap();
        cases.push("scan.npy -o link.npy");
    }
    for arguments in cases {
        sandbox.refuses(&format!("segment {arguments}"), 2, &["overwrite an input"]);
    }
}

#[test]
fn no_output_replaces_what_another_input_needs() {
    let sandbox = Sandbox::new();
    fs::copy(sandbox.path("scan.npy"), sandbox.path("other.npy")).unwrap();
    sandbox.run("segment scan.npy other.npy -o labels/", 0);
    let before = fs::read(sandbox.path("labels/other.npy")).unwrap();
    sandbox.refuses(
        "segment scan.npy other.npy -o labels --overwrite --mask labels/other.npy",
        2,
        &["overwrite an input"],
    );
    #[cfg(unix)]
    {
        fs::create_dir(sandbox.path("means")).unwrap();
        std::os::unix::fs::symlink("../labels/other.npy", sandbox.path("means/scan.npy")).unwrap();
        let call = "regions scan.npy other.npy labels -o t.csv --mean-image means/ --overwrite";
        sandbox.refuses(call, 2, &["overwrite an input"]);
    }
    assert!(fs::read(sandbox.path("labels/other.npy")).unwrap() == before);
}

#[cfg(unix)]
#[test]
fn a_wait_for_a_lock_is_told() {
    use std::io::BufRead;
    let sandbox = Sandbox::new();
    sandbox.run("segment scan.npy -o ws.h5:/a", 0);
    let folder = fs::File::open(sandbox.path("")).unwrap();
    folder.lock().unwrap();
    let mut command = sandbox.command("segment scan.npy -q -o ws.h5:/b --compactness 0.1");
    let mut job = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let errors = io::BufReader::new(job.stderr.take().unwrap());
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || errors.lines().try_for_each(|line| sender.send(line.unwrap())));
    let told = receiver.recv_timeout(std::time::Duration::from_secs(60));
    folder.unlock().unwrap();
    assert!(job.wait().unwrap().success());
    assert!(told.unwrap().starts_with("waiting for another program's lock"));
    assert_eq!(sandbox.load::<u32>("ws.h5:/b").shape(), [20, 30, 40]);
}

#[test]
fn one_bad_input_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("bad.png"), "not a picture").unwrap();
    let (reports, errors) = sandbox.run("segment photo.npy bad.png scan.npy -o out --overlay out --json", 1);
    assert!(errors.contains("error: bad.png") && errors.contains("1 of 3 inputs failed"), "{errors}");
    assert_eq!(reports.lines().count(), 2);
    assert_eq!(sandbox.list("out"), ["photo.npy", "photo.png", "scan.npy", "scan.png"]);
    assert_eq!(sandbox.load::<u32>("out/scan.npy"), sandbox.segment("scan.npy").0);
}

#[test]
fn a_closed_pipe_neither_panics_nor_stops_the_work() {
    let sandbox = Sandbox::new();
    for arguments in
        ["segment photo.npy scan.npy -o out --compactness 1e6", "bench scan.npy", "devices", "completions zsh"]
    {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let status = sandbox.command(arguments).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{arguments}");
    }
    assert_eq!(sandbox.list("out"), ["photo.npy", "scan.npy"]);
}

#[test]
fn devices_lists_gpus_or_says_why_not() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("devices");
    assert_eq!(report["gpus"].as_array().unwrap().is_empty(), report["no_gpu_reason"].is_string());
    if !cfg!(feature = "cuda") {
        assert!(sandbox.run("devices", 0).0.contains("--features cuda"));
        assert!(sandbox.run("segment scan.npy -o out.npy", 0).0.contains("not a GPU"));
    }
}

#[test]
fn help_has_examples_and_completions_have_flags() {
    let sandbox = Sandbox::new();
    for command in ["", "segment", "overlay", "regions", "coarsen", "paint", "bench"] {
        assert!(sandbox.run(&format!("{command} --help"), 0).0.contains("Examples:"), "{command}");
    }
    assert!(sandbox.run("completions bash", 0).0.contains("--segment-size"));
}
