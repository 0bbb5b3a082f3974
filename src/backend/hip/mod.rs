//! HIP.

pub mod compiler;
mod driver;
mod lowering;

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
