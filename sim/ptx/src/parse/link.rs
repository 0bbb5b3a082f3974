//! The steps that need the whole module: finding undefined functions, and laying out shared memory.

use std::collections::BTreeSet;

use crate::Module;
use crate::error::Parsed;
use crate::program::{Function, Space};

pub fn link(module: &mut Module) -> Parsed<()> {
    for kernel in &mut module.kernels {
        let used = used_variables(&module.functions, kernel.function)?;
        let shared = used.into_iter().filter(|&i| module.variables[i].space == Space::Shared);
        let (dynamic, fixed): (Vec<_>, _) = shared.partition(|&i| module.variables[i].size == 0);
        for index in fixed {
            let variable = &module.variables[index];
            let offset = kernel.static_shared.next_multiple_of(variable.alignment);
            kernel.shared_offsets.push((index, offset));
            kernel.static_shared = offset + variable.size;
        }
        // All the dynamic arrays start at the same place.
        let alignment = dynamic.iter().map(|&i| module.variables[i].alignment.max(16)).max();
        let offset = kernel.static_shared.next_multiple_of(alignment.unwrap_or(1));
        kernel.dynamic_shared_offset = offset;
        kernel.shared_offsets.extend(dynamic.iter().map(|&index| (index, offset)));
    }
    Ok(())
}

/// The variables named by `entry` and by everything that it might call.
fn used_variables(functions: &[Function], entry: usize) -> Parsed<BTreeSet<usize>> {
    let (mut variables, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![entry]);
    while let Some(index) = pending.pop() {
        if !seen.insert(index) {
            continue;
        }
        let function = &functions[index];
        if function.code.is_empty() {
            return Err(format!("Unresolved extern function '{}'", function.name));
        }
        variables.extend(&function.variables);
        pending.extend(&function.callees);
        if function.calls_indirectly {
            let callable = |f: &Function| !f.is_kernel && !f.code.is_empty();
            pending.extend((0..functions.len()).filter(|&i| callable(&functions[i])));
        }
    }
    Ok(variables)
}
