//! Disassembles a driver's binary. Its format is up to the driver, and only two formats are known.

use crate::compile::{disassemble, elf};
use crate::error::{Result, error};

/// Disassembles a driver's binary if it is PTX or an AMDGPU object.
pub fn to_assembly(code: &[u8], target: &str) -> Result<String> {
    if elf::machine(code) == Some(object::elf::EM_AMDGPU) {
        return disassemble::object(code, "amdgcn", &[]);
    }
    let text = str::from_utf8(code).ok().map(|text| text.trim_end_matches('\0'));
    let has =
        |text: &str, directive| text.lines().any(|line| line.trim_start().starts_with(directive));
    let ptx = text.filter(|text| has(text, ".version") && has(text, ".target"));
    ptx.map(String::from).ok_or_else(|| {
        error!(
            Unsupported,
            "the binary for {target} is in its driver's own format, not PTX or an AMDGPU object"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    // The tests for other systems have zig, which has no disassembler.
    #[cfg(target_os = "linux")]
    #[test]
    fn an_amdgpu_object_from_a_driver_is_disassembled() {
        use std::ffi::OsString;

        use crate::compile::toolchain;

        let Some(clang) = toolchain::versions_of("clang").unwrap().into_iter().next() else {
            return assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs clang");
        };
        let args = "--target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -x cl -c - -o -";
        let args: Vec<_> = args.split(' ').map(OsString::from).collect();
        let object = toolchain::run(&clang, &args, &[b"kernel void k(global int *p) { *p = 1; }"]);
        assert!(to_assembly(&object.unwrap().output, "opencl").unwrap().contains("s_endpgm"));
    }

    #[test]
    fn a_drivers_binary_is_shown_only_if_its_format_is_known() {
        let ptx = "// made by a driver\n.version 8.0\n.target sm_80\n";
        assert_eq!(to_assembly(format!("{ptx}\0").as_bytes(), "opencl").unwrap(), ptx);
        let refused = to_assembly(b"poclbin\0\x01", "opencl").unwrap_err();
        assert_eq!(refused.kind(), crate::ErrorKind::Unsupported);
    }
}
