//! Loads modules, prepares their kernels, and turns a launch into the driver's arguments.
//!
//! The driver gets a pointer to each argument (`kernelParams`) and lays them out itself. We cannot
//! pack them, because the offset of a parameter aligned to over 16 bytes depends on the GPU model.

use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::MAX_PARAMETER_BYTES;
use super::api::{FunctionHandle, ModuleHandle};
use super::call::call;
use super::context::call_in;
use super::memory::GpuMemory;
use super::portable_launch::PortableKernel;
use super::raw_stream::RawStream;
use super::staging::Staging;
use super::vendor::{DriverLaunch, PointerUse, PointerUses};
use crate::backend::printing::Printer;
use crate::backend::{AllocOptions, Kernel, Launch, Limits, Module, work_groups};
use crate::compile::portable::Geometry;
use crate::compile::{Binary, Param, ParamKind};
use crate::error::{Result, bail, error};

/// The maximum number of kernel parameters, counting the [`Geometry`] words of an OpenCL C kernel.
const MAX_PARAMETERS: usize = MAX_PARAMETER_BYTES / 8 + Geometry::WORDS;

pub struct GpuModule {
    handle: ModuleHandle,
    binary: Binary,
    pointers: PointerUses,
    staging: Arc<Staging>,
}

/// What a launch needs besides the [`Kernel`].
struct KernelState {
    /// From the driver's quirks.
    max_items_per_axis: u64,
    /// Set if the kernel was compiled from OpenCL C.
    portable: Option<PortableKernel>,
    printer: Option<Printer>,
}

/// Checks that every GPU accepts the parameters of a kernel in the vendor's own language.
fn check_parameters(name: &str, params: &[Param]) -> Result<()> {
    let size = params.iter().fold(0, |end: usize, param| {
        let alignment = if param.kind == ParamKind::Bytes { param.alignment } else { param.size };
        end.next_multiple_of(alignment as usize) + param.size as usize
    });
    if size > MAX_PARAMETER_BYTES {
        bail!(
            Unsupported,
            "kernel {name:?} has over {MAX_PARAMETER_BYTES} bytes of parameters; pass large data in a buffer"
        );
    }
    if params.iter().any(|param| matches!(param.kind, ParamKind::Local | ParamKind::Image)) {
        bail!(
            Unsupported,
            "kernel {name:?} has a parameter for local memory or an image, which this device cannot pass to it"
        );
    }
    Ok(())
}

impl GpuModule {
    pub fn load(staging: &Arc<Staging>, binary: &Binary) -> Result<Self> {
        let context = &staging.context;
        let vendor = &context.driver.vendor;
        let pointers = vendor.pointer_uses(binary);
        let _guard = context.enter()?;
        let handle = vendor.load(binary, &context.info.architecture)?;
        Ok(Self { handle, binary: binary.clone(), pointers, staging: staging.clone() })
    }

    fn pointer_use(&self, name: &str, index: usize) -> Option<&PointerUse> {
        self.pointers.get(name)?.get(index)
    }
}

impl Drop for GpuModule {
    fn drop(&mut self) {
        // SAFETY: we loaded the module, and the runtime drops it only after its last launch.
        let _ = unsafe { call_in!(self.staging.context, module_unload(self.handle)) };
    }
}

impl Module for GpuModule {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel> {
        let (context, info) = (&*self.staging.context, &self.staging.context.info);
        let symbol = CString::new(name)
            .map_err(|_| error!(InvalidArgument, "the entry {name:?} contains a NUL"))?;
        let (guard, constants) = (context.enter()?, &context.driver.constants);
        let (vendor, api, mut function) = (guard.vendor, guard.api, FunctionHandle::default());
        // SAFETY: the module is live, and the result is writable.
        unsafe { call!(vendor, api.module_function(&mut function, self.handle, symbol.as_ptr())) }?;
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: the function is live, and the result is writable.
            unsafe { call!(vendor, api.function_attribute(&mut value, attribute, function)) }
                .map(|()| value as u32)
        };
        let max_threads = ask(constants.function_max_threads)?;
        let shared_bytes =
            info.max_shared_bytes.saturating_sub(ask(constants.function_static_shared_bytes)?);
        // SAFETY: the function is live.
        unsafe { vendor.allow_shared(function, shared_bytes) }?;
        let mut limits = Limits {
            groups: info.max_groups,
            local: context.max_local_per_axis,
            local_size: max_threads.min(info.max_local_size),
            shared_bytes,
            ..Limits::PLAIN_FUNCTION
        };
        let (portable, slots, words) = match self.binary.group_info(name).cloned() {
            Some(group_info) => PortableKernel::new(name, params, group_info, &mut limits)
                .map(|(portable, slots, words)| (Some(portable), slots, words))?,
            None => {
                check_parameters(name, params)?;
                work_groups::layout(name, params).map(|(slots, words)| (None, slots, words))?
            }
        };
        let staging = self.staging.clone();
        let printer = self.binary.group_info(name).and_then(|group_info| {
            Printer::new(group_info, move |size| {
                Ok(Box::new(GpuMemory::allocate(&staging, size, AllocOptions::default())?))
            })
        });
        let state = KernelState {
            max_items_per_axis: context.driver.quirks.max_items_per_axis,
            portable,
            printer,
        };
        Ok(Kernel {
            name: name.into(),
            native: function.0,
            state: Some(Box::new(state)),
            slots,
            words,
            limits,
            takes_group_ids: false,
            run_here: None,
        })
    }

    fn assumed_alignment(&self, name: &str, index: usize) -> u32 {
        self.pointer_use(name, index).map_or(1, |pointer| pointer.alignment)
    }

    fn only_reads(&self, name: &str, index: usize) -> bool {
        self.pointer_use(name, index).is_some_and(|pointer| pointer.read_only)
    }
}

fn state(kernel: &Kernel) -> Option<&KernelState> {
    kernel.state.as_ref()?.downcast_ref()
}

/// Whether `launch` needs exactly one launch by the driver and nothing of the host, and so fits one
/// graph node.
///
/// # Safety
/// The launch's kernel is alive.
pub unsafe fn is_one_driver_launch(launch: &Launch) -> bool {
    // SAFETY: the caller guarantees that the kernel is alive.
    let state = state(unsafe { launch.kernel.as_ref() });
    let portable = state.and_then(|it| it.portable.as_ref());
    !launch.groups.contains(&0)
        && state.is_none_or(|it| it.printer.is_none())
        && portable.is_none_or(|it| it.parts(launch, [0; 3]).nth(1).is_none())
}

/// Checks the number of work-items along each axis. The driver checks a direct launch itself, but
/// silently truncates the count when it updates a graph node.
#[inline]
fn check_items(launch: &DriverLaunch, limit: u64) -> Result<()> {
    for axis in 0..3 {
        let items = u64::from(launch.groups[axis]) * u64::from(launch.local[axis]);
        if items > limit {
            bail!(
                InvalidArgument,
                "the grid has {items} work-items along axis {axis}; the limit is {limit}"
            );
        }
    }
    Ok(())
}

/// Passes `submit` each of the driver's launches that `launch` needs. There is usually one.
/// If the kernel prints, also waits for `stream`, which only a graph node lacks, and prints.
///
/// # Safety
/// The launch's kernel is alive, and belongs to this backend.
#[inline(always)]
pub unsafe fn for_each_driver_launch(
    launch: &Launch,
    words: &[u64],
    stream: Option<&RawStream>,
    mut submit: impl FnMut(&DriverLaunch) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller guarantees that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let state =
        state(kernel).ok_or_else(|| error!(Internal, "the kernel belongs to another backend"))?;
    let block = &words[launch.first_word as usize..][..kernel.words.into()];
    let mut params = [const { MaybeUninit::<*const c_void>::uninit() }; MAX_PARAMETERS];
    let (arguments, geometry_params) = params.split_at_mut(kernel.slots.len());
    // Words are little-endian, so a narrower value starts where its word does.
    for (param, &slot) in arguments.iter_mut().zip(&kernel.slots) {
        param.write(block.as_ptr().wrapping_add(slot.into()).cast());
    }
    let mut geometry = MaybeUninit::<Geometry>::uninit();
    let geometry = geometry.as_mut_ptr();
    if state.portable.is_some() {
        for (word, param) in geometry_params[..Geometry::WORDS].iter_mut().enumerate() {
            param.write(geometry.cast::<u64>().wrapping_add(word).cast());
        }
    }
    let mut next = DriverLaunch {
        function: FunctionHandle(kernel.native),
        groups: launch.groups,
        local: [launch.local[0].into(), launch.local[1].into(), launch.local[2].into()],
        shared_bytes: launch.shared_bytes,
        params: params.as_mut_ptr().cast(),
    };
    let result = match &state.portable {
        None => check_items(&next, state.max_items_per_axis).and_then(|()| submit(&next)),
        Some(portable) => {
            let mut submit_parts = |print_buffer| {
                portable.parts(launch, launch.offset(kernel, words)).try_for_each(|part| {
                    // SAFETY: `geometry` points to the local variable above.
                    unsafe { geometry.write(Geometry { print_buffer, ..part.geometry }) };
                    (next.groups, next.local) = (part.groups, part.local);
                    next.shared_bytes = portable.shared_bytes(block);
                    submit(&next)
                })
            };
            match state.printer.as_ref().zip(stream) {
                None => submit_parts(0),
                // Wait even after a failure, because earlier parts may be using the buffer.
                Some((printer, stream)) => {
                    printer.run(&kernel.name, |buffer| submit_parts(buffer).and(stream.finish()))
                }
            }
        }
    };
    result.map_err(|error| error.context(format_args!("kernel {:?}", kernel.name)))
}
