//! Makes code check the stack before it takes any, since the DSP's is small and has no guard.
//!
//! Each call is preceded by a check in `entry.c`, which abandons the launch if too little is left.
//! The sizes of frames are known only after code is generated, so the check is given the callee's
//! index, and looks that up in the table.

use std::collections::HashMap;

use crate::compile::passes::text::{self, Function, stated_alignment};

/// What a frame may take beyond its reported size: the link, and padding to align HVX vectors.
const OVERHEAD: u64 = 8 + 256;

/// The bytes of stack that each function takes for itself.
pub struct Frames {
    /// In the order of the IR, and then the largest, for a callee that is not known.
    pub sizes: Vec<u32>,
    indices: HashMap<String, usize>,
}

impl Frames {
    /// `report` is what clang's `-fstack-usage` says of `ir`: lines of `place:name<TAB>size<TAB>kind`.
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

    /// The place in `sizes` of the function `name`.
    pub fn index(&self, name: &str) -> usize {
        self.indices.get(name).copied().unwrap_or(self.sizes.len() - 1)
    }
}

pub fn add_checks(ir: &str) -> String {
    let functions = text::functions(ir);
    let indices: HashMap<_, _> = functions.iter().map(|it| it.symbol).zip(0..).collect();
    // These are intrinsics and support routines, for which `entry.c` keeps a reserve.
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
