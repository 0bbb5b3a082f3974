//! A vendor's driver library, loaded and initialised, and the state that all its devices share.

use std::collections::HashMap;
use std::ffi::{OsString, c_int};
use std::sync::Mutex;

use super::api::{Api, Constants, GraphApi};
use super::call::call;
use super::pin_registry::PinRegistry;
use super::vendor::{DriverQuirks, Vendor};
use crate::backend::exit;
use crate::error::{Result, bail, error};
use crate::os::fork;
use crate::os::library::Library;

/// An initialised driver. It is never unloaded.
pub struct Driver {
    pub(super) vendor: Box<dyn Vendor>,
    pub(super) api: Api,
    pub(super) graphs: Option<GraphApi>,
    pub(super) constants: Constants,
    pub(super) quirks: DriverQuirks,
    pub(super) device_count: usize,
    pub(super) pins: PinRegistry,
    /// Caches, for a pair of devices, whether the first can use the second's memory.
    pub(super) peer_access: Mutex<HashMap<(c_int, c_int), bool>>,
    /// The value of [`fork::generation`] when the driver was initialised.
    pub(super) fork_generation: u32,
}

impl Driver {
    /// Initialises the driver. Fails if it finds no GPU.
    pub fn start(
        vendor: Box<dyn Vendor>,
        api: Api,
        graphs: Option<GraphApi>,
        constants: Constants,
        quirks: DriverQuirks,
    ) -> Result<Self> {
        let mut count = 0;
        // SAFETY: `count` is writable.
        let init_result = unsafe {
            call!(&*vendor, api.init(0))
                .and_then(|()| call!(&*vendor, api.device_count(&mut count)))
        };
        let no_devices = || (count <= 0).then(|| error!(Unavailable, "it reports 0 devices"));
        if let Some(cause) = init_result.err().or_else(no_devices) {
            bail!(
                Unavailable,
                "the driver finds no usable GPU: {cause}; check that one is installed, and that this process may use it"
            );
        }
        exit::watch();
        Ok(Self {
            vendor,
            api,
            graphs,
            constants,
            quirks,
            device_count: count as usize,
            pins: PinRegistry::default(),
            peer_access: Mutex::default(),
            fork_generation: fork::generation(),
        })
    }
}

/// Opens the first of `names` that loads. If none does, the error ends with `advice`.
pub fn open_library(names: &[OsString], advice: &str) -> Result<Library> {
    let mut causes = Vec::new();
    for name in names {
        match Library::open(name) {
            Ok(library) => return Ok(library),
            Err(cause) => causes.push(cause.to_string()),
        }
    }
    Err(error!(Unavailable, "{}; {advice}", summarize(&causes)))
}

/// Joins the dynamic loader's messages, each `file: reason`. Consecutive messages with the same
/// reason become `file, file: reason`.
fn summarize(causes: &[String]) -> String {
    let reason = |cause: &'_ String| cause.split_once(": ").map(|(_, reason)| reason.to_owned());
    let runs = causes.chunk_by(|a, b| reason(a).is_some() && reason(a) == reason(b));
    let merge = |run: &[String]| {
        let (earlier, last) = run.split_at(run.len() - 1);
        let files = earlier.iter().filter_map(|cause| cause.split(": ").next());
        files.chain([&*last[0]]).collect::<Vec<_>>().join(", ")
    };
    runs.map(merge).collect::<Vec<_>>().join("; ")
}
