//! Finds what a kernel's PTX does with each pointer parameter: the alignment that it assumes, and
//! whether it may write.
//!
//! An NVIDIA GPU faults on an access that is not aligned to its width, and a parameter's type does
//! not show a cast to `float4 *` in the body. So each address is traced back to the parameters that
//! it was computed from, and a parameter needs the width of its widest access. Code that tests a
//! pointer's low bits adapts to its alignment, and so needs only the width of the narrowest access.
//!
//! Pointers are followed through registers and calls, and through memory within one function. A
//! pointer that is stored, or that the analysis loses track of, counts as written.

use std::collections::{HashMap, HashSet};

use super::compiler::lexer;
use crate::backend::gpu::vendor::{PointerUse, PointerUses};
use crate::compile::{Binary, Format};

/// What we assume for a cubin that comes without PTX: it may write, and may access a `float4`.
const WITHOUT_PTX: PointerUse = PointerUse { alignment: 16, read_only: false };

/// Analyses every kernel of `binary`.
pub fn of_binary(binary: &Binary) -> PointerUses {
    let ptx = binary.code(Format::Ptx).map(String::from_utf8_lossy);
    let mut uses_by_kernel = ptx.map(|text| of_ptx(&text)).unwrap_or_default();
    let kernels = binary.entries().iter().map(|entry| {
        let params = entry.signature.params();
        let mut uses =
            uses_by_kernel.remove(&entry.name).unwrap_or_else(|| vec![WITHOUT_PTX; params.len()]);
        // Where the source's types are known, `const` decides, as it does on other devices. PTX's
        // own type names start with a dot.
        for (pointer, param) in uses.iter_mut().zip(params) {
            pointer.read_only &= param.type_name.starts_with('.');
        }
        (entry.name.clone(), uses)
    });
    kernels.collect()
}

/// How a value is used, together with every value that is computed from it.
#[derive(Clone, Copy, PartialEq)]
struct Uses {
    /// The widths, in bytes, of the widest and the narrowest access through the value.
    widest: u32,
    narrowest: u32,
    low_bits_tested: bool,
    written: bool,
}

impl Uses {
    const NONE: Self =
        Self { widest: 1, narrowest: u32::MAX, low_bits_tested: false, written: false };
    /// The value is used in a way that the analysis cannot follow.
    const UNKNOWN: Self = Self { written: true, ..Self::NONE };
    const TEST: Self = Self { low_bits_tested: true, ..Self::UNKNOWN };

    fn access(width: u32, written: bool) -> Self {
        Self { widest: width, narrowest: width, low_bits_tested: false, written }
    }

    fn and(self, other: Self) -> Self {
        Self {
            widest: self.widest.max(other.widest),
            narrowest: self.narrowest.min(other.narrowest),
            low_bits_tested: self.low_bits_tested || other.low_bits_tested,
            written: self.written || other.written,
        }
    }

    fn summary(self) -> PointerUse {
        let alignment =
            if self.low_bits_tested { self.narrowest.min(self.widest) } else { self.widest };
        PointerUse { alignment, read_only: !self.written }
    }
}

/// Identifies a value that is shared between basic blocks or functions.
#[derive(PartialEq, Eq, Hash)]
enum Name<'a> {
    /// A function's variable, merging the values that it has at the end of each basic block.
    Variable(&'a str, &'a str),
    /// A function's parameter or result, by position.
    Parameter(&'a str, usize),
    Result(&'a str, usize),
    /// Every value that a function stores to memory, since it may load any of them again.
    Stored(&'a str),
}

/// An index into [`Flow::values`].
type Value = usize;
type Tokens<'a, 'b> = &'b [&'a str];

/// The data-flow graph of a module: which values are computed from which.
#[derive(Default)]
struct Flow<'a> {
    /// For each value: its uses, and the values that it may be an offset from.
    values: Vec<(Uses, Vec<Value>)>,
    named: HashMap<Name<'a>, Value>,
    /// The functions that have a body.
    defined: HashSet<&'a str>,
    /// The function that is being read.
    function: &'a str,
    /// The variables that the current basic block has assigned.
    assigned: HashMap<&'a str, Value>,
}

fn of_ptx(text: &str) -> PointerUses {
    let tokens: Vec<_> = lexer::tokens(text).collect();
    let (mut flow, mut kernels) = (Flow::default(), Vec::new());
    let is_function = |token: &str| matches!(token, ".entry" | ".func");
    for function in tokens.chunk_by(|_, next| !is_function(next)) {
        if is_function(function[0]) {
            let params = flow.function(&function[1..]);
            kernels.extend((function[0] == ".entry").then_some((flow.function, params)));
        }
    }
    flow.propagate();
    let summary = |&param: &Value| flow.values[param].0.summary();
    (kernels.iter().map(|(name, params)| ((*name).into(), params.iter().map(summary).collect())))
        .collect()
}

impl<'a> Flow<'a> {
    /// Reads what follows `.entry` or `.func`, and returns the parameters.
    fn function(&mut self, tokens: Tokens<'a, '_>) -> Vec<Value> {
        let (results, rest) = parenthesized(tokens);
        let Some((&name, rest)) = rest.split_first() else { return Vec::new() };
        let (params, body) = parenthesized(rest);
        self.function = name;
        if body.iter().find(|&&token| matches!(token, "{" | ";")) == Some(&"{") {
            self.defined.insert(name);
        }
        for (index, declared) in operands(results).enumerate() {
            let result = self.named(Name::Result(name, index));
            self.derive(result, declared);
        }
        let params = operands(params).enumerate().map(|(index, declared)| {
            let param = self.named(Name::Parameter(name, index));
            self.assign(declared, true, param);
            param
        });
        let params = params.collect();
        body.split(|&token| token == ";").for_each(|statement| self.statement(statement));
        self.end_block();
        params
    }

    fn statement(&mut self, mut tokens: Tokens<'a, '_>) {
        // Braces, labels, a guard and directives that take no semicolon may come first.
        let mut is_guarded = false;
        loop {
            tokens = match tokens {
                [] | [".reg" | ".param" | ".local" | ".shared" | ".global" | ".const", ..] => {
                    return;
                }
                [_, ":", rest @ ..] => {
                    self.end_block();
                    rest
                }
                ["@", "!", _, rest @ ..] | ["@", _, rest @ ..] => {
                    is_guarded = true;
                    rest
                }
                ["function_name", _, rest @ ..] | ["inlined_at", rest @ ..] => rest,
                [opcode, rest @ ..] if opcode.starts_with(|c: char| c.is_ascii_lowercase()) => {
                    return self.instruction(opcode, is_guarded, rest);
                }
                [_, rest @ ..] => rest,
            };
        }
    }

    /// Records the memory that an instruction accesses, and the values that its result is computed
    /// from.
    fn instruction(&mut self, opcode: &str, is_guarded: bool, tokens: Tokens<'a, '_>) {
        let (operation, suffixes) = opcode.split_once('.').unwrap_or((opcode, ""));
        let operands: Vec<_> = operands(tokens).collect();
        let Some((&first, rest)) = operands.split_first() else { return self.end_block() };
        let is_param = suffixes.split('.').any(|suffix| suffix.starts_with("param"));
        let sources = match (operation, rest) {
            ("bra" | "brx", _) => return self.end_block(),
            ("call", _) => return self.call(tokens),
            ("st", [stored]) if is_param => {
                let value = self.new_value();
                self.derive(value, stored);
                return self.assign(first, true, value);
            }
            ("ld", _) if is_param => rest,
            ("cvta", [address]) if is_param => {
                self.add_uses(address, Uses::UNKNOWN);
                &[]
            }
            ("setp" | "isspacep", _) => &[],
            ("mov" | "cvta" | "cvt" | "add" | "or" | "selp" | "neg" | "not", _) => rest,
            ("min" | "max", _) => rest,
            ("mad", [factors @ .., _]) => {
                factors.iter().for_each(|factor| self.add_uses(factor, Uses::UNKNOWN));
                &rest[factors.len()..]
            }
            ("sub", [minuend, _]) if variables(minuend).next().is_none() => &rest[1..],
            ("sub" | "shfl", [_, ..]) => &rest[..1],
            ("and" | "rem", _) => {
                rest.iter().for_each(|operand| self.add_uses(operand, Uses::TEST));
                &[]
            }
            _ => {
                let has_result = writes_first_operand(operation, first);
                let width = width(operation, suffixes, &operands);
                for (index, operand) in operands.iter().enumerate().skip(has_result.into()) {
                    let is_read = matches!(operation, "ld" | "ldu" | "prefetch")
                        || (matches!(operation, "wmma" | "cp") && index == 1);
                    let is_address = operand.first() == Some(&"[");
                    let uses =
                        if is_address { Uses::access(width, !is_read) } else { Uses::UNKNOWN };
                    self.add_uses(operand, uses);
                }
                let moves_pointer = matches!(operation, "ld" | "st") && suffixes.ends_with("64");
                match moves_pointer.then(|| self.named(Name::Stored(self.function))) {
                    Some(stored) if has_result => return self.assign(first, is_guarded, stored),
                    Some(stored) => return rest.iter().for_each(|each| self.derive(stored, each)),
                    None if !has_result => return,
                    None => {}
                }
                &[]
            }
        };
        let value = self.new_value();
        sources.iter().for_each(|source| self.derive(value, source));
        self.assign(first, is_guarded, value);
    }

    /// Reads `(results), callee, (arguments)`.
    fn call(&mut self, tokens: Tokens<'a, '_>) {
        let (results, rest) = parenthesized(tokens);
        let Some((&callee, rest)) = rest.strip_prefix(&[","]).unwrap_or(rest).split_first() else {
            return;
        };
        let (arguments, _) = parenthesized(rest.get(1..).unwrap_or_default());
        for (index, argument) in operands(arguments).enumerate() {
            let param = self.named(Name::Parameter(callee, index));
            self.derive(param, argument);
        }
        for (index, result) in operands(results).enumerate() {
            let value = self.named(Name::Result(callee, index));
            self.assign(result, false, value);
        }
        // The next call uses the same names for other arguments.
        variables(arguments).for_each(|name| _ = self.assigned.remove(name));
    }

    fn new_value(&mut self) -> Value {
        self.values.push((Uses::NONE, Vec::new()));
        self.values.len() - 1
    }

    /// Returns the value for `name`, which is created on first use.
    fn named(&mut self, name: Name<'a>) -> Value {
        let next = self.values.len();
        let value = *self.named.entry(name).or_insert(next);
        if value == next { self.new_value() } else { value }
    }

    fn read(&mut self, variable: &'a str) -> Value {
        let assigned = self.assigned.get(variable).copied();
        assigned.unwrap_or_else(|| self.named(Name::Variable(self.function, variable)))
    }

    /// Records that `value` may be an offset from the variables in `operand`.
    fn derive(&mut self, value: Value, operand: Tokens<'a, '_>) {
        for variable in variables(operand) {
            let source = self.read(variable);
            self.values[value].1.push(source);
        }
    }

    /// Assigns `value` to the variables in `operand`. If `is_partial`, they may keep their old
    /// values.
    fn assign(&mut self, operand: Tokens<'a, '_>, is_partial: bool, value: Value) {
        for variable in variables(operand) {
            let assigned = self.new_value();
            let before = is_partial.then(|| self.read(variable));
            self.values[assigned].1.extend(before.into_iter().chain([value]));
            self.assigned.insert(variable, assigned);
        }
    }

    fn add_uses(&mut self, operand: Tokens<'a, '_>, uses: Uses) {
        for variable in variables(operand) {
            let value = self.read(variable);
            self.values[value].0 = self.values[value].0.and(uses);
        }
    }

    fn end_block(&mut self) {
        for (variable, value) in std::mem::take(&mut self.assigned) {
            let merged = self.named(Name::Variable(self.function, variable));
            self.values[merged].1.push(value);
        }
    }

    /// Adds to each value the uses of the values that are computed from it, until nothing changes.
    fn propagate(&mut self) {
        for (name, &value) in &self.named {
            if matches!(name, Name::Parameter(callee, _) if !self.defined.contains(callee)) {
                self.values[value].0 = Uses::UNKNOWN;
            }
        }
        let mut changed: Vec<Value> = (0..self.values.len()).collect();
        while let Some(value) = changed.pop() {
            for index in 0..self.values[value].1.len() {
                let source = self.values[value].1[index];
                let uses = self.values[source].0.and(self.values[value].0);
                if std::mem::replace(&mut self.values[source].0, uses) != uses {
                    changed.push(source);
                }
            }
        }
    }
}

/// The tokens inside a leading pair of parentheses, if there is one, and the rest.
fn parenthesized<'a, 'b>(tokens: Tokens<'a, 'b>) -> (Tokens<'a, 'b>, Tokens<'a, 'b>) {
    match (tokens.first(), tokens.iter().position(|&token| token == ")")) {
        (Some(&"("), Some(end)) => (&tokens[1..end], &tokens[end + 1..]),
        _ => (&[], tokens),
    }
}

/// Splits at the commas that are not inside a vector or an address.
fn operands<'a, 'b>(tokens: Tokens<'a, 'b>) -> impl Iterator<Item = Tokens<'a, 'b>> {
    let mut depth = 0;
    let is_separator = move |&token: &&str| {
        depth += i32::from(matches!(token, "{" | "[")) - i32::from(matches!(token, "}" | "]"));
        depth == 0 && token == ","
    };
    tokens.split(is_separator).filter(|operand| !operand.is_empty())
}

fn variables<'a>(operand: Tokens<'a, '_>) -> impl Iterator<Item = &'a str> {
    let starts_name = |c: char| c.is_ascii_alphabetic() || "%_$".contains(c);
    operand.iter().copied().filter(move |token| token.starts_with(starts_name))
}

fn writes_first_operand(operation: &str, first: Tokens<'_, '_>) -> bool {
    first.first() != Some(&"[") && !matches!(operation, "bar" | "barrier" | "nanosleep")
}

/// The alignment that an instruction needs of the addresses among its operands.
fn width(operation: &str, suffixes: &str, operands: &[Tokens<'_, '_>]) -> u32 {
    let mut suffixes = suffixes.split('.');
    let width = match operation {
        "ld" | "ldu" | "st" | "atom" | "red" | "multimem" => {
            let lanes = |suffix: &str| suffix.strip_prefix('v')?.parse().ok();
            let lanes = suffixes.clone().find_map(lanes).unwrap_or(1_u32);
            lanes.saturating_mul(suffixes.rev().find_map(size_of_type).unwrap_or(1))
        }
        "cp" if suffixes.any(|suffix| suffix == "bulk") => 16,
        "cp" => operands.get(2).and_then(|size| lexer::number(size[0])).unwrap_or(1),
        "wmma" => 32,
        _ => 1,
    };
    if width.is_power_of_two() && width <= 32 { width } else { 1 }
}

/// The bytes in a type such as `u8`, `b128` or `bf16x2`.
fn size_of_type(suffix: &str) -> Option<u32> {
    let size = suffix.strip_prefix("bf").or_else(|| suffix.strip_prefix(['b', 'u', 's', 'f']))?;
    let (bits, count) = size.split_once('x').unwrap_or((size, "1"));
    (bits.parse::<u32>().ok()? / 8).checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Analyses a kernel whose two parameters have been loaded into `%a` and `%b` before `body`.
    fn uses(functions: &str, body: &str) -> Vec<PointerUse> {
        let text = format!(
            ".version 8.0 .target sm_90 {functions}
            .visible .entry k(.param .u64 a, .param .u64 .ptr .align 1 b) .maxntid 256, 1, 1 {{
                .reg .b64 %a, %b, %p; .reg .f32 %f<4>;
                ld.param.u64 %a, [a]; ld.param.u64 %b, [b+0]; {body} ret;
            }}"
        );
        of_ptx(&text)["k"].clone()
    }

    fn alignments(functions: &str, body: &str) -> Vec<u32> {
        uses(functions, body).iter().map(|each| each.alignment).collect()
    }

    #[test]
    fn a_pointer_is_only_read_if_every_use_of_it_is_known_to_be_a_load() {
        let functions = ".extern .func other(.param .b64 in);
            .func reads(.param .b64 in) { ld.param.u64 %p, [in]; ld.u32 %r, [%p]; ret; }";
        for (body, expected) in [
            ("setp.eq.u64 %q, %a, 0; ld.global.nc.u32 %r, [%a]; st.u32 [%b], %r;", [true, false]),
            ("cp.async.bulk.global.shared::cta [%a], [%b], 16;", [false, true]),
            ("add.s64 %p, %a, 4; atom.add.u32 %r, [%p], 1; ld.u32 %r, [%b];", [false, true]),
            ("st.local.u64 [%s], %a;", [false, true]),
            ("and.b64 %p, %a, -4; st.u32 [%p], 0; xor.b64 %p, %b, 8;", [false, false]),
            (
                "st.param.b64 [p], %a; call other, (p); st.param.b64 [p], %b; call reads, (p);",
                [false, true],
            ),
            ("st.param.b64 [p], %b; call %p, (p), prototype;", [true, false]),
        ] {
            let read_only: Vec<_> = uses(functions, body).iter().map(|it| it.read_only).collect();
            assert_eq!(read_only, expected, "{body}");
        }
    }

    #[test]
    fn each_kind_of_access_needs_its_width() {
        for (access, width) in [
            ("ld.global.nc.L1::no_allocate.L2::128B.v4.f32 {%f0, %f1, %f2, %f3}, [%a+32];", 16),
            ("ld.u8 %r, [%a];", 1),
            ("st.global.v2.u16 [%a], {%h, %h};", 4),
            ("st.global.u64 [%a], %b;", 8),
            ("ld.global.v8.b32 {%r, %r, %r, %r, %r, %r, %r, %r}, [%a];", 32),
            ("atom.global.add.noftz.bf16x2 %r, [%a], %r;", 4),
            ("red.global.add.f64 [%a], %d;", 8),
            ("cp.async.ca.shared.global [%s], [%a], 8, 4;", 8),
            ("cp.async.bulk.global.shared::cta.bulk_group [%a], [%s], %n;", 16),
            ("wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {%r, %r}, [%a], %n;", 32),
            ("prefetch.global.L2 [%a];", 1),
            (".loc 1 2 3, function_name $L__s, inlined_at 1 4 5 @!%q ld.u32 %r, [%a];", 4),
        ] {
            assert_eq!(alignments("", access), [width, 1], "{access}");
        }
    }

    #[test]
    fn addresses_are_traced_through_arithmetic_loops_and_reused_registers() {
        for (body, expected) in [
            ("mad.wide.u32 %p, %i, 16, %b; ld.u64 %d, [%p];", [1, 8]),
            ("mul.lo.u64 %p, %a, 8; add.s64 %p, %p, %b; ld.u64 %d, [%p];", [1, 8]),
            ("selp.b64 %p, %a, %b, %q; ld.u64 %d, [%p];", [8, 8]),
            ("mov.u64 %p, %a; @%q mov.u64 %p, %b; ld.u64 %d, [%p];", [8, 8]),
            ("mov.u64 %p, %a; ld.u16 %h, [%p]; mov.u64 %p, %b; ld.u64 %d, [%p];", [2, 8]),
            ("mov.u64 %p, %a; again: ld.u32 %r, [%p]; add.s64 %p, %b, 4; @%q bra again;", [4, 4]),
            ("mov.u64 %p, %a; @%q bra end; mov.u64 %p, %b; end: ld.u32 %r, [%p];", [4, 4]),
            ("st.local.v2.u64 [%s], {%b, %d}; ld.local.u64 %p, [%t]; ld.u32 %r, [%p];", [1, 4]),
            ("ld.u64 %a, [%a]; ld.v2.u64 {%d, %d}, [%a];", [8, 1]),
        ] {
            assert_eq!(alignments("", body), expected, "{body}");
        }
    }

    #[test]
    fn code_that_tests_a_pointer_needs_only_its_narrowest_access() {
        let both = "ld.v2.u64 {%d, %d}, [%a]; ld.u32 %r, [%a]; ld.v2.u64 {%d, %d}, [%b];";
        assert_eq!(alignments("", both), [16, 16]);
        assert_eq!(
            alignments("", &format!("cvt.u32.u64 %r, %a; and.b32 %r, %r, 15; {both}")),
            [4, 16]
        );
        assert_eq!(alignments("", "and.b64 %p, %a, -16; ld.v2.u64 {%d, %d}, [%p];"), [1, 1]);
    }

    #[test]
    fn pointers_are_traced_into_and_out_of_functions() {
        let functions = "
            .func (.param .b64 out) next(.param .b64 in);
            .func wide(.param .b64 in) { ld.param.u64 %p, [in]; ld.v2.u64 {%d, %d}, [%p]; ret; }
            .func (.param .b64 out) next(.param .b64 in) {
                ld.param.u64 %p, [in]; add.s64 %p, %p, 4; st.param.b64 [out+0], %p; ret;
            }";
        let body = "
            { .param .b64 param0; st.param.b64 [param0+0], %a; call.uni wide, (param0); }
            { .param .b64 param0; st.param.b64 [param0+0], %b; .param .b64 retval0;
              call.uni (retval0), next, (param0); ld.param.b64 %p, [retval0+0]; }
            ld.u32 %r, [%p];";
        assert_eq!(alignments(functions, body), [16, 4]);
    }
}
