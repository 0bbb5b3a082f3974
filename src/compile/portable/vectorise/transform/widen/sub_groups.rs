//! Lowers the sub-group placeholders. The lanes of the vector function are one sub-group.

use super::{Form, Widener};
use crate::compile::portable::ssa::{Binary, Instruction};

impl Widener<'_> {
    pub fn ballot(&mut self, call: &Instruction) -> Form {
        let predicates = self.vector(call.operands[0]);
        let conditions = self.out.compare_with("ne", predicates, 0);
        let chosen = self.active_where(conditions);
        let bits = self.mask_bits(chosen);
        Form::Uniform(self.out.resize(bits, 64, false))
    }

    pub fn sub_group_shuffle(&mut self, call: &Instruction) -> Form {
        let (value, lane, last) = (call.operands[0], call.operands[1], self.width - 1);
        if let Some(uniform) = self.as_uniform(value) {
            return Form::Uniform(uniform);
        }
        let vector = self.vector(value);
        let vector = self.out.freeze(vector);
        if let Some(lane) = self.as_uniform(lane) {
            let lane = self.out.binary_with(Binary::And, lane, last);
            return Form::Uniform(self.out.extract(vector, lane));
        }
        let lanes = self.vector(lane);
        let lanes = self.out.freeze(lanes);
        let lanes = self.out.binary_with(Binary::And, lanes, last);
        Form::Varying(match self.out.as_ints(lanes) {
            Some(known) => {
                self.out.shuffle((vector, None), self.width, |at| Some(known[at as usize] as u32))
            }
            None => {
                let elements = Vec::from_iter((0..self.width).map(|index| {
                    let lane = self.out.element(lanes, index);
                    self.out.extract(vector, lane)
                }));
                self.out.build(&elements)
            }
        })
    }
}
