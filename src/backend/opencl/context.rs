//! An OpenCL context and its device, which every buffer, queue and program of that device shares.

use std::sync::{Arc, Once};

use opencl3::command_queue::create_command_queue;
use opencl3::device::*;

use super::discovery::DeviceId;
use super::guard::{self, enter};
use super::object::{Object, OwnedContext, OwnedQueue};
use crate::backend::{DeviceInfo, exit};
use crate::compile::Language;
use crate::error::Result;

/// `CL_DEVICE_IMAGE_PITCH_ALIGNMENT`, in pixels. In OpenCL 1.2 it belongs to an extension.
const IMAGE_PITCH_ALIGNMENT: u32 = 0x104a;

pub struct Context {
    /// Runs the blocking reads, writes and fills that belong to none of the runtime's queues.
    pub internal_queue: OwnedQueue,
    pub raw: OwnedContext,
    pub device: DeviceId,
    pub info: DeviceInfo,
}

impl Context {
    pub fn new(name: String, raw: OwnedContext, device: DeviceId) -> Result<Arc<Self>> {
        static WATCHING: Once = Once::new();
        WATCHING.call_once(exit::watch);
        let number = |what| device.number(what);
        let size = |what| number(what).map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        let has_images = number(CL_DEVICE_IMAGE_SUPPORT)? != 0;
        let has_buffer_images =
            has_images && device.text(CL_DEVICE_EXTENSIONS)?.contains("cl_khr_image2d_from_buffer");
        let simulated = device.is_oclgrind()?;
        if simulated {
            guard::serialize_calls();
        }
        let _guard = enter()?;
        let info = DeviceInfo {
            name: name.into(),
            kind: "CL",
            description: format!("{} ({})", device.name()?, device.platform_name()?),
            architecture: device.identity()?,
            languages: vec![Language::OpenCl],
            memory_size: number(CL_DEVICE_GLOBAL_MEM_SIZE)?,
            max_buffer_size: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            // OpenCL reports this alignment in bits.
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
            image_pitch_alignment: if has_buffer_images {
                size(IMAGE_PITCH_ALIGNMENT)?.max(1)
            } else {
                0
            },
            native_device: device.0.addr() as u64,
            native_context: raw.native(),
        };
        let internal_queue = create_queue(&raw, device, 0)?;
        Ok(Arc::new(Self { internal_queue, raw, device, info }))
    }
}

pub fn create_queue(
    context: &OwnedContext,
    device: DeviceId,
    properties: u64,
) -> Result<OwnedQueue> {
    // SAFETY: the device belongs to the context, and the call returns a new reference.
    unsafe {
        let queue = create_command_queue(context.raw(), device.0, properties);
        Object::created(queue, "clCreateCommandQueue")
    }
}
