//! Works around LLVM's Hexagon back end, for which `fcmp one`, "less or greater", is true of a NaN.

use super::ir;

/// `text` with each such comparison as two.
pub fn split_less_or_greater(text: &str) -> String {
    let line = |(number, line): (usize, &str)| split(number, line).unwrap_or_else(|| line.into());
    text.lines().enumerate().map(line).map(|line| line + "\n").collect()
}

/// One operand passes through an empty `asm`, or the optimiser would join the two again.
fn split(number: usize, line: &str) -> Option<String> {
    let (result, operands) = line.split_once(" = fcmp one ").filter(|_| line.starts_with("  %"))?;
    let [first, right, ..] = ir::split(operands, ',')[..] else { return None };
    let kind = *ir::split(first, ' ').first()?;
    let truth = kind.split_once(" x ").map_or("i1".into(), |(lanes, _)| format!("{lanes} x i1>"));
    let name = format!("%one{number}");
    Some(format!(
        "  {name}.word = call i32 asm \"\", \"=r,0\"(i32 1) nounwind\n  \
         {name}.true = trunc i32 {name}.word to i1\n  \
         {name}.left = select i1 {name}.true, {first}, {kind} zeroinitializer\n  \
         {name}.less = fcmp olt {kind} {name}.left, {right}\n  \
         {name}.greater = fcmp ogt {first}, {right}\n\
         {result} = or {truth} {name}.less, {name}.greater"
    ))
}
