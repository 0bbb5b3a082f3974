//! Lists, opens and adopts OpenCL devices, and implements [`Device`] for them.

use std::ffi::OsStr;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use opencl3::context::context as contexts;
use opencl3::device::CL_DEVICE_PLATFORM;
use opencl3::types::{cl_context, cl_device_id};

use super::context::Context;
use super::discovery::{self, DeviceId};
use super::guard::enter;
use super::object::Object;
use super::status::OrFail;
use super::{compiler, driver, image, memory, program, stream};
use crate::backend::{
    AllocOptions, Device, DeviceInfo, ImageShape, Memory, Module, Stream, device_number,
    numbered_name,
};
use crate::compile::{Binary, CompileOptions};
use crate::error::{Result, bail};
use crate::threads::workers::LoopOwner;

pub fn list() -> Vec<String> {
    (0..discovery::all().map_or(0, |devices| devices.len())).map(name).collect()
}

fn name(number: usize) -> String {
    numbered_name("CL", number)
}

pub fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let (number, devices) = (device_number(suffix)?, discovery::all()?);
    let Some(&device) = devices.get(number) else {
        bail!(Unavailable, "there are only {} OpenCL devices, numbered from 0", devices.len());
    };
    // Without this property, the ICD loader would choose the platform itself.
    let properties =
        [contexts::CL_CONTEXT_PLATFORM, device.number(CL_DEVICE_PLATFORM)? as isize, 0];
    let context = contexts::create_context(&[device.0], properties.as_ptr(), None, ptr::null_mut());
    // SAFETY: the call returns a new reference.
    let context = unsafe { Object::created(context, "clCreateContext") }?;
    Ok(Box::new(OpenCl(Context::new(name(number), context, device)?)))
}

/// # Safety
/// `context` and `device` are a live `cl_context` and `cl_device_id`.
pub unsafe fn adopt(context: u64, device: u64) -> Result<Box<dyn Device>> {
    driver::load()?;
    let (context, device): (cl_context, cl_device_id) =
        (driver::handle(context, "cl_context")?, driver::handle(device, "cl_device_id")?);
    let members = contexts::get_context_data(context, contexts::CL_CONTEXT_DEVICES)
        .or_fail("clGetContextInfo")?;
    if !driver::words(&members).any(|member| member == device.addr()) {
        bail!(InvalidArgument, "the cl_device_id is not a device of the cl_context");
    }
    if DeviceId(device).is_too_old()? {
        bail!(Unsupported, "the cl_device_id is older than OpenCL 1.2; update its driver");
    }
    let number =
        discovery::all().ok().and_then(|all| all.iter().position(|known| known.0 == device));
    // SAFETY: the caller guarantees a live context.
    let context = unsafe { Object::retain(context) }?;
    Ok(Box::new(OpenCl(Context::new(name(number.unwrap_or(0)), context, DeviceId(device))?)))
}

struct OpenCl(Arc<Context>);

impl Device for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        let _guard = enter()?;
        Ok(Box::new(memory::Buffer::allocate(&self.0, size, options)?))
    }

    fn wrap(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::Buffer::from_host(&self.0, start, size, None)))
    }

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Option<Result<Binary>> {
        Some(enter().and_then(|_guard| compiler::compile(&self.0, source, options)))
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        let _guard = enter()?;
        Ok(Box::new(program::Program::load(&self.0, binary)?))
    }

    fn stream(&self, _owner: &Arc<LoopOwner>) -> Result<Box<dyn Stream>> {
        let _guard = enter()?;
        Ok(Box::new(stream::Queue::create(&self.0)?))
    }

    unsafe fn adopt_stream(&self, native: u64) -> Result<Box<dyn Stream>> {
        let _guard = enter()?;
        // SAFETY: the caller guarantees a live queue.
        Ok(Box::new(unsafe {
            stream::Queue::adopt(&self.0, driver::handle(native, "cl_command_queue")?)
        }?))
    }

    unsafe fn adopt_memory(
        &self,
        native: u64,
        size: usize,
        _read_only: bool,
    ) -> Result<Box<dyn Memory>> {
        let _guard = enter()?;
        let mem = driver::handle(native, "cl_mem")?;
        // SAFETY: the caller guarantees a live buffer.
        Ok(Box::new(unsafe { memory::Buffer::adopt(&self.0, mem, size) }?))
    }

    fn image(
        &self,
        shape: ImageShape,
        backing: Option<(&dyn Memory, usize, usize)>,
    ) -> Result<Option<Box<dyn Memory>>> {
        let _guard = enter()?;
        Ok(Some(Box::new(image::Image::create(&self.0, shape, backing)?)))
    }
}
