//! Rewrites the instructions that LLVM's Hexagon back end gets wrong.
//!
//! The optimiser would undo each repair, so a constant in it passes through an empty `asm`.

use super::ir;

pub fn apply(text: &str) -> String {
    let repair = |(number, line): (usize, &str)| {
        let name = format!("%repair{number}");
        let instruction = line.split_once(" = ").filter(|_| line.starts_with("  %"));
        let repaired = instruction.and_then(|(result, text)| {
            less_or_greater(&name, result, text)
                .or_else(|| rotation(&name, result, text))
                .or_else(|| choice(&name, result, text))
        });
        repaired.unwrap_or_else(|| line.into()) + "\n"
    };
    text.lines().enumerate().map(repair).collect()
}

fn hidden(name: &str, kind: &str, value: u32) -> String {
    format!("  {name} = call {kind} asm \"\", \"=r,0\"({kind} {value}) nounwind\n")
}

/// The count and the type of the lanes of `<4 x float>`.
fn lanes(kind: &str) -> Option<(&str, &str)> {
    kind.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")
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
        hidden(name, "i32", 1)
    ))
}

/// A funnel shift by a variable is wrong there for some counts, so it becomes plain shifts.
fn rotation(name: &str, result: &str, text: &str) -> Option<String> {
    let (_, call) = text.split_once("@llvm.fsh")?;
    let (function, arguments, _) = ir::parenthesised(call)?;
    let words = |argument| match ir::split(argument, ' ')[..] {
        [kind, .., value] => Some((kind, value)),
        _ => None,
    };
    let [upper, lower, count] = ir::split(arguments, ',')[..] else { return None };
    let ((kind, upper), (_, lower), (_, count)) = (words(upper)?, words(lower)?, words(count)?);
    let lane = lanes(kind).map_or(kind, |(_, lane)| lane);
    let bits = lane.strip_prefix('i')?.parse::<u32>().ok();
    let bits = bits.filter(|bits| matches!(bits, 8 | 16 | 32 | 64) && count.starts_with('%'))?;
    let mask = match lanes(kind) {
        None => hidden(name, lane, bits - 1),
        Some((width, _)) => format!(
            "{}  {name}.first = insertelement {kind} poison, {lane} {name}.lane, i32 0\n  \
             {name} = shufflevector {kind} {name}.first, {kind} poison, <{width} x i32> zeroinitializer\n",
            hidden(&format!("{name}.lane"), lane, bits - 1)
        ),
    };
    let ((toward, main), (away, other)) = match function.starts_with('l') {
        true => (("shl", upper), ("lshr", lower)),
        false => (("lshr", lower), ("shl", upper)),
    };
    // The other word moves in two steps, since a shift by the whole width is undefined.
    Some(format!(
        "{mask}  {name}.count = and {kind} {count}, {name}\n  \
         {name}.rest = xor {kind} {name}.count, {name}\n  \
         {name}.negated = sub {kind} zeroinitializer, {name}\n  \
         {name}.one = and {kind} {name}, {name}.negated\n  \
         {name}.main = {toward} {kind} {main}, {name}.count\n  \
         {name}.step = {away} {kind} {other}, {name}.one\n  \
         {name}.other = {away} {kind} {name}.step, {name}.rest\n\
         {result} = or {kind} {name}.main, {name}.other"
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
        hidden(name, "i32", 1)
    ))
}
