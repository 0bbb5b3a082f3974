//! Conversions. An integer result is extended, because its register may be wider than its type.

use super::{Builder, Statement, float};
use crate::error::Parsed;
use crate::program::{Mode, Operation};
use crate::rounding::{from_integer, infinity, to_integral, widen};
use crate::types::Type;

// Variants of a conversion between floats.
const INTEGRAL: u8 = 1;
const FINITE: u8 = 2;

pub fn decode<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let (to, from) = (s.ty()?, s.ty()?);
    let integral = if from.is_float() { s.round("i") } else { None };
    let round = if to.is_float() && integral.is_none() { s.round("") } else { integral };
    let (operation, must_round): (Operation, _) = match (from.is_float(), to.is_float()) {
        (false, false) => (between_integers, false),
        (false, true) => (integer_to_float, true),
        (true, false) => (float_to_integer, true),
        (true, true) => (between_floats, to.bits < from.bits),
    };
    if must_round && round.is_none() {
        return Err("Rounding modifier required for instruction 'cvt'".into());
    }
    let finite = to.is_float() && from.is_float() && s.flag("satfinite");
    let mode = Mode {
        ty: Type { packed: false, ..to },
        from,
        round: round.unwrap_or_default(),
        ftz: s.flag("ftz"),
        sat: s.flag("sat"),
        relu: s.flag("relu"),
        variant: u8::from(integral.is_some()) * INTEGRAL + u8::from(finite) * FINITE,
    };
    let (dst, sources) = builder.operands(s, 1 + usize::from(to.packed), from)?;
    if let [high, low] = sources[..] {
        let halves =
            [low, high].map(|source| builder.compute_temporary(operation, mode, &[source]));
        builder.pack_halves(dst, halves);
    } else {
        builder.compute(operation, mode, dst, &sources);
    }
    Ok(())
}

/// In a conversion, `.ftz` applies only to single precision.
fn read(m: &Mode, raw: u64) -> f64 {
    widen(m.from, float::flush(m.from, m.ftz && m.from == Type::F32, raw))
}

fn between_integers(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    if m.sat { m.ty.saturate(m.from.number(a)) } else { m.ty.extend(m.from.extend(a)) }
}

fn integer_to_float(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    float::finish(m, from_integer(m.ty, m.round, m.from.number(a)))
}

fn float_to_integer(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let value = read(m, a);
    if value.is_nan() && (m.from == Type::F64 || m.ty.bits == 64) {
        return m.ty.extend(m.ty.sign_bit());
    }
    m.ty.saturate(to_integral(m.round, value) as i128)
}

fn between_floats(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let value =
        if m.variant & INTEGRAL != 0 { to_integral(m.round, read(m, a)) } else { read(m, a) };
    let raw = float::write(&Mode { ftz: m.ftz && m.ty == Type::F32, ..*m }, value);
    // Under `.satfinite`, infinity becomes the largest finite value, whose bits are one less.
    raw - u64::from(m.variant & FINITE != 0 && raw & !m.ty.sign_bit() == infinity(m.ty))
}
