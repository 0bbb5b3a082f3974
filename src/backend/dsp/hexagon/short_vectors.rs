//! Rewrites the loads and stores of vectors that are shorter than an HVX register.
//!
//! LLVM would access a whole register's worth of memory at the address, which may run past the end
//! of a buffer into an unmapped page. These forms touch only the aligned blocks that hold the data.

use std::collections::HashSet;

use crate::compile::passes::text::{self, Line, lanes};

/// Makes LLVM keep a vector of 32 bytes or more in an HVX register, and not in scalar ones.
pub const FLAGS: [&str; 2] = ["-mllvm", "-hexagon-hvx-widen=32"];
const REGISTER_BYTES: usize = 128;

const DECLARATIONS: &str = "\
declare <32 x i32> @llvm.hexagon.V6.valignb.128B(<32 x i32>, <32 x i32>, i32)
declare <32 x i32> @llvm.hexagon.V6.vlalignb.128B(<32 x i32>, <32 x i32>, i32)
declare <128 x i1> @llvm.hexagon.V6.vandvrt.128B(<32 x i32>, i32)
declare void @llvm.hexagon.V6.vS32b.qpred.ai.128B(<128 x i1>, ptr, <32 x i32>)
";

/// Rewrites the functions that use HVX.
pub fn rewrite(ir: &str) -> String {
    let groups = ir.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(' '));
    let with_hvx: HashSet<_> = groups.filter(|it| it.1.contains("+hvx")).map(|it| it.0).collect();
    let function = |part: &str| {
        let head = part.lines().next().unwrap_or_default();
        match head.split(' ').any(|word| with_hvx.contains(word)) {
            true => text::rewrite(part, "short", |line, _, name| access(line, name)),
            false => part.into(),
        }
    };
    Vec::from_iter(ir.split("\ndefine ").map(function)).join("\ndefine ") + DECLARATIONS
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("<{count} x i32> <{}>", Vec::from_iter((0..count).map(item)).join(", "))
}

fn access(line: &Line<'_>, name: &str) -> Option<String> {
    let operands = matches!(line.opcode, "load" | "store").then(|| line.operands())?;
    let (kind, value) = text::typed_value(operands.first()?)?;
    let (pointer, (count, lane)) = (operands.get(1)?, lanes(kind)?);
    let lane_bytes = match lane {
        "ptr" => 4,
        _ => lane.strip_prefix('i')?.parse::<usize>().ok()? / 8,
    };
    let bytes = Some(count * lane_bytes).filter(|bytes| (32..REGISTER_BYTES).contains(bytes))?;
    let (all, last) = (REGISTER_BYTES / lane_bytes, bytes - 1);
    let whole = format!("<{all} x {lane}>");
    let (to_words, from_words) =
        if lane == "ptr" { ("ptrtoint", "inttoptr") } else { ("bitcast", "bitcast") };
    let mut code =
        format!("  {name} = ptrtoint {pointer} to i32\n  {name}.end = add i32 {name}, {last}\n");
    for (block, address) in [("low", name.into()), ("high", format!("{name}.end"))] {
        code += &format!(
            "  {name}.{block}.start = and i32 {address}, -{REGISTER_BYTES}
  {name}.{block} = inttoptr i32 {name}.{block}.start to ptr\n"
        );
    }
    let align = |function: &str, upper: &str, lower: &str| {
        format!("call <32 x i32> @llvm.hexagon.V6.{function}.128B({upper}, {lower}, i32 {name})")
    };
    if line.opcode == "load" {
        let joined =
            align("valignb", &format!("<32 x i32> {name}.b"), &format!("<32 x i32> {name}.a"));
        return Some(format!(
            "{code}  {name}.a = load <32 x i32>, ptr {name}.low, align {REGISTER_BYTES}
  {name}.b = load <32 x i32>, ptr {name}.high, align {REGISTER_BYTES}
  {name}.words = {joined}
  {name}.whole = {from_words} <32 x i32> {name}.words to {whole}
  {} = shufflevector {whole} {name}.whole, {whole} undef, {}",
            line.result,
            list(count, |at| format!("i32 {at}"))
        ));
    }
    let words = format!("<32 x i32> {name}.words");
    code += &format!(
        "  {name}.whole = shufflevector {kind} {value}, {kind} undef, {}
  {name}.words = {to_words} {whole} {name}.whole to <32 x i32>
  {name}.rotated = {}",
        list(all, |at| if at < count { format!("i32 {at}") } else { "i32 undef".into() }),
        align("vlalignb", &words, &words)
    );
    // The bytes to store are all ones.
    let ones = |word: usize| (1_u64 << (8 * bytes.saturating_sub(4 * word).min(4))) - 1;
    let stored = list(32, |word| format!("i32 {}", ones(word) as i32));
    let zero = "<32 x i32> zeroinitializer";
    for (block, upper, lower) in [("low", &*stored, zero), ("high", zero, &stored)] {
        code += &format!(
            "\n  {name}.{block}.bytes = {}
  {name}.{block}.mask = call <128 x i1> @llvm.hexagon.V6.vandvrt.128B(<32 x i32> {name}.{block}.bytes, i32 -1)
  call void @llvm.hexagon.V6.vS32b.qpred.ai.128B(<128 x i1> {name}.{block}.mask, ptr {name}.{block}, <32 x i32> {name}.rotated)",
            align("vlalignb", upper, lower)
        );
    }
    Some(code)
}
