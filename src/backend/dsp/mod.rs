//! The `DSP` device: Qualcomm's Hexagon. Kernels are C functions in a shared object, which are
//! called through its one exported function, the dispatcher (`__tgrt_entry` in `hexagon/entry.c`).
//!
//! There are two transports: `fastrpc` for the hardware and `sim` for qemu. Both run the same
//! shared object and send it the same `call`, so the emulator tests the code that the hardware
//! runs. Both need Linux; other systems have only the compiler.

#![cfg_attr(not(dsp_devices), allow(dead_code, unused_imports))]

mod call;
pub mod compiler;
mod device;
#[cfg(dsp_devices)]
pub mod fastrpc;
pub mod hexagon;
mod kernel;
pub mod lowering;
mod memory;
#[cfg(dsp_devices)]
pub mod sim;
mod stream;
mod transport;

use std::ffi::OsStr;

use super::{Backend, Capabilities, Device};
use crate::error::Result;

pub static BACKEND: Backend = Backend {
    names: &["DSP"],
    compiler: Some(&compiler::HexagonCompiler),
    capabilities: Capabilities::BASIC,
    list,
    open,
    adopt: None,
};

#[cfg(dsp_devices)]
fn list() -> Vec<String> {
    let devices = [(fastrpc::is_present(), "DSP"), (sim::is_present(), "DSP:SIM")];
    devices.into_iter().filter(|&(is_present, _)| is_present).map(|(_, name)| name.into()).collect()
}

#[cfg(dsp_devices)]
fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let transport = match suffix {
        Some(suffix) if suffix.eq_ignore_ascii_case("SIM") => sim::open(),
        _ => super::only_device("DSP", suffix).and_then(|()| fastrpc::open()),
    }?;
    Ok(Box::new(device::Dsp::new(transport)?))
}

#[cfg(not(dsp_devices))]
fn list() -> Vec<String> {
    Vec::new()
}

#[cfg(not(dsp_devices))]
fn open(_suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    crate::error::bail!(
        Unavailable,
        "the Hexagon driver and its emulator exist only for Linux; this system can compile for the DSP, but not run its code"
    )
}
