//! Replays a run of launches as one of the driver's own graphs, updating only what has changed.

use std::ptr;
use std::sync::Arc;

use super::api::{GraphApi, Handle, Vendor, call};
use super::stream::GpuStream;
use super::{Context, kernel};
use crate::backend::{Launch, NativeGraph};
use crate::error::Result;
use crate::log::log;
use crate::sync::locked;

/// A graph of the driver's, and the launches that its nodes now stand for.
struct Executable {
    /// The nodes name their counterparts in `executable`, and so `graph` must outlive it.
    graph: Handle,
    executable: Handle,
    nodes: Vec<Handle>,
    held: Vec<(Launch, Vec<u64>)>,
    api: &'static GraphApi,
    context: Arc<Context>,
}

// SAFETY: the handles are used under the lock of the graph that they belong to.
unsafe impl Send for Executable {}

/// Stands for an [`Executable`] that the driver refused to make, so that it is not asked again.
struct Refused;

/// # Safety
/// As for [`DriverStream::replay`](crate::backend::DriverStream::replay).
pub unsafe fn replay(
    stream: &GpuStream,
    graph: &NativeGraph,
    launches: &[Launch],
    words: &[u64],
) -> Result<bool> {
    let context = &stream.context;
    // SAFETY: the caller promises live kernels.
    let is_one_node = |launch| unsafe { kernel::is_one_node(launch) };
    // One launch is quicker by itself.
    let suitable = launches.len() > 1 && launches.iter().all(is_one_node);
    let Some(api) = context.driver.graphs.as_ref().filter(|_| suitable) else { return Ok(false) };
    let (entered, mut graph) = (context.enter()?, locked(graph));
    // SAFETY: the caller promises live kernels and checked arguments, the same each time.
    unsafe {
        let made =
            graph.get_or_insert_with(|| match Executable::build(context, api, launches, words) {
                Ok(executable) => Box::new(executable),
                Err(error) => {
                    log!(Warn, "{error}; replaying the graph launch by launch");
                    Box::new(Refused)
                }
            });
        let Some(executable) = made.downcast_mut::<Executable>() else { return Ok(false) };
        executable.update(entered.vendor, launches, words)?;
        call!(entered.vendor, api.launch, executable.executable, stream.raw()).map(|()| true)
    }
}

/// # Safety
/// The launch's kernel is alive.
unsafe fn block<'a>(launch: &Launch, words: &'a [u64]) -> &'a [u64] {
    // SAFETY: the caller promises that the kernel is alive.
    &words[launch.first_word as usize..][..unsafe { launch.kernel.as_ref() }.words.into()]
}

impl Executable {
    /// # Safety
    /// As for [`replay`], with the context current.
    unsafe fn build(
        context: &Arc<Context>,
        api: &'static GraphApi,
        launches: &[Launch],
        words: &[u64],
    ) -> Result<Self> {
        let (vendor, none) = (&*context.driver.vendor, ptr::null_mut());
        let mut made = Self {
            graph: none,
            executable: none,
            nodes: Vec::new(),
            held: Vec::new(),
            api,
            context: context.clone(),
        };
        // SAFETY: each result is writable, and each node follows the one before, if there is one.
        unsafe {
            call!(vendor, api.create, &mut made.graph, 0)?;
            for launch in launches {
                let (mut added, before) = (none, made.nodes.last());
                let (after, count) =
                    (before.map_or(ptr::null(), ptr::from_ref), usize::from(before.is_some()));
                kernel::with_node(launch, words, |node| {
                    vendor.with_node(node, &mut |node| {
                        call!(vendor, api.add_kernel, &mut added, made.graph, after, count, node)
                    })
                })?;
                made.nodes.push(added);
                made.held.push((*launch, block(launch, words).into()));
            }
            call!(vendor, api.instantiate, &mut made.executable, made.graph, 0)?;
        }
        Ok(made)
    }

    /// An update affects only later replays, so earlier ones may still be in flight.
    ///
    /// # Safety
    /// As for [`build`](Self::build), with launches of the same kernels.
    unsafe fn update(
        &mut self,
        vendor: &dyn Vendor,
        launches: &[Launch],
        words: &[u64],
    ) -> Result<()> {
        for ((launch, (held, held_block)), &handle) in
            launches.iter().zip(&mut self.held).zip(&self.nodes)
        {
            // SAFETY: the caller promises a live kernel, which is this node's.
            unsafe {
                let block = block(launch, words);
                if (launch.groups, launch.local) != (held.groups, held.local) || block != held_block
                {
                    kernel::with_node(launch, words, |node| {
                        vendor.with_node(node, &mut |node| {
                            call!(vendor, self.api.update_kernel, self.executable, handle, node)
                        })
                    })?;
                    held_block.copy_from_slice(block);
                    *held = *launch;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let Ok(_entered) = self.context.enter() else { return };
        for (function, handle) in
            [(self.api.destroy_executable, self.executable), (self.api.destroy, self.graph)]
        {
            if !handle.is_null() {
                // SAFETY: it is ours, and the runtime has seen its last replay finish.
                unsafe { (function.call)(handle) };
            }
        }
    }
}
