//! The versions of Hexagon that code can be compiled for.

use crate::compile::Target;
use crate::compile::target::Family;

/// A model number is the version as ELF headers record it: `0x65` for v65.
pub static FAMILY: Family = Family {
    pointer_size: 4,
    // clang vectorises for HVX only when told to.
    c_flags: &["-mhvx", "-mhvx-length=128b", "-fvectorize"],
    ..Family::new("hexagon-unknown-elf", |version| format!("hexagonv{version:x}"))
};

const VERSIONS: [u8; 7] = [0x65, 0x66, 0x67, 0x68, 0x69, 0x71, 0x73];

pub fn version(version: u8) -> Target {
    Target::accelerator(&FAMILY, version.into())
}

/// The oldest version, whose code runs on all the others.
pub fn baseline() -> Target {
    version(VERSIONS[0])
}

/// Parses `hexagonvNN`, or plain `hexagon` for the baseline.
pub fn parse(name: &str) -> Option<Target> {
    VERSIONS.into_iter().map(version).find(|target| name == "hexagon" || name == target.to_string())
}
