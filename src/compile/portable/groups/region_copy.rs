//! Copies the blocks of a region into the loop over the chunks, and saves and restores the values
//! that are live across barriers.
//!
//! A value is saved at each barrier that the region may have changed it before. When one region has
//! all barriers, that would take code for each value at each barrier. There a value is saved where
//! it is defined, and loaded where it is used.

use std::collections::{HashMap, HashSet};

use super::liveness::{Region, SLOT_ALIGNMENT, Slot};
use super::version::Version;
use crate::compile::portable::ssa::{BOOL, Block, Function, I32, Instruction, Op, Value};

pub struct Copier<'a> {
    out: &'a mut Function,
    version: &'a Version,
    parameters: HashMap<String, Value>,
    /// The address of the chunk's record.
    record: Value,
    blocks: HashMap<Block, Block>,
    /// The values that the region defines, and the copies that have been made of them.
    defined: HashSet<Value>,
    copies: HashMap<Value, Value>,
    /// A stack variable for each value that is both live on entry and defined again. LLVM turns it
    /// into phis.
    variables: HashMap<Value, Value>,
    /// The values that were loaded or recomputed, by the block of `out` that has them.
    restored: HashMap<(Value, Block), Value>,
}

impl<'a> Copier<'a> {
    pub fn new(
        out: &'a mut Function,
        version: &'a Version,
        region: &Region,
        parameters: HashMap<String, Value>,
        record: Value,
    ) -> Self {
        let (source, mut copies, mut variables) =
            (&version.function, HashMap::new(), HashMap::new());
        let defined: HashSet<_> =
            region.blocks.iter().flat_map(|&block| &source[block]).copied().collect();
        let blocks: HashMap<_, _> =
            region.blocks.iter().map(|&block| (block, out.new_block())).collect();
        let cursor = out.cursor;
        for block in &region.blocks {
            out.cursor = blocks[block];
            out.cold.extend(source.cold.contains(block).then_some(blocks[block]));
            copies
                .extend(source.phis(*block).iter().map(|&phi| (phi, out.phi(source.ty(phi), &[]))));
        }
        out.cursor = cursor;
        for &value in region
            .entries
            .iter()
            .flat_map(|&entry| &version.plan.live[entry])
            .filter(|it| defined.contains(it))
        {
            variables.entry(value).or_insert_with(|| {
                out.alloca(source[value].ty.size(), source[value].ty.alignment())
            });
        }
        Self {
            out,
            version,
            parameters,
            record,
            blocks,
            defined,
            copies,
            variables,
            restored: HashMap::new(),
        }
    }

    /// Returns the number of the barrier that the chunk reaches, and leaves the cursor after it.
    pub fn copy(mut self, region: &Region) -> Value {
        let (plan, source, start, end) =
            (&self.version.plan, &self.version.function, self.out.cursor, self.out.new_block());
        self.out.cursor = end;
        let (reached, none) = (self.out.phi(I32, &[]), self.out.int(&I32, 0));
        let entries = Vec::from_iter(region.entries.iter().map(|&entry| self.resume(entry)));
        self.out.cursor = start;
        if plan.tracks_each_chunk() {
            let (is_first, stored) =
                (self.out.parameter(&BOOL, "is_first"), self.out.load(I32, self.record, 4));
            let beginning = self.out.int(&I32, -1);
            let mut operands = vec![self.out.select(is_first, beginning, stored)];
            operands.extend((0..entries.len() as u32).map(|number| self.out.int(&I32, number)));
            self.out.add_incoming(reached, none);
            self.out.terminate(
                Op::Switch,
                &operands,
                &[&[entries[0], end], &entries[1..]].concat(),
            );
        } else {
            self.out.jump(entries[0]);
        }
        for &block in &region.blocks {
            self.out.cursor = self.blocks[&block];
            source.phis(block).iter().for_each(|&phi| self.define(phi, self.copies[&phi]));
            for &value in source.middle(block).iter().filter(|it| !plan.recomputed.contains(it)) {
                let copy = self.instruction(value);
                self.define(value, copy);
            }
            let last = source.terminator(block);
            match (&last.op, last.blocks.first().and_then(|&target| plan.barrier_before(target))) {
                (Op::Return, _) => self.leave(0, reached, end),
                (_, Some(barrier)) => self.leave(barrier, reached, end),
                _ => self.branch(block),
            }
        }
        self.out.cursor = end;
        reached
    }

    /// Writes the block that loads the variables of one entry.
    fn resume(&mut self, entry: usize) -> Block {
        let (plan, block) = (&self.version.plan, self.out.new_block());
        self.out.cursor = block;
        for &value in
            plan.live[entry].iter().filter(|it| self.variables.contains_key(it)).collect::<Vec<_>>()
        {
            let saved = self.load_saved(value);
            self.define(value, saved);
        }
        self.out.jump(self.blocks[&plan.resumes[entry]]);
        block
    }

    /// Saves the values that the region may have changed, and goes on to the next chunk.
    fn leave(&mut self, barrier: usize, reached: Value, end: Block) {
        for &value in self.version.plan.live[barrier]
            .iter()
            .filter(|it| self.defined.contains(it))
            .collect::<Vec<_>>()
        {
            let (current, (address, alignment)) = (self.operand(value), self.slot(value));
            self.out.store(address, current, alignment);
        }
        let number = self.out.int(&I32, barrier as u64);
        self.out.add_incoming(reached, number);
        self.out.jump(end);
    }

    fn branch(&mut self, block: Block) {
        let (source, mut seen) = (&self.version.function, HashSet::new());
        let last = source.terminator(block);
        for &phi in last
            .blocks
            .iter()
            .filter(|&&it| seen.insert(it))
            .flat_map(|&target| source.phis(target))
        {
            if let Some(value) = source[phi].incoming(block).map(|value| self.operand(value)) {
                self.out.add_incoming(self.copies[&phi], value);
            }
        }
        let operands = last.operands.iter().map(|&it| self.operand(it)).collect();
        let blocks = last.blocks.iter().map(|target| self.blocks[target]).collect();
        self.out.push(Instruction { blocks, ..last.with(last.ty.clone(), operands) });
    }

    fn is_in_memory(&self, value: Value) -> bool {
        self.version.plan.tracks_each_chunk() && self.version.plan.slots.contains_key(&value)
    }

    fn define(&mut self, value: Value, copy: Value) {
        self.copies.entry(value).or_insert(copy);
        if let Some(&variable) = self.variables.get(&value) {
            self.out.store(variable, copy, self.out[copy].ty.alignment());
        } else if self.is_in_memory(value) {
            let (address, alignment) = self.slot(value);
            self.out.store(address, copy, alignment);
            self.restored.insert((value, self.out.cursor), copy);
        }
    }

    fn instruction(&mut self, value: Value) -> Value {
        let instruction = &self.version.function[value];
        if let Op::Alloca { size, alignment } = instruction.op {
            return *self
                .restored
                .entry((value, Function::ENTRY))
                .or_insert_with(|| self.out.alloca(size, alignment));
        }
        let operands = instruction.operands.iter().map(|&it| self.operand(it)).collect();
        self.out.push(instruction.with(instruction.ty.clone(), operands))
    }

    fn operand(&mut self, value: Value) -> Value {
        let (source, plan, key) =
            (&self.version.function, &self.version.plan, (value, self.out.cursor));
        if source[value].is_leaf() {
            let own = source.as_parameter(value).and_then(|name| self.parameters.get(name));
            return own.copied().unwrap_or_else(|| self.out.push(source[value].clone()));
        } else if let Some(&variable) = self.variables.get(&value) {
            return self.out.load(source.ty(value), variable, source[value].ty.alignment());
        } else if self.defined.contains(&value)
            && !plan.recomputed.contains(&value)
            && !self.is_in_memory(value)
        {
            return self.copies[&value];
        }
        let restored = match self.restored.get(&key) {
            Some(&restored) => restored,
            None if plan.slots.contains_key(&value) => self.load_saved(value),
            None => self.recompute(value),
        };
        *self.restored.entry(key).or_insert(restored)
    }

    /// Computes `value` from the parameters, without using any other value of the region.
    fn recompute(&mut self, value: Value) -> Value {
        let (instruction, key) = (&self.version.function[value], (value, self.out.cursor));
        let copy = match self.restored.get(&key) {
            Some(&copy) => copy,
            None if instruction.is_leaf() => self.operand(value),
            None if instruction.operands.is_empty() => self.instruction(value),
            None => {
                let operands = instruction.operands.iter().map(|&it| self.recompute(it)).collect();
                self.out.push(instruction.with(instruction.ty.clone(), operands))
            }
        };
        *self.restored.entry(key).or_insert(copy)
    }

    /// The address of a saved value, and its alignment.
    fn slot(&mut self, value: Value) -> (Value, u64) {
        let Slot { offset, is_uniform } = self.version.plan.slots[&value];
        let base = if is_uniform {
            self.out.parameter(&self.out.pointer.clone(), "uniforms")
        } else {
            self.record
        };
        (
            self.out.offset_by(base, offset),
            self.version.function[value].ty.alignment().min(SLOT_ALIGNMENT),
        )
    }

    fn load_saved(&mut self, value: Value) -> Value {
        let (ty, Slot { offset, is_uniform }) =
            (self.version.function.ty(value), self.version.plan.slots[&value]);
        if !is_uniform {
            let (address, alignment) = self.slot(value);
            return self.out.load(ty, address, alignment);
        }
        // The first chunk may store a new value, so the old one is loaded before the loops.
        let cursor = self.out.cursor;
        let loaded = self.out.before_terminator(Function::ENTRY, |out| {
            let uniforms = out.parameter(&out.pointer.clone(), "uniforms");
            let (address, alignment) =
                (out.offset_by(uniforms, offset), ty.alignment().min(SLOT_ALIGNMENT));
            out.load(ty, address, alignment)
        });
        self.out.cursor = cursor;
        loaded
    }
}
