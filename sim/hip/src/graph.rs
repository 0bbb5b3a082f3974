//! HIP's functions for creating, updating and launching graphs.

use std::ffi::c_uint;

use tgrt_sim_machine::abi::{Out, check_flags};
use tgrt_sim_machine::launch::Request;
use tgrt_sim_machine::settings::SETTINGS;
use tgrt_sim_machine::status::{INVALID_VALUE, Result, SUCCESS};
use tgrt_sim_machine::{graph, refuse};

use crate::call;
use crate::types::*;

fn request(node: Option<&hipKernelNodeParams>) -> Result<Request> {
    let node = node.ok_or_else(|| refuse(INVALID_VALUE, "the node's parameters are null"))?;
    Ok(Request {
        function: node.func,
        grid: node.gridDim,
        block: node.blockDim,
        shared: node.sharedMemBytes,
        params: node.kernelParams,
        extra: node.extra,
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphCreate(graph: Out<hipGraph_t>, flags: c_uint) -> hipError_t {
    call("hipGraphCreate", || {
        check_flags(flags, 0)?;
        graph.put(graph::create()?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphDestroy(graph: hipGraph_t) -> hipError_t {
    call("hipGraphDestroy", || graph::destroy(graph))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphAddKernelNode(
    node: Out<hipGraphNode_t>,
    graph: hipGraph_t,
    after: *const hipGraphNode_t,
    count: usize,
    params: *const hipKernelNodeParams,
) -> hipError_t {
    call("hipGraphAddKernelNode", || {
        // SAFETY: the caller gives `count` nodes, and parameters that match the kernel.
        let added = unsafe { graph::add_kernel(graph, after, count, &request(params.as_ref())?) };
        node.put(added?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphInstantiateWithFlags(
    executable: Out<hipGraphExec_t>,
    graph: hipGraph_t,
    flags: u64,
) -> hipError_t {
    call("hipGraphInstantiateWithFlags", || {
        check_flags(flags, 0)?;
        executable.put(graph::instantiate(graph)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphExecKernelNodeSetParams(
    executable: hipGraphExec_t,
    node: hipGraphNode_t,
    params: *const hipKernelNodeParams,
) -> hipError_t {
    call("hipGraphExecKernelNodeSetParams", || {
        // SAFETY: the caller gives parameters that match the kernel.
        unsafe { graph::update_kernel(executable, node, &request(params.as_ref())?) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphLaunch(executable: hipGraphExec_t, stream: hipStream_t) -> hipError_t {
    if SETTINGS.null_driver {
        return SUCCESS;
    }
    call("hipGraphLaunch", || graph::launch(executable, stream))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphExecDestroy(executable: hipGraphExec_t) -> hipError_t {
    call("hipGraphExecDestroy", || graph::destroy_executable(executable))
}
