//! Changing settings while the process runs, and applying the environment's settings on first use.

use std::ffi::OsStr;
use std::sync::Mutex;

use super::{file_reader, trace};
use crate::error::{Result, bail};
use crate::os::fork::ProcessLocal;
use crate::settings::{self, Setting};
use crate::threads::sync::locked;
use crate::{compile, log, threads::workers};

/// Checks a setting's new value and puts it into effect.
type Apply = fn() -> Result<()>;

static SETTINGS: &[(&Setting, Apply)] = &[
    (&settings::CACHE_DIR, || Ok(())),
    (&settings::CACHE_LIMIT, || settings::CACHE_LIMIT.bytes().map(drop)),
    (&settings::CC, || Ok(())),
    (&settings::CL_EXCLUDE, || Ok(())),
    (&settings::CL_LIB, || Ok(())),
    (&settings::CL_PLATFORM, || Ok(())),
    (&settings::COMPILE_TIMEOUT, || compile::time_limit().map(drop)),
    (&settings::CUDA_LIB, || Ok(())),
    (&settings::DEVICE, || Ok(())),
    (&settings::DIRECT_READS, || file_reader::direct_reads_allowed().map(drop)),
    (&settings::DSP_PATH, || Ok(())),
    (&settings::HELPER_IDLE, compile::helpers::reload),
    (&settings::HIP_LIB, || Ok(())),
    (&settings::HIPRTC_LIB, || Ok(())),
    (&settings::LLVM_LIB, || Ok(())),
    (&settings::LOG, log::reload),
    (&settings::NVRTC_LIB, || Ok(())),
    (&settings::POOL_LIMIT, || settings::POOL_LIMIT.bytes().map(drop)),
    (&settings::QEMU_HEXAGON, || Ok(())),
    (&settings::THREADS, || workers::get().reload()),
    (&settings::TRACE, trace::reload),
];

/// Whether [`start`] has succeeded. The lock also serialises changes to settings.
static STARTED: ProcessLocal<Mutex<bool>> = ProcessLocal::new(Mutex::default);

/// Changes a setting for the whole process. `name` is the setting's environment variable, such as
/// `TGRT_THREADS`. The environment itself is not changed. An empty value selects the default, and
/// `None` removes the override, so that the environment variable applies again.
pub fn configure(name: &str, value: Option<&OsStr>) -> Result<()> {
    let Some((setting, apply)) = SETTINGS.iter().find(|(setting, _)| setting.name == name) else {
        let names: Vec<_> = SETTINGS.iter().map(|(setting, _)| setting.name).collect();
        bail!(
            InvalidArgument,
            "there is no setting {name:?}; the settings are {}",
            names.join(", ")
        );
    };
    let _guard = locked(STARTED.get());
    setting.change(value, *apply)
}

/// Applies, once, the settings that are not read again at each use.
pub(super) fn start() -> Result<()> {
    let mut started = locked(STARTED.get());
    if !*started {
        workers::get().reload()?;
        trace::start()?;
        *started = true;
    }
    Ok(())
}
