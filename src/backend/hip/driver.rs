//! Finds and loads AMD's HIP runtime, and hands it to the shared GPU code.

use std::ffi::OsString;
use std::path::Path;

use super::api::{self, CONSTANTS, Hip};
use crate::backend::gpu::device::LazyDriver;
use crate::backend::gpu::driver::{Driver, open_library};
use crate::backend::gpu::vendor::{DriverQuirks, Vendor};
use crate::compile::Language;
use crate::error::Result;
use crate::os::library;
use crate::settings;

pub static DRIVER: LazyDriver = LazyDriver::new(load);

const QUIRKS: DriverQuirks = DriverQuirks {
    max_items_per_axis: u32::MAX as u64,
    // Instantiating a graph recurses once for each node of a chain, on the caller's stack.
    max_graph_nodes: 4096,
    graph_updates_accumulate: true,
    waiting_locks_event: true,
};

/// Returns the libraries to try, in order.
fn candidates() -> Vec<OsString> {
    // Two runtimes in one process cannot share memory or streams, so prefer one that is loaded.
    // PyTorch bundles its own, under a name that the dynamic loader would not match with ours.
    let chosen = settings::HIP_LIB.get().or_else(|| library::loaded_with_prefix("libamdhip64"));
    if let Some(chosen) = chosen {
        return vec![chosen];
    }
    let names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"];
    let rocm = std::env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into());
    let installed = Path::new(&rocm).join("lib/libamdhip64.so");
    names.into_iter().map(OsString::from).chain([installed.into()]).collect()
}

fn load() -> Result<Driver> {
    let library = open_library(&candidates(), "install ROCm's HIP runtime or set TGRT_HIP_LIB")?;
    // SAFETY: the library is the HIP runtime.
    let (hip, api, graphs) = unsafe {
        (Hip::find(&library)?, api::find_api(&library)?, api::find_graph_api(&library).ok())
    };
    Driver::start(Box::new(hip), api, graphs, CONSTANTS, QUIRKS)
}

impl Vendor for Hip {
    fn kind(&self) -> &'static str {
        "HIP"
    }

    fn languages(&self) -> &'static [Language] {
        &[Language::Hip, Language::OpenCl]
    }
}
