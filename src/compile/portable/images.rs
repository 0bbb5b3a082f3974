//! Turns a kernel's image and sampler parameters, which clang makes pointers, into plain values.
//!
//! An image becomes the words of an [`ImageShape::descriptor`](crate::backend::ImageShape), and a
//! sampler becomes its `CLK_` bits. No store can change a value, so the lowerings see that an
//! image's size and format are the same for every work-item and in every iteration.
//!
//! In the kernel's body, an image's pointer becomes a handle: the parameter's index plus 1. The
//! built-in functions pass that to the placeholder `__tgrt_image_word`, which is replaced here.

use std::collections::HashMap;
use std::fmt::Write;

use super::ir::{self, Id, Instruction, Kernel, Module, unexpected};
use super::{numbering, types};
use crate::compile::signature::{Element, IMAGE_WORDS};
use crate::compile::target::Arch;
use crate::error::Result;

/// Rewrites each kernel of `text` that has such a parameter.
pub fn pass_by_value(text: String, arch: Arch) -> Result<String> {
    if !text.contains("!\"image") && !text.contains("!\"sampler_t\"") {
        return Ok(text);
    }
    let module = Module::parse(&text, arch)?;
    let kernels: HashMap<_, _> = module.kernels.iter().map(|it| (it.symbol, it)).collect();
    let (mut result, mut lines) = (String::new(), text.lines());
    while let Some(line) = lines.next() {
        let head = line.split_once('@').filter(|_| line.starts_with("define "));
        let kernel =
            head.and_then(|(start, rest)| Some((start, kernels.get(ir::parenthesised(rest)?.0)?)));
        match kernel {
            Some((start, kernel)) => {
                lines.by_ref().take_while(|&line| line != "}").for_each(drop);
                let base_types = module.attached(kernel, "kernel_arg_base_type");
                result += &format!("{start}@{}", Rewriter::definition(kernel, &base_types)?);
            }
            None => result.extend([line, "\n"]),
        }
    }
    Ok(numbering::apply(&result))
}

#[derive(Default)]
struct Rewriter {
    images: Vec<Id>,
    samplers: Vec<Id>,
    /// For each integer that is cast directly from an image parameter, that parameter.
    casts: HashMap<Id, Id>,
    body: String,
}

impl Rewriter {
    /// The kernel's definition, from its symbol on.
    fn definition(kernel: &Kernel<'_>, base_types: &[String]) -> Result<String> {
        let mut rewriter = Self::default();
        let parameters = kernel.parameters.iter().zip(base_types).zip(0..);
        let parameters: Vec<_> =
            parameters.map(|((text, base), id)| rewriter.parameter(id, text, base)).collect();
        for cast in kernel.instructions().filter(|each| each.opcode() == "ptrtoint") {
            let image = ir::ids(&cast.text).next().filter(|id| rewriter.images.contains(id));
            rewriter.casts.extend(cast.result.zip(image));
        }
        for (index, block) in kernel.blocks.iter().enumerate() {
            if index > 0 {
                _ = writeln!(rewriter.body, "{}:", block.label);
            }
            block.instructions.iter().try_for_each(|each| rewriter.instruction(each))?;
        }
        let Kernel { symbol, trailer, .. } = kernel;
        Ok(format!("{symbol}({}){trailer}{{\n{}}}\n", parameters.join(", "), rewriter.body))
    }

    /// Returns the parameter's new declaration, and defines the pointer that replaces its uses.
    fn parameter(&mut self, id: Id, text: &str, base_type: &str) -> String {
        let (type_name, handle) = if base_type == "sampler_t" {
            self.samplers.push(id);
            ("i32".into(), format!("%{id}"))
        } else if Element::of_image(base_type).is_some() {
            self.images.push(id);
            (format!("<{IMAGE_WORDS} x i64>"), (id + 1).to_string())
        } else {
            return format!("{text} %{id}");
        };
        let space = types::attribute(text, "addrspace").unwrap_or("0");
        let pointer = if space == "0" { "ptr".into() } else { format!("ptr addrspace({space})") };
        _ = writeln!(self.body, "  %handle{id} = inttoptr i32 {handle} to {pointer}");
        format!("{type_name} %{id}")
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        let text = match (instruction.placeholder(), instruction.result) {
            (Some("image_word"), Some(result)) => self.word(result, &instruction.text)?,
            _ => ir::renamed(&instruction.text, |id| {
                let is_opaque = self.images.contains(&id) || self.samplers.contains(&id);
                format!("%{}{id}", if is_opaque { "handle" } else { "" })
            }),
        };
        let result = instruction.result.map(|id| format!("%{id} = ")).unwrap_or_default();
        _ = writeln!(self.body, "  {result}{text}");
        Ok(())
    }

    /// The instruction that replaces `call`, a call of `__tgrt_image_word(handle, index)`.
    fn word(&mut self, result: Id, call: &str) -> Result<String> {
        let list = call.split_once('@').and_then(|(_, rest)| ir::parenthesised(rest));
        let operands = ir::split(list.unwrap_or_default().1, ',');
        let operand = |index: usize| {
            let text = operands.get(index).ok_or_else(|| unexpected(call))?;
            Ok(format!("{} {}", types::first(text)?, text.rsplit(' ').next().unwrap_or_default()))
        };
        let (handle, index): (Result<_>, Result<_>) = (operand(0), operand(1));
        let (handle, vector) = (handle?, format!("<{IMAGE_WORDS} x i64>"));
        if let Some(image) = ir::ids(&handle).next().and_then(|id| self.casts.get(&id)) {
            return Ok(format!("extractelement {vector} %{image}, {}", index?));
        }
        // The handle is chosen at run time, as when the optimiser merges two branches.
        let mut chosen = String::from("zeroinitializer");
        for image in &self.images {
            let name = format!("%image{image}.{result}");
            _ = writeln!(
                self.body,
                "  {name}.is = icmp eq {handle}, {}\n  \
                 {name} = select i1 {name}.is, {vector} %{image}, {vector} {chosen}",
                image + 1
            );
            chosen = name;
        }
        Ok(format!("extractelement {vector} {chosen}, {}", index?))
    }
}
