//! Finds and loads AMD's HIP runtime, and hands it to the shared GPU code.

use std::ffi::OsString;
use std::path::Path;

use super::api::{self, CONSTANTS, Hip};
use crate::backend::gpu::device::LazyDriver;
use crate::backend::gpu::driver::{Driver, open_library};
use crate::backend::gpu::vendor::{DriverQuirks, Vendor};
use crate::compile::Language;
use crate::error::{Result, bail};
use crate::os::{System, library};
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
fn candidates() -> Result<Vec<OsString>> {
    // Two runtimes in one process cannot share memory or streams, so prefer one that is loaded.
    // PyTorch bundles its own, under a name that the dynamic loader would not match with ours.
    let prefix = if System::HOST == System::Windows { "amdhip64" } else { "libamdhip64" };
    if let Some(chosen) = settings::HIP_LIB.get().or_else(|| library::loaded_with_prefix(prefix)) {
        return Ok(vec![chosen]);
    }
    let (names, installed): (&[_], Vec<_>) = match System::HOST {
        System::Linux => {
            let rocm = std::env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into());
            let names =
                &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"];
            (names, vec![Path::new(&rocm).join("lib/libamdhip64.so")])
        }
        // The display driver puts the runtime in System32, and the HIP SDK has a copy.
        System::Windows => {
            let names = &["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"];
            let sdk = std::env::var_os("HIP_PATH").map(|sdk| Path::new(&sdk).join("bin"));
            let sdk = sdk.filter(|folder| folder.is_absolute());
            (names, sdk.iter().flat_map(|folder| names.map(|name| folder.join(name))).collect())
        }
        System::MacOs => {
            bail!(Unavailable, "AMD has no HIP runtime for macOS; open CL for this machine's GPU")
        }
    };
    Ok(names.iter().map(OsString::from).chain(installed.into_iter().map(OsString::from)).collect())
}

fn load() -> Result<Driver> {
    let advice = match System::HOST {
        System::Windows => "install AMD's display driver or set TGRT_HIP_LIB",
        _ => "install ROCm's HIP runtime or set TGRT_HIP_LIB",
    };
    let library = open_library(&candidates()?, advice)?;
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
