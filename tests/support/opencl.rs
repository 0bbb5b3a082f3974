//! Choosing which OpenCL drivers a test program sees.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{applies, fresh_folder, have_feature, skip};

/// One of the OpenCL implementations that run without a GPU.
#[derive(Clone, Copy, Debug)]
pub enum Driver {
    Pocl,
    Oclgrind,
}

impl Driver {
    /// Returns the contents of the driver's `.icd` file, if the driver is installed.
    fn library(self) -> Option<String> {
        const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
        match self {
            Self::Pocl => fs::read_to_string("/etc/OpenCL/vendors/pocl.icd").ok(),

            Self::Oclgrind => Path::new(OCLGRIND).exists().then(|| format!("{OCLGRIND}\n")),
        }
    }
}

/// Makes `command` see only these drivers, in this order. Calls [`skip`] if one is missing.
pub fn use_drivers(command: &mut Command, drivers: &[Driver]) -> bool {
    if !applies("the OpenCL drivers") || !have_feature("opencl") {
        return false;
    }
    let test = std::thread::current().name().unwrap_or("test").replace("::", "-");
    let folder = fresh_folder(&format!("icd-{test}"));
    for (index, driver) in drivers.iter().enumerate() {
        let Some(library) = driver.library() else {
            skip(&format!("{driver:?} is not installed"));
            return false;
        };
        fs::write(folder.join(format!("{index}.icd")), library).unwrap();
    }
    command.env("OCL_ICD_VENDORS", &folder);
    // Keep the drivers' own caches out of the user's home folder.
    command.env("XDG_CACHE_HOME", folder.join("cache"));
    true
}
