//! Compares HVX (Hexagon vector) kernels with scalar references.

use std::collections::BTreeMap;

use tgrt::ErrorKind::InvalidArgument;
use tgrt::{Arg, Grid};

use crate::emulator::*;
use crate::kernel::*;
use crate::sandbox::*;

const VECTORS: &str = include_str!("kernels/vectors.c");

fn each_byte(a: &[u8], b: &[u8], combine: fn(u8, u8) -> u8) -> Vec<u8> {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
}

fn dot_fours(a: &[u8], b: &[u8]) -> Vec<u8> {
    let product = |(&a, &b): (&u8, &u8)| i32::from(a) * i32::from(b.cast_signed());
    let dot = |(a, b): (&[u8], &[u8])| a.iter().zip(b).map(product).sum::<i32>().to_le_bytes();
    a.chunks(4).zip(b.chunks(4)).flat_map(dot).collect()
}

#[test]
fn intrinsics_and_vectorised_loops_match_scalar_code() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let (binary, mut random) = (compile_for("hexagon", VECTORS, &[]).unwrap(), Random(1));
    let [a, b] = [(); 2].map(|()| (0..4096).map(|_| random.next() as u8).collect::<Vec<_>>());
    let (left, right) = (buffer(&device, &a), buffer(&device, &b));
    let result = |name, skipped: usize, size: usize| {
        let out = buffer(&device, &vec![0; size]);
        let inputs = [Arg::Buffer(&left, skipped), Arg::from(&right), Arg::I32(size as i32)];
        run(&device, &binary, name, &[&[Arg::from(&out)], &inputs[..]].concat());
        contents(&out)
    };
    assert_eq!(result("saturating_add", 0, 4096), each_byte(&a, &b, u8::saturating_add));
    assert_eq!(result("dot_fours", 128, 3968), dot_fours(&a[128..], &b));
    assert_eq!(result("mix", 0, 4096), each_byte(&a, &b, |a, b| a >> 1 ^ b));
    assert_eq!(result("larger", 4, 3968), each_byte(&a[4..3972], &b, u8::max));
    let average = |a, b| (u16::from(a) + u16::from(b)).div_ceil(2) as u8;
    assert_eq!(result("plain_loop", 3, 4093), each_byte(&a[3..], &b, average));
}

#[test]
fn vectorised_loops_agree_with_the_cpu() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let (source, mut random) = (include_str!("kernels/loops.c"), Random(2));
    let [a, b] = [(); 2].map(|()| (0..1024).map(|_| random.next()).collect::<Vec<_>>());
    let [got, expected] = [(device, "hexagon"), (cpu(), "native")].map(|(device, target)| {
        let binary = compile_for(target, source, &[]).unwrap();
        let (a, b) = (filled(&device, &a), filled(&device, &b));
        let result = |entry: &tgrt::Entry| {
            let out = filled(&device, &[0; 1024]);
            let args = [Arg::Buffer(&out, 8), Arg::Buffer(&a, 24), Arg::from(&b), Arg::I32(1001)];
            run(&device, &binary, &entry.name, &args);
            (entry.name.clone(), words(&out))
        };
        binary.entries().iter().map(result).collect::<BTreeMap<_, _>>()
    });
    let wrong: Vec<_> = expected.keys().filter(|&name| got[name] != expected[name]).collect();
    assert_eq!((got.len(), wrong), (14, vec![]));
}

#[test]
fn a_misaligned_vector_pointer_is_refused() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let (binary, data) = (compile_for("hexagon", VECTORS, &[]).unwrap(), filled(&device, &[0; 64]));
    for name in ["saturating_add", "mix"] {
        let args = [Arg::from(&data), Arg::Buffer(&data, 64), Arg::from(&data), Arg::I32(128)];
        let result =
            // SAFETY: the kernel stays within its buffers, and nothing races with it.
            unsafe { device.queue().launch(&device.load(&binary, name).unwrap(), &Grid::new([1]), &args) };
        assert_fails(result, InvalidArgument, &["argument 1", "128"]);
    }
}

#[test]
fn the_tool_compiles_for_hexagon_and_shows_hvx() {
    sandbox!();
    if !have_tools() || program(&["llvm-objdump-19", "llvm-objdump"]).is_none() {
        return;
    }
    std::fs::write("k.c", VECTORS).unwrap();
    let args = ["compile", "k.c", "--target", "hexagonv66", "--disassemble", "-o", "k.tgbin"];
    let printed = output_of(tool().args(args));
    assert!(printed.contains("mix(bytes128 *out, const bytes128 *a,"), "{printed}");
    assert!(!printed.contains("<unknown>"), "{printed}");
    for (name, instruction) in [("dot_fours", "vrmpy(v"), ("plain_loop", "vmem")] {
        let (_, rest) = printed.split_once(&format!("<{name}>:")).unwrap();
        assert!(rest.split(">:").next().unwrap().contains(instruction), "{printed}");
    }
    let binary = tgrt::Binary::from_bytes(&std::fs::read("k.tgbin").unwrap()).unwrap();
    assert_eq!(binary.target(), "hexagonv66");
}
