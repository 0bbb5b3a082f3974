//! Turns an object into text with whichever disassembler is installed.

use std::ffi::OsString;

use super::toolchain;
use crate::error::{Result, error};
use crate::os::process;

/// `target` is the name that the object's binary carries.
pub fn object(code: &[u8], target: &str) -> Result<String> {
    let arch = target.split('+').next().unwrap_or_default().replace('-', "_");
    let unversioned =
        ["llvm-objdump".into(), format!("{arch}-linux-gnu-objdump"), "objdump".into()];
    let unversioned =
        unversioned.iter().filter_map(|name: &String| process::find_program(name.as_ref()));
    let args =
        ["--disassemble", "--reloc", "--no-show-raw-insn", process::INPUT_PATH].map(OsString::from);
    // HVX is unknown to the disassembler unless it is named.
    let hvx = arch.strip_prefix("hexagon").map(|version| format!("--mattr=+hvx{version}").into());
    let args: Vec<_> = args.into_iter().chain(hvx).collect();
    let mut refusals = String::new();
    for tool in toolchain::versions_of("llvm-objdump")?.into_iter().chain(unversioned) {
        let finished = toolchain::run(&tool, &args, &[code]);
        let listing = finished.and_then(|finished| {
            let text = String::from_utf8_lossy(&finished.output);
            // The first lines only name the file, which has no name worth showing.
            let listing =
                text.split_once("file format").and_then(|(_, rest)| rest.split_once('\n'));
            let listing = listing
                .filter(|_| !finished.exit.failed())
                .map(|(_, listing)| listing.trim_start().to_owned());
            listing.ok_or_else(|| toolchain::failure(&tool, &finished))
        });
        match listing {
            Ok(listing) => return Ok(listing),
            Err(error) => refusals += &format!("\n{error}"),
        }
    }
    Err(error!(
        Unavailable,
        "no disassembler for {arch} was found on PATH (tried llvm-objdump and objdump); install llvm or binutils{refusals}"
    ))
}

/// A driver's binary, if it is in a format that is known: PTX, or an AMDGPU object.
pub fn driver_binary(code: &[u8], target: &str) -> Result<String> {
    const AMDGPU: [u8; 2] = object::elf::EM_AMDGPU.0.to_le_bytes();
    if super::elf::is_elf(code) && code.get(18..20) == Some(&AMDGPU) {
        return object(code, "amdgcn");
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

    #[test]
    fn an_amdgpu_object_from_a_driver_is_disassembled() {
        let Some(clang) = toolchain::versions_of("clang").unwrap().into_iter().next() else {
            return assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs clang");
        };
        let args = "--target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -x cl -c - -o -";
        let args: Vec<_> = args.split(' ').map(OsString::from).collect();
        let object = toolchain::run(&clang, &args, &[b"kernel void k(global int *p) { *p = 1; }"]);
        assert!(driver_binary(&object.unwrap().output, "opencl").unwrap().contains("s_endpgm"));
    }

    #[test]
    fn a_drivers_binary_is_shown_only_if_its_format_is_known() {
        let ptx = "// made by a driver\n.version 8.0\n.target sm_80\n";
        assert_eq!(driver_binary(format!("{ptx}\0").as_bytes(), "opencl").unwrap(), ptx);
        let refused = driver_binary(b"poclbin\0\x01", "opencl").unwrap_err();
        assert_eq!(refused.kind(), crate::ErrorKind::Unsupported);
    }
}
