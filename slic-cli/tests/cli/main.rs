//! Tests of the `slic` binary, as a user runs it. They need neither Python nor a GPU.

mod bench;
mod hard_inputs;
mod manners;
mod overlay;
mod regions;
mod sandbox;
mod segment;
mod slabs;
