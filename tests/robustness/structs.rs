//! Structs that are passed by value to C kernels, in every way that the calling convention has.

use tgrt::ErrorKind::{InvalidArgument, Unsupported};
use tgrt::{Arg, Binary, Device, Grid, ParamKind, Signature};

use crate::kernel::*;
use crate::sandbox::{assert_fails, output_of, sandbox};

const SHAPES: &str = include_str!("kernels/structs.c");
const GROUPS: usize = 3;

fn assert_arguments_arrive(device: &Device, binary: &Binary) {
    assert_eq!(binary.entries().len(), SHAPES.matches("\nSHAPE(").count());
    for entry in binary.entries() {
        let Signature::Known(params) = &entry.signature else { panic!("{entry}") };
        assert_eq!(params[2].kind, ParamKind::Bytes);
        // Adjacent bytes differ, and no combination of these bytes is a NaN.
        let mut bytes = (1..0x70).cycle();
        let values: Vec<Vec<u8>> = (params[2..params.len() - 1].iter())
            .map(|param| bytes.by_ref().take(param.size as usize).collect())
            .collect();
        let is_padding = |size, at| entry.name == "padded" && size == 16 && at >= 12;
        let expected = values.iter().flat_map(|value| {
            (0..value.len()).map(|at| (!is_padding(value.len(), at)).then_some(value[at]))
        });
        let expected: Vec<_> = expected.collect();
        let out = buffer(device, &vec![0; GROUPS * expected.len()]);
        let mut args = vec![Arg::from(&out), Arg::I32(expected.len() as i32)];
        args.extend(values.iter().map(|value| Arg::Bytes(value)).chain([Arg::GroupId(0)]));
        let kernel = device.load(binary, &entry.name).unwrap();
        // SAFETY: the kernel stays within its buffers, and nothing races with it.
        unsafe { device.queue().launch(&kernel, &Grid::new([GROUPS as u32]), &args) }.unwrap();
        for got in contents(&out).chunks(expected.len()) {
            let got = got.iter().zip(&expected).map(|(&got, wanted)| wanted.and(Some(got)));
            assert_eq!(Vec::from_iter(got), expected, "{}", entry.name);
        }
    }
}

#[test]
fn every_shape_arrives_whole_from_either_compiler_and_from_stored_bytes() {
    sandbox!();
    for _ in each_compiler() {
        let binary = compile_for("native", SHAPES, &["-O1"]).unwrap();
        assert_arguments_arrive(&cpu(), &Binary::from_bytes(binary.as_bytes()).unwrap());
    }
}

#[test]
fn one_group_takes_a_struct_of_its_exact_size() {
    sandbox!();
    let source = "struct s { float a; int b, c; };
        void k(int *out, struct s s) { *out = s.a * s.b + s.c; }";
    let device = cpu();
    let kernel = device.compile(source, "k", &Default::default()).unwrap();
    let value = [2_f32.to_le_bytes(), 20_i32.to_le_bytes(), 2_i32.to_le_bytes()];
    assert_eq!(answer(&device, &kernel, &[Arg::Bytes(value.as_flattened())]), 42);
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    let short = unsafe {
        device.queue().launch(&kernel, &Grid::new([1]), &[Arg::Null, Arg::Bytes(&[0; 8])])
    };
    assert_fails(short, InvalidArgument, &["`struct s s`", "BYTES of size 12"]);
}

#[test]
fn a_struct_with_an_unnamed_bit_field_arrives_whole_or_is_refused() {
    sandbox!();
    let shapes = [
        "struct { double d; float x; int : 32; }",
        "struct { float x; int : 3; double d; }",
        "struct { long long n; float x; char : 8; }",
        "struct { struct { float x; int : 32; } inner; double x; }",
        "struct { float x; int : 0; float y; }",
        "union { float x; int : 32; }",
        "union { double x; long long : 64; }",
    ];
    let kernel = |(shape, n)| {
        format!(
            "typedef {shape} s{n};
            void k{n}(int *out, s{n} s, int after) {{ *out = (s.x == ((s{n} *)(out + 4))->x) + after; }}\n"
        )
    };
    let source: String = shapes.iter().zip(0..).map(kernel).collect();
    let (device, value) = (cpu(), [0x41; 16]);
    for compiler in each_compiler() {
        let binary = compile_for("native", &source, &[]).unwrap();
        let mut passed = 0;
        for entry in binary.entries() {
            let Signature::Known(params) = &entry.signature else {
                assert_fails(device.load(&binary, &entry.name), Unsupported, &["a pointer"]);
                continue;
            };
            let out = buffer(&device, &[0x41; 32]);
            let args =
                [Arg::from(&out), Arg::Bytes(&value[..params[1].size as usize]), Arg::I32(6)];
            let kernel = device.load(&binary, &entry.name).unwrap();
            // SAFETY: the kernel stays within its buffers, and nothing races with it.
            unsafe { device.queue().launch(&kernel, &Grid::new([1]), &args) }.unwrap();
            assert_eq!(contents(&out)[..4], 7_i32.to_le_bytes(), "{compiler:?} {entry}");
            passed += 1;
        }
        assert!(passed > 0, "{compiler:?}");
    }
}

#[test]
fn a_prebuilt_struct_whose_padding_could_hide_a_bit_field_is_refused() {
    sandbox!();
    let source = "struct hole { double d; float x; int : 32; }; void hole(struct hole s) {}
        union either { float x; int : 32; }; void either(union either s) {}
        struct full { double d; float x, y; }; void full(struct full s) {}";
    let Some(gcc) = gcc() else { return };
    std::fs::write("k.c", source).unwrap();
    output_of(std::process::Command::new(gcc).args(["-gdwarf-5", "-c", "k.c"]));
    let binary = Binary::from_bytes(&std::fs::read("k.o").unwrap()).unwrap();
    for name in ["either"].into_iter().chain(IS_X86.then_some("hole")) {
        assert_fails(cpu().load(&binary, name), Unsupported, &["pass a pointer"]);
    }
    cpu().load(&binary, "full").unwrap();
}

#[test]
fn a_struct_that_compilers_may_pass_differently_or_that_is_huge_is_refused() {
    sandbox!();
    let everywhere = [
        "",
        // Where `long double` is `double`, an ordinary struct holds it.
        if LONG_DOUBLE_IS_DOUBLE { "_Alignas(16) long double x;" } else { "long double x;" },
        "float __attribute__((vector_size(32))) x;",
        "_Alignas(16) long x; long y[9];",
        "__int128 x : 3; long y[9];",
        "int n; float x[];",
        "_Atomic float x;",
        "char c[9000];",
    ];
    let on_x86 =
        ["float x; int n : 3;", "float x; int : 32;", "char c; __attribute__((packed)) int n;"];
    // Windows passes a struct by its size, whatever its members are.
    let by_members = ["_Float16 x, y;"].iter().chain(on_x86.iter().filter(|_| IS_X86));
    let refused = everywhere.iter().chain(by_members.filter(|_| !cfg!(windows))).zip(0..);
    let kernel =
        |(members, n)| format!("struct s{n} {{ {members} }}; void k{n}(struct s{n} s) {{}}\n");
    let source: String = refused.clone().map(kernel).collect();
    for _ in each_compiler() {
        let binary = compile_for("native", &source, &[]).unwrap();
        for (members, n) in refused.clone() {
            println!("{members}");
            assert_fails(cpu().load(&binary, &format!("k{n}")), Unsupported, &["pass a pointer"]);
        }
    }
}
