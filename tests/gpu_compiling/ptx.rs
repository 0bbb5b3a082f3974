//! PTX as a source language, checked with NVIDIA's assembler, and code that tinygrad generates.

use std::process::Command;

use tgrt::ErrorKind::{Compile, InvalidArgument, Unsupported};
use tgrt::ParamKind::{Buffer, Bytes, Integer, Signed, Untyped};
use tgrt::{Binary, Language, Signature};

use crate::sandbox::{assert_fails, export, output_of, sandbox};
use crate::tools::*;

const WRITTEN: &str = include_str!("kernels/written.ptx");
const START: &str = ".version 7.8\n.target sm_80\n";

fn ptx(target: &str, source: &str) -> tgrt::Result<Binary> {
    compile_as(Language::Ptx, target, source, &[])
}

#[test]
fn only_a_provable_pointer_is_a_buffer() {
    sandbox!();
    export("TGRT_NVRTC_LIB", "/no/compiler/is/needed");
    let binary = ptx("sm_90", WRITTEN).unwrap();
    assert_eq!(names(&binary), ["TARGET_VERSION", "bare"]);
    let expected = [
        (Buffer, 8, 16),
        (Buffer, 8, 1),
        (Untyped, 8, 1),
        (Untyped, 8, 1),
        (Untyped, 4, 1),
        (Integer, 4, 1),
        (Bytes, 12, 4),
    ];
    assert_eq!(params(&binary, "TARGET_VERSION"), expected);
    assert!(binary.entries()[0].to_string().ends_with(".s32 count, .b32[3] three)"));
}

#[test]
fn placeholders_become_what_the_assembler_accepts() {
    sandbox!();
    let ptxas = need!(wheel("cu13/bin/ptxas"));
    let targets = "75 80 86 87 88 89 90 90a 100 100a 100f 103 103f 110 120 120a 120f 121";
    for target in targets.split(' ').map(|number| format!("sm_{number}")) {
        let binary = ptx(&target, WRITTEN).unwrap();
        assert_eq!(binary.target(), if target == "sm_88" { "sm_87" } else { &target });
        let cubin = assemble(&ptxas, &binary, &target);
        assert_eq!(offsets(&cubin, "TARGET_VERSION"), offsets(&binary, "TARGET_VERSION"));
    }
    assert_eq!(ptx("sm_200", WRITTEN).unwrap().target(), "sm_121");
}

#[test]
fn ptx_keeps_its_own_target_unless_that_is_too_new() {
    assert_eq!(ptx("sm_100", &format!("{START}\0")).unwrap().disassemble().unwrap(), START);
    assert_eq!(ptx("sm_100", START).unwrap().target(), "sm_80");
    assert_fails(ptx("sm_89", &START.replace("80", "100")), Unsupported, &["sm_100", "sm_89"]);
}

#[test]
fn mistakes_are_reported_with_their_line() {
    for (rest, phrase) in [
        (".entry (", "no name"),
        (".entry k(.param .u32 a", "no `)`"),
        (".entry k()", "no body"),
        (".entry k() { {", "no `}`"),
        (".entry k(.param a) {}", "malformed"),
        (".entry k(.param .align 3 .b8 a[3]) {}", "malformed"),
        ("\0.entry k() {}", "NUL"),
    ] {
        assert_fails(ptx("sm_90", &format!("{START}{rest}")), Compile, &["<source>:3:", phrase]);
    }
    assert_fails(ptx("sm_90", TYPES), Compile, &["<source>:3:", "`.version`"]);
    assert_fails(compile_as(Language::Ptx, "sm_90", START, &["-O3"]), InvalidArgument, &["-O3"]);
}

#[test]
fn an_unsupported_parameter_affects_only_its_own_kernel() {
    for param in [".texref t", ".b8 none[0]", ".b64 huge[4000000000]"] {
        let source = format!("{START}.entry k(.param {param}) {{}} .entry good() {{}}");
        let binary = ptx("sm_90", &source).unwrap();
        assert!(matches!(binary.entries()[0].signature, Signature::Unsupported(_)), "{param}");
        assert_eq!(params(&binary, "good"), []);
    }
}

#[test]
fn truncated_ptx_is_read_or_refused() {
    let source = WRITTEN.replace("person", "persön") + "é \"";
    let mut options = tgrt::CompileOptions::default();
    options.language = Language::Ptx;
    for end in 0..=source.len() {
        let cut = &source.as_bytes()[..end];
        if let Err(error) = tgrt::compile(&"sm_200".parse().unwrap(), &[cut], &options) {
            assert_eq!(error.kind(), Compile, "{error}");
        }
    }
}

#[test]
fn what_tinygrad_renders_compiles() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()).and(wheel("../tinygrad")));
    let (python, ptxas) = (need!(installed("venv/bin/python")), need!(wheel("cu13/bin/ptxas")));
    output_of(Command::new(python).arg(in_repository("tests/gpu_compiling/render.py")));
    let read = |name, extension| std::fs::read_to_string(format!("{name}.{extension}")).unwrap();
    for (name, integers) in [("sum", 0), ("half", 0), ("matmul", 0), ("variable", 1)] {
        let kinds = |binary: &Binary| -> Vec<_> {
            params(binary, names(binary)[0])
                .into_iter()
                .map(|(kind, size, _)| (kind, size))
                .collect()
        };
        let expected =
            |pointer, integer| [vec![(pointer, 8); 3], vec![(integer, 4); integers]].concat();
        let binary = compile("sm_89", &read(name, "cu"), &[]).unwrap();
        assert_eq!(kinds(&binary), expected(Buffer, Signed), "{name}");
        let binary = ptx("sm_89", &read(name, "ptx")).unwrap();
        assert_eq!(kinds(&binary), expected(Untyped, Integer), "{name}");
        assert_eq!(names(&assemble(&ptxas, &binary, "sm_89")), names(&binary));
        let binary =
            compile("gfx1100", &read(name, "hip"), &["--hiprtc-no-builtin-header"]).unwrap();
        assert_eq!(kinds(&binary), expected(Buffer, Signed), "{name}");
    }
}
