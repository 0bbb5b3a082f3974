//! Finds types in the text of LLVM IR, and computes their sizes and alignments.

use std::collections::HashMap;

pub use crate::compile::passes::text::stated_alignment;
use crate::compile::passes::text::{parenthesised, split, unexpected};
use crate::compile::target::Arch;
use crate::error::{Result, bail, error};

/// The named types of one module, and its target's pointer size.
pub struct Types<'a> {
    /// The body of each struct, by its name.
    named: HashMap<&'a str, &'a str>,
    pointer_size: u64,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u64,
    pub alignment: u64,
}

fn is_type(word: &str) -> bool {
    let is_integer = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
    let is_named = word.strip_prefix('%').is_some_and(|name| name.parse::<u32>().is_err());
    is_integer
        || is_named
        || word.starts_with(['<', '[', '{'])
        || matches!(word, "ptr" | "half" | "float" | "double")
}

/// The first type in `text`, skipping any opcode, flags and attributes.
pub fn first(text: &str) -> Result<&str> {
    let mut words = split(text, ',').into_iter().flat_map(|operand| split(operand, ' '));
    words.find(|word| is_type(word)).ok_or_else(|| unexpected(text))
}

/// The length and the element type of a vector or an array.
fn vector_or_array(text: &str) -> Option<(u64, &str)> {
    let (length, element) =
        text.strip_prefix(['<', '['])?.strip_suffix(['>', ']'])?.split_once(" x ")?;
    Some((length.parse().ok()?, element))
}

/// The argument of the attribute `name` in `text`: `%struct.S` for `byval(%struct.S)`.
pub fn attribute<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut attributes = split(text, ' ').into_iter().filter_map(parenthesised);
    attributes.find_map(|(found, value, _)| (found == name).then_some(value))
}

impl<'a> Types<'a> {
    /// The types that a module's `lines` define.
    pub fn of(lines: &[&'a str], arch: Arch) -> Self {
        let definitions = lines.iter().filter(|line| line.starts_with('%'));
        let named = definitions.filter_map(|line| line.split_once(" = type ")).collect();
        Self { named, pointer_size: arch.pointer_size() }
    }

    /// The members of a struct, and whether it is packed.
    fn members<'b>(&'b self, text: &'b str) -> Option<(Vec<&'b str>, bool)> {
        let body = self.named.get(text).copied().unwrap_or(text);
        let packed = body.strip_prefix("<{").and_then(|body| body.strip_suffix("}>"));
        let list = packed.or_else(|| body.strip_prefix('{')?.strip_suffix('}'))?;
        Some((split(list, ','), packed.is_some()))
    }

    pub fn layout(&self, text: &str) -> Result<Layout> {
        self.nested_layout(text, 0)
    }

    fn nested_layout(&self, text: &str, depth: u32) -> Result<Layout> {
        // These limits stop a type that contains itself, and keep sums of sizes from overflowing.
        const MAX_DEPTH: u32 = 256;
        const MAX_SIZE: u64 = 1 << 40;
        let check_size = |size: u64| match size {
            ..=MAX_SIZE => Ok(size),
            _ => Err(error!(Compile, "the type {text} is too large: the limit is 1 TiB")),
        };
        if depth > MAX_DEPTH {
            bail!(Compile, "the type {text} is nested more than {MAX_DEPTH} levels deep");
        }
        if let Some((members, is_packed)) = self.members(text) {
            let mut whole = Layout { size: 0, alignment: 1 };
            for member in members {
                let Layout { size, alignment } = self.nested_layout(member, depth + 1)?;
                let alignment = if is_packed { 1 } else { alignment };
                whole.size = check_size(whole.size.next_multiple_of(alignment) + size)?;
                whole.alignment = whole.alignment.max(alignment);
            }
            return Ok(Layout { size: whole.size.next_multiple_of(whole.alignment), ..whole });
        }
        let size = match (vector_or_array(text), text) {
            (Some((length, element)), _) => {
                let element = self.nested_layout(element, depth + 1)?;
                let size = check_size(length.saturating_mul(element.size))?;
                if text.starts_with('[') {
                    return Ok(Layout { size, ..element });
                }
                size
            }
            (None, "half") => 2,
            (None, "float") => 4,
            (None, "double") => 8,
            (None, _) if text.starts_with("ptr") => self.pointer_size,
            (None, _) => {
                let bits = text.strip_prefix('i').and_then(|bits| bits.parse::<u32>().ok());
                bits.ok_or_else(|| unexpected(text))?.div_ceil(8).into()
            }
        };
        Ok(Layout { size: size.next_power_of_two(), alignment: size.next_power_of_two() })
    }
}
