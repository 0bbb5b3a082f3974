//! Prepares a kernel for lowering: lists its arguments and variables apart from its code, and
//! splits its blocks at each barrier.

use std::collections::HashMap;

use crate::compile::portable::ir::{self, Block, Id, Instruction, Kernel, Module};
use crate::compile::portable::{signature, types};
use crate::compile::{Param, ParamKind};
use crate::error::Result;

pub struct Body {
    pub arguments: Vec<Argument>,
    /// The `__local` variables, of which each group has one copy.
    pub locals: Vec<Variable>,
    /// The private variables, of which each work-item has one copy.
    pub privates: Vec<Variable>,
    /// The code. Each barrier has been replaced by a branch to a new block.
    pub blocks: Vec<Block>,
    /// The block at which execution resumes after each barrier. Barrier `n` is at index `n - 1`.
    pub resumes: Vec<Id>,
    next_id: Id,
}

pub struct Argument {
    pub id: Id,
    /// The argument's type in the item function. A struct is passed by pointer.
    pub type_name: String,
    pub is_restrict: bool,
    pub param: Param,
    /// Whether the argument is a pointer to a by-value struct.
    pub is_indirect: bool,
}

pub struct Variable {
    pub id: Id,
    pub type_name: String,
    pub alignment: u64,
}

/// If `line` defines a `__local` variable, returns its name and definition.
pub fn local_variable(line: &str) -> Option<(&str, &str)> {
    line.split_once(" = ").filter(|_| ir::variable(line).is_some_and(|(.., is_local)| is_local))
}

impl Variable {
    fn new(id: Id, definition: &str) -> Result<Self> {
        let alignment = types::stated_alignment(definition).unwrap_or(1);
        Ok(Self { id, type_name: types::first(definition)?.into(), alignment })
    }

    /// The variable's type, padded to a multiple of its alignment so that every element of an array
    /// of it is aligned.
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
        module.required_sub_group_size(kernel)?;
        body.lower_sub_groups()?;
        body.take_privates()?;
        body.take_arguments(kernel, signature::params(module, kernel)?)?;
        body.take_locals(module)?;
        body.split_at_barriers();
        Ok(body)
    }

    fn new_id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// The instruction that defines each value.
    pub fn definitions(&self) -> HashMap<Id, &Instruction> {
        self.instructions().filter_map(|line| Some((line.result?, line))).collect()
    }

    /// Makes each work-item a sub-group of its own.
    fn lower_sub_groups(&mut self) -> Result<()> {
        for block in &mut self.blocks {
            block.instructions.retain(|each| each.placeholder() != Some("sub_group_barrier"));
            for instruction in &mut block.instructions {
                let first = || {
                    let (_, list, _) = ir::parenthesised(&instruction.text)?;
                    ir::split(list, ',').first()?.rsplit(' ').next()
                };
                let first = || first().ok_or_else(|| ir::unexpected(&instruction.text));
                instruction.text = match instruction.placeholder() {
                    Some("sub_group_size") => "add i64 1, 0".into(),
                    Some("sub_group_local_id") => "add i64 0, 0".into(),
                    Some("sub_group_shuffle") => format!("add i32 {}, 0", first()?),
                    Some("sub_group_ballot") => format!("zext i32 {} to i64", first()?),
                    _ => continue,
                };
            }
        }
        Ok(())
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
                // The kernel may modify the struct, so each work-item needs a private copy.
                self.privates.push(Variable {
                    id,
                    type_name: type_name.into(),
                    alignment: param.alignment.into(),
                });
                let (copy, size) = (std::mem::replace(&mut id, self.new_id()), param.size);
                let value = self.new_id();
                let load = format!("load [{size} x i8], ptr %{id}, align 1");
                let store = format!("store [{size} x i8] %{value}, ptr %{copy}, align 1");
                let load = Instruction { result: Some(value), text: load };
                let store = Instruction { result: None, text: store };
                self.blocks[0].instructions.splice(0..0, [load, store]);
            }
            let is_restrict = param.kind == ParamKind::Buffer && words.contains(&"noalias");
            let type_name = types::first(text)?.into();
            self.arguments.push(Argument {
                id,
                type_name,
                is_restrict,
                param,
                is_indirect: by_value.is_some(),
            });
        }
        Ok(())
    }

    /// Turns each `__local` variable that the kernel uses from a global into a numbered value. A
    /// constant expression that used such a global is no longer constant, and becomes an
    /// instruction.
    fn take_locals(&mut self, module: &Module<'_>) -> Result<()> {
        let (mut blocks, mut hoisted) = (std::mem::take(&mut self.blocks), Vec::new());
        for (name, definition) in module.rest.iter().filter_map(|line| local_variable(line)) {
            let (id, mut is_used) = (self.new_id(), false);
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
            instruction.text = self.hoist_constants(&instruction.text, &mut hoisted);
        }
        blocks[0].instructions.splice(0..0, hoisted);
        self.blocks = blocks;
        Ok(())
    }

    /// Moves each constant expression in `text` that refers to a value into `hoisted`, as an
    /// instruction, and returns the remaining text. A constant expression is written `opcode
    /// (operands)`.
    fn hoist_constants(&mut self, text: &str, hoisted: &mut Vec<Instruction>) -> String {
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
        let (opcode, operands) = (&text[start..at], self.hoist_constants(operands, hoisted));
        let operands = match ir::split(&operands, ',')[..] {
            // Drop the second operand's type: a constant expression repeats the type, but an
            // instruction states it once.
            [a, b] if !opcode.starts_with("getelementptr") => {
                format!("{a}, {}", b.split_once(' ').map_or(b, |(_, b)| b))
            }
            _ => operands,
        };
        let id = self.new_id();
        hoisted.push(Instruction { result: Some(id), text: format!("{opcode} {operands}") });
        format!("{}%{id}{}", &text[..start], self.hoist_constants(rest, hoisted))
    }

    fn split_at_barriers(&mut self) {
        let mut last_piece = HashMap::new();
        for Block { label, instructions } in std::mem::take(&mut self.blocks) {
            let mut piece = Block { label, instructions: Vec::new() };
            for instruction in instructions {
                if instruction.placeholder() != Some("barrier") {
                    piece.instructions.push(instruction);
                    continue;
                }
                let rest = self.new_id();
                let branch = Instruction { result: None, text: format!("br label %{rest}") };
                piece.instructions.push(branch);
                self.blocks.push(piece);
                piece = Block { label: rest, instructions: Vec::new() };
                self.resumes.push(rest);
            }
            last_piece.insert(label, piece.label);
            self.blocks.push(piece);
        }
        // A phi names its predecessor blocks, so point it at the last piece of each split block.
        let instructions = self.blocks.iter_mut().flat_map(|block| &mut block.instructions);
        for phi in instructions.filter(|instruction| instruction.opcode() == "phi") {
            phi.text =
                ir::renamed(&phi.text, |id| format!("%{}", last_piece.get(&id).unwrap_or(&id)));
        }
    }
}

/// Replaces each occurrence of `symbol` as a whole name in `text`. Returns `None` if there is none.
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
