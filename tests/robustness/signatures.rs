//! Reading kernel signatures from DWARF, which must give the same results for clang and gcc.

use tgrt::ErrorKind::{InvalidArgument, Unsupported};
use tgrt::ParamKind::{Buffer, Float, Signed, Unsigned};
use tgrt::{Arg, Binary, Grid, Param, ParamKind, Signature};

use crate::kernel::*;
use crate::sandbox::{assert_fails, sandbox};

const TYPES: &str = include_str!("kernels/types.c");

#[track_caller]
fn params<'a>(binary: &'a Binary, name: &str) -> &'a [Param] {
    match &binary.entries().iter().find(|entry| entry.name == name).unwrap().signature {
        Signature::Known(params) => params,
        other => panic!("{name} is {other:?}"),
    }
}

fn assert_signatures(binary: &Binary) {
    let shapes: [(&str, &[(ParamKind, u32)]); 6] = [
        ("none", &[]),
        (
            "integers",
            &[(Signed, 1), (Unsigned, 2), (Signed, 4), (Unsigned, 4), (Signed, 8), (Unsigned, 8)],
        ),
        ("others", &[(Unsigned, 1), (Signed, 4), (Float, 2), (Float, 4), (Float, 8)]),
        ("inlined", &[(Buffer, 8), (Signed, 8), (Signed, 4)]),
        ("caller", &[(Buffer, 8), (Signed, 8), (Signed, 4)]),
        ("label", &[(Signed, 2)]),
    ];
    for (name, expected) in shapes {
        let found: Vec<_> =
            params(binary, name).iter().map(|param| (param.kind, param.size)).collect();
        assert_eq!(found, expected, "{name}");
    }
    let pointers = params(binary, "pointers");
    assert_eq!([0, 1].map(|index| pointers[index].to_string()), ["float *out", "input in"]);
    let found: Vec<_> = pointers.iter().map(|param| (param.read_only, param.alignment)).collect();
    assert_eq!(found, [(false, 4), (true, 4), (true, 1), (false, 8)]);
    let alignments: Vec<_> =
        params(binary, "aligned").iter().map(|param| param.alignment).collect();
    assert_eq!(alignments, [16, 4, 1, 8]);
}

#[test]
fn every_sort_of_parameter_is_read_whatever_the_flags() {
    sandbox!();
    let variants: [&[&str]; 6] = [
        &[],
        &["-O0", "-g0"],
        &["-gdwarf-4", "-g1"],
        &["-gdwarf-5", "-gz"],
        &["-gsplit-dwarf"],
        &["-fdebug-types-section"],
    ];
    for _ in each_compiler() {
        for flags in variants {
            println!("{flags:?}");
            assert_signatures(&compile_for(BASELINE, TYPES, flags).unwrap());
        }
    }
}

#[test]
fn signatures_are_read_for_the_other_architecture() {
    sandbox!();
    if clang().is_some() {
        assert_signatures(
            &compile_for(if IS_X86 { "aarch64" } else { "x86-64" }, TYPES, &[]).unwrap(),
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_foreign_object_is_checked_only_if_it_has_full_debug_information() {
    sandbox!();
    for compiler in each_compiler() {
        let built =
            |flag| Binary::from_bytes(&object(&compiler, "types.c", &["-O2", flag])).unwrap();
        assert_signatures(&built("-g"));
        assert!(params(&built("-gdwarf-4"), "aligned")[1].alignment <= 4);
        for flag in ["-g0", "-g1"] {
            let binary = built(flag);
            let mixed = binary.entries().iter().find(|entry| entry.name == "mixed").unwrap();
            assert_eq!(mixed.signature, Signature::Unknown, "{flag}");
        }
    }
}

#[test]
fn narrow_scalars_arrive_and_a_mismatch_names_the_parameter() {
    sandbox!();
    for _ in each_compiler() {
        let device = cpu();
        let mixed = device.compile(TYPES, "mixed", &Default::default()).unwrap();
        let rest =
            [Arg::Bytes(&[1]), Arg::Bytes(&[-100_i8 as u8]), Arg::Bytes(&[0, 0x48]), Arg::I32(-1)];
        assert_eq!(answer(&device, &mixed, &rest), 91);
        let wrong = [Arg::Null, rest[0], rest[1], Arg::F32(8.0), rest[3]];
        // SAFETY: the kernel stays within its buffers, and nothing races with it.
        let result = unsafe { device.queue().launch(&mixed, &Grid::new([1]), &wrong) };
        assert_fails(result, InvalidArgument, &["mixed", "argument 3", "_Float16 half"]);
    }
}

#[test]
fn an_unsupported_parameter_affects_only_its_own_kernel() {
    sandbox!();
    let refused = [
        ("by_vector", "`float4 vector`"),
        ("by_long_double", "`long double wide`"),
        ("by_complex", "parameter 0"),
        ("by_int128", "`__int128 wide`"),
        ("variadic", "variable number"),
        ("returns_struct", "returns a struct"),
    ];
    for _ in each_compiler() {
        let (device, binary) = (cpu(), compile_for("native", TYPES, &[]).unwrap());
        for (name, phrase) in refused {
            if name == "by_long_double" && LONG_DOUBLE_IS_DOUBLE {
                assert_eq!(params(&binary, name)[0].size, 8);
                continue;
            }
            assert_fails(device.load(&binary, name), Unsupported, &[name, phrase]);
        }
        let caller = device.load(&binary, "caller").unwrap();
        assert_eq!(answer(&device, &caller, &[Arg::I64(0), Arg::I32(6)]), 6);
    }
}

/// The caller of an old-style definition passes a `float` as a `double`.
#[test]
fn an_old_style_float_parameter_is_not_misread() {
    sandbox!();
    for _ in each_compiler() {
        let source = "void k(out, x) int *out; float x; { *out = x; }";
        let result = cpu().compile(source, "k", &flags(&["-std=gnu11"]));
        assert_fails(result, Unsupported, &["prototype"]);
    }
}
