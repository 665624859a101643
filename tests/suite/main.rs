//! The library's tests. Each runs on the CPU, on a pretend GPU and, with `--features cuda -- --ignored`, on a real one.

/// Makes three tests of each function that takes a [`support::Rig`].
macro_rules! on_every_device {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::support::Rig;

            #[test]
            fn cpu() {
                super::$name(Rig::Cpu);
            }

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

mod against_reference;
mod better_segments;
mod blocks;
mod boundaries;
mod channels;
mod engine;
mod frames;
mod hard_inputs;
mod layers;
mod reference;
mod regions;
mod regions_in_parts;
mod skimage;
mod slabs;
mod support;
mod ties;
