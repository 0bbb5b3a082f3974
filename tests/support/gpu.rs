//! Running a test program over a stand-in GPU driver, with the vendor's real compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{applies, have_feature, run, run_for_both, skip};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Cuda,
    Hip,
}

impl Vendor {
    /// The name of the vendor's first device.
    pub fn device(self) -> &'static str {
        self.pick("CUDA", "HIP")
    }

    /// The setting that holds the path of the vendor's driver.
    pub fn setting(self) -> &'static str {
        self.pick("TGRT_CUDA_LIB", "TGRT_HIP_LIB")
    }

    pub fn pick<T>(self, cuda: T, hip: T) -> T {
        if self == Self::Cuda { cuda } else { hip }
    }
}

/// Returns the path that `make env` exports as `name`. Calls [`skip`] if it is not installed.
pub fn installed(name: &str) -> Option<PathBuf> {
    if !applies("the stand-in drivers") {
        return None;
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/env.sh");
    let mut shell = Command::new("bash");
    shell.args(["-c", r#"eval "$("$0")" && printf %s "${!1}""#]).arg(script).arg(name);
    let path = run(shell.env_remove(name));
    if path.is_empty() {
        skip(&format!("the file for {name} is not installed; run `make setup`"));
    }
    (!path.is_empty()).then(|| path.into())
}

/// Makes `command` use the vendor's stand-in driver and real compiler. Calls [`skip`] if one is
/// missing.
pub fn use_stand_in(command: &mut Command, vendor: Vendor) -> bool {
    // The HIP stand-in needs NVRTC too, to compile the copy of each kernel that it runs.
    let needed = [vendor.setting(), "TGRT_NVRTC_LIB", "TGRT_CUDA_INCLUDE"];
    let mut needed = needed.into_iter().chain(vendor.pick(None, Some("TGRT_HIPRTC_LIB")));
    have_feature(vendor.pick("cuda", "hip"))
        && needed.all(|name| installed(name).map(|path| command.env(name, path)).is_some())
}

/// Like [`run`], but also fails if a stand-in driver reports a contract violation or a leak.
pub fn run_strictly(command: &mut Command) -> String {
    let [stdout, stderr] = run_for_both(command);
    let complained = ["stand-in: violation:", "stand-in: leak:"].map(|line| stderr.contains(line));
    assert!(complained == [false; 2], "{command:?}\n{stdout}\n{stderr}");
    stdout
}
