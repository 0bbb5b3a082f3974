//! HIP through hiprtc.

use tgrt::ErrorKind::{Compile, InvalidArgument};
use tgrt::ParamKind::{Buffer, Bytes, Float, Signed, Unsigned};
use tgrt::{Binary, CompileOptions};

use crate::sandbox::{assert_fails, listing, sandbox};
use crate::tools::*;

#[test]
fn a_device_name_gives_a_linked_code_object_with_signatures() {
    sandbox!();
    need!(use_hiprtc());
    for (name, target) in [("gfx90a:sramecc+:xnack-", "gfx90a"), ("gfx1100", "gfx1100")] {
        let binary = compile(name, TYPES, &[]).unwrap();
        assert_eq!(binary.target(), target);
        assert_eq!(names(&binary), ["_ZN2ns7mangledEPf", "nothing", "types"]);
        let (kinds, sizes): (Vec<_>, Vec<_>) =
            params(&binary, "types").into_iter().map(|(kind, size, _)| (kind, size)).unzip();
        let expected =
            [Buffer, Buffer, Float, Signed, Signed, Float, Bytes, Unsigned, Signed, Bytes, Bytes];
        assert_eq!(kinds, expected);
        assert_eq!(sizes, [8, 8, 4, 4, 8, 8, 24, 1, 2, 8, 16]);
        assert_eq!(offsets(&binary, "types"), TYPES_OFFSETS);
        const SHARED_OBJECT: [u8; 2] = [3, 0];
        assert_eq!(code(&binary, CODE_OBJECT).unwrap()[16..18], SHARED_OBJECT);
        assert_eq!(Binary::from_bytes(binary.as_bytes()).unwrap().entries(), binary.entries());
    }
    assert_eq!(listing("tmp"), [] as [std::path::PathBuf; 0]);
}

#[test]
fn standard_headers_and_math_work_and_implicit_parameters_are_hidden() {
    sandbox!();
    need!(use_hiprtc());
    let binary = compile("gfx1100", include_str!("kernels/halves.hip"), &[]).unwrap();
    assert_eq!(params(&binary, "wave"), [(Buffer, 8, 2), (Buffer, 8, 4)]);
}

#[test]
fn an_unknown_architecture_never_reaches_the_compiler() {
    sandbox!();
    need!(use_hiprtc());
    assert_fails(compile("gfx9999", TYPES, &[]), InvalidArgument, &["gfx9999", "gfx90a"]);
    assert_fails(compile("gfx600", TYPES, &[]), InvalidArgument, &["gfx600"]);
    let flags = ["--offload-arch=gfx9999"];
    assert_fails(compile("gfx1100", TYPES, &flags), InvalidArgument, &flags);
}

#[test]
fn errors_carry_the_line_and_the_cause() {
    sandbox!();
    need!(use_hiprtc());
    let source = "\n\n__global__ void k(int *x) { *x = missing; }";
    assert_fails(compile("gfx1100", source, &[]), Compile, &["\n<source>:3:34: error", "missing"]);
    let source = "__device__ void absent();\n__global__ void k() { absent(); }";
    assert_fails(compile("gfx1100", source, &[]), Compile, &["absent"]);
    assert_fails(compile("gfx1100", TYPES, &["-mllvm", "-typo"]), Compile, &["-typo"]);
    compile("gfx1100", TYPES, &["-mllvm", "-inline-threshold=0"]).unwrap();
}

#[test]
fn sources_compiled_together_keep_their_own_kernels() {
    sandbox!();
    need!(use_hiprtc().and(use_nvrtc(NVRTC_13)));
    let kernels = ["a", "b", "c", "d"];
    let sources = kernels.map(|name| format!("extern \"C\" __global__ void {name}() {{}}"));
    let sources = sources.each_ref().map(String::as_bytes);
    for target in ["gfx1100", "sm_90"] {
        let made = tgrt::compile(&target.parse().unwrap(), &sources, &CompileOptions::default());
        assert_eq!(made.unwrap().iter().flat_map(names).collect::<Vec<_>>(), kernels);
    }
}
