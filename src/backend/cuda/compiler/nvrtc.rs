//! Compiles with NVRTC.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Code;
use crate::backend::gpu::compiler::rtc::{Quirks, Rtc};
use crate::error::{Error, Result};
use crate::os::System;

pub static NVRTC: Rtc =
    Rtc::new("nvrtc", Quirks { always_reads_date: true, has_own_folders: false });

pub fn compile(
    library: &Path,
    source: &[u8],
    args: &[OsString],
    toolkit: &[PathBuf],
) -> Result<Code> {
    let folders = toolkit.iter().map(|folder| ["-I".as_ref(), folder.as_os_str()]);
    let all: Vec<_> = args.iter().cloned().chain(folders.map(OsString::from_iter)).collect();
    let made = NVRTC.compile(library, source, &[], &all, ["PTX", "CUBIN"]);
    let hint = if toolkit.is_empty() {
        "CUDA's own headers were not found; pip install nvidia-cuda-runtime, or set CUDA_HOME"
    } else if System::HOST == System::Windows && !all.iter().all(|arg| arg.is_ascii()) {
        "on Windows, NVRTC opens a path that is not ASCII only if the drive gives it an ASCII short name"
    } else {
        ""
    };
    let [ptx, cubin] =
        made.map_err(|error| match error.to_string().contains("open source file") {
            true if !hint.is_empty() => Error::new(error.kind(), format_args!("{error}\n{hint}")),
            _ => error,
        })?;
    Ok(Code { ptx, cubin })
}
