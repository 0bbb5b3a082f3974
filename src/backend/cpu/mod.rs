//! The `CPU` device. Kernels are C functions that are loaded into this process and called on the
//! worker pool.

mod compiler;
mod device;
mod grid;
mod kernel;
pub mod loader;
pub mod lowering;
mod memory;
mod placement;
mod scalars;
mod stream;
mod structs;
mod systems;
mod work_group_launch;

use std::ffi::OsStr;

pub(super) use device::open_as;

use super::{Backend, Capabilities, Device};
use crate::compile::Language;
use crate::error::Result;

pub static BACKEND: Backend = Backend {
    names: &["CPU", "CLANG"],
    compiler: Some(&compiler::CpuCompiler),
    capabilities: CAPABILITIES,
    list: || vec!["CPU".into()],
    open,
    adopt: None,
};

pub const CAPABILITIES: Capabilities = Capabilities { runs_host_code: true, ..Capabilities::BASIC };

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let llvm_ir = cfg!(feature = "llvm").then_some(Language::LlvmIr);
    open_as("CPU", &[&[Language::C], llvm_ir.as_slice()].concat(), suffix)
}
