//! Running a test program over the stand-in for Qualcomm's FastRPC driver.

use std::path::PathBuf;
use std::process::Command;

use super::gpu::installed;
use super::have_hexagon;

/// Gives `command` the stand-in, and returns its shell's folder. If either is missing, that is a skip.
pub fn use_fastrpc(command: &mut Command) -> Option<PathBuf> {
    let stand_in = installed("TGRT_FASTRPC_STAND_IN").filter(|_| have_hexagon())?;
    let folder = installed("TGRT_FASTRPC_SHELL")?.parent()?.to_owned();
    command.env("LD_PRELOAD", stand_in).env("TGRT_DSP_PATH", &folder);
    Some(folder)
}
