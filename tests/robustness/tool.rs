//! The `tgrt` command.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

#[cfg(target_os = "linux")]
use crate::cache::answer_from_new_process;
use crate::kernel::storing;
use crate::sandbox::*;
use crate::source::awkward_names;
use crate::support::gpu::{Vendor, run_strictly, use_stand_in};
use crate::support::opencl::{Driver, use_drivers};
use crate::support::{have_hexagon, have_llvm};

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
#[cfg(target_os = "linux")]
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
    assert_refuses(&["compile", "bad.c", "-o", "out"], 1, "bad.c:2:");
    fs::write("empty.c", "").unwrap();
    assert_refuses(&["compile", "empty.c", "-o", "out"], 1, "has no kernel");
    assert_refuses(&["compile", "absent.c", "-o", "out"], 1, "absent.c");
    assert_refuses(&["compile", "good.c", "-o", "absent/out"], 1, "absent/out");
    assert_refuses(&["compile", "good.c", "--target", "vax"], 2, "x86-64-v3");
    assert_refuses(&["compile", "good.c", "--target=aarch64", "--device=CPU"], 2, "--device");
    assert_refuses(&["compile", "good.c", "--language=cobol"], 2, "llvm-ir");
    #[cfg(unix)]
    assert_refuses(&["compile", "/dev/zero", "-o", "out"], 1, "64 MiB");
    assert_refuses(&["bench", "--device", "TPU"], 1, "not a device name");
    #[cfg(feature = "disk")]
    assert_refuses(&["bench", "--device", "DISK:good.c"], 1, "runs no kernels");
    assert_refuses(&["bench", "--size", "4000000000"], 1, "at most");
    assert_refuses(&[], 2, "devices");
    assert!(!fs::exists("out").unwrap());
}

#[test]
fn a_closed_output_pipe_is_not_an_error() {
    sandbox!();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = tool().arg("devices").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
}

fn devices_json(command: &mut Command) -> Value {
    serde_json::from_str(&output_of(command.args(["devices", "--json"]))).unwrap()
}

fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    list.as_array().unwrap().iter().find(|device| device["name"] == name)
}

#[test]
#[cfg(feature = "cuda")]
fn devices_accounts_for_every_kind_and_says_why_one_is_missing() {
    sandbox!();
    export("TGRT_CUDA_LIB", "/absent/\"libcuda\".so");
    let report = devices_json(tool().env("TGRT_THREADS", "3"));
    let cpu = named(&report["devices"], "CPU").unwrap();
    assert_eq!((&cpu["compute_units"], &cpu["languages"][0]), (&3.into(), &"c".into()));

    let refusal = tgrt::Device::open("?").unwrap_err().to_string();
    for kind in refusal.split_once("AUTO, ").unwrap().1.split(", ").filter(|&kind| kind != "DISK") {
        let (found, missing) = (named(&report["devices"], kind), named(&report["missing"], kind));
        assert!(found.is_some() != missing.is_some(), "{kind}: {report}");
    }
    let reason = named(&report["missing"], "CUDA").unwrap()["reason"].as_str().unwrap();
    assert!(reason.contains("/absent/") && reason.contains("TGRT_CUDA_LIB"), "{reason}");
    assert!(output_of(tool().arg("devices")).contains(&format!("\nCUDA    {reason}\n")));
}

#[test]
fn a_listed_device_that_fails_to_open_does_not_hide_the_others() {
    sandbox!();
    if !have_hexagon() {
        return;
    }
    let mut command = tool();
    if use_stand_in(&mut command, Vendor::Cuda) {
        let report = devices_json(command.env("TGRT_SIM_FAIL", "cuDevicePrimaryCtxRetain:2"));
        assert!(named(&report["missing"], "CUDA").is_some(), "{report}");
        assert!(named(&report["devices"], "DSP:SIM").is_some(), "{report}");
    }
}

#[test]
#[cfg(feature = "hip")]
#[cfg(target_os = "linux")]
fn devices_prints_a_reason_once_when_several_libraries_share_it() {
    sandbox!();
    for version in [".7", ".6", ".5", ""] {
        fs::write(format!("libamdhip64.so{version}"), "").unwrap();
    }
    let mut command = tool();
    command.env_remove("TGRT_HIP_LIB").env("LD_LIBRARY_PATH", ".").env("ROCM_PATH", "absent");
    let report = devices_json(&mut command);
    let reason = named(&report["missing"], "HIP").unwrap()["reason"].as_str().unwrap();
    for phrase in ["libamdhip64.so.6", "too short", "absent/lib", "No such file", "install"] {
        assert_eq!(reason.matches(phrase).count(), 1, "{reason}");
    }
}

#[test]
fn compile_never_writes_over_its_source() {
    sandbox!();
    fs::write("k.c", storing(1)).unwrap();
    #[cfg(unix)]
    symlink("k.c", "soft").unwrap();
    fs::hard_link("k.c", "hard").unwrap();
    for output in ["k.c", "tmp/../k.c", "hard", if cfg!(windows) { "K.C" } else { "soft" }] {
        assert_refuses(&["compile", "k.c", "-o", output], 1, "the output is the source");
    }
    assert_eq!(fs::read_to_string("k.c").unwrap(), storing(1));
}

#[test]
#[cfg(target_os = "linux")]
fn compile_replaces_its_output_atomically_and_keeps_links_and_modes() {
    sandbox!();
    fs::write("k.c", storing(7)).unwrap();
    fs::create_dir("out").unwrap();
    fs::write("out/real", "old").unwrap();
    fs::set_permissions("out/real", fs::Permissions::from_mode(0o640)).unwrap();
    symlink("out/real", "k.bin").unwrap();
    let reader = fs::File::open("k.bin").unwrap();

    assert_eq!(answer_from_new_process(&[]), 7);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    assert!(Path::new("k.bin").is_symlink());
    assert_eq!(fs::metadata("out/real").unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(listing("out"), [Path::new("out/real")]);

    fs::remove_file("out/real").unwrap();
    assert_eq!(answer_from_new_process(&[]), 7);
    assert!(Path::new("k.bin").is_symlink() && Path::new("out/real").is_file());
}

#[test]
fn the_language_comes_from_the_option_then_the_extension_then_the_device() {
    sandbox!();
    if !have_llvm() {
        return;
    }
    let ir = "define void @k() {\n  ret void\n}\n";
    for (file, source, option) in [
        ("ir.c", ir, "--language=llvm-ir"),
        ("IR.LL", ir, "--device=CPU"),
        ("plain.c", "void k(void) {}", "--device=LLVM"),
        ("ir.txt", ir, "--device=LLVM"),
    ] {
        fs::write(file, source).unwrap();
        assert_eq!(output_of(tool().args(["compile", file, option])), "k()\n");
    }
}

#[test]
fn compile_builds_opencl_with_a_devices_driver() {
    sandbox!();
    fs::create_dir("in").unwrap();
    fs::write("in/name.h", "#define NAME twice\n").unwrap();
    fs::write("in/k.cl", "#include \"name.h\"\nkernel void NAME(global int *x) { *x *= 2; }")
        .unwrap();
    let mut command = tool();
    if use_drivers(&mut command, &[Driver::Pocl]) {
        let printed = output_of(command.args(["compile", "in/k.cl", "--device=CL", "-o", "k.bin"]));
        let binary = tgrt::Binary::from_bytes(&fs::read("k.bin").unwrap()).unwrap();
        assert_eq!(printed, format!("{}\n", binary.entries()[0]));
        assert!(printed.starts_with("twice("), "{printed}");
    }
}

#[test]
fn cache_counts_and_clears_only_its_own_entries() {
    sandbox!();
    let cache = |args: &[&str]| output_of(tool().arg("cache").args(args));
    assert!(cache(&[]).contains("size   0 B in 0 entries\nlimit  256 MiB"));
    assert!(cache(&["clear"]).contains(" 0 entries") && !fs::exists("cache").unwrap());
    assert_eq!(cache(&["path"]).trim_end(), std::env::var("TGRT_CACHE_DIR").unwrap());

    fs::write("k.c", storing(1)).unwrap();
    output_of(tool().args(["compile", "k.c"]));
    let entries = listing("cache");
    let others = [entries[0].with_added_extension("backup"), "cache/notes.tgc".into()];
    others.iter().for_each(|path| fs::write(path, "mine").unwrap());
    let count = format!(" in {} entries", entries.len());
    assert!(cache(&[]).contains(&count));

    // Entries can still be cleared when the cache is switched off.
    export("TGRT_CACHE_LIMIT", "0");
    assert!(cache(&["clear"]).contains(&count));
    assert_eq!(listing("cache"), others);
}

/// Checks the format of the report, but not the speeds in it.
#[track_caller]
fn assert_benches(command: &mut Command, device: &str, simulated: bool) {
    let printed = run_strictly(command.args(["bench", "--size=1", "--device", device]));
    let figures: Vec<_> = printed.lines().skip(1).collect();
    assert!(printed.starts_with(device) && figures.len() == 5, "{printed}");
    for line in figures {
        let value: f64 = line[20..].split(' ').next().unwrap().parse().unwrap();
        assert!(value.is_normal() && line.ends_with("(simulated)") == simulated, "{printed}");
    }
}

#[test]
fn bench_runs_on_the_cpu_and_labels_an_emulator() {
    sandbox!();
    assert_benches(&mut tool(), "CPU", false);
    if have_llvm() {
        assert_benches(&mut tool(), "LLVM", false);
    }
    if have_hexagon() {
        assert_benches(&mut tool(), "DSP:SIM", true);
    }
}

#[test]
fn bench_runs_on_every_driver() {
    sandbox!();
    for vendor in [Vendor::Cuda, Vendor::Hip] {
        let mut command = tool();
        if use_stand_in(&mut command, vendor) {
            assert_benches(&mut command, vendor.device(), true);
        }
    }
    let mut command = tool();
    if use_drivers(&mut command, &[Driver::Pocl]) {
        assert_benches(&mut command, "CL", false);
    }
}

#[test]
fn a_refused_launch_leaks_no_driver_objects_at_exit() {
    sandbox!();
    for vendor in [Vendor::Cuda, Vendor::Hip] {
        let (mut command, call) = (tool(), vendor.pick("cuLaunchKernel", "hipModuleLaunchKernel"));
        if use_stand_in(&mut command, vendor) {
            command.env("TGRT_SIM_FAIL", format!("{call}:1"));
            command.args(["bench", "--size=1", "--device", vendor.device()]);
            for _ in 0..5 {
                let said = text(&command.output().unwrap().stderr);
                assert!(said.contains(call) && !said.contains("leak"), "{said}");
            }
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn bench_gives_no_figure_for_a_kernel_that_computes_wrongly() {
    sandbox!();
    let Some(gcc) = program(&[&format!("{}-linux-gnu-gcc", std::env::consts::ARCH)]) else {
        return;
    };
    // This compiler makes the kernel's counter a float, so the count comes out wrong.
    export("TGRT_CC", script("cc", &format!("exec {} -Dunsigned=float \"$@\"", gcc.display())));
    assert_refuses(&["bench", "--size=1"], 1, "the kernel counted");
}
