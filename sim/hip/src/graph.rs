//! Reads a graph node's parameters, which each vendor lays out in its own way.

use tgrt_sim_machine::launch::Request;
use tgrt_sim_machine::refuse;
use tgrt_sim_machine::status::{INVALID_VALUE, Result};

use crate::types::*;

pub fn request(node: Option<&hipKernelNodeParams>) -> Result<Request> {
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
