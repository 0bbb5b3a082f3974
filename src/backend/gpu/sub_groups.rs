//! Lowers the sub-group placeholders to a GPU's warp instructions. A sub-group is a whole warp, or
//! an aligned segment of one if the kernel requires a smaller size.

use std::collections::HashMap;

use super::convergence;
use crate::compile::portable::ir::{self, Block, Instruction, Kernel, Module};
use crate::error::{Result, bail};

/// A GPU's warp (AMD calls it a wavefront).
pub struct Warp {
    pub size: u32,
    /// Whether the hardware runs a warp's lanes together, and so knows which are active.
    pub is_lockstep: bool,
    /// Defines these functions. `%members` has a bit for each lane that makes the same call, and
    /// `$SIZE` stands for `size`.
    ///
    /// - `i32 @warp.lane()`
    /// - `i32 @warp.active()`, which returns the members if `is_lockstep`.
    /// - `i32 @warp.shuffle(i32 %members, i32 %value, i32 %lane)`
    /// - `i64 @warp.ballot(i32 %members, i1 %predicate)`
    /// - `void @warp.barrier(i32 %members)`
    pub definitions: &'static str,
}

/// Defines `@tgrt.NAME` for each placeholder. Each takes the sub-group's size and the members,
/// and then the placeholder's own arguments.
const DEFINITIONS: &str = include_str!("sub_groups.ll");

impl Warp {
    /// The functions that the lowered placeholders of `module` call.
    pub fn functions(&self, module: &Module<'_>) -> String {
        match module.text.contains("@__tgrt_sub_group_") {
            true => self.definitions.replace("$SIZE", &self.size.to_string()) + DEFINITIONS,
            false => String::new(),
        }
    }

    pub fn sub_group_size(&self, module: &Module<'_>, kernel: &Kernel<'_>) -> Result<u32> {
        let size = module.required_sub_group_size(kernel)?.unwrap_or(self.size);
        if size > self.size {
            bail!(
                Compile,
                "kernel {:?} requires sub-groups of {size} work-items, but this GPU runs at most {} together; lower its intel_reqd_sub_group_size",
                kernel.name(),
                self.size
            );
        }
        Ok(size)
    }

    /// The kernel's code with its sub-group placeholders replaced, for sub-groups of `size`.
    pub fn lower(&self, kernel: &Kernel<'_>, size: u32) -> Result<Vec<Block>> {
        let mut blocks = kernel.blocks.clone();
        let ids = kernel.instructions().filter_map(|instruction| instruction.result);
        let mut next_id = ids.chain(blocks.iter().map(|block| block.label)).max().unwrap_or(0) + 1;
        let mut voted = HashMap::new();
        if !self.is_lockstep && kernel.instructions().any(is_collective) {
            voted = convergence::add_votes(&mut blocks, &mut next_id, is_collective);
        }
        for block in &mut blocks {
            for mut instruction in std::mem::take(&mut block.instructions) {
                if is_collective(&instruction) {
                    let members = voted.get(&block.label).cloned().unwrap_or_else(|| {
                        let text = "call i32 @warp.active()".into();
                        block.instructions.push(Instruction { result: Some(next_id), text });
                        next_id += 1;
                        format!("%{}", next_id - 1)
                    });
                    instruction.text = call(&instruction, format!("i32 {size}, i32 {members}"))?;
                } else if instruction.placeholder() == Some("sub_group_local_id") {
                    instruction.text = call(&instruction, format!("i32 {size}"))?;
                } else if instruction.placeholder() == Some("sub_group_size") {
                    instruction.text = format!("add i64 {size}, 0");
                }
                block.instructions.push(instruction);
            }
        }
        Ok(blocks)
    }
}

fn is_collective(instruction: &Instruction) -> bool {
    let name = instruction.placeholder();
    matches!(name, Some("sub_group_shuffle" | "sub_group_ballot" | "sub_group_barrier"))
}

/// Turns a placeholder's call into a call of its definition, with `first` before its arguments.
fn call(placeholder: &Instruction, first: String) -> Result<String> {
    let text = &placeholder.text;
    let (callee, given, _) = ir::parenthesised(text).ok_or_else(|| ir::unexpected(text))?;
    let comma = if given.is_empty() { "" } else { ", " };
    Ok(format!("{}({first}{comma}{given})", callee.replace("@__tgrt_", "@tgrt.")))
}
