//! Rewrites the instructions that LLVM's Hexagon back end miscompiles.
//!
//! No optimiser runs after this pass. Instruction selection could still recognise each faulty
//! pattern, so one of the pattern's values is passed through empty inline assembly.

use crate::compile::passes::rotations::Rotation;
use crate::compile::passes::text::{self, Line, lane_type, opaque_copy, with_lanes};

pub fn apply(ir: &str) -> String {
    text::rewrite(ir, "repair", |line, _, name| match line.opcode {
        "fcmp" => comparison(line, name),
        "shl" => shift(line, name),
        "freeze" => frozen_half(line),
        _ => half_arithmetic(line, name)
            .or_else(|| Rotation::parse(line).map(|rotation| rotation.as_shifts(name))),
    })
}

/// Works around two bugs with NaN. A `select` on a float comparison becomes a minimum or maximum,
/// or confuses `ult` with `olt`, so the `select` is given an opaque copy of the comparison's
/// result. Also, the predicate `one` is wrongly true for NaN, so it and its inverse `ueq` become
/// two comparisons each.
fn comparison(line: &Line<'_>, name: &str) -> Option<String> {
    let (result, (kind, left, right)) = (line.result, line.binary()?);
    let predicate = line.rest.split_once(kind)?.0.split_whitespace().last()?;
    let (truth, words) = (with_lanes(kind, "i1"), with_lanes(kind, "i32"));
    let compare = |name: &str, predicate: &str| {
        format!(
            "  {name}.truth = fcmp {predicate} {kind} {left}, {right}
  {name}.number = zext {truth} {name}.truth to {words}\n"
        ) + &opaque_copy(name, &words, &format!("{name}.number"))
    };
    let steps = match predicate {
        "one" | "ueq" => format!(
            "{}{}  {name} = or {words} {name}.less, {name}.more\n",
            compare(&format!("{name}.less"), "olt"),
            compare(&format!("{name}.more"), "ogt")
        ),
        _ => compare(name, predicate),
    };
    let test = if predicate == "ueq" { "eq" } else { "ne" };
    Some(format!("{steps}  {result} = icmp {test} {words} {name}, zeroinitializer"))
}

/// Hides a shift's count. Otherwise two shifts by related counts are merged into a rotation, which
/// drops the masks on the counts.
fn shift(line: &Line<'_>, name: &str) -> Option<String> {
    let (kind, value, count) = line.binary().filter(|(.., count)| count.starts_with('%'))?;
    Some(
        opaque_copy(name, kind, count) + &format!("  {} = shl {kind} {value}, {name}", line.result),
    )
}

/// Rounds the result of an operation on halves. Older versions of LLVM would keep it as a float
/// until it is stored.
fn half_arithmetic(line: &Line<'_>, name: &str) -> Option<String> {
    let Line { result, opcode, rest } = line;
    let rounds = matches!(*opcode, "fadd" | "fsub" | "fmul" | "fdiv")
        || (*opcode == "call" && rest.contains("f16("));
    let (kind, _) = rounds.then(|| text::typed_value(rest))??;
    let bits = with_lanes(kind, "i16");
    (lane_type(kind) == "half" && !result.is_empty()).then(|| {
        format!(
            "  {name}.wide = {opcode} {rest}
  {name}.bits = bitcast {kind} {name}.wide to {bits}
{}  {result} = bitcast {bits} {name} to {kind}",
            opaque_copy(name, &bits, &format!("{name}.bits"))
        )
    })
}

/// Removes a `freeze` of halves, on which LLVM crashes, also if it is applied to their bits. It
/// matters only to the optimiser, which has already run.
fn frozen_half(line: &Line<'_>) -> Option<String> {
    let operand = *line.operands().first()?;
    let (kind, _) = text::typed_value(operand).filter(|(kind, _)| lane_type(kind) == "half")?;
    Some(format!("  {} = bitcast {operand} to {kind}", line.result))
}
