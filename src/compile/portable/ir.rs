//! Parses the LLVM IR that clang prints, just far enough to rearrange a kernel's instructions.
//!
//! The input has been through `numbering`, so every value and block is a number, as in `%12`. Each
//! instruction is one line.

use std::collections::HashMap;

use super::inlining;
use super::types::Types;
use crate::compile::passes::text::structure;
pub use crate::compile::passes::text::{parenthesised, split, unexpected, unquoted};
use crate::compile::target::Arch;
use crate::error::{Result, bail};

/// The number of a value or a block.
pub type Id = u32;

/// A parsed translation unit. Every function but the kernels has been inlined and dropped.
pub struct Module<'a> {
    pub text: &'a str,
    /// Every line outside the functions' definitions.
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

/// The function name in a mangled symbol, without its parameter types.
fn demangled_name(symbol: &str) -> &str {
    let demangled = symbol.strip_prefix("_Z").and_then(|rest| {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        rest[digits..].get(..rest[..digits].parse().ok()?)
    });
    demangled.unwrap_or(symbol)
}

/// The functions that `text` declares but that neither it, LLVM nor a lowering will define.
pub fn undefined(text: &str) -> impl Iterator<Item = &str> {
    let declared = text
        .lines()
        .filter_map(|line| line.strip_prefix("declare ")?.split_once('@')?.1.split('(').next());
    declared
        .filter(|name| !name.starts_with("llvm.") && !name.starts_with("__tgrt_"))
        .map(demangled_name)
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
        unquoted(self.symbol)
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
    /// Parses the kernels, and drops other functions, which have been inlined into them.
    pub fn parse(text: &'a str, arch: Arch) -> Result<Self> {
        let (mut rest, mut kernels, mut lines) = (Vec::new(), Vec::new(), text.lines());
        while let Some(line) = lines.next() {
            if !line.starts_with("define ") {
                rest.push(line);
                continue;
            }
            let mut body = lines.by_ref().take_while(|&line| line != "}");
            if inlining::is_kernel(line) {
                kernels.push(Kernel::parse(line, &mut body).ok_or_else(|| unexpected(line))?);
            } else {
                body.for_each(drop);
            }
        }
        let callee = kernels
            .iter()
            .flat_map(Kernel::instructions)
            .filter_map(Instruction::callee)
            .find(|name| !name.starts_with("llvm.") && !name.starts_with("__tgrt_"));
        if let Some(callee) = callee {
            bail!(
                Compile,
                "{} cannot be inlined; OpenCL C does not allow recursion",
                demangled_name(callee)
            );
        }
        let definitions = || rest.iter().filter_map(|line| line.split_once(" = "));
        let metadata = definitions().filter(|(name, _)| name.starts_with('!')).collect();
        let named =
            definitions().filter_map(|(name, value)| Some((name, value.strip_prefix("type ")?)));
        let types = Types::new(named.collect(), arch);
        Ok(Self { text, rest, kernels, types, metadata })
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
