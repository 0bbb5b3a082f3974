//! Operations on masks. A mask is a vector of conditions that says which lanes are active, and it
//! is never poison.

use super::Widener;
use crate::compile::portable::ssa::{BOOL, Binary, Cast, Flags, I32, Op, Type, Value};

impl Widener<'_> {
    /// The mask of the block that is being written, or `None` if every lane is active.
    pub fn mask(&self) -> Option<Value> {
        self.masks.get(&self.divergence.blocks[self.block.0].mask).copied()
    }

    pub fn constant_mask(&mut self, is_active: bool) -> Value {
        self.out.int(&BOOL.widened(self.width), is_active)
    }

    pub fn mask_or_all(&mut self) -> Value {
        self.mask().unwrap_or_else(|| self.constant_mask(true))
    }

    /// The mask of the active lanes in which `conditions` hold. Inactive lanes may hold poison.
    pub fn active_where(&mut self, conditions: Value) -> Value {
        let (frozen, active) = (self.out.freeze(conditions), self.mask_or_all());
        self.out.binary(Binary::And, frozen, active)
    }

    /// The mask of the first `count` lanes.
    pub fn first_lanes(&mut self, count: Value) -> Value {
        let count = self.out.resize(count, 32, true);
        let (count, lanes) = (self.broadcast(count), self.lane_numbers(&I32));
        self.out.compare("slt", lanes, count)
    }

    /// An integer with a bit for each active lane.
    pub fn mask_bits(&mut self, mask: Value) -> Value {
        self.out.cast(Cast::Bits, mask, Type::Int(self.out[mask].ty.length()))
    }

    pub fn any(&mut self, mask: Value) -> Value {
        let bits = self.combined_bits(mask, Binary::Or);
        self.out.compare_with("ne", bits, 0)
    }

    pub fn all(&mut self, mask: Value) -> Value {
        let bits = self.combined_bits(mask, Binary::And);
        self.out.compare_with("eq", bits, -1)
    }

    /// Combines the registers of a mask into one, and returns its bits.
    fn combined_bits(&mut self, mut mask: Value, op: Binary) -> Value {
        let mut length = self.width;
        while length > self.machine.lanes().max(4) && self.out.as_constant(mask).is_none() {
            length /= 2;
            let [low, high] = [0, length]
                .map(|start| self.out.shuffle((mask, None), length, |at| Some(start + at)));
            mask = self.out.binary(op, low, high);
        }
        self.mask_bits(mask)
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
        self.out.branch(condition, [likely, unlikely], Flags::NONE);
        self.out.cold.insert(unlikely);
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
