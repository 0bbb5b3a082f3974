//! A stand-in for `libcuda.so.1`: NVIDIA's driver API over the simulated machine.
//!
//! Each export has the name, the signature and the safety contract that `cuda.h` gives it.

#![allow(non_snake_case, non_camel_case_types)]

/// Picks this library's name for an export that both libraries have.
macro_rules! symbol {
    ($cuda:ident | $hip:ident) => {
        stringify!($cuda)
    };
}

mod device;
#[path = "../../exports/src/mod.rs"]
mod exports;
mod graph;
mod image;
mod memory;
mod module;
mod stream;
mod types;

use tgrt_sim_machine::calls::call;
use types::{CUDA_KERNEL_NODE_PARAMS_v1 as NodeParams, CUdeviceptr as DeviceAddress};
