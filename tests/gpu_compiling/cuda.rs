//! CUDA C++ through NVRTC.

use std::fs;

use tgrt::ErrorKind::{Compile, InvalidArgument, Unsupported};
use tgrt::ParamKind::{Buffer, Bytes, Float, Signed, Unsigned};
use tgrt::{Binary, Language, Target};

use crate::sandbox::{assert_fails, output_of, sandbox, text, tool};
use crate::tools::*;

#[test]
fn both_versions_of_nvrtc_give_a_cubin_ptx_and_signatures() {
    sandbox!();
    let expected = [
        (Buffer, 8, 4),
        (Buffer, 8, 4),
        (Float, 4, 1),
        (Signed, 4, 1),
        (Signed, 8, 1),
        (Float, 8, 1),
        (Bytes, 24, 8),
        (Unsigned, 1, 1),
        (Signed, 2, 1),
        (Bytes, 8, 4),
        (Bytes, 16, 16),
    ];
    for (nvrtc, release) in [(NVRTC_13, "release 13."), (NVRTC_12, "release 12.")] {
        need!(use_nvrtc(nvrtc));
        // From sm_100 on, another compiler writes the PTX.
        for target in ["sm_89", "sm_90a", "sm_100"] {
            let binary = compile(target, TYPES, &[]).unwrap();
            assert_eq!(binary.target(), target);
            assert_eq!(names(&binary), ["_ZN2ns7mangledEPf", "nothing", "types"]);
            assert_eq!(params(&binary, "types"), expected, "{nvrtc} {target}");
            assert_eq!(offsets(&binary, "types"), TYPES_OFFSETS);
            assert_eq!(params(&binary, "nothing"), []);
            assert_eq!(params(&binary, "_ZN2ns7mangledEPf"), [(Buffer, 8, 4)]);
            let ptx = text(code(&binary, PTX).unwrap());
            assert!(ptx.contains(release) && !ptx.contains('\0'), "{ptx}");
            assert!(code(&binary, CUBIN).is_some());
            assert_eq!(Binary::from_bytes(binary.as_bytes()).unwrap().entries(), binary.entries());
        }
    }
}

#[test]
fn the_headers_for_half_and_bfloat_are_found() {
    sandbox!();
    for nvrtc in [NVRTC_13, NVRTC_12] {
        need!(use_nvrtc(nvrtc));
        let binary = compile("sm_90", include_str!("kernels/halves.cu"), &[]).unwrap();
        assert_eq!(params(&binary, "narrow"), [(Buffer, 8, 2), (Buffer, 8, 2), (Float, 2, 1)]);
    }
}

#[test]
fn an_unknown_struct_alignment_does_not_affect_other_parameters() {
    sandbox!();
    let source = "namespace ns { struct Hidden { int x; }; }
        typedef struct { float4 rows[2]; } Pair;
        extern \"C\" __global__ void k(ns::Hidden *a, Pair *b, const float2 (*c)[4]) {
            a->x = b->rows[1].x + c[1][2].y;
        }";
    for (nvrtc, target) in [(NVRTC_13, "sm_100"), (NVRTC_12, "sm_89")] {
        need!(use_nvrtc(nvrtc));
        let found = params(&compile(target, source, &[]).unwrap(), "k");
        assert_eq!(found[1..], [(Buffer, 8, 16), (Buffer, 8, 8)], "{nvrtc}");
    }
}

#[test]
fn an_unknown_architecture_gets_ptx_for_the_newest_before_it() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13));
    for (asked, got) in [("sm_200", "sm_121"), ("sm_101", "sm_100"), ("sm_99", "sm_90")] {
        let binary = compile(asked, TYPES, &[]).unwrap();
        assert_eq!(binary.target(), got);
        assert!(text(code(&binary, PTX).unwrap()).contains(&format!(".target {got}\n")));
        assert_eq!(code(&binary, CUBIN), None);
    }
    assert_fails(compile("sm_70", TYPES, &[]), Unsupported, &["sm_70", "nvidia-cuda-nvrtc-cu12"]);
    need!(use_nvrtc(NVRTC_12));
    assert_eq!(compile("sm_70", TYPES, &[]).unwrap().target(), "sm_70");
}

#[test]
fn flags_reach_the_compiler_as_data() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13));
    fs::create_dir("a $b 'c'").unwrap();
    fs::write("a $b 'c'/type.h", "typedef double real;").unwrap();
    let source = "#include <type.h>\nextern \"C\" __global__ void NAME(real x) {}";
    let flags = ["-I", "a $b 'c'", "-D", "NAME=named", "-arch", "sm_90a"];
    let binary = compile("sm_90", source, &flags).unwrap();
    assert_eq!((binary.target(), params(&binary, "named")), ("sm_90a", vec![(Float, 8, 1)]));
    assert_fails(compile("sm_90", TYPES, &["--bogus"]), Compile, &["--bogus"]);
}

#[test]
fn errors_carry_the_line_and_the_cause() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13));
    let source = "\r\n\r\n__global__ void k(int *x) { *x = missing; }";
    assert_fails(compile("sm_90", source, &[]), Compile, &["<source>(3): error", "missing"]);
    let source = "__device__ void absent();\n__global__ void k() { absent(); }";
    assert_fails(compile("sm_90", source, &[]), Compile, &["absent"]);
    assert_fails(compile("sm_90", "\0__global__ void k() {}", &[]), Compile, &["NUL"]);
}

#[test]
fn a_caller_with_a_small_stack_can_compile() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13));
    let nested = format!("{}*x{}", "(1 + ".repeat(200), ")".repeat(200));
    let source = format!("extern \"C\" __global__ void k(int *x) {{ *x = {nested}; }}");
    let thread = std::thread::Builder::new().stack_size(96 << 10);
    let compiled = thread.spawn(move || compile("sm_90", &source, &[])).unwrap().join().unwrap();
    assert_eq!(names(&compiled.unwrap()), ["k"]);
}

#[test]
fn compiling_does_not_load_the_driver() {
    sandbox!();
    fs::write("k.cu", TYPES).unwrap();
    for nvrtc in [NVRTC_13, NVRTC_12] {
        need!(use_nvrtc(nvrtc));
        let args = ["compile", "k.cu", "--target", "sm_90"];
        // What the helper prints, its loader included, becomes a warning.
        let settings = [("LD_DEBUG", "libs"), ("TGRT_LOG", "warn")];
        let output = tool().args(args).envs(settings).output().unwrap();
        let loaded = text(&output.stderr);
        assert!(output.status.success() && loaded.contains("libnvrtc"), "{loaded}");
        assert!(!loaded.contains("libcuda.so"), "{loaded}");
    }
}

#[test]
fn targets_and_languages_must_suit_each_other() {
    for bad in ["sm_", "sm_9", "sm_090", "sm_+90", "sm_90b", "sm_90+avx", "gfx", "gfx90a:fast+"] {
        assert_fails(bad.parse::<Target>(), InvalidArgument, &[bad, "sm_90", "gfx1100"]);
    }
    for (language, target, advice) in [
        (Language::C, "sm_90", "use CUDA, PTX or OpenCL C"),
        (Language::LlvmIr, "sm_90", "use CUDA, PTX or OpenCL C"),
        (Language::Hip, "sm_90", "use CUDA, PTX or OpenCL C"),
        (Language::Cuda, "gfx1100", "use HIP, LLVM IR or OpenCL C"),
        (Language::Ptx, "x86-64", "use C, LLVM IR or OpenCL C"),
    ] {
        assert_fails(compile_as(language, target, "", &[]), Unsupported, &[target, advice]);
    }
}

#[test]
fn the_tool_compiles_each_language_by_its_extension() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()).and(wheel("cu13/bin/nvdisasm")));
    need!(crate::sandbox::program(&["llvm-objdump-19", "llvm-objdump"]));
    fs::create_dir("source").unwrap();
    fs::write("source/types.h", TYPES).unwrap();
    fs::write("source/k.cu", "#include \"types.h\"").unwrap();
    fs::write("source/k.hip", "#include \"types.h\"").unwrap();
    fs::write("source/k.ptx", include_str!("kernels/written.ptx")).unwrap();
    for (file, target, phrases) in [
        (
            "source/k.cu",
            "sm_90",
            &["types(float *out, const float *in, ", ".entry types(", "STG.E"][..],
        ),
        ("source/k.ptx", "sm_90", &["bare()", ".target sm_90"]),
        (
            "source/k.hip",
            "gfx1100",
            &["types(float *out, const float *in, ", "<types>:", "s_endpgm"],
        ),
    ] {
        let args = ["compile", file, "--target", target, "--disassemble", "-o", "k.tgbin"];
        let printed = output_of(tool().args(args));
        phrases.iter().for_each(|phrase| assert!(printed.contains(phrase), "{phrase}: {printed}"));
        assert_eq!(Binary::from_bytes(&fs::read("k.tgbin").unwrap()).unwrap().target(), target);
    }
}
