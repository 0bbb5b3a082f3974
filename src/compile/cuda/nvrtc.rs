//! Compiles with NVRTC, in this process.

use std::ffi::{OsString, c_int};
use std::path::{Path, PathBuf};

use super::Code;
use crate::compile::cache::Made;
use crate::compile::vendor::headers;
use crate::compile::vendor::rtc::{self, Rtc};
use crate::compile::vendor::search::Compiler;
use crate::error::{Error, Result};
use crate::os::library::Library;

type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> u32;
type GetNumbers = unsafe extern "C" fn(*mut u32) -> u32;

/// Asks a library which architectures it knows, and for its major version.
pub fn describe(rtc: Rtc) -> Result<(Compiler, u32)> {
    let (major, _) = version(&rtc)?;
    load_builtins(&rtc)?;
    let mut count = 0;
    // SAFETY: this is the documented type, and it writes one number.
    let status = unsafe { rtc.function::<GetNumbers>("GetNumSupportedArchs")?(&mut count) };
    rtc.check("GetNumSupportedArchs", status)?;
    let mut architectures = vec![0; count as usize];
    // SAFETY: this is the documented type, and it writes `count` numbers.
    let status =
        unsafe { rtc.function::<GetNumbers>("GetSupportedArchs")?(architectures.as_mut_ptr()) };
    rtc.check("GetSupportedArchs", status)?;
    Ok((Compiler { path: rtc.path, is_program: false, architectures }, major as u32))
}

fn version(rtc: &Rtc) -> Result<(c_int, c_int)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: this is the documented type, and it writes two numbers.
    let status = unsafe { rtc.function::<GetVersion>("Version")?(&mut major, &mut minor) };
    rtc.check("Version", status).map(|()| (major, minor))
}

/// NVRTC asks the loader for this library by name, and some builds do not tell it to look beside
/// them. One that is loaded already is found wherever it lies.
fn load_builtins(rtc: &Rtc) -> Result<()> {
    let (major, minor) = version(rtc)?;
    let beside = rtc.folder().join(format!("libnvrtc-builtins.so.{major}.{minor}"));
    if beside.exists() { Library::open(beside.as_os_str()).map(drop) } else { Ok(()) }
}

pub fn compile(
    library: &Path,
    source: &[u8],
    args: &[OsString],
    toolkit: &[PathBuf],
) -> Result<Made<Code>> {
    let folders = toolkit.iter().map(|folder| ["-I".as_ref(), folder.as_os_str()]);
    let mut all: Vec<_> = args.iter().cloned().chain(folders.map(OsString::from_iter)).collect();
    let made = rtc::apart(|| {
        let rtc = Rtc::open(library.as_os_str(), "nvrtc")?;
        load_builtins(&rtc)?;
        // Its own cache would add nothing to ours, and loads and starts the driver.
        if version(&rtc)? >= (12, 9) {
            all.push("--no-cache".into());
        }
        rtc.compile(source, &[], &all, ["PTX", "CUBIN"])
    });
    let [ptx, cubin] = made.map_err(|error| match toolkit.is_empty() {
        true if error.to_string().contains("open source file") => Error::new(
            error.kind(),
            format_args!(
                "{error}\nCUDA's own headers were not found; pip install nvidia-cuda-runtime, or set CUDA_HOME"
            ),
        ),
        _ => error,
    })?;
    Ok((Code { ptx, cubin }, headers::dependencies(source, args, toolkit)))
}
