//! Reads a graph node's parameters, which each vendor lays out in its own way.

use tgrt_sim_machine::launch::Request;
use tgrt_sim_machine::refuse;
use tgrt_sim_machine::status::{INVALID_VALUE, Result};

use crate::types::*;

pub fn request(node: Option<&CUDA_KERNEL_NODE_PARAMS_v1>) -> Result<Request> {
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
