//! Tests the in-memory linker on the output of real compilers and assemblers.

use std::collections::HashSet;

use tgrt::ErrorKind::{Compile, NotFound, Unsupported};
use tgrt::{Arg, Binary, Kernel};

use crate::kernel::*;
use crate::sandbox::{assert_fails, sandbox, skip_under_qemu};

pub const LINKING: &str = include_str!("kernels/linking.c");

#[track_caller]
pub fn assert_links(binary: &Binary) {
    let device = cpu();
    let failed_line = answer(&device, &device.load(binary, "k").unwrap(), &[Arg::I32(1)]);
    assert_eq!(failed_line, 0, "a check in linking.c failed");
}

/// The kilobytes of memory behind the mappings of code, and how many mappings there are.
fn code_memory() -> (usize, usize) {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let resident = maps.split("tgrt-code").skip(1).map(|rest| {
        let line = rest.split_once("Rss:").unwrap().1;
        line.split_whitespace().next().unwrap().parse::<usize>().unwrap()
    });
    resident.fold((0, 0), |(total, count), size| (total + size, count + 1))
}

#[test]
fn data_tables_and_calls_link_under_any_flags() {
    sandbox!();
    let variants: [&[&str]; 5] = [
        &["-O0"],
        &["-O3"],
        &["-fcommon", "-fvisibility=default", "-fno-plt"],
        &["-Os", "-ffunction-sections", "-fdata-sections"],
        &["-fstack-protector-all", "-fasynchronous-unwind-tables"],
    ];
    for _ in each_compiler() {
        for flags in variants {
            println!("{flags:?}");
            assert_links(&compile_for(BASELINE, LINKING, flags).unwrap());
        }
        assert_links(&compile_for("native", LINKING, &[]).unwrap());
    }
}

#[test]
fn objects_built_elsewhere_link_in_any_code_model() {
    sandbox!();
    let mut variants: Vec<&[&str]> = vec![
        &[],
        &["-O2", "-g", "-fPIE"],
        &["-O0", "-fno-pic", "-fcommon"],
        &["-O3", "-fno-pic"],
        &["-O2", "-fno-pic", "-mcmodel=large"],
    ];
    if IS_X86 {
        variants.push(&["-O2", "-fPIC", "-mcmodel=large"]);
        variants.push(&["-O2", "-fPIC", "-mcmodel=medium"]);
    }
    for compiler in each_compiler() {
        for flags in &variants {
            println!("{flags:?}");
            assert_links(&Binary::from_bytes(&object(&compiler, "linking.c", flags)).unwrap());
        }
    }
}

#[test]
fn assembly_takes_its_arguments_as_given() {
    sandbox!();
    for compiler in each_compiler() {
        for flags in [&[][..], &["-g"]] {
            let binary = Binary::from_bytes(&object(&compiler, "add.S", flags)).unwrap();
            assert_eq!(binary.entries()[0].signature, tgrt::Signature::Unknown);
            let device = cpu();
            let add = device.load(&binary, "add").unwrap();
            assert_eq!(answer(&device, &add, &[Arg::I32(-30), Arg::F32(7.0)]), 77);
        }
    }
}

#[test]
fn half_and_bfloat_casts_round_to_nearest_even_without_hardware() {
    sandbox!();
    let tie = 1.0 + 2f32.powi(-11);
    let cases = [
        ("float_to_half", Arg::F32(tie), 0x3c00),
        ("float_to_half", Arg::F32(tie.next_up()), 0x3c01),
        ("float_to_half", Arg::F32(1.0 + 3.0 * 2f32.powi(-11)), 0x3c02),
        ("float_to_half", Arg::F32(-65520.0), 0xfc00),
        ("float_to_half", Arg::F32(2f32.powi(-24)), 0x0001),
        // Converting through a float would round twice, and give 0x3c00.
        ("double_to_half", Arg::F64(f64::from(tie).next_up()), 0x3c01),
        ("half_to_float", Arg::Bytes(&[0xff, 0x7b]), 65504f32.to_bits()),
        ("float_to_bfloat", Arg::F32(f32::from_bits(0x3f80_8000)), 0x3f80),
        ("float_to_bfloat", Arg::F32(f32::from_bits(0x3f81_8000)), 0x3f82),
        ("bfloat_to_float", Arg::Bytes(&[0x49, 0x40]), 0x4049_0000),
    ];
    for compiler in each_compiler() {
        let binary = compile_for(BASELINE, include_str!("kernels/casts.c"), &[]).unwrap();
        let device = cpu();
        // Older gccs have no bfloat.
        let has_bfloat = binary.entries().len() == 5
            || !compiler.ends_with("gcc") && !compiler.ends_with(format!("{TRIPLE}-gcc"));
        for (name, value, bits) in cases {
            if has_bfloat || !name.contains("bfloat") {
                let cast = device.load(&binary, name).unwrap();
                assert_eq!(answer(&device, &cast, &[value]) as u32, bits, "{name} {value:?}");
            }
        }
    }
}

#[test]
fn helper_functions_that_no_shared_library_has_are_supplied() {
    sandbox!();
    let source = include_str!("../portable/kernels/helpers.c");
    for compiler in each_compiler() {
        // Built elsewhere, code for aarch64 calls a helper for each atomic operation.
        let foreign = object(&compiler, "../../portable/kernels/helpers.c", &["-O2", "-w"]);
        let native = compile_for("native", source, &["-w"]).unwrap();
        for binary in [native, Binary::from_bytes(&foreign).unwrap()] {
            let device = cpu();
            let failed_line = answer(&device, &device.load(&binary, "k").unwrap(), &[]);
            assert_eq!(failed_line, 0, "a check in helpers.c failed");
        }
    }
}

#[test]
fn what_cannot_be_linked_is_refused_by_name() {
    sandbox!();
    let cases = [
        ("int missing(void);", "missing()", Compile, "`missing`"),
        ("extern int nowhere;", "nowhere", Compile, "`nowhere`"),
        ("", "undeclared()", Compile, "undeclared"),
        ("_Thread_local int own;", "own++", Unsupported, "thread-local"),
        (
            "volatile int x; __attribute__((constructor)) void c(void) { x = 1; }",
            "x",
            Unsupported,
            "constructors",
        ),
        ("char huge[3 << 29];", "huge[1]", Unsupported, "1 GiB"),
    ];
    for _ in each_compiler() {
        for (before, value, kind, phrase) in cases {
            let source = before.to_owned() + &storing(value);
            assert_fails(evaluate(source, &Default::default()), kind, &[phrase]);
        }
        let hidden = "static void k(int *out) {} void other(void) {}";
        assert_fails(evaluate(hidden, &Default::default()), NotFound, &["static", "other"]);
    }
}

#[test]
fn libm_is_reached_from_8_gib_away() {
    sandbox!();
    let binaries: Vec<_> =
        each_compiler().map(|_| compile_for(BASELINE, LINKING, &[]).unwrap()).collect();
    let device = cpu();
    let libc = libc::qsort as *const () as usize;
    // Reserving these fills every address gap near libc, which forces the kernel's code far away.
    let mut reserved = Vec::new();
    while reserved.len() < (9 << 30) / (4 << 20) {
        reserved
            .push(memmap2::MmapOptions::new().len(4 << 20).no_reserve_swap().map_anon().unwrap());
    }
    for binary in binaries {
        let kernel = device.load(&binary, "k").unwrap();
        assert!(kernel.native().abs_diff(libc) > 8 << 30);
        assert_eq!(answer(&device, &kernel, &[Arg::I32(1)]), 0);
    }
}

#[test]
fn static_data_is_shared_by_a_binary_and_fresh_when_loaded_again() {
    sandbox!();
    let source = "int n = 5; static int m; void k(int *out) { *out = ++n + ++m; }";
    let (device, binary) = (cpu(), compile_for("native", source, &[]).unwrap());
    let neighbour = device.compile(storing(1), "k", &Default::default()).unwrap();
    let (first, second) = (device.load(&binary, "k").unwrap(), device.load(&binary, "k").unwrap());
    assert_eq!([&first, &second].map(|kernel| answer(&device, kernel, &[])), [7, 9]);
    let other = cpu();
    assert_eq!(answer(&other, &other.load(&binary, "k").unwrap(), &[]), 7);
    assert_eq!(answer(&device, &neighbour, &[]), 1);
}

#[test]
fn small_kernels_share_pages_and_freeing_returns_them() {
    if skip_under_qemu("ignores advice to free shared pages") {
        return;
    }
    sandbox!();
    const COUNT: i32 = 2000;
    let Some(compiler) = gcc() else { return };
    let template = object(&compiler, "add.S", &[]);
    let constant = template.windows(4).position(|word| word == [100, 0, 0, 0]).unwrap();
    let device = cpu();
    let run = |kernel: &Kernel| {
        let out = buffer(&device, &[0; 4]);
        let args = [Arg::from(&out), Arg::I32(0), Arg::F32(0.0)];
        // SAFETY: the kernels stay within their buffers, and nothing races with them.
        unsafe { kernel.run(&tgrt::Grid::new([1]), &args, 0..1) }.unwrap();
        i32::from_le_bytes(contents(&out).try_into().unwrap())
    };
    let load = |value: i32| {
        let mut bytes = template.clone();
        bytes[constant..][..4].copy_from_slice(&value.to_le_bytes());
        device.load(&Binary::from_bytes(&bytes).unwrap(), "add").unwrap()
    };
    let mut kernels: Vec<_> = (0..COUNT).map(load).collect();
    assert!(kernels.iter().map(run).eq(0..COUNT));
    let pages: HashSet<_> = kernels.iter().map(|kernel| kernel.native() / 4096).collect();
    assert!(pages.len() <= COUNT as usize / 32, "{} pages", pages.len());

    let (full, _) = code_memory();
    let survivor = kernels.swap_remove(1000);
    drop(kernels);
    let (left, _) = code_memory();
    assert!(left * 8 < full, "{left} of {full} KiB are left");
    assert_eq!([run(&survivor), run(&load(-1))], [1000, -1]);
    drop(survivor);
    assert_eq!(code_memory(), (0, 0));
}
