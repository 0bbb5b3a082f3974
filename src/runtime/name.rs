//! Turns a device's name into an open backend device.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::backend::{self, BACKENDS};
use crate::error::{Result, bail, error};

pub fn open(name: &OsStr) -> Result<Box<dyn backend::Device>> {
    let mut parts = name.as_bytes().splitn(2, |&byte| byte == b':');
    let kind = parts.next().unwrap_or_default().trim_ascii();
    let suffix = parts.next().map(OsStr::from_bytes);
    let is = |known: &&str| known.as_bytes().eq_ignore_ascii_case(kind);
    if is(&"AUTO") && suffix.is_none() {
        return best();
    }
    match BACKENDS.iter().find(|backend| backend.names.iter().any(is)) {
        Some(backend) => (backend.open)(suffix)
            .map_err(|error| error.context(format_args!("cannot open {}", name.display()))),
        None => {
            let kinds =
                BACKENDS.iter().map(|backend| backend.names[0]).collect::<Vec<_>>().join(", ");
            bail!(InvalidArgument, "{name:?} is not a device name; the kinds are AUTO, {kinds}")
        }
    }
}

/// How to open a device of `kind` on the host's own handles.
pub fn adopter(kind: &str) -> Result<backend::Adopt> {
    let named = BACKENDS
        .iter()
        .find(|backend| backend.names.iter().any(|name| name.eq_ignore_ascii_case(kind)));
    named.and_then(|backend| backend.adopt).ok_or_else(|| {
        error!(Unsupported, "{kind:?} is not a kind of device that has contexts to adopt, as CL is")
    })
}

/// The names of the devices that exist here.
pub fn list() -> Vec<String> {
    BACKENDS.iter().flat_map(|backend| (backend.list)()).collect()
}

/// The first real GPU, else the CPU.
fn best() -> Result<Box<dyn backend::Device>> {
    let mut devices = list().into_iter().flat_map(|name| open(name.as_ref()));
    devices
        .find(|device| device.info().gpu && !device.info().simulated)
        .map_or_else(|| open("CPU".as_ref()), Ok)
}
