//! Adds stack overflow checks, because the DSP's stack is small and has no guard page.
//!
//! Each call is preceded by a call to `__tgrt_check_call` in `entry.c`, which aborts the launch if
//! the callee's frame would not fit. Frame sizes are known only after code generation, so the check
//! receives the callee's index and looks its size up in the kernel table.

use std::collections::HashMap;

use crate::compile::passes::text::{self, Function, stated_alignment};

/// The bytes that a frame may use beyond its reported size: the saved link register and frame
/// pointer, and padding to align HVX vectors.
const OVERHEAD: u64 = 8 + 256;

/// The frame size of each function.
pub struct Frames {
    /// The sizes in the IR's order. One extra element holds the largest, for indirect calls.
    pub sizes: Vec<u32>,
    indices: HashMap<String, usize>,
}

impl Frames {
    /// `report` is what clang's `-fstack-usage` says of `ir`: lines of
    /// `place:name<TAB>size<TAB>kind`.
    pub fn read(ir: &str, report: &str) -> Self {
        let rows = report.lines().filter_map(|line| {
            let mut fields = line.rsplitn(3, '\t').skip(1);
            let size = fields.next()?.parse::<u64>().unwrap_or(u64::MAX);
            Some((fields.next()?.rsplit(':').next()?.trim_start_matches('\u{1}'), size))
        });
        let reported: HashMap<_, _> = rows.collect();
        let largest = reported.values().copied().max().unwrap_or(0);
        let size = |function: &Function<'_>| {
            let variables = function.instructions().filter(|line| line.opcode == "alloca");
            let padding = variables.filter_map(|line| stated_alignment(line.rest)).max();
            let size = reported.get(&*function.name()).copied().unwrap_or(largest);
            size.saturating_add(OVERHEAD + padding.unwrap_or(0)).try_into().unwrap_or(u32::MAX)
        };
        let functions = text::functions(ir);
        let mut sizes: Vec<_> = functions.iter().map(size).collect();
        sizes.push(sizes.iter().copied().max().unwrap_or(0));
        Self { sizes, indices: functions.iter().map(Function::name).zip(0..).collect() }
    }

    /// The index in `sizes` of the function `name`.
    pub fn index(&self, name: &str) -> usize {
        self.indices.get(name).copied().unwrap_or(self.sizes.len() - 1)
    }
}

pub fn add_checks(ir: &str) -> String {
    let functions = text::functions(ir);
    let indices: HashMap<_, _> = functions.iter().map(|it| it.symbol).zip(0..).collect();
    // Calls to declared functions get no check. Those are intrinsics and support routines, for
    // which `entry.c` reserves some stack.
    let declared = ir.lines().filter_map(|line| line.strip_prefix("declare "));
    let declared = declared.filter_map(|line| text::parenthesised(&line[line.find('@')?..]));
    let declared: Vec<_> = declared.map(|(symbol, ..)| symbol).collect();
    let checked = text::rewrite(ir, "", |line, text, _| {
        let callee = line.call().map_or("", |(callee, _)| callee);
        let index = indices.get(callee).copied().unwrap_or(functions.len());
        (line.opcode == "call" && !callee.starts_with('"') && !declared.contains(&callee))
            .then(|| format!("  call void @__tgrt_check_call(i32 {index})\n{text}"))
    });
    checked + "declare hidden void @__tgrt_check_call(i32) nounwind\n"
}
