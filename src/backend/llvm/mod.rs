//! The CPU under another name, whose own language is LLVM IR.

pub mod compiler;

use std::ffi::OsStr;

use super::{Backend, Device, cpu};
use crate::compile::Language;
use crate::error::Result;
use compiler as llvm;

pub static BACKEND: Backend =
    Backend { names: &["LLVM"], capabilities: cpu::CAPABILITIES, list, open, adopt: None };

fn list() -> Vec<String> {
    llvm::check_available().map(|()| vec!["LLVM".into()]).unwrap_or_default()
}

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let device = cpu::open_as("LLVM", [Language::LlvmIr, Language::C], suffix)?;
    llvm::check_available().map(|()| device)
}
