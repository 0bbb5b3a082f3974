//! OpenCL 1.2 or newer, through whichever drivers the ICD loader finds.
//!
//! Each open has a context of its own, or the host's. A buffer is not an address here, so a
//! kernel's argument word points to the `cl_mem` for that view of it.

mod compiler;
mod devices;
mod driver;
mod entry;
mod image;
mod kernel;
mod memory;
mod program;
mod signature;
mod stream;

use std::ffi::OsStr;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Once};

use opencl3::context::context as contexts;
use opencl3::device::*;
use opencl3::types::{cl_context, cl_device_id};

use super::{
    AllocOptions, Backend, Capabilities, Device, DeviceInfo, ImageShape, Memory, Module, Stream,
    exit,
};
use crate::compile::{Binary, CompileOptions, Language};
use crate::error::{Result, bail};
use devices::DeviceId;
use driver::{Checked, Object, OwnedContext, OwnedQueue};
use entry::enter;

pub static BACKEND: Backend = Backend {
    names: &["CL", "GPU", "OPENCL"],
    compiler: Some(&compiler::OpenClCompiler),
    capabilities: Capabilities::BASIC,
    list,
    open,
    adopt: Some(adopt),
};

fn list() -> Vec<String> {
    (0..devices::all().map_or(0, |devices| devices.len())).map(name).collect()
}

fn name(number: usize) -> String {
    super::numbered("CL", number)
}

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let (number, devices) = (super::device_number(suffix)?, devices::all()?);
    let Some(&device) = devices.get(number) else {
        bail!(Unavailable, "there are only {} OpenCL devices, numbered from 0", devices.len());
    };
    // With no platform named, which one is meant is up to the loader.
    let properties =
        [contexts::CL_CONTEXT_PLATFORM, device.number(CL_DEVICE_PLATFORM)? as isize, 0];
    let context = contexts::create_context(&[device.0], properties.as_ptr(), None, ptr::null_mut())
        .or_fail("clCreateContext");
    // SAFETY: the context is new, and ours.
    Context::open(name(number), unsafe { Object::own(context?) }, device)
}

unsafe fn adopt(context: u64, device: u64) -> Result<Box<dyn Device>> {
    driver::load()?;
    let (context, device): (cl_context, cl_device_id) =
        (driver::handle(context, "cl_context")?, driver::handle(device, "cl_device_id")?);
    let members = contexts::get_context_data(context, contexts::CL_CONTEXT_DEVICES)
        .or_fail("clGetContextInfo")?;
    if !driver::words(&members).any(|member| member == device.addr()) {
        bail!(InvalidArgument, "the cl_device_id is not a device of the cl_context");
    }
    if DeviceId(device).is_too_old()? {
        bail!(Unsupported, "the cl_device_id is older than OpenCL 1.2");
    }
    let number = devices::all().ok().and_then(|all| all.iter().position(|known| known.0 == device));
    // SAFETY: the caller promises a live context.
    Context::open(name(number.unwrap_or(0)), unsafe { Object::retain(context) }?, DeviceId(device))
}

/// What all of a device's objects need.
struct Context {
    /// For reads and writes that no queue orders.
    utility: OwnedQueue,
    raw: OwnedContext,
    device: DeviceId,
    info: DeviceInfo,
}

impl Context {
    fn open(name: String, raw: OwnedContext, device: DeviceId) -> Result<Box<dyn Device>> {
        static WATCHING: Once = Once::new();
        WATCHING.call_once(exit::watch);
        let number = |what| device.number(what);
        let size = |what| number(what).map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        let has_images = number(CL_DEVICE_IMAGE_SUPPORT)? != 0;
        let over_buffers =
            has_images && device.text(CL_DEVICE_EXTENSIONS)?.contains("cl_khr_image2d_from_buffer");
        let simulated = device.is_oclgrind()?;
        if simulated {
            entry::admit_one_at_a_time();
        }
        let _inside = enter()?;
        let info = DeviceInfo {
            name: name.into(),
            kind: "CL",
            description: format!("{} ({})", device.name()?, device.platform_name()?),
            architecture: device.identity()?,
            languages: vec![Language::OpenCl],
            memory_size: number(CL_DEVICE_GLOBAL_MEM_SIZE)?,
            max_buffer_size: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            // This one is reported in bits.
            alignment: (number(CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / 8).max(1),
            compute_units: size(CL_DEVICE_MAX_COMPUTE_UNITS)?,
            max_arguments: (size(CL_DEVICE_MAX_PARAMETER_SIZE)?
                / (size(CL_DEVICE_ADDRESS_BITS)? / 8).max(4))
            .min(1024),
            max_groups: [u32::MAX; 3],
            max_local_size: size(CL_DEVICE_MAX_WORK_GROUP_SIZE)?.min(u16::MAX.into()),
            max_shared_bytes: size(CL_DEVICE_LOCAL_MEM_SIZE)?,
            host_visible: false,
            gpu: device.is_gpu()?,
            simulated,
            max_image_size: if has_images {
                [size(CL_DEVICE_IMAGE2D_MAX_WIDTH)?, size(CL_DEVICE_IMAGE2D_MAX_HEIGHT)?]
            } else {
                [0; 2]
            },
            image_pitch_alignment: if over_buffers {
                size(image::PITCH_ALIGNMENT)?.max(1)
            } else {
                0
            },
            native_device: device.0.addr() as u64,
            native_context: raw.native(),
        };
        let utility = stream::create_queue(&raw, device, 0)?;
        Ok(Box::new(OpenCl(Arc::new(Self { utility, raw, device, info }))))
    }
}

struct OpenCl(Arc<Context>);

impl Device for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn update(&self, _info: &mut DeviceInfo) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        let _inside = enter()?;
        Ok(Box::new(memory::Buffer::allocate(&self.0, size, options)?))
    }

    fn wrap(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::Buffer::over_host(&self.0, start, size, None)))
    }

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        let _inside = enter()?;
        program::compile(&self.0, source, options)
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        let _inside = enter()?;
        Ok(Box::new(program::Program::load(&self.0, binary)?))
    }

    fn stream(&self, _tag: u64) -> Result<Box<dyn Stream>> {
        let _inside = enter()?;
        Ok(Box::new(stream::Queue::create(&self.0)?))
    }

    unsafe fn adopt_stream(&self, native: u64) -> Result<Box<dyn Stream>> {
        let _inside = enter()?;
        // SAFETY: the caller promises a live queue.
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
        let _inside = enter()?;
        let mem = driver::handle(native, "cl_mem")?;
        // SAFETY: the caller promises a live buffer.
        Ok(Box::new(unsafe { memory::Buffer::adopt(&self.0, mem, size) }?))
    }

    fn image(
        &self,
        shape: ImageShape,
        over: Option<(&dyn Memory, usize)>,
    ) -> Result<Box<dyn Memory>> {
        let _inside = enter()?;
        Ok(Box::new(image::Image::create(&self.0, shape, over)?))
    }
}
