//! Turns each kernel into a function that runs one whole work-group, for a processor that has no
//! work-items of its own.
//!
//! A kernel becomes an `item` function that runs one work-item from one barrier to the next, and a
//! `driver` that loops over the items for each such stretch. LLVM inlines the one into the other
//! and vectorises the loops. `body` prepares a kernel for that, and `flow` finds what an item must
//! remember across a barrier.
//!
//! The result is `void kernel(const uint64_t *arguments, const Geometry *geometry)`. Each argument
//! takes whole words, and that of a `__local` parameter is its size.

mod body;
mod driver;
mod flow;
mod item;

use super::Traits;
use super::ir::{Kernel, Module};
use crate::error::{Result, bail};
use body::Body;
use flow::Plan;

pub const MAX_LOCAL_SIZE: u32 = 1024;
/// The most `__local` memory in a kernel's variables, and again in its arguments.
pub const MAX_LOCAL_BYTES: u32 = 256 << 10;
/// The most private memory of a whole group. With the above, it fits a kernel's 8 MiB of stack.
const MAX_PRIVATE_BYTES: u64 = 6 << 20;

/// Where a group is in its grid. The last groups along an axis may be cut short by `global_size`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Geometry {
    pub group_id: [u64; 3],
    pub num_groups: [u64; 3],
    pub local_size: [u64; 3],
    pub global_size: [u64; 3],
    pub work_dim: u64,
}

impl Geometry {
    pub const WORDS: usize = size_of::<Self>() / 8;

    pub fn words(self) -> [u64; Self::WORDS] {
        let axes = [self.group_id, self.num_groups, self.local_size, self.global_size];
        std::array::from_fn(|at| axes.as_flattened().get(at).copied().unwrap_or(self.work_dim))
    }
}

/// The IR of all the kernels, and their traits.
pub fn lower(module: &Module<'_>) -> Result<(String, Vec<Traits>)> {
    let kept = module.rest.iter().filter(|line| body::local_variable(line).is_none());
    let mut text: String = kept.flat_map(|line| [line, "\n"]).collect();
    text += driver::METADATA;
    let traits = module.kernels.iter().map(|kernel| {
        lower_one(module, kernel, &mut text)
            .map_err(|error| error.context(format_args!("kernel {:?}", kernel.name())))
    });
    let traits = traits.collect::<Result<_>>()?;
    Ok((text, traits))
}

fn lower_one(module: &Module<'_>, kernel: &Kernel<'_>, text: &mut String) -> Result<Traits> {
    let body = Body::new(module, kernel)?;
    let plan = Plan::new(&body, &module.types)?;
    let size = |text: &str| module.types.layout(text).map(|layout| layout.size);
    let local: u64 = body.locals.iter().map(|local| size(&local.type_name)).sum::<Result<_>>()?;
    if local > MAX_LOCAL_BYTES.into() {
        bail!(Compile, "it has {local} bytes of __local variables; the limit is {MAX_LOCAL_BYTES}");
    }
    let variables = body.privates.iter().map(|private| &private.type_name);
    let remembered = plan.kept.values().map(|kept| &kept.type_name);
    let private: u64 = variables.chain(remembered).map(|text| size(text)).sum::<Result<_>>()?;
    let fitting = MAX_PRIVATE_BYTES / private.max(1);
    if fitting == 0 {
        bail!(
            Compile,
            "it has {private} bytes of private variables; the limit is {MAX_PRIVATE_BYTES}"
        );
    }
    let traits = Traits {
        required_local: module.required_local(kernel),
        // With no barrier, one item's memory serves them all.
        max_local_size: if body.resumes.is_empty() { u64::MAX } else { fitting }
            .min(MAX_LOCAL_SIZE.into()) as u32,
        ignores_groups: module.ignores_groups(kernel),
    };
    let item = format!("@\"item {}\"", kernel.symbol.trim_matches('"'));
    *text += &item::function(&item, &body, &plan);
    *text += &driver::function(kernel.symbol, &item, &body, &plan, traits.required_local);
    Ok(traits)
}
