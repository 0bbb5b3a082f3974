//! Loaded modules, and packing a launch's arguments as the kernel's ABI lays them out.

use std::ffi::{CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use super::api::{Node, shared};
use super::{Context, MAX_PARAMETER_BYTES, call_in};
use crate::backend::{Kernel, Launch, Limits, Module};
use crate::compile::{Binary, Param, ParamKind};
use crate::error::{Result, bail, error};

pub struct GpuModule {
    raw: usize,
    context: Arc<Context>,
}

/// How a kernel's argument block becomes the driver's.
struct Packing {
    /// For each word of the block that holds something: where its bytes go.
    offsets: Vec<u16>,
    size: usize,
    end_of_list: usize,
}

impl GpuModule {
    pub fn load(context: &Arc<Context>, binary: &Binary) -> Result<Self> {
        let raw = context.enter()?.vendor.load(
            &context.driver.api,
            binary,
            &context.info.architecture,
        )?;
        Ok(Self { raw: raw.expose_provenance(), context: context.clone() })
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
        let mut packing =
            Packing { offsets: Vec::new(), size: 0, end_of_list: entered.vendor.end_of_list() };
        let mut slots = Vec::new();
        for param in params {
            // Each is aligned by itself, and nothing pads the end.
            let start = packing.size.next_multiple_of(if param.kind == ParamKind::Bytes {
                param.alignment
            } else {
                param.size
            } as usize);
            packing.size = start + param.size as usize;
            if packing.size > MAX_PARAMETER_BYTES
                || matches!(param.kind, ParamKind::Local | ParamKind::Image)
            {
                bail!(
                    Unsupported,
                    "kernel {name:?} has over {MAX_PARAMETER_BYTES} bytes of parameters, or one for local memory or an image"
                );
            }
            slots.push(packing.offsets.len() as u16);
            packing.offsets.extend((start as u16..packing.size as u16).step_by(8));
        }
        let limits = Limits {
            groups: info.max_groups,
            local: context.max_local,
            local_size: (threads as u32).min(info.max_local_size),
            required_local: None,
            shared_bytes,
            local_bytes: 0,
            takes_items: false,
        };
        let (words, native) = (packing.offsets.len() as u16, function.expose_provenance());
        Ok(Kernel {
            name: name.into(),
            native,
            state: Some(Box::new(packing)),
            slots,
            words,
            limits,
            takes_group_ids: false,
            run_here: None,
        })
    }
}

/// Calls `with` on a launch whose arguments are packed on the stack.
///
/// # Safety
/// The launch's kernel is a live one of this backend.
#[inline(always)]
pub unsafe fn with_node(
    launch: &Launch,
    words: &[u64],
    with: impl FnOnce(&Node) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller promises that the kernel is alive.
    let kernel = unsafe { launch.kernel.as_ref() };
    let packing = kernel.state.as_ref().and_then(|state| state.downcast_ref::<Packing>());
    let packing = packing.ok_or_else(|| error!(Internal, "a kernel of another backend"))?;
    let mut packed = MaybeUninit::<[u128; MAX_PARAMETER_BYTES / 16 + 1]>::uninit();
    let start = packed.as_mut_ptr().cast::<u8>();
    // Whole words are stored in order, so each overwrites the excess of the one before.
    for (&offset, &word) in packing.offsets.iter().zip(&words[launch.first_word as usize..]) {
        // SAFETY: every offset is below the limit, and there are 16 bytes to spare.
        unsafe { start.add(offset.into()).cast::<u64>().write_unaligned(word) };
    }
    let (mut size, marker) = (packing.size, ptr::without_provenance_mut::<c_void>);
    let mut extra = [
        marker(shared::LAUNCH_BUFFER_POINTER),
        start.cast(),
        marker(shared::LAUNCH_BUFFER_SIZE),
        (&raw mut size).cast(),
        marker(packing.end_of_list),
    ];
    let node = Node {
        function: ptr::with_exposed_provenance_mut(kernel.native),
        groups: launch.groups,
        local: [launch.local[0].into(), launch.local[1].into(), launch.local[2].into()],
        shared_bytes: launch.shared_bytes,
        extra: if packing.size == 0 { ptr::null_mut() } else { extra.as_mut_ptr() },
    };
    with(&node).map_err(|error| error.context(format_args!("kernel {:?}", kernel.name)))
}
