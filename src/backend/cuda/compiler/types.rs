//! Asks NVRTC or nvcc for the parameter types of the kernels that it has just compiled.

use std::collections::{BTreeSet, HashMap};

use super::{lexer, ptx};
use crate::backend::gpu::compiler::types;
use crate::compile::Binary;
use crate::compile::signature::optional;
use crate::error::Result;

/// The name and size of a struct that a parameter points to.
type Pointee = (String, u64);

/// Adds the declared parameter types to the signatures of `binary`. `compile` must compile the same
/// source to PTX, with the given text appended and the given extra flags. If that fails, the
/// kernels keep the signatures from their PTX.
pub fn add(binary: Binary, compile: impl Fn(&str, &[&str]) -> Result<Vec<u8>>) -> Result<Binary> {
    if !types::has_parameters(&binary) {
        return Ok(binary);
    }
    let compile = |appended: &str, flags: &[&str]| -> Result<_> {
        let ptx = optional(compile(appended, flags))?;
        Ok(ptx.map(|ptx| String::from_utf8_lossy(&ptx).into_owned()))
    };
    let Some(text) = compile("", &["-G", "-w"])? else { return Ok(binary) };
    let mut declarations = types::read(&binary, |name| debug_section(&text, name));
    let pointees = declarations.values().flatten().filter_map(|it| it.pointee.clone());
    let pointees = Vec::from_iter(pointees.collect::<BTreeSet<_>>());
    let alignment_of = alignments(&pointees, &|appended| compile(appended, &["-G", "-w"]))?;
    for declared in declarations.values_mut().flatten() {
        if let Some(&alignment) = declared.pointee.as_ref().and_then(|it| alignment_of.get(it)) {
            declared.param.alignment = alignment;
        }
    }
    types::apply(&binary, declarations)
}

/// Measures the alignment of each struct, which NVIDIA's debug information omits. For each struct
/// it appends a probe kernel, whose parameter's size equals the struct's alignment. If the probes
/// do not compile, it bisects the list, and skips the structs whose names are not visible at the
/// end of the source.
fn alignments(
    pointees: &[Pointee],
    compile: &impl Fn(&str) -> Result<Option<String>>,
) -> Result<HashMap<Pointee, u32>> {
    if pointees.is_empty() {
        return Ok(HashMap::new());
    }
    let probes = pointees.iter().enumerate().map(|(index, (name, size))| {
        format!(
            "\nstruct __tgrt_bytes_{index} {{ char __c[sizeof({name}) == {size} ? __alignof__({name}) : 1]; }};
            extern \"C\" __global__ void __tgrt_alignment_{index}(__tgrt_bytes_{index}) {{}}"
        )
    });
    // The extra newline ends the line continuation of a source whose last line ends with a
    // backslash.
    let Some(text) = compile(&("\n".to_owned() + &probes.collect::<String>()))? else {
        if pointees.len() == 1 {
            return Ok(HashMap::new());
        }
        let (first, second) = pointees.split_at(pointees.len() / 2);
        return Ok(alignments(first, compile)?
            .into_iter()
            .chain(alignments(second, compile)?)
            .collect());
    };
    let entries = ptx::describe(&text).map(|(_, entries)| entries).unwrap_or_default();
    let results = entries.iter().filter_map(|entry| {
        let index: usize = entry.name.strip_prefix("__tgrt_alignment_")?.parse().ok()?;
        let size = entry.signature.params().first()?.size;
        size.is_power_of_two().then_some((pointees.get(index)?.clone(), size))
    });
    Ok(results.collect())
}

/// Assembles the data of `.section name { ... }`. Every label and section is at address 0.
fn debug_section(text: &str, name: &str) -> Option<Vec<u8>> {
    // A compilation unit refers to a line table, which only ptxas would generate. Supply an empty
    // one.
    if name == ".debug_line" {
        return Some(vec![13, 0, 0, 0, 2, 0, 7, 0, 0, 0, 1, 1, 0, 1, 1, 0, 0]);
    }
    let mut tokens = lexer::tokens(text);
    while tokens.find(|&token| token == ".section").is_some() {
        if tokens.next()? == name {
            let body: Vec<_> = tokens.skip(1).take_while(|&token| token != "}").collect();
            return assemble(&body);
        }
    }
    None
}

fn assemble(mut tokens: &[&str]) -> Option<Vec<u8>> {
    let value =
        |token: &str| token.parse().ok().or(lexer::number(token).map(u64::from)).unwrap_or(0);
    let (mut bytes, mut width) = (Vec::new(), 1);
    loop {
        let operand;
        (operand, tokens) = match *tokens {
            [] => return Some(bytes),
            [directive @ (".b8" | ".b16" | ".b32" | ".b64"), ref rest @ ..] => {
                width = directive[2..].parse::<usize>().ok()? / 8;
                (None, rest)
            }
            [",", ref rest @ ..] | [_, ":", ref rest @ ..] => (None, rest),
            ["-", a, ref rest @ ..] => (Some(value(a).wrapping_neg()), rest),
            [a, "+", b, ref rest @ ..] => (Some(value(a).wrapping_add(value(b))), rest),
            [a, "-", b, ref rest @ ..] => (Some(value(a).wrapping_sub(value(b))), rest),
            [a, ref rest @ ..] => (Some(value(a)), rest),
        };
        bytes.extend(
            operand.iter().flat_map(|operand| operand.to_le_bytes().into_iter().take(width)),
        );
    }
}
