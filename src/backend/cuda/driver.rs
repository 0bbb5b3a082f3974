//! Loads NVIDIA's driver, and hands it to the shared GPU code.

use super::api::{self, CONSTANTS, Cuda};
use crate::backend::gpu::device::LazyDriver;
use crate::backend::gpu::driver::{Driver, open_library};
use crate::backend::gpu::vendor::{DriverQuirks, Vendor};
use crate::compile::Language;
use crate::error::{Result, bail};
use crate::os::System;
use crate::settings;

pub static DRIVER: LazyDriver = LazyDriver::new(load);

const QUIRKS: DriverQuirks = DriverQuirks {
    max_items_per_axis: u64::MAX,
    max_graph_nodes: usize::MAX,
    graph_updates_accumulate: false,
    waiting_locks_event: false,
};

fn load() -> Result<Driver> {
    let usual = if System::HOST == System::Windows { "nvcuda.dll" } else { "libcuda.so.1" };
    let name = match settings::CUDA_LIB.get() {
        None if System::HOST == System::MacOs => {
            bail!(Unavailable, "NVIDIA has no driver for macOS; open CL for this machine's GPU")
        }
        chosen => chosen.unwrap_or_else(|| usual.into()),
    };
    let library = open_library(&[name], "install the NVIDIA driver or set TGRT_CUDA_LIB")?;
    // SAFETY: the library is the CUDA driver.
    let (cuda, api, graphs) = unsafe {
        (api::find_cuda(&library)?, api::find_api(&library)?, api::find_graph_api(&library).ok())
    };
    Driver::start(Box::new(cuda), api, graphs, CONSTANTS, QUIRKS)
}

impl Vendor for Cuda {
    fn kind(&self) -> &'static str {
        "CUDA"
    }

    fn languages(&self) -> &'static [Language] {
        &[Language::Cuda, Language::Ptx, Language::OpenCl]
    }
}
