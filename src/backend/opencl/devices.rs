//! Finds the devices of every platform, and puts them in an order that does not depend on the
//! order in which the ICD loader happens to list drivers.

use opencl3::device::*;
use opencl3::platform::platform::{
    CL_PLATFORM_NAME, CL_PLATFORM_VERSION, get_platform_data, get_platform_ids,
};
use opencl3::types::cl_device_id;

use super::driver;
use crate::error::{Result, bail};
use crate::settings::{self, Setting};

#[derive(Clone, Copy)]
pub struct DeviceId(pub cl_device_id);

// SAFETY: it is only a name for the device, which any thread may use.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

impl DeviceId {
    pub fn bytes(self, what: u32) -> Option<Vec<u8>> {
        get_device_data(self.0, what).ok()
    }

    pub fn number(self, what: u32) -> Option<u64> {
        self.bytes(what).map(|bytes| driver::number(&bytes))
    }

    pub fn text(self, what: u32) -> String {
        driver::text(&self.bytes(what).unwrap_or_default())
    }

    fn platform_text(self, what: u32) -> String {
        let platform = self
            .number(CL_DEVICE_PLATFORM)
            .and_then(|platform| driver::handle(platform, "platform").ok());
        driver::text(
            &platform
                .and_then(|platform| get_platform_data(platform, what).ok())
                .unwrap_or_default(),
        )
    }

    pub fn name(self) -> String {
        self.text(CL_DEVICE_NAME)
    }

    pub fn platform_name(self) -> String {
        self.platform_text(CL_PLATFORM_NAME)
    }

    /// It is a simulator that calls itself a GPU.
    pub fn is_oclgrind(self) -> bool {
        self.platform_name() == "Oclgrind"
    }

    pub fn is_gpu(self) -> bool {
        self.number(CL_DEVICE_TYPE).is_some_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0)
    }

    /// What must be the same for a binary to be of use.
    pub fn identity(self) -> String {
        let (name, driver, platform) =
            (self.name(), self.text(CL_DRIVER_VERSION), self.platform_text(CL_PLATFORM_VERSION));
        format!("opencl {name}, driver {driver}, {platform}")
    }
}

/// The comma-separated parts of a setting, in lower case.
fn patterns(setting: &Setting) -> Vec<String> {
    let value = setting.get().unwrap_or_default().to_string_lossy().to_lowercase();
    value.split(',').map(str::trim).filter(|part| !part.is_empty()).map(String::from).collect()
}

/// The devices that the settings allow, of which there is at least one: real GPUs, then the rest,
/// then simulators; within each by platform name, then as the platform lists them.
pub fn all() -> Result<Vec<DeviceId>> {
    // Some drivers are not ready for two threads to be their first caller.
    static FIRST_CALLS: std::sync::Mutex<()> = std::sync::Mutex::new(());
    driver::load()?;
    let _alone = crate::sync::locked(&FIRST_CALLS);
    // A platform with no device says so with an error.
    let of_platform = |platform| get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let mut devices: Vec<_> = get_platform_ids()
        .unwrap_or_default()
        .into_iter()
        .flat_map(of_platform)
        .map(DeviceId)
        .collect();
    devices.retain(|device| device.number(CL_DEVICE_AVAILABLE) != Some(0));
    if devices.is_empty() {
        bail!(
            Unavailable,
            "the ICD loader found no OpenCL platform with a device; install your GPU's OpenCL driver, or pocl-opencl-icd for the CPU"
        );
    }
    let found: Vec<_> = devices
        .iter()
        .map(|device| format!("{:?} of {:?}", device.name(), device.platform_name()))
        .collect();
    let (platforms, excluded) = (patterns(&settings::CL_PLATFORM), patterns(&settings::CL_EXCLUDE));
    let matches = |patterns: &[String], name: String| {
        patterns.iter().any(|pattern| name.to_lowercase().contains(pattern))
    };
    devices.retain(|device| {
        (platforms.is_empty() || matches(&platforms, device.platform_name()))
            && !matches(&excluded, device.name())
    });
    if devices.is_empty() {
        bail!(
            Unavailable,
            "TGRT_CL_PLATFORM and TGRT_CL_EXCLUDE leave none of the devices: {}",
            found.join(", ")
        );
    }
    devices.sort_by_cached_key(|device| {
        (device.is_oclgrind(), !device.is_gpu(), device.platform_name())
    });
    Ok(devices)
}
