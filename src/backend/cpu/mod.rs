//! The host's processor: kernels are C functions, loaded in memory and called on the pool.

mod compiler;
mod loader;
mod lowering;
mod memory;
mod opencl;
mod scalars;
mod stream;
mod structs;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ptr::NonNull;

use super::{
    AllocOptions, Backend, Capabilities, Device, DeviceInfo, Kernel, Limits, Memory, Module, Stream,
};
use crate::compile::portable::{MAX_LOCAL_BYTES, MAX_LOCAL_SIZE, Traits};
use crate::compile::{Binary, CompileOptions, Format, Language, Param, Target};
use crate::error::{Result, bail};
use crate::{os, threads::workers};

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

/// Opens the processor as a device of `kind`, whose own language is the first of `languages`.
pub(super) fn open_as(
    kind: &'static str,
    languages: &[Language],
    suffix: Option<&OsStr>,
) -> Result<Box<dyn Device>> {
    super::only_device(kind, suffix)?;
    let target = Target::native();
    let memory_size = os::memory::physical_size();
    let info = DeviceInfo {
        name: kind.into(),
        kind,
        architecture: target.to_string(),
        languages: [languages, &[Language::OpenCl]].concat(),
        memory_size,
        max_buffer_size: memory_size,
        alignment: memory::ALIGNMENT as u64,
        max_arguments: scalars::MAX_ARGUMENTS as u32,
        max_groups: [u32::MAX; 3],
        max_local_size: MAX_LOCAL_SIZE,
        max_shared_bytes: MAX_LOCAL_BYTES,
        host_visible: true,
        ..DeviceInfo::default()
    };
    Ok(Box::new(Cpu { info, target }))
}

struct Cpu {
    info: DeviceInfo,
    target: Target,
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn update(&self, info: &mut DeviceInfo) -> Result<()> {
        info.description =
            os::cpu::name().unwrap_or_else(|| format!("{} processor", self.target.arch()));
        info.compute_units = workers::get().width();
        Ok(())
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::HostMemory::allocate(size, options.zero)?))
    }

    fn wrap(&self, start: NonNull<u8>, _size: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::HostMemory::borrowed(start)))
    }

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        let mut options = options.clone();
        if options.language == Language::Native {
            options.language = self.info.languages[0];
        }
        super::compile(&self.target, source, &options)
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        self.target.check_runs(binary.target())?;
        Ok(Box::new(CpuModule {
            image: loader::load(binary.code(Format::Elf)?, self.target.arch())?,
            traits: Traits::of(binary)?,
        }))
    }

    fn stream(&self, tag: u64) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::CpuStream { tag }))
    }
}

struct CpuModule {
    image: loader::Image,
    traits: HashMap<String, Traits>,
}

impl Module for CpuModule {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel> {
        if let Some(&traits) = self.traits.get(name) {
            return opencl::kernel(name, self.image.entry(name)?, params, traits);
        }
        if let Some(param) = params.iter().find(|param| !scalars::can_pass(param)) {
            bail!(
                Unsupported,
                "kernel {name:?} has a parameter (`{param}`) that a CPU cannot take"
            );
        }
        if params.iter().any(|param| param.passing.is_some()) {
            return structs::kernel(name, self.image.entry(name)?, params);
        }
        let (slots, words) = scalars::layout(params);
        Ok(Kernel {
            name: name.into(),
            native: self.image.entry(name)?,
            slots,
            words,
            state: None,
            limits: Limits::PLAIN_FUNCTION,
            takes_group_ids: true,
            run_here: Some(stream::run_range),
        })
    }
}
