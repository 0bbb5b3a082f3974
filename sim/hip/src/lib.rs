//! A stand-in for `libamdhip64.so`: AMD's HIP runtime over the simulated machine.
//!
//! Each export has the name, the signature and the safety contract that `hip_runtime_api.h`
//! gives it.

#![allow(non_snake_case, non_camel_case_types, non_upper_case_globals)]

/// Picks this library's name for an export that both libraries have.
macro_rules! symbol {
    ($cuda:ident | $hip:ident) => {
        stringify!($hip)
    };
}

mod code_object;
mod device;
#[path = "../../exports/src/mod.rs"]
mod exports;
mod graph;
mod memory;
mod module;
mod stream;
mod twin;
mod types;
mod virtual_memory;

use std::cell::Cell;

use tgrt_sim_machine::status::{NOT_READY, Result, SUCCESS, Status};
use tgrt_sim_machine::{Vendor, calls, initialize};
use types::{hipDeviceptr_t as DeviceAddress, hipKernelNodeParams as NodeParams};

thread_local! {
    /// What `hipGetLastError` returns. As in ROCm 7, a later success does not clear it.
    static LAST_ERROR: Cell<Status> = const { Cell::new(SUCCESS) };
}

/// Runs the body of an export. Every export initialises the runtime.
fn call(name: &'static str, body: impl FnOnce() -> Result) -> Status {
    let status = calls::call(name, || {
        initialize(Vendor::Hip);
        body()
    });
    if !matches!(status, SUCCESS | NOT_READY) {
        LAST_ERROR.set(status);
    }
    status
}
