//! Computes the addresses of gathers and scatters.
//!
//! A vector of pointers takes twice the registers of a vector of 32-bit indices. So an address is
//! taken apart into a scalar base and one vector of indices, as narrow as possible.

use super::{Line, Widener};
use crate::compile::portable::ssa::{
    BOOL, Binary, Cast, Constant, I32, Instruction, Op, Type, Value,
};

/// `base + indices * scale`.
struct Indexed {
    base: Value,
    indices: Value,
    scale: u64,
    is_signed: bool,
}

impl<'a> Widener<'a> {
    /// The definition of `value`, unless a loop that defines it has ended. The operands of such a
    /// definition no longer have the values that they had then.
    fn definition(&self, value: Value) -> Option<&'a Instruction> {
        let has_ended = |home| self.divergence.loops.left(home, self.block).next().is_some();
        (!self.divergence.homes[value.0].is_some_and(has_ended)).then_some(&self.source[value])
    }

    /// Whether `address` is known to point into local or private memory.
    pub fn is_unshared(&self, address: Value) -> bool {
        self.unshared.contains(&self.source.offsets(address).0)
    }

    fn indexed(&mut self, address: Value) -> Option<Indexed> {
        let (address, offsets) = self.source.offsets(address);
        let terms =
            offsets.iter().map(|it| self.definition(it.value).map(|_| (it.index, it.scale)));
        let terms: Vec<_> = terms.collect::<Option<_>>()?;
        let start = self.as_uniform(address)?;
        let (uniform, varying): (Vec<_>, Vec<_>) =
            terms.iter().partition(|(index, _)| self.as_uniform(*index).is_some());
        let mut base = start;
        for &(index, scale) in &uniform {
            let index = self.scalar(index);
            base = self.out.offset(base, index, scale);
        }
        if let [(index, scale)] = varying[..]
            && let Some(Instruction {
                op: Op::Cast(cast @ (Cast::SExt | Cast::ZExt)),
                operands,
                ..
            }) = self.definition(index)
        {
            return Some(Indexed {
                base,
                indices: self.vector(operands[0]),
                scale,
                is_signed: *cast == Cast::SExt,
            });
        }
        // The whole offset into a small object fits in 32 bits, even if some of its terms do not.
        let is_small = self.unshared.contains(&address)
            || matches!(self.source.as_constant(address), Some(Constant::Symbol(_)));
        let (base, terms, bits) =
            if is_small { (start, terms, 32) } else { (base, varying, self.out.pointer.bits()) };
        let scale = 1 << terms.iter().map(|(_, scale)| scale.trailing_zeros().min(3)).min()?;
        let mut sum = None;
        for (index, each) in terms {
            let vector = self.vector(index);
            let vector = self.out.resize(vector, bits, true);
            let term = self.out.binary_with(Binary::Mul, vector, each / scale);
            sum = Some(sum.map_or(term, |sum| self.out.binary(Binary::Add, sum, term)));
        }
        Some(Indexed { base, indices: sum?, scale, is_signed: true })
    }

    /// The vector of pointers, written so that LLVM selects the narrowest gather or scatter.
    pub fn pointers(&mut self, address: Value) -> Value {
        let Some(Indexed { mut base, mut indices, scale, mut is_signed }) = self.indexed(address)
        else {
            return self.vector(address);
        };
        if !is_signed && self.out[indices].ty.scalar().bits() == 32 && self.out.pointer.bits() == 64
        {
            // The instructions take signed indices, so move the base to the middle of the range.
            base = self.out.offset_by(base, i128::from(scale) << 31);
            (indices, is_signed) = (self.out.binary_with(Binary::Xor, indices, 1_u32 << 31), true);
        }
        let indices = self.out.resize(indices, self.out.pointer.bits(), is_signed);
        self.out.offset(base, indices, scale)
    }

    /// Loads values of `ty` one register at a time: plainly where the indices are
    /// consecutive, and with a gather elsewhere. An index that fails its test, as at the edge of an
    /// image, is seldom out of line in more than one register.
    pub fn load_by_register(&mut self, address: Value, ty: &Type, alignment: u64) -> Option<Value> {
        let Indexed { base, indices, scale, is_signed } = self.indexed(address)?;
        let lanes = self.machine.lanes();
        if !is_signed || scale != ty.size() || self.out[indices].ty != I32.widened(self.width) {
            return None;
        }
        let registers = Vec::from_iter((0..self.width).step_by(lanes as usize).map(|start| {
            let own = self.out.shuffle((indices, None), lanes, |at| Some(start + at));
            let (first, steps) = (
                self.out.shuffle((own, None), lanes, |_| Some(0)),
                self.out.ints(&I32.widened(lanes), i128::from),
            );
            let expected = self.out.binary(Binary::Add, first, steps);
            let differs = self.out.compare("ne", own, expected);
            let (differs, first) = (self.mask_bits(differs), self.out.element(own, 0));
            let matches = self.out.compare_with("eq", differs, 0);
            let fits = self.out.compare_with("sle", first, i32::MAX - lanes as i32);
            let [first, own] =
                [first, own].map(|it| self.out.resize(it, self.out.pointer.bits(), true));
            let is_consecutive = self.both(Some(matches), Some(fits));
            let plain = |this: &mut Self| {
                let address = this.out.offset(base, first, scale);
                this.out.load(ty.widened(lanes), address, alignment)
            };
            self.either(is_consecutive, plain, |this| {
                let (pointers, all) =
                    (this.out.offset(base, own, scale), this.out.int(&BOOL.widened(lanes), true));
                this.gather_from(pointers, all, ty.widened(lanes), alignment)
            })
        }));
        Some(self.concatenate(&registers))
    }

    /// The address of each lane. `line` is the address, if that is known to be linear.
    pub fn lane_addresses(&mut self, address: Value, line: Option<Line>) -> Vec<Value> {
        let (pointer, lanes) = (self.out.pointer.clone(), 0..self.width);
        if let Some(line) = line {
            let lanes = Vec::from_iter(lanes.map(|lane| self.out.int(&I32, lane)));
            return lanes.into_iter().map(|lane| self.line_lane(line, lane, &pointer)).collect();
        }
        let Some(Indexed { base, indices, scale, is_signed }) = self.indexed(address) else {
            let pointers = self.vector(address);
            return lanes.map(|lane| self.out.element(pointers, lane)).collect();
        };
        Vec::from_iter(lanes.map(|lane| {
            let index = self.out.element(indices, lane);
            let index = self.out.resize(index, pointer.bits(), is_signed);
            self.out.offset(base, index, scale)
        }))
    }
}
