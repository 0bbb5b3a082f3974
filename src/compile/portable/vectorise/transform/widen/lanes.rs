//! Runs an instruction once for each lane, where it has no vector form.

use super::{Form, Line, Widener};
use crate::compile::portable::ssa::{BOOL, Binary, Flags, I32, Instruction, Op, Type, Value};

/// The alignment of the stack memory that holds a vector.
const ALIGNMENT: u64 = 64;

/// Where a loop over the lanes finds an operand, or puts its result.
enum Place {
    Uniform(Value),
    Linear(Line),
    Memory(Value),
    Members(Vec<Place>),
}

/// The type in which one lane of `ty` is stored. Each element takes whole bytes.
fn stored_type(ty: &Type) -> Type {
    match ty.scalar() {
        Type::Int(bits) => ty.with_scalar(Type::Int(bits.next_power_of_two().max(8))),
        _ => ty.clone(),
    }
}

impl Widener<'_> {
    /// An atomic or volatile access.
    pub fn ordered_access(&mut self, value: Value) -> Value {
        let instruction = &self.source[value];
        match self.combined_update(instruction).filter(|_| !self.is_used[value.0]) {
            Some(reduction) => self.update_once(instruction, reduction),
            None if instruction.flags.has(Flags::UNSHARED) && !instruction.ty.is_aggregate() => {
                self.each_lane(instruction)
            }
            None => self.in_lane_loop(instruction),
        }
    }

    /// If all lanes update one address, and their updates can be combined: the name of the
    /// reduction that does so, and its neutral value.
    fn combined_update(&mut self, instruction: &Instruction) -> Option<(&'static str, i128)> {
        let (Op::Update(name, _), Type::Int(bits @ ..=64)) = (&instruction.op, &instruction.ty)
        else {
            return None;
        };
        self.as_uniform(instruction.operands[0])?;
        Some(match &**name {
            "add" | "sub" => ("add", 0),
            "or" => ("or", 0),
            "xor" => ("xor", 0),
            "and" => ("and", -1),
            "umax" => ("umax", 0),
            "umin" => ("umin", -1),
            "max" => ("smax", -1 << (bits - 1)),
            "min" => ("smin", (1 << (bits - 1)) - 1),
            _ => return None,
        })
    }

    fn update_once(&mut self, instruction: &Instruction, (name, neutral): (&str, i128)) -> Value {
        let (values, mask) = (self.vector(instruction.operands[1]), self.mask_or_all());
        let wide = self.out.ty(values);
        let neutral = self.out.int(&wide, neutral);
        let values = self.blend(mask, values, neutral);
        let combined = self.out.intrinsic(
            instruction.ty.clone(),
            &format!("vector.reduce.{name}"),
            &[wide],
            &[values],
        );
        let operands = vec![self.scalar(instruction.operands[0]), combined];
        self.out.push(instruction.with(instruction.ty.clone(), operands))
    }

    /// Runs a memory access for each active lane: without a loop if all are active.
    pub fn each_lane(&mut self, access: &Instruction) -> Value {
        let is_full = self.mask().map(|mask| self.all(mask));
        self.either(is_full, |this| this.unrolled(access, None), |this| this.in_lane_loop(access))
    }

    /// Runs a memory access once for each lane. `line` is its address, if that is known to be linear.
    pub fn unrolled(&mut self, access: &Instruction, line: Option<Line>) -> Value {
        let addresses = self.lane_addresses(access.operands[0], line);
        let results = Vec::from_iter(addresses.into_iter().zip(0..).map(|(address, lane)| {
            let values = access.operands[1..].iter().map(|&operand| self.lane_value(operand, lane));
            let operands = [address].into_iter().chain(values).collect();
            self.out.push(access.with(access.ty.clone(), operands))
        }));
        match access.ty {
            Type::Void => results[0],
            Type::Vector(..) => self.concatenate(&results),
            _ => self.out.build(&results),
        }
    }

    fn lane_value(&mut self, value: Value, lane: u32) -> Value {
        self.as_uniform(value).unwrap_or_else(|| {
            match (self.vector(value), &self.source[value].ty) {
                (vector, &Type::Vector(length, _)) => {
                    self.out.shuffle((vector, None), length, |at| Some(lane * length + at))
                }
                (vector, _) => self.out.element(vector, lane),
            }
        })
    }

    /// Runs any instruction in a loop over the active lanes. Vectors pass through stack memory.
    pub fn in_lane_loop(&mut self, instruction: &Instruction) -> Value {
        let mut count = 0;
        let places =
            Vec::from_iter(instruction.operands.iter().map(|&operand| match self.form(operand) {
                Form::Uniform(scalar) => Place::Uniform(scalar),
                Form::Linear(line @ Line { test: None, .. }) => Place::Linear(line),
                _ => {
                    let (ty, vector) = (&self.source[operand].ty, self.vector(operand));
                    let place = self.temporary(ty, &mut count);
                    self.write(&place, None, vector);
                    place
                }
            }));
        let result =
            (instruction.ty != Type::Void).then(|| self.temporary(&instruction.ty, &mut count));
        let mask = self.mask_or_all();
        let bits = self.mask_bits(mask);
        let bits = self.out.resize(bits, self.width.max(32), false);
        let (header, remaining) = self.out.start_loop(&[bits]);
        let (ty, is_never_zero) = (self.out.ty(bits), self.out.int(&BOOL, 1));
        let lane = self.out.intrinsic(ty.clone(), "cttz", &[ty], &[remaining[0], is_never_zero]);
        let lane = self.out.resize(lane, I32.bits(), false);
        let operands = places.iter().zip(&instruction.operands);
        let operands = operands
            .map(|(place, &it)| self.read(place, Some(lane), &self.source[it].ty))
            .collect();
        let value = self.out.push(instruction.with(instruction.ty.clone(), operands));
        result.iter().for_each(|place| self.write(place, Some(lane), value));
        let below = self.out.binary_with(Binary::Add, remaining[0], -1);
        let next = self.out.binary(Binary::And, remaining[0], below);
        let repeats = self.out.compare_with("ne", next, 0);
        self.out.end_loop(header, &[next], repeats, Flags::PLAIN_LOOP);
        result.map_or(value, |place| self.read(&place, None, &instruction.ty.widened(self.width)))
    }

    /// Stack memory for a value of `ty` in each lane. `count` numbers the pieces that are in use.
    fn temporary(&mut self, ty: &Type, count: &mut usize) -> Place {
        if ty.is_aggregate() {
            return Place::Members(
                ty.members().iter().map(|member| self.temporary(member, count)).collect(),
            );
        }
        let size = stored_type(ty).widened(self.width).size();
        *count += 1;
        Place::Memory(
            *self
                .temporaries
                .entry((size, *count))
                .or_insert_with(|| self.out.alloca(size, ALIGNMENT)),
        )
    }

    /// The address of one lane or of all, and its alignment.
    fn address_in(&mut self, memory: Value, lane: Option<Value>, stored: &Type) -> (Value, u64) {
        lane.map_or((memory, ALIGNMENT), |lane| {
            let lane = self.out.resize(lane, self.out.pointer.bits(), false);
            (
                self.out.offset(memory, lane, (stored.bits() / 8).into()),
                stored.scalar().size().min(8),
            )
        })
    }

    /// Reads one lane, or with `None` the whole vector. `ty` is the type of the result.
    fn read(&mut self, place: &Place, lane: Option<Value>, ty: &Type) -> Value {
        match place {
            Place::Uniform(scalar) => *scalar,
            Place::Linear(line) => lane.map_or(line.base, |lane| self.line_lane(*line, lane, ty)),
            Place::Memory(memory) => {
                let stored = stored_type(ty);
                let (address, alignment) = self.address_in(*memory, lane, &stored);
                let value = self.out.load(stored, address, alignment);
                self.out.resize(value, ty.scalar().bits(), false)
            }
            Place::Members(places) => {
                let members: Vec<_> = places
                    .iter()
                    .zip(ty.members())
                    .map(|(it, ty)| self.read(it, lane, &ty))
                    .collect();
                self.out.aggregate(ty, |_, index| members[index as usize])
            }
        }
    }

    fn write(&mut self, place: &Place, lane: Option<Value>, value: Value) {
        match place {
            Place::Memory(memory) => {
                let stored = stored_type(&self.out[value].ty);
                let (address, alignment) = self.address_in(*memory, lane, &stored);
                let value = self.out.resize(value, stored.scalar().bits(), false);
                self.out.store(address, value, alignment);
            }
            Place::Members(places) => places.iter().zip(0..).for_each(|(place, index)| {
                let member = self.out.member(value, index);
                self.write(place, lane, member);
            }),
            Place::Uniform(_) | Place::Linear(_) => {}
        }
    }

    /// The value of type `ty` that `line` has in one lane.
    pub fn line_lane(&mut self, line: Line, lane: Value, ty: &Type) -> Value {
        let lane = self.out.resize(lane, 64, false);
        let steps = self.out.binary(Binary::Mul, line.stride, lane);
        if let Type::Pointer(bits) = ty {
            let steps = self.out.resize(steps, *bits, true);
            return self.out.offset(line.base, steps, 1);
        }
        let sum = self.out.binary(Binary::Add, line.base, steps);
        self.out.resize(sum, ty.bits(), true)
    }
}
