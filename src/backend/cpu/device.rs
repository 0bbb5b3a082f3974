//! The CPU as a device. The LLVM device is the same code with another default language.

use std::ffi::OsStr;
use std::ptr::NonNull;
use std::sync::Arc;

use super::kernel::CpuModule;
use super::{memory, placement, stream};
use crate::backend::{
    self, AllocOptions, Device, DeviceInfo, MAX_SOFTWARE_IMAGE_SIDE, Memory, Module, Stream,
};
use crate::compile::portable::{MAX_LOCAL_BYTES, MAX_LOCAL_SIZE};
use crate::compile::{Binary, Language, Target};
use crate::error::Result;
use crate::os;
use crate::threads::workers::{self, LoopOwner};

/// Opens the CPU as a device of `kind`. The first of `languages` is its default language.
pub fn open_as(
    kind: &'static str,
    languages: &[Language],
    suffix: Option<&OsStr>,
) -> Result<Box<dyn Device>> {
    backend::only_device(kind, suffix)?;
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
        max_arguments: placement::MAX_ARGUMENTS as u32,
        max_groups: [u32::MAX; 3],
        max_local_size: MAX_LOCAL_SIZE,
        max_shared_bytes: MAX_LOCAL_BYTES,
        max_image_size: [MAX_SOFTWARE_IMAGE_SIDE; 2],
        image_pitch_alignment: 1,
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

    fn target(&self) -> Result<Target> {
        Ok(self.target.clone())
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        self.target.check_runs(binary.target())?;
        Ok(Box::new(CpuModule::load(binary, self.target.arch())?))
    }

    fn stream(&self, owner: &Arc<LoopOwner>) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::CpuStream { owner: owner.clone() }))
    }
}
