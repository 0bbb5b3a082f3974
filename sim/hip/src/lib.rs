//! A stand-in for `libamdhip64.so`: AMD's HIP runtime over the simulated machine.
//!
//! Each export has the name, the signature and the safety contract that `hip_runtime_api.h`
//! gives it.

#![allow(non_snake_case, non_camel_case_types, non_upper_case_globals)]

mod code_object;
mod device;
mod graph;
mod memory;
mod module;
mod stream;
mod twin;
mod types;

use tgrt_sim_machine::status::{Result, Status};
use tgrt_sim_machine::{Vendor, calls, initialize};

/// Runs the body of an export. Any of them initialises the runtime.
fn call(name: &'static str, body: impl FnOnce() -> Result) -> Status {
    calls::call(name, || {
        initialize(Vendor::Hip);
        body()
    })
}
