//! Registers the backend for AMD's GPUs.
//!
//! This folder holds what is particular to HIP. The code that it shares with CUDA is in `gpu`.

mod api;
pub mod compiler;
mod device;
mod driver;
#[cfg(all(test, target_os = "linux"))]
mod header_check;
mod kernel;
pub mod lowering;
mod memory;
mod status;

use super::{Backend, Capabilities, gpu};
use driver::DRIVER;

const DLPACK_ROCM: i32 = 10;

pub static BACKEND: Backend = Backend {
    names: &["HIP"],
    compiler: Some(&compiler::HipCompiler),
    capabilities: Capabilities { dlpack_device_type: Some(DLPACK_ROCM), ..gpu::CAPABILITIES },
    list: || DRIVER.list(),
    open: |suffix| DRIVER.open(suffix),
    adopt: None,
};
