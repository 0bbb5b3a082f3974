//! Rewrites the instructions that LLVM's Hexagon back end gets wrong.
//!
//! This is the last change to the IR: no optimiser runs after it. Instruction selection would still
//! recognise each pattern again, so one value in it passes through an empty `asm`.

use crate::compile::passes::rotations::Rotation;
use crate::compile::passes::text::{self, Line, opaque_copy, with_lanes};

pub fn apply(ir: &str) -> String {
    text::rewrite(ir, "repair", |line, _, name| match line.opcode {
        "fcmp" => comparison(line, name),
        "shl" => shift(line, name),
        _ => Rotation::parse(line).map(|rotation| rotation.as_shifts(name)),
    })
}

/// A choice that depends on a comparison of floats mishandles NaN: it becomes a minimum or a maximum,
/// or takes `ult` for `olt`. So the choice is given a copy of the result. And `one` is true of a NaN
/// there, so it and its opposite become two comparisons.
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

/// A pair of shifts by related counts would become a rotation, and lose the masks of the counts.
fn shift(line: &Line<'_>, name: &str) -> Option<String> {
    let (kind, value, count) = line.binary().filter(|(.., count)| count.starts_with('%'))?;
    Some(
        opaque_copy(name, kind, count) + &format!("  {} = shl {kind} {value}, {name}", line.result),
    )
}
