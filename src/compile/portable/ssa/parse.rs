//! Builds a [`Function`] from a kernel of clang's output.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::reader::{Reader, TypeTable};
use super::*;
use crate::compile::portable::ir::{self, Id, Kernel, Module, unexpected};
use crate::error::Result;

const PREDICATES: [&str; 22] = [
    "eq", "ne", "sgt", "sge", "slt", "sle", "ugt", "uge", "ult", "ule", "oeq", "ogt", "oge", "olt",
    "ole", "one", "ord", "ueq", "une", "uno", "true", "false",
];
/// Intrinsics that only inform the optimiser. What they say about one work-item is not true of a
/// function that runs many.
const HINTS: [&str; 4] = ["lifetime.", "experimental.noalias.", "assume", "dbg."];

/// What the kernels of one module share.
pub struct Parser<'a> {
    types: TypeTable<'a>,
    /// The attributes of each function and intrinsic.
    attributes: HashMap<&'a str, &'a str>,
    /// The `branch_weights` metadata nodes, by name.
    weights: HashMap<&'a str, Vec<u32>>,
    /// The effect of a call of any other function.
    other_effect: Effect,
}

impl<'a> Parser<'a> {
    pub fn new(module: &Module<'a>, pointer_size: u64) -> Self {
        let lines = || module.rest.iter();
        let groups = lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = "));
        let groups: HashMap<_, _> = groups.collect();
        let heads =
            lines().filter(|line| line.starts_with("define ") || line.starts_with("declare "));
        let attributes = heads.filter_map(|line| {
            let (name, _, rest) = ir::parenthesised(&line[line.find('@')?..])?;
            Some((name, *rest.split(' ').find_map(|word| groups.get(word))?))
        });
        let polls = |line: &&str| {
            ["xchg ", "load volatile", "load atomic"].iter().any(|it| line.contains(it))
        };
        let weights = lines()
            .filter_map(|line| line.split_once(" = !{!\"branch_weights\""))
            .map(|(name, list)| (name, list.split([' ', ',', '}']).flat_map(str::parse).collect()));
        Self {
            types: TypeTable::new(&module.rest, Type::Pointer(8 * pointer_size as u32)),
            attributes: attributes.collect(),
            weights: weights.collect(),
            other_effect: if lines().any(polls) { Effect::Waits } else { Effect::Writes },
        }
    }

    /// The type that `text` starts with.
    pub fn ty(&self, text: &str) -> Result<Type> {
        Reader(text).ty(&self.types).ok_or_else(|| unexpected(text))
    }

    /// The kernel's parameters are named `argument0`, `argument1` and so on.
    pub fn kernel(&self, kernel: &Kernel<'_>) -> Result<Function> {
        let mut function = Function::new(self.types.pointer.clone());
        let blocks =
            kernel.blocks.iter().map(|block| (block.label, function.new_block())).collect();
        let (values, forward, rare) = Default::default();
        let mut state =
            FunctionParser { module: self, function, blocks, values, forward, rare, depth: 0 };
        for (text, id) in kernel.parameters.iter().zip(0..) {
            let parameter = state.function.parameter(&self.ty(text)?, &format!("argument{id}"));
            state.values.insert(id, parameter);
        }
        for block in &kernel.blocks {
            state.function.cursor = state.blocks[&block.label];
            for line in &block.instructions {
                let value = state.instruction(&mut Reader(&line.text));
                let value = value.ok_or_else(|| unexpected(&line.text))?;
                state.values.extend(line.result.map(|id| (id, value)));
            }
        }
        state.finish().ok_or_else(|| unexpected(kernel.symbol))
    }
}

struct FunctionParser<'a> {
    module: &'a Parser<'a>,
    function: Function,
    blocks: HashMap<Id, Block>,
    values: HashMap<Id, Value>,
    /// A temporary value for each one that was used before its definition was read.
    forward: Vec<(Value, Id)>,
    /// The blocks that `__builtin_expect`, or a call of a `cold` function, makes unlikely.
    rare: Vec<Block>,
    /// How many constants the one that is being read is nested in.
    depth: u32,
}

impl FunctionParser<'_> {
    fn finish(mut self) -> Option<Function> {
        let function = &mut self.function;
        function.cursor = Function::ENTRY;
        function.jump(Block(1));
        let resolve = |&(early, id): &(Value, Id)| {
            let defined = self.values.get(&id).filter(|&&it| function[it].ty == function[early].ty);
            defined
                .filter(|it| function[**it].op != Op::Unreachable)
                .map(|&defined| (early, defined))
        };
        function.substitute(&self.forward.iter().map(resolve).collect::<Option<_>>()?);
        let cfg = function.is_well_formed().then(|| Cfg::new(function))?;
        function.cold.extend(self.rare.into_iter().filter(
            |it| matches!(cfg.predecessors[it.0][..], [only] if cfg.successors[only.0].len() > 1),
        ));
        Some(self.function)
    }

    fn ty(&self, reader: &mut Reader<'_>) -> Option<Type> {
        reader.ty(&self.module.types)
    }

    fn block(&self, reader: &mut Reader<'_>) -> Option<Block> {
        reader.accept("label");
        self.blocks.get(&reader.token().strip_prefix('%')?.parse().ok()?).copied()
    }

    /// Reads an optional comma, a type and a value.
    fn operand(&mut self, reader: &mut Reader<'_>) -> Option<Value> {
        reader.accept(",");
        let ty = self.ty(reader)?;
        self.value(reader, &ty)
    }

    fn operands<const N: usize>(&mut self, reader: &mut Reader<'_>) -> Option<[Value; N]> {
        (0..N).map(|_| self.operand(reader)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    fn value(&mut self, reader: &mut Reader<'_>, ty: &Type) -> Option<Value> {
        if let Some(id) = reader.peek().strip_prefix('%') {
            let id = id.parse().ok()?;
            reader.token();
            let value = self.values.get(&id).copied().unwrap_or_else(|| {
                let early =
                    self.function.define(Instruction::new(ty.clone(), Op::Unreachable, &[]));
                self.forward.push((early, id));
                early
            });
            return (self.function[value].ty == *ty).then_some(value);
        }
        // A constant expression becomes instructions in the entry block.
        let cursor = std::mem::replace(&mut self.function.cursor, Function::ENTRY);
        self.depth += 1;
        let value = if self.depth < 64 { self.constant(reader, ty) } else { None };
        (self.function.cursor, self.depth) = (cursor, self.depth - 1);
        value.filter(|&value| self.function[value].ty == *ty)
    }

    fn constant(&mut self, reader: &mut Reader<'_>, ty: &Type) -> Option<Value> {
        let token = reader.peek();
        let scalar = match (token, ty.scalar()) {
            ("<" | "{" | "[", _) if ty.is_aggregate() => {
                return Some(
                    self.function.constant(ty, Constant::Text(reader.bracketed()?.into())),
                );
            }
            ("<" | "splat", _) => {
                let (_, is_splat) = (reader.token(), reader.accept("("));
                let elements =
                    reader.list(if is_splat { ")" } else { ">" }, |it| self.operand(it))?;
                let elements = elements.repeat(if is_splat { ty.length() as usize } else { 1 });
                return (!elements.is_empty()).then(|| self.function.build(&elements));
            }
            _ if is_expression(token) => return self.instruction(reader),
            ("true", _) => Constant::Int(-1),
            ("false" | "zeroinitializer", Type::Int(_)) => Constant::Int(0),
            ("null" | "zeroinitializer", _) => Constant::Zero,
            ("poison", _) => Constant::Poison,
            _ if token.starts_with('@') => Constant::Symbol(token.into()),
            _ => match (token.parse(), ty) {
                (Ok(number), Type::Int(..=128)) => Constant::Int(number),
                _ => Constant::Text({ *reader }.word()?.into()),
            },
        };
        reader.word()?;
        let repeated = || Constant::Vector(vec![scalar.clone(); ty.length() as usize].into());
        Some(self.function.constant(ty, if ty.is_vector() { repeated() } else { scalar.clone() }))
    }

    /// Reads an instruction, or a constant expression, which has its operands in parentheses.
    fn instruction(&mut self, reader: &mut Reader<'_>) -> Option<Value> {
        _ = reader.accept("tail") || reader.accept("notail");
        let opcode = reader.token();
        reader.accept("atomic");
        let flags = reader.flags();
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
                let size = self.ty(reader)?.size();
                let Access { alignment, ordering: None } = access(reader)? else { return None };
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

/// Whether a function with these attributes leaves memory as it is.
fn writes_nothing(attributes: &str) -> bool {
    match attributes.split_once(" memory(") {
        Some((_, rest)) => rest.split(')').next().is_some_and(|it| !it.contains("write")),
        None => attributes.contains(" readnone ") || attributes.contains(" readonly "),
    }
}

/// Whether a constant that starts with `token` is an expression.
fn is_expression(token: &str) -> bool {
    matches!(token, "getelementptr" | "icmp" | "select" | "extractelement")
        || Binary::parse(token).is_some()
        || Cast::parse(token).is_some()
}

/// Whether the rest of an argument starts with an attribute, and not yet with the value.
fn is_attribute(mut reader: Reader<'_>) -> bool {
    let token = reader.peek();
    let is_keyword = token.starts_with(|c: char| c.is_ascii_lowercase());
    is_keyword
        && !is_expression(token)
        && token != "splat"
        && reader.word().is_some()
        && !reader.peek().is_empty()
}

impl Function {
    /// Whether the passes' assumptions hold: the order of each block's instructions, one phi
    /// operand for each predecessor, and definitions that dominate their uses.
    fn is_well_formed(&self) -> bool {
        let is_ordered = |block: &Vec<Value>| {
            let place = |&it: &Value| {
                usize::from(self[it].op != Op::Phi) + usize::from(self[it].is_terminator())
            };
            block.iter().map(place).is_sorted()
                && block.iter().filter(|it| place(it) == 2).count() == 1
        };
        if !self.blocks.iter().all(is_ordered) {
            return false;
        }
        let (cfg, homes) = (Cfg::new(self), self.homes());
        let (dominators, mut is_defined) = (cfg.dominators(), vec![false; self.value_count()]);
        cfg.order.iter().all(|&block| {
            let is_available = |(value, place): (Value, Block)| {
                cfg.rank[place.0] == usize::MAX
                    || homes[value.0].is_none_or(|home| dominators.dominates(home, place))
            };
            let is_complete = |&phi: &Value| {
                let sources: HashSet<_> = self[phi].blocks.iter().collect();
                cfg.predecessors[block.0].iter().all(|from| sources.contains(from))
            };
            let follows_operands = |&value: &Value| {
                let is_earlier = |it: &Value| homes[it.0].is_none() || is_defined[it.0];
                is_defined[value.0] =
                    self[value].op == Op::Phi || self[value].operands.iter().all(is_earlier);
                is_defined[value.0]
            };
            self.uses(block).all(is_available)
                && self.phis(block).iter().all(is_complete)
                && self[block].iter().all(follows_operands)
        })
    }
}
