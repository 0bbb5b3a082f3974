//! Finds the properties of a kernel that do not depend on the processor.

use super::geometry::MAX_LOCAL_SIZE;
use super::ir::{Kernel, Module};
use crate::compile::GroupInfo;

impl GroupInfo {
    /// A lowering then sets the vector width and the sub-group size, and may lower the limit.
    pub(crate) fn new(module: &Module<'_>, kernel: &Kernel<'_>) -> Self {
        Self {
            required_local: module.required_local(kernel),
            max_local_size: MAX_LOCAL_SIZE,
            ignores_groups: module.ignores_groups(kernel),
            allows_non_uniform: !is_uniform(module, kernel),
            prints: kernel.instructions().any(|each| each.placeholder() == Some("print_buffer")),
            takes_offset: true,
            ..Self::default()
        }
    }

    /// The size of every group of every launch, if it is known at compile time.
    pub(crate) fn fixed_local(&self) -> Option<[u32; 3]> {
        self.required_local.filter(|_| !self.allows_non_uniform)
    }
}

/// Whether clang marked the kernel as having whole groups only. It does so for OpenCL C 1.2, and
/// for `-cl-uniform-work-group-size`. The attribute has a value up to clang 22, and none after.
fn is_uniform(module: &Module<'_>, kernel: &Kernel<'_>) -> bool {
    let group = kernel.trailer.split(' ').find(|word| word.starts_with('#')).unwrap_or_default();
    let start = format!("attributes {group} = ");
    let attributes = module.rest.iter().find_map(|line| line.strip_prefix(&start));
    let rest = attributes.and_then(|list| list.split_once("\"uniform-work-group-size\""));
    rest.is_some_and(|(_, rest)| !rest.starts_with("=\"false\""))
}
