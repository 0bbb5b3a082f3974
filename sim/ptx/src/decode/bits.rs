//! Logic, shifts and bit fields.

use super::{Builder, Statement};
use crate::error::Parsed;
use crate::program::{Mode, Operation};
use crate::types::Type;

pub fn decode<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    let mut mode = Mode { ty: s.ty()?, ..Mode::default() };
    if matches!(s.opcode, "shf" | "bmsk" | "szext") {
        mode.sat = s.required_choice(&[("clamp", true), ("wrap", false)])?;
    }
    let opcode = s.opcode;
    let (count, operation): (_, Operation) = match opcode {
        "and" => (2, |_, [a, b, ..]| a & b),
        "or" => (2, |_, [a, b, ..]| a | b),
        "xor" => (2, |_, [a, b, ..]| a ^ b),
        "not" => (1, |_, [a, ..]| !a),
        "cnot" => (1, |m, [a, ..]| (m.ty.truncate(a) == 0).into()),
        "lop3" => (4, apply_truth_table),
        "shl" => (2, |_, [a, b, ..]| a.unbounded_shl(b as u32)),
        "shr" if mode.ty.is_signed() => {
            (2, |m, [a, b, ..]| (m.ty.extend(a) as i64).unbounded_shr(b as u32) as u64)
        }
        "shr" => (2, |m, [a, b, ..]| m.ty.truncate(a).unbounded_shr(b as u32)),
        "shf" if s.required_choice(&[("l", true), ("r", false)])? => {
            (3, |m, [a, b, c, _]| join_halves(a, b) << bit_count(m, c) >> 32)
        }
        "shf" => (3, |m, [a, b, c, _]| join_halves(a, b) >> bit_count(m, c)),
        "popc" => (1, |m, [a, ..]| m.ty.truncate(a).count_ones().into()),
        "clz" => (1, |m, [a, ..]| (m.ty.truncate(a).leading_zeros() + m.ty.width() - 64).into()),
        "bfind" if s.flag("shiftamt") => {
            (1, |m, [a, ..]| top_bit(m, a).map_or(u32::MAX, |bit| m.ty.width() - 1 - bit).into())
        }
        "bfind" => (1, |m, [a, ..]| top_bit(m, a).unwrap_or(u32::MAX).into()),
        "brev" => (1, |m, [a, ..]| a.reverse_bits() >> (64 - m.ty.bits)),
        "bfe" => (3, extract_field),
        "bfi" => (4, insert_field),
        "bmsk" => (2, |m, [a, b, ..]| ones(bit_count(m, b)) << bit_count(m, a)),
        "szext" => (2, |m, [a, b, ..]| extract_field(m, [a, 0, bit_count(m, b).into(), 0])),
        _ => (3, permutation(s)),
    };
    builder.elementwise(s, count, operation, mode)
}

fn join_halves(low: u64, high: u64) -> u64 {
    high << 32 | Type::U32.truncate(low)
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// A bit count under `.clamp` or `.wrap`.
fn bit_count(m: &Mode, raw: u64) -> u32 {
    if m.sat { (raw as u32).min(32) } else { raw as u32 % 32 }
}

/// `lop3`: applies the 8-row truth table in `table` to each bit of `a`, `b` and `c`.
fn apply_truth_table(_: &Mode, [a, b, c, table]: [u64; 4]) -> u64 {
    let pick = |value: u64, input_bit: u32| if input_bit != 0 { value } else { !value };
    let rows = (0..8).filter(|row| table >> row & 1 != 0);
    rows.fold(0, |all, row| all | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
}

/// The highest bit that differs from the sign.
fn top_bit(m: &Mode, raw: u64) -> Option<u32> {
    let number = m.ty.number(raw);
    if number < 0 { !number } else { number }.checked_ilog2()
}

fn extract_field(m: &Mode, [a, start, length, _]: [u64; 4]) -> u64 {
    let (start, length) = (u32::from(start as u8), (length as u8).min(64));
    if length == 0 {
        return 0;
    }
    Type::new(m.ty.kind, length).extend(m.ty.number(a).unbounded_shr(start) as u64)
}

fn insert_field(_: &Mode, [field, base, start, length]: [u64; 4]) -> u64 {
    let start = u32::from(start as u8);
    let mask = ones((length as u8).into()).unbounded_shl(start);
    base & !mask | field.unbounded_shl(start) & mask
}

/// `prmt`: each 4-bit selector picks one of the eight bytes of `a` and `b`. If its top bit is set,
/// the result is that byte's sign, replicated.
fn permute(a: u64, b: u64, selectors: u64) -> u64 {
    let bytes = join_halves(a, b).to_le_bytes();
    let picked = [0, 4, 8, 12].map(|shift| {
        let byte = bytes[(selectors >> shift & 7) as usize];
        if selectors >> shift & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    });
    u32::from_le_bytes(picked).into()
}

/// Each named mode of `prmt` is four ordinary selectors, of which the last operand picks one.
fn permutation(s: &mut Statement) -> Operation {
    fn preset<const SELECTORS: u64>(_: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
        permute(a, b, SELECTORS >> (c % 4 * 16))
    }
    s.choice::<Operation>(&[
        ("f4e", preset::<0x6543_5432_4321_3210>),
        ("b4e", preset::<0x0123_7012_6701_5670>),
        ("rc8", preset::<0x3333_2222_1111_0000>),
        ("ecl", preset::<0x3333_3222_3211_3210>),
        ("ecr", preset::<0x3210_2210_1110_0000>),
        ("rc16", preset::<0x3232_1010_3232_1010>),
    ])
    .unwrap_or(|_, [a, b, c, _]| permute(a, b, c))
}
