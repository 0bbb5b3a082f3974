//! Kernels keep to their system's conventions, and code for another system never runs.

// The helpers are shared with `robustness`, which uses all of them.
#![allow(dead_code, unused_imports)]

#[path = "../robustness/kernel.rs"]
mod kernel;
#[path = "../robustness/sandbox.rs"]
mod sandbox;
#[path = "../support/mod.rs"]
mod support;

use std::ffi::c_long;

use kernel::*;
use sandbox::*;
use tgrt::ErrorKind::{Unavailable, Unsupported};
use tgrt::{Arg, Binary, CompileOptions, Language};

const RUNTIME: &str = include_str!("runtime.c");
const TARGETS: [&str; 5] =
    ["x86-64-linux", "x86-64-windows", "x86-64-macos", "aarch64-linux", "aarch64-macos"];

fn own_target() -> String {
    format!("{BASELINE}-{}", std::env::consts::OS)
}

fn compile_as(language: Language, target: &str, source: &str) -> Binary {
    let mut options = CompileOptions::default();
    options.language = language;
    tgrt::compile(&target.parse().unwrap(), &[source.as_bytes()], &options).unwrap().remove(0)
}

/// Checks that the kernel `k` of `source` stores 7 if it is compiled for this machine, and is
/// otherwise refused.
fn assert_runs_only_here(language: Language, source: &str) {
    for target in TARGETS {
        let stored = compile_as(language, target, source).as_bytes().to_vec();
        let (device, binary) = (cpu(), Binary::from_bytes(&stored).unwrap());
        // The target is the first field. A reader that knows only Linux compares all of its name.
        assert!(stored[28..].starts_with(target.trim_end_matches("-linux").as_bytes()));
        match device.load(&binary, "k") {
            loaded if target == own_target() => {
                assert_eq!(answer(&device, &loaded.unwrap(), &[]), 7)
            }
            loaded => assert_fails(loaded, Unsupported, &[target.trim_end_matches("-linux")]),
        }
    }
}

#[test]
fn c_and_opencl_c_compile_for_every_system_and_run_only_on_their_own() {
    sandbox!();
    assert_runs_only_here(Language::C, &storing(7));
    assert_runs_only_here(
        Language::OpenCl,
        "kernel void k(global int *out) { *out = sizeof(long) - 1; }",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn llvm_ir_compiles_for_every_system_and_win64cc_suits_only_windows() {
    sandbox!();
    if !support::have_llvm() {
        return;
    }
    let source = "define void @k(ptr %out) {\n store i32 7, ptr %out\n ret void\n}";
    assert_runs_only_here(Language::LlvmIr, source);
    for (target, is_known) in [("x86-64-windows", true), ("x86-64-linux", false)] {
        let binary =
            compile_as(Language::LlvmIr, target, &source.replace("define", "define win64cc"));
        assert_eq!(binary.entries()[0].to_string() == "k(ptr out)", is_known);
    }
}

#[test]
fn each_target_has_its_system_s_types() {
    sandbox!();
    let expected = [[8, 16, -1], [4, 8, -1], [8, 16, -1], [8, 16, 255], [8, 8, -1]];
    let source = |[long, wide, char]: [i32; 3]| {
        format!(
            "_Static_assert(sizeof(long) == {long} && sizeof(long double) == {wide} && (char)-1 == {char}, \"\");"
        )
    };
    for (target, expected) in TARGETS.into_iter().zip(expected) {
        compile_for(target, source(expected), &[]).unwrap();
    }
    compile_for("x86-64-windows", source([8, 8, -1]), &["-mlong64"]).unwrap();
    // tinygrad's own renderer marks kernels like this on Windows.
    let marked = compile_for("x86-64-windows", "__attribute__((ms_abi)) void k(int n) {}", &[]);
    assert_eq!(marked.unwrap().entries()[0].to_string(), "k(int n)");
}

#[test]
#[cfg(target_os = "linux")]
fn the_oldest_clang_compiles_for_other_systems_and_gcc_says_that_it_cannot() {
    sandbox!();
    let (Some(clang), Some(gcc)) = (program(&["clang-15"]), gcc()) else { return };
    export("TGRT_CC", clang);
    for target in TARGETS.into_iter().filter(|target| !target.ends_with("linux")) {
        assert_eq!(compile_for(target, RUNTIME, &[]).unwrap().entries().len(), 5);
    }
    export("TGRT_CC", gcc);
    assert_fails(
        compile_for(&format!("{BASELINE}-macos"), "", &[]),
        Unavailable,
        &["-macos", "clang"],
    );
}

#[test]
fn kernels_can_use_the_c_runtime() {
    sandbox!();
    for flags in [&[][..], &["-mlong64"]] {
        let (device, binary) = (cpu(), compile_for(BASELINE, RUNTIME, flags).unwrap());
        assert_eq!(binary.entries().len(), 5);
        for entry in binary.entries() {
            let kernel = device.load(&binary, &entry.name).unwrap();
            assert_eq!(answer(&device, &kernel, &[]), 0, "a line of runtime.c, with {flags:?}");
        }
    }
}

#[test]
fn a_kernel_shares_a_struct_and_a_function_with_the_application() {
    sandbox!();
    #[repr(C)]
    struct Shared(i8, c_long, f32, [i16; 2]);
    extern "C" fn weigh(a: f64, b: i8, s: Shared, c: f32, d: c_long, e: i16, f: f64) -> f64 {
        let members = f64::from(s.0) + s.1 as f64 + f64::from(s.2) + f64::from(s.3[1]);
        a + f64::from(b) + 10.0 * members + f64::from(c) + d as f64 + f64::from(e) + f
    }
    let source = "struct shared { signed char a; long b; float c; short d[2]; };
        typedef double weigh(double, signed char, struct shared, float, long, short, double);
        void k(int *out, long long f, struct shared s, double x) {
            *out = x * ((weigh *)f)(1000, -100, s, 20000, -300000, -2, 4e6) + x;
        }";
    let mut shared = std::mem::MaybeUninit::<Shared>::zeroed();
    // SAFETY: each byte is zero or belongs to a field that is written in place.
    let bytes = unsafe {
        let fields = shared.assume_init_mut();
        (fields.0, fields.1, fields.2, fields.3) = (-1, 2, 3.0, [0, 4]);
        std::slice::from_raw_parts(shared.as_ptr().cast(), size_of::<Shared>())
    };
    let device = cpu();
    let kernel = device.compile(source, "k", &Default::default()).unwrap();
    let args = [Arg::I64(weigh as *const () as i64), Arg::Bytes(bytes), Arg::F64(2.0)];
    assert_eq!(answer(&device, &kernel, &args), 2 * 3_720_978 + 2);
}

#[test]
fn an_exit_handler_runs_when_its_code_is_unloaded() {
    sandbox!();
    let source = "int atexit(void (*)(void)); static int *kept;
        static void last(void) { *kept = 9; }
        void k(int *out, long long at) { kept = (int *)at; *out = atexit(last); }";
    let later = buffer(&cpu(), &[0; 4]);
    let address = later.host_pointer().unwrap().addr().get();
    let device = cpu();
    let kernel = device.compile(source, "k", &Default::default()).unwrap();
    assert_eq!(answer(&device, &kernel, &[Arg::I64(address as i64)]), 0);
    assert_eq!(contents(&later), [0; 4]);
    drop((kernel, device));
    assert_eq!(contents(&later), 9_i32.to_le_bytes());
}

#[test]
#[cfg(target_os = "linux")]
fn an_object_is_for_linux_unless_it_says_otherwise() {
    sandbox!();
    let Some(clang) = clang() else { return };
    let object = |triple: &str, source: &str| {
        std::fs::write("k.c", source).unwrap();
        let args = ["-target", triple, "-c", "k.c", "-o", "k.o"];
        output_of(std::process::Command::new(&clang).args(args));
        Binary::from_bytes(&std::fs::read("k.o").unwrap())
    };
    let marked = r#"__asm__(".pushsection .tgrt.system; .ascii \"windows\"; .popsection");"#;
    assert_eq!(object("x86_64-w64-windows-gnu-elf", marked).unwrap().target(), "x86-64-windows");
    assert_eq!(object("x86_64-linux-gnu", "").unwrap().target(), "x86-64");
    assert_fails(object("x86_64-pc-windows-msvc", ""), Unsupported, &["COFF", "tgrt compile"]);
    assert_fails(object("arm64-apple-macosx", ""), Unsupported, &["Mach-O", "tgrt compile"]);
}
