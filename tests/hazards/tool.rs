//! The `tgrt` command.

use std::fs;
use std::path::Path;

use crate::cache::answer_from_new_process;
use crate::kernel::storing;
use crate::sandbox::*;
use crate::source::awkward_names;

#[track_caller]
fn assert_refuses(args: &[&str], status: i32, phrase: &str) {
    let output = tool().args(args).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(status), String::new()));
    assert!(text(&output.stderr).contains(phrase), "{}", text(&output.stderr));
}

#[test]
fn devices_lists_the_cpu() {
    sandbox!();
    let listed = output_of(tool().arg("devices").env("TGRT_THREADS", "3"));
    assert!(listed.starts_with("CPU ") && listed.contains("3 compute units"), "{listed}");
}

#[test]
fn compile_prints_signatures_and_writes_a_binary() {
    sandbox!();
    fs::write("k.c", storing("N")).unwrap();
    assert_eq!(output_of(tool().args(["compile", "k.c", "--", "-DN=1"])), "k(int *out)\n");
    assert_eq!(answer_from_new_process(&["--", "-DN=6"]), 6);
    if program(&["llvm-objdump-19", "aarch64-linux-gnu-objdump"]).is_some() {
        let args = ["compile", "k.c", "--target=aarch64", "--disassemble", "--", "-DN=1"];
        assert!(output_of(tool().args(args)).contains("[x0]"));
    }
}

#[test]
fn compile_finds_headers_beside_a_file_of_any_name() {
    sandbox!();
    for name in awkward_names() {
        let folder = Path::new(".").join(name);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("type.h"), "typedef int number;").unwrap();
        fs::write(folder.join(name), "#include \"type.h\"\nvoid k(number n) {}").unwrap();
        assert_eq!(output_of(tool().arg("compile").arg(folder.join(name))), "k(number n)\n");
    }
}

#[test]
fn failures_go_to_standard_error_and_write_nothing() {
    sandbox!();
    fs::write("bad.c", format!("\n{}", storing("oops"))).unwrap();
    fs::write("good.c", storing(1)).unwrap();
    assert_refuses(&["compile", "bad.c", "-o", "out"], 1, ":2:");
    assert_refuses(&["compile", "absent.c", "-o", "out"], 1, "absent.c");
    assert_refuses(&["compile", "good.c", "-o", "absent/out"], 1, "absent/out");
    assert_refuses(&["compile", "good.c", "--target", "vax"], 2, "x86-64-v3");
    assert_refuses(&[], 2, "devices");
    assert!(!fs::exists("out").unwrap());
}

#[test]
fn a_reader_that_has_gone_is_not_an_error() {
    sandbox!();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = tool().arg("devices").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
}
