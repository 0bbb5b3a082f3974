//! Replays a sequence of launches as one graph of the driver.
//!
//! The first replay builds a chain of kernel nodes and instantiates it as an executable. Later
//! replays update only the nodes whose grid or arguments have changed.

use std::ptr;
use std::sync::{Arc, Weak};

use super::api::{ExecutableHandle, GraphApi, GraphHandle, NodeHandle, NodeParams};
use super::call::call;
use super::context::Context;
use super::event::Event;
use super::kernel;
use super::raw_stream::RawStream;
use super::vendor::Vendor;
use crate::backend::{Launch, NativeGraph};
use crate::error::Result;
use crate::log::log;
use crate::threads::sync::locked;

/// On a driver where updates accumulate memory, an executable is rebuilt after this many updates
/// per node. That is rare enough for rebuilding to cost little next to the updates.
const UPDATES_PER_NODE: usize = 64;
/// A small graph gets at least this many updates before it is rebuilt.
const MIN_UPDATES: usize = 1024;

/// Identifies a stream, and shows whether it has been dropped.
type StreamId = Weak<()>;

/// The executables that have been built for one sequence of launches.
#[derive(Default)]
struct Executables {
    /// One for each stream. Streams do not share an executable, because a driver might then
    /// serialise them. It also means that a single event shows when all of an executable's replays
    /// are done.
    in_use: Vec<(StreamId, Executable)>,
    /// Replaced executables. Each is destroyed once the event after its last replay is reached.
    retired: Vec<(StreamId, Event, Executable)>,
    /// Set if building an executable failed, so that later replays do not try again.
    build_failed: bool,
}

/// An instantiated graph of the driver.
struct Executable {
    /// Updates identify a node by its handle in `graph`, so `graph` must outlive `executable`.
    graph: GraphHandle,
    executable: ExecutableHandle,
    nodes: Vec<Node>,
    /// The number of node updates so far.
    updates: usize,
    api: &'static GraphApi,
    context: Arc<Context>,
}

/// A kernel node, with the grid and the arguments that it now has.
struct Node {
    handle: NodeHandle,
    launch: Launch,
    arguments: Vec<u64>,
}

/// Submits the launches as one graph. Returns false if they must be submitted one by one instead.
///
/// # Safety
/// As for [`DriverStream::replay`](crate::backend::DriverStream::replay).
pub unsafe fn replay(
    stream: &Arc<RawStream>,
    stream_identity: &Arc<()>,
    graph: &NativeGraph,
    launches: &[Launch],
    words: &[u64],
) -> Result<bool> {
    let context = &stream.context;
    // SAFETY: the caller guarantees live kernels.
    let fits_one_node = |launch| unsafe { kernel::is_one_driver_launch(launch) };
    // A single launch is faster without a graph.
    let suitable = (2..=context.driver.quirks.max_graph_nodes).contains(&launches.len())
        && launches.iter().all(fits_one_node);
    let Some(api) = context.driver.graphs.as_ref().filter(|_| suitable) else { return Ok(false) };
    let (current, mut graph) = (context.make_current()?, locked(graph));
    let built = graph.get_or_insert_with(|| Box::new(Executables::default()));
    let Some(built) = built.downcast_mut::<Executables>() else { return Ok(false) };
    let id = Arc::downgrade(stream_identity);
    // SAFETY: the caller guarantees checked arguments, and the same live kernels on every call.
    unsafe {
        let build = || Executable::build(context, api, launches, words);
        let Some(executable) = built.for_stream(stream, id, build)? else { return Ok(false) };
        executable.update(current.vendor, launches, words)?;
        call!(current.vendor, api.launch(executable.executable, stream.handle)).map(|()| true)
    }
}

impl Executables {
    /// Returns the stream's own executable, else that of a dropped stream, else a new one.
    fn for_stream(
        &mut self,
        stream: &Arc<RawStream>,
        id: StreamId,
        build: impl FnOnce() -> Result<Executable>,
    ) -> Result<Option<&mut Executable>> {
        // Destroy the retired executables whose replays are done. A dropped stream's work is always
        // done, and its events must not be queried, because the application may have destroyed an
        // adopted stream.
        self.retired.retain(|(user, end, _)| {
            user.strong_count() > 0 && !matches!(end.is_reached(), Ok(true))
        });
        let own = self.in_use.iter().position(|(user, _)| user.ptr_eq(&id));
        let spare = || self.in_use.iter().position(|(user, _)| user.strong_count() == 0);
        if let Some(index) = own.or_else(spare) {
            if !self.in_use[index].1.needs_rebuild() {
                let (user, executable) = &mut self.in_use[index];
                *user = id;
                return Ok(Some(executable));
            }
            let end = Event::recorded(stream, false)?;
            self.retired.push((id.clone(), end, self.in_use.swap_remove(index).1));
        }
        if self.build_failed {
            return Ok(None);
        }
        match build() {
            Ok(executable) => self.in_use.push((id, executable)),
            Err(error) => {
                log!(Warn, "{error}; replaying the graph launch by launch");
                self.build_failed = true;
                return Ok(None);
            }
        }
        Ok(self.in_use.last_mut().map(|(_, executable)| executable))
    }
}

/// Returns the words that hold the arguments of `launch`, and any global offset.
///
/// # Safety
/// The launch's kernel is alive.
unsafe fn arguments<'a>(launch: &Launch, words: &'a [u64]) -> &'a [u64] {
    // SAFETY: the caller guarantees that the kernel is alive.
    let block = usize::from(unsafe { launch.kernel.as_ref() }.words);
    &words[launch.first_word as usize..][..block + if launch.has_offset { 3 } else { 0 }]
}

/// Passes `callback` the vendor's description of a node that runs `launch`.
///
/// # Safety
/// The launch's kernel is alive, and belongs to this backend.
unsafe fn with_node_params(
    vendor: &dyn Vendor,
    launch: &Launch,
    words: &[u64],
    mut callback: impl FnMut(*const NodeParams) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller gives the same guarantee.
    unsafe {
        kernel::for_each_driver_launch(launch, words, None, |launch| {
            vendor.with_node_params(launch, &mut callback)
        })
    }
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
        let guard = context.enter()?;
        let vendor = guard.vendor;
        let mut built = Self {
            graph: GraphHandle::default(),
            executable: ExecutableHandle::default(),
            nodes: Vec::new(),
            updates: 0,
            api,
            context: context.clone(),
        };
        // SAFETY: each result is writable, and `after` points to `count` nodes of this graph.
        unsafe {
            call!(vendor, api.create(&mut built.graph, 0))?;
            for launch in launches {
                let (after, count) = match built.nodes.last() {
                    Some(previous) => (&raw const previous.handle, 1),
                    None => (ptr::null(), 0),
                };
                let mut handle = NodeHandle::default();
                with_node_params(vendor, launch, words, |params| {
                    call!(vendor, api.add_kernel(&mut handle, built.graph, after, count, params))
                })?;
                let arguments = arguments(launch, words).into();
                built.nodes.push(Node { handle, launch: *launch, arguments });
            }
            call!(vendor, api.instantiate(&mut built.executable, built.graph, 0))?;
        }
        Ok(built)
    }

    fn needs_rebuild(&self) -> bool {
        self.updates >= (UPDATES_PER_NODE * self.nodes.len()).max(MIN_UPDATES)
            && self.context.driver.quirks.graph_updates_accumulate
    }

    /// Updates the nodes whose grid or arguments have changed. An update affects only later
    /// replays, so earlier replays may still be in flight.
    ///
    /// # Safety
    /// As for [`build`](Self::build), with the context current and the same kernels in order.
    unsafe fn update(
        &mut self,
        vendor: &dyn Vendor,
        launches: &[Launch],
        words: &[u64],
    ) -> Result<()> {
        for (launch, node) in launches.iter().zip(&mut self.nodes) {
            // SAFETY: the caller guarantees a live kernel.
            let arguments = unsafe { arguments(launch, words) };
            let same_grid =
                (launch.groups, launch.local) == (node.launch.groups, node.launch.local);
            if same_grid && arguments == node.arguments {
                continue;
            }
            // SAFETY: the caller guarantees that the kernel is live, and is this node's.
            unsafe {
                with_node_params(vendor, launch, words, |params| {
                    call!(vendor, self.api.update_kernel(self.executable, node.handle, params))
                })
            }?;
            node.arguments.copy_from_slice(arguments);
            node.launch = *launch;
            self.updates += 1;
        }
        Ok(())
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let Ok(guard) = self.context.enter() else { return };
        // SAFETY: we created both, and the last replay has finished. A failed build leaves zeros.
        unsafe {
            if self.executable.0 != 0 {
                let _ = call!(guard.vendor, self.api.destroy_executable(self.executable));
            }
            if self.graph.0 != 0 {
                let _ = call!(guard.vendor, self.api.destroy(self.graph));
            }
        }
    }
}
