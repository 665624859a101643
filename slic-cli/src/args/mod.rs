//! The flags that subcommands share.

mod engine;
mod options;
mod read;
mod segment;
mod view;

pub use engine::{DeviceArgs, LimitArgs, ThreadArgs};
pub use read::{PairArgs, ReadArgs};
pub use segment::JobArgs;
pub use view::ViewArgs;
