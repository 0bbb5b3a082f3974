//! Writes a module with the names, linkage and attributes that each run of LLVM needs.
//!
//! Nothing outside the module refers to a function or a variable, other than to a kernel.

use std::collections::HashSet;

use super::call_graph::{CallGraph, is_kernel, symbol_ranges, symbols};
use super::fast_math::{self, BUILT_IN_SECTION};
use super::inlining::Inline;
use super::options::Math;

/// The keywords for linkage and visibility that clang gives to a definition.
const KEYWORDS: [&str; 10] = [
    "available_externally",
    "common",
    "dso_local",
    "hidden",
    "internal",
    "linkonce_odr",
    "private",
    "protected",
    "weak",
    "weak_odr",
];

/// The functions that LLVM may call in the code that it generates, also with the suffix `f`.
const RUNTIME_FUNCTIONS: [&str; 19] = [
    "bcmp",
    "ceil",
    "copysign",
    "fabs",
    "floor",
    "fma",
    "fmax",
    "fmin",
    "fmod",
    "ldexp",
    "memcmp",
    "memcpy",
    "memmove",
    "memset",
    "nearbyint",
    "rint",
    "round",
    "sqrt",
    "trunc",
];

/// Follows the source's name in a symbol that could otherwise be taken for the C library's.
pub const OWN_SUFFIX: &str = ".own";

/// Replaces the linkage and visibility at the start of `definition`.
fn with_linkage(mut definition: &str, linkage: &str) -> String {
    while let Some((_, rest)) = definition.split_once(' ').filter(|it| KEYWORDS.contains(&it.0)) {
        definition = rest;
    }
    format!("{linkage} {definition}")
}

/// The symbol and the definition of a variable that other modules could refer to.
fn visible_variable(line: &str) -> Option<(&str, &str)> {
    let (symbol, definition) = line.split_once(" = ").filter(|_| line.starts_with('@'))?;
    let linkage = definition.split(' ').next()?;
    let is_kept =
        matches!(linkage, "private" | "internal" | "appending" | "external" | "extern_weak");
    (!is_kept).then_some((symbol, definition))
}

/// The symbols that get [`OWN_SUFFIX`]. LLVM gives a meaning to names such as `memset` and `sinf`,
/// and the code that it generates would call the source's function of that name.
fn own_symbols<'a>(graph: &CallGraph<'a>, links_runtime: bool) -> HashSet<&'a str> {
    let is_runtime = |symbol: &str| {
        let name = &symbol[1..];
        [name, name.trim_end_matches('f')].iter().any(|name| RUNTIME_FUNCTIONS.contains(name))
    };
    let functions = graph.functions.iter().filter(|function| {
        !is_kernel(function.head) || (links_runtime && is_runtime(function.symbol))
    });
    let variables =
        graph.rest.iter().filter(|it| it.starts_with('@') && !it.contains(" = external "));
    let all = functions.map(|it| it.symbol).chain(variables.filter_map(|it| symbols(it).next()));
    all.filter(|symbol| !symbol.starts_with("@_") && !symbol.contains(['.', '"'])).collect()
}

/// Removes a kernel's calling convention from a definition or a call.
fn with_ordinary_convention(line: &str) -> String {
    match line.split_once(" ptx_kernel void @").or_else(|| line.split_once(" spir_kernel void @")) {
        Some((before, after)) if !before.contains('"') => format!("{before} void @{after}"),
        _ => line.into(),
    }
}

/// The module as the optimiser receives it, with `plan` and `math` applied.
pub fn before_optimising(graph: &CallGraph<'_>, plan: &[Inline], math: Math) -> String {
    let has_triple = |start: &str| {
        let mut triples = graph.rest.iter().filter_map(|it| it.strip_prefix("target triple = \""));
        triples.any(|triple| triple.starts_with(start))
    };
    let is_ptx = has_triple("nvptx");
    let own = own_symbols(graph, !is_ptx && !has_triple("amdgcn"));
    let mut text = String::new();
    let mut write = |line: &str| {
        // clang 20 and 21 define a kernel as a `ptx_kernel` and call it with another convention, so
        // the optimiser would remove the call as undefined. The lowering sets the convention again.
        let line = if is_ptx { &with_ordinary_convention(line) } else { line };
        let mut copied = 0;
        for at in symbol_ranges(line).filter(|at| own.contains(&line[at.clone()])) {
            text.extend([&line[std::mem::replace(&mut copied, at.end)..at.end], OWN_SUFFIX]);
        }
        text.extend([&line[copied..], "\n"]);
    };
    for &line in &graph.rest {
        if line.starts_with("attributes #") {
            let is_kept = |word: &&str| !matches!(*word, "alwaysinline" | "noinline" | "optnone");
            write(&Vec::from_iter(line.split(' ').filter(is_kept)).join(" "));
        } else if let Some((symbol, definition)) = visible_variable(line) {
            write(&format!("{symbol} = {}", with_linkage(definition, "internal")));
        } else if line.starts_with("declare ") {
            write(&line.replace(BUILT_IN_SECTION, ""));
        } else {
            write(line);
        }
    }
    for (function, inline) in graph.functions.iter().zip(plan) {
        // The optimiser may move a constant argument into an internal function. That argument could
        // be the address of a `__local` variable, which must appear only in kernels.
        let (linkage, attribute) = match inline {
            Inline::Always if is_kernel(function.head) => ("hidden", " alwaysinline #"),
            Inline::Always => ("internal", " alwaysinline #"),
            Inline::IfCheap => ("hidden", " #"),
            Inline::Never => ("hidden", " noinline #"),
        };
        let head = function.head.replace(BUILT_IN_SECTION, "").replacen(" #", attribute, 1);
        write(&format!("define {}", with_linkage(&head["define ".len()..], linkage)));
        let math = if function.head.contains(BUILT_IN_SECTION) { Math::default() } else { math };
        let flags = fast_math::flags(math);
        for line in &function.body {
            write(fast_math::with_flags(line, &flags).as_deref().unwrap_or(line));
        }
        write("}");
    }
    text
}

/// The optimised module, with every function but the kernels made internal.
pub fn after_optimising(graph: &CallGraph<'_>) -> String {
    let mut text: String = graph.rest.iter().flat_map(|line| [line, "\n"]).collect();
    for function in &graph.functions {
        let linkage = if is_kernel(function.head) { "hidden" } else { "internal" };
        text += &format!("define {}\n", with_linkage(&function.head["define ".len()..], linkage));
        text.extend(function.body.iter().flat_map(|line| [line, "\n"]).chain(["}\n"]));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_and_definitions_for_ptx_get_one_convention() {
        let ir = "target triple = \"nvptx64\"\n\
            define hidden ptx_kernel void @k() #1 !kernel_arg_addr_space !4 {\n  \
            call spir_kernel void @k()\n}\n";
        let written = before_optimising(&CallGraph::parse(ir), &[Inline::Always], Math::default());
        assert!(written.contains("define hidden void @k()") && written.contains("call void @k()"));
    }
}
