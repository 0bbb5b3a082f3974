//! `tgrt devices`: lists the devices that open, and the reason why each other device does not.

use std::ffi::OsStr;
use std::io::Write;

use serde_json::{Value, json};
use tgrt::{Device, DeviceInfo};

use crate::compile::language_name;
use crate::{Result, units};

/// The first device of each backend that runs kernels. If the device is absent, the error
/// from opening it tells the user what to install.
const EXPECTED: [&str; 7] = ["CPU", "LLVM", "CUDA", "HIP", "CL", "DSP", "DSP:SIM"];

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON, for other programs.
    #[arg(long)]
    json: bool,
}

/// A device's name, and why it does not open.
type Missing = (String, tgrt::Error);

pub fn run(options: Options, out: &mut impl Write) -> Result {
    let listed = Device::list();
    let unlisted = EXPECTED.map(String::from).into_iter().filter(|name| !listed.contains(name));
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for name in listed.iter().cloned().chain(unlisted) {
        match Device::open(&name).and_then(|device| device.info()) {
            Ok(info) => found.push(info),
            // The CPU always exists, so the cause is a bad setting that affects every device.
            Err(error) if name == "CPU" => return Err(error.into()),
            Err(error) => missing.push((name, error)),
        }
    }
    if options.json {
        let devices: Vec<_> = found.iter().map(as_json).collect();
        let missing = missing.iter().map(|one| json!({"name": one.0, "reason": reason(one)}));
        let report = json!({"devices": devices, "missing": missing.collect::<Vec<_>>()});
        return Ok(writeln!(out, "{report:#}")?);
    }
    found.iter().try_for_each(|info| writeln!(out, "{}", summary(info)))?;
    if !missing.is_empty() {
        writeln!(out, "\nNot available:")?;
    }
    Ok(missing.iter().try_for_each(|one| writeln!(out, "{:<7} {}", one.0, reason(one)))?)
}

/// Opens `name` or the default device, runs `work` on it, and then waits until the device is idle.
/// Closing a device does not wait, and even a failed command holds its objects briefly. Without the
/// wait, the process could exit before those objects are freed.
pub fn with<T>(name: Option<&OsStr>, work: impl FnOnce(&Device) -> Result<T>) -> Result<T> {
    let device = name.map_or_else(Device::open_default, Device::open)?;
    let outcome = work(&device);
    let finished = device.sync(None);
    outcome.and_then(|value| Ok(finished.map(|()| value)?))
}

/// Describes a device in one line.
pub fn summary(info: &DeviceInfo) -> String {
    format!(
        "{:<7} {}: {} compute unit{}, {}{}",
        info.name.to_string_lossy(),
        info.description,
        info.compute_units,
        if info.compute_units == 1 { "" } else { "s" },
        units::size(info.memory_size),
        if info.simulated { ", simulated" } else { "" }
    )
}

fn reason((name, error): &Missing) -> String {
    let message = error.to_string();
    message.strip_prefix(&format!("cannot open {name}: ")).unwrap_or(&message).into()
}

fn as_json(info: &DeviceInfo) -> Value {
    let languages = info.languages.iter().filter_map(|&language| language_name(language));
    json!({
        "name": info.name.to_string_lossy(),
        "kind": info.kind,
        "description": info.description,
        "architecture": info.architecture,
        "languages": languages.collect::<Vec<_>>(),
        "compute_units": info.compute_units,
        "memory_size": info.memory_size,
        "max_buffer_size": info.max_buffer_size,
        "gpu": info.gpu,
        "host_visible": info.host_visible,
        "simulated": info.simulated,
    })
}
