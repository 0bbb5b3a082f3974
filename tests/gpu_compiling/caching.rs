//! What a cache hit spares, and what makes a miss.

use std::fs;

use crate::sandbox::{output_of, sandbox, tool};
use crate::tools::*;

const NAMED: &str = "extern \"C\" __global__ void NAME() {}";

#[test]
fn a_hit_loads_no_compiler() {
    sandbox!();
    need!(use_nvrtc(NVRTC_13).and(use_hiprtc()));
    let folder = std::env::current_dir().unwrap().join("");
    for (file, source, target, library) in [
        ("k.cu", include_str!("kernels/halves.cu"), "sm_90", "libnvrtc"),
        ("k.hip", include_str!("kernels/halves.hip"), "gfx1100", "libhiprtc"),
    ] {
        fs::write(file, source).unwrap();
        output_of(tool().args(["compile", file, "--target", target]));
        let language = if file == "k.cu" { tgrt::Language::Cuda } else { tgrt::Language::Hip };
        compile_as(language, target, source, &["-iquote", folder.to_str().unwrap()]).unwrap();
        assert!(!is_loaded(library));
        compile(target, NAMED, &[]).unwrap();
        assert!(is_loaded(library));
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
