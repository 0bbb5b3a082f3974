//! A stand-in for `libcuda.so.1`: NVIDIA's driver API over the simulated machine.
//!
//! Each export has the name, the signature and the safety contract that `cuda.h` gives it.

#![allow(non_snake_case, non_camel_case_types)]

mod device;
mod graph;
mod image;
mod memory;
mod module;
mod stream;
mod types;
mod virtual_memory;
