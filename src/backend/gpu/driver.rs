//! Loading a vendor's library, and opening its devices.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString, c_int};
use std::sync::Mutex;

use once_cell::race::OnceBox;

use super::api::{Api, GraphApi, call};
use super::context::Context;
use super::vendor::Vendor;
use super::{Gpu, registry};
use crate::backend::{Device, device_number, exit, numbered};
use crate::error::{Result, bail, error};
use crate::os::fork;
use crate::os::library::Library;

/// A vendor's library, loaded and started.
pub struct Driver {
    pub(super) vendor: Box<dyn Vendor>,
    pub(super) api: Api,
    pub(super) graphs: Option<GraphApi>,
    pub(super) devices: usize,
    pub(super) pinned: registry::Registry,
    /// For each pair of devices that has been asked about: whether the first reaches the second.
    pub(super) peers: Mutex<HashMap<(c_int, c_int), bool>>,
    generation: u32,
}

/// Loads a vendor's library for good.
type Find = fn() -> Result<(Library, Box<dyn Vendor>)>;

/// A driver that is loaded on first use. A failure is not remembered.
pub struct LazyDriver {
    loaded: OnceBox<Driver>,
    /// [`CUDA`](super::api::CUDA) or [`HIP`](super::api::HIP).
    column: usize,
    find: Find,
}

impl LazyDriver {
    pub const fn new(column: usize, find: Find) -> Self {
        Self { loaded: OnceBox::new(), column, find }
    }

    fn get(&'static self) -> Result<&'static Driver> {
        exit::check()?;
        let driver = self.loaded.get_or_try_init(|| self.start().map(Box::new))?;
        if driver.generation != fork::generation() {
            bail!(
                Unavailable,
                "the driver was in use before this process was forked, and does not survive that"
            );
        }
        Ok(driver)
    }

    fn start(&self) -> Result<Driver> {
        let ((library, vendor), mut count) = ((self.find)()?, 0);
        // SAFETY: it is this vendor's library, which stays loaded, and `count` is writable.
        let (api, graphs, started) = unsafe {
            let api = Api::find(&library, self.column)?;
            let started = call!(&*vendor, api.init, 0)
                .and_then(|()| call!(&*vendor, api.device_count, &mut count));
            (api, GraphApi::find(&library, self.column).ok(), started)
        };
        if let Some(cause) =
            started.err().or_else(|| (count <= 0).then(|| error!(Unavailable, "it counts none")))
        {
            bail!(
                Unavailable,
                "the driver finds no usable GPU: {cause}; check that one is installed, and that this process may use it"
            );
        }
        exit::watch();
        let (pinned, peers) = Default::default();
        Ok(Driver {
            vendor,
            api,
            graphs,
            devices: count as usize,
            pinned,
            peers,
            generation: fork::generation(),
        })
    }

    pub fn list(&'static self) -> Vec<String> {
        let names = |driver: &Driver| {
            (0..driver.devices)
                .map(|number| numbered(driver.vendor.habits().kind, number))
                .collect()
        };
        self.get().map(names).unwrap_or_default()
    }

    pub fn open(&'static self, suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
        let (number, driver) = (device_number(suffix)?, self.get()?);
        if number >= driver.devices {
            bail!(Unavailable, "there are only {} such devices, numbered from 0", driver.devices);
        }
        Ok(Box::new(Gpu::new(Context::open(driver, number)?)))
    }
}

/// Opens the first of `names` that exists. `advice` says how to get one.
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

/// Joins the loader's messages, each `file: reason`, giving a reason once for a run of files.
fn summarize(causes: &[String]) -> String {
    let reason = |cause: &'_ String| cause.split_once(": ").map(|(_, reason)| reason.to_owned());
    let alike = causes.chunk_by(|a, b| reason(a).is_some() && reason(a) == reason(b));
    let merge = |run: &[String]| {
        let (earlier, last) = run.split_at(run.len() - 1);
        let files = earlier.iter().filter_map(|cause| cause.split(": ").next());
        files.chain([&*last[0]]).collect::<Vec<_>>().join(", ")
    };
    alike.map(merge).collect::<Vec<_>>().join("; ")
}
