//! Writes the vector function: one that runs `width` work-items at once, one in each lane.
//!
//! A uniform value stays a scalar, a linear one becomes a scalar base and stride, and any other
//! becomes a vector. The *mask* says which lanes are active. Only speculatable instructions ever
//! run with an empty mask, so a uniform load, store or division needs no test of its own.

mod addresses;
mod arithmetic;
mod control_flow;
mod lanes;
mod linear;
mod masks;
mod memory;
mod sub_groups;
mod transposition;
mod variables;

use std::collections::HashMap;

pub use arithmetic::{is_elementwise, retyped};

use crate::compile::portable::ssa::{Binary, Block, Function, I64, Instruction, Op, Type, Value};
use crate::compile::portable::vectorise::analysis::{Divergence, Shape, Step};
use crate::compile::portable::vectorise::{ACTIVE_LANES, LANE, Lanes, Machine};
use variables::Variables;

/// The values of the vector function that stand for one value of the scalar function.
#[derive(Clone, Copy)]
enum Form {
    Uniform(Value),
    Linear(Line),
    Varying(Value),
}

/// The parts of a [`Shape::Linear`] value.
#[derive(Clone, Copy)]
struct Line {
    base: Value,
    stride: Value,
    /// For a tested value: whether it is linear this time, and its vector, which is always right.
    test: Option<(Value, Value)>,
}

struct Widener<'a> {
    source: &'a Function,
    divergence: &'a Divergence,
    machine: &'a Machine,
    unshared: &'a [Value],
    width: u32,
    out: Function,
    forms: HashMap<Value, Form>,
    /// The vectors that were made from scalars, by the block of `out` that they are in.
    vectors: HashMap<(Value, Block), Value>,
    /// The block of `source` that is being written.
    block: Block,
    /// The mask of each block that has its own. A missing mask has every lane.
    masks: HashMap<Block, Value>,
    variables: Variables,
    /// For each loop, the values that are defined in it and used after it.
    escaping: HashMap<Block, Vec<Value>>,
    is_used: Vec<bool>,
    /// Stack memory through which single lanes are read and written, by size and number.
    temporaries: HashMap<(u64, usize), Value>,
}

/// `unshared` are the parameters that point to local and private memory.
pub fn function(
    source: &Function,
    divergence: &Divergence,
    machine: &Machine,
    unshared: &[Value],
    lanes: Lanes,
) -> Function {
    let Lanes { width, is_partial } = lanes;
    let mut widener = Widener {
        source,
        divergence,
        machine,
        unshared,
        width,
        out: Function::new(source.pointer.clone()),
        forms: HashMap::new(),
        vectors: HashMap::new(),
        block: Function::ENTRY,
        masks: HashMap::new(),
        variables: Variables::default(),
        escaping: control_flow::escaping_values(source, divergence),
        is_used: source.users().iter().map(|users| !users.is_empty()).collect(),
        temporaries: HashMap::new(),
    };
    if is_partial {
        let count = widener.out.parameter(&I64, ACTIVE_LANES);
        let mask = widener.first_lanes(count);
        widener.masks.insert(Function::ENTRY, mask);
    }
    for &step in &divergence.steps {
        match step {
            Step::Enter(block) => widener.enter(block),
            Step::EndLoop(header) => widener.end_loop(header),
            Step::Leave(block) => widener.leave(block),
        }
    }
    widener.out.terminate(Op::Return, &[], &[]);
    widener.out.remove_dead_code();
    widener.out
}

impl Widener<'_> {
    fn instruction(&mut self, value: Value) -> Form {
        let instruction = &self.source[value];
        match (self.divergence.shape(value), &instruction.op, instruction.placeholder()) {
            // The lanes run in lockstep.
            (_, _, Some("sub_group_barrier")) => Form::Uniform(self.out.int(&I64, 0)),
            (_, _, Some("sub_group_ballot")) => self.ballot(instruction),
            (_, _, Some("sub_group_shuffle")) => self.sub_group_shuffle(instruction),
            (Shape::Uniform, ..) => {
                Form::Uniform(self.copy(instruction, |this, operand| this.scalar(operand)))
            }
            (Shape::Linear(_), ..) => self.linear(value),
            _ if instruction.is_ordered_access() => Form::Varying(self.ordered_access(value)),
            (_, Op::Load(access), _) => Form::Varying(self.load(instruction, access.alignment)),
            (_, Op::Store(access), _) => Form::Varying(self.store(instruction, access.alignment)),
            _ => Form::Varying(self.operation(instruction)),
        }
    }

    /// Writes `instruction` with its own type, and with the operands that `operand` gives.
    fn copy(
        &mut self,
        instruction: &Instruction,
        mut operand: impl FnMut(&mut Self, Value) -> Value,
    ) -> Value {
        let operands = instruction.operands.iter().map(|&it| operand(self, it)).collect();
        self.out.push(instruction.with(instruction.ty.clone(), operands))
    }

    fn form(&mut self, value: Value) -> Form {
        if let Some(&form) = self.forms.get(&value) {
            return form;
        }
        let base = match self.source.as_parameter(value) {
            Some(LANE) => self.out.int(&I64, 0),
            _ => self.out.push(self.source[value].clone()),
        };
        match self.divergence.shape(value).linear().and_then(|linear| linear.stride) {
            Some(stride) => {
                Form::Linear(Line { base, stride: self.out.int(&I64, stride), test: None })
            }
            None => Form::Uniform(base),
        }
    }

    fn as_uniform(&mut self, value: Value) -> Option<Value> {
        if let Form::Uniform(scalar) = self.form(value) { Some(scalar) } else { None }
    }

    /// The scalar of a value that is known to be uniform.
    fn scalar(&mut self, value: Value) -> Value {
        let scalar = self.as_uniform(value);
        debug_assert!(scalar.is_some(), "{:?} is not uniform", self.source[value]);
        scalar.unwrap_or_else(|| self.out.poison(&self.source[value].ty))
    }

    fn vector(&mut self, value: Value) -> Value {
        let key = (value, self.out.cursor);
        let vector = match (self.form(value), self.vectors.get(&key)) {
            (Form::Varying(vector) | Form::Linear(Line { test: Some((_, vector)), .. }), _) => {
                return vector;
            }
            (_, Some(&vector)) => vector,
            (Form::Uniform(scalar), _) => self.broadcast(scalar),
            (Form::Linear(line), _) => self.line_vector(line, &self.source[value].ty),
        };
        *self.vectors.entry(key).or_insert(vector)
    }

    /// A vector with `scalar` in every lane.
    fn broadcast(&mut self, scalar: Value) -> Value {
        let (ty, width) = (self.out.ty(scalar), self.width);
        let length = ty.length();
        if ty.is_aggregate() {
            let members = Vec::from_iter((0..ty.members().len() as u32).map(|index| {
                let member = self.out.member(scalar, index);
                self.broadcast(member)
            }));
            return self.out.aggregate(&ty.widened(width), |_, index| members[index as usize]);
        }
        if self.out.as_constant(scalar).is_some() {
            let element = |index| {
                if ty.is_vector() { self.out.element(scalar, index % length) } else { scalar }
            };
            let elements = Vec::from_iter((0..length * width).map(element));
            return self.out.build(&elements);
        }
        let one = if ty.is_vector() { scalar } else { self.out.build(&[scalar]) };
        self.out.shuffle((one, None), length * width, |index| Some(index % length))
    }

    /// The vector `0, 1, 2...` of integers of type `ty`.
    fn lane_numbers(&mut self, ty: &Type) -> Value {
        self.out.ints(&ty.widened(self.width), i128::from)
    }

    /// The vector of `base + lane * stride`.
    fn line_vector(&mut self, line: Line, ty: &Type) -> Value {
        let stride = self.out.resize(line.stride, ty.bits(), true);
        let (stride, lanes) = (self.broadcast(stride), self.lane_numbers(&Type::Int(ty.bits())));
        let steps = self.out.binary(Binary::Mul, stride, lanes);
        if let Type::Pointer(_) = ty {
            return self.out.offset(line.base, steps, 1);
        }
        let base = self.out.resize(line.base, ty.bits(), true);
        let base = self.broadcast(base);
        self.out.binary(Binary::Add, base, steps)
    }
}
