//! Keeps the count of a rotation within the width of what is rotated.
//!
//! IR takes the count modulo the width, so LLVM drops the source's own mask. Older versions
//! of its back end for NVIDIA then use the count as it is.

use super::ir::{parenthesised, split};

/// `line` with its count masked, if it rotates by a variable. `n` makes its new names unique.
fn masked(line: &str, n: usize) -> Option<String> {
    let (start, call) = line.split_once("@llvm.fsh").filter(|_| line.starts_with("  %"))?;
    let (suffix, arguments, end) = parenthesised(call)?;
    let [high, low, count] = split(arguments, ',')[..] else { return None };
    let count = count.rsplit(' ').next().filter(|count| count.starts_with('%'))?;
    let (lanes, bits) = suffix.split_once('.')?.1.split_once('i')?;
    let (lanes, bits) = (lanes.strip_prefix('v'), bits.parse::<u32>().ok()?);
    let (element, cast) = match bits {
        32 => ("i32", "bitcast"),
        64 => ("i64", "zext"),
        _ => return None,
    };
    // The empty assembly hides the mask's value, or it would be dropped again.
    let mut text = format!(
        "  %hidden.{n} = call i32 asm \"\", \"=r,0\"(i32 {}) nounwind readnone
  %mask.{n} = {cast} i32 %hidden.{n} to {element}\n",
        bits - 1
    );
    let (mut whole, mut mask) = (String::from(element), format!("%mask.{n}"));
    if let Some(lanes) = lanes {
        (whole, mask) = (format!("<{lanes} x {element}>"), format!("%masks.{n}"));
        text += &format!(
            "  %lane.{n} = insertelement {whole} poison, {element} %mask.{n}, i32 0
  {mask} = shufflevector {whole} %lane.{n}, {whole} poison, <{lanes} x i32> zeroinitializer\n"
        );
    }
    Some(format!(
        "{text}  %count.{n} = and {whole} {count}, {mask}
{start}@llvm.fsh{suffix}({high}, {low}, {whole} %count.{n}){end}"
    ))
}

pub fn mask_counts(ir: &str) -> String {
    let line = |(n, line)| masked(line, n).unwrap_or_else(|| String::from(line)) + "\n";
    ir.lines().enumerate().map(line).collect()
}
