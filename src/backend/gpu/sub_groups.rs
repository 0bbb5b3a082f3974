//! Lowers the sub-group placeholders to a GPU's warp instructions. A sub-group is a whole warp, or
//! an aligned segment of one if the kernel requires a smaller size.

use crate::compile::portable::ir::{Kernel, Module};
use crate::error::{Result, bail};

/// A GPU's warp (AMD calls it a wavefront).
pub struct Warp {
    pub size: u32,
    /// Defines these functions. `%members` has a bit for each lane that makes the same call, and
    /// `$SIZE` stands for `size`.
    ///
    /// - `i32 @warp.lane()`
    /// - `i32 @warp.active()`, which returns the lanes that are running together.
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
}
