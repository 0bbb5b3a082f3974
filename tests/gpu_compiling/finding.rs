//! Searching for the GPU compilers, and the errors when none is found.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tgrt::ErrorKind::{Compile, InvalidArgument, Unavailable};

use crate::sandbox::{assert_fails, export, listing, output_of, sandbox, set_env, text};
use crate::support::report;
use crate::tools::*;

const HALVES: &str = include_str!("kernels/halves.cu");

/// Hides all GPU compilers from the search. Returns `None` if one is installed system-wide.
pub fn hide_compilers() -> Option<()> {
    let known = output_of(Command::new("/sbin/ldconfig").arg("-p"));
    let folders = format!("{:?}", [listing("/usr/local"), listing("/opt")]);
    if ["libnvrtc", "libhiprtc", "libamdhip64"].iter().any(|name| known.contains(name))
        || ["/cuda", "/rocm"].iter().any(|name| folders.contains(name))
    {
        report("does not apply: the system has a GPU compiler, which would be found first");
        return None;
    }
    for name in ["CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HIP_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"] {
        set_env(name, None);
    }
    export("PATH", "/nowhere");
    Some(())
}

#[test]
fn missing_compilers_are_named_with_what_supplies_them() {
    sandbox!();
    for (target, setting) in [("sm_90", "TGRT_NVRTC_LIB"), ("gfx1100", "TGRT_HIPRTC_LIB")] {
        for (wrong, why) in [("/no/such.so", "No such file"), ("libm.so.6", "CreateProgram")] {
            tgrt::configure(setting, Some(wrong.as_ref())).unwrap();
            assert_fails(compile(target, TYPES, &[]), Unavailable, &[setting, wrong, why]);
        }
        tgrt::configure(setting, None).unwrap();
    }
    need!(hide_compilers());
    let phrases =
        ["libnvrtc.so.13", "libnvrtc.so.12", "nvcc", "nvidia-cuda-nvrtc", "TGRT_NVRTC_LIB"];
    assert_fails(compile("sm_90", TYPES, &[]), Unavailable, &phrases);
    let phrases = ["libhiprtc.so.7", "libhiprtc.so.5", "hip-runtime-amd", "TGRT_HIPRTC_LIB"];
    assert_fails(compile("gfx1100", TYPES, &[]), Unavailable, &phrases);
}

#[test]
fn compilers_are_found_through_each_variable() {
    sandbox!();
    let (venv, toolkit) = (need!(installed("venv")), need!(wheel("cu13")));
    let rocm = need!(installed("hip"));
    need!(hide_compilers());
    for (variable, value, target) in [
        ("CUDA_HOME", &toolkit, "sm_90"),
        ("CUDA_PATH", &toolkit, "sm_90"),
        ("VIRTUAL_ENV", &venv, "sm_90"),
        ("CONDA_PREFIX", &venv, "sm_90"),
        // Of the two NVRTCs there, only version 12 supports this target.
        ("PATH", &venv.join("bin"), "sm_70"),
        ("ROCM_PATH", &rocm, "gfx1100"),
    ] {
        export(variable, value);
        let source = if variable == "ROCM_PATH" { TYPES } else { HALVES };
        assert_eq!(compile(target, source, &[]).unwrap().target(), target, "{variable}");
        export(variable, "/nowhere");
    }
}

#[test]
fn a_link_to_nvrtc_leads_to_its_builtins_and_headers() {
    sandbox!();
    symlink(need!(wheel(NVRTC_13)), "link.so").unwrap();
    export("TGRT_NVRTC_LIB", "./link.so");
    assert_eq!(names(&compile("sm_90", HALVES, &[]).unwrap()), ["narrow"]);
}

#[test]
fn nvrtc_with_no_headers_says_where_to_get_them() {
    sandbox!();
    let library = need!(wheel(NVRTC_13));
    need!(hide_compilers());
    fs::create_dir_all("alone/cuda/lib").unwrap();
    fs::copy(&library, "alone/cuda/lib/libnvrtc.so.13").unwrap();
    let builtins = "libnvrtc-builtins.so.13.0";
    symlink(library.with_file_name(builtins), Path::new("alone/cuda/lib").join(builtins)).unwrap();
    export("TGRT_NVRTC_LIB", "alone/cuda/lib/libnvrtc.so.13");
    assert_fails(compile("sm_90", HALVES, &[]), Compile, &["cuda_bf16.h", "nvidia-cuda-runtime"]);
    export("CUDA_HOME", library.ancestors().nth(2).unwrap());
    assert_eq!(names(&compile("sm_90", HALVES, &[]).unwrap()), ["narrow"]);
}

#[test]
fn nvrtc_is_found_on_the_loaders_path_and_beside_the_program() {
    sandbox!();
    let library = need!(wheel(NVRTC_13));
    need!(hide_compilers());
    fs::write("k.cu", HALVES).unwrap();
    fs::create_dir_all("site-packages/tgrt").unwrap();
    fs::copy(crate::support::tool_path(), "site-packages/tgrt/tgrt").unwrap();
    let run = |loaders_path: &Path| {
        let mut tool = Command::new("site-packages/tgrt/tgrt");
        let tool = tool.args(["compile", "k.cu", "--target", "sm_90"]);
        let output = tool.env("LD_LIBRARY_PATH", loaders_path).output().unwrap();
        text(&[output.stdout, output.stderr].concat())
    };
    assert!(run("/nowhere".as_ref()).contains("no CUDA compiler"));
    assert!(run(library.parent().unwrap()).starts_with("narrow("));
    symlink(library.ancestors().nth(3).unwrap(), "site-packages/nvidia").unwrap();
    assert!(run("/nowhere".as_ref()).starts_with("narrow("));
}

#[test]
fn nvcc_is_used_where_there_is_no_nvrtc() {
    sandbox!();
    let nvcc = need!(wheel("cu13/bin/nvcc"));
    let gcc = need!(crate::sandbox::program(&["g++"]));
    need!(hide_compilers());
    fs::create_dir("bin").unwrap();
    symlink(nvcc, "bin/nvcc").unwrap();
    let here = std::env::current_dir().unwrap();
    export("PATH", std::env::join_paths([&here.join("bin"), gcc.parent().unwrap()]).unwrap());
    let binary = compile("sm_90", TYPES, &[]).unwrap();
    assert_eq!(offsets(&binary, "types"), TYPES_OFFSETS);
    assert!(code(&binary, CUBIN).is_some() && !is_loaded("libnvrtc"));
    for name in ["one", "two"] {
        fs::write("name.h", format!("extern \"C\" __global__ void {name}() {{}}")).unwrap();
        let binary = compile("sm_200", "#include <name.h>", &["-I."]).unwrap();
        assert_eq!((names(&binary), binary.target()), (vec![name], "sm_121"));
    }
    fs::create_dir("first").unwrap();
    for name in ["two", "three"] {
        let binary = compile("sm_200", "#include <name.h>", &["-Ifirst", "-I."]).unwrap();
        assert_eq!(names(&binary), [name]);
        fs::write("first/name.h", "extern \"C\" __global__ void three() {}").unwrap();
    }
    fs::write("k.cu", "__global__ void k() {}").unwrap();
    assert!(crate::caching::misses("k.cu", "sm_200") && !crate::caching::misses("k.cu", "sm_200"));
    assert_fails(compile("sm_90", "\nint x = missing;", &[]), Compile, &["<source>(2)", "missing"]);
    assert_fails(compile("sm_90", TYPES, &["-DA=$B"]), InvalidArgument, &["shell"]);
    tgrt::configure("TGRT_COMPILE_TIMEOUT", Some("1".as_ref())).unwrap();
    assert_fails(
        compile("sm_90", &crate::helper::endless(), &[]),
        Compile,
        &["TGRT_COMPILE_TIMEOUT"],
    );
    assert!(listing("tmp").is_empty());
}
