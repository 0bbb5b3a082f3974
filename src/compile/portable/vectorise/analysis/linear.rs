//! Decides whether an operation on linear and uniform values gives a linear value.
//!
//! Linear addresses are what turn a gather into a plain vector load. Many index expressions, such
//! as `min(x + 1, width - 1)` or `i % width`, are linear in most groups of lanes but not in all.
//! Those are marked as tested, and the code checks them on scalars at run time.

use super::{Linear, Shape};
use crate::compile::portable::ssa::{Binary, Cast, Flags, Function, Instruction, Op, Type};

/// How the base of a linear result is computed. `widen/linear.rs` writes the code.
#[derive(Clone, Copy)]
pub enum Rule {
    /// The operation applies to the bases and to the strides: `add`, `sub`, an `or` that cannot
    /// carry, a pointer offset, and a `select` on a uniform condition.
    Both,
    /// A multiplication or a left shift by a uniform value.
    Scale,
    /// The base and the stride do not change.
    Same,
    /// `x ^ -1`.
    Not,
    /// A bitwise operation with a constant, on low bits that are equal in all lanes.
    LowBits,
    /// A bitwise operation that keeps or clears all the bits in which aligned lanes differ.
    LaneBits,
    /// These hold only if the operand does not wrap around as a signed, or an unsigned, integer.
    Extend(bool),
    /// A right shift that drops only bits that are equal in all lanes.
    Shift(bool),
    /// A division, or the remainder of one, where all lanes have the same quotient.
    Divide { is_signed: bool, wants_remainder: bool },
    /// A minimum or a maximum whose uniform bound no lane reaches.
    Clamp { is_signed: bool, is_minimum: bool },
    /// A `select` in which all lanes choose the operand with this index, which is linear.
    Choose(usize),
}

/// The rule and the result for `instruction`, whose operands have `shapes`. Not all are uniform.
pub fn rule(
    function: &Function,
    instruction: &Instruction,
    shapes: &[Shape],
    width: u32,
) -> Option<(Rule, Linear)> {
    let bits = match instruction.ty {
        Type::Int(bits @ 8..=64) | Type::Pointer(bits) => bits,
        _ => return None,
    };
    if let (Op::Select, &[condition, a, b]) = (&instruction.op, shapes) {
        return match (condition, a.linear(), b.linear()) {
            (Shape::Uniform, ..) => Some((Rule::Both, a.join(b).linear()?)),
            (_, Some(only), None) if b == Shape::Uniform => Some((Rule::Choose(1), tested(only))),
            (_, None, Some(only)) if a == Shape::Uniform => Some((Rule::Choose(2), tested(only))),
            _ => None,
        };
    }
    let position = shapes.iter().position(|&shape| shape != Shape::Uniform)?;
    let other = instruction.operands.get(1 - position.min(1)).copied();
    let operation = Operation {
        instruction,
        shapes,
        bits,
        width: width.into(),
        operand: shapes[position].linear().filter(|_| !shapes.contains(&Shape::Varying))?,
        operand_bits: function[instruction.operands[position]].ty.bits(),
        is_first: position == 0,
        is_alone: shapes.iter().filter(|&&shape| shape != Shape::Uniform).count() == 1,
        constant: other.and_then(|it| function.as_int(it)).and_then(|it| it.try_into().ok()),
    };
    let (rule, mut result) = operation.rule()?;
    result.is_tested |= shapes.iter().any(|shape| shape.linear().is_some_and(|it| it.is_tested));
    Some((rule, result))
}

fn tested(linear: Linear) -> Linear {
    Linear { is_tested: true, ..linear }
}

/// An instruction with at least one linear operand, and no varying one.
struct Operation<'a> {
    instruction: &'a Instruction,
    shapes: &'a [Shape],
    bits: u32,
    width: i128,
    /// The first linear operand.
    operand: Linear,
    operand_bits: u32,
    is_first: bool,
    /// Whether the other operands are uniform.
    is_alone: bool,
    /// The other operand, if it is a constant.
    constant: Option<i64>,
}

impl Operation<'_> {
    fn rule(&self) -> Option<(Rule, Linear)> {
        let (operand, flags) = (self.operand, self.instruction.flags);
        match self.instruction.op {
            Op::Binary(op) => self.binary(op),
            Op::Offset(scale) => {
                let steps = self.stride(1).map(|stride| stride.wrapping_mul(scale as i64));
                let stride = self.stride(0).zip(steps).map(|(a, b)| a.wrapping_add(b));
                Some((Rule::Both, Linear::with_stride(stride)))
            }
            Op::Cast(Cast::Trunc) => Some((
                Rule::Same,
                Linear::with_stride(operand.stride).within(self.range(), self.bits),
            )),
            Op::Freeze => Some((
                Rule::Same,
                Linear::with_stride(operand.stride).within(self.range(), self.bits),
            )),
            Op::Cast(Cast::SExt) => self.extension(true),
            Op::Cast(Cast::ZExt) => {
                self.extension(flags.has(Flags::NOT_NEGATIVE) && !operand.extends_unsigned)
            }
            Op::Call(_) if self.is_alone => {
                let (is_signed, is_minimum) =
                    match self.instruction.intrinsic()?.split('.').next()? {
                        "smin" => (true, true),
                        "smax" => (true, false),
                        "umin" => (false, true),
                        "umax" => (false, false),
                        _ => return None,
                    };
                Some((Rule::Clamp { is_signed, is_minimum }, tested(self.unwrapped(is_signed)?)))
            }
            _ => None,
        }
    }

    fn stride(&self, index: usize) -> Option<i64> {
        self.shapes[index].linear().map_or(Some(0), |linear| linear.stride)
    }

    fn range(&self) -> Option<(i128, i128)> {
        self.operand.range.map(|(low, high)| (low.into(), high.into()))
    }

    /// The operand's range after a monotonic function of it and the constant.
    fn mapped_range(&self, map: impl Fn(i128, i128) -> i128) -> Option<(i128, i128)> {
        let ((low, high), constant) = (self.range()?, self.constant?.into());
        let (a, b) = (map(low, constant), map(high, constant));
        Some((a.min(b), a.max(b)))
    }

    /// The result of arithmetic whose `flags` may promise that it does not wrap around.
    fn arithmetic(&self, stride: Option<i64>, flags: Flags, range: Option<(i128, i128)>) -> Linear {
        let all = |is_signed| {
            self.shapes
                .iter()
                .flat_map(|shape| shape.linear())
                .all(|it| it.extends(is_signed, self.bits))
        };
        let extends_signed = flags.has(Flags::NO_SIGNED_WRAP) && all(true);
        // A uniform operand can be extended in only one way, unless both ways agree.
        let is_settled = self.constant.map_or(!extends_signed || !self.is_alone, |it| it >= 0);
        let extends_unsigned = flags.has(Flags::NO_UNSIGNED_WRAP) && all(false) && is_settled;
        Linear { extends_signed, extends_unsigned, ..Linear::with_stride(stride) }
            .within(range, self.bits)
    }

    fn binary(&self, op: Binary) -> Option<(Rule, Linear)> {
        let (flags, stride, constant) =
            (self.instruction.flags, self.operand.stride, self.constant);
        let sum = |sign: i64, flags| {
            let stride = self.stride(0).zip(self.stride(1));
            let stride = stride.map(|(a, b)| a.wrapping_add(b.wrapping_mul(sign)));
            let (own, other) = if self.is_first { (1, sign) } else { (sign, 1) };
            let range = self.mapped_range(|x, constant| x * own as i128 + constant * other as i128);
            Some((Rule::Both, self.arithmetic(stride, flags, range)))
        };
        let scaled = |factor: Option<i64>| {
            let stride = stride.zip(factor.or(stride.filter(|&it| it == 0)));
            let range = factor.and_then(|factor| self.mapped_range(|x, _| x * i128::from(factor)));
            Some((
                Rule::Scale,
                self.arithmetic(stride.map(|(a, b)| a.wrapping_mul(b)), flags, range),
            ))
        };
        let power = constant
            .filter(|count| (0..i64::from(self.bits) - 1).contains(count))
            .map(|it| 1 << it);
        match op {
            Binary::Add => sum(1, flags),
            Binary::Sub => sum(-1, flags),
            Binary::Or if flags.has(Flags::DISJOINT) => {
                sum(1, Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP)
            }
            _ if !self.is_alone => None,
            Binary::Mul => scaled(constant),
            Binary::And | Binary::Or | Binary::Xor => self.bitwise(op),
            _ if !self.is_first => None,
            Binary::Shl => scaled(power),
            Binary::LShr | Binary::AShr => {
                let is_signed = op == Binary::AShr;
                let Some(power) = power.filter(|power| stride.is_some_and(|it| it % power == 0))
                else {
                    return self.division(is_signed, false, power);
                };
                let operand = self.unwrapped(is_signed)?;
                let range = self.mapped_range(|x, count| x >> count).filter(|_| !operand.is_tested);
                let stride = operand.stride.map(|stride| stride / power);
                Some((
                    Rule::Shift(is_signed),
                    Linear { stride, ..operand }.within(range, self.bits),
                ))
            }
            Binary::UDiv => self.division(false, false, constant),
            Binary::SDiv => self.division(true, false, constant),
            Binary::URem => self.division(false, true, constant),
            Binary::SRem => self.division(true, true, constant),
            _ => None,
        }
    }

    fn bitwise(&self, op: Binary) -> Option<(Rule, Linear)> {
        let (operand, stride) = (self.operand, self.operand.stride?);
        if let Some(constant) = self.constant {
            let changed = if op == Binary::And { !constant } else { constant };
            let is_low_mask =
                op == Binary::And && constant > 0 && constant & constant.wrapping_add(1) == 0;
            if op == Binary::Xor && constant == -1 {
                let result = Linear::with_stride(Some(stride.wrapping_neg()));
                let result = Linear { extends_signed: operand.extends_signed, ..result };
                return Some((Rule::Not, result.within(self.mapped_range(|x, _| !x), self.bits)));
            } else if is_low_mask
                && operand.range.is_some_and(|(low, high)| low >= 0 && high <= constant)
            {
                return Some((Rule::Same, operand));
            } else if changed >= 0 && 64 - changed.leading_zeros() <= stride.trailing_zeros() {
                let low_bits = (1_i128 << (64 - changed.leading_zeros())) - 1;
                let range = self.range().map(|(low, high)| (low & !low_bits, high | low_bits));
                return Some((Rule::LowBits, operand.within(range, self.bits)));
            } else if is_low_mask {
                return self.division(false, true, constant.checked_add(1));
            }
        }
        let span = i128::from(stride) * self.width;
        if stride <= 0 || stride.count_ones() != 1 || span >= 1 << (self.bits - 1) {
            return None;
        }
        // A mask that is not constant is assumed to leave the lanes as they are.
        let lane_bits = (span - i128::from(stride)) as i64;
        let keeps = match self.constant.map(|constant| constant & lane_bits) {
            None => true,
            Some(0) => op != Binary::And,
            Some(all) if all == lane_bits && op != Binary::Xor => op == Binary::And,
            Some(_) => return None,
        };
        let result = Linear::with_stride(Some(if keeps { stride } else { 0 }));
        Some((Rule::LaneBits, tested(Linear { extends_signed: true, ..result })))
    }

    /// The operand, with a test that it does not wrap around unless its range shows that.
    fn unwrapped(&self, is_signed: bool) -> Option<Linear> {
        let Linear { stride, range, .. } = self.operand;
        let is_known = range.is_some_and(|(low, _)| is_signed || low >= 0);
        let is_possible = match stride {
            Some(stride) => i128::from(stride).abs() * self.width < 1 << (self.operand_bits - 1),
            None => self.operand_bits <= 32,
        };
        is_possible.then_some(Linear {
            is_tested: !is_known,
            extends_signed: is_signed,
            extends_unsigned: !is_signed,
            ..Linear::with_stride(stride)
        })
    }

    fn extension(&self, is_signed: bool) -> Option<(Rule, Linear)> {
        let is_exact = self.operand.extends(is_signed, self.operand_bits);
        let result = if is_exact { self.operand } else { self.unwrapped(is_signed)? };
        let range = self.range().filter(|_| is_exact);
        let result = Linear { extends_signed: true, extends_unsigned: !is_signed, ..result };
        Some((
            if is_exact { Rule::Same } else { Rule::Extend(is_signed) },
            result.within(range, self.bits),
        ))
    }

    /// `divisor` is `None` if it is not constant.
    fn division(
        &self,
        is_signed: bool,
        wants_remainder: bool,
        divisor: Option<i64>,
    ) -> Option<(Rule, Linear)> {
        let operand = self.unwrapped(is_signed)?;
        let stride = operand.stride.filter(|&stride| stride >= 0)?;
        let is_likely =
            divisor.is_none_or(|divisor| i128::from(stride) * (self.width - 1) < divisor.into());
        let stride = Some(if wants_remainder { stride } else { 0 });
        is_likely.then_some((
            Rule::Divide { is_signed, wants_remainder },
            tested(Linear { stride, ..operand }),
        ))
    }
}
