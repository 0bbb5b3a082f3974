//! Makes integer division by zero, and signed overflow in a division, well defined.
//!
//! In OpenCL C both give an unspecified value and no exception. In LLVM IR both are undefined
//! behaviour: a CPU traps, and the optimiser deletes any check that comes later. So this pass runs
//! before the optimiser. When the divisor is a constant, the optimiser removes all that it adds.

use crate::compile::passes::text::{self, Line, constant, split, with_lanes};

/// Returns `ir` with a guard around every division whose divisor could be 0 or -1.
pub fn guard(ir: &str) -> String {
    let ir = text::rewrite(ir, "", |line, text, _| without_poison(line, text));
    text::rewrite(&ir, "divisor", |line, _, name| guarded(line, name))
}

/// Divides by 1 where the divisor is 0 or -1, and for -1 negates the quotient.
fn guarded(line: &Line<'_>, name: &str) -> Option<String> {
    let Line { result, opcode, .. } = *line;
    let is_division = matches!(opcode, "sdiv" | "udiv" | "srem" | "urem");
    let (kind, dividend, divisor) = is_division.then(|| line.binary())??;
    if divisor.parse::<i64>().is_ok_and(|divisor| divisor > 0) {
        return None;
    }
    let (condition_type, [one, minus_one]) =
        (with_lanes(kind, "i1"), [1, -1].map(|value| constant(kind, value)));
    let test = match opcode {
        "udiv" | "urem" => format!("{name}.unsafe = icmp eq {kind} {name}, zeroinitializer"),
        _ => format!(
            "{name}.next = add {kind} {name}, {one}
  {name}.unsafe = icmp ule {kind} {name}.next, {one}"
        ),
    };
    let division = format!("{opcode} {kind} {dividend}, {name}.safe");
    let division_lines = match opcode {
        "sdiv" => format!(
            "{name}.quotient = {division}
  {name}.negated = sub {kind} zeroinitializer, {name}.quotient
  {name}.negates = icmp eq {kind} {name}, {minus_one}
  {result} = select {condition_type} {name}.negates, {kind} {name}.negated, {kind} {name}.quotient"
        ),
        _ => format!("{result} = {division}"),
    };
    // `freeze` gives an uninitialised lane the same value in the test and in the division.
    Some(format!(
        "  {name} = freeze {kind} {divisor}
  {test}
  {name}.safe = select {condition_type} {name}.unsafe, {kind} {one}, {kind} {name}
  {division_lines}"
    ))
}

/// clang folds a constant division by zero to `poison`. This replaces such operands with zero.
fn without_poison(line: &Line<'_>, text: &str) -> Option<String> {
    // Keep the `poison` from which clang builds a vector. It is harmless, and cheaper than zero.
    let skipped_operands = match line.opcode {
        _ if !text.contains(" poison") => return None,
        "shufflevector" => return None,
        "insertelement" | "insertvalue" if line.operands().first()?.ends_with(" poison") => 1,
        _ => 0,
    };
    let mut operands: Vec<_> = split(text, ',').into_iter().map(String::from).collect();
    for operand in &mut operands[skipped_operands..] {
        *operand = operand.replace(" poison", " zeroinitializer");
        if operand == "poison" {
            *operand = "zeroinitializer".into();
        }
    }
    Some(format!("  {}", operands.join(", ")))
}
