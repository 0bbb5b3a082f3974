//! Signatures from the `.param` lists of PTX.
//!
//! Compilers write `.u32` for both signed and unsigned integers, and most write `.u64` for both
//! pointers and integers. A `.u64` parameter counts as a pointer if the kernel converts it to a
//! global address.

use std::collections::{HashMap, HashSet};

use super::lexer;
use crate::compile::{Param, ParamKind, Signature};

const MALFORMED: &str = "a parameter of the kernel is malformed";

/// One parsed `.param` declaration.
#[derive(Default)]
struct Declaration<'a> {
    name: &'a str,
    type_name: &'a str,
    /// The number of elements, for an array.
    count: Option<u32>,
    alignment: Option<u32>,
    /// For a `.ptr` that can hold a buffer's address, the alignment of what it points to.
    pointee: Option<u32>,
}

/// Reads the signature of a kernel. `params` and `body` are the tokens between the parentheses and
/// the braces of `kernel`.
pub fn read(kernel: &str, params: &[&str], body: &[&str]) -> Result<Signature, &'static str> {
    let pointers = converted_to_global(body);
    let generated_prefix = format!("{kernel}_param_");
    let mut read = Vec::new();
    for tokens in params.split(|&token| token == ",").filter(|_| !params.is_empty()) {
        let declared = Declaration::parse(tokens).ok_or(MALFORMED)?;
        let type_name = match declared.count {
            Some(count) => format!(".{}[{count}]", declared.type_name),
            None => format!(".{}", declared.type_name),
        };
        let Some((kind, size, alignment)) = declared.classify(pointers.contains(declared.name))
        else {
            let reason =
                format!("parameter {} is a {type_name}, which cannot be passed", read.len());
            return Ok(Signature::Unsupported(reason));
        };
        let name =
            if declared.name.starts_with(&generated_prefix) { "" } else { declared.name }.into();
        read.push(Param { name, type_name, alignment, ..Param::unnamed(kind, size) });
    }
    Ok(Signature::Known(read))
}

impl<'a> Declaration<'a> {
    fn parse(tokens: &[&'a str]) -> Option<Self> {
        let (attributes, name, count) = match tokens {
            [before @ .., name, "[", count, "]"] => (before, name, Some(lexer::number(count)?)),
            [before @ .., name] => (before, name, None),
            [] => return None,
        };
        let mut declared = Self { name, count, ..Self::default() };
        // The space between two attributes is optional.
        let words = attributes.iter().flat_map(|token| token.split('.'));
        let mut words = words.filter(|word| !word.is_empty());
        words.next().filter(|&first| first == "param")?;
        let (mut is_pointer, mut is_global, mut pointee) = (false, true, 1);
        while let Some(word) = words.next() {
            match word {
                "align" => {
                    let value = lexer::number(words.next()?).filter(|n| n.is_power_of_two())?;
                    *if is_pointer { &mut pointee } else { declared.alignment.insert(1) } = value;
                }
                "ptr" => is_pointer = true,
                "global" | "const" => {}
                "shared" | "local" => is_global = false,
                _ if declared.type_name.is_empty() => declared.type_name = word,
                _ => return None,
            }
        }
        declared.pointee = (is_pointer && is_global).then_some(pointee);
        let is_named = lexer::is_word(name) && !name.starts_with('.');
        (is_named && !declared.type_name.is_empty()).then_some(declared)
    }

    /// The kind, size and alignment, if it is something that can be passed.
    fn classify(&self, is_converted: bool) -> Option<(ParamKind, u32, u32)> {
        let (class, bits) = self.type_name.split_at_checked(1)?;
        let (class, width) = match (class, bits) {
            ("b" | "u" | "s" | "f", "8" | "16" | "32" | "64" | "128") => {
                (class, bits.parse::<u32>().ok()? / 8)
            }
            ("f", "16x2") => ("b", 4),
            _ => return None,
        };
        let alignment = self.alignment.unwrap_or(1).max(width);
        if self.count.is_some() || alignment > width || width > 8 {
            let size = width.checked_mul(self.count.unwrap_or(1))?;
            let fits = (1..=Param::MAX_SIZE).contains(&size) && alignment <= Param::MAX_SIZE;
            return fits.then_some((ParamKind::Bytes, size, alignment));
        }
        Some(match (class, width) {
            ("f", _) => (ParamKind::Float, width, 1),
            (_, 8) if is_converted || self.pointee.is_some() => {
                (ParamKind::Buffer, 8, self.pointee.unwrap_or(1))
            }
            ("b", _) | (_, 8) => (ParamKind::Untyped, width, 1),
            _ => (ParamKind::Integer, width, 1),
        })
    }
}

/// The parameters that are certainly pointers: each is loaded into a register that is written
/// nowhere else, and that register is an operand of `cvta.to.global`.
fn converted_to_global<'a>(body: &[&'a str]) -> HashSet<&'a str> {
    let (mut loads, mut converted) = (Vec::new(), HashSet::new());
    let (mut writes, mut in_vector) = (HashMap::<&str, u32>::new(), false);
    for at in 0..body.len() {
        match body[at..] {
            [opcode, register, ",", "[", param, "]", ..]
            | [opcode, register, ",", "[", param, "+", "0", "]", ..]
                if opcode.starts_with("ld.param") =>
            {
                loads.push((register, param));
            }
            ["cvta.to.global.u64", _, ",", register, ";", ..] => drop(converted.insert(register)),
            _ => {}
        }
        // An instruction writes its first operand, which may be a vector.
        let is_opcode = lexer::is_word(body[at]) && !body[at].starts_with('.');
        match body[at + 1..] {
            ["{", ..] if is_opcode => in_vector = true,
            ["}" | ";", ..] => in_vector = false,
            [next, ..] if is_opcode || in_vector => *writes.entry(next).or_default() += 1,
            _ => {}
        }
    }
    let is_pointer = |register| converted.contains(register) && writes.get(register) == Some(&1);
    loads
        .into_iter()
        .filter(|&(register, _)| is_pointer(register))
        .map(|(_, param)| param)
        .collect()
}
