//! The library's tests. Each runs on the CPU, on a pretend GPU and, with `--features cuda -- --ignored`, on a real one.

/// Makes a test on the pretend GPU and one on a real GPU of each function that takes a [`support::Rig`], and one more
/// for any `test: Rig` that follows its name.
macro_rules! on_gpus {
    ($($name:ident $(| $test:ident: $rig:ident)?),* $(,)?) => {$(
        mod $name {
            use crate::support::Rig;

            $(
                #[test]
                fn $test() {
                    super::$name(Rig::$rig);
                }
            )?

            #[test]
            fn pretend_gpu() {
                super::$name(Rig::Pretend);
            }

            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn real_gpu() {
                super::$name(Rig::Gpu);
            }
        }
    )*};
}

/// Makes those two tests, and one on the CPU.
macro_rules! on_every_device {
    ($($name:ident),* $(,)?) => {
        on_gpus!($($name | cpu: Cpu),*);
    };
}

mod against_reference;
mod better_segments;
mod blocks;
mod boundaries;
mod channels;
mod coarsen;
mod components;
mod cudarc_buffers;
mod defaults;
mod described;
mod engine;
mod filters;
mod frames;
mod grow;
mod hard_inputs;
mod hierarchy;
mod layers;
mod misbehaviour;
mod missing;
mod neighbours;
mod options;
mod outlines;
mod plans;
mod pooling;
mod reference;
mod refine;
mod regions;
mod regions_described;
mod regions_in_parts;
mod shared_launches;
mod skimage;
mod slabs;
mod spectra;
mod support;
mod threads;
mod ties;
