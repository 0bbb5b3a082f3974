//! The names of devices and of targets. Opening `DISK` does not create or open its file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use tgrt::{Target, fuzzing};

use crate::format::{Context, Format, Outcome, owned};

pub const FORMATS: &[Format] = &[
    Format::new("a device's name", device_seeds, read_device),
    Format::new("a target's name", target_seeds, read_target),
];

fn device_seeds(_: &Context) -> Vec<Vec<u8>> {
    let mut seeds = owned(["AUTO", " cpu :0", "DSP:SIM", "DISK:a/b c:\u{e9}", "disk:shm:/name"]);
    seeds.extend(owned(fuzzing::device_kinds().map(|kind| format!("{kind}:00"))));
    seeds
}

/// Whether `name` is the valid name of a device that would start a driver or a process.
fn needs_driver(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_uppercase();
    let (kind, suffix) = name.split_once(':').unwrap_or((&name, "0"));
    let kinds = fuzzing::device_kinds().filter(|kind| !["CPU", "DISK"].contains(kind));
    kinds.chain(["AUTO"]).any(|known| known == kind.trim_ascii())
        && (suffix == "SIM" || suffix.parse::<usize>().is_ok())
}

fn read_device(_: &Context, name: &[u8]) -> Outcome {
    if !needs_driver(name) {
        let (name, kind) = fuzzing::identify_device(OsStr::from_bytes(name))?;
        assert!(["CPU", "DISK"].contains(&kind) && name.as_bytes().starts_with(kind.as_bytes()));
        assert_eq!(fuzzing::identify_device(&name).unwrap().0, name);
    }
    Ok(())
}

fn target_seeds(_: &Context) -> Vec<Vec<u8>> {
    let processors = ["native", " X86_64-v2+avx2+fma", "arm64+dotprod", "hexagon", "hexagonv73"];
    owned(processors.into_iter().chain(["sm_90a", "sm_100f", "gfx90a:sramecc+:xnack-", "gfx1100"]))
}

fn read_target(_: &Context, name: &[u8]) -> Outcome {
    let name = String::from_utf8_lossy(name);
    // A stored binary's target is untrusted text too.
    let _ = fuzzing::check_runs(&Target::native(), &name);
    let target: Target = name.parse()?;
    let printed = target.to_string();
    assert_eq!(printed.parse::<Target>().unwrap().to_string(), printed);
    fuzzing::check_runs(&target, &printed).unwrap();
    Ok(())
}
