//! One module for each subcommand, with its `Args` and `run`.

pub mod bench;
pub mod coarsen;
pub mod components;
pub mod devices;
pub mod info;
pub mod outlines;
pub mod overlay;
pub mod paint;
pub mod regions;
pub mod segment;
