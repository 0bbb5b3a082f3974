//! A typed intermediate representation of one function, in static single assignment (SSA) form.
//!
//! The vectoriser and the work-group passes work on it. It is a subset of LLVM IR with no metadata:
//! `parse` reads it from the kernel that clang printed, and `print` writes it for clang to compile.

mod builder;
mod cfg;
mod edit;
mod fold;
mod instruction;
mod irreducible;
mod loops;
mod parse;
mod print;
mod verify;

use std::collections::{HashMap, HashSet};
use std::ops::{Index, IndexMut};

pub use cfg::Cfg;
pub use instruction::*;
pub use loops::Loops;
pub use parse::Parser;
pub use print::Printer;

pub use super::types::{BOOL, I8, I32, I64, Type};

/// A parameter, a constant or an instruction of one function. It can index a table of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(pub usize);

/// An [`Op::Offset`] instruction, with its index and its scale.
#[derive(Clone, Copy)]
pub struct Offset {
    pub value: Value,
    pub index: Value,
    pub scale: u64,
}

#[derive(Clone)]
pub struct Function {
    /// Every value that was ever made. An instruction is part of the code only while a block lists
    /// it.
    values: Vec<Instruction>,
    /// The instructions of each block: first the phis, and last the terminator.
    blocks: Vec<Vec<Value>>,
    /// Each parameter and constant exists once, so equal ones are the same [`Value`].
    leaves: HashMap<(Type, Op), Value>,
    /// The blocks that seldom run when their predecessor does.
    pub cold: HashSet<Block>,
    /// The block to which the builder appends.
    pub cursor: Block,
    pub pointer: Type,
}

impl Function {
    pub const ENTRY: Block = Block(0);

    /// A function with one empty block, for a target whose pointers have this type.
    pub fn new(pointer: Type) -> Self {
        let (values, leaves, cold) = Default::default();
        Self { values, blocks: vec![Vec::new()], leaves, cold, cursor: Self::ENTRY, pointer }
    }

    /// The length of a table with an entry for each value.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flatten().copied()
    }

    pub fn phis(&self, block: Block) -> &[Value] {
        let all = &self[block];
        &all[..all.partition_point(|&value| self[value].op == Op::Phi)]
    }

    /// The instructions of `block` between its phis and its terminator.
    pub fn middle(&self, block: Block) -> &[Value] {
        &self[block][self.phis(block).len()..self[block].len() - 1]
    }

    pub fn terminator(&self, block: Block) -> &Instruction {
        &self[self[block][self[block].len() - 1]]
    }

    pub fn ty(&self, value: Value) -> Type {
        self[value].ty.clone()
    }

    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        if let Op::Constant(constant) = &self[value].op { Some(constant) } else { None }
    }

    /// The value of an integer constant, sign-extended.
    pub fn as_int(&self, value: Value) -> Option<i128> {
        if let Constant::Int(number) = self.as_constant(value)? { Some(*number) } else { None }
    }

    pub fn as_parameter(&self, value: Value) -> Option<&str> {
        if let Op::Parameter(name) = &self[value].op { Some(name) } else { None }
    }

    /// Whether any instruction uses the parameter `name`.
    pub fn has_parameter(&self, name: &str) -> bool {
        self.instructions()
            .flat_map(|it| &self[it].operands)
            .any(|&it| self.as_parameter(it) == Some(name))
    }

    /// Takes the last few [`Op::Offset`]s off `address`. Returns the pointer that they start from,
    /// and each one. An unrolled loop makes long chains, and following those would take quadratic time.
    pub fn offsets(&self, mut address: Value) -> (Value, Vec<Offset>) {
        const LONGEST: usize = 8;
        let mut offsets = Vec::new();
        while let (&Op::Offset(scale), ..LONGEST) = (&self[address].op, offsets.len()) {
            offsets.push(Offset { value: address, index: self[address].operands[1], scale });
            address = self[address].operands[0];
        }
        (address, offsets)
    }

    /// The block of each instruction.
    pub fn homes(&self) -> Vec<Option<Block>> {
        let mut homes = vec![None; self.values.len()];
        for (block, instructions) in self.blocks.iter().enumerate() {
            instructions.iter().for_each(|value| homes[value.0] = Some(Block(block)));
        }
        homes
    }

    /// The instructions that use each value.
    pub fn users(&self) -> Vec<Vec<Value>> {
        let mut users = vec![Vec::new(); self.values.len()];
        for user in self.instructions() {
            self[user].operands.iter().for_each(|operand| users[operand.0].push(user));
        }
        users
    }

    /// The operands of `block`'s instructions, each with the block where it is read. A phi reads an
    /// operand at the end of the block that it comes from.
    pub fn uses(&self, block: Block) -> impl Iterator<Item = (Value, Block)> {
        self[block].iter().map(|&value| &self[value]).flat_map(move |user| {
            let place = move |index| if user.op == Op::Phi { user.blocks[index] } else { block };
            user.operands.iter().enumerate().map(move |(index, &operand)| (operand, place(index)))
        })
    }
}

impl Index<Value> for Function {
    type Output = Instruction;

    fn index(&self, value: Value) -> &Instruction {
        &self.values[value.0]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        &mut self.values[value.0]
    }
}

impl Index<Block> for Function {
    type Output = [Value];

    fn index(&self, block: Block) -> &[Value] {
        &self.blocks[block.0]
    }
}
