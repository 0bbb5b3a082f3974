//! Running a test program over a stand-in GPU driver, with the vendor's real compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{is_cross, report, run, run_for_both, skip};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Cuda,
    Hip,
}

impl Vendor {
    /// The name of its first device.
    pub fn device(self) -> &'static str {
        self.pick("CUDA", "HIP")
    }

    /// The setting that names its driver.
    pub fn setting(self) -> &'static str {
        self.pick("TGRT_CUDA_LIB", "TGRT_HIP_LIB")
    }

    pub fn pick<T>(self, cuda: T, hip: T) -> T {
        if self == Self::Cuda { cuda } else { hip }
    }
}

/// The path that `make env` exports as `name`. If `make setup` has not put it there, that is a skip.
pub fn installed(name: &str) -> Option<PathBuf> {
    if is_cross() {
        report("does not apply: the GPU drivers are for the host's architecture");
        return None;
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/env.sh");
    let mut shell = Command::new("bash");
    shell.args(["-c", r#"eval "$("$0")" && printf %s "${!1}""#]).arg(script).arg(name);
    let path = run(shell.env_remove(name));
    if path.is_empty() {
        skip(&format!("there is nothing for {name} to name; run `make setup`"));
    }
    (!path.is_empty()).then(|| path.into())
}

/// Gives `command` the vendor's stand-in and compiler. If one is missing, that is a skip.
pub fn use_stand_in(command: &mut Command, vendor: Vendor) -> bool {
    // NVRTC also compiles the twins of HIP's kernels.
    let needed = [vendor.setting(), "TGRT_NVRTC_LIB", "TGRT_CUDA_INCLUDE"];
    let mut needed = needed.into_iter().chain(vendor.pick(None, Some("TGRT_HIPRTC_LIB")));
    needed.all(|name| installed(name).map(|path| command.env(name, path)).is_some())
}

/// As [`run`], but it is also a failure if a stand-in saw a broken contract or a leak.
pub fn run_strictly(command: &mut Command) -> String {
    let [stdout, stderr] = run_for_both(command);
    let complained = ["stand-in: violation:", "stand-in: leak:"].map(|line| stderr.contains(line));
    assert!(complained == [false; 2], "{command:?}\n{stdout}\n{stderr}");
    stdout
}
