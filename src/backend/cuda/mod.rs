//! Registers the backend for NVIDIA's GPUs.
//!
//! This folder holds what is particular to CUDA. The code that it shares with HIP is in `gpu`.

mod api;
mod bindings;
pub mod compiler;
mod device;
mod driver;
mod kernel;
pub mod lowering;
mod memory;
mod pointers;
pub mod sm;
mod status;

use super::{Backend, Capabilities, gpu};
use driver::DRIVER;

const DLPACK_CUDA: i32 = 2;

pub static BACKEND: Backend = Backend {
    names: &["CUDA"],
    compiler: Some(&compiler::CudaCompiler),
    capabilities: Capabilities { dlpack_device_type: Some(DLPACK_CUDA), ..gpu::CAPABILITIES },
    list: || DRIVER.list(),
    open: |suffix| DRIVER.open(suffix),
    adopt: None,
};
