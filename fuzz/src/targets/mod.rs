//! One module for each fuzz target, with its seeds and its assertions.

pub mod binaries;
pub mod bundles;
pub mod cache;
pub mod elf;
pub mod ir;
pub mod listener;
pub mod names;
pub mod npy;
pub mod signatures;
pub mod tensors;
