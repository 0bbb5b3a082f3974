//! Widens loads and stores.
//!
//! An access to global memory touches only what its active lanes do, with one exception: when all
//! lanes are active, a strided load also reads the gaps between them. No other thread sees a group's
//! local and private memory, so there the inactive lanes are read, and written back unchanged.

use super::{Form, Line, Widener};
use crate::compile::portable::ssa::{BOOL, Binary, Cast, Function, I32, Instruction, Type, Value};
use crate::compile::portable::vectorise::LOCAL_PADDING;

/// The largest stride, in multiples of the element's size, for which one wide load beats a gather.
const MAX_SPREAD: u32 = 4;

/// How the lanes of a linear address lie in memory.
#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    /// All at one address.
    Same,
    Consecutive,
    Reversed,
    /// In order, this many scalar elements apart.
    Strided(u32),
    Scattered,
}

/// How an access leaves out the inactive lanes of a mask.
#[derive(Clone, Copy)]
enum Masking {
    None,
    /// It reads them too, and a store writes them back.
    Blend(Value),
    /// With a masked load or store.
    Instruction(Value),
    /// It is made only if the mask is full. Otherwise a gather, a scatter or a loop is.
    Test(Value),
}

impl Widener<'_> {
    fn pattern(&self, line: Line, ty: &Type) -> Pattern {
        let (element, size) = (i128::from(ty.scalar().size()), i128::from(ty.bits() / 8));
        match self.out.as_int(line.stride) {
            Some(0) => Pattern::Same,
            _ if i128::from(ty.scalar().bits()) != 8 * element => Pattern::Scattered,
            Some(stride) if stride == size => Pattern::Consecutive,
            Some(stride) if stride == -size => Pattern::Reversed,
            Some(stride)
                if stride > size
                    && stride % element == 0
                    && stride <= 4.max(size) * i128::from(MAX_SPREAD)
                    && size < 16 =>
            {
                Pattern::Strided((stride / element) as u32)
            }
            _ => Pattern::Scattered,
        }
    }

    fn has_masked_access(&self, ty: &Type) -> bool {
        self.machine.masked_access_bits.is_some_and(|narrowest| ty.scalar().bits() >= narrowest)
    }

    /// The address of the lane that is lowest in memory.
    fn lowest(&mut self, line: Line, pattern: Pattern) -> Value {
        let lane =
            self.out.int(&I32, if pattern == Pattern::Reversed { self.width - 1 } else { 0 });
        self.line_lane(line, lane, &self.out.pointer.clone())
    }

    /// Puts a vector's lanes in the order of their addresses, or back.
    fn in_memory_order(&mut self, vector: Value, pattern: Pattern) -> Value {
        let (length, last) = (self.out[vector].ty.length(), self.width - 1);
        let (each, is_reversed) = (length / self.width, pattern == Pattern::Reversed);
        self.out.shuffle((vector, None), length, |at| {
            Some(if is_reversed { (last - at / each) * each + at % each } else { at })
        })
    }

    /// The condition of each element of a masked access to `wide`.
    fn element_conditions(&mut self, mask: Value, pattern: Pattern, wide: &Type) -> Value {
        let mask = self.in_memory_order(mask, pattern);
        self.for_each_element(mask, wide.length())
    }

    /// How an access of `ty` at `address` leaves out the inactive lanes.
    fn masking(&self, address: Value, ty: &Type, pattern: Pattern) -> Masking {
        let Some(mask) = self.mask() else { return Masking::None };
        let is_cheap = self.machine.has_mask_registers && self.has_masked_access(ty);
        // In a partial function, no branch shows that a load depends on the mask. `groups` would take
        // one from a fixed address to be equal in all chunks, inactive lanes included.
        let is_partial = self.masks.contains_key(&Function::ENTRY);
        let is_padded = u64::from(ty.bits() / 8 * self.width) <= LOCAL_PADDING
            && self.is_unshared(address)
            && !is_partial;
        match pattern {
            Pattern::Consecutive | Pattern::Reversed if is_padded && !is_cheap => {
                Masking::Blend(mask)
            }
            Pattern::Consecutive | Pattern::Reversed if self.has_masked_access(ty) => {
                Masking::Instruction(mask)
            }
            _ => Masking::Test(mask),
        }
    }

    /// The condition for the fast form of an access: its test, and a full mask if it needs one.
    fn precondition(&mut self, line: Line, masking: Masking) -> Option<Value> {
        let is_full = if let Masking::Test(mask) = masking { Some(self.all(mask)) } else { None };
        self.both(line.test.map(|(holds, _)| holds), is_full)
    }

    pub fn load(&mut self, load: &Instruction, alignment: u64) -> Value {
        let (ty, alignment) = (&load.ty, alignment.min(load.ty.scalar().size()));
        let line = match self.form(load.operands[0]) {
            _ if ty.is_aggregate() => return self.in_lane_loop(load),
            Form::Linear(line) => line,
            _ => return self.gather(load, alignment).unwrap_or_else(|| self.each_lane(load)),
        };
        let pattern = self.pattern(line, ty);
        let masking = if pattern == Pattern::Same {
            Masking::None
        } else {
            self.masking(load.operands[0], ty, pattern)
        };
        let condition = self.precondition(line, masking);
        let fast = |this: &mut Self| match pattern {
            Pattern::Same => {
                let scalar = this.out.load(ty.clone(), line.base, alignment);
                this.broadcast(scalar)
            }
            Pattern::Strided(step) => this.strided_load(line.base, ty, step, alignment),
            Pattern::Scattered => this.unrolled(load, Some(line)),
            Pattern::Consecutive | Pattern::Reversed => {
                let address = this.lowest(line, pattern);
                let vector = this.dense_load(address, ty, alignment, pattern, masking);
                this.in_memory_order(vector, pattern)
            }
        };
        // The extra code pays only in a loop.
        let by_register = pattern == Pattern::Consecutive
            && self.mask().is_none()
            && self.width > 2 * self.machine.lanes()
            && self.machine.has_gather
            && matches!(ty, Type::Int(32) | Type::Float(32))
            && self.divergence.loops.around(self.block).next().is_some();
        self.either(condition, fast, |this| {
            let vector = by_register
                .then(|| this.load_by_register(load.operands[0], ty, alignment))
                .flatten();
            vector
                .or_else(|| this.gather(load, alignment))
                .unwrap_or_else(|| this.in_lane_loop(load))
        })
    }

    fn dense_load(
        &mut self,
        address: Value,
        ty: &Type,
        alignment: u64,
        pattern: Pattern,
        masking: Masking,
    ) -> Value {
        let wide = ty.widened(self.width);
        let plain = |this: &mut Self| this.out.load(wide.clone(), address, alignment);
        let Masking::Instruction(mask) = masking else { return plain(self) };
        let masked = |this: &mut Self| {
            let conditions = this.element_conditions(mask, pattern, &wide);
            let arguments =
                [address, this.out.int(&I32, alignment), conditions, this.out.poison(&wide)];
            this.out.intrinsic(
                wide.clone(),
                "masked.load",
                &[wide.clone(), this.out.ty(address)],
                &arguments,
            )
        };
        // Spreading a mask over several elements for each lane takes longer than testing it.
        if !ty.is_vector() {
            return masked(self);
        }
        let is_full = self.all(mask);
        self.either(Some(is_full), plain, masked)
    }

    /// Loads the two halves of the range that the lanes span. The halves overlap, so that the
    /// second ends with the last lane.
    fn strided_load(&mut self, base: Value, ty: &Type, step: u32, alignment: u64) -> Value {
        let (length, half) = (ty.length(), step * self.width / 2);
        let (piece, second) =
            (Type::vector(half, ty.scalar().clone()), step * (self.width - 1) + length - half);
        let [low, high] = [0, second].map(|start| {
            let address = self.out.offset_by(base, u64::from(start) * ty.scalar().size());
            self.out.load(piece.clone(), address, alignment)
        });
        self.out.shuffle((low, Some(high)), length * self.width, |at| {
            let position = at / length * step + at % length;
            Some(if position < half { position } else { position - second + half })
        })
    }

    /// The integer vector in which one instruction can gather or scatter values of `ty`.
    fn gathered_type(&self, ty: &Type) -> Option<Type> {
        let is_number = !matches!(ty.scalar(), Type::Pointer(_));
        let element = if ty.is_vector() && is_number { Type::Int(ty.bits()) } else { ty.clone() };
        (matches!(ty.bits(), 32 | 64) && !element.is_vector()).then(|| element.widened(self.width))
    }

    fn gather(&mut self, load: &Instruction, alignment: u64) -> Option<Value> {
        let wide = self.gathered_type(&load.ty).filter(|_| self.machine.has_gather)?;
        let (pointers, conditions) = (self.pointers(load.operands[0]), self.mask_or_all());
        let vector = self.gather_from(pointers, conditions, wide, alignment);
        Some(self.out.cast(Cast::Bits, vector, load.ty.widened(self.width)))
    }

    pub fn gather_from(
        &mut self,
        pointers: Value,
        mask: Value,
        wide: Type,
        alignment: u64,
    ) -> Value {
        let arguments = [pointers, self.out.int(&I32, alignment), mask, self.out.poison(&wide)];
        self.out.intrinsic(
            wide.clone(),
            "masked.gather",
            &[wide, self.out.ty(pointers)],
            &arguments,
        )
    }

    pub fn store(&mut self, store: &Instruction, alignment: u64) -> Value {
        let (value, ty) = (store.operands[1], &self.source[store.operands[1]].ty);
        let alignment = alignment.min(ty.scalar().size());
        let line = match self.form(store.operands[0]) {
            _ if ty.is_aggregate() => return self.in_lane_loop(store),
            Form::Linear(line) => line,
            Form::Uniform(address) if !ty.is_vector() => {
                return self.store_last_lane(address, value, alignment);
            }
            _ => return self.scatter(store, alignment).unwrap_or_else(|| self.each_lane(store)),
        };
        let pattern = self.pattern(line, ty);
        let masking = self.masking(store.operands[0], ty, pattern);
        let condition = self.precondition(line, masking);
        let fast = |this: &mut Self| match pattern {
            Pattern::Consecutive | Pattern::Reversed => {
                let (address, vector) = (this.lowest(line, pattern), this.vector(value));
                let vector = this.in_memory_order(vector, pattern);
                this.dense_store(address, vector, alignment, pattern, masking)
            }
            _ => this.unrolled(store, Some(line)),
        };
        self.either(condition, fast, |this| {
            this.scatter(store, alignment).unwrap_or_else(|| this.in_lane_loop(store))
        })
    }

    fn dense_store(
        &mut self,
        address: Value,
        vector: Value,
        alignment: u64,
        pattern: Pattern,
        masking: Masking,
    ) -> Value {
        let wide = self.out.ty(vector);
        let plain = |this: &mut Self| this.out.store(address, vector, alignment);
        let (Masking::Blend(mask) | Masking::Instruction(mask)) = masking else {
            return plain(self);
        };
        let masked = |this: &mut Self| {
            let conditions = this.element_conditions(mask, pattern, &wide);
            if let Masking::Blend(_) = masking {
                let old = this.out.load(wide.clone(), address, alignment);
                let blended = this.out.select(conditions, vector, old);
                return this.out.store(address, blended, alignment);
            }
            let arguments = [vector, address, this.out.int(&I32, alignment), conditions];
            this.out.intrinsic(
                Type::Void,
                "masked.store",
                &[wide.clone(), this.out.ty(address)],
                &arguments,
            )
        };
        // Without mask registers, a masked store takes dozens of cycles on some processors.
        let is_cheap = self.machine.has_mask_registers || matches!(masking, Masking::Blend(_));
        if is_cheap && wide.length() == self.width {
            return masked(self);
        }
        let is_full = self.all(mask);
        self.either(Some(is_full), plain, masked)
    }

    /// Of the lanes that store to one address, the last wins, as it does in scalar code.
    fn store_last_lane(&mut self, address: Value, value: Value, alignment: u64) -> Value {
        let (vector, mask) = (self.vector(value), self.mask_or_all());
        let bits = self.mask_bits(mask);
        let lane = match self.mask() {
            None => self.out.int(&I32, self.width - 1),
            Some(_) => {
                let (ty, is_never_zero) = (self.out.ty(bits), self.out.int(&BOOL, 1));
                let above = self.out.intrinsic(ty.clone(), "ctlz", &[ty], &[bits, is_never_zero]);
                let above = self.out.resize(above, 32, false);
                self.out.binary_with(Binary::Xor, above, self.width - 1)
            }
        };
        let last = self.out.extract(vector, lane);
        self.out.store(address, last, alignment)
    }

    fn scatter(&mut self, store: &Instruction, alignment: u64) -> Option<Value> {
        let wide = self
            .gathered_type(&self.source[store.operands[1]].ty)
            .filter(|_| self.machine.has_scatter)?;
        let (pointers, conditions, mut vector) =
            (self.pointers(store.operands[0]), self.mask_or_all(), self.vector(store.operands[1]));
        if self.out[vector].ty != wide {
            // One poison component would make its whole word poison.
            vector = self.out.freeze(vector);
            vector = self.out.cast(Cast::Bits, vector, wide.clone());
        }
        let arguments = [vector, pointers, self.out.int(&I32, alignment), conditions];
        Some(self.out.intrinsic(
            Type::Void,
            "masked.scatter",
            &[wide, self.out.ty(pointers)],
            &arguments,
        ))
    }
}
