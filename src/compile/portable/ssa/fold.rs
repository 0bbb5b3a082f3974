//! Constant folding and algebraic identities.
//!
//! LLVM would find all of these. Applying them here keeps its input small, and lets the vectoriser
//! see that a stride, a mask or a lane number is constant.

use super::{Binary, Cast, Constant, Function, Instruction, Op, Type, Value};

/// `number` reduced to `bits` bits, and sign-extended.
pub fn wrapped(number: i128, bits: u32) -> i128 {
    let unused = 128 - bits.clamp(1, 128);
    number << unused >> unused
}

/// `number` reduced to `bits` bits, and zero-extended.
fn unsigned(number: i128, bits: u32) -> u128 {
    number as u128 & u128::MAX >> (128 - bits.clamp(1, 128))
}

impl Function {
    /// The elements of a constant integer or vector of integers.
    pub fn as_ints(&self, value: Value) -> Option<Vec<i128>> {
        let number = |it: &Constant| if let Constant::Int(n) = it { Some(*n) } else { None };
        match self.as_constant(value)? {
            Constant::Vector(elements) => elements.iter().map(number).collect(),
            scalar => Some(vec![number(scalar)?]),
        }
    }

    fn is_all(&self, value: Value, number: i128) -> bool {
        self.as_ints(value).is_some_and(|numbers| numbers.iter().all(|&it| it == number))
    }

    /// An existing value or a constant that `instruction` is equal to.
    pub(super) fn fold(&mut self, instruction: &Instruction) -> Option<Value> {
        let ty = &instruction.ty;
        match (&instruction.op, &instruction.operands[..]) {
            (Op::Phi, &[only]) => Some(only),
            (&Op::Binary(op), &[a, b]) => self.identity(op, a, b).or_else(|| {
                let bits = ty.scalar().bits();
                self.fold_pairs(ty, a, b, |a, b| arithmetic(op, a, b, bits))
            }),
            (Op::Compare(predicate), &[a, b]) => {
                let bits = self[a].ty.scalar().bits();
                self.fold_pairs(ty, a, b, |a, b| compare(predicate, a, b, bits).map(i128::from))
            }
            (Op::Cast(Cast::Bits), &[a]) if self[a].ty == *ty => Some(a),
            (Op::Cast(Cast::Bits), &[a]) => [0, -1]
                .into_iter()
                .find(|&bits| self.is_all(a, bits))
                .and_then(|bits| matches!(ty.scalar(), Type::Int(_)).then(|| self.int(ty, bits))),
            (Op::Cast(Cast::Trunc | Cast::SExt), &[a]) => self.fold_pairs(ty, a, a, |a, _| Some(a)),
            (Op::Cast(Cast::ZExt), &[a]) => {
                let bits = self[a].ty.scalar().bits();
                self.fold_pairs(ty, a, a, |a, _| Some(unsigned(a, bits) as i128))
            }
            (Op::Freeze, &[a]) => self.as_ints(a).map(|_| a),
            (Op::Select, &[condition, a, b]) if a == b || self.is_all(condition, -1) => Some(a),
            (Op::Select, &[condition, _, b]) if self.is_all(condition, 0) => Some(b),
            (Op::Offset(_), &[base, index]) if self.as_int(index) == Some(0) => Some(base),
            (Op::Build, elements) => {
                let constants = elements.iter().map(|&it| self.as_constant(it).cloned());
                let constants = constants.collect::<Option<_>>()?;
                Some(self.constant(ty, Constant::Vector(constants)))
            }
            (Op::ExtractElement, &[vector, index]) => {
                let index = usize::try_from(self.as_int(index)?).ok()?;
                match &self[vector].op {
                    Op::Build => self[vector].operands.get(index).copied(),
                    Op::Constant(Constant::Vector(elements)) => {
                        Some(self.constant(ty, elements.get(index)?.clone()))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn identity(&self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, Xor};
        let (neutral, absorbing) = match op {
            Add | Xor | Sub | Shl | LShr | AShr => (0, None),
            Or => (0, Some(-1)),
            And => (-1, Some(0)),
            Mul => (1, Some(0)),
            _ => return None,
        };
        let commutes = matches!(op, Add | Xor | Or | And | Mul);
        [(a, b), (b, a)].into_iter().take(1 + usize::from(commutes)).find_map(|(a, b)| {
            let is_absorbed = absorbing.is_some_and(|number| self.is_all(b, number));
            let is_unchanged = self.is_all(b, neutral) || (a == b && matches!(op, And | Or));
            is_absorbed.then_some(b).or(is_unchanged.then_some(a))
        })
    }

    /// Combines the elements of two integer constants.
    fn fold_pairs(
        &mut self,
        ty: &Type,
        a: Value,
        b: Value,
        combine: impl Fn(i128, i128) -> Option<i128>,
    ) -> Option<Value> {
        let pairs = self.as_ints(a)?.into_iter().zip(self.as_ints(b)?);
        let numbers: Vec<_> = pairs.map(|(a, b)| combine(a, b)).collect::<Option<_>>()?;
        Some(self.ints(ty, |index| numbers.get(index as usize).copied().unwrap_or(0)))
    }
}

fn arithmetic(op: Binary, a: i128, b: i128, bits: u32) -> Option<i128> {
    let count = u32::try_from(b).ok().filter(|&count| count < bits.min(128));
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::UDiv => unsigned(a, bits).checked_div(unsigned(b, bits))? as i128,
        Binary::URem => unsigned(a, bits).checked_rem(unsigned(b, bits))? as i128,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count?,
        Binary::AShr => a >> count?,
        Binary::LShr => (unsigned(a, bits) >> count?) as i128,
        _ => return None,
    })
}

fn compare(predicate: &str, a: i128, b: i128, bits: u32) -> Option<bool> {
    let order = match predicate.starts_with('u') {
        true => unsigned(a, bits).cmp(&unsigned(b, bits)),
        false => a.cmp(&b),
    };
    Some(match predicate.trim_start_matches(['u', 's']) {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => return None,
    })
}
