//! Finding the C compiler, and handling one that fails, crashes or hangs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::process::{WaitOptions, wait};
use tgrt::ErrorKind::{Compile, InvalidArgument, Unavailable};
use tgrt::{CompileOptions, Language};

use crate::kernel::*;
use crate::processes::{adopt_orphans, ignore_children};
use crate::sandbox::*;

/// Sets `TGRT_CC` to a script that identifies itself as clang, and runs `body` instead of
/// compiling.
fn fake_compiler(body: &str) {
    let answer = "echo '#define __clang_major__ 19'; exit";
    export(
        "TGRT_CC",
        script("fake-cc", &format!("case \"$*\" in *-dM*) {answer} ;; esac\n{body}")),
    );
}

/// A process that still ran would block this until the watchdog fails the test.
fn assert_nothing_is_left() {
    while let Ok(Some((_, status))) = wait(WaitOptions::empty()) {
        assert_eq!(status.terminating_signal(), Some(libc::SIGKILL));
    }
    assert!(listing("tmp").is_empty());
}

#[test]
fn the_newest_clang_is_chosen_then_gcc_then_cc_and_the_setting_overrides() {
    sandbox!();
    let (Some(clang), Some(gcc)) = (clang(), gcc()) else { return };
    let path = std::env::var("PATH").unwrap();
    let install = |name: &str, real, mark: i32| {
        wrapper(
            format!("bin/{name}"),
            real,
            &format!("PATH='{path}'; set -- -DMARK={mark} \"$@\""),
        );
    };
    let chosen = || evaluate(storing("MARK"), &Default::default());
    export("PATH", std::path::absolute("bin").unwrap());
    assert_fails(chosen(), Unavailable, &["clang", "gcc", "install", "TGRT_CC"]);

    // Each is installed while the process runs, and is preferred to those before it.
    let ranking = [("cc", &gcc), ("gcc", &gcc), ("clang-9", &clang), ("clang-100", &clang)];
    for ((name, real), mark) in ranking.into_iter().zip(1..) {
        install(name, real, mark);
        assert_eq!(chosen().unwrap(), mark, "{name}");
    }
    script("bin/clang-200", "exit 1");
    symlink("nowhere", "bin/clang-201").unwrap();
    install("clang-format-300", &clang, 0);
    assert_eq!(chosen().unwrap(), 4);

    export("TGRT_CC", "cc");
    assert_eq!(chosen().unwrap(), 1);
    tgrt::configure("TGRT_CC", Some("bin/gcc".as_ref())).unwrap();
    assert_eq!(chosen().unwrap(), 2);
}

#[test]
fn a_compiler_that_is_missing_or_is_something_else_is_named() {
    if skip_under_qemu("does not report a failed exec") {
        return;
    }
    sandbox!();
    let attempt = |name: &str| {
        export("TGRT_CC", name);
        compile_for("native", "", &[])
    };
    assert_fails(attempt("no-such-cc"), Unavailable, &["TGRT_CC", "no-such-cc"]);
    assert_fails(attempt("gcc -O2"), Unavailable, &["no arguments"]);
    assert_fails(attempt("./tmp"), Unavailable, &["./tmp"]);
    fs::write(script("text", ""), "not a program").unwrap();
    assert_fails(attempt("./text"), Unavailable, &["cannot run ./text"]);
    script("other", "echo 'unknown option' >&2; exit 2");
    assert_fails(attempt("./other"), Compile, &["not a working clang or gcc", "unknown option"]);
}

#[test]
fn a_compiler_that_exits_crashes_or_prints_garbage_gives_an_error_with_its_output() {
    sandbox!();
    adopt_orphans();
    // SAFETY: no handler is involved. Rust ignores this signal, but a C host dies of it.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let source = " ".repeat(1 << 20);
    let cases: [(&str, &[&str]); 6] = [
        ("echo 'no licence' >&2; exit 3", &["status 3", "no licence"]),
        ("exit 0", &["without usable output"]),
        ("printf '\\177ELF\\2\\1'", &["unusable object"]),
        ("sleep 1000 & echo 'about to crash' >&2; kill -SEGV $$", &["signal 11", "about to crash"]),
        ("printf 'bad \\377\\0 bytes' >&2; exit 1", &["bad", "bytes"]),
        ("yes chatter | head -c 8000000 >&2; exit 1", &["chatter"]),
    ];
    for (body, phrases) in cases {
        fake_compiler(&format!("ulimit -c 0; {body}"));
        let result = compile_for("native", &source, &[]);
        assert!(result.as_ref().is_err_and(|error| error.to_string().len() < 2 << 20));
        assert_fails(result, Compile, phrases);
        assert_nothing_is_left();
    }
}

#[test]
fn a_compiler_that_hangs_is_stopped_with_its_children() {
    sandbox!();
    adopt_orphans();
    for hang in ["sleep 1000 & wait", "exec 2>&-; sleep 1000", "kill -STOP $$", "yes >&2"] {
        fake_compiler(&format!("trap '' TERM; echo thinking >&2; {hang}"));
        export("TGRT_COMPILE_TIMEOUT", "1");
        assert_fails(
            compile_for("native", "", &[]),
            Compile,
            &["TGRT_COMPILE_TIMEOUT", "thinking"],
        );
        assert_nothing_is_left();
    }
    for bad in ["0", "-1", "nan", "soon"] {
        let result = tgrt::configure("TGRT_COMPILE_TIMEOUT", Some(bad.as_ref()));
        assert_fails(result, InvalidArgument, &["seconds"]);
    }
}

#[test]
fn a_real_compiler_that_is_stopped_leaves_no_file() {
    sandbox!();
    adopt_orphans();
    crate::restrictions::make_fifo("endless.h");
    for _ in each_compiler() {
        set_env("TGRT_COMPILE_TIMEOUT", None);
        assert_compiles_and_runs(1);
        export("TGRT_COMPILE_TIMEOUT", "0.5");
        let result = compile_for("native", "#include \"endless.h\"", &[]);
        assert_fails(result, Compile, &["TGRT_COMPILE_TIMEOUT"]);
        assert_nothing_is_left();
    }
}

/// Such a host discards exit statuses, and gcc leaves an object even when it fails.
#[test]
fn errors_are_still_errors_when_the_host_ignores_sigchld() {
    sandbox!();
    ignore_children();
    for _ in each_compiler() {
        assert_compiles_and_runs(1);
        let warns =
            format!("#warning no error: only a warning\n{}", storing("sizeof \": error: \" / 0.5"));
        assert_eq!(evaluate(warns, &Default::default()).unwrap(), 20);
        for (source, phrase) in [
            (storing("oops"), "oops"),
            (storing("floorf(1.5f) + undeclared()"), "undeclared"),
            ("void k(void) { __asm__(\"bogus\"); }".into(), "bogus"),
            ("#include <absent.h>".into(), "absent.h"),
        ] {
            assert_fails(compile_for("native", source, &[]), Compile, &[phrase]);
        }
    }
}

#[test]
fn many_sources_compile_in_parallel_and_independently() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    export("TGRT_THREADS", "3");
    export("TGRT_COMPILE_TIMEOUT", "60");
    // Each compile waits until three have started.
    let barrier = "echo >> count; until [ $(wc -l < count) -ge 3 ]; do sleep 0.01; done";
    export("TGRT_CC", wrapper("cc", &gcc, barrier));
    let mut sources: Vec<_> = (0..7).map(|n| format!("int own = {n};") + &storing("own")).collect();
    let device = cpu();
    let compile = |sources: &[String]| {
        let sources: Vec<_> = sources.iter().map(String::as_bytes).collect();
        device.compile_binaries(&sources, &Default::default())
    };
    let binaries = compile(&sources).unwrap();
    let run = |binary| answer(&device, &device.load(binary, "k").unwrap(), &[]);
    assert!(binaries.iter().map(run).eq(0..7));

    (sources[4], sources[6]) = (storing("first"), storing("second"));
    assert_fails(compile(&sources), Compile, &["source 4", "first"]);
    assert!(compile(&[]).unwrap().is_empty());
}

/// The folder of the `ziglang` package.
pub fn ziglang() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("build/tools/zig/ziglang");
    if !folder.is_dir() {
        skip("ziglang is not installed");
        return None;
    }
    Some(folder)
}

fn link(real: &Path, path: &str) {
    fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    symlink(real, path).unwrap();
}

fn hide_compilers() {
    export("PATH", std::path::absolute("bin").unwrap());
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONUSERBASE"] {
        set_env(name, None);
    }
}

fn opencl() -> CompileOptions {
    let mut options = CompileOptions::default();
    options.language = Language::OpenCl;
    options
}

#[test]
fn zig_is_found_wherever_pip_installs_it() {
    sandbox!();
    let Some(package) = ziglang() else { return };
    hide_compilers();
    export("VIRTUAL_ENV", std::path::absolute("Zoë's env").unwrap());
    let source = format!("#include <math.h>\n#include <string.h>\n{}", storing("strlen(\"four\")"));
    let places = [
        (package.clone(), "Zoë's env/lib/python3.12/site-packages/ziglang"),
        (package.clone(), "home/.local/lib/python3.9/site-packages/ziglang"),
        (package.join("zig"), "bin/zig"),
    ];
    for (real, place) in places {
        assert_fails(evaluate(&source, &flags(&[""; 0])), Unavailable, &["pip install ziglang"]);
        link(&real, place);
        assert_eq!(evaluate(&source, &flags(&[""; 0])).unwrap(), 4, "{place}");
        fs::remove_file(place).unwrap();
    }
}

#[test]
fn beside_gcc_zig_compiles_only_opencl_c_and_a_warm_start_runs_nothing() {
    if skip_under_qemu("has no gcc for the target under that name") {
        return;
    }
    sandbox!();
    let (Some(package), Some(gcc), Some(assembler)) = (ziglang(), gcc(), program(&["as"])) else {
        return;
    };
    hide_compilers();
    link(&gcc, "bin/gcc");
    link(&assembler, "bin/as");
    let kernel = "kernel void k(global int *out) { *out = abs(-7); }";
    assert_fails(evaluate(kernel, &opencl()), Unavailable, &["gcc", "pip install ziglang"]);
    link(&package.join("zig"), "bin/zig");
    assert_eq!(evaluate(kernel, &opencl()).unwrap(), 7);
    assert_eq!(evaluate(storing("__GNUC__ > 4"), &flags(&[""; 0])).unwrap(), 1);

    fs::write("k.cl", kernel).unwrap();
    for target in ["sm_90", "gfx1100", "hexagon"] {
        let runs_a_tool = [(); 2].map(|()| {
            let mut command = tool();
            command.args(["compile", "k.cl", "--target", target]).env("TGRT_LOG", "debug");
            crate::support::run_for_both(&mut command)[1].contains("running")
        });
        assert_eq!(runs_a_tool, [true, false], "{target}");
    }
}

#[test]
fn zig_has_the_c_headers_of_every_system_and_its_errors_have_no_other_text() {
    sandbox!();
    let Some(package) = ziglang() else { return };
    export("TGRT_CC", package.join("zig"));
    let targets =
        ["x86-64-linux", "aarch64-linux", "x86-64-windows", "x86-64-macos", "aarch64-macos"];
    for target in targets {
        let vectors = if target.starts_with("x86") { "xmmintrin" } else { "arm_neon" };
        let headers = ["math", "string", "stdint", "stdio", "stdlib", "errno", "assert", vectors];
        let includes: String = headers.map(|name| format!("#include <{name}.h>\n")).concat();
        let source = includes + &storing("sinf((uint8_t)*out)");
        let binary = compile_for(target, source, &["-Werror"]).unwrap();
        assert!(!text(binary.as_bytes()).contains("ziglang"), "{target} records zig's folder");
    }
    let message = compile_for("native", "#error wrong", &[]).unwrap_err().to_string();
    assert!(message.lines().nth(1).unwrap().ends_with("error: wrong"), "{message}");
}
