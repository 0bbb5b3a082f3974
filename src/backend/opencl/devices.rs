//! Finds the devices of every platform, and puts them in an order that does not depend on the
//! order in which the ICD loader happens to list drivers.

use opencl3::device::*;
use opencl3::platform::platform::{
    CL_PLATFORM_NAME, CL_PLATFORM_VERSION, get_platform_data, get_platform_ids,
};
use opencl3::types::cl_device_id;

use super::driver::{self, Checked};
use crate::error::{Result, bail};
use crate::settings::{self, Setting};

#[derive(Clone, Copy)]
pub struct DeviceId(pub cl_device_id);

// SAFETY: it is only a name for the device, which any thread may use.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

/// A query that the driver does not know gives nothing, or zero.
impl DeviceId {
    pub fn bytes(self, what: u32) -> Result<Vec<u8>> {
        let answer = get_device_data(self.0, what).or_fail("clGetDeviceInfo");
        driver::optional(answer).map(Option::unwrap_or_default)
    }

    pub fn number(self, what: u32) -> Result<u64> {
        self.bytes(what).map(|bytes| driver::number(&bytes))
    }

    pub fn text(self, what: u32) -> Result<String> {
        self.bytes(what).map(|bytes| driver::text(&bytes))
    }

    fn platform_text(self, what: u32) -> Result<String> {
        let answer = driver::handle(self.number(CL_DEVICE_PLATFORM)?, "platform")
            .and_then(|platform| get_platform_data(platform, what).or_fail("clGetPlatformInfo"));
        Ok(driver::text(&driver::optional(answer)?.unwrap_or_default()))
    }

    pub fn name(self) -> Result<String> {
        self.text(CL_DEVICE_NAME)
    }

    pub fn platform_name(self) -> Result<String> {
        self.platform_text(CL_PLATFORM_NAME)
    }

    /// It is a simulator that calls itself a GPU.
    pub fn is_oclgrind(self) -> Result<bool> {
        Ok(self.platform_name()? == "Oclgrind")
    }

    pub fn is_gpu(self) -> Result<bool> {
        Ok(self.number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0)
    }

    /// Whether it is older than OpenCL 1.2. The loader would jump to functions that it lacks.
    pub fn is_too_old(self) -> Result<bool> {
        let version = self.text(CL_DEVICE_VERSION)?;
        Ok(matches!(version.split(' ').nth(1), Some("1.0" | "1.1")))
    }

    /// What must be the same for a binary to be of use.
    pub fn identity(self) -> Result<String> {
        let (name, driver) = (self.name()?, self.text(CL_DRIVER_VERSION)?);
        Ok(format!("opencl {name}, driver {driver}, {}", self.platform_text(CL_PLATFORM_VERSION)?))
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
    let _alone = crate::threads::sync::locked(&FIRST_CALLS);
    let (platforms, excluded) = (patterns(&settings::CL_PLATFORM), patterns(&settings::CL_EXCLUDE));
    let matches = |patterns: &[String], name: &str| {
        patterns.iter().any(|pattern| name.to_lowercase().contains(pattern))
    };
    let (mut allowed, mut others) = (Vec::new(), Vec::new());
    for device in available()? {
        let (name, platform) = (device.name()?, device.platform_name()?);
        if (platforms.is_empty() || matches(&platforms, &platform)) && !matches(&excluded, &name) {
            allowed.push(((device.is_oclgrind()?, !device.is_gpu()?, platform), device));
        } else {
            others.push(format!("{name:?} of {platform:?}"));
        }
    }
    if allowed.is_empty() {
        bail!(
            Unavailable,
            "TGRT_CL_PLATFORM and TGRT_CL_EXCLUDE leave none of the devices: {}",
            others.join(", ")
        );
    }
    allowed.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(allowed.into_iter().map(|(_, device)| device).collect())
}

/// At least one device. A platform that fails does not hide the others.
fn available() -> Result<Vec<DeviceId>> {
    // A loader with no platform, and a platform with no device, say so with an error.
    let platforms = driver::optional(get_platform_ids().or_fail("clGetPlatformIDs"))?;
    let (mut devices, mut failure) = (Vec::new(), None);
    for platform in platforms.unwrap_or_default() {
        let listed = get_device_ids(platform, CL_DEVICE_TYPE_ALL).or_fail("clGetDeviceIDs");
        match driver::optional(listed) {
            Ok(listed) => devices.extend(listed.unwrap_or_default().into_iter().map(DeviceId)),
            Err(error) => failure = Some(error),
        }
    }
    devices.retain(|device| {
        !device.bytes(CL_DEVICE_AVAILABLE).is_ok_and(|available| available == [0; 4])
            && !device.is_too_old().unwrap_or(false)
    });
    match failure {
        _ if !devices.is_empty() => Ok(devices),
        Some(error) => Err(error),
        None => bail!(
            Unavailable,
            "the ICD loader found no OpenCL platform with a device of version 1.2 or newer; install your GPU's OpenCL driver, or pocl-opencl-icd for the CPU"
        ),
    }
}
