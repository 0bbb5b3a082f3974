//! Parses the LLVM IR that clang prints, just far enough to rearrange a kernel's instructions.
//!
//! The input has been through `numbering`, so every value and block is a number, as in `%12`. Each
//! instruction is one line.

use std::collections::HashMap;

use super::call_graph::is_kernel;
use super::linkage::OWN_SUFFIX;
use super::types::Types;
use crate::compile::passes::text::structure;
pub use crate::compile::passes::text::{parenthesised, split, unexpected, unquoted};
use crate::compile::target::Arch;
use crate::error::{Result, bail};

/// The number of a value or a block.
pub type Id = u32;

/// A parsed translation unit. Only its kernels call placeholders or name `__local` variables.
pub struct Module<'a> {
    pub text: &'a str,
    /// Every line outside the kernels' definitions, including the functions that were not inlined.
    pub rest: Vec<&'a str>,
    pub kernels: Vec<Kernel<'a>>,
    pub types: Types<'a>,
    metadata: HashMap<&'a str, &'a str>,
}

pub struct Kernel<'a> {
    /// The kernel's symbol, without the `@` and with any quotes.
    pub symbol: &'a str,
    /// The type and attributes of each parameter. Parameters are the values numbered from 0.
    pub parameters: Vec<&'a str>,
    /// The attributes and metadata after the parameters.
    pub trailer: &'a str,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Block {
    pub label: Id,
    pub instructions: Vec<Instruction>,
}

#[derive(Clone)]
pub struct Instruction {
    pub result: Option<Id>,
    pub text: String,
}

/// Adds formatted lines of IR to the `lines` of `writer`.
macro_rules! emit {
    ($writer:ident, $($line:literal),+ $(,)?) => { $writer.lines.extend([$(format!($line)),+]) };
}

pub(crate) use emit;

/// The position and number of each reference to a value or block in `text`.
fn references(text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, Id)> {
    structure(text).filter(|&(_, c, _)| c == '%').filter_map(|(at, ..)| {
        let digits = text[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
        Some((at..at + 1 + digits, text[at + 1..][..digits].parse().ok()?))
    })
}

/// The values and blocks that `text` refers to.
pub fn ids(text: &str) -> impl Iterator<Item = Id> {
    references(text).map(|(_, id)| id)
}

/// Replaces each reference to a value or block in `text` with `name(id)`.
pub fn renamed(text: &str, mut name: impl FnMut(Id) -> String) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (range, id) in references(text) {
        result.extend([&text[std::mem::replace(&mut copied, range.end)..range.start], &name(id)]);
    }
    result + &text[copied..]
}

/// If `line` defines a variable that is not constant, returns its symbol, the keywords before its
/// type, and whether it is `__local`. Only a `__local` variable has no initial value.
pub fn variable(line: &str) -> Option<(&str, &str, bool)> {
    let (symbol, definition) = line.split_once(" = ").filter(|_| line.starts_with('@'))?;
    let is_data = |word: &&str| matches!(*word, "global" | "constant");
    definition.split(' ').find(is_data).filter(|&kind| kind == "global")?;
    let (keywords, rest) = definition.split_once("global ")?;
    let typed_value = split(rest, ',').into_iter().next()?;
    Some((symbol, keywords, typed_value.ends_with(" undef") || typed_value.ends_with(" poison")))
}

impl Instruction {
    pub fn opcode(&self) -> &str {
        let text = ["tail ", "notail "]
            .iter()
            .find_map(|prefix| self.text.strip_prefix(prefix))
            .unwrap_or(&self.text);
        text.split(' ').next().unwrap_or_default()
    }

    pub fn callee(&self) -> Option<&str> {
        let (_, call) = self.text.split_once('@').filter(|_| self.opcode() == "call")?;
        call.split('(').next()
    }

    /// The name of the placeholder that this instruction calls, such as `local_id_0` or `barrier`.
    /// Placeholders are the undefined `__tgrt_` functions in `builtins/work_items.cl`, and each
    /// lowering replaces their calls.
    pub fn placeholder(&self) -> Option<&str> {
        self.callee()?.strip_prefix("__tgrt_")
    }
}

/// Parses the number of a value or block where it is defined. The limit leaves room for the numbers
/// that lowering adds.
fn parse_id(digits: &str) -> Option<Id> {
    digits.parse().ok().filter(|&id| id < Id::MAX / 2)
}

impl<'a> Kernel<'a> {
    fn parse(head: &'a str, body: &mut dyn Iterator<Item = &'a str>) -> Option<Self> {
        let (symbol, list, trailer) = parenthesised(head.split_once('@')?.1)?;
        let parameters = split(list, ',').into_iter().map(|text| Some(text.rsplit_once(' ')?.0));
        let parameters: Vec<_> = parameters.collect::<Option<_>>()?;
        let mut blocks = vec![Block { label: parameters.len() as Id, instructions: Vec::new() }];
        while let Some(line) = body.next() {
            let Some(line) = line.strip_prefix("  ") else {
                if let Some((label, _)) = line.split_once(':') {
                    blocks.push(Block { label: parse_id(label)?, instructions: Vec::new() });
                }
                continue;
            };
            let (result, text) =
                match line.strip_prefix('%').and_then(|line| line.split_once(" = ")) {
                    Some((result, text)) => (Some(parse_id(result)?), text),
                    None => (None, line),
                };
            let mut text = String::from(text);
            // Join the cases of a `switch`, which clang prints on separate lines.
            let mut is_in_switch = text.ends_with('[');
            while is_in_switch {
                let case = body.next()?.trim();
                text.extend([" ", case]);
                is_in_switch = !case.starts_with(']');
            }
            blocks.last_mut()?.instructions.push(Instruction { result, text });
        }
        Some(Self { symbol, parameters, trailer: trailer.trim_end_matches('{'), blocks })
    }

    pub fn name(&self) -> String {
        unquoted(self.symbol.trim_end_matches(OWN_SUFFIX))
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// Whether the kernel calls a placeholder whose name starts with one of `prefixes`.
    fn calls_placeholder(&self, prefixes: &[&str]) -> bool {
        let mut called = self.instructions().filter_map(Instruction::placeholder);
        called.any(|called| prefixes.iter().any(|prefix| called.starts_with(prefix)))
    }
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str, arch: Arch) -> Result<Self> {
        let (mut rest, mut kernels, mut lines) = (Vec::new(), Vec::new(), text.lines());
        while let Some(line) = lines.next() {
            if line.starts_with("define ") && is_kernel(line) {
                let mut body = lines.by_ref().take_while(|&line| line != "}");
                kernels.push(Kernel::parse(line, &mut body).ok_or_else(|| unexpected(line))?);
            } else {
                rest.push(line);
            }
        }
        let nodes = rest.iter().filter(|line| line.starts_with('!'));
        let metadata = nodes.filter_map(|line| line.split_once(" = ")).collect();
        Ok(Self { text, types: Types::of(&rest, arch), rest, kernels, metadata })
    }

    /// The items of the metadata node `!name` that is attached to `kernel`, as unquoted text.
    pub fn attached(&self, kernel: &Kernel<'_>, name: &str) -> Vec<String> {
        let node = kernel
            .trailer
            .split(' ')
            .skip_while(|word| word.strip_prefix('!') != Some(name))
            .nth(1);
        let list =
            node.and_then(|node| self.metadata.get(node)?.strip_prefix("!{")?.strip_suffix('}'));
        let item = |text: &str| {
            unquoted(text.strip_prefix('!').or(text.strip_prefix("i32 ")).unwrap_or(text))
        };
        split(list.unwrap_or_default(), ',').into_iter().map(item).collect()
    }

    pub fn required_local(&self, kernel: &Kernel<'_>) -> Option<[u32; 3]> {
        let sizes = self.attached(kernel, "reqd_work_group_size");
        sizes.iter().flat_map(|size| size.parse()).collect::<Vec<_>>().try_into().ok()
    }

    /// The sub-group size that `kernel` requires (`intel_reqd_sub_group_size`), if any.
    pub fn required_sub_group_size(&self, kernel: &Kernel<'_>) -> Result<Option<u32>> {
        let Some(text) = self.attached(kernel, "intel_reqd_sub_group_size").pop() else {
            return Ok(None);
        };
        match text.parse::<u32>() {
            Ok(size @ ..=64) if size.is_power_of_two() => Ok(Some(size)),
            _ => bail!(
                Compile,
                "kernel {:?} requires sub-groups of {text} work-items; intel_reqd_sub_group_size must be a power of two up to 64",
                kernel.name()
            ),
        }
    }

    /// Whether `kernel` behaves the same however its work-items are divided into groups.
    pub fn ignores_groups(&self, kernel: &Kernel<'_>) -> bool {
        !kernel.calls_placeholder(&["local_", "group_id", "num_groups", "barrier", "sub_group"])
            && self.required_local(kernel).is_none()
    }
}
