//! CUDA.

pub mod compiler;
mod driver;
mod lowering;
mod pointers;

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
