//! Tests of the `slic` binary, as a user runs it. They need neither Python nor a GPU.

mod bench;
mod coarsen;
mod components;
mod containers;
mod every_format;
mod frames;
mod hard_inputs;
mod losing_nothing;
mod manners;
mod metadata;
mod outlines;
mod overlay;
mod paint;
mod part;
mod regions;
mod sandbox;
mod segment;
mod slabs;
