//! The compile cache for GPU code: what a hit skips, and what causes a miss.

use std::fs;

use crate::sandbox::{sandbox, text, tool};
use crate::support::run_for_both;
use crate::tools::*;

const NAMED: &str = "extern \"C\" __global__ void NAME() {}";

/// Whether a new process has to run the compiler for `file`.
pub fn misses(file: &str, target: &str) -> bool {
    let mut command = tool();
    command.args(["compile", file, "--target", target]).env("TGRT_LOG", "debug");
    let [_, log] = run_for_both(&mut command);
    log.contains("starting a helper") || log.contains("running")
}

#[test]
fn a_hit_starts_no_compiler_and_source_that_uses_the_time_always_misses() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    fs::write("date.h", "__device__ char date[] = __TIME__;").unwrap();
    for (file, source, target) in [
        ("k.cu", include_str!("kernels/halves.cu"), "sm_90"),
        ("k.hip", include_str!("kernels/halves.hip"), "gfx1100"),
    ] {
        fs::write(file, source).unwrap();
        assert!(misses(file, target) && !misses(file, target), "{target}");
        fs::write(file, format!("#include \"date.h\"\n{NAMED}")).unwrap();
        assert!(misses(file, target) && misses(file, target), "{target}");
    }
}

#[test]
fn files_named_by_has_include_or_incbin_are_tracked() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    let source = format!("#if __has_include(<maybe.h>)\n#define NAME found\n#endif\n{NAMED}");
    let table = r#"__global__ void k() { asm(".section .rodata\n.incbin \"table.bin\"\n.text"); }"#;
    fs::create_dir("folder").unwrap();
    for expected in ["NAME", "found"] {
        for target in ["sm_90", "gfx1100"] {
            assert_eq!(names(&compile(target, &source, &["-Ifolder"]).unwrap()), [expected]);
        }
        let contents = format!("table {expected}");
        fs::write("table.bin", &contents).unwrap();
        assert!(text(compile("gfx1100", table, &[]).unwrap().as_bytes()).contains(&contents));
        fs::write("folder/maybe.h", "").unwrap();
    }
}

#[test]
fn a_header_that_is_edited_or_shadowed_is_a_miss() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    for target in ["sm_90", "gfx1100"] {
        let folder = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, text))
                .unwrap();
        };
        let flags = ["first", "second"].map(|name| format!("-I{}/{name}", folder.path().display()));
        let check = |start: &str, expected: &str| {
            let binary = compile(target, &format!("{start}\n{NAMED}"), &[&flags[0], &flags[1]]);
            assert_eq!(names(&binary.unwrap()), [expected], "{target}");
        };
        let (plain, computed) = ("#include <outer.h>", "#define H <outer.h>\n#include H");
        write("second/outer.h", "#include \"sub/inner.h\"");
        for name in ["one", "two"] {
            write("second/sub/inner.h", &format!("#define NAME {name}"));
            check(plain, name);
            check(computed, name);
        }
        write("first/outer.h", "#define NAME three");
        check(plain, "three");
    }
}
