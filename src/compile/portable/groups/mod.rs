//! Turns each kernel into a function that runs one whole work-group, for a processor with no
//! hardware work-items (the CPU and the DSP).
//!
//! Barriers divide a kernel into *regions*. Every work-item must finish one region before any
//! starts the next, so each region becomes a loop over the work-items:
//!
//! 1. `body` separates the kernel's variables from its code, and splits its blocks at barriers.
//! 2. `liveness` finds the values that a work-item must save across a barrier.
//! 3. `item_function` writes a function that runs one work-item through one region.
//! 4. `group_function` writes the loops that call it. LLVM inlines the call and vectorises them.
//!
//! The result is `void kernel(const uint64_t *arguments, const Geometry *geometry)`. Each argument
//! takes a whole number of 64-bit words. The argument for a `__local` parameter is its size.

mod body;
mod group_function;
mod item_function;
mod liveness;

use super::ir::{Kernel, Module};
use super::{GroupInfo, MAX_LOCAL_SIZE};
use crate::error::{Result, bail};
use body::Body;
use liveness::Plan;

/// The limit on a kernel's `__local` variables, in bytes. Its `__local` arguments have a separate
/// limit of the same size.
pub const MAX_LOCAL_BYTES: u32 = 256 << 10;
/// The limit on the private memory of a whole group. Together with the `__local` memory, it fits in
/// the 8 MiB of stack that a kernel gets.
const MAX_PRIVATE_BYTES: u64 = 6 << 20;

/// Returns the IR of the whole module, and the work-group properties of each kernel.
pub fn lower(module: &Module<'_>) -> Result<(String, Vec<GroupInfo>)> {
    let other_lines = module.rest.iter().filter(|line| body::local_variable(line).is_none());
    let mut text: String = other_lines.flat_map(|line| [line, "\n"]).collect();
    text += group_function::METADATA;
    let group_info = module.kernels.iter().map(|kernel| {
        lower_kernel(module, kernel, &mut text)
            .map_err(|error| error.context(format_args!("kernel {:?}", kernel.name())))
    });
    let group_info = group_info.collect::<Result<_>>()?;
    Ok((text, group_info))
}

fn lower_kernel(module: &Module<'_>, kernel: &Kernel<'_>, text: &mut String) -> Result<GroupInfo> {
    let body = Body::new(module, kernel)?;
    let plan = Plan::new(&body, &module.types)?;
    let size = |text: &str| module.types.layout(text).map(|layout| layout.size);
    let local: u64 = body.locals.iter().map(|local| size(&local.type_name)).sum::<Result<_>>()?;
    if local > MAX_LOCAL_BYTES.into() {
        bail!(Compile, "it has {local} bytes of __local variables; the limit is {MAX_LOCAL_BYTES}");
    }
    let variables = body.privates.iter().map(|private| &private.type_name);
    let saved = plan.saved.values().map(|saved| &saved.type_name);
    let private: u64 = variables.chain(saved).map(|text| size(text)).sum::<Result<_>>()?;
    let max_items = MAX_PRIVATE_BYTES / private.max(1);
    if max_items == 0 {
        bail!(
            Compile,
            "it has {private} bytes of private variables; the limit is {MAX_PRIVATE_BYTES}"
        );
    }
    let group_info = GroupInfo {
        // With no barrier, the work-items run one after another in the same private memory.
        max_local_size: if body.resumes.is_empty() { u64::MAX } else { max_items }
            .min(MAX_LOCAL_SIZE.into()) as u32,
        vector_width: 1,
        scalar_reason: "only the loop over work-items is left to clang's vectoriser".into(),
        sub_group_size: 1,
        ..GroupInfo::new(module, kernel)
    };
    let item = format!("@\"item {}\"", kernel.symbol.trim_matches('"'));
    *text += &item_function::function(&item, &body, &plan);
    *text +=
        &group_function::function(kernel.symbol, &item, &body, &plan, group_info.fixed_local());
    Ok(group_info)
}
