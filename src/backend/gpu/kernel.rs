//! Loaded modules, and handing a launch's arguments to the driver.
//!
//! The driver gets a pointer to each argument (`kernelParams`) and lays them out itself. Only it
//! can: where a parameter that is aligned to over 16 bytes lies depends on the model of GPU.

use std::collections::HashMap;
use std::ffi::{CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use super::api::shared;
use super::opencl::Grouping;
use super::vendor::{Node, PointerUse, PointerUses};
use super::{Context, MAX_PARAMETER_BYTES, call_in};
use crate::backend::{Kernel, Launch, Limits, Module, work_groups};
use crate::compile::portable::{Geometry, Traits};
use crate::compile::{Binary, Param, ParamKind};
use crate::error::{Result, bail, error};

/// The most parameters of a kernel, with those that hold the geometry of one from OpenCL C.
const MAX_PARAMETERS: usize = MAX_PARAMETER_BYTES / 8;

pub struct GpuModule {
    raw: usize,
    traits: HashMap<String, Traits>,
    pointers: PointerUses,
    context: Arc<Context>,
}

/// What a launch needs besides the [`Kernel`].
struct KernelState {
    /// The most work-items along one axis.
    max_items: u64,
    /// If it came from OpenCL C.
    grouping: Option<Grouping>,
}

/// Refuses parameters of the vendor's own language that not every GPU takes.
fn check_parameters(name: &str, params: &[Param]) -> Result<()> {
    let size = params.iter().fold(0, |end: usize, param| {
        let alignment = if param.kind == ParamKind::Bytes { param.alignment } else { param.size };
        end.next_multiple_of(alignment as usize) + param.size as usize
    });
    if size > MAX_PARAMETER_BYTES
        || params.iter().any(|param| matches!(param.kind, ParamKind::Local | ParamKind::Image))
    {
        bail!(
            Unsupported,
            "kernel {name:?} has over {MAX_PARAMETER_BYTES} bytes of parameters, or one for local memory or an image"
        );
    }
    Ok(())
}

impl GpuModule {
    pub fn load(context: &Arc<Context>, binary: &Binary) -> Result<Self> {
        let (traits, vendor) = (Traits::of(binary)?, &context.driver.vendor);
        let pointers = vendor.pointer_uses(binary);
        let _entered = context.enter()?;
        let raw = vendor.load(&context.driver.api, binary, &context.info.architecture)?;
        Ok(Self { raw: raw.expose_provenance(), traits, pointers, context: context.clone() })
    }

    fn pointer_use(&self, name: &str, index: usize) -> Option<&PointerUse> {
        self.pointers.get(name)?.get(index)
    }
}

impl Drop for GpuModule {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and the runtime has seen its last launch finish.
        let _ = unsafe {
            call_in!(self.context, module_unload, ptr::with_exposed_provenance_mut(self.raw))
        };
    }
}

impl Module for GpuModule {
    fn kernel(&self, name: &str, params: &[Param]) -> Result<Kernel> {
        let (context, info) = (&*self.context, &self.context.info);
        let symbol = CString::new(name)
            .map_err(|_| error!(InvalidArgument, "the entry {name:?} contains a NUL"))?;
        let (entered, mut function) = (context.enter()?, ptr::null_mut());
        let (mut threads, mut fixed_shared): (c_int, c_int) = (0, 0);
        // SAFETY: the module is live, and each result is writable.
        let shared_bytes = unsafe {
            call_in!(
                context,
                module_function,
                &mut function,
                ptr::with_exposed_provenance_mut(self.raw),
                symbol.as_ptr()
            )?;
            call_in!(
                context,
                function_attribute,
                &mut threads,
                shared::FUNCTION_MAX_THREADS,
                function
            )?;
            call_in!(
                context,
                function_attribute,
                &mut fixed_shared,
                shared::FUNCTION_SHARED_BYTES,
                function
            )?;
            let left = info.max_shared_bytes.saturating_sub(fixed_shared as u32);
            entered.vendor.allow_shared(function, left).map(|()| left)
        }?;
        let mut limits = Limits {
            groups: info.max_groups,
            local: context.max_local,
            local_size: (threads as u32).min(info.max_local_size),
            required_local: None,
            shared_bytes,
            local_bytes: 0,
            takes_items: false,
        };
        let (grouping, slots, words) = match self.traits.get(name) {
            Some(&traits) => Grouping::new(name, params, traits, &mut limits)
                .map(|(grouping, slots, words)| (Some(grouping), slots, words))?,
            None => {
                check_parameters(name, params)?;
                work_groups::layout(name, params).map(|(slots, words)| (None, slots, words))?
            }
        };
        let state = KernelState { max_items: entered.vendor.habits().max_items, grouping };
        Ok(Kernel {
            name: name.into(),
            native: function.expose_provenance(),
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
        self.pointer_use(name, index).is_some_and(|pointer| pointer.only_read)
    }
}

fn state(kernel: &Kernel) -> Option<&KernelState> {
    kernel.state.as_ref()?.downcast_ref()
}

/// Whether `launch` is exactly one launch by the driver, as a graph's node must be.
///
/// # Safety
/// The launch's kernel is alive.
pub unsafe fn is_one_node(launch: &Launch) -> bool {
    // SAFETY: the caller promises that the kernel is alive.
    let grouping = state(unsafe { launch.kernel.as_ref() }).and_then(|it| it.grouping.as_ref());
    !launch.groups.contains(&0) && grouping.is_none_or(|it| it.parts(launch).nth(1).is_none())
}

/// A launch call refuses too many, but an update of a graph's node would drop the high bits.
#[inline]
fn check_items(node: &Node, most: u64) -> Result<()> {
    for axis in 0..3 {
        let items = u64::from(node.groups[axis]) * u64::from(node.local[axis]);
        if items > most {
            bail!(
                InvalidArgument,
                "the grid has {items} work-items along axis {axis}; the limit is {most}"
            );
        }
    }
    Ok(())
}

/// Calls `with` on each of the driver's launches that make up `launch`.
///
/// # Safety
/// The launch's kernel is a live one of this backend.
#[inline(always)]
pub unsafe fn with_node(
    launch: &Launch,
    words: &[u64],
    mut with: impl FnMut(&Node) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller promises that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let state = state(kernel).ok_or_else(|| error!(Internal, "a kernel of another backend"))?;
    let block = &words[launch.first_word as usize..][..kernel.words.into()];
    let mut params = [const { MaybeUninit::<*const c_void>::uninit() }; MAX_PARAMETERS];
    let (arguments, after) = params.split_at_mut(kernel.slots.len());
    // Words are little-endian, so a narrower value starts where its word does.
    for (param, &slot) in arguments.iter_mut().zip(&kernel.slots) {
        param.write(block.as_ptr().wrapping_add(slot.into()).cast());
    }
    let mut geometry = MaybeUninit::<Geometry>::uninit();
    let geometry = geometry.as_mut_ptr();
    if state.grouping.is_some() {
        for (word, param) in after[..Geometry::WORDS].iter_mut().enumerate() {
            param.write(geometry.cast::<u64>().wrapping_add(word).cast());
        }
    }
    let mut node = Node {
        function: ptr::with_exposed_provenance_mut(kernel.native),
        groups: launch.groups,
        local: [launch.local[0].into(), launch.local[1].into(), launch.local[2].into()],
        shared_bytes: launch.shared_bytes,
        params: params.as_mut_ptr().cast(),
    };
    let launched = match &state.grouping {
        None => check_items(&node, state.max_items).and_then(|()| with(&node)),
        Some(grouping) => grouping.parts(launch).try_for_each(|part| {
            // SAFETY: it points to the variable above.
            unsafe { geometry.write(part.geometry) };
            node.groups = part.groups;
            node.local = part.geometry.local_size.map(|size| size as u32);
            node.shared_bytes = grouping.shared_bytes(block);
            with(&node)
        }),
    };
    launched.map_err(|error| error.context(format_args!("kernel {:?}", kernel.name)))
}
