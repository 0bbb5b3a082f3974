//! Moves variable-length arrays and `alloca` memory out of stack frames.
//!
//! LLVM miscompiles a frame that has a variable size and an alignment above 8 bytes: it spills
//! through the frame's base register before setting it. So `entry.c` allocates such memory from the
//! opposite end of the stack, where it can also check for overflow.

use crate::compile::passes::text::{Function, Line, stated_alignment, typed_value};

const DECLARATIONS: &str = "\
declare hidden i32 @__tgrt_allocate(i64, i32) nounwind
declare hidden i32 @__tgrt_mark() nounwind
declare hidden void @__tgrt_release(i32) nounwind
";

/// `has_typed_pointers` says that the IR spells a pointer `T*`, as before clang 15.
pub fn move_out_of_frames(ir: &str, has_typed_pointers: bool) -> String {
    let pointer = |kind: &str| if has_typed_pointers { format!("{kind}*") } else { "ptr".into() };
    let (mut result, mut lines) = (String::with_capacity(ir.len()), ir.lines());
    while let Some(line) = lines.next() {
        result.extend([line, "\n"]);
        if Function::start(line).is_some() {
            let body: Vec<_> = lines.by_ref().take_while(|&line| line != "}").collect();
            result += &rewrite(&body, &pointer);
        }
    }
    result + DECLARATIONS
}

/// The type and the value of the count of an `alloca`.
fn count<'a>(line: &Line<'a>) -> (&'a str, String) {
    line.operands().get(1).and_then(|it| typed_value(it)).unwrap_or(("i32", "1".into()))
}

fn rewrite(body: &[&str], pointer: &dyn Fn(&str) -> String) -> String {
    let is_label = |line: &&str| !line.is_empty() && !line.starts_with(' ');
    let first_block = 1 + body.iter().skip(1).take_while(|line| !is_label(line)).count();
    // An `alloca` gets a fixed stack slot only if it is in the entry block.
    let is_dynamic = |at: usize, line: &Line<'_>| {
        line.opcode == "alloca" && (at >= first_block || count(line).1.parse::<u64>().is_err())
    };
    let parsed = || body.iter().enumerate().map(|(at, &text)| (at, text, Line::parse(text)));
    if !parsed().any(|(at, _, line)| line.is_some_and(|line| is_dynamic(at, &line))) {
        return body.join("\n") + "\n}\n";
    }
    let mut lines: Vec<_> = parsed()
        .map(|(at, text, line)| match (line, format!("%array{at}")) {
            (Some(line), name) if is_dynamic(at, &line) => allocation(&line, &name, pointer),
            (Some(line), name) => release_at_scope_end(&line, text, &name, &pointer("i8")),
            (None, _) => text.into(),
        })
        .collect();
    let start = usize::from(body.first().is_some_and(is_label));
    lines.insert(start, "  %arrays = call i32 @__tgrt_mark()".into());
    lines.join("\n") + "\n}\n"
}

/// Returns the IR that replaces a dynamic `alloca` with a call to `__tgrt_allocate`.
fn allocation(line: &Line<'_>, name: &str, pointer: &dyn Fn(&str) -> String) -> String {
    let (result, (width, count)) = (line.result, count(line));
    let kind = line.operands().first().copied().unwrap_or_default();
    let (pointer, alignment) = (pointer(kind), stated_alignment(line.rest).unwrap_or(8));
    let cast = if width == "i64" { "bitcast" } else { "zext" };
    format!(
        "  {name}.end = getelementptr {kind}, {pointer} null, i32 1
  {name}.each = ptrtoint {pointer} {name}.end to i64
  {name}.count = {cast} {width} {count} to i64
  {name}.size = mul i64 {name}.count, {name}.each
  {name} = call i32 @__tgrt_allocate(i64 {name}.size, i32 {alignment})
  {result} = inttoptr i32 {name} to {pointer}"
    )
}

/// Makes the end of a scope or of the function release its arrays.
fn release_at_scope_end(line: &Line<'_>, text: &str, name: &str, pointer: &str) -> String {
    let (callee, arguments) = line.call().unwrap_or_default();
    let argument = arguments.first().and_then(|argument| argument.rsplit(' ').next());
    match argument {
        _ if line.opcode == "ret" => format!("  call void @__tgrt_release(i32 %arrays)\n{text}"),
        _ if callee.starts_with("@llvm.lifetime.") => String::new(),
        None if callee.starts_with("@llvm.stacksave") => format!(
            "  {name} = call i32 @__tgrt_mark()\n  {} = inttoptr i32 {name} to {pointer}",
            line.result
        ),
        Some(mark) if callee.starts_with("@llvm.stackrestore") => format!(
            "  {name} = ptrtoint {pointer} {mark} to i32\n  call void @__tgrt_release(i32 {name})"
        ),
        _ => text.into(),
    }
}
