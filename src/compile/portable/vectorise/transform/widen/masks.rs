//! Operations on masks, which say which lanes are active.
//!
//! Without mask registers a mask is a vector of 32-bit integers, each 0 or -1. LLVM would narrow it
//! to a vector of bits, which it packs into bytes between blocks and unpacks at each use. So each
//! new mask passes through `llvm.arithmetic.fence`, which hides its origin and generates no code.

use super::Widener;
use crate::compile::portable::ssa::{BOOL, Binary, Cast, Flags, I32, Op, Type, Value};

impl Widener<'_> {
    /// The mask of the block that is being written, or `None` if every lane is active.
    pub fn mask(&self) -> Option<Value> {
        self.masks.get(&self.divergence.blocks[self.block.0].mask).copied()
    }

    pub fn constant_mask(&mut self, is_active: bool) -> Value {
        let lane = if self.machine.has_mask_registers { BOOL } else { I32 };
        self.out.int(&lane.widened(self.width), -i128::from(is_active))
    }

    pub fn mask_or_all(&mut self) -> Value {
        self.mask().unwrap_or_else(|| self.constant_mask(true))
    }

    /// The mask of the lanes in which a vector of conditions is true. Inactive lanes may hold
    /// poison, which must not spread.
    pub fn to_mask(&mut self, mut conditions: Value) -> Value {
        if !self.machine.has_mask_registers {
            conditions = self.out.resize(conditions, 32, true);
            if self.out.as_constant(conditions).is_none() {
                let ty = Type::Float(32).widened(self.width);
                let floats = self.out.cast(Cast::Bits, conditions, ty.clone());
                let hidden = self.out.intrinsic(ty.clone(), "arithmetic.fence", &[ty], &[floats]);
                conditions = self.out.cast(Cast::Bits, hidden, I32.widened(self.width));
            }
        }
        self.out.freeze(conditions)
    }

    /// A mask as a vector of conditions.
    pub fn conditions(&mut self, mask: Value) -> Value {
        if self.machine.has_mask_registers { mask } else { self.out.compare_with("slt", mask, 0) }
    }

    /// The mask of the first `count` lanes.
    pub fn first_lanes(&mut self, count: Value) -> Value {
        let count = self.out.resize(count, 32, true);
        let (count, lanes) = (self.broadcast(count), self.lane_numbers(&I32));
        let conditions = self.out.compare("slt", lanes, count);
        self.to_mask(conditions)
    }

    /// An integer with a bit for each active lane.
    pub fn mask_bits(&mut self, mask: Value) -> Value {
        let conditions = self.conditions(mask);
        self.out.cast(Cast::Bits, conditions, Type::Int(self.width))
    }

    pub fn any(&mut self, mask: Value) -> Value {
        let bits = self.mask_bits(mask);
        self.out.compare_with("ne", bits, 0)
    }

    pub fn all(&mut self, mask: Value) -> Value {
        let bits = self.mask_bits(mask);
        self.out.compare_with("eq", bits, -1)
    }

    /// `a` in the lanes where `conditions` holds, and `b` in the others.
    pub fn blend(&mut self, conditions: Value, a: Value, b: Value) -> Value {
        let ty = self.out.ty(a);
        if ty.is_aggregate() {
            let members = Vec::from_iter((0..ty.members().len() as u32).map(|index| {
                let [a, b] = [a, b].map(|whole| self.out.member(whole, index));
                self.blend(conditions, a, b)
            }));
            return self.out.aggregate(&ty, |_, index| members[index as usize]);
        }
        let conditions = self.for_each_element(conditions, ty.length());
        self.out.emit(ty, Op::Select, &[conditions, a, b])
    }

    /// Repeats each lane of `vector` so that the result has `length` elements.
    pub fn for_each_element(&mut self, vector: Value, length: u32) -> Value {
        let each = length / self.width;
        self.out.shuffle((vector, None), length, |index| Some(index / each))
    }

    /// Whether both conditions hold. An absent condition always holds.
    pub fn both(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
        Some(self.out.binary(Binary::And, a, b))
    }

    /// Writes `fast` for when `condition` holds or is absent, and `slow` for otherwise.
    pub fn either(
        &mut self,
        condition: Option<Value>,
        fast: impl FnOnce(&mut Self) -> Value,
        slow: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let Some(condition) = condition.filter(|&it| self.out.as_int(it) != Some(-1)) else {
            return fast(self);
        };
        let [likely, unlikely, end] = [(); 3].map(|()| self.out.new_block());
        self.out.branch(condition, [likely, unlikely], Flags::LIKELY);
        self.out.cursor = likely;
        let first = (fast(self), self.out.cursor);
        self.out.jump(end);
        self.out.cursor = unlikely;
        let second = (slow(self), self.out.cursor);
        self.out.jump(end);
        self.out.cursor = end;
        match self.out.ty(first.0) {
            Type::Void => first.0,
            ty => self.out.phi(ty, &[first, second]),
        }
    }
}
