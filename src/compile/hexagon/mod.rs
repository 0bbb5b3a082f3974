//! Compiles C for Qualcomm's Hexagon DSP.

use super::target::Arch;
use super::toolchain;
use crate::error::Result;

/// The one function that a shared object exports.
pub const ENTRY: &str = "entry";

/// A static Linux executable for qemu, from freestanding C that defines `_start`.
pub fn program(source: &str) -> Result<Vec<u8>> {
    let args = "--target=hexagon -mcpu=hexagonv65 -O2 -nostdlib -ffreestanding -fuse-ld=lld -static -x c - -o -";
    let args: Vec<_> = args.split(' ').map(Into::into).collect();
    let clang = toolchain::find(Arch::HOST)?.path;
    let finished = toolchain::run(&clang, &args, &[source.as_bytes()])?;
    if finished.exit.failed() {
        Err(toolchain::failure(&clang, &finished))
    } else {
        Ok(finished.output)
    }
}
