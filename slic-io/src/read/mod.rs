//! The readers. Each parses a header into an [`Opened`], whose [`Store`] decodes one block at a time; `gather` and
//! `window` assemble blocks into slabs for all of them.

mod detect;
mod file;
mod gather;
mod jpeg;
mod npy;
mod opened;
mod png;
mod raw;
mod store;
mod window;

pub(crate) use detect::open;
pub(crate) use opened::Opened;
use store::{Region, Store};
pub(crate) use store::{checked_bytes, to_native};
pub(crate) use window::Window;
