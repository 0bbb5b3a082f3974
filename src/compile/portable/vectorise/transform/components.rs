//! Splits the kernel's own vectors, such as `float4`, into their components.
//!
//! Widening keeps a vector's components together: `xyzw xyzw ...`. That suits loads, stores and
//! whole-vector arithmetic. Code that picks components apart, as a dot product does, is faster with
//! one value for each component: `xxxx yyyy ...`. Changing from one form to the other takes
//! shuffles. So each *web* of values that flow into one another gets the form that needs fewer.

use std::collections::HashMap;

use super::widen::is_elementwise;
use crate::compile::portable::ssa::{BOOL, Binary, Cast, Function, Instruction, Op, Type, Value};
use crate::compile::portable::vectorise::analysis::{Divergence, Shape, cost};

/// Rewrites two of LLVM's idioms in terms of components: a broadcast, and a vector of conditions
/// that is cast to an integer.
pub fn expose(function: &mut Function) {
    function.rewrite(|function, value| {
        let Instruction { op, ty, operands, .. } = function[value].clone();
        let first = function[*operands.first()?].clone();
        match op {
            Op::Shuffle(sources) if first.op == Op::InsertElement => {
                let is_broadcast = function.as_int(first.operands[2]) == Some(0)
                    && sources.iter().all(|source| source.unwrap_or(0) == 0);
                is_broadcast.then(|| function.build(&vec![first.operands[1]; sources.len()]))
            }
            Op::Cast(Cast::Bits)
                if *first.ty.scalar() == BOOL && ty == Type::Int(first.ty.length()) =>
            {
                Some((0..ty.bits()).fold(function.int(&ty, 0), |bits, index| {
                    let condition = function.element(operands[0], index);
                    let bit = function.resize(condition, ty.bits(), false);
                    let bit = function.binary_with(Binary::Shl, bit, index);
                    function.binary(Binary::Or, bits, bit)
                }))
            }
            _ => None,
        }
    });
}

pub fn split(function: &mut Function, divergence: &Divergence) {
    let mut splitter =
        Splitter { is_split: choose(function, divergence), components: HashMap::new() };
    let mut phis = Vec::new();
    function.rewrite(|function, value| {
        let instruction = function[value].clone();
        if instruction.op == Op::ExtractElement && splitter.splits(instruction.operands[0]) {
            let components = splitter.components(function, instruction.operands[0]);
            return Some(pick(function, &components, instruction.operands[1]));
        }
        if !splitter.splits(value) || !works_on_components(function, &instruction) {
            // A whole vector's user gets it built in its own place.
            function[value].operands =
                instruction.operands.iter().map(|&it| splitter.whole(function, it)).collect();
            return None;
        }
        let components = splitter.compute(function, &instruction);
        phis.extend((instruction.op == Op::Phi).then_some(value));
        splitter.components.insert(value, components);
        // The instruction stays until dead code is removed, so that its users still name it.
        None
    });
    for phi in phis {
        let Instruction { operands, blocks, .. } = function[phi].clone();
        for (operand, from) in operands.into_iter().zip(blocks) {
            let incoming =
                function.before_terminator(from, |function| splitter.components(function, operand));
            splitter.components[&phi]
                .iter()
                .zip(incoming)
                .for_each(|(&phi, it)| function.add_incoming(phi, it));
        }
    }
    function.remove_dead_code();
}

/// Whether a vector instruction can be written as scalar ones on the components.
fn works_on_components(function: &Function, instruction: &Instruction) -> bool {
    let is_structural =
        matches!(instruction.op, Op::Phi | Op::Build | Op::InsertElement | Op::Shuffle(_));
    instruction.ty.is_vector() && (is_structural || is_elementwise(function, instruction))
}

/// For each value, whether its web is split.
fn choose(function: &Function, divergence: &Divergence) -> Vec<bool> {
    let mut leaders: Vec<_> = (0..function.value_count()).collect();
    let find = |leaders: &mut [usize], mut at: usize| {
        while leaders[at] != at {
            (leaders[at], at) = (leaders[leaders[at]], leaders[at]);
        }
        at
    };
    let is_member = |&value: &Value| function[value].ty.is_vector() && !function[value].is_leaf();
    for value in
        function.instructions().filter(|&value| works_on_components(function, &function[value]))
    {
        for operand in function[value].operands.iter().filter(|it| is_member(it)) {
            let leader = find(&mut leaders, value.0);
            leaders[leader] = find(&mut leaders, operand.0);
        }
    }
    let frequencies = cost::frequencies(function, &divergence.cfg, &divergence.loops);
    // The number of conversions between the forms that splitting saves.
    let mut gains = vec![0.0; function.value_count()];
    for value in function.instructions().filter(|&value| divergence.shape(value) != Shape::Uniform)
    {
        let (instruction, home) =
            (&function[value], divergence.homes[value.0].unwrap_or(Function::ENTRY));
        let mut add = |member: Value, gain: f64| {
            gains[find(&mut leaders, member.0)] += gain * frequencies[home.0]
        };
        let (first, share) =
            (instruction.operands.first(), |it: Value| 1.0 / f64::from(function[it].ty.length()));
        match instruction.op {
            Op::ExtractElement => first.into_iter().for_each(|&vector| add(vector, share(vector))),
            Op::InsertElement => add(value, 2.0 * share(value)),
            Op::Build if instruction.operands.iter().all(|it| Some(it) == first) => add(value, 0.5),
            Op::Build | Op::Shuffle(_) => add(value, 1.0),
            _ if works_on_components(function, instruction) => {}
            _ => {
                let converted =
                    instruction.operands.iter().chain([&value]).filter(|it| is_member(it));
                converted
                    .filter(|&&it| divergence.shape(it) != Shape::Uniform)
                    .for_each(|&it| add(it, -0.9));
            }
        }
    }
    (0..function.value_count()).map(|value| gains[find(&mut leaders, value)] > 0.0).collect()
}

struct Splitter {
    is_split: Vec<bool>,
    components: HashMap<Value, Vec<Value>>,
}

impl Splitter {
    fn splits(&self, value: Value) -> bool {
        self.is_split.get(value.0) == Some(&true)
    }

    /// The components of a vector. A scalar stands for all components.
    fn components(&self, function: &mut Function, value: Value) -> Vec<Value> {
        self.components.get(&value).cloned().unwrap_or_else(|| {
            match function[value].ty.is_vector() {
                true => (0..function[value].ty.length())
                    .map(|index| function.element(value, index))
                    .collect(),
                false => vec![value],
            }
        })
    }

    fn whole(&self, function: &mut Function, value: Value) -> Value {
        self.components.get(&value).map_or(value, |components| function.build(components))
    }

    fn compute(&self, function: &mut Function, instruction: &Instruction) -> Vec<Value> {
        let (ty, indices) = (instruction.ty.scalar(), 0..instruction.ty.length() as usize);
        if instruction.op == Op::Phi {
            return indices.map(|_| function.phi(ty.clone(), &[])).collect();
        }
        let operands: Vec<_> =
            instruction.operands.iter().map(|&it| self.components(function, it)).collect();
        let component = |index: usize| match &instruction.op {
            Op::Build => operands[index][0],
            Op::InsertElement => {
                let is_chosen = function.compare_with("eq", operands[2][0], index as u64);
                function.select(is_chosen, operands[1][0], operands[0][index])
            }
            Op::Shuffle(sources) => {
                let source =
                    sources[index].and_then(|it| operands.iter().flatten().nth(it as usize));
                source.copied().unwrap_or_else(|| function.poison(ty))
            }
            _ => {
                let operands = operands.iter().map(|all| all[index.min(all.len() - 1)]).collect();
                let scalar = super::widen::retyped(function, instruction, ty.clone(), operands);
                function.push(scalar)
            }
        };
        indices.map(component).collect()
    }
}

/// The component with an index that may not be constant.
fn pick(function: &mut Function, components: &[Value], index: Value) -> Value {
    components.iter().zip(0_u32..).skip(1).fold(components[0], |chosen, (&component, number)| {
        let is_chosen = function.compare_with("eq", index, number);
        function.select(is_chosen, component, chosen)
    })
}
