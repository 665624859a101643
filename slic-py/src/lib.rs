//! `slic_rs._native`, the extension module of the Python package. The package's interface is in `../python/slic_rs`.

mod arrays;
mod blocks;
mod boundaries;
mod columns;
mod completed;
mod description;
mod dlpack;
mod engine;
mod errors;
mod file_jobs;
mod files;
mod fork;
mod job;
mod objects;
mod options;
mod outlines;
mod pooling;
mod regions;
mod shared_writer;
mod slabs;
mod stores;
mod summary;
mod threads;
mod watcher;
mod wording;
mod writers;

use pyo3::prelude::*;

// `fork` relies on the GIL.
#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        arrays::{check_out, widen},
        blocks::{BlockJob, Ticket, Worker, check_device, warnings_of_some_frames},
        boundaries::find_boundaries,
        columns::{channel_suffixes, placed_columns},
        completed::Completed,
        description::{Grid, channel_axis},
        dlpack::gpu_of,
        engine::{Engine, gpus},
        file_jobs::run_file_job,
        files::{FileReader, Watch, datasets},
        job::segment,
        objects::{Grower, Hierarchy, components},
        options::Options,
        outlines::{Plane, geometries},
        pooling::Pooling,
        regions::{RegionOptions, Regions, checked_scales},
        shared_writer::{SharedWriter, write_chunks},
        summary::{Centres, Summary},
        writers::{FileWriter, outputs_clash, replaced_input},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `slic` command, and returns its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| slic_cli::main(arguments))
    }
}
