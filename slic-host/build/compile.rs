//! The one call of the compiler that turns the kernels into PTX.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// A package of its own, so that the kernels build apart from whatever workspace holds them.
const MANIFEST: &str = r#"
[package]
name = "slic-kernels"
edition = "2024"

[lib]
path = SOURCE
crate-type = ["staticlib"]

[profile.release]
lto = "fat"
codegen-units = 1
panic = "abort"

[workspace]
"#;

/// Compiles the crate in `sources` for a target such as `sm_70`, with rustc's NVPTX back end.
pub fn to_ptx(sources: &Path, target: &str, out: &Path) -> Result<String, Box<dyn Error>> {
    let package = out.join(target);
    fs::create_dir_all(&package)?;
    let source = format!("{:?}", std::path::absolute(sources)?.join("lib.rs"));
    fs::write(package.join("Cargo.toml"), MANIFEST.replace("SOURCE", &source))?;

    let mut cargo = Command::new(env::var("CARGO")?);
    let inherited = |name: &str| name.starts_with("CARGO_PROFILE_") || name.ends_with("_WRAPPER");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(inherited)) {
        cargo.env_remove(name);
    }
    let status = cargo
        .current_dir(&package)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", format!("-Ctarget-cpu={target}"))
        .args(["rustc", "--release", "--target=nvptx64-nvidia-cuda", "-Zbuild-std=core", "--target-dir=target"])
        .args(["--", "--emit=asm=kernels.ptx"])
        .status()?;
    if !status.success() {
        return Err(
            "the kernels did not compile; this needs Rust's rust-src component (see docs/dev/development.md)".into()
        );
    }
    Ok(fs::read_to_string(package.join("kernels.ptx"))?)
}
