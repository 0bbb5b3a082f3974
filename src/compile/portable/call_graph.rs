//! Finds the functions of a module that its kernels use, and which of them call which.
//!
//! Everything else is dropped here, so an unused function costs the optimiser no time, and may call
//! a function that does not exist.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::compile::passes::text;

/// The definition of a function.
pub struct Function<'a> {
    /// The `define` line.
    pub head: &'a str,
    /// The function's symbol, with its `@` and any quotes.
    pub symbol: &'a str,
    pub body: Vec<&'a str>,
    /// The index of the function at each place where this one names a defined function.
    pub callees: Vec<usize>,
    pub calls_placeholder: bool,
}

pub struct CallGraph<'a> {
    /// Every line outside the definitions, without the declarations of unused functions.
    pub rest: Vec<&'a str>,
    /// The used functions, in the order of the module.
    pub functions: Vec<Function<'a>>,
    /// The indices of `functions`, each after those that it calls, except in a cycle.
    pub bottom_up: Vec<usize>,
    /// The symbol of a function that calls itself, directly or not.
    pub recursive: Option<&'a str>,
}

/// Whether `line` starts the definition of a kernel. clang 21 and later move each kernel's body to
/// a `__clang_ocl_kern_imp_` function with the same metadata, which is not a kernel.
pub fn is_kernel(line: &str) -> bool {
    line.contains("!kernel_arg_addr_space") && !line.contains("__clang_ocl_kern_imp_")
}

/// The position of each symbol in `line`, such as `@sum`.
pub fn symbol_ranges(line: &str) -> impl Iterator<Item = Range<usize>> {
    text::names(if line.contains('@') { line } else { "" }, '@')
}

pub fn symbols(line: &str) -> impl Iterator<Item = &str> {
    symbol_ranges(line).map(|at| &line[at])
}

/// The name that the source gave to `symbol`: without the `@`, a suffix or mangled parameter types.
pub fn source_name(symbol: &str) -> &str {
    let name = symbol.trim_start_matches('@').trim_matches('"');
    let demangled = name.strip_prefix("_Z").and_then(|rest| {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        rest[digits..].get(..rest[..digits].parse().ok()?)
    });
    demangled.or(name.split('.').next()).unwrap_or(name)
}

fn declared_symbol(line: &str) -> Option<&str> {
    symbols(line.strip_prefix("declare ")?).next()
}

impl<'a> CallGraph<'a> {
    pub fn parse(ir: &'a str) -> Self {
        let (mut rest, mut defined, mut lines) = (Vec::new(), Vec::new(), ir.lines());
        while let Some(head) = lines.next() {
            match head.strip_prefix("define ").and_then(|head| symbols(head).next()) {
                None => rest.push(head),
                Some(symbol) => {
                    let body = lines.by_ref().take_while(|&line| line != "}").collect();
                    let (callees, calls_placeholder) = (Vec::new(), false);
                    defined.push(Function { head, symbol, body, callees, calls_placeholder });
                }
            }
        }
        let used = used_symbols(&rest, &defined);
        rest.retain(|line| declared_symbol(line).is_none_or(|symbol| used.contains(symbol)));
        defined.retain(|function| used.contains(function.symbol));
        let indices: HashMap<_, _> = defined.iter().map(|it| it.symbol).zip(0..).collect();
        for function in &mut defined {
            for symbol in function.body.iter().flat_map(|line| symbols(line)) {
                function.callees.extend(indices.get(symbol));
                function.calls_placeholder |= symbol.starts_with("@__tgrt_");
            }
        }
        let mut graph = Self { rest, functions: defined, bottom_up: Vec::new(), recursive: None };
        graph.sort();
        graph
    }

    /// Fills in `bottom_up` and `recursive`. A source controls the depth, so this does not recurse.
    fn sort(&mut self) {
        let count = self.functions.len();
        let (mut is_entered, mut is_left) = (vec![false; count], vec![false; count]);
        for root in 0..count {
            let is_new = !std::mem::replace(&mut is_entered[root], true);
            let mut path = Vec::from_iter(is_new.then_some((root, 0)));
            while let Some((index, calls)) = path.pop() {
                let Some(&callee) = self.functions[index].callees.get(calls) else {
                    is_left[index] = true;
                    self.bottom_up.push(index);
                    continue;
                };
                path.push((index, calls + 1));
                if !std::mem::replace(&mut is_entered[callee], true) {
                    path.push((callee, 0));
                } else if !is_left[callee] {
                    self.recursive = Some(self.functions[callee].symbol);
                }
            }
        }
    }

    /// The names of the used functions that neither the module, LLVM nor a lowering defines.
    pub fn undefined(&self) -> impl Iterator<Item = &'a str> {
        let declared = self.rest.iter().filter_map(|line| declared_symbol(line));
        declared
            .filter(|symbol| !symbol.starts_with("@llvm.") && !symbol.starts_with("@__tgrt_"))
            .map(source_name)
    }
}

/// The symbols that can be reached from the kernels, and from the variables and metadata in `rest`.
fn used_symbols<'a>(rest: &[&'a str], functions: &[Function<'a>]) -> HashSet<&'a str> {
    let bodies: HashMap<_, _> = functions.iter().map(|it| (it.symbol, &it.body)).collect();
    let data = rest.iter().filter(|line| line.starts_with(['@', '!']));
    let kernels = functions.iter().filter(|it| is_kernel(it.head)).map(|it| it.symbol);
    let mut pending: Vec<_> = data.flat_map(|line| symbols(line)).chain(kernels).collect();
    let mut used = HashSet::new();
    while let Some(symbol) = pending.pop() {
        if let (true, Some(body)) = (used.insert(symbol), bodies.get(symbol)) {
            pending.extend(body.iter().flat_map(|line| symbols(line)));
        }
    }
    used
}
