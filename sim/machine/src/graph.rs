//! Graphs of kernel nodes. Each launch runs the nodes in a random order that their edges allow.

use std::sync::Arc;

use crate::abi::Handle;
use crate::launch::{Launch, Request};
use crate::random::Random;
use crate::scheduler::{self, JobEnd, Work};
use crate::settings::SETTINGS;
use crate::state::{Vendor, lock};
use crate::status::{INVALID_VALUE, OUT_OF_MEMORY, Result};
use crate::{refuse, report, require};

/// The device memory that each update holds on HIP until the executable is destroyed. The real
/// amount is smaller.
const BYTES_PER_UPDATE: usize = 16 << 10;

/// The most nodes in a HIP graph. HIP recurses along the edges, and more could overflow a thread's
/// stack.
const MAX_HIP_NODES: usize = 4096;

#[derive(Clone)]
struct Node {
    handle: Handle,
    launch: Arc<Launch>,
    dependencies: usize,
    dependents: Vec<usize>,
}

/// Nodes in the order in which they were added, which is also the order of their handles.
#[derive(Clone, Default)]
pub(crate) struct Graph(Vec<Node>);

/// An instantiated graph. `source` is the graph that it was copied from.
pub(crate) struct Executable {
    source: Handle,
    graph: Graph,
    last_launch: Option<JobEnd>,
    /// The device memory that updates have taken.
    update_bytes: usize,
}

impl Graph {
    fn index(&self, node: Handle) -> Result<usize> {
        let found = self.0.binary_search_by_key(&node, |node| node.handle);
        found.map_err(|_| refuse(INVALID_VALUE, format_args!("{node} is not a node of the graph")))
    }

    /// Returns the launches in a random topological order.
    fn shuffled(&self, mut random: Random) -> Vec<Arc<Launch>> {
        let mut unmet_dependencies: Vec<_> = self.0.iter().map(|node| node.dependencies).collect();
        let mut ready: Vec<_> =
            (0..unmet_dependencies.len()).filter(|&index| unmet_dependencies[index] == 0).collect();
        let mut order = Vec::new();
        while !ready.is_empty() {
            let node = &self.0[ready.swap_remove(random.below(ready.len()))];
            order.push(node.launch.clone());
            for &dependent in &node.dependents {
                unmet_dependencies[dependent] -= 1;
                if unmet_dependencies[dependent] == 0 {
                    ready.push(dependent);
                }
            }
        }
        order
    }
}

/// Makes an empty graph.
pub fn create() -> Result<Handle> {
    let mut machine = lock()?;
    let handle = machine.new_handle();
    machine.graphs.live.insert(handle, Graph::default());
    Ok(handle)
}

/// Destroys a graph and its nodes. Its executables still launch, but can no longer be updated.
pub fn destroy(graph: Handle) -> Result {
    lock()?.graphs.remove(graph)
}

/// Adds a node, copying its arguments.
///
/// # Safety
/// `after` must hold `count` handles, and the request's arguments must be as the vendor specifies.
pub unsafe fn add_kernel(
    graph: Handle,
    after: *const Handle,
    count: usize,
    request: &Request,
) -> Result<Handle> {
    require!(count == 0 || !after.is_null(), INVALID_VALUE, "the dependencies are null");
    let mut machine = lock()?;
    // SAFETY: guaranteed by the caller.
    let launch = unsafe { machine.prepare(request) }?;
    let handle = machine.new_handle();
    let graph = machine.graphs.get(graph)?;
    // SAFETY: guaranteed by the caller.
    let after = (0..count).map(|at| graph.index(unsafe { *after.add(at) }));
    let after = after.collect::<Result<std::collections::BTreeSet<_>>>()?;
    require!(after.len() == count, INVALID_VALUE, "a dependency is listed twice");
    let index = graph.0.len();
    after.into_iter().for_each(|earlier| graph.0[earlier].dependents.push(index));
    graph.0.push(Node { handle, launch, dependencies: count, dependents: Vec::new() });
    Ok(handle)
}

/// Makes an executable copy of a graph.
pub fn instantiate(source: Handle) -> Result<Handle> {
    let mut machine = lock()?;
    machine.current()?;
    let (graph, handle) = (machine.graphs.get(source)?.clone(), machine.new_handle());
    let fits = machine.vendor == Vendor::Cuda || graph.0.len() <= MAX_HIP_NODES;
    require!(fits, INVALID_VALUE, "over {MAX_HIP_NODES} nodes may overflow the stack");
    machine
        .executables
        .live
        .insert(handle, Executable { source, graph, last_launch: None, update_bytes: 0 });
    Ok(handle)
}

/// Replaces a node's kernel and arguments, for later launches only.
///
/// # Safety
/// The request's arguments must be as the vendor specifies.
pub unsafe fn update_kernel(executable: Handle, node: Handle, request: &Request) -> Result {
    let mut machine = lock()?;
    // SAFETY: guaranteed by the caller.
    let launch = unsafe { machine.prepare(request) }?;
    let source = machine.executables.get(executable)?.source;
    let alive = machine.graphs.live.contains_key(&source);
    require!(alive, INVALID_VALUE, "the node was destroyed along with its graph");
    let cost = if machine.vendor == Vendor::Hip { BYTES_PER_UPDATE } else { 0 };
    let Executable { graph, update_bytes, .. } = machine.executables.get(executable)?;
    *update_bytes += cost;
    if *update_bytes > SETTINGS.memory {
        return Err(OUT_OF_MEMORY);
    }
    let index = graph.index(node)?;
    let same = graph.0[index].launch.module.context == launch.module.context;
    require!(same, INVALID_VALUE, "a node's context cannot change");
    graph.0[index].launch = launch;
    Ok(())
}

/// Queues a run after the stream's work. CUDA also orders it after the executable's previous run.
pub fn launch(handle: Handle, stream: Handle) -> Result {
    let mut machine = lock()?;
    let (stream, context) = machine.find_stream(stream)?;
    machine.require_current(context)?;
    let random = Random(machine.random.next());
    let executable = machine.executables.get(handle)?;
    let (launches, previous) = (executable.graph.shuffled(random), executable.last_launch);
    launches.iter().try_for_each(|launch| machine.check_runnable(launch, context))?;
    let previous = previous.filter(|_| machine.vendor == Vendor::Cuda);
    let point = machine.submit(stream, Work::Kernels(launches), previous);
    machine.executables.get(handle)?.last_launch = Some(point);
    scheduler::throttle(machine, point);
    Ok(())
}

/// Destroys an executable graph at once. Its queued runs still happen.
pub fn destroy_executable(executable: Handle) -> Result {
    let mut machine = lock()?;
    let last_launch = machine.executables.get(executable)?.last_launch;
    let is_running = last_launch.is_some_and(|point| !machine.scheduler.reached(point));
    if machine.vendor == Vendor::Hip && is_running {
        report::violation(
            "a run is still queued, and HIP may free its arguments while it uses them",
        );
    }
    machine.executables.remove(executable)
}
