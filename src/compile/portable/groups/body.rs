//! A kernel with its memory set apart, and its blocks cut at each barrier.

use std::collections::HashMap;

use crate::compile::portable::ir::{self, Block, Id, Instruction, Kernel, Module};
use crate::compile::portable::{signature, types};
use crate::compile::{Param, ParamKind};
use crate::error::Result;

pub struct Body {
    pub arguments: Vec<Argument>,
    /// Each group's and each item's own memory.
    pub locals: Vec<Variable>,
    pub privates: Vec<Variable>,
    /// A block that ended at a barrier now ends with a branch to the rest.
    pub blocks: Vec<Block>,
    /// The block after each barrier. Barriers are numbered from 1.
    pub resumes: Vec<Id>,
    next_id: Id,
}

pub struct Argument {
    pub id: Id,
    /// Its type in the item function, which for a struct is a pointer.
    pub type_name: String,
    pub is_restricted: bool,
    pub param: Param,
    /// Whether it points to a copy of the caller's bytes.
    pub is_indirect: bool,
}

pub struct Variable {
    pub id: Id,
    pub type_name: String,
    pub alignment: u64,
}

/// The name and the rest of the definition of a variable. In OpenCL C 1.2, all that are not
/// constant are `__local`.
pub fn local_variable(line: &str) -> Option<(&str, &str)> {
    let (name, definition) = line.split_once(" = ").filter(|_| line.starts_with('@'))?;
    let mut kinds = definition.split(' ').filter(|word| matches!(*word, "global" | "constant"));
    (kinds.next()? == "global").then_some((name, definition))
}

impl Variable {
    fn new(id: Id, definition: &str) -> Result<Self> {
        let alignment = types::stated_alignment(definition).unwrap_or(1);
        Ok(Self { id, type_name: types::first(definition)?.into(), alignment })
    }

    /// A type whose size is a multiple of the alignment, so that an array of it is aligned too.
    pub fn padded(&self) -> String {
        format!("{{ {}, [0 x <{} x i8>] }}", self.type_name, self.alignment)
    }
}

impl Body {
    pub fn new(module: &Module<'_>, kernel: &Kernel<'_>) -> Result<Self> {
        let ids = kernel.instructions().filter_map(|instruction| instruction.result);
        let last = ids.chain(kernel.blocks.iter().map(|block| block.label)).max().unwrap_or(0);
        let mut body = Self {
            arguments: Vec::new(),
            locals: Vec::new(),
            privates: Vec::new(),
            blocks: kernel.blocks.clone(),
            resumes: Vec::new(),
            next_id: last + 1,
        };
        body.take_privates()?;
        body.take_arguments(kernel, signature::params(module, kernel)?)?;
        body.take_locals(module)?;
        body.cut_at_barriers();
        Ok(body)
    }

    fn fresh(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    fn take_privates(&mut self) -> Result<()> {
        for block in &mut self.blocks {
            for variable in
                block.instructions.extract_if(.., |instruction| instruction.opcode() == "alloca")
            {
                self.privates
                    .push(Variable::new(variable.result.unwrap_or_default(), &variable.text)?);
            }
            let is_hint = |callee: &str| {
                callee.starts_with("llvm.lifetime.") || callee.contains("noalias.scope.decl")
            };
            block.instructions.retain(|instruction| !instruction.callee().is_some_and(is_hint));
        }
        Ok(())
    }

    fn take_arguments(&mut self, kernel: &Kernel<'_>, params: Vec<Param>) -> Result<()> {
        for ((text, param), mut id) in kernel.parameters.iter().zip(params).zip(0..) {
            let (by_value, words) = (types::attribute(text, "byval"), ir::split(text, ' '));
            if let Some(type_name) = by_value.filter(|_| !words.contains(&"readonly")) {
                // Each item may change its own copy.
                self.privates.push(Variable {
                    id,
                    type_name: type_name.into(),
                    alignment: param.alignment.into(),
                });
                let (copy, size) = (std::mem::replace(&mut id, self.fresh()), param.size);
                let value = self.fresh();
                let steps = [
                    Instruction {
                        result: Some(value),
                        text: format!("load [{size} x i8], ptr %{id}, align 1"),
                    },
                    Instruction {
                        result: None,
                        text: format!("store [{size} x i8] %{value}, ptr %{copy}, align 1"),
                    },
                ];
                self.blocks[0].instructions.splice(0..0, steps);
            }
            let is_restricted = param.kind == ParamKind::Buffer && words.contains(&"noalias");
            let type_name = types::first(text)?.into();
            self.arguments.push(Argument {
                id,
                type_name,
                is_restricted,
                param,
                is_indirect: by_value.is_some(),
            });
        }
        Ok(())
    }

    /// Makes each `__local` variable that it uses a value, and so each constant expression of one
    /// an instruction.
    fn take_locals(&mut self, module: &Module<'_>) -> Result<()> {
        let (mut blocks, mut hoisted) = (std::mem::take(&mut self.blocks), Vec::new());
        for (name, definition) in module.rest.iter().filter_map(|line| local_variable(line)) {
            let (id, mut is_used) = (self.fresh(), false);
            for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
                if let Some(text) = replace_symbol(&instruction.text, name, &format!("%{id}")) {
                    (instruction.text, is_used) = (text, true);
                }
            }
            if is_used {
                self.locals.push(Variable::new(id, definition)?);
            }
        }
        for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            instruction.text = self.hoist(&instruction.text, &mut hoisted);
        }
        blocks[0].instructions.splice(0..0, hoisted);
        self.blocks = blocks;
        Ok(())
    }

    /// `text` with each constant expression that mentions a value moved to `hoisted`. Such an
    /// expression is its instruction with the operands in parentheses, after a space.
    fn hoist(&mut self, text: &str, hoisted: &mut Vec<Instruction>) -> String {
        const OPCODES: [&str; 10] = [
            "getelementptr",
            "ptrtoint",
            "inttoptr",
            "bitcast",
            "trunc",
            "add",
            "sub",
            "mul",
            "shl",
            "xor",
        ];
        let found = text.match_indices(" (").find_map(|(at, _)| {
            let (_, operands, rest) = ir::parenthesised(&text[at..])?;
            let start = OPCODES.iter().filter_map(|opcode| text[..at].rfind(opcode)).max()?;
            ir::ids(operands).next().map(|_| (start, at, operands, rest))
        });
        let Some((start, at, operands, rest)) = found else { return text.into() };
        let (opcode, operands) = (&text[start..at], self.hoist(operands, hoisted));
        let operands = match ir::split(&operands, ',')[..] {
            // The instruction states the type of two numbers only once.
            [a, b] if !opcode.starts_with("getelementptr") => {
                format!("{a}, {}", b.split_once(' ').map_or(b, |(_, b)| b))
            }
            _ => operands,
        };
        let id = self.fresh();
        hoisted.push(Instruction { result: Some(id), text: format!("{opcode} {operands}") });
        format!("{}%{id}{}", &text[..start], self.hoist(rest, hoisted))
    }

    fn cut_at_barriers(&mut self) {
        let mut last_piece = HashMap::new();
        for Block { label, instructions } in std::mem::take(&mut self.blocks) {
            let mut piece = Block { label, instructions: Vec::new() };
            for instruction in instructions {
                if instruction.request() != Some("barrier") {
                    piece.instructions.push(instruction);
                    continue;
                }
                let rest = self.fresh();
                piece
                    .instructions
                    .push(Instruction { result: None, text: format!("br label %{rest}") });
                self.blocks.push(std::mem::replace(
                    &mut piece,
                    Block { label: rest, instructions: Vec::new() },
                ));
                self.resumes.push(rest);
            }
            last_piece.insert(label, piece.label);
            self.blocks.push(piece);
        }
        let instructions = self.blocks.iter_mut().flat_map(|block| &mut block.instructions);
        for phi in instructions.filter(|instruction| instruction.opcode() == "phi") {
            phi.text =
                ir::renamed(&phi.text, |id| format!("%{}", last_piece.get(&id).unwrap_or(&id)));
        }
    }
}

/// `text` with `new` for each whole mention of `symbol`, if it has any.
fn replace_symbol(text: &str, symbol: &str, new: &str) -> Option<String> {
    let mut parts = text.split(symbol);
    let (mut result, mut is_changed) = (String::from(parts.next()?), false);
    for part in parts {
        let is_whole = part.is_empty() || part.starts_with([',', ' ', ')', ']']);
        result.extend([if is_whole { new } else { symbol }, part]);
        is_changed |= is_whole;
    }
    is_changed.then_some(result)
}
