//! The list of backends, and the lookups that search it.

use std::ffi::OsStr;

use super::{Backend, Capabilities, Device};
use crate::error::{Result, bail, error};
use crate::os;

/// Every kind of device in this build, in the order in which devices are listed.
pub static BACKENDS: &[&Backend] = &[
    &super::cpu::BACKEND,
    #[cfg(feature = "llvm")]
    &super::llvm::BACKEND,
    #[cfg(feature = "cuda")]
    &super::cuda::BACKEND,
    #[cfg(feature = "hip")]
    &super::hip::BACKEND,
    #[cfg(feature = "opencl")]
    &super::opencl::BACKEND,
    #[cfg(feature = "dsp")]
    &super::dsp::BACKEND,
    #[cfg(feature = "disk")]
    &super::disk::BACKEND,
    #[cfg(test)]
    &super::noop::BACKEND,
];

/// An open device, with the capabilities of its kind.
pub struct Opened {
    pub device: Box<dyn Device>,
    pub capabilities: &'static Capabilities,
}

/// Opens a device by its name: `KIND`, `KIND:suffix` or `AUTO`.
pub fn open(name: &OsStr) -> Result<Opened> {
    let mut parts = name.as_encoded_bytes().splitn(2, |&byte| byte == b':');
    let kind = parts.next().unwrap_or_default().trim_ascii();
    let suffix = parts.next().map(os::text::from_bytes);
    if kind.eq_ignore_ascii_case(b"AUTO") && suffix.is_none() {
        return open_best();
    }
    let Some(backend) = find(kind) else {
        let kinds = BACKENDS.iter().map(|backend| backend.names[0]).collect::<Vec<_>>().join(", ");
        bail!(InvalidArgument, "{name:?} is not a device name; the kinds are AUTO, {kinds}")
    };
    let device = (backend.open)(suffix)
        .map_err(|error| error.context(format_args!("cannot open {}", name.display())))?;
    Ok(Opened { device, capabilities: &backend.capabilities })
}

/// Opens a device of `kind` on a context and a device handle that the application created.
///
/// # Safety
/// The handles are live objects of that kind's driver.
pub unsafe fn adopt(kind: &str, context: u64, device: u64) -> Result<Opened> {
    let found = find(kind.as_bytes()).and_then(|backend| Some((backend, backend.adopt?)));
    let (backend, adopt) = found.ok_or_else(|| {
        error!(Unsupported, "{kind:?} is not a kind of device that has contexts to adopt, as CL is")
    })?;
    // SAFETY: the caller makes the same promise.
    let device = unsafe { adopt(context, device) }?;
    Ok(Opened { device, capabilities: &backend.capabilities })
}

/// The names of the devices on this machine.
pub fn list() -> Vec<String> {
    BACKENDS.iter().flat_map(|backend| (backend.list)()).collect()
}

fn find(kind: &[u8]) -> Option<&'static Backend> {
    let matches = |name: &&str| name.as_bytes().eq_ignore_ascii_case(kind);
    BACKENDS.iter().copied().find(|backend| backend.names.iter().any(matches))
}

/// Opens the first GPU that is not simulated, or else the CPU.
fn open_best() -> Result<Opened> {
    let mut devices = list().into_iter().flat_map(|name| open(name.as_ref()));
    devices
        .find(|opened| opened.device.info().gpu && !opened.device.info().simulated)
        .map_or_else(|| open("CPU".as_ref()), Ok)
}
