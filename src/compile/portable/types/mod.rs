//! The types of LLVM IR: finding them in its text, parsing them, and their sizes.

mod layout;
mod reader;

pub use layout::{BOOL, I8, I32, I64, Type};
pub use reader::{Reader, Types};

pub use crate::compile::passes::text::stated_alignment;
use crate::compile::passes::text::{parenthesised, split, unexpected};
use crate::error::Result;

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

/// The argument of the attribute `name` in `text`: `%struct.S` for `byval(%struct.S)`.
pub fn attribute<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut attributes = split(text, ' ').into_iter().filter_map(parenthesised);
    attributes.find_map(|(found, value, _)| (found == name).then_some(value))
}
