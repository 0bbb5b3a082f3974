//! The cache must never give stale code, and never be the reason that a compile fails.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use tgrt::Binary;

use crate::kernel::*;
use crate::restrictions::{limit_file_size, make_fifo, mount_tmpfs, obey_permissions};
use crate::sandbox::*;

/// Compiles `k.c` in a new process, which shares only the disk cache, and runs it in this one.
pub fn answer_from_new_process(args: &[&str]) -> i32 {
    output_of(tool().args(["compile", "k.c", "-o", "k.bin"]).args(args));
    let (device, binary) = (cpu(), Binary::from_bytes(&fs::read("k.bin").unwrap()).unwrap());
    answer(&device, &device.load(&binary, "k").unwrap(), &[])
}

fn cache_size() -> u64 {
    listing("cache").iter().map(|path| path.metadata().unwrap().len()).sum()
}

#[test]
fn sixty_four_processes_fill_a_cold_cache_at_once() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    fs::write("k.c", storing(64)).unwrap();
    let start = |_| tool().args(["compile", "k.c"]).stdout(Stdio::null()).spawn().unwrap();
    let children: Vec<_> = (0..64).map(start).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));

    // One entry describes the compiler, and the other holds the code.
    let entries = listing("cache");
    assert_eq!(entries.len(), 2, "{entries:?}");
    let before = compiles();
    assert_eq!((answer_from_new_process(&[]), compiles()), (64, before));
}

#[test]
fn a_second_entry_point_or_device_does_not_compile_again() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    export("TGRT_CACHE_LIMIT", "0");
    let source = "void a(int *out) { *out = 1; } void b(int *out) { *out = 2; }";
    for (entry, expected) in [("a", 1), ("b", 2)] {
        let device = cpu();
        let kernel = device.compile(source, entry, &Default::default()).unwrap();
        assert_eq!(answer(&device, &kernel, &[]), expected);
    }
    assert_eq!((compiles(), listing("cache")), (1, vec![]));
}

#[test]
fn another_source_flag_or_target_is_a_miss() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    let runs: [(&str, &[&str], i32); 4] = [
        ("N", &["--", "-DN=1"], 1),
        ("N", &["--", "-DN=2"], 2),
        ("-N", &["--", "-DN=2"], -2),
        ("-N", &["--target", BASELINE, "--", "-DN=2"], -2),
    ];
    for (value, args, expected) in runs.repeat(2) {
        fs::write("k.c", storing(value)).unwrap();
        assert_eq!(answer_from_new_process(args), expected);
    }
    assert_eq!(compiles(), runs.len());
}

#[test]
fn a_compiler_replaced_at_the_same_path_is_a_miss() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    fs::write("k.c", storing("VERSION")).unwrap();
    // The two versions have the same size and the same predefined macros.
    for version in [1, 2] {
        export("TGRT_CC", wrapper("cc", &gcc, &format!("set -- -DVERSION={version} \"$@\"")));
        assert_eq!(answer_from_new_process(&[]), version);
        assert_eq!(evaluate(storing("VERSION"), &Default::default()).unwrap(), version);
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn another_processor_sharing_the_cache_is_a_miss() {
    sandbox!();
    let Some(qemu) = program(&["qemu-x86_64"]) else { return };
    fs::write("k.c", "#ifdef __SSE4_2__\nvoid newer(void) {}\n#else\nvoid older(void) {}\n#endif")
        .unwrap();
    for (model, entry) in [("Nehalem", "newer()\n"), ("core2duo", "older()\n")] {
        let mut command = std::process::Command::new(&qemu);
        command.args(["-cpu", model]).arg(crate::support::tool_path()).args(["compile", "k.c"]);
        assert_eq!(output_of(&mut command), entry);
    }
}

#[test]
fn an_edited_header_is_a_miss_even_with_the_same_size_and_time() {
    sandbox!();
    let source = format!("#include <outer.h>\n{}", storing("VALUE"));
    fs::write("k.c", &source).unwrap();
    fs::create_dir("my $include #1").unwrap();
    fs::write("my $include #1/outer.h", "#include \"inner.h\"\n").unwrap();
    for compiler in each_compiler() {
        count_compiles(&compiler);
        for value in [1, 2] {
            fs::write("my $include #1/inner.h", format!("#define VALUE {value}\n")).unwrap();
            let header = fs::File::open("my $include #1/inner.h").unwrap();
            header.set_modified(std::time::UNIX_EPOCH).unwrap();
            let before = compiles();
            for _ in 0..2 {
                assert_eq!(answer_from_new_process(&["--", "-Imy $include #1"]), value);
                assert_eq!(evaluate(&source, &flags(&["-Imy $include #1"])).unwrap(), value);
            }
            assert_eq!(compiles(), before + 2);
        }
    }
}

#[test]
fn a_header_is_looked_for_again_from_another_working_folder() {
    sandbox!();
    let source = format!("#include \"value.h\"\n{}", storing("VALUE"));
    for value in [1, 2] {
        fs::create_dir("next").unwrap();
        std::env::set_current_dir("next").unwrap();
        fs::write("value.h", format!("#define VALUE {value}\n")).unwrap();
        assert_eq!(evaluate(&source, &Default::default()).unwrap(), value);
    }
}

#[test]
fn the_default_folder_is_private_and_follows_xdg() {
    sandbox!();
    set_env("TGRT_CACHE_DIR", None);
    assert_compiles_and_runs(1);
    assert!(!listing("home/.cache/tgrt").is_empty());
    assert_eq!(fs::metadata("home/.cache/tgrt").unwrap().permissions().mode() & 0o777, 0o700);
    export("XDG_CACHE_HOME", std::path::absolute("xdg").unwrap());
    assert_compiles_and_runs(2);
    assert_eq!(listing("xdg/tgrt").len(), 1);
}

#[test]
fn an_unset_read_only_or_full_home_runs_uncached() {
    sandbox!();
    set_env("TGRT_CACHE_DIR", None);
    set_env("HOME", None);
    assert_compiles_and_runs(1);
    assert_eq!(listing("."), [std::path::Path::new("./tmp")]);

    export("HOME", std::path::absolute("full").unwrap());
    if mount_tmpfs("full", 0, c"size=4k") {
        fs::write("full/filler", [1; 1 << 17]).unwrap_err();
        assert_compiles_and_runs(2);
        assert!(listing("full/.cache/tgrt").is_empty());
    }

    export("HOME", std::path::absolute("read-only").unwrap());
    fs::create_dir("read-only").unwrap();
    fs::set_permissions("read-only", fs::Permissions::from_mode(0o555)).unwrap();
    obey_permissions();
    assert_compiles_and_runs(3);
    assert!(listing("read-only").is_empty() && listing("tmp").is_empty());
}

#[test]
fn a_limit_on_file_size_is_an_error_and_not_a_fatal_signal() {
    sandbox!();
    let binary = compile_for("native", storing(1), &[]).unwrap();
    limit_file_size(0);
    assert_fails(
        compile_for("native", storing(2), &[]),
        tgrt::ErrorKind::Unavailable,
        &["too large"],
    );
    let device = cpu();
    assert_eq!(answer(&device, &device.load(&binary, "k").unwrap(), &[]), 1);
}

#[test]
fn damaged_entries_are_replaced() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    fs::write("k.c", storing(8)).unwrap();
    // Each round flips a bit of every entry, or truncates it, at this many eighths of its length.
    for (round, eighth) in (1..).zip([0, 0, 1, 3, 4, 7, 8, 8]) {
        for _ in 0..2 {
            assert_eq!((answer_from_new_process(&[]), compiles()), (8, round));
        }
        for entry in listing("cache") {
            let mut bytes = fs::read(&entry).unwrap();
            let at = (bytes.len() - 1) * eighth / 8;
            bytes[at] ^= 1;
            fs::write(&entry, if round % 2 == 0 { &bytes[..at] } else { &bytes }).unwrap();
        }
    }
    assert_eq!((answer_from_new_process(&[]), compiles()), (8, 9));
}

#[test]
fn a_wrong_entry_fifo_or_folder_in_place_of_an_entry_is_a_miss() {
    sandbox!();
    fs::write("k.c", storing(5)).unwrap();
    assert_eq!(answer_from_new_process(&[]), 5);
    let entries = listing("cache");
    fs::rename(&entries[0], &entries[1]).unwrap();
    make_fifo(&entries[0]);
    assert_eq!(answer_from_new_process(&[]), 5);
    for entry in &entries {
        fs::remove_file(entry).unwrap();
        fs::create_dir(entry).unwrap();
    }
    assert_eq!(answer_from_new_process(&[]), 5);
    assert_eq!(listing("cache"), entries);
}

#[test]
fn the_folder_stays_under_its_limit_and_keeps_the_users_files() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    export("TGRT_CACHE_LIMIT", "24K");
    fs::create_dir("cache").unwrap();
    fs::write("cache/notes.tgc", "").unwrap();
    for value in 0..16 {
        fs::write("k.c", storing(value)).unwrap();
        assert_eq!(answer_from_new_process(&[]), value);
        assert!(cache_size() <= 24 << 10, "{} bytes", cache_size());
    }
    assert_eq!((answer_from_new_process(&[]), compiles()), (15, 16));
    fs::write("k.c", storing(0)).unwrap();
    assert_eq!((answer_from_new_process(&[]), compiles()), (0, 17));
    assert!(fs::exists("cache/notes.tgc").unwrap());
}

#[test]
fn the_memory_cache_evicts_the_oldest_of_many_large_binaries() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    export("TGRT_CACHE_LIMIT", "0");
    for value in [1, 2, 3, 4, 4, 1] {
        compile_for("native", format!("const char table[20 << 20] = {{{value}}};"), &[]).unwrap();
    }
    assert_eq!(compiles(), 5);
}
