//! The tensor cores' multiply and add, for 16-bit floats, lowered to shuffles.
//!
//! Four lanes share each row of A and C and each column of B. A lane's two rows are `lane / 4` and
//! eight below it, and its two columns of C start at `lane % 4 * 2`.

use super::{Builder, Statement};
use crate::error::Parsed;
use crate::parse::operand::Operand;
use crate::program::{Collective, Instruction, Mode, SINK, Slot, Special, WarpOp};
use crate::rounding::{self, Round};
use crate::types::{Kind, Type};

const F16: Type = Type::new(Kind::Float, 16);

pub fn multiply<'a>(builder: &mut Builder<'a>, s: &mut Statement<'a>) -> Parsed<()> {
    for word in ["sync", "aligned", "row", "col"] {
        s.required_choice(&[(word, ())])?;
    }
    let steps = s.required_choice(&[("m16n8k8", 1), ("m16n8k16", 2)])?;
    let [sum, factor, second_factor, addend] = [s.ty()?, s.ty()?, s.ty()?, s.ty()?];
    let is_half = |ty: Type| ty.is_float() && ty.bits == 16 && !ty.packed;
    if (sum, factor) != (addend, second_factor)
        || !is_half(factor)
        || ![Type::F32, F16].contains(&sum)
    {
        return Err(s.bad_modifier_error());
    }
    // A lane holds four elements: four f32 registers or two f16x2, which equals the size in bytes.
    let count = sum.size();
    let [d, a, b, c] = s.exact_operands()?;
    let mut fragment = |operand: &Operand<'a>, length: usize| match operand {
        Operand::Vector(items) if items.len() == length => {
            items.iter().map(|item| builder.source(item, sum)).collect::<Parsed<Vec<_>>>()
        }
        _ => Err(s.operand_error()),
    };
    let (a, b, mut c) = (fragment(a, 2 * steps)?, fragment(b, steps)?, fragment(c, count)?);
    let Operand::Vector(d) = d else { return Err(s.operand_error()) };
    if d.len() != count {
        return Err(s.operand_error());
    }
    if is_half(sum) {
        c = c.iter().flat_map(|&pair| [pair, builder.upper_half(pair)]).collect();
    }
    // Every sum is made before any is stored, as D may be A, B or C.
    let mode = Mode { ty: sum, from: factor, ..Mode::default() };
    let sums: Vec<_> = (0..4).map(|i| element(builder, mode, i, &a, &b, c[i])).collect();
    for (register, part) in d.iter().zip(sums.chunks(4 / count)) {
        let dst = builder.destination(register)?;
        match *part {
            [low, high] => builder.pack_halves(dst, [low, high]),
            _ => builder.copy(dst, part[0]),
        }
    }
    Ok(())
}

/// The lane's element `index` of D. It is summed as a double, and rounded once.
fn element(
    builder: &mut Builder,
    mode: Mode,
    index: usize,
    a: &[Slot],
    b: &[Slot],
    c: Slot,
) -> Slot {
    let lane = builder.special(Special::Lane);
    let mut sum =
        builder.compute_temporary(|m, [c, ..]| rounding::widen(m.ty, c).to_bits(), mode, &[c]);
    for peer in 0..4 {
        let [peer, column] = [peer, index as u64 % 2].map(|number| builder.literal(number));
        let in_row =
            builder.compute_temporary(|_, [lane, peer, ..]| lane & !3 | peer, mode, &[lane, peer]);
        let in_column = builder.compute_temporary(
            |_, [lane, peer, column, _]| (lane % 4 * 2 + column) * 4 + peer,
            mode,
            &[lane, peer, column],
        );
        for (step, &b) in b.iter().enumerate() {
            let a = from_lane(builder, a[2 * step + index / 2], in_row);
            let b = from_lane(builder, b, in_column);
            sum = builder.compute_temporary(add_products, mode, &[a, b, sum]);
        }
    }
    let round =
        |m: &Mode, [sum, ..]: [u64; 4]| rounding::narrow(m.ty, Round::Nearest, f64::from_bits(sum));
    builder.compute_temporary(round, mode, &[sum])
}

fn add_products(mode: &Mode, [a, b, sum, _]: [u64; 4]) -> u64 {
    let product = |by| rounding::widen(mode.from, a >> by) * rounding::widen(mode.from, b >> by);
    (f64::from_bits(sum) + product(0) + product(16)).to_bits()
}

/// Emits a shuffle that reads `value` from another lane.
fn from_lane(builder: &mut Builder, value: Slot, lane: Slot) -> Slot {
    let (mask, last) = (Some(builder.literal(u32::MAX.into())), builder.literal(31));
    let result = builder.temporary();
    let (dst, src) = ([result, SINK], [value, lane, last]);
    let shuffle = Collective { op: WarpOp::Index, ty: Type::U32, mask, dst, src };
    builder.emit(Instruction::Collective(shuffle));
    result
}
