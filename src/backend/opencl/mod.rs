//! Registers the backend for OpenCL 1.2 or newer, which uses the drivers that the ICD loader finds.
//!
//! Each open device has its own context, or adopts the application's. An OpenCL buffer has no
//! address, so a kernel's argument word points to the `cl_mem` for that view of the buffer.

mod compiler;
mod context;
mod device;
mod discovery;
mod driver;
mod guard;
mod image;
mod kernel;
mod memory;
mod object;
mod program;
mod sampler;
mod status;
mod stream;
mod transfer;

use super::{Backend, Capabilities};

pub static BACKEND: Backend = Backend {
    names: &["CL", "GPU", "OPENCL"],
    compiler: Some(&compiler::OpenClCompiler),
    capabilities: Capabilities::BASIC,
    list: device::list,
    open: device::open,
    adopt: Some(device::adopt),
};
