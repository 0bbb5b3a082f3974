//! The `LLVM` device: the CPU, with LLVM IR as its default language.

pub mod compiler;

use std::ffi::OsStr;

use super::{Backend, Device, cpu};
use crate::compile::Language;
use crate::error::Result;

pub static BACKEND: Backend = Backend {
    names: &["LLVM"],
    compiler: Some(&compiler::LlvmCompiler),
    capabilities: cpu::CAPABILITIES,
    list,
    open,
    adopt: None,
};

fn list() -> Vec<String> {
    compiler::check_available().map(|()| vec!["LLVM".into()]).unwrap_or_default()
}

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let device = cpu::open_as("LLVM", &[Language::LlvmIr, Language::C], suffix)?;
    compiler::check_available().map(|()| device)
}
