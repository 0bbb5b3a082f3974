//! Replays a run of launches as one of the driver's own graphs, updating only what has changed.

use std::ptr;
use std::sync::{Arc, Weak};

use super::api::{GraphApi, Handle, call};
use super::event::Event;
use super::stream::GpuStream;
use super::vendor::Vendor;
use super::{Context, kernel};
use crate::backend::{Launch, NativeGraph};
use crate::error::Result;
use crate::log::log;
use crate::threads::sync::locked;

/// Where updates accumulate, an executable is replaced after this many for each of its nodes, which
/// makes replacing cheap beside them, or after the second figure if that is more.
const UPDATES_PER_NODE: usize = 64;
const LEAST_UPDATES: usize = 1024;

/// What the driver has of one run of launches.
#[derive(Default)]
struct Executables {
    /// Each stream has its own. CUDA would make streams that shared one take turns, and this way
    /// one event shows that all the replays of an executable are over.
    in_use: Vec<(Weak<()>, Executable)>,
    /// Those that have been replaced, each with its stream and the end of its last replay.
    retired: Vec<(Weak<()>, Event, Executable)>,
    /// The driver would not make one, and is not asked again.
    refused: bool,
}

/// A graph of the driver's, and the launches that its nodes now stand for.
struct Executable {
    /// The nodes name their counterparts in `executable`, and so `graph` must outlive it.
    graph: Handle,
    executable: Handle,
    nodes: Vec<Handle>,
    held: Vec<(Launch, Vec<u64>)>,
    /// How many times a node has been updated.
    updates: usize,
    api: &'static GraphApi,
    context: Arc<Context>,
}

// SAFETY: the handles are used under the lock of the graph that they belong to.
unsafe impl Send for Executable {}

/// # Safety
/// As for [`DriverStream::replay`](crate::backend::DriverStream::replay).
pub unsafe fn replay(
    stream: &GpuStream,
    graph: &NativeGraph,
    launches: &[Launch],
    words: &[u64],
) -> Result<bool> {
    let context = &stream.raw.context;
    // SAFETY: the caller promises live kernels.
    let is_one_node = |launch| unsafe { kernel::is_one_node(launch) };
    // One launch is quicker by itself.
    let suitable = (2..=context.driver.vendor.habits().max_nodes).contains(&launches.len())
        && launches.iter().all(is_one_node);
    let Some(api) = context.driver.graphs.as_ref().filter(|_| suitable) else { return Ok(false) };
    let (bound, mut graph) = (context.bind()?, locked(graph));
    let made = graph.get_or_insert_with(|| Box::new(Executables::default()));
    let Some(made) = made.downcast_mut::<Executables>() else { return Ok(false) };
    // SAFETY: the caller promises live kernels and checked arguments, the same each time.
    unsafe {
        let build = || Executable::build(context, api, launches, words);
        let Some(executable) = made.for_stream(stream, build)? else { return Ok(false) };
        executable.update(bound.vendor, launches, words)?;
        call!(bound.vendor, api.launch, executable.executable, stream.raw.handle()).map(|()| true)
    }
}

impl Executables {
    /// The one to replay on `stream`: its own, one whose stream is gone, or a new one.
    fn for_stream(
        &mut self,
        stream: &GpuStream,
        build: impl FnOnce() -> Result<Executable>,
    ) -> Result<Option<&mut Executable>> {
        // The host may have destroyed a stream that is gone, so its events are left alone.
        self.retired.retain(|(user, end, _)| {
            user.strong_count() > 0 && !matches!(end.is_reached(), Ok(true))
        });
        let identity = stream.identity();
        let own = self.in_use.iter().position(|(user, _)| user.ptr_eq(&identity));
        let spare = || self.in_use.iter().position(|(user, _)| user.strong_count() == 0);
        if let Some(index) = own.or_else(spare) {
            if !self.in_use[index].1.is_worn_out() {
                let (user, executable) = &mut self.in_use[index];
                *user = identity;
                return Ok(Some(executable));
            }
            let end = Event::recorded(&stream.raw, false)?;
            self.retired.push((identity.clone(), end, self.in_use.swap_remove(index).1));
        }
        if self.refused {
            return Ok(None);
        }
        match build() {
            Ok(executable) => self.in_use.push((identity, executable)),
            Err(error) => {
                log!(Warn, "{error}; replaying the graph launch by launch");
                self.refused = true;
                return Ok(None);
            }
        }
        Ok(self.in_use.last_mut().map(|(_, executable)| executable))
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
    /// As for [`replay`].
    unsafe fn build(
        context: &Arc<Context>,
        api: &'static GraphApi,
        launches: &[Launch],
        words: &[u64],
    ) -> Result<Self> {
        let entered = context.enter()?;
        let (vendor, none) = (entered.vendor, ptr::null_mut());
        let mut made = Self {
            graph: none,
            executable: none,
            nodes: Vec::new(),
            held: Vec::new(),
            updates: 0,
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

    fn is_worn_out(&self) -> bool {
        self.updates >= (UPDATES_PER_NODE * self.nodes.len()).max(LEAST_UPDATES)
            && self.context.driver.vendor.habits().updates_accumulate
    }

    /// An update affects only later replays, so earlier ones may still be in flight.
    ///
    /// # Safety
    /// As for [`build`](Self::build), with the context current and launches of the same kernels.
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
                    self.updates += 1;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let Ok(entered) = self.context.enter() else { return };
        for (function, handle) in
            [(self.api.destroy_executable, self.executable), (self.api.destroy, self.graph)]
        {
            if !handle.is_null() {
                // SAFETY: it is ours, and the runtime has seen its last replay finish.
                let _ = unsafe { call!(entered.vendor, function, handle) };
            }
        }
    }
}
