//! Widens the instructions that do not access memory.

use super::Widener;
use crate::compile::portable::ssa::{Binary, Callee, Cast, Function, Instruction, Op, Type, Value};

/// The intrinsics that work on each element of a vector separately.
const ELEMENTWISE: &str = "abs bitreverse bswap canonicalize ceil copysign ctlz ctpop cttz fabs floor fma \
    fmuladd fptosi.sat fptoui.sat fshl fshr is.fpclass maximum maximumnum maxnum minimum minimumnum minnum \
    nearbyint rint round roundeven sadd.sat sadd.with.overflow scmp smax smin smul.with.overflow sqrt ssub.sat \
    ssub.with.overflow trunc uadd.sat uadd.with.overflow ucmp umax umin umul.with.overflow usub.sat \
    usub.with.overflow";
/// Those whose second argument is a constant option, and not data.
const WITH_OPTION: [&str; 4] = ["abs", "ctlz", "cttz", "is.fpclass"];

/// The name of the elementwise intrinsic that `instruction` calls, and its number of type suffixes.
fn elementwise_intrinsic(instruction: &Instruction) -> Option<(&'static str, usize)> {
    let called = instruction.intrinsic()?;
    let suffixes =
        |name| Some((name, called.strip_prefix(name)?.strip_prefix('.')?.split('.').count()));
    ELEMENTWISE.split(' ').find_map(suffixes)
}

/// Whether `instruction` does the same to each element of its vector operands.
pub fn is_elementwise(function: &Function, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Binary(_) | Op::Negate | Op::Compare(_) | Op::Select | Op::Freeze | Op::Offset(_) => {
            true
        }
        Op::Cast(_) => instruction.ty.length() == function[instruction.operands[0]].ty.length(),
        _ => elementwise_intrinsic(instruction).is_some(),
    }
}

/// An elementwise `instruction` for operands with another number of elements.
pub fn retyped(
    function: &Function,
    instruction: &Instruction,
    ty: Type,
    operands: Vec<Value>,
) -> Instruction {
    let mut result = instruction.with(ty, operands);
    if let (Some((name, count)), Op::Call(callee)) =
        (elementwise_intrinsic(instruction), &instruction.op)
    {
        // With two suffixes, the first is the result's type.
        let overloads = [&result.ty, &function[result.operands[0]].ty];
        let suffixes: String =
            overloads[2 - count.min(2)..].iter().map(|ty| format!(".{}", ty.suffix())).collect();
        let (name, (prefix, attributes)) = (format!("@llvm.{name}{suffixes}"), Default::default());
        result.op = Op::Call(Callee { name, prefix, attributes, effect: callee.effect }.into());
    }
    result
}

impl Widener<'_> {
    /// Whether `instruction` has no vector form, and must run once for each active lane.
    pub fn needs_lane_loop(&self, instruction: &Instruction) -> bool {
        let is_variable = |index: usize| self.source.as_int(instruction.operands[index]).is_none();
        match instruction.op {
            Op::ExtractElement => is_variable(1),
            Op::InsertElement => is_variable(2),
            Op::Offset(_) => instruction.ty.is_vector(),
            Op::Call(_) => elementwise_intrinsic(instruction).is_none(),
            _ => false,
        }
    }

    /// The vector result of `instruction`.
    pub fn operation(&mut self, instruction: &Instruction) -> Value {
        let (operands, wide) = (&instruction.operands, instruction.ty.widened(self.width));
        let length = operands.first().map_or(1, |&first| self.source[first].ty.length());
        let index =
            operands.last().and_then(|&last| self.source.as_int(last)).unwrap_or(0) as u32 % length;
        if self.needs_lane_loop(instruction) {
            return self.in_lane_loop(instruction);
        }
        let keeps_scalar = |position: usize| match instruction.op {
            Op::Select => position == 0,
            Op::Offset(_) => true,
            _ => {
                position == 1
                    && elementwise_intrinsic(instruction)
                        .is_some_and(|(name, _)| WITH_OPTION.contains(&name))
            }
        };
        let vectors = Vec::from_iter(operands.iter().enumerate().map(|(position, &operand)| {
            let is_scalar = keeps_scalar(position) && !self.source[operand].ty.is_vector();
            self.as_uniform(operand).filter(|_| is_scalar).unwrap_or_else(|| self.vector(operand))
        }));
        match &instruction.op {
            Op::ExtractElement => self.component(vectors[0], index),
            Op::Build => self.interleave(&vectors),
            Op::InsertElement => {
                let (all, spread) =
                    (wide.length(), self.for_each_element(vectors[1], wide.length()));
                self.out.shuffle((vectors[0], Some(spread)), all, |at| {
                    Some(at + all * u32::from(at % length == index))
                })
            }
            Op::Shuffle(sources) => {
                let (count, second) = (sources.len() as u32, length * self.width);
                self.out.shuffle((vectors[0], Some(vectors[1])), wide.length(), |at| {
                    let source = sources[(at % count) as usize]?;
                    Some(source / length * second + at / count * length + source % length)
                })
            }
            Op::Select if length == 1 && self.out[vectors[0]].ty.is_vector() => {
                self.blend(vectors[0], vectors[1], vectors[2])
            }
            &Op::Binary(op)
                if op.is_integer_division() && self.source.as_constant(operands[1]).is_none() =>
            {
                self.divide(op, vectors[0], vectors[1])
            }
            _ if self.needs_floats(instruction) => self.through_floats(instruction, vectors),
            _ => {
                let widened = retyped(&self.out, instruction, wide, vectors);
                self.out.push(widened)
            }
        }
    }

    /// Whether LLVM would compare these vectors of `half` one lane at a time.
    fn needs_floats(&self, instruction: &Instruction) -> bool {
        let compares = matches!(instruction.op, Op::Compare(_))
            || elementwise_intrinsic(instruction)
                .is_some_and(|(name, _)| name.starts_with("min") || name.starts_with("max"));
        compares
            && *self.source[instruction.operands[0]].ty.scalar() == Type::Float(16)
            && self.machine.integer_unit.is_none()
    }

    /// The fence keeps LLVM from narrowing the operation again.
    fn through_floats(&mut self, instruction: &Instruction, mut vectors: Vec<Value>) -> Value {
        let (wide, floats) = (
            instruction.ty.widened(self.width),
            self.out[vectors[0]].ty.with_scalar(Type::Float(32)),
        );
        for vector in &mut vectors {
            let extended = self.out.cast(Cast::FpExt, *vector, floats.clone());
            *vector = self.out.fence(extended);
        }
        if let Op::Compare(_) = instruction.op {
            return self.out.push(instruction.with(wide, vectors));
        }
        let result = self.out.push(retyped(&self.out, instruction, floats, vectors));
        self.out.cast(Cast::FpTrunc, result, wide)
    }

    /// No processor divides vectors of integers, but a division of floats with enough digits gives
    /// the exact quotient. It also cannot trap on what inactive lanes hold.
    fn divide(&mut self, op: Binary, a: Value, mut b: Value) -> Value {
        let (ty, is_signed) = (self.out.ty(a), matches!(op, Binary::SDiv | Binary::SRem));
        if ty.scalar().bits() > 32 || self.machine.integer_unit.is_some() {
            if let Some(mask) = self.mask() {
                let one = self.out.int(&ty, 1);
                b = self.blend(mask, b, one);
            }
            return self.out.binary(op, a, b);
        }
        let real = ty.with_scalar(Type::Float(if ty.scalar().bits() > 16 { 64 } else { 32 }));
        let [to, from] =
            if is_signed { [Cast::SiToFp, Cast::FpToSi] } else { [Cast::UiToFp, Cast::FpToUi] };
        let [dividend, divisor] = [a, b].map(|it| self.out.cast(to, it, real.clone()));
        let exact = self.out.binary(Binary::FDiv, dividend, divisor);
        let quotient = self.out.cast(from, exact, ty);
        if matches!(op, Binary::SDiv | Binary::UDiv) {
            return quotient;
        }
        let product = self.out.binary(Binary::Mul, quotient, b);
        self.out.binary(Binary::Sub, a, product)
    }
}
