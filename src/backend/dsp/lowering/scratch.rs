//! Moves a work-group's memory from the stack to one static array.
//!
//! The DSP's stack is small, and a group may need megabytes. One array is enough, because the DSP
//! runs one group at a time.

use crate::compile::portable::ir::{Module, split, unexpected};
use crate::compile::portable::{GroupInfo, LOCAL_ALIGNMENT, MAX_LOCAL_BYTES, types};
use crate::error::Result;

/// A variable of up to this many bytes stays on the stack, where LLVM can promote it to registers.
const MAX_STACK_VARIABLE: u64 = 128;
/// The DSP's loader aligns to a page.
const PAGE: u64 = 4096;

/// The part of the array that one work-group function has been given so far.
#[derive(Default)]
struct Frame {
    variables: usize,
    /// The most bytes that the variables can need. `__local` arguments share a separate limit.
    max_bytes: u64,
    has_local_arguments: bool,
}

impl Frame {
    /// If `line` is an `alloca` that should move to the array, returns the IR that replaces it.
    fn relocate(&mut self, line: &str, module: &Module<'_>, items: u32) -> Result<Option<String>> {
        let Some((name, operands)) = line.split_once(" = alloca ") else { return Ok(None) };
        let size = module.types.layout(types::first(operands)?)?.size;
        let count = split(operands, ',').into_iter().skip(1).find(|it| !it.starts_with("align "));
        let alignment = types::stated_alignment(operands).unwrap_or(1).max(LOCAL_ALIGNMENT.into());
        match count {
            None if size <= MAX_STACK_VARIABLE => return Ok(None),
            None => self.max_bytes += size,
            Some("i64 %items") => self.max_bytes += size * u64::from(items),
            Some(count) if count.ends_with(".size") => self.has_local_arguments = true,
            Some(_) => return Err(unexpected(line)),
        }
        self.max_bytes += alignment;
        let (n, count) = (self.variables, count.unwrap_or("i32 1"));
        self.variables += 1;
        let end = n.checked_sub(1).map_or("0".into(), |last| format!("%scratch.end{last}"));
        let cast = if count.starts_with("i64") { "trunc" } else { "bitcast" };
        let (padding, mask) = (alignment - 1, -(alignment as i64));
        Ok(Some(format!(
            "  %scratch.padded{n} = add i32 {end}, {padding}
  %scratch.start{n} = and i32 %scratch.padded{n}, {mask}
  %scratch.count{n} = {cast} {count} to i32
  %scratch.size{n} = mul i32 %scratch.count{n}, {size}
  %scratch.end{n} = add i32 %scratch.start{n}, %scratch.size{n}
{name} = getelementptr i8, ptr @__tgrt_scratch, i32 %scratch.start{n}"
        )))
    }

    fn size(&self) -> u64 {
        self.max_bytes + if self.has_local_arguments { MAX_LOCAL_BYTES.into() } else { 0 }
    }
}

/// Rewrites `ir`, the output of `groups::lower`, and adds the array.
pub fn move_off_stack(module: &Module<'_>, ir: &str, group_info: &[GroupInfo]) -> Result<String> {
    let (mut text, mut size, mut lines) = (String::new(), 0, ir.lines());
    for (kernel, group_info) in module.kernels.iter().zip(group_info) {
        let (head, mut frame) = (format!("define hidden void @{}(", kernel.symbol), None);
        for line in lines.by_ref() {
            let moved = match &mut frame {
                Some(frame) => Frame::relocate(frame, line, module, group_info.max_local_size)?,
                None => None,
            };
            text.extend([moved.as_deref().unwrap_or(line), "\n"]);
            if line.starts_with(&head) {
                frame = Some(Frame::default());
            } else if line == "}" && frame.is_some() {
                break;
            }
        }
        size = frame.ok_or_else(|| unexpected(&head))?.size().max(size);
    }
    text.extend(lines.flat_map(|line| [line, "\n"]));
    text +=
        &format!("@__tgrt_scratch = internal global [{size} x i8] zeroinitializer, align {PAGE}\n");
    Ok(text)
}
