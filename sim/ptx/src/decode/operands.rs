//! Turns operands into slots, emitting any instructions needed to load a value into a slot.

use super::{Builder, Statement, Symbol};
use crate::error::Parsed;
use crate::parse::operand::Operand;
use crate::program::{
    Address, FUNCTION_ADDRESS_BASE, Instruction, Mode, Operation, SINK, Slot, Space, Special, ZERO,
};
use crate::types::Type;

impl<'a> Builder<'a> {
    pub fn register(&mut self, name: &'a str) -> Parsed<Slot> {
        match self.lookup(name) {
            Ok(Symbol::Register { slot, .. }) => Ok(slot),
            _ if name == "_" => Ok(SINK),
            other => other.and(Err(format!("'{name}' is not a register"))),
        }
    }

    pub fn destination(&mut self, operand: &Operand<'a>) -> Parsed<Slot> {
        let Operand::Name(name) = operand else { return Err("Result must be a register".into()) };
        self.register(name)
    }

    /// The slots of `d|p`, where `p` is optional.
    pub fn destination_pair(&mut self, operand: &Operand<'a>) -> Parsed<[Slot; 2]> {
        match operand {
            Operand::Pair(first, second) => Ok([self.register(first)?, self.register(second)?]),
            _ => Ok([self.destination(operand)?, SINK]),
        }
    }

    pub fn source(&mut self, operand: &Operand<'a>, ty: Type) -> Parsed<Slot> {
        match *operand {
            Operand::Literal(literal) => Ok(self.literal(literal.bits(ty))),
            Operand::Name(name) => match self.lookup(name) {
                Ok(symbol) => Ok(self.value(symbol)),
                Err(unknown) => self.special_register(name).ok_or(unknown),
            },
            Operand::Component(name, axis) => {
                self.dimension(name, axis).ok_or_else(|| format!("Unknown symbol '{name}.{axis}'"))
            }
            Operand::Offset(name, bytes) => {
                let symbol = self.lookup(name)?;
                let base = self.value(symbol);
                Ok(self.add_offset(base, bytes))
            }
            Operand::Element(name, index) => match self.lookup(name)? {
                Symbol::Local { stride, .. }
                | Symbol::Param { stride, .. }
                | Symbol::Variable { stride, .. } => {
                    self.source(&Operand::Offset(name, (index * stride) as i64), ty)
                }
                _ => Err(format!("'{name}' is not an array")),
            },
            Operand::Not(name) => {
                let predicate = self.register(name)?;
                Ok(self.compute_temporary(|_, [a, ..]| !a, Mode::default(), &[predicate]))
            }
            _ => Err("Operand must be a register or a constant".into()),
        }
    }

    /// The slots of an instruction that has one result, then `count` sources of type `ty`.
    pub fn operands(
        &mut self,
        s: &Statement<'a>,
        count: usize,
        ty: Type,
    ) -> Parsed<(Slot, Vec<Slot>)> {
        if s.operands.len() != count + 1 {
            return Err(s.operand_error());
        }
        let sources = s.operands[1..].iter().map(|operand| self.source(operand, ty));
        let sources = sources.collect::<Parsed<_>>()?;
        Ok((self.destination(&s.operands[0])?, sources))
    }

    /// Emits an instruction that has one result and `count` sources, on each half if it is packed.
    pub fn elementwise(
        &mut self,
        s: &Statement<'a>,
        count: usize,
        operation: Operation,
        mode: Mode,
    ) -> Parsed<()> {
        let (dst, sources) = self.operands(s, count, mode.ty)?;
        if mode.ty.packed {
            let mode = Mode { ty: Type { packed: false, ..mode.ty }, ..mode };
            let upper: Vec<_> = sources.iter().map(|&source| self.upper_half(source)).collect();
            let halves =
                [&sources, &upper].map(|half| self.compute_temporary(operation, mode, half));
            self.pack_halves(dst, halves);
        } else {
            self.compute(operation, mode, dst, &sources);
        }
        Ok(())
    }

    pub fn upper_half(&mut self, packed: Slot) -> Slot {
        self.compute_temporary(|_, [a, ..]| a >> 16, Mode::default(), &[packed])
    }

    pub fn pack_halves(&mut self, dst: Slot, halves: [Slot; 2]) {
        self.compute(|_, [low, high, ..]| low & 0xffff | high << 16, Mode::default(), dst, &halves);
    }

    pub fn address(&mut self, operand: &Operand<'a>, mut space: Space) -> Parsed<Address> {
        let Operand::Memory(name, mut offset) = *operand else {
            return Err("Operand must be an address in brackets".into());
        };
        let symbol = name.map(|name| self.lookup(name)).transpose()?;
        let declared_space = match symbol {
            Some(Symbol::Local { .. }) => Some(Space::Local),
            Some(Symbol::Param { .. }) => Some(Space::Param),
            Some(Symbol::Variable { space, .. }) => Some(space),
            _ => None,
        };
        if space == Space::Param
            && (declared_space == Some(Space::Local) || !self.function.is_kernel)
        {
            space = Space::Local;
        }
        match declared_space {
            Some(declared_space) if space == Space::Generic => space = declared_space,
            Some(declared_space) if space != declared_space => {
                return Err("State space mismatch between instruction and address".into());
            }
            _ => {}
        }
        let is_32_bit = matches!(symbol, Some(Symbol::Register { ty, .. }) if ty.bits < 64);
        let mut base = symbol.map_or(ZERO, |symbol| self.value(symbol));
        if i32::try_from(offset).is_err() {
            base = self.add_offset(base, std::mem::take(&mut offset));
        }
        Ok(Address { space, base, is_32_bit, offset: offset as i32 })
    }

    fn add_offset(&mut self, base: Slot, bytes: i64) -> Slot {
        let bytes = self.literal(bytes as u64);
        self.compute_temporary(|_, [a, b, ..]| a.wrapping_add(b), Mode::default(), &[base, bytes])
    }

    /// A register's contents, or the address of anything else.
    fn value(&mut self, symbol: Symbol) -> Slot {
        match symbol {
            Symbol::Register { slot, .. } => slot,
            Symbol::Local { offset, .. } => self.special(Special::Local(offset as u32)),
            Symbol::Param { offset, .. } => self.literal(offset as u64),
            Symbol::Variable { index, .. } => {
                self.function.variables.push(index);
                self.special(Special::Variable(index as u32))
            }
            Symbol::Function(index) => {
                self.function.callees.push(index);
                self.literal(FUNCTION_ADDRESS_BASE + index as u64)
            }
        }
    }

    pub fn special(&mut self, which: Special) -> Slot {
        let dst = self.temporary();
        self.emit(Instruction::Special { which, dst });
        dst
    }

    fn dimension(&mut self, name: &str, axis: &str) -> Option<Slot> {
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)? as u8;
        Some(self.special(match name {
            "%tid" => Special::Thread(axis),
            "%ntid" => Special::BlockSize(axis),
            "%ctaid" => Special::Block(axis),
            "%nctaid" => Special::GridSize(axis),
            _ => return None,
        }))
    }

    fn special_register(&mut self, name: &str) -> Option<Slot> {
        let lane = Special::Lane;
        let (which, operation): (_, Operation) = match name {
            "WARP_SZ" => return Some(self.literal(32)),
            "%nwarpid" => return Some(self.literal(64)),
            "%nsmid" | "%gridid" => return Some(self.literal(1)),
            "%smid" => return Some(ZERO),
            "%laneid" => return Some(self.special(lane)),
            "%warpid" => return Some(self.special(Special::Warp)),
            "%dynamic_smem_size" => return Some(self.special(Special::DynamicShared)),
            "%total_smem_size" => return Some(self.special(Special::TotalShared)),
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => {
                return Some(self.special(Special::Clock));
            }
            "%clock_hi" | "%globaltimer_hi" => (Special::Clock, |_, [a, ..]| a >> 32),
            "%lanemask_eq" => (lane, |_, [a, ..]| 1 << a),
            "%lanemask_lt" => (lane, |_, [a, ..]| (1 << a) - 1),
            "%lanemask_le" => (lane, |_, [a, ..]| (2 << a) - 1),
            "%lanemask_ge" => (lane, |_, [a, ..]| u64::MAX << a),
            "%lanemask_gt" => (lane, |_, [a, ..]| u64::MAX << (a + 1)),
            _ => return None,
        };
        let value = self.special(which);
        Some(self.compute_temporary(operation, Mode::default(), &[value]))
    }
}
