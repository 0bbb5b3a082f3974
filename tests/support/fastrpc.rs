//! Running a test program over the stand-in for Qualcomm's FastRPC driver.

use std::path::PathBuf;
use std::process::Command;

use super::gpu::installed;
use super::have_hexagon;

/// Makes `command` use the stand-in, and returns the folder of the DSP's shell. Calls `skip` if
/// either is missing.
pub fn use_fastrpc(command: &mut Command) -> Option<PathBuf> {
    let stand_in = installed("TGRT_FASTRPC_STAND_IN").filter(|_| have_hexagon())?;
    let folder = installed("TGRT_FASTRPC_SHELL")?.parent()?.to_owned();
    command.env("LD_PRELOAD", stand_in).env("TGRT_DSP_PATH", &folder);
    Some(folder)
}
