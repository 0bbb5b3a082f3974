//! Finds the devices of every platform, and puts them in an order that does not depend on the
//! order in which the ICD loader happens to list drivers.

use opencl3::device::*;
use opencl3::platform::platform::{
    CL_PLATFORM_NAME, CL_PLATFORM_VERSION, get_platform_data, get_platform_ids,
};
use opencl3::types::cl_device_id;

use super::driver;
use super::status::{OrFail, optional};
use crate::error::{Result, bail};
use crate::settings::{self, Setting};

#[derive(Clone, Copy)]
pub struct DeviceId(pub cl_device_id);

// SAFETY: any thread may use a `cl_device_id`.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

/// If the driver does not support a query, these methods return an empty value or zero.
impl DeviceId {
    pub fn bytes(self, what: u32) -> Result<Vec<u8>> {
        let answer = get_device_data(self.0, what).or_fail("clGetDeviceInfo");
        optional(answer).map(Option::unwrap_or_default)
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
        Ok(driver::text(&optional(answer)?.unwrap_or_default()))
    }

    pub fn name(self) -> Result<String> {
        self.text(CL_DEVICE_NAME)
    }

    pub fn platform_name(self) -> Result<String> {
        self.platform_text(CL_PLATFORM_NAME)
    }

    /// Oclgrind is a simulator, but reports that it is a GPU.
    pub fn is_oclgrind(self) -> Result<bool> {
        Ok(self.platform_name()? == "Oclgrind")
    }

    pub fn is_gpu(self) -> Result<bool> {
        Ok(self.number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0)
    }

    /// Whether the device is older than OpenCL 1.2. The ICD loader would crash on the functions
    /// that its driver lacks.
    pub fn is_too_old(self) -> Result<bool> {
        let version = self.text(CL_DEVICE_VERSION)?;
        Ok(matches!(version.split(' ').nth(1), Some("1.0" | "1.1")))
    }

    /// Names the device and its driver. A binary loads only on a device with the same identity.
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

/// Returns the devices that the settings allow, or an error if there are none. GPUs come first,
/// then other hardware, then simulators. Ties go by platform name, then by the platform's own
/// order.
pub fn all() -> Result<Vec<DeviceId>> {
    // Some drivers' initialisation, which runs on their first call, is not thread-safe.
    static DISCOVERY_LOCK: std::sync::Mutex<()> = std::sync::Mutex::new(());
    driver::load()?;
    let _lock = crate::threads::sync::locked(&DISCOVERY_LOCK);
    let (platforms, excluded) = (patterns(&settings::CL_PLATFORM), patterns(&settings::CL_EXCLUDE));
    let matches = |patterns: &[String], name: &str| {
        patterns.iter().any(|pattern| name.to_lowercase().contains(pattern))
    };
    let (mut allowed, mut rejected) = (Vec::new(), Vec::new());
    for device in available()? {
        let (name, platform) = (device.name()?, device.platform_name()?);
        if (platforms.is_empty() || matches(&platforms, &platform)) && !matches(&excluded, &name) {
            allowed.push(((device.is_oclgrind()?, !device.is_gpu()?, platform), device));
        } else {
            rejected.push(format!("{name:?} of {platform:?}"));
        }
    }
    if allowed.is_empty() {
        bail!(
            Unavailable,
            "TGRT_CL_PLATFORM and TGRT_CL_EXCLUDE leave none of the devices: {}",
            rejected.join(", ")
        );
    }
    allowed.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(allowed.into_iter().map(|(_, device)| device).collect())
}

/// Returns every usable device, or an error if there are none. A platform that fails is skipped.
fn available() -> Result<Vec<DeviceId>> {
    // OpenCL reports an empty list of platforms or devices as an error.
    let platforms = optional(get_platform_ids().or_fail("clGetPlatformIDs"))?;
    let (mut devices, mut failure) = (Vec::new(), None);
    for platform in platforms.unwrap_or_default() {
        let listed = get_device_ids(platform, CL_DEVICE_TYPE_ALL).or_fail("clGetDeviceIDs");
        match optional(listed) {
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
