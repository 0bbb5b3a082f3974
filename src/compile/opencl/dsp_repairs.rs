//! Rewrites the instructions that LLVM's Hexagon back end gets wrong.
//!
//! The optimiser would undo each repair, so a constant in it passes through an empty `asm`.

use super::ir::{self, hidden, lanes};
use super::rotations::Rotation;

pub fn apply(text: &str) -> String {
    let repair = |(number, line): (usize, &str)| {
        let name = format!("%repair{number}");
        let instruction = line.split_once(" = ").filter(|_| line.starts_with("  %"));
        let repaired = instruction.and_then(|(result, text)| {
            less_or_greater(&name, result, text)
                .or_else(|| Rotation::parse(line).map(|rotation| rotation.as_shifts(&name)))
                .or_else(|| choice(&name, result, text))
        });
        repaired.unwrap_or_else(|| line.into()) + "\n"
    };
    text.lines().enumerate().map(repair).collect()
}

/// `fcmp one` is true of a NaN there, so it becomes two comparisons.
fn less_or_greater(name: &str, result: &str, text: &str) -> Option<String> {
    let [first, right, ..] = ir::split(text.strip_prefix("fcmp one ")?, ',')[..] else {
        return None;
    };
    let kind = *ir::split(first, ' ').first()?;
    let truth = lanes(kind).map_or("i1".into(), |(count, _)| format!("<{count} x i1>"));
    Some(format!(
        "{}  {name}.true = trunc i32 {name} to i1\n  \
         {name}.left = select i1 {name}.true, {first}, {kind} zeroinitializer\n  \
         {name}.less = fcmp olt {kind} {name}.left, {right}\n  \
         {name}.greater = fcmp ogt {first}, {right}\n\
         {result} = or {truth} {name}.less, {name}.greater",
        hidden(name, 1)
    ))
}

/// A choice between two floats that were just compared becomes a minimum or a maximum there, which
/// treats a NaN differently. So the condition is made to seem unrelated.
fn choice(name: &str, result: &str, text: &str) -> Option<String> {
    let (condition, rest) = text.strip_prefix("select i1 ")?.split_once(", float ")?;
    Some(format!(
        "{}  {name}.true = trunc i32 {name} to i1\n  \
         {name}.same = icmp eq i1 {condition}, {name}.true\n\
         {result} = select i1 {name}.same, float {rest}",
        hidden(name, 1)
    ))
}
