//! Provides the kernels' PTX: the committed copy when it was made from these sources, and a fresh one otherwise.
//!
//! `SLIC_PTX=refresh` compiles the kernels and rewrites the committed copy. `SLIC_PTX=check` compiles them and fails
//! if the committed copy is stale.
//!
//! On Linux it also provides the `libcuda` that cust asks the linker for. The driver is found at run time, so an empty
//! library will do.

#[path = "slic-host/build/compile.rs"]
mod compile;
#[path = "slic-host/build/fingerprint.rs"]
mod fingerprint;
#[path = "slic-host/src/runtime/cuda/ptx_parts.rs"]
mod ptx_parts;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ptx_parts::{Part, join, parts};

/// sm_80 adds warp reductions in one instruction.
const TARGETS: [&str; 2] = ["sm_70", "sm_80"];
const KERNELS: &str = "slic-kernels/src";
const EMPTY_ARCHIVE: &str = "!<arch>\n";

fn main() {
    if let Err(error) = provide() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn provide() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=SLIC_PTX");
    let request = env::var("SLIC_PTX").unwrap_or_default();
    if !["", "refresh", "check"].contains(&request.as_str()) {
        return Err(format!("SLIC_PTX is {request:?}, but must be refresh or check").into());
    }
    if request.is_empty() && env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        fs::write(out.join("libcuda.a"), EMPTY_ARCHIVE)?;
        println!("cargo::rustc-link-search=native={}", out.display());
    }
    // A published package has no kernel sources beside it, and pins the version that its PTX was made from.
    let header = if Path::new(KERNELS).is_dir() {
        println!("cargo::rerun-if-changed={KERNELS}");
        let sources = fingerprint::of(&[Path::new(KERNELS), Path::new("slic-host/build/compile.rs")])?;
        format!("// @generated from slic-kernels by `SLIC_PTX=refresh cargo check`. Fingerprint {sources:016x}.\n")
    } else {
        String::new()
    };
    let mut earlier = String::new();
    for target in TARGETS {
        let committed = format!("slic-host/ptx/{target}.ptx");
        println!("cargo::rerun-if-changed={committed}");
        let old = fs::read_to_string(&committed).unwrap_or_default().replace('\r', "");
        let current = !old.is_empty() && old.starts_with(&header);
        let ptx = if current && request.is_empty() {
            old.clone()
        } else {
            header.clone() + &without_repeats(&compile::to_ptx(Path::new(KERNELS), target, &out)?, &earlier)
        };
        match request.as_str() {
            "check" if !current => {
                return Err(format!("{committed} is stale; run `SLIC_PTX=refresh cargo check`").into());
            }
            "refresh" if ptx != old => fs::write(&committed, &ptx)?,
            _ => (),
        }
        fs::write(out.join(format!("{target}.ptx")), &ptx)?;
        earlier = ptx;
    }
    Ok(())
}

/// A module without the kernels that an earlier one has too.
fn without_repeats(ptx: &str, earlier: &str) -> String {
    let earlier = parts(earlier);
    let is_repeated = |part: &Part<'_>| earlier.iter().any(|other| other.entry == part.entry);
    join(parts(ptx).into_iter().map(|part| if is_repeated(&part) { Part { entry: "", ..part } } else { part }))
}
