//! Compiles ordinary kernels to PTX with clang, runs them in the interpreter, and compares the
//! results with the same calculation in Rust. Each kernel runs at several optimisation levels.

mod support;

use std::env;
use std::process::Command;
use std::sync::LazyLock;

use support::{Device, compile, random, skip};
use tgrt_sim_ptx::FaultKind;

const CLANG_OPTIONS: [&str; 3] = ["-O3", "-O0 -g", "-O2 -gline-tables-only"];

/// Returns a device loaded with ordinary.cu for each set of options. The file is compiled once.
fn compiled_variants() -> impl Iterator<Item = Device> {
    static PTX_VARIANTS: LazyLock<Option<Vec<String>>> = LazyLock::new(|| {
        CLANG_OPTIONS.iter().map(|options| compile("ordinary.cu", options)).collect()
    });
    if PTX_VARIANTS.is_none() {
        skip("the kernels could not be compiled");
    }
    PTX_VARIANTS.iter().flatten().map(|text| Device::load(text))
}

fn integers(seed: u64, count: usize) -> Vec<i32> {
    random(seed).take(count).map(|value| (value % 41) as i32 - 20).collect()
}

fn upload(device: &Device, values: &[i32]) -> u64 {
    device.upload(values.iter().map(|value| value.to_le_bytes()))
}

#[test]
fn saxpy_is_correct_and_faults_when_n_exceeds_the_buffers() {
    for device in compiled_variants() {
        let (x, y) = (integers(1, 400), integers(2, 400));
        let [xs, ys] = [&x, &y].map(|v| device.upload(v.iter().map(|&i| (i as f32).to_le_bytes())));
        // `n` counts float4 elements, so the 400 floats are exactly 100.
        let run = |n| device.run("saxpy", 4, 32, &[ys, xs, 0.5f32.to_bits().into(), n]);
        run(100).unwrap();
        let expected: Vec<_> = x.iter().zip(&y).map(|(&x, &y)| y as f32 + 0.5 * x as f32).collect();
        assert_eq!(device.download(ys, f32::from_le_bytes), expected);
        assert_eq!(run(101).unwrap_err().kind, FaultKind::IllegalAddress);
    }
}

#[test]
fn a_tiled_product_synchronises_at_its_barriers() {
    const N: usize = 24;
    let (a, b) = (integers(1, N * N), integers(2, N * N));
    let dot = |i: usize| (0..N).map(|k| a[i / N * N + k] * b[k * N + i % N]).sum();
    for device in compiled_variants() {
        let arguments =
            [device.zeros(N * N * 4), upload(&device, &a), upload(&device, &b), N as u64];
        device.run_shaped("matmul", [3, 3, 1], [8, 8, 1], &arguments).unwrap();
        let expected: Vec<i32> = (0..N * N).map(dot).collect();
        assert_eq!(device.download(arguments[0], i32::from_le_bytes), expected);
    }
}

#[test]
fn a_sum_goes_through_shuffles_dynamic_shared_memory_and_atomics() {
    let values = integers(3, 3 * 1024);
    for device in compiled_variants() {
        let arguments = [device.zeros(4), upload(&device, &values)];
        device.dynamic_shared.set(128);
        device.run("total", 3, 1024, &arguments).unwrap();
        assert_eq!(device.download(arguments[0], i32::from_le_bytes), [values.iter().sum()]);
        device.dynamic_shared.set(124);
        let fault = device.run("total", 3, 1024, &arguments).unwrap_err();
        assert_eq!(fault.kind, FaultKind::IllegalAddress);
    }
}

#[test]
fn arithmetic_on_8_to_128_bit_integers_matches_rust() {
    let edges = [0, u64::MAX, u64::MAX, 1 << 63, 1, 0];
    let values: Vec<_> = edges.into_iter().chain(random(4)).take(257).collect();
    let reference = |pair: &[u64]| {
        let (a, b) = (u128::from(pair[0]), u128::from(pair[1]));
        let sum = (a * b).wrapping_add(b << 64 | a);
        let small =
            (i32::from(a as i8) * i32::from(b as i16)).wrapping_add((a as u32 % 1000) as i32);
        let bits = pair[0].rotate_left(b as u32) ^ pair[1].swap_bytes();
        (sum >> 61) as u64 ^ bits ^ (a as i64 / 7) as u64 ^ u64::from(small as u32)
    };
    for device in compiled_variants() {
        let arguments =
            [device.zeros(256 * 8), device.upload(values.iter().map(|v| v.to_le_bytes()))];
        device.run("wide", 4, 64, &arguments).unwrap();
        let expected: Vec<_> = values.windows(2).map(reference).collect();
        assert_eq!(device.download(arguments[0], u64::from_le_bytes), expected);
    }
}

#[test]
fn half_pairs_and_bfloats_are_exact_on_small_integers() {
    let values: Vec<_> = integers(5, 64).iter().map(|&i| i as f32).collect();
    let f = |x: f32| x * x + x;
    for device in compiled_variants() {
        let arguments = [device.zeros(256), device.upload(values.iter().map(|v| v.to_le_bytes()))];
        device.run("narrow", 1, 64, &arguments).unwrap();
        let expected: Vec<_> = values.iter().map(|&x| f(x) - f(x + 1.0) + 2.0 * x).collect();
        assert_eq!(device.download(arguments[0], f32::from_le_bytes), expected);
    }
}

#[test]
fn device_functions_take_structs_and_local_shared_and_global_pointers() {
    let fibonacci = |n| (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0;
    let reference = |t: i32| {
        let called = if t % 2 == 0 { fibonacci(t) } else { -t };
        // The terms of the sum in `calls`: the three incremented variables, the bumped count, the
        // doubled weight, the indirect call, a prime, and `*chosen`.
        31 + 11 + 21 + (t % 4 + 1 - 3) + 5 + called + [2, 3, 5, 7][t as usize % 4] + 200
    };
    for device in compiled_variants() {
        let out = device.zeros(64);
        // The record is {tag: -3, weight: 2.5, counts: [1, 2, 3, 4]}, as three 8-byte arguments.
        device.run("calls", 1, 16, &[out, 0xfd, 2.5f64.to_bits(), 0x0004_0003_0002_0001]).unwrap();
        let expected: Vec<_> = (0..16).map(reference).collect();
        assert_eq!(device.download(out, i32::from_le_bytes), expected);
    }
}

#[test]
fn a_failed_assertion_names_its_thread_and_condition() {
    for device in compiled_variants() {
        device.run("asserts", 2, 4, &[8]).unwrap();
        let fault = device.run("asserts", 2, 4, &[7]).unwrap_err();
        assert_eq!(fault.kind, FaultKind::Assert);
        let text = fault.to_string();
        assert!(
            text.starts_with("kernel \"asserts\", block [1, 0, 0]: thread [3, 0, 0]"),
            "{text}"
        );
        assert!(
            text.ends_with("ordinary.cu:12: asserts: Assertion `item() < limit` failed"),
            "{text}"
        );
    }
}

#[test]
fn printf_reaches_standard_output() {
    const CHILD: &str = "TGRT_SIM_PTX_TEST_CHILD";
    let Some(device) = compiled_variants().next() else { return };
    if env::var_os(CHILD).is_some() {
        let format = device.upload([*b"<%04d %.2f %5s %llx %c 100%%>\n\0"]);
        return device.run("prints", 1, 1, &[format]).unwrap();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.arg("printf_reaches_standard_output").env(CHILD, "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("<-007 2.50  text 10000000000 c 100%>\n"), "{text}");
}

#[test]
fn opencl_c_uses_vectors_and_local_memory() {
    let bytes: Vec<_> = random(6).take(512).map(|value| value as u8).collect();
    let reversed = bytes.chunks(256).flat_map(|group| group.iter().rev());
    let biases = [[1000; 4], [3000; 4]].into_iter().flatten().cycle();
    let expected: Vec<_> =
        reversed.zip(biases).map(|(&byte, bias)| u32::from(byte) + bias).collect();
    for text in ["-O0", "-O3"].iter().filter_map(|options| compile("reverse.cl", options)) {
        let device = Device::load(&text);
        let input = device.upload(bytes.iter().map(|&byte| [byte]));
        let arguments = [device.zeros(2048), input, upload(&device, &[1000])];
        device.run("reverse", 2, 64, &arguments).unwrap();
        assert_eq!(device.words(arguments[0]), expected);
    }
}
