//! The smallest complete backend: buffers are real memory, and kernels do nothing.

use std::cell::UnsafeCell;
use std::ffi::OsStr;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::backend::{self, AllocOptions, Backend, Capabilities, Device, DeviceInfo};
use crate::backend::{Kernel, Launch, Limits, Memory, Module, Stream};
use crate::compile::target::Family;
use crate::compile::{Binary, CompileOptions, Compiler, Entry, Language, Param, Signature, Target};
use crate::error::Result;
use crate::threads::workers::LoopOwner;

pub static BACKEND: Backend = Backend {
    names: &["NOOP"],
    compiler: Some(&NoopCompiler),
    capabilities: Capabilities::BASIC,
    list: || vec!["NOOP".into()],
    open,
    adopt: None,
};

static FAMILY: Family = Family::new("noop-unknown-none", |_| "noop".into());

/// Makes each word of the source an entry point, with no code.
struct NoopCompiler;

impl Compiler for NoopCompiler {
    fn parse_target(&self, name: &str) -> Option<Target> {
        (name == "noop").then(|| Target::accelerator(&FAMILY, 0))
    }

    fn languages(&self, target: &Target) -> &'static [Language] {
        target.arch().model_in(&FAMILY).map_or(&[], |_| &[Language::C])
    }

    fn compile(&self, target: &Target, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        let entry = |name: &str| Entry { name: name.into(), signature: Signature::Unknown };
        let entries: Vec<_> =
            String::from_utf8_lossy(source).split_whitespace().map(entry).collect();
        Binary::new(&target.to_string(), options.buffer_alignment, &entries, &[])
    }
}

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    backend::only_device("NOOP", suffix)?;
    Ok(Box::new(NoopDevice(DeviceInfo {
        name: "NOOP".into(),
        kind: "NOOP",
        architecture: "noop".into(),
        languages: vec![Language::C],
        memory_size: 1 << 30,
        max_buffer_size: 1 << 30,
        max_arguments: 64,
        alignment: 1,
        host_visible: true,
        ..DeviceInfo::default()
    })))
}

struct NoopDevice(DeviceInfo);

impl Device for NoopDevice {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn allocate(&self, size: usize, _options: AllocOptions) -> Result<Box<dyn Memory>> {
        Ok(Box::new(NoopMemory((0..size).map(|_| UnsafeCell::new(0)).collect())))
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        self.target()?.check_runs(binary.target())?;
        Ok(Box::new(Noop))
    }

    fn stream(&self, _owner: &Arc<LoopOwner>) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Noop))
    }
}

struct NoopMemory(Box<[UnsafeCell<u8>]>);

// SAFETY: only the runtime touches the bytes, in the order that its queues give.
unsafe impl Sync for NoopMemory {}

impl Memory for NoopMemory {
    fn host(&self) -> Option<NonNull<u8>> {
        NonNull::new(UnsafeCell::raw_get(self.0.as_ptr()))
    }

    fn address(&self) -> Option<u64> {
        Some(self.0.as_ptr().addr() as u64)
    }
}

struct Noop;

impl Module for Noop {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel> {
        let words = params.len() as u16;
        Ok(Kernel {
            name: name.into(),
            native: 0,
            state: None,
            slots: (0..words).collect(),
            words,
            limits: Limits::PLAIN_FUNCTION,
            takes_group_ids: true,
            run_here: None,
        })
    }
}

impl Stream for Noop {
    unsafe fn launch(&self, _launches: &[Launch], _words: &[u64]) -> Result<()> {
        Ok(())
    }
}
