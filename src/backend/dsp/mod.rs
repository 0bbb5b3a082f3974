//! The `DSP` device: Qualcomm's Hexagon. Kernels are C functions in a shared object, which are
//! called through its one exported function, the dispatcher (`__tgrt_entry` in `hexagon/entry.c`).
//!
//! There are two transports: `fastrpc` for the hardware and `sim` for qemu. Both run the same
//! shared object and send it the same `call`, so the emulator tests the code that the hardware
//! runs.

mod call;
pub mod compiler;
mod device;
pub mod fastrpc;
pub mod hexagon;
mod kernel;
pub mod lowering;
mod memory;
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

fn list() -> Vec<String> {
    let devices = [(fastrpc::is_present(), "DSP"), (sim::is_present(), "DSP:SIM")];
    devices.into_iter().filter(|&(is_present, _)| is_present).map(|(_, name)| name.into()).collect()
}

fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let transport = match suffix {
        Some(suffix) if suffix.eq_ignore_ascii_case("SIM") => sim::open(),
        _ => super::only_device("DSP", suffix).and_then(|()| fastrpc::open()),
    }?;
    Ok(Box::new(device::Dsp::new(transport)?))
}
