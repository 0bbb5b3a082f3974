//! Loading bare cubins, AMD code objects and offload bundles that other tools have built.

use std::process::Command;

use tgrt::ErrorKind::{InvalidArgument, Unavailable, Unsupported};
use tgrt::{Binary, ParamKind};

use crate::sandbox::{assert_fails, export, output_of, program, sandbox, set_env};
use crate::tools::*;

fn bare(target: &str, source: &str, format: u32) -> Vec<u8> {
    code(&compile(target, source, &[]).unwrap(), format).unwrap().into()
}

#[test]
fn a_cubin_of_either_layout_gives_its_target_and_sizes() {
    sandbox!();
    for (nvrtc, target) in [(NVRTC_12, "sm_70"), (NVRTC_13, "sm_90"), (NVRTC_13, "sm_120")] {
        need!(use_nvrtc(nvrtc));
        let cubin = bare(target, TYPES, CUBIN);
        let binary = Binary::from_bytes(&cubin).unwrap();
        assert_eq!((binary.target(), code(&binary, CUBIN)), (target, Some(&cubin[..])));
        assert_eq!(names(&binary), ["_ZN2ns7mangledEPf", "nothing", "types"]);
        assert_eq!(offsets(&binary, "types"), TYPES_OFFSETS);
        assert_eq!(params(&binary, "types")[0], (ParamKind::Untyped, 8, 1));
        assert_eq!(params(&binary, "nothing"), []);
    }
    let source = "struct S { char x[20000]; }; extern \"C\" __global__ void k(S s, int i) {}";
    let binary = Binary::from_bytes(&bare("sm_90", source, CUBIN)).unwrap();
    assert_eq!(params(&binary, "k"), [(ParamKind::Bytes, 20000, 1), (ParamKind::Untyped, 4, 1)]);
}

#[test]
fn without_nvdisasm_only_ptx_can_be_listed() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(wheel("cu13/bin/nvdisasm")));
    let both = compile("sm_90", TYPES, &[]).unwrap();
    let cubin = Binary::from_bytes(code(&both, CUBIN).unwrap()).unwrap();
    assert!(cubin.disassemble().unwrap().contains("EXIT"));
    set_env("TGRT_NVRTC_LIB", None);
    need!(crate::finding::hide_compilers());
    assert_fails(cubin.disassemble(), Unavailable, &["nvidia-cuda-nvdisasm"]);
    assert_eq!(both.disassemble().unwrap().as_bytes(), code(&both, PTX).unwrap());
}

#[test]
fn clangs_code_objects_load_bare_or_bundled_but_not_unlinked() {
    sandbox!();
    let clang =
        need!(program(&["clang-19"]).and_then(|clang| program(&["ld.lld-19"]).map(|_| clang)));
    need!(program(&["clang-offload-bundler-19"]));
    export("TGRT_HIPRTC_LIB", "/no/compiler/is/needed");
    let source = "extern \"C\" __attribute__((global)) void k(int *x, int a) { *x = a; }";
    std::fs::write("k.hip", source).unwrap();
    let load = |flags: &[&str]| {
        let fixed = "--cuda-device-only -nogpulib -nogpuinc -O2 --offload-arch=gfx90a:xnack- -o k.out k.hip";
        output_of(Command::new(&clang).args(fixed.split(' ')).args(flags));
        Binary::from_bytes(&std::fs::read("k.out").unwrap())
    };
    for form in ["--no-gpu-bundle-output", "--gpu-bundle-output"] {
        let binary = load(&[form]).unwrap();
        assert_eq!(binary.target(), "gfx90a");
        assert_eq!(binary.entries()[0].to_string(), "k(buffer, 4-byte value)");
        assert!(code(&binary, CODE_OBJECT).is_some());
    }
    let bundle = std::fs::read("k.out").unwrap();
    for end in [30, 100, bundle.len() - 1] {
        assert_fails(Binary::from_bytes(&bundle[..end]), InvalidArgument, &["offload bundle"]);
    }
    assert_fails(load(&["--offload-arch=gfx1100"]), Unsupported, &["gfx90a", "gfx1100"]);
    assert_fails(load(&["--offload-compress"]), Unsupported, &["compressed"]);
    let mut unlinked = code(&load(&[]).unwrap(), CODE_OBJECT).unwrap().to_vec();
    unlinked[16] = 1;
    assert_fails(Binary::from_bytes(&unlinked), Unsupported, &["ld.lld -shared"]);
}

#[test]
fn damaged_code_is_refused_or_read_into_something_that_can_be_stored() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    for whole in [bare("sm_90", TYPES, CUBIN), bare("gfx1100", TYPES, CODE_OBJECT)] {
        for at in 0..whole.len() {
            assert!(Binary::from_bytes(&whole[..at]).is_err(), "cut at {at}");
            for byte in [0, 0xdd, 0xff, whole[at] ^ 1] {
                let mut damaged = whole.clone();
                damaged[at] = byte;
                match Binary::from_bytes(&damaged) {
                    Ok(binary) => {
                        let again = Binary::from_bytes(binary.as_bytes()).unwrap();
                        assert_eq!(again.entries(), binary.entries());
                    }
                    Err(error) => {
                        assert!(matches!(error.kind(), InvalidArgument | Unsupported), "{error}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_cubin_with_an_over_aligned_struct_has_a_signature() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13));
    for (target, alignment) in [("sm_90", 32), ("sm_90", 64), ("sm_90", 128), ("sm_80", 64)] {
        let source = format!(
            "struct alignas({alignment}) S {{ char x[128]; }};
            extern \"C\" __global__ void k(S s, int *p, int n) {{ *p = s.x[n]; }}"
        );
        let binary = Binary::from_bytes(&bare(target, &source, CUBIN)).unwrap();
        let sizes: Vec<_> = params(&binary, "k").iter().map(|&(_, size, _)| size).collect();
        assert_eq!(sizes, [128, 8, 4]);
    }
}
