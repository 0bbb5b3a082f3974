//! Runs the C tests of `ctests/llvm` on the newest and the oldest supported libLLVM.

#![cfg(all(target_os = "linux", feature = "llvm"))]

mod support;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use support::{Program, ctests, fresh_folder, have, have_llvm, report, skip};

static CASES: LazyLock<Program> = LazyLock::new(|| Program::build("llvm"));

const OLDEST: &str = "libLLVM-15.so.1";

/// Runs the program with an empty cache, in a folder that is not on its library path.
fn passes(program: &mut Command, name: &str) {
    let folder = fresh_folder(&format!("llvm-{name}"));
    let program = program.env("TGRT_CACHE_DIR", &folder).env("TMPDIR", &folder);
    let output = support::run(program.env("POCL_CACHE_DIR", &folder));
    let totals = output.lines().last().unwrap_or_default();
    assert!(totals.contains(" passed, 0 failed, 0 skipped"), "{output}");
    report(totals);
}

fn tool(name: &str) -> Command {
    let mut tool = Command::new(support::tool_path());
    tool.env("TGRT_CACHE_DIR", fresh_folder(name)).env_remove("TGRT_LLVM_LIB");
    tool.arg("compile").arg(ctests().join("llvm/kernels/saxpy.ll"));
    tool
}

fn have_oldest() -> bool {
    let listed = support::run(Command::new("/sbin/ldconfig").arg("-p")).contains(OLDEST);
    if !listed {
        skip(&format!("{OLDEST} is not installed"));
    }
    listed
}

#[test]
fn newest_llvm() {
    if have_llvm() && have("llvm-objdump-19") {
        passes(&mut CASES.command(), "newest");
    }
}

#[test]
fn oldest_llvm() {
    if have_llvm() && have_oldest() && have("llvm-objdump-19") {
        passes(CASES.command().env("TGRT_LLVM_LIB", OLDEST), "oldest");
    }
}

#[test]
fn pocl_shares_the_process_in_either_order() {
    let needed = ["/etc/OpenCL/vendors/pocl.icd", "/usr/include/CL/cl.h"];
    if let Some(missing) = needed.iter().find(|path| !Path::new(path).exists()) {
        skip(&format!("{missing} is not installed"));
    } else if have_llvm() && support::have_feature("opencl") {
        let program = Program::build("llvm/pocl");
        for order in ["pocl_first", "llvm_first"] {
            passes(program.command().env("OCL_ICD_VENDORS", needed[0]).arg(order), order);
        }
    }
}

#[test]
fn the_tool_recognises_ir_by_its_extension() {
    if have_llvm() {
        let printed = support::run(tool("llvm-tool").args(["--", "-O1"]));
        assert_eq!(printed, "saxpy(ptr y, ptr x, float a, i32 n)\n");
    }
}

#[test]
fn the_newest_library_is_chosen_and_another_has_cache_entries_of_its_own() {
    if have_llvm() && have_oldest() && have("clang-19") {
        let mut tool = tool("llvm-choice");
        let log = |tool: &mut Command| {
            String::from_utf8(tool.env("TGRT_LOG", "info").output().unwrap().stderr).unwrap()
        };
        let first = log(&mut tool);
        let major = first.split_once("(LLVM ").and_then(|(_, rest)| rest.split_once(')'));
        assert!(major.unwrap().0.parse::<u32>().unwrap() >= 19, "{first}");
        assert_eq!(log(&mut tool), "");
        let other = log(tool.env("TGRT_LLVM_LIB", OLDEST));
        assert!(other.contains("(LLVM 15)") && other.contains("bytes of LLVM IR"), "{other}");
    }
}

#[test]
fn a_failed_search_says_what_was_tried_and_what_to_install() {
    // Empty files shadow every version that could be installed.
    let folder = fresh_folder("llvm-shadows");
    for version in 15..=32 {
        for name in
            ["libLLVM.so.N.1", "libLLVM.so.N", "libLLVM-N.so.1", "libLLVM-N.so", "libLLVM.so"]
        {
            std::fs::write(folder.join(name.replace('N', &version.to_string())), "").unwrap();
        }
    }
    let output = tool("llvm-none").env("LD_LIBRARY_PATH", folder).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    for phrase in ["tried libLLVM.so.N.1", "libllvm19", "set TGRT_LLVM_LIB", "file too short"] {
        assert!(message.contains(phrase), "{message}");
    }
}
