//! OpenCL: finding devices, missing drivers, the binary cache, and sharing objects with the host.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::opencl::{Driver, use_drivers};
use crate::support::{PROBE, Program, fresh_folder, is_cross, run};

const STORE_7: &str = "kernel void k(global int *out) { *out = 7; }";

fn probe(drivers: &[Driver]) -> Option<Command> {
    let mut command = PROBE.command();
    use_drivers(&mut command, drivers).then_some(command)
}

fn opencl_lines(command: &mut Command) -> Vec<String> {
    run(command).lines().filter(|line| line.starts_with("CL")).map(String::from).collect()
}

#[test]
fn devices_have_one_order_however_the_loader_lists_their_drivers() {
    for drivers in [[Driver::Pocl, Driver::Oclgrind], [Driver::Oclgrind, Driver::Pocl]] {
        let Some(mut probe) = probe(&drivers) else { return };
        let lines = opencl_lines(probe.args(["opencl:1", STORE_7]));
        assert!(
            lines[0].starts_with("CL is ") && lines[0].ends_with("(Portable Computing Language)"),
            "{lines:?}"
        );
        assert_eq!(
            lines[1..],
            ["CL:1 is Oclgrind Simulator (Oclgrind), simulated", "CL:1 stored 7"]
        );
    }
}

#[test]
fn settings_pick_a_platform_and_exclude_devices() {
    let with = |name, value| {
        let mut probe = probe(&[Driver::Pocl, Driver::Oclgrind])?;
        probe.env(name, value).args(["GPU", STORE_7]);
        Some(probe)
    };
    let Some(mut picked) = with("TGRT_CL_PLATFORM", "OCLGRIND") else { return };
    assert_eq!(
        opencl_lines(&mut picked),
        ["CL is Oclgrind Simulator (Oclgrind), simulated", "CL stored 7"]
    );
    let left = opencl_lines(&mut with("TGRT_CL_EXCLUDE", "nothing, simulator").unwrap());
    assert!(left.len() == 2 && left[0].contains("Portable"), "{left:?}");
    let none = run(&mut with("TGRT_CL_PLATFORM", "intel").unwrap());
    assert!(
        none.contains("TG_ERROR_UNAVAILABLE")
            && none.contains("leave none of the devices")
            && none.contains("Oclgrind"),
        "{none}"
    );
}

#[test]
fn auto_does_not_pick_a_simulator_that_calls_itself_a_gpu() {
    let Some(mut probe) = probe(&[Driver::Oclgrind]) else { return };
    assert!(
        run(probe.args(["AUTO", "void k(int *out) { *out = 3; }"])).ends_with("CPU stored 3\n")
    );
}

#[test]
fn with_no_platform_or_loader_the_error_says_what_to_install_and_the_cpu_works() {
    let cases = [
        ("", "pocl-opencl-icd"),
        ("/absent/libOpenCL.so.1", "ocl-icd-libopencl1"),
        ("libm.so.6", "not a libOpenCL.so.1"),
    ];
    for (library, advice) in cases {
        let Some(mut probe) = probe(&[]) else { return };
        let output = run(probe.env("TGRT_CL_LIB", library).args(["CL", STORE_7]));
        assert!(
            output.contains("TG_ERROR_UNAVAILABLE: cannot open CL") && output.contains(advice),
            "{output}"
        );
        assert!(!output.contains("CL is ") && output.ends_with("CPU stored 1\n"), "{output}");
    }
}

/// Runs `source`, and returns whether it had to be compiled and what it stored.
fn compiles(driver: Driver, cache: &Path, source: &str) -> Option<(bool, String)> {
    let output = probe(&[driver])?
        .env("TGRT_CACHE_DIR", cache)
        .env("TGRT_LOG", "info")
        .args(["CL", source])
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Some((stderr.contains("bytes of OpenCL C"), stdout.lines().last().unwrap().into()))
}

#[test]
fn a_binary_is_cached_for_its_own_driver_and_a_damaged_one_never_reaches_it() {
    let cache = fresh_folder("opencl-cache");
    let expect = |driver, compiled| {
        compiles(driver, &cache, STORE_7)
            .inspect(|got| assert_eq!(*got, (compiled, "CL stored 7".into())))
    };
    if expect(Driver::Pocl, true).and(expect(Driver::Oclgrind, true)).is_none() {
        return;
    }
    expect(Driver::Pocl, false);
    expect(Driver::Oclgrind, false);
    for entry in fs::read_dir(&cache).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        let half = bytes.len() / 2;
        bytes[half..half + 64].fill(0xff);
        fs::write(path, bytes).unwrap();
    }
    expect(Driver::Pocl, true);
    expect(Driver::Pocl, false);
}

#[test]
fn has_include_is_evaluated_on_each_compile() {
    let header = fresh_folder("opencl-test-for-header").join("n.h");
    let source = format!(
        "kernel void k(global int *out) {{\n#if __has_include({header:?})\n*out = 2;\n#else\n*out = 1;\n#endif\n}}"
    );
    for expected in ["CL stored 1", "CL stored 2"] {
        let Some(mut probe) = probe(&[Driver::Pocl]) else { return };
        assert_eq!(opencl_lines(probe.args(["CL", &source])).last().unwrap(), expected);
        fs::write(&header, "").unwrap();
    }
}

#[test]
fn an_edited_header_is_never_served_from_the_cache() {
    let folder = fresh_folder("opencl-header");
    let source = format!(
        "#include \"{}/n.h\"\nkernel void k(global int *out) {{ *out = N; }}",
        folder.display()
    );
    for value in [4, 5] {
        fs::write(folder.join("n.h"), format!("#define N {value}\n")).unwrap();
        let Some((_, stored)) = compiles(Driver::Oclgrind, &folder, &source) else { return };
        assert_eq!(stored, format!("CL stored {value}"));
    }
}

#[test]
fn a_host_shares_its_context_queue_and_buffers() {
    if is_cross() || probe(&[Driver::Pocl]).is_none() {
        return;
    }
    let program = Program::build("opencl");
    // Oclgrind is left out, because it aborts when the host and libtgrt's workers call it
    // concurrently.
    let mut command = program.command();
    if use_drivers(&mut command, &[Driver::Pocl]) {
        assert!(run(&mut command).ends_with("4 passed, 0 failed, 0 skipped\n"));
    }
}

#[test]
fn a_driver_with_the_restrictions_of_a_gpu_works() {
    if is_cross() || probe(&[Driver::Pocl]).is_none() {
        return;
    }
    let layer = Program::build("opencl_layer/layer");
    let mut command = Program::build_linked_to("opencl_layer", &[&layer.path]).command();
    if use_drivers(command.env("OPENCL_LAYERS", &layer.path), &[Driver::Pocl]) {
        let output = run(&mut command);
        let end = "8 passed, 0 failed, 0 skipped\nat exit: TG_ERROR_UNAVAILABLE\n";
        assert!(output.ends_with(end), "{output}");
    }
}

#[test]
fn oclgrind_reports_a_kernel_that_writes_out_of_bounds() {
    // The conformance test relies on Oclgrind printing nothing, so check that Oclgrind can detect
    // errors.
    let Some(mut probe) = probe(&[Driver::Oclgrind]) else { return };
    let source = "kernel void k(global int *out) { out[0] = 7; out[1000] = 1; }";
    let stderr = probe.args(["CL", source]).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&stderr).contains("Invalid write"));
}
