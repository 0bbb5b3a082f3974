//! Loaded modules, and packing a launch's arguments as the kernel's ABI lays them out.

use std::collections::HashMap;
use std::ffi::{CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use super::api::shared;
use super::opencl::Grouping;
use super::vendor::{Habits, Node};
use super::{Context, MAX_PARAMETER_BYTES, call_in};
use crate::backend::{Kernel, Launch, Limits, Module};
use crate::compile::opencl::{Geometry, Traits};
use crate::compile::{Binary, Param, ParamKind};
use crate::error::{Result, bail, error};

pub struct GpuModule {
    raw: usize,
    traits: HashMap<String, Traits>,
    context: Arc<Context>,
}

/// How a kernel's argument block becomes the driver's.
struct Packing {
    /// For each word of the block that holds something: where its bytes go.
    offsets: Vec<u16>,
    size: usize,
    habits: &'static Habits,
    /// If it came from OpenCL C.
    grouping: Option<Grouping>,
}

impl Packing {
    /// Lays out the parameters of the vendor's own language, and gives each one's word.
    fn place(&mut self, name: &str, params: &[Param]) -> Result<Vec<u16>> {
        let mut slots = Vec::new();
        for param in params {
            // Each is aligned by itself, and nothing pads the end.
            let start = self.size.next_multiple_of(if param.kind == ParamKind::Bytes {
                param.alignment
            } else {
                param.size
            } as usize);
            self.size = start + param.size as usize;
            if self.size > MAX_PARAMETER_BYTES
                || matches!(param.kind, ParamKind::Local | ParamKind::Image)
            {
                bail!(
                    Unsupported,
                    "kernel {name:?} has over {MAX_PARAMETER_BYTES} bytes of parameters, or one for local memory or an image"
                );
            }
            slots.push(self.offsets.len() as u16);
            self.offsets.extend((start as u16..self.size as u16).step_by(8));
        }
        Ok(slots)
    }

    /// As [`place`](Self::place), for OpenCL C.
    fn place_words(
        &mut self,
        name: &str,
        params: &[Param],
        traits: Traits,
        limits: &mut Limits,
    ) -> Result<Vec<u16>> {
        let (grouping, slots, words) = Grouping::new(name, params, traits, limits)?;
        self.offsets = (0..words).map(|word| 8 * word).collect();
        self.size = 8 * usize::from(words) + size_of::<Geometry>();
        self.grouping = Some(grouping);
        Ok(slots)
    }
}

impl GpuModule {
    pub fn load(context: &Arc<Context>, binary: &Binary) -> Result<Self> {
        let traits = Traits::of(binary)?;
        let raw = context.enter()?.vendor.load(
            &context.driver.api,
            binary,
            &context.info.architecture,
        )?;
        Ok(Self { raw: raw.expose_provenance(), traits, context: context.clone() })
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
        let mut packing = Packing {
            offsets: Vec::new(),
            size: 0,
            habits: entered.vendor.habits(),
            grouping: None,
        };
        let mut limits = Limits {
            groups: info.max_groups,
            local: context.max_local,
            local_size: (threads as u32).min(info.max_local_size),
            required_local: None,
            shared_bytes,
            local_bytes: 0,
            takes_items: false,
        };
        let slots = match self.traits.get(name) {
            Some(&traits) => packing.place_words(name, params, traits, &mut limits),
            None => packing.place(name, params),
        }?;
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

fn packing(kernel: &Kernel) -> Option<&Packing> {
    kernel.state.as_ref()?.downcast_ref()
}

/// Whether `launch` is exactly one launch by the driver, as a graph's node must be.
///
/// # Safety
/// The launch's kernel is alive.
pub unsafe fn is_one_node(launch: &Launch) -> bool {
    // SAFETY: the caller promises that the kernel is alive.
    let grouping = packing(unsafe { launch.kernel.as_ref() }).and_then(|it| it.grouping.as_ref());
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

/// Calls `with` on each of the driver's launches that make up `launch`, whose arguments are packed
/// on the stack.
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
    let packing = packing(kernel).ok_or_else(|| error!(Internal, "a kernel of another backend"))?;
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
        marker(packing.habits.end_of_list),
    ];
    let mut node = Node {
        function: ptr::with_exposed_provenance_mut(kernel.native),
        groups: launch.groups,
        local: [launch.local[0].into(), launch.local[1].into(), launch.local[2].into()],
        shared_bytes: launch.shared_bytes,
        extra: if packing.size == 0 { ptr::null_mut() } else { extra.as_mut_ptr() },
    };
    let launched = match &packing.grouping {
        None => check_items(&node, packing.habits.max_items).and_then(|()| with(&node)),
        Some(grouping) => grouping.parts(launch).try_for_each(|part| {
            let at = packing.size - size_of::<Geometry>();
            // SAFETY: the size is within the limit, and a multiple of 8.
            unsafe { start.add(at).cast::<Geometry>().write(part.geometry) };
            node.groups = part.groups;
            node.local = part.geometry.local_size.map(|size| size as u32);
            node.shared_bytes = grouping.shared_bytes(&words[launch.first_word as usize..]);
            with(&node)
        }),
    };
    launched.map_err(|error| error.context(format_args!("kernel {:?}", kernel.name)))
}
