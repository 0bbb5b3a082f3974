//! Creating, updating and launching graphs.

use std::ffi::c_uint;

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::graph;
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::vendor_types::*;

use crate::NodeParams;
use crate::graph::request;

exports! {
    fn cuGraphCreate | hipGraphCreate(graph: Out<GraphHandle>, flags: c_uint) {
        check_flags(flags, 0)?;
        graph.put(graph::create()?)
    }

    fn cuGraphDestroy | hipGraphDestroy(graph: GraphHandle) {
        graph::destroy(graph)
    }

    fn cuGraphAddKernelNode | hipGraphAddKernelNode(
        node: Out<NodeHandle>,
        graph: GraphHandle,
        after: *const NodeHandle,
        count: usize,
        params: *const NodeParams,
    ) {
        // SAFETY: the caller gives `count` nodes, and parameters that match the kernel.
        let added = unsafe { graph::add_kernel(graph, after, count, &request(params.as_ref())?) };
        node.put(added?)
    }

    fn cuGraphInstantiateWithFlags | hipGraphInstantiateWithFlags(
        executable: Out<ExecutableHandle>,
        graph: GraphHandle,
        flags: u64,
    ) {
        check_flags(flags, 0)?;
        executable.put(graph::instantiate(graph)?)
    }

    fn cuGraphExecKernelNodeSetParams | hipGraphExecKernelNodeSetParams(
        executable: ExecutableHandle,
        node: NodeHandle,
        params: *const NodeParams,
    ) {
        // SAFETY: the caller gives parameters that match the kernel.
        unsafe { graph::update_kernel(executable, node, &request(params.as_ref())?) }
    }

    #[succeeds_if(SETTINGS.null_driver)]
    fn cuGraphLaunch | hipGraphLaunch(executable: ExecutableHandle, stream: StreamHandle) {
        graph::launch(executable, stream)
    }

    fn cuGraphExecDestroy | hipGraphExecDestroy(executable: ExecutableHandle) {
        graph::destroy_executable(executable)
    }
}
