//! The names of devices and of targets. Opening `DISK` does not yet touch the file that it names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Format, Scene, owned};
use crate::Target;
use crate::backend::registry::BACKENDS;
use crate::backend::registry::open as open_backend;
use crate::error::Result;

pub const FORMATS: &[Format] = &[
    Format::new("a device's name", device_seeds, read_device),
    Format::new("a target's name", target_seeds, read_target),
];

fn device_seeds(_: &Scene) -> Vec<Vec<u8>> {
    let mut seeds = owned(["AUTO", " cpu :0", "DSP:SIM", "DISK:a/b c:\u{e9}", "disk:shm:/name"]);
    let kinds = BACKENDS.iter().flat_map(|backend| backend.names);
    seeds.extend(owned(kinds.map(|kind| format!("{kind}:00"))));
    seeds
}

/// Whether it is a good name for something that would start a driver or a process.
fn needs_driver(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_uppercase();
    let (kind, suffix) = name.split_once(':').unwrap_or((&name, "0"));
    let kinds = BACKENDS.iter().filter(|backend| !["CPU", "DISK"].contains(&backend.names[0]));
    let mut kinds = kinds.flat_map(|backend| backend.names).chain(&["AUTO"]);
    kinds.any(|&known| known == kind.trim_ascii())
        && (suffix == "SIM" || suffix.parse::<usize>().is_ok())
}

fn read_device(_: &Scene, name: &[u8]) -> Result<()> {
    if !needs_driver(name) {
        let device = open_backend(OsStr::from_bytes(name))?.device;
        let (name, kind) = (&device.info().name, device.info().kind);
        assert!(["CPU", "DISK"].contains(&kind) && name.as_bytes().starts_with(kind.as_bytes()));
        assert_eq!(&open_backend(name).unwrap().device.info().name, name);
    }
    Ok(())
}

fn target_seeds(_: &Scene) -> Vec<Vec<u8>> {
    let processors = ["native", " X86_64-v2+avx2+fma", "arm64+dotprod", "hexagon", "hexagonv73"];
    owned(processors.into_iter().chain(["sm_90a", "sm_100f", "gfx90a:sramecc+:xnack-", "gfx1100"]))
}

fn read_target(_: &Scene, name: &[u8]) -> Result<()> {
    let name = String::from_utf8_lossy(name);
    // A binary's own target can be any text too.
    let _ = Target::native().check_runs(&name);
    let target: Target = name.parse()?;
    let printed = target.to_string();
    assert_eq!(printed.parse::<Target>().unwrap().to_string(), printed);
    target.check_runs(&printed).unwrap();
    Ok(())
}
