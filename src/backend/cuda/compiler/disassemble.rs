//! Lists a binary's PTX and machine code.

use std::ffi::OsString;

use super::toolkit;
use crate::compile::toolchain;
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::process;

/// Returns the PTX, followed by the machine code if `nvdisasm` is installed.
pub fn listing(ptx: Option<&[u8]>, cubin: Option<&[u8]>) -> Result<String> {
    let ptx = ptx.map(String::from_utf8_lossy);
    match (ptx, cubin.map(sass)) {
        (Some(ptx), Some(Ok(sass))) => Ok(format!("{ptx}\n{sass}")),
        (Some(ptx), Some(Err(error))) => {
            log!(Info, "listing only the PTX: {error}");
            Ok(ptx.into())
        }
        (None, Some(sass)) => sass,
        (ptx, None) => Ok(ptx.unwrap_or_default().into()),
    }
}

/// Disassembles a cubin to SASS, NVIDIA's machine code.
fn sass(cubin: &[u8]) -> Result<String> {
    let Some(tool) = toolkit::program("nvdisasm") else {
        bail!(
            Unavailable,
            "nvdisasm was not found on PATH or in a CUDA toolkit; install the toolkit, or pip install nvidia-cuda-nvdisasm"
        );
    };
    let args = ["--print-code", process::INPUT_PATH].map(OsString::from);
    let finished = toolchain::run(&tool, &args, &[cubin])?;
    if finished.exit.failed() || finished.output.is_empty() {
        return Err(toolchain::failure(&tool, &finished));
    }
    Ok(String::from_utf8_lossy(&finished.output).into())
}
