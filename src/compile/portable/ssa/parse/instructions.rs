//! Reads one instruction.

use std::collections::HashSet;
use std::rc::Rc;

use super::FunctionParser;
use super::operands::is_attribute;
use crate::compile::portable::ir;
use crate::compile::portable::ssa::*;
use crate::compile::portable::types::Reader;

const PREDICATES: [&str; 22] = [
    "eq", "ne", "sgt", "sge", "slt", "sle", "ugt", "uge", "ult", "ule", "oeq", "ogt", "oge", "olt",
    "ole", "one", "ord", "ueq", "une", "uno", "true", "false",
];
/// Intrinsics that only inform the optimiser. What they say about one work-item is not true of a
/// function that runs many.
const HINTS: [&str; 4] = ["lifetime.", "experimental.noalias.", "assume", "dbg."];

impl FunctionParser<'_> {
    /// Reads an instruction, or a constant expression, which has its operands in parentheses.
    pub(super) fn instruction(&mut self, reader: &mut Reader<'_>) -> Option<Value> {
        _ = reader.accept("tail") || reader.accept("notail");
        let opcode = reader.token();
        reader.accept("atomic");
        let flags = flags(reader);
        let predicate = opcode.ends_with("cmp").then(|| reader.token());
        let is_constant = reader.accept("(");
        let mut instruction = match opcode {
            "getelementptr" => {
                let value = self.address(reader, flags)?;
                return (!is_constant || reader.accept(")")).then_some(value);
            }
            "extractvalue" | "insertvalue" => return self.member(reader, opcode == "insertvalue"),
            "br" | "switch" | "ret" | "unreachable" => self.terminator(reader, opcode)?,
            "load" | "store" | "atomicrmw" | "cmpxchg" | "alloca" | "fence" => {
                self.access(reader, opcode)?
            }
            "call" => self.call(reader)?,
            "phi" => self.phi(reader)?,
            _ if predicate.is_some() || Binary::parse(opcode).is_some() => {
                let a = self.operand(reader)?;
                let ty = self.function.ty(a);
                reader.expect(",")?;
                let b = if is_constant { self.operand(reader)? } else { self.value(reader, &ty)? };
                match PREDICATES.into_iter().find(|&known| Some(known) == predicate) {
                    Some(known) => {
                        Instruction::new(ty.with_scalar(BOOL), Op::Compare(known), &[a, b])
                    }
                    None => Instruction::new(ty, Op::Binary(Binary::parse(opcode)?), &[a, b]),
                }
            }
            _ => self.operation(reader, opcode)?,
        };
        instruction.flags = flags;
        if is_constant {
            reader.expect(")")?;
        }
        Some(self.append(instruction))
    }

    /// Appends without folding, since an operand may not have been read yet.
    fn append(&mut self, instruction: Instruction) -> Value {
        let (cursor, value) = (self.function.cursor, self.function.define(instruction));
        self.function.blocks[cursor.0].push(value);
        value
    }

    fn operation(&mut self, reader: &mut Reader<'_>, opcode: &str) -> Option<Instruction> {
        let first = self.operand(reader)?;
        let ty = self.function.ty(first);
        Some(match opcode {
            "fneg" => Instruction::new(ty, Op::Negate, &[first]),
            "freeze" => Instruction::new(ty, Op::Freeze, &[first]),
            "select" => {
                let [a, b] = self.operands(reader)?;
                Instruction::new(self.function.ty(a), Op::Select, &[first, a, b])
            }
            "extractelement" => {
                let operands = [first, self.operand(reader)?];
                Instruction::new(ty.scalar().clone(), Op::ExtractElement, &operands)
            }
            "insertelement" => {
                let [element, index] = self.operands(reader)?;
                Instruction::new(ty, Op::InsertElement, &[first, element, index])
            }
            "shufflevector" => {
                let [second, indices] = self.operands(reader)?;
                let Constant::Vector(indices) = self.function.as_constant(indices)? else {
                    return None;
                };
                let source = |it: &Constant| match *it {
                    Constant::Int(index) => {
                        u32::try_from(index).ok().filter(|&it| it < 2 * ty.length())
                    }
                    _ => None,
                };
                let sources: Rc<[_]> = indices.iter().map(source).collect();
                let result = Type::vector(sources.len() as u32, ty.scalar().clone());
                Instruction::new(result, Op::Shuffle(sources), &[first, second])
            }
            _ => {
                let result = reader.expect("to").and_then(|()| self.ty(reader))?;
                Instruction::new(result, Op::Cast(Cast::parse(opcode)?), &[first])
            }
        })
    }

    /// Reads a `getelementptr` as one [`Op::Offset`] for each index.
    fn address(&mut self, reader: &mut Reader<'_>, flags: Flags) -> Option<Value> {
        let mut ty = Type::Array(0, self.ty(reader)?.into());
        let (mut address, bits) = (self.operand(reader)?, self.function.pointer.bits());
        while reader.accept(",") && !reader.peek().starts_with('!') {
            let mut index = self.operand(reader)?;
            let scale = match (&ty, self.function.as_int(index)) {
                (_, Some(number)) => {
                    let bytes;
                    (bytes, ty) = ty.member(number as u64)?;
                    index = self.function.int(&Type::Int(bits), bytes as i64);
                    u64::from(bytes != 0)
                }
                (Type::Array(_, element) | Type::Vector(_, element), None) => {
                    ty = Type::clone(element);
                    index = self.function.resize(index, bits, true);
                    ty.size()
                }
                _ => return None,
            };
            if scale > 0 {
                let lanes = if self.function[index].ty.is_vector() { index } else { address };
                let result = self.function[lanes].ty.with_scalar(self.function.pointer.clone());
                let offset = Instruction::new(result, Op::Offset(scale), &[address, index]);
                address = self.append(Instruction { flags, ..offset });
            }
        }
        // The result must be a new value even if it is equal to an operand that is not yet defined.
        Some(match self.function[address].op {
            Op::Unreachable => self.append(Instruction::new(
                self.function.ty(address),
                Op::Cast(Cast::Bits),
                &[address],
            )),
            _ => address,
        })
    }

    /// Reads an `extractvalue` or `insertvalue` as one instruction for each level of nesting.
    fn member(&mut self, reader: &mut Reader<'_>, inserts: bool) -> Option<Value> {
        let mut inner = self.operand(reader)?;
        let (inserted, mut path) =
            (if inserts { Some(self.operand(reader)?) } else { None }, Vec::new());
        while let Some(index) = reader.accept(",").then(|| reader.token().parse().ok()).flatten() {
            path.push((inner, index));
            inner = self.function.member(inner, index);
        }
        let insert = |member, &(whole, index): &(Value, u32)| {
            self.function.emit(self.function.ty(whole), Op::InsertValue(index), &[whole, member])
        };
        Some(inserted.map_or(inner, |member| path.iter().rev().fold(member, insert)))
    }

    fn phi(&mut self, reader: &mut Reader<'_>) -> Option<Instruction> {
        let (mut phi, mut seen) =
            (Instruction::new(self.ty(reader)?, Op::Phi, &[]), HashSet::new());
        while reader.accept("[") {
            let value = self.value(reader, &phi.ty)?;
            let from = reader.expect(",").and_then(|()| self.block(reader))?;
            _ = (reader.expect("]")?, reader.accept(","));
            if seen.insert(from) {
                phi.operands.push(value);
                phi.blocks.push(from);
            }
        }
        Some(phi)
    }

    fn terminator(&mut self, reader: &mut Reader<'_>, opcode: &str) -> Option<Instruction> {
        let mut last = match opcode {
            "ret" => return Some(Instruction::new(Type::Void, Op::Return, &[])),
            "unreachable" => return Some(Instruction::new(Type::Void, Op::Unreachable, &[])),
            "br" => Instruction::new(Type::Void, Op::Branch, &[]),
            _ => Instruction::new(Type::Void, Op::Switch, &[]),
        };
        loop {
            match reader.peek() {
                "," | "[" => _ = reader.token(),
                "label" => last.blocks.push(self.block(reader)?),
                token if token.starts_with('i') => last.operands.push(self.operand(reader)?),
                _ => break,
            }
        }
        let node = reader.0.split_once("!prof ").map(|(_, rest)| Reader(rest).token());
        if let Some(weights) = node.and_then(|node| self.module.weights.get(node)) {
            let rare = weights.iter().max().map_or(0, |most| most / 100);
            self.rare.extend(
                last.blocks
                    .iter()
                    .zip(weights)
                    .filter(|(_, weight)| **weight < rare)
                    .map(|it| it.0),
            );
        }
        let expected = last.operands.len() + usize::from(last.op == Op::Branch);
        (last.blocks.len() == expected && expected > 0).then_some(last)
    }

    fn access(&mut self, reader: &mut Reader<'_>, opcode: &str) -> Option<Instruction> {
        let access = |reader: &Reader<'_>| {
            let (ordering, rest) = reader.0.split_once(", align ")?;
            let alignment =
                Reader(rest).token().parse().ok().filter(|it: &u32| it.is_power_of_two())?;
            let ordering = Some(ordering.trim()).filter(|it| !it.is_empty()).map(Rc::from);
            Some(Access { alignment: alignment.into(), ordering })
        };
        Some(match opcode {
            "fence" => Instruction::new(
                Type::Void,
                Op::Fence(reader.0.split(',').next()?.trim().into()),
                &[],
            ),
            "alloca" => {
                let ty = self.ty(reader)?;
                let stated = if reader.0.is_empty() {
                    Access::plain(ty.alignment())
                } else {
                    access(reader)?
                };
                // Anything before the alignment is a count, which OpenCL C does not allow.
                let (size, Access { alignment, ordering: None }) = (ty.size(), stated) else {
                    return None;
                };
                Instruction::new(self.function.pointer.clone(), Op::Alloca { size, alignment }, &[])
            }
            "load" => {
                let (ty, address) = (self.ty(reader)?, self.operand(reader)?);
                Instruction::new(ty, Op::Load(access(reader)?), &[address])
            }
            "store" => {
                let [value, address] = self.operands(reader)?;
                Instruction::new(Type::Void, Op::Store(access(reader)?), &[address, value])
            }
            "atomicrmw" => {
                let (name, [address, value]) = (reader.token(), self.operands(reader)?);
                let op = Op::Update(name.into(), access(reader)?);
                Instruction::new(self.function.ty(value), op, &[address, value])
            }
            _ => {
                let operands: [_; 3] = self.operands(reader)?;
                let ty = Type::structure(None, vec![self.function.ty(operands[1]), BOOL], false);
                Instruction::new(ty, Op::Exchange(access(reader)?), &operands)
            }
        })
    }

    fn call(&mut self, reader: &mut Reader<'_>) -> Option<Instruction> {
        let mut prefix = String::new();
        while self.ty(&mut { *reader }).is_none() {
            prefix.extend([reader.word()?, " "]);
        }
        let ty = self.ty(reader)?;
        let (name, arguments, _) = ir::parenthesised(reader.0.trim_start())?;
        let intrinsic = name.strip_prefix("@llvm.");
        if intrinsic.is_some_and(|name| HINTS.iter().any(|hint| name.starts_with(hint))) {
            let nothing = self.function.int(&BOOL, 0);
            return Some(Instruction::new(BOOL, Op::Freeze, &[nothing]));
        }
        let (mut operands, mut attributes) = (Vec::new(), Vec::new());
        for argument in ir::split(arguments, ',') {
            let (reader, mut words) = (&mut Reader(argument), String::new());
            let ty = self.ty(reader)?;
            while is_attribute(*reader) {
                let word = reader.word()?;
                words.extend([word, " ", if word == "align" { reader.token() } else { "" }, " "]);
            }
            operands.push(self.value(reader, &ty)?);
            attributes.push(words);
        }
        let declared = self.module.attributes.get(name).copied().unwrap_or_default();
        self.rare.extend(declared.contains(" cold ").then_some(self.function.cursor));
        let effect = match name {
            _ if writes_nothing(declared) => Effect::None,
            _ if intrinsic.is_some() || name.starts_with("@__tgrt_") => Effect::Writes,
            _ => self.module.other_effect,
        };
        let callee = Callee { name: name.into(), prefix, attributes, effect };
        let is_named = !name.is_empty() && !name.starts_with('%');
        is_named.then(|| Instruction::new(ty, Op::Call(callee.into()), &operands))
    }
}

fn flags(reader: &mut Reader<'_>) -> Flags {
    let mut flags = Flags::NONE;
    while let Some(flag) = Flags::parse(reader.peek()) {
        flags = flags | flag;
        reader.token();
    }
    flags
}

/// Whether a function with these attributes leaves memory as it is.
fn writes_nothing(attributes: &str) -> bool {
    match attributes.split_once(" memory(") {
        Some((_, rest)) => rest.split(')').next().is_some_and(|it| !it.contains("write")),
        None => attributes.contains(" readnone ") || attributes.contains(" readonly "),
    }
}
