//! Builds a [`Function`] from a kernel of clang's output.

mod instructions;
mod operands;

use std::collections::HashMap;

use super::*;
use crate::compile::portable::ir::{self, Id, Kernel, Module, unexpected};
use crate::compile::portable::types::{Reader, Types};
use crate::error::Result;

/// What the kernels of one module share.
pub struct Parser<'a> {
    types: &'a Types<'a>,
    /// The attributes of each function and intrinsic.
    attributes: HashMap<&'a str, &'a str>,
    /// The `branch_weights` metadata nodes, by name.
    weights: HashMap<&'a str, Vec<u32>>,
    /// The effect of a call of any other function.
    other_effect: Effect,
}

impl<'a> Parser<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        let lines = || module.rest.iter();
        let groups = lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = "));
        let groups: HashMap<_, _> = groups.collect();
        let heads =
            lines().filter(|line| line.starts_with("define ") || line.starts_with("declare "));
        let attributes = heads.filter_map(|line| {
            let (name, _, rest) = ir::parenthesised(&line[line.find('@')?..])?;
            Some((name, *rest.split(' ').find_map(|word| groups.get(word))?))
        });
        let polls = |line: &&str| {
            ["xchg ", "load volatile", "load atomic"].iter().any(|it| line.contains(it))
        };
        let weights = lines()
            .filter_map(|line| line.split_once(" = !{!\"branch_weights\""))
            .map(|(name, list)| (name, list.split([' ', ',', '}']).flat_map(str::parse).collect()));
        Self {
            types: &module.types,
            attributes: attributes.collect(),
            weights: weights.collect(),
            other_effect: if lines().any(polls) { Effect::Waits } else { Effect::Writes },
        }
    }

    /// The kernel's parameters are named `argument0`, `argument1` and so on.
    pub fn kernel(&self, kernel: &Kernel<'_>) -> Result<Function> {
        let mut function = Function::new(self.types.pointer.clone());
        let blocks =
            kernel.blocks.iter().map(|block| (block.label, function.new_block())).collect();
        let (values, forward, rare) = Default::default();
        let mut state =
            FunctionParser { module: self, function, blocks, values, forward, rare, depth: 0 };
        for (text, id) in kernel.parameters.iter().zip(0..) {
            let parameter =
                state.function.parameter(&self.types.parse(text)?, &format!("argument{id}"));
            state.values.insert(id, parameter);
        }
        for block in &kernel.blocks {
            state.function.cursor = state.blocks[&block.label];
            for line in &block.instructions {
                // An array that is too large is the source's fault, and has an error of its own.
                line.text.strip_prefix("alloca ").map(|ty| self.types.parse(ty)).transpose()?;
                let value = state.instruction(&mut Reader(&line.text));
                let value = value.ok_or_else(|| unexpected(&line.text))?;
                state.values.extend(line.result.map(|id| (id, value)));
            }
        }
        state.finish().ok_or_else(|| unexpected(kernel.symbol))
    }
}

struct FunctionParser<'a> {
    module: &'a Parser<'a>,
    function: Function,
    blocks: HashMap<Id, Block>,
    values: HashMap<Id, Value>,
    /// A temporary value for each one that was used before its definition was read.
    forward: Vec<(Value, Id)>,
    /// The blocks that `__builtin_expect`, or a call of a `cold` function, makes unlikely.
    rare: Vec<Block>,
    /// How many constants the one that is being read is nested in.
    depth: u32,
}

impl FunctionParser<'_> {
    fn finish(mut self) -> Option<Function> {
        let function = &mut self.function;
        function.cursor = Function::ENTRY;
        function.jump(Block(1));
        let resolve = |&(early, id): &(Value, Id)| {
            let defined = self.values.get(&id).filter(|&&it| function[it].ty == function[early].ty);
            defined
                .filter(|it| function[**it].op != Op::Unreachable)
                .map(|&defined| (early, defined))
        };
        function.substitute(&self.forward.iter().map(resolve).collect::<Option<_>>()?);
        let cfg = function.is_well_formed().then(|| Cfg::new(function))?;
        function.cold.extend(self.rare.into_iter().filter(
            |it| matches!(cfg.predecessors[it.0][..], [only] if cfg.successors[only.0].len() > 1),
        ));
        Some(self.function)
    }

    fn ty(&self, reader: &mut Reader<'_>) -> Option<Type> {
        reader.ty(self.module.types)
    }

    fn block(&self, reader: &mut Reader<'_>) -> Option<Block> {
        reader.accept("label");
        self.blocks.get(&reader.token().strip_prefix('%')?.parse().ok()?).copied()
    }
}
