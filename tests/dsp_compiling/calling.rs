//! The entry function that libtgrt generates for the DSP: arguments, groups, and invalid requests.

use tgrt::Arg::{self, Bytes, F32, F64, GroupId, I32, I64};
use tgrt::ErrorKind::Unsupported;
use tgrt::{Binary, Grid};

use crate::emulator::*;
use crate::kernel::*;
use crate::sandbox::*;

const CALLING: &str = include_str!("kernels/calling.c");

#[test]
fn every_kind_of_argument_arrives_in_registers_and_on_the_stack() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let binary = compile_for("hexagon", CALLING, &[]).unwrap();
    let (out, input) = (filled(&device, &[0; 10]), filled(&device, &[77]));
    let check = |name, args: &[Arg<'_>], expected: &[i64]| {
        run(&device, &binary, name, args);
        let got: Vec<_> = words(&out).into_iter().map(u64::cast_signed).collect();
        assert_eq!(&got[..expected.len()], expected, "{name}");
    };
    let (to, big) = (Arg::from(&out), -0x1234_5678_9abc);
    check(
        "padded",
        &[to, I64(big), I32(-2), I64(-big), I32(-4), I64(-5)],
        &[big, -2, -big, -4, -5],
    );
    check(
        "in_registers",
        &[to, Bytes(&[0xff]), Bytes(&[0xff; 2]), F32(-3.0), F64(big as f64)],
        &[-1, 65535, -3, big],
    );
    let rest = [
        Bytes(&[0xf9]),
        F64(big as f64),
        Bytes(&[0xd4, 0xfe]),
        Bytes(&[200]),
        F32(-9.0),
        I64(big),
        I32(-1),
        Bytes(&[1]),
    ];
    let args = [&[1, 2, 3, 4, 5, 6].map(I32)[..], &rest, &[Arg::from(&input), to]].concat();
    check("on_stack", &args, &[-7, big, -300, 200, -9, big, u32::MAX.into(), 1, 77, 91]);
}

#[test]
fn groups_run_with_x_fastest_and_fresh_arguments() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let kernel = device.compile(CALLING, "groups", &Default::default()).unwrap();
    let out = filled(&device, &[0; 13]);
    let args = [Arg::from(&out), GroupId(2), I32(0), I32(0), I32(10), GroupId(1), GroupId(0)];
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    unsafe { device.queue().launch(&kernel, &Grid::new([3, 2, 2]), &args) }.unwrap();
    assert_eq!(words(&out), [12, 0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112]);
}

#[test]
fn hundreds_of_arguments_arrive() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let is_wide = |i: i64| i % 3 == 0;
    let declare = |i| format!(", {} a{i}", if is_wide(i) { "long long" } else { "int" });
    let params: String = (0..300).map(declare).collect();
    let body: String = (0..300).map(|i| format!("out[{i}] = a{i};")).collect();
    let binary =
        compile_for("hexagon", format!("void k(long long *out{params}) {{{body}}}"), &["-O0"]);
    let out = filled(&device, &[0; 300]);
    let values = (0..300).map(|i| if is_wide(i) { I64(-i) } else { I32(-i as i32) });
    run(
        &device,
        &binary.unwrap(),
        "k",
        &[Arg::from(&out)].into_iter().chain(values).collect::<Vec<_>>(),
    );
    assert_eq!(words(&out), (0..300).map(u64::wrapping_neg).collect::<Vec<_>>());
}

#[test]
fn a_bad_request_gets_its_code_and_runs_nothing() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let binary = compile_for("hexagon", include_str!("kernels/requests.c"), &[]).unwrap();
    let kernel = device.load(&binary, "invoke").unwrap();
    let counted = binary.entries().iter().position(|entry| entry.name == "counted").unwrap() as u32;
    let outcome = |scalars, request: &[u32]| {
        let request = buffer(&device, object::pod::bytes_of_slice(request));
        let args = [I32(scalars), Arg::from(&request), I32(request.size() as i32)];
        let answer = answer(&device, &kernel, &args);
        (answer / 100, answer % 100)
    };
    let (plain, with_handle, good) = (0x0201_0100, 0x0201_0101, [counted, 3, 2, 1, 0, 1, 0, 0, 0]);
    assert_eq!(outcome(plain, &good), (0, 6));
    assert_eq!(outcome(0x0101_0100, &good), (0, 0));
    assert_eq!(outcome(0x0202_0100, &good), (1, 0));
    assert_eq!(outcome(plain, &good[..8]), (2, 0));
    assert_eq!(outcome(plain, &good[..2]), (2, 0));
    assert_eq!(outcome(plain, &[counted, 1, 1, 1, 1, 1, 64, 0, 0, 4]), (2, 0));
    assert_eq!(outcome(plain, &[2, 1, 1, 1, 0, 0]), (3, 0));
    assert_eq!(outcome(plain, &[counted, 1, 1, 1, 0, 0]), (4, 0));
    assert_eq!(outcome(plain, &[counted, 1, 1, 1, 0, 1, 0, 0, 4]), (4, 0));
    assert_eq!(outcome(with_handle, &[counted, 1, 1, 1, 1, 1, 64, 65, 0, 4]), (4, 0));
    // The emulator maps nothing.
    assert_eq!(outcome(with_handle, &[counted, 1, 1, 1, 1, 1, 64, 0, 0, 4]), (5, 0));
}

#[test]
fn a_stored_binary_still_runs() {
    sandbox!();
    let binary = Binary::from_bytes(include_bytes!("../fixtures/v1-hexagonv65.tgbin")).unwrap();
    assert_fails(cpu().load(&binary, "weigh"), Unsupported, &["hexagonv65"]);
    let Some(device) = dsp() else { return };
    let weigh = device.load(&binary, "weigh").unwrap();
    let x = buffer(&device, [0.75_f32, 1.25, 1.75].map(f32::to_le_bytes).as_flattened());
    for expected in [1321, 2321] {
        assert_eq!(answer(&device, &weigh, &[Arg::from(&x), I32(3), F32(2.0)]), expected);
    }
    assert_fails(device.load(&binary, "refused"), Unsupported, &["struct pair"]);
}
