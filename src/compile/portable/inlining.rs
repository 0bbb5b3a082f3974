//! Decides which functions are inlined.
//!
//! Only inlined code is vectorised across work-items, so a kernel of ordinary size has every call
//! inlined. But inlining can multiply the size of the code at each level of calls. A kernel that
//! would grow past a budget therefore keeps the calls of its largest functions, which keeps the
//! compile time in proportion to the source.

use std::collections::HashSet;

use super::call_graph::{CallGraph, Function, is_kernel};
use super::types::{self, Types};
use crate::compile::passes::text::Line;

/// How many operations inlining may add to a kernel.
const BUDGET: u64 = 12_000;
/// A function of up to this many operations is always worth inlining.
const SMALL_FUNCTION: u64 = 50;
/// The most bytes of variables that a called function may have. Larger variables must be the
/// kernel's own, because only those count towards the limit on private memory.
const MAX_FRAME: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Inline {
    Always,
    /// LLVM decides for each call.
    IfCheap,
    Never,
}

/// What the decision needs to know about one function.
#[derive(Clone, Default)]
struct Facts {
    /// The number of its own operations.
    size: u64,
    /// Whether it works only as a part of a kernel's body.
    must_inline: bool,
    has_noinline: bool,
    call_sites: usize,
}

/// Returns the decision for each function of `graph`.
pub fn plan(graph: &CallGraph<'_>, types: &Types<'_>) -> Vec<Inline> {
    let facts = facts(graph, types);
    let (mut plan, sizes) = plan_with(graph, &facts, |_, _| false);
    let mut in_large_kernel = vec![false; facts.len()];
    for &index in graph.bottom_up.iter().rev() {
        let function = &graph.functions[index];
        let is_root = is_kernel(function.head) || plan[index] == Inline::Never;
        in_large_kernel[index] |= is_root && sizes[index] > facts[index].size + BUDGET;
        if in_large_kernel[index] {
            function.callees.iter().for_each(|&callee| in_large_kernel[callee] = true);
        }
    }
    let large = || (0..facts.len()).filter(|&index| in_large_kernel[index]);
    let allowed = large().map(|index| facts[index].size).sum::<u64>() + BUDGET;
    let (mut sizes, mut limit) = (sizes, BUDGET);
    loop {
        let is_emitted = |&index: &usize| {
            plan[index] != Inline::Always || is_kernel(graph.functions[index].head)
        };
        let total = large().filter(is_emitted).map(|it| sizes[it]).fold(0, u64::saturating_add);
        if total <= allowed || limit < SMALL_FUNCTION {
            return plan;
        }
        (plan, sizes) = plan_with(graph, &facts, |index, size| {
            in_large_kernel[index] && facts[index].call_sites > 1 && size > limit
        });
        limit /= 2;
    }
}

/// The plan that keeps the calls of each function for which `is_too_large(index, size)`, and the
/// size of each function after inlining.
fn plan_with(
    graph: &CallGraph<'_>,
    facts: &[Facts],
    is_too_large: impl Fn(usize, u64) -> bool,
) -> (Vec<Inline>, Vec<u64>) {
    let (mut plan, mut sizes) = (vec![Inline::Always; facts.len()], vec![0; facts.len()]);
    for &index in &graph.bottom_up {
        let inlined =
            graph.functions[index].callees.iter().filter(|&&it| plan[it] == Inline::Always);
        sizes[index] = inlined.map(|&it| sizes[it]).fold(facts[index].size, u64::saturating_add);
        plan[index] = match facts[index] {
            Facts { must_inline: true, .. } => Inline::Always,
            Facts { has_noinline: true, .. } => Inline::Never,
            _ if is_too_large(index, sizes[index]) => Inline::IfCheap,
            _ => Inline::Always,
        };
    }
    (plan, sizes)
}

fn facts(graph: &CallGraph<'_>, types: &Types<'_>) -> Vec<Facts> {
    let groups = graph.rest.iter().filter_map(|line| line.strip_prefix("attributes "));
    let noinline_groups: HashSet<_> = groups
        .filter(|it| it.contains(" noinline "))
        .filter_map(|it| it.split(' ').next())
        .collect();
    let mut all = vec![Facts::default(); graph.functions.len()];
    for &index in &graph.bottom_up {
        let Function { head, body, callees, calls_placeholder, .. } = &graph.functions[index];
        callees.iter().for_each(|&callee| all[callee].call_sites += 1);
        let (mut size, mut frame) = (0, 0);
        for line in body.iter().filter_map(|line| Line::parse(line)) {
            // The optimiser removes most accesses, because they are to variables.
            match line.opcode {
                "alloca" => {
                    let ty = types::first(line.rest).and_then(|name| types.parse(name));
                    frame = ty.map_or(u64::MAX, |ty| ty.size().saturating_add(frame));
                }
                "load" | "store" | "br" => {}
                _ => size += u64::from(!line.rest.contains("@llvm.lifetime.")),
            }
        }
        // A kernel's body may have `__local` variables, which each lowering places for a kernel.
        let is_kernel_body = head.contains("!kernel_arg_addr_space");
        let calls_such = callees.iter().any(|&callee| all[callee].must_inline);
        all[index] = Facts {
            size,
            must_inline: *calls_placeholder || is_kernel_body || frame > MAX_FRAME || calls_such,
            has_noinline: head.split(' ').any(|word| noinline_groups.contains(word)),
            ..all[index]
        };
    }
    all
}
