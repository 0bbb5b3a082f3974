//! Builds and runs the C cases of `c/`, which use the stand-ins as any program would.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::drivers::*;

/// Builds a driver's cases in `folder`, and returns the command that runs them. Returns `None`
/// after reporting a skip.
fn build(driver: &Driver, folder: &Path) -> Option<Command> {
    let (library, program) = (folder.join(driver.soname), folder.join("cases"));
    fs::copy(driver.library(), &library).unwrap();
    run(driver
        .compiler("cc")?
        .args(["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"])
        .args([source("checks/c"), source("checks/c/cases.c")])
        .args(sources(&format!("checks/c/{}", driver.name), "c"))
        .args([&library, Path::new("-o"), &program]));
    let mut cases = Command::new(program);
    cases.current_dir(folder).env_clear().env("PATH", env::var_os("PATH")?);
    cases.env("LD_LIBRARY_PATH", folder);
    Some(cases)
}

fn build_cuda(folder: &Path) -> Option<Command> {
    fs::copy(source("checks/c/cuda/kernels.ptx"), folder.join("kernels.ptx")).unwrap();
    build(&CUDA, folder)
}

fn build_hip(folder: &Path) -> Option<Command> {
    for (name, flags) in [
        ("twinned.co", "--offload-arch=gfx1100 -DTWIN=KERNELS"),
        ("mismatched.co", "--offload-arch=gfx1100 -DTWIN=MISMATCHED"),
        ("broken.co", "--offload-arch=gfx1100 -DTWIN=nonsense"),
        ("single.co", "--offload-arch=gfx1100"),
        ("gfx90a.co", "--offload-arch=gfx90a"),
    ] {
        run(tool("clang-19")?
            .args(
                "-x hip --cuda-device-only -nogpulib -nogpuinc --no-gpu-bundle-output -O1"
                    .split(' '),
            )
            .args(flags.split(' '))
            .args([source("checks/c/hip/kernels.hip"), "-o".into(), folder.join(name)]));
    }
    let bundle = bundle(folder, [("gfx90a", "gfx90a.co"), ("gfx1100", "twinned.co")]);
    fs::write(folder.join("bundle.co"), bundle).unwrap();
    build(&HIP, folder)
}

/// Bundles code objects as clang-offload-bundler would; clang's package lacks that tool.
fn bundle(folder: &Path, entries: [(&str, &str); 2]) -> Vec<u8> {
    const TABLE_SIZE: usize = 4096;
    let mut table = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &entries.len().to_le_bytes()].concat();
    let mut objects = Vec::new();
    for (architecture, file) in entries {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{architecture}");
        let object = fs::read(folder.join(file)).unwrap();
        let sizes = [TABLE_SIZE + objects.len(), object.len(), id.len()];
        table.extend(sizes.into_iter().flat_map(usize::to_le_bytes).chain(id.bytes()));
        objects.extend(object);
    }
    table.resize(TABLE_SIZE, 0);
    [table, objects].concat()
}

#[test]
fn cuda_keeps_its_contracts() {
    let Some(mut cases) = build_cuda(&empty_test_folder()) else { return };
    run(&mut cases);
}

#[test]
fn hip_keeps_its_contracts_with_either_twin_compiler() {
    let Some(mut cases) = build_hip(&empty_test_folder()) else { return };
    run(&mut cases);
    let Some(nvrtc) = required_variable("TGRT_NVRTC_LIB") else { return };
    // NVRTC looks for a CUDA driver, and must survive finding the stand-in.
    fs::copy(CUDA.library(), cases.get_current_dir().unwrap().join(CUDA.soname)).unwrap();
    run(cases.env("TGRT_NVRTC_LIB", nvrtc).env("PATH", "").arg("a_twin_gives_a_kernel_its_effect"));
}

#[test]
fn a_symbol_can_be_hidden() {
    let folder = empty_test_folder();
    let Some(mut cases) = build_cuda(&folder) else { return };
    let hide = |symbol: &str| {
        let mut script = Command::new(source("hide-symbol.sh"));
        script.arg(CUDA.library()).arg(symbol).arg(folder.join(CUDA.soname));
        script
    };
    assert!(!hide("cuGraph").output().unwrap().status.success());
    run(&mut hide("cuGraphLaunch"));
    run(cases.arg("queued_work_finishes_with_no_one_waiting"));
    let failed = cases.env("LD_BIND_NOW", "1").output().unwrap();
    assert!(String::from_utf8_lossy(&failed.stderr).contains("undefined symbol: cuGraphLaunch"));
}
