//! One module for each subcommand, with its `Args` and `run`.

pub mod bench;
pub mod devices;
pub mod regions;
pub mod segment;
