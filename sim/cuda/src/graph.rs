//! CUDA's functions for creating, updating and launching graphs.

use std::ffi::c_uint;

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::calls::call;
use tgrt_sim_machine::launch::Request;
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::status::{INVALID_VALUE, Result, SUCCESS};
use tgrt_sim_machine::{graph, refuse};

use crate::types::*;

fn request(node: Option<&CUDA_KERNEL_NODE_PARAMS_v1>) -> Result<Request> {
    let node = node.ok_or_else(|| refuse(INVALID_VALUE, "the node's parameters are null"))?;
    Ok(Request {
        function: node.func,
        grid: [node.gridDimX, node.gridDimY, node.gridDimZ],
        block: [node.blockDimX, node.blockDimY, node.blockDimZ],
        shared: node.sharedMemBytes,
        params: node.kernelParams,
        extra: node.extra,
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphCreate(graph: Out<CUgraph>, flags: c_uint) -> CUresult {
    call("cuGraphCreate", || {
        check_flags(flags, 0)?;
        graph.put(graph::create()?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphDestroy(graph: CUgraph) -> CUresult {
    call("cuGraphDestroy", || graph::destroy(graph))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddKernelNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    params: *const CUDA_KERNEL_NODE_PARAMS_v1,
) -> CUresult {
    call("cuGraphAddKernelNode", || {
        // SAFETY: the caller gives `count` nodes, and parameters that match the kernel.
        let added = unsafe { graph::add_kernel(graph, after, count, &request(params.as_ref())?) };
        node.put(added?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphInstantiateWithFlags(
    executable: Out<CUgraphExec>,
    graph: CUgraph,
    flags: u64,
) -> CUresult {
    call("cuGraphInstantiateWithFlags", || {
        check_flags(flags, 0)?;
        executable.put(graph::instantiate(graph)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphExecKernelNodeSetParams(
    executable: CUgraphExec,
    node: CUgraphNode,
    params: *const CUDA_KERNEL_NODE_PARAMS_v1,
) -> CUresult {
    call("cuGraphExecKernelNodeSetParams", || {
        // SAFETY: the caller gives parameters that match the kernel.
        unsafe { graph::update_kernel(executable, node, &request(params.as_ref())?) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream) -> CUresult {
    if SETTINGS.null_driver {
        return SUCCESS;
    }
    call("cuGraphLaunch", || graph::launch(executable, stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphExecDestroy(executable: CUgraphExec) -> CUresult {
    call("cuGraphExecDestroy", || graph::destroy_executable(executable))
}
