//! Mutable variables for the code that replaces control flow, kept in SSA form.
//!
//! An edge of the scalar function becomes writes to variables, which its target reads later.
//! Between the two, the code may skip blocks. Each variable that a skipped block writes gets a phi.

use std::collections::{BTreeMap, HashMap};

use crate::compile::portable::ssa::{Block, Flags, Function, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Variable {
    /// The lanes that have reached a block: a mask, or one condition if they arrive together.
    Reached(Block),
    /// One part of the form of a phi.
    Phi(Value, usize),
    /// One part of the form that a value had when each lane left the loop with this header.
    Escaping(Value, Block, usize),
}

/// Code that runs only if a condition holds.
struct Guard {
    /// The block that tests the condition, and the block that follows the code.
    before: Block,
    after: Block,
    /// What each variable that the code writes held before.
    old: BTreeMap<Variable, Option<Value>>,
}

#[derive(Default)]
pub struct Variables {
    values: HashMap<Variable, Value>,
    guards: Vec<(Block, Guard)>,
    /// For each open loop: its header in the vector function, and the variables that have a phi.
    pub loops: Vec<(Block, Vec<Variable>)>,
}

impl Variables {
    pub fn get(&self, variable: Variable) -> Option<Value> {
        self.values.get(&variable).copied()
    }

    /// Reads a variable for the last time.
    pub fn take(&mut self, variable: Variable) -> Option<Value> {
        self.values.remove(&variable)
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        let old = self.values.insert(variable, value);
        if let Some((_, guard)) = self.guards.last_mut() {
            guard.old.entry(variable).or_insert(old);
        }
    }

    /// Starts code for the scalar function's block `owner`, which runs only if `condition` holds.
    pub fn open_guard(&mut self, out: &mut Function, owner: Block, condition: Value) {
        let (before, inside, after) = (out.cursor, out.new_block(), out.new_block());
        out.branch(condition, [inside, after], Flags::NONE);
        out.cursor = inside;
        self.guards.push((owner, Guard { before, after, old: BTreeMap::new() }));
    }

    /// Ends the guarded code of `owner`, if it has any.
    pub fn close_guard(&mut self, out: &mut Function, owner: Block) {
        let Some((_, guard)) = self.guards.pop_if(|(open, _)| *open == owner) else { return };
        out.jump(guard.after);
        let inside = std::mem::replace(&mut out.cursor, guard.after);
        for (variable, old) in guard.old {
            let Some(new) = self.values.remove(&variable) else { continue };
            let ty = out.ty(new);
            let skipped = old.unwrap_or_else(|| match variable {
                Variable::Reached(_) => out.int(&ty, 0),
                _ => out.poison(&ty),
            });
            self.values.extend(old.map(|old| (variable, old)));
            self.set(variable, out.phi(ty, &[(skipped, guard.before), (new, inside)]));
        }
    }
}
