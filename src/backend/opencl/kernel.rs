//! Prepares OpenCL kernels, and launches them by passing each argument to `clSetKernelArg`.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::Mutex;

use opencl3::device::CL_DEVICE_MAX_WORK_ITEM_SIZES;
use opencl3::kernel::*;
use opencl3::types::{CL_NON_BLOCKING, cl_command_queue, cl_kernel};

use super::context::Context;
use super::driver;
use super::memory::{Argument, Mirror};
use super::object::{Object, OwnedKernel, OwnedProgram};
use super::sampler::Samplers;
use super::status::{OrFail, outcome};
use super::transfer::Transfer;
use crate::backend::{self, Launch, Limits};
use crate::compile::{Param, ParamKind};
use crate::error::{Result, bail, error};
use crate::threads::sync::locked;

/// What a launch needs besides the [`backend::Kernel`].
struct KernelState {
    /// OpenCL stores arguments in the kernel object, so the lock covers setting them and enqueuing.
    raw: Mutex<(OwnedKernel, Samplers)>,
    /// Each parameter's kind and size, and whether the kernel may write through it.
    params: Vec<(ParamKind, usize, bool)>,
    functions: &'static cl3::OpenClRuntime,
}

pub fn create(program: &OwnedProgram, name: &str) -> Result<OwnedKernel> {
    let name = CString::new(name)
        .map_err(|_| error!(InvalidArgument, "the entry {name:?} contains a NUL"))?;
    // SAFETY: the call returns a new reference.
    unsafe { Object::created(create_kernel(program.raw(), &name), "clCreateKernel") }
}

/// Calls `clGetKernelWorkGroupInfo`, for a query that returns one or more sizes.
pub fn work_group_sizes(context: &Context, kernel: cl_kernel, what: u32) -> Result<Vec<usize>> {
    let answer = get_kernel_work_group_data(kernel, context.device.0, what);
    Ok(driver::words(&answer.or_fail("clGetKernelWorkGroupInfo")?).collect())
}

/// Creates the kernel `name`, and queries its limits.
pub fn prepare(
    context: &Context,
    program: &OwnedProgram,
    name: &str,
    params: &[Param],
) -> Result<backend::Kernel> {
    let raw = create(program, name)?;
    let axes = |sizes: Vec<usize>| {
        [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| size.min(u32::MAX as usize) as u32))
    };
    let ask = |what| work_group_sizes(context, raw.raw(), what).map(axes);
    let limits = Limits {
        groups: context.info.max_groups,
        local: axes(driver::words(&context.device.bytes(CL_DEVICE_MAX_WORK_ITEM_SIZES)?).collect()),
        // Not capped by the device's limit: on AMD's driver, a required group size may exceed it.
        local_size: ask(CL_KERNEL_WORK_GROUP_SIZE)?[0].min(u16::MAX.into()),
        required_local: Some(ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?)
            .filter(|sizes| !sizes.contains(&0)),
        shared_bytes: 0,
        local_bytes: context
            .info
            .max_shared_bytes
            .saturating_sub(ask(CL_KERNEL_LOCAL_MEM_SIZE)?[0]),
        takes_items: true,
        // The driver refuses them if the device or the program does not allow them.
        takes_partial_groups: true,
        takes_offset: true,
    };
    let too_large = || {
        error!(
            Unsupported,
            "the parameters of kernel {name:?} are too large; pass large data in a buffer"
        )
    };
    let (mut slots, mut words) = (Vec::new(), 0_u16);
    for param in params {
        slots.push(words);
        words = words.checked_add(param.size.div_ceil(8) as u16).ok_or_else(too_large)?;
    }
    let params =
        params.iter().map(|param| (param.kind, param.size as usize, !param.read_only)).collect();
    let native = raw.native() as usize;
    let raw = Mutex::new((raw, Samplers::new(&context.raw)?));
    let state = KernelState { raw, params, functions: driver::load()? };
    Ok(backend::Kernel {
        name: name.into(),
        native,
        state: Some(Box::new(state)),
        slots,
        words,
        limits,
        takes_group_ids: false,
        run_here: None,
    })
}

/// Enqueues a launch. Buffers in host memory are uploaded before it, and those that the kernel may
/// write are downloaded after it.
///
/// # Safety
/// As for [`Stream::launch`](crate::backend::Stream::launch), with a grid that is not empty.
pub unsafe fn enqueue(queue: cl_command_queue, launch: &Launch, words: &[u64]) -> Result<()> {
    // SAFETY: the caller guarantees that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let state = kernel.state.as_ref().and_then(|state| state.downcast_ref::<KernelState>());
    let state = state.ok_or_else(|| error!(Internal, "the kernel belongs to another backend"))?;
    let block = &words[launch.first_word as usize..];
    let arguments = || {
        state.params.iter().zip(&kernel.slots).map(|(&param, &slot)| (param, &block[slot.into()..]))
    };
    let memory = |kind, value: &[u64]| {
        // SAFETY: the word of a buffer or image is 0, or came from `Memory::argument` and is alive.
        matches!(kind, ParamKind::Buffer | ParamKind::Image).then(|| unsafe {
            ptr::with_exposed_provenance::<Argument>(value[0] as usize).as_ref()
        })
    };
    let mirrors = || {
        arguments().filter_map(|((kind, _, written), value)| {
            let argument = memory(kind, value)??;
            argument.mirror.map(|mirror| (argument.mem.raw(), mirror, written))
        })
    };
    let written = || mirrors().filter(|&(.., written)| written);
    if written().any(|(_, one, _)| written().any(|(_, other, _)| one.conflicts_with(&other))) {
        bail!(
            InvalidArgument,
            "kernel {:?}: two arguments that it may write are separate wraps of the same host memory, and this device keeps a copy of each; wrap the memory once, and pass views",
            kernel.name
        );
    }
    // SAFETY: every value has the size that is given with it, and the host memory stays alive.
    let enqueue_result = unsafe {
        mirrors().try_for_each(|(mem, Mirror { start, size, .. }, _)| {
            Transfer::FromHost(start.as_ptr())
                .enqueue(queue, (mem, 0), size, CL_NON_BLOCKING)
                .map(drop)
        })?;
        let (raw, samplers) = &mut *locked(&state.raw);
        for (index, ((kind, size, _), value)) in arguments().enumerate() {
            let object: Option<*mut c_void> = match kind {
                ParamKind::Sampler => Some(samplers.get(value[0] as u32)?),
                _ => memory(kind, value).map(|it| it.map_or(ptr::null_mut(), |it| it.mem.raw())),
            };
            let (size, value): (_, *const c_void) = match &object {
                Some(object) => (size_of_val(object), ptr::from_ref(object).cast()),
                None if kind == ParamKind::Local => (value[0] as usize, ptr::null()),
                None => (size, value.as_ptr().cast()),
            };
            set_kernel_arg(raw.raw(), index as u32, size, value)
                .or_fail("clSetKernelArg")
                .map_err(|error| error.context(format_args!("argument {index}")))?;
        }
        let offset = launch.offset(kernel, words);
        enqueue_range(
            state.functions,
            queue,
            raw.raw(),
            launch,
            offset,
            kernel.limits.required_local,
        )
    };
    enqueue_result.map_err(|error| error.context(format_args!("kernel {:?}", kernel.name)))?;
    // SAFETY: as above.
    written().try_for_each(|(mem, Mirror { start, size, .. }, _)| unsafe {
        Transfer::ToHost(start.as_ptr()).enqueue(queue, (mem, 0), size, CL_NON_BLOCKING).map(drop)
    })
}

/// Enqueues the kernel itself. This calls the driver directly, because opencl3's wrapper creates an
/// event for every launch.
fn enqueue_range(
    functions: &cl3::OpenClRuntime,
    queue: cl_command_queue,
    kernel: cl_kernel,
    launch: &Launch,
    offset: [u64; 3],
    required: Option<[u32; 3]>,
) -> Result<()> {
    let [global, offset] = [launch.global_size(), offset].map(|axes| axes.map(|it| it as usize));
    let local = if launch.local[0] != 0 {
        Some(launch.local.map(usize::from))
    } else {
        required.map(|sizes| sizes.map(|size| size as usize))
    };
    let local = local.as_ref().map_or(ptr::null(), |sizes| sizes.as_ptr());
    outcome(functions.clEnqueueNDRangeKernel(
        queue,
        kernel,
        launch.rank.into(),
        if launch.has_offset { offset.as_ptr() } else { ptr::null() },
        global.as_ptr(),
        local,
        0,
        ptr::null(),
        ptr::null_mut(),
    ))
    .or_fail("clEnqueueNDRangeKernel")
}
