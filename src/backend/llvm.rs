//! The CPU under another name, whose own language is LLVM IR.

use std::ffi::OsStr;

use super::{Backend, Device, cpu};
use crate::compile::{Language, llvm};
use crate::error::Result;

pub static BACKEND: Backend = Backend { names: &["LLVM"], list, open, adopt: None };

fn list() -> Vec<String> {
    llvm::check_available().map(|()| vec!["LLVM".into()]).unwrap_or_default()
}

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let device = cpu::open_as("LLVM", [Language::LlvmIr, Language::C], suffix)?;
    llvm::check_available().map(|()| device)
}
