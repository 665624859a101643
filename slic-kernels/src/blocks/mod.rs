//! What the blocks of a cluster's job exchange, made and taken apart where the other kernels run.

pub mod boxes;
pub mod ends;
pub mod label_set;
pub mod rows;
pub mod runs;
