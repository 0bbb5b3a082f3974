//! The generated entry: arguments, groups, and what a library may hold.

use tgrt::Arg::{self, Bytes, F32, F64, I32, I64};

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
