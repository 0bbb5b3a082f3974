//! Computes the base, the stride and the run-time test of linear values. `analysis/linear.rs` says
//! which rule applies.

use super::{Form, Line, Widener};
use crate::compile::portable::ssa::{BOOL, Binary, Function, I64, Instruction, Op, Type, Value};
use crate::compile::portable::vectorise::analysis::Linear;
use crate::compile::portable::vectorise::analysis::linear::{self, Rule};

/// A linear value whose tests have not been combined yet.
struct Draft {
    base: Value,
    stride: Value,
    /// The conditions, besides those of the operands, under which the value is linear.
    tests: Vec<Value>,
}

impl Widener<'_> {
    /// A uniform or linear value as a line. `is_signed` says how to extend a uniform integer.
    pub fn line(&mut self, value: Value, is_signed: bool) -> Line {
        match self.form(value) {
            Form::Linear(line) => line,
            Form::Uniform(scalar) | Form::Varying(scalar) => {
                let is_pointer = self.out[scalar].ty == self.out.pointer;
                let base = if is_pointer { scalar } else { self.out.resize(scalar, 64, is_signed) };
                Line { base, stride: self.out.int(&I64, 0), test: None }
            }
        }
    }

    pub fn linear(&mut self, value: Value) -> Form {
        let (instruction, shapes) =
            (&self.source[value], self.divergence.operand_shapes(self.source, value, self.block));
        let Some((rule, result)) = linear::rule(self.source, instruction, &shapes, self.width)
        else {
            return Form::Varying(self.operation(instruction));
        };
        let Draft { base, stride, mut tests } = self.apply(rule, result, instruction);
        let stride = result.stride.map_or(stride, |known| self.out.int(&I64, known));
        let mut line = Line { base, stride, test: None };
        if result.is_tested {
            // A test may be poison if an earlier one fails. So the operands' tests come first, unless
            // the operand may not have been chosen.
            let at = if let Rule::Choose(_) = rule { tests.len() } else { 0 };
            tests.splice(at..at, self.operand_tests(rule, instruction));
            let [never, always] = [false, true].map(|truth| self.out.int(&BOOL, truth));
            let holds = tests
                .into_iter()
                .rev()
                .reduce(|rest, test| self.out.select(test, rest, never))
                .unwrap_or(always);
            let vector = match instruction.op {
                // Vector division is slow, so the lanes are divided only when they must be.
                Op::Binary(op) if op.is_integer_division() => {
                    let (holds, ty) = (self.out.freeze(holds), &instruction.ty);
                    self.either(
                        Some(holds),
                        |this| this.line_vector(line, ty),
                        |this| this.operation(instruction),
                    )
                }
                _ => self.operation(instruction),
            };
            line.test = Some((holds, vector));
        }
        Form::Linear(line)
    }

    /// The tests of the operands on which the result depends.
    fn operand_tests(&mut self, rule: Rule, instruction: &Instruction) -> Vec<Value> {
        let tests =
            Vec::from_iter(instruction.operands.iter().map(|&operand| match self.form(operand) {
                Form::Linear(Line { test: Some((holds, _)), .. }) => holds,
                _ => self.out.int(&BOOL, true),
            }));
        match (rule, &instruction.op) {
            (Rule::Both, Op::Select) => {
                let condition = self.scalar(instruction.operands[0]);
                vec![self.out.select(condition, tests[1], tests[2])]
            }
            _ => tests.into_iter().filter(|&it| self.out.as_int(it) != Some(-1)).collect(),
        }
    }

    fn apply(&mut self, rule: Rule, result: Linear, instruction: &Instruction) -> Draft {
        let operands = &instruction.operands;
        let position = operands.iter().position(|&it| self.as_uniform(it).is_none()).unwrap_or(0);
        let (operand, other) =
            (operands[position], operands[(1 - position.min(1)).min(operands.len() - 1)]);
        let (bits, last_lane) = (instruction.ty.bits(), i128::from(self.width - 1));
        let op = if let Op::Binary(op) = instruction.op { op } else { Binary::Add };
        let plain = |base, stride| Draft { base, stride, tests: Vec::new() };
        let Line { base, stride, .. } = match rule {
            Rule::Both => return self.both_lines(instruction, result.takes_signed()),
            Rule::Choose(index) => return self.chosen(operands, index),
            _ => self.line(operand, true),
        };
        match rule {
            Rule::Scale => {
                let factor = self.line(other, result.takes_signed()).base;
                plain(self.out.binary(op, base, factor), self.out.binary(op, stride, factor))
            }
            Rule::Not | Rule::LowBits => {
                let constant = self.line(other, true).base;
                plain(self.out.binary(op, base, constant), stride)
            }
            Rule::LaneBits => {
                let (mask, step) = (self.scalar(other), self.out.as_int(stride).unwrap_or(0));
                let (first, lane_bits) = (self.out.resize(base, bits, true), step * last_lane);
                let expected =
                    if (op == Binary::And) == (result.stride != Some(0)) { lane_bits } else { 0 };
                let tests = [(first, 0), (mask, expected)].map(|(value, expected)| {
                    let found = self.out.binary_with(Binary::And, value, lane_bits);
                    self.out.compare_with("eq", found, expected)
                });
                let first = self.out.binary(op, first, mask);
                Draft { base: self.out.resize(first, 64, true), stride, tests: tests.into() }
            }
            Rule::Extend(is_signed) => self.unwrapped(operand, is_signed),
            Rule::Shift(is_signed) => {
                let (whole, count) =
                    (self.unwrapped(operand, is_signed), self.line(other, false).base);
                Draft { base: self.out.binary(op, whole.base, count), ..whole }
            }
            Rule::Divide { is_signed, wants_remainder } => {
                let (mut whole, divisor) = (self.unwrapped(operand, is_signed), self.scalar(other));
                let first = self.out.resize(whole.base, bits, true);
                let span = self.out.as_int(stride).unwrap_or(0) * last_lane;
                let [quotient, remainder] =
                    divide(&mut self.out, op, first, divisor, span, &mut whole.tests);
                let part = if wants_remainder { remainder } else { quotient };
                Draft { base: self.out.resize(part, 64, is_signed), ..whole }
            }
            Rule::Clamp { is_signed, is_minimum } => {
                let (mut whole, bound) =
                    (self.exact(operand, is_signed), self.line(other, is_signed).base);
                let span = self.out.binary_with(Binary::Mul, whole.stride, last_lane);
                let ends = [whole.base, self.out.binary(Binary::Add, whole.base, span)];
                let order = usize::from(is_signed || bits < 64);
                let predicate = [["uge", "ule"], ["sge", "sle"]][order][usize::from(is_minimum)];
                // If the direction is known, only one end can reach the bound.
                let nearest =
                    self.out.as_int(whole.stride).map(|step| usize::from((step > 0) == is_minimum));
                for end in nearest.map_or(0..2, |end| end..end + 1) {
                    whole.tests.push(self.out.compare(predicate, ends[end], bound));
                }
                whole
            }
            _ if instruction.op == Op::Freeze => {
                plain(self.out.freeze(base), self.out.freeze(stride))
            }
            _ => plain(base, stride),
        }
    }

    fn both_lines(&mut self, instruction: &Instruction, is_signed: bool) -> Draft {
        let (operands, out_bits) = (&instruction.operands, self.out.pointer.bits());
        let [a, b] =
            [2, 1].map(|from_end| self.line(operands[operands.len() - from_end], is_signed));
        let (base, stride) = match instruction.op {
            Op::Select => {
                let condition = self.scalar(operands[0]);
                (
                    self.out.select(condition, a.base, b.base),
                    self.out.select(condition, a.stride, b.stride),
                )
            }
            Op::Offset(scale) => {
                let (index, bytes) = (
                    self.out.resize(b.base, out_bits, true),
                    self.out.binary_with(Binary::Mul, b.stride, scale),
                );
                (
                    self.out.offset(a.base, index, scale),
                    self.out.binary(Binary::Add, a.stride, bytes),
                )
            }
            ref op => {
                let op = if *op == Op::Binary(Binary::Sub) { Binary::Sub } else { Binary::Add };
                (self.out.binary(op, a.base, b.base), self.out.binary(op, a.stride, b.stride))
            }
        };
        Draft { base, stride, tests: Vec::new() }
    }

    /// A `select` with the test that every active lane chooses the operand with this `index`.
    fn chosen(&mut self, operands: &[Value], index: usize) -> Draft {
        let (Line { base, stride, .. }, conditions) =
            (self.line(operands[index], true), self.vector(operands[0]));
        let others = self.out.binary_with(Binary::Xor, conditions, -i128::from(index == 1));
        let others = self.active_where(others);
        let differs = self.any(others);
        Draft { base, stride, tests: vec![self.out.binary_with(Binary::Xor, differs, -1)] }
    }

    /// As [`unwrapped`](Self::unwrapped), without the test if the operations that made a narrow
    /// `value` promise that it does not wrap around.
    fn exact(&mut self, value: Value, is_signed: bool) -> Draft {
        let (Line { base, stride, .. }, bits) =
            (self.line(value, true), self.source[value].ty.bits());
        match self.divergence.shape_in(value, self.block).linear() {
            Some(linear)
                if bits <= 32 && linear.stride.is_some() && linear.extends(is_signed, bits) =>
            {
                Draft { base, stride, tests: Vec::new() }
            }
            _ => self.unwrapped(value, is_signed),
        }
    }

    /// A line whose base is the extension of `value`'s first lane, with the test that the lanes do
    /// not wrap around.
    fn unwrapped(&mut self, value: Value, is_signed: bool) -> Draft {
        let (line, bits, last_lane) =
            (self.line(value, true), self.source[value].ty.bits(), i128::from(self.width - 1));
        let out = &mut self.out;
        let first = out.resize(line.base, bits, true);
        let base = out.resize(first, 64, is_signed);
        let (min, max) = if is_signed {
            (-1 << (bits - 1), (1 << (bits - 1)) - 1)
        } else {
            (0, (1 << bits) - 1)
        };
        let known =
            self.divergence.shape_in(value, self.block).linear().and_then(|linear| linear.stride);
        let (stride, test) = match known.map(|stride| i128::from(stride) * last_lane) {
            Some(span @ 0..) => (
                line.stride,
                out.compare_with(if is_signed { "sle" } else { "ule" }, first, max - span),
            ),
            Some(span) => (
                line.stride,
                out.compare_with(if is_signed { "sge" } else { "uge" }, first, min - span),
            ),
            None => {
                let stride = reextend(out, line.stride, bits, true);
                let span = out.binary_with(Binary::Mul, stride, last_lane);
                let last = out.binary(Binary::Add, base, span);
                let wrapped = reextend(out, last, bits, is_signed);
                (stride, out.compare("eq", last, wrapped))
            }
        };
        Draft { base, stride, tests: vec![test] }
    }
}

/// Truncates a 64-bit integer to `bits`, and extends it again.
fn reextend(out: &mut Function, value: Value, bits: u32, is_signed: bool) -> Value {
    let narrow = out.resize(value, bits, true);
    out.resize(narrow, 64, is_signed)
}

/// The quotient and the remainder of the first lane. Adds the tests that the lane which is `span`
/// further on has the same quotient.
fn divide(
    out: &mut Function,
    op: Binary,
    first: Value,
    operand: Value,
    span: i128,
    tests: &mut Vec<Value>,
) -> [Value; 2] {
    let ty: Type = out.ty(first);
    let (largest_remainder, quotient) = match op {
        Binary::And => (operand, first),
        Binary::LShr | Binary::AShr => {
            let all = out.int(&ty, -1);
            let high = out.binary(Binary::Shl, all, operand);
            (out.binary_with(Binary::Xor, high, -1), out.binary(op, first, operand))
        }
        _ => (out.binary_with(Binary::Add, operand, -1), out.binary(Binary::UDiv, first, operand)),
    };
    let remainder = match op.is_integer_division() {
        true => out.binary(Binary::URem, first, operand),
        false => out.binary(Binary::And, first, largest_remainder),
    };
    if matches!(op, Binary::SDiv | Binary::SRem) {
        let signs = out.binary(Binary::Or, first, operand);
        tests.push(out.compare_with("sge", signs, 0));
    }
    let room = out.binary(Binary::Sub, largest_remainder, remainder);
    tests.push(out.compare_with("uge", room, span));
    [quotient, remainder]
}
