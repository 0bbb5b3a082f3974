//! The function being decoded: its names, slots, labels and code.

use std::collections::HashMap;
use std::mem;

use crate::POISON;
use crate::error::Parsed;
use crate::program::{Function, Instruction, Mode, Operation, Place, Slot, Space, ZERO};
use crate::types::Type;

/// The most local memory that a thread can have on any GPU.
const MAX_LOCAL_SIZE: usize = 512 << 10;

/// What a name stands for. A `stride` is the size of one element.
#[derive(Clone, Copy, Debug)]
pub enum Symbol {
    Register { slot: Slot, ty: Type },
    Local { offset: usize, size: usize, stride: usize },
    Param { offset: usize, stride: usize },
    Variable { index: usize, space: Space, stride: usize },
    Function(usize),
}

#[derive(Default)]
struct Scope<'a> {
    parent: usize,
    symbols: HashMap<&'a str, Symbol>,
    /// Declarations like `%r<9>`. Their registers get slots on first use, to keep frames small.
    ranges: HashMap<&'a str, (usize, Type)>,
    labels: HashMap<&'a str, u32>,
}

/// A branch whose labels are looked up at the end of the function.
struct Jump<'a> {
    instruction: usize,
    scope: usize,
    labels: Vec<&'a str>,
}

#[derive(Default)]
pub struct Builder<'a> {
    pub function: Function,
    /// The source line of what is being emitted.
    pub line: u32,
    /// The line of an error that was found after the parser had moved on.
    pub error_line: Option<u32>,
    /// The module's scope, then every scope that the function has opened.
    scopes: Vec<Scope<'a>>,
    scope: usize,
    jumps: Vec<Jump<'a>>,
    branch_tables: HashMap<&'a str, Vec<&'a str>>,
    literals: HashMap<u64, Slot>,
    temporaries: Vec<Slot>,
    temporaries_in_use: usize,
}

impl<'a> Builder<'a> {
    pub fn new() -> Self {
        Self { scopes: vec![Scope::default()], ..Self::default() }
    }

    /// Starts a new function, keeping only the module's scope.
    pub fn begin(&mut self, is_kernel: bool) {
        // The frame starts with `ZERO`, `SINK` and `CARRY`.
        let function =
            Function { is_kernel, frame: vec![0; 3], local_alignment: 1, ..Function::default() };
        *self = Self { function, scopes: mem::take(&mut self.scopes), ..Self::default() };
        self.open_scope();
    }

    /// Resolves the function's branches, and returns it.
    pub fn finish(&mut self) -> Parsed<Function> {
        self.emit(Instruction::Return);
        for Jump { instruction, scope, labels } in mem::take(&mut self.jumps) {
            self.error_line = Some(self.function.lines[instruction]);
            let positions = labels.iter().map(|label| self.label(scope, label));
            let positions = positions.collect::<Parsed<Box<[u32]>>>()?;
            match &mut self.function.code[instruction] {
                Instruction::Branch { target, .. } => *target = positions[0],
                Instruction::Switch { targets, .. } => *targets = positions,
                _ => unreachable!("only branches have labels"),
            }
        }
        self.error_line = None;
        self.scopes.truncate(1);
        self.scope = 0;
        Ok(mem::take(&mut self.function))
    }

    pub fn open_scope(&mut self) {
        self.scopes.push(Scope { parent: self.scope, ..Scope::default() });
        self.scope = self.scopes.len() - 1;
    }

    pub fn close_scope(&mut self) {
        self.scope = self.scopes[self.scope].parent;
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol) -> Parsed<()> {
        match self.scopes[self.scope].symbols.insert(name, symbol) {
            None => Ok(()),
            Some(_) => Err(format!("Duplicate definition of variable '{name}'")),
        }
    }

    /// The function's index: `next`, unless it was declared before.
    pub fn declare_function(&mut self, name: &'a str, next: usize) -> Parsed<usize> {
        match *self.scopes[0].symbols.entry(name).or_insert(Symbol::Function(next)) {
            Symbol::Function(index) => Ok(index),
            _ => Err(format!("Inconsistent redefinition of '{name}'")),
        }
    }

    pub fn declare_register(&mut self, name: &'a str, ty: Type) -> Parsed<Slot> {
        let slot = self.register_slot();
        self.declare(name, Symbol::Register { slot, ty })?;
        Ok(slot)
    }

    pub fn declare_registers(&mut self, prefix: &'a str, count: usize, ty: Type) {
        self.scopes[self.scope].ranges.insert(prefix, (count, ty));
    }

    pub fn declare_local(
        &mut self,
        name: &'a str,
        size: usize,
        alignment: usize,
        stride: usize,
    ) -> Parsed<Place> {
        let offset = self.function.local_size.next_multiple_of(alignment);
        if offset + size > MAX_LOCAL_SIZE {
            return Err(format!("Variable '{name}' does not fit in local memory"));
        }
        self.function.local_size = offset + size;
        self.function.local_alignment = self.function.local_alignment.max(alignment);
        self.declare(name, Symbol::Local { offset, size, stride })?;
        Ok(Place::Local { offset, size })
    }

    pub fn declare_label(&mut self, name: &'a str) -> Parsed<()> {
        match self.scopes[self.scope].labels.insert(name, self.function.code.len() as u32) {
            None => Ok(()),
            Some(_) => Err(format!("Duplicate definition of label '{name}'")),
        }
    }

    pub fn declare_branch_table(&mut self, name: &'a str, labels: Vec<&'a str>) {
        self.branch_tables.insert(name, labels);
    }

    pub fn branch_table(&self, name: &str) -> Parsed<Vec<&'a str>> {
        self.branch_tables.get(name).cloned().ok_or_else(|| format!("Unknown symbol '{name}'"))
    }

    fn label(&self, mut scope: usize, name: &str) -> Parsed<u32> {
        while scope != 0 {
            if let Some(&target) = self.scopes[scope].labels.get(name) {
                return Ok(target);
            }
            scope = self.scopes[scope].parent;
        }
        Err(format!("Unknown label '{name}'"))
    }

    /// Finds a name in the current scope or an enclosing one. A register of a range such as `%r<9>`
    /// gets its slot here.
    pub fn lookup(&mut self, name: &'a str) -> Parsed<Symbol> {
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..name.len();
        let mut index = self.scope;
        loop {
            let scope = &self.scopes[index];
            if let Some(&symbol) = scope.symbols.get(name) {
                return Ok(symbol);
            }
            let in_range = digits.clone().find_map(|split| {
                let &(count, ty) = scope.ranges.get(&name[..split])?;
                (name[split..].parse::<usize>().ok()? < count).then_some(ty)
            });
            if let Some(ty) = in_range {
                let symbol = Symbol::Register { slot: self.register_slot(), ty };
                self.scopes[index].symbols.insert(name, symbol);
                return Ok(symbol);
            }
            if index == 0 {
                return Err(format!("Unknown symbol '{name}'"));
            }
            index = scope.parent;
        }
    }

    fn register_slot(&mut self) -> Slot {
        self.function.frame.push(u64::from_le_bytes([POISON; 8]));
        self.function.frame.len() as Slot - 1
    }

    /// Returns a slot that holds `value`. Equal literals share a slot.
    pub fn literal(&mut self, value: u64) -> Slot {
        let frame = &mut self.function.frame;
        *self.literals.entry(value).or_insert_with(|| {
            frame.push(value);
            frame.len() as Slot - 1
        })
    }

    /// A slot that is free until the next statement.
    pub fn temporary(&mut self) -> Slot {
        if self.temporaries_in_use == self.temporaries.len() {
            let slot = self.register_slot();
            self.temporaries.push(slot);
        }
        self.temporaries_in_use += 1;
        self.temporaries[self.temporaries_in_use - 1]
    }

    pub fn release_temporaries(&mut self) {
        self.temporaries_in_use = 0;
    }

    pub fn emit(&mut self, instruction: Instruction) {
        self.function.code.push(instruction);
        self.function.lines.push(self.line);
    }

    pub fn emit_jump(&mut self, instruction: Instruction, labels: Vec<&'a str>) {
        self.jumps.push(Jump { instruction: self.function.code.len(), scope: self.scope, labels });
        self.emit(instruction);
    }

    pub fn compute(&mut self, operation: Operation, mode: Mode, dst: Slot, sources: &[Slot]) {
        let src = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(ZERO));
        self.emit(Instruction::Compute { operation, mode, dst, src });
    }

    /// Emits an operation whose result goes to a new temporary, and returns that slot.
    pub fn compute_temporary(
        &mut self,
        operation: Operation,
        mode: Mode,
        sources: &[Slot],
    ) -> Slot {
        let dst = self.temporary();
        self.compute(operation, mode, dst, sources);
        dst
    }

    pub fn copy(&mut self, dst: Slot, src: Slot) {
        self.compute(|_, [a, ..]| a, Mode::default(), dst, &[src]);
    }
}
