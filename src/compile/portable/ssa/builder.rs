//! Appends instructions to a function, at its cursor.

use std::cmp::Ordering;

use super::fold::wrapped;
use super::*;

impl Function {
    pub(super) fn define(&mut self, instruction: Instruction) -> Value {
        self.values.push(instruction);
        Value(self.values.len() - 1)
    }

    /// Appends `instruction`, unless it can be folded. Returns its value.
    pub fn push(&mut self, instruction: Instruction) -> Value {
        if instruction.is_leaf() {
            return self.leaf(&instruction.ty, instruction.op);
        }
        self.fold(&instruction).unwrap_or_else(|| {
            let value = self.define(instruction);
            self.blocks[self.cursor.0].push(value);
            value
        })
    }

    pub fn emit(&mut self, ty: Type, op: Op, operands: &[Value]) -> Value {
        self.push(Instruction::new(ty, op, operands))
    }

    fn leaf(&mut self, ty: &Type, op: Op) -> Value {
        let values = &mut self.values;
        *self.leaves.entry((ty.clone(), op)).or_insert_with_key(|(ty, op)| {
            values.push(Instruction::new(ty.clone(), op.clone(), &[]));
            Value(values.len() - 1)
        })
    }

    pub fn parameter(&mut self, ty: &Type, name: &str) -> Value {
        self.leaf(ty, Op::Parameter(name.into()))
    }

    pub fn constant(&mut self, ty: &Type, constant: Constant) -> Value {
        self.leaf(ty, Op::Constant(constant))
    }

    pub fn poison(&mut self, ty: &Type) -> Value {
        self.constant(ty, Constant::Poison)
    }

    /// An integer, or a vector with that integer in every element.
    pub fn int(&mut self, ty: &Type, number: impl Into<i128>) -> Value {
        let number = number.into();
        self.ints(ty, |_| number)
    }

    /// A vector of integers whose elements are given by their index.
    pub fn ints(&mut self, ty: &Type, element: impl Fn(u32) -> i128) -> Value {
        let element = |index| Constant::Int(wrapped(element(index), ty.scalar().bits()));
        match ty.is_vector() {
            true => self.constant(ty, Constant::Vector((0..ty.length()).map(element).collect())),
            false => self.constant(ty, element(0)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(self.ty(a), Op::Binary(op), &[a, b])
    }

    /// As [`binary`](Self::binary), with a constant as the second operand.
    pub fn binary_with(&mut self, op: Binary, a: Value, b: impl Into<i128>) -> Value {
        let b = self.int(&self.ty(a), b);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, predicate: &'static str, a: Value, b: Value) -> Value {
        self.emit(self[a].ty.with_scalar(BOOL), Op::Compare(predicate), &[a, b])
    }

    pub fn compare_with(&mut self, predicate: &'static str, a: Value, b: impl Into<i128>) -> Value {
        let b = self.int(&self.ty(a), b);
        self.compare(predicate, a, b)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(self.ty(a), Op::Select, &[condition, a, b])
    }

    pub fn freeze(&mut self, value: Value) -> Value {
        self.emit(self.ty(value), Op::Freeze, &[value])
    }

    pub fn cast(&mut self, cast: Cast, value: Value, ty: Type) -> Value {
        self.emit(ty, Op::Cast(cast), &[value])
    }

    /// Truncates or extends an integer, or each element of a vector, to `bits`.
    pub fn resize(&mut self, value: Value, bits: u32, is_signed: bool) -> Value {
        let cast = match bits.cmp(&self[value].ty.scalar().bits()) {
            Ordering::Equal => return value,
            Ordering::Less => Cast::Trunc,
            Ordering::Greater if is_signed => Cast::SExt,
            Ordering::Greater => Cast::ZExt,
        };
        self.cast(cast, value, self[value].ty.with_scalar(Type::Int(bits)))
    }

    /// `base + index * scale`. The result is a vector if either operand is.
    pub fn offset(&mut self, base: Value, index: Value, scale: u64) -> Value {
        let lanes = if self[base].ty.is_vector() { base } else { index };
        let ty = self[lanes].ty.with_scalar(self.pointer.clone());
        self.emit(ty, Op::Offset(scale), &[base, index])
    }

    pub fn offset_by(&mut self, base: Value, bytes: impl Into<i128>) -> Value {
        let bytes = self.int(&Type::Int(self.pointer.bits()), bytes);
        self.offset(base, bytes, 1)
    }

    pub fn build(&mut self, elements: &[Value]) -> Value {
        self.emit(Type::vector(elements.len() as u32, self.ty(elements[0])), Op::Build, elements)
    }

    pub fn extract(&mut self, vector: Value, index: Value) -> Value {
        self.emit(self[vector].ty.scalar().clone(), Op::ExtractElement, &[vector, index])
    }

    pub fn element(&mut self, vector: Value, index: u32) -> Value {
        let index = self.int(&I32, index);
        self.extract(vector, index)
    }

    /// A vector of `length` elements, each taken from the index that `source` gives. The indices of
    /// `b`'s elements follow those of `a`'s.
    pub fn shuffle(
        &mut self,
        (a, b): (Value, Option<Value>),
        length: u32,
        source: impl Fn(u32) -> Option<u32>,
    ) -> Value {
        let (ty, b) = (self.ty(a), b.unwrap_or_else(|| self.poison(&self.ty(a))));
        if length == ty.length() && (0..length).all(|index| source(index) == Some(index)) {
            return a;
        }
        let op = Op::Shuffle((0..length).map(source).collect());
        self.emit(Type::vector(length, ty.scalar().clone()), op, &[a, b])
    }

    pub fn member(&mut self, aggregate: Value, index: u32) -> Value {
        let ty = self[aggregate].ty.member(index.into()).map_or(Type::Void, |(_, ty)| ty);
        self.emit(ty, Op::ExtractValue(index), &[aggregate])
    }

    /// An aggregate of type `ty` whose members are made from their index.
    pub fn aggregate(
        &mut self,
        ty: &Type,
        mut member: impl FnMut(&mut Self, u32) -> Value,
    ) -> Value {
        (0..ty.members().len() as u32).fold(self.poison(ty), |whole, index| {
            let member = member(self, index);
            self.emit(ty.clone(), Op::InsertValue(index), &[whole, member])
        })
    }

    /// Allocates stack memory at the start of the function.
    pub fn alloca(&mut self, size: u64, alignment: u64) -> Value {
        let op = Op::Alloca { size, alignment };
        let value = self.define(Instruction::new(self.pointer.clone(), op, &[]));
        self.blocks[Self::ENTRY.0].insert(0, value);
        value
    }

    pub fn load(&mut self, ty: Type, address: Value, alignment: u64) -> Value {
        self.emit(ty, Op::Load(Access::plain(alignment)), &[address])
    }

    pub fn store(&mut self, address: Value, value: Value, alignment: u64) -> Value {
        self.emit(Type::Void, Op::Store(Access::plain(alignment)), &[address, value])
    }

    /// Calls `llvm.NAME`, with the suffixes of the types that it is overloaded on.
    pub fn intrinsic(&mut self, ty: Type, name: &str, overloads: &[Type], args: &[Value]) -> Value {
        let suffixes: String = overloads.iter().map(|ty| format!(".{}", ty.suffix())).collect();
        let effect = if ty == Type::Void { Effect::Writes } else { Effect::None };
        let (name, (prefix, attributes)) = (format!("@llvm.{name}{suffixes}"), Default::default());
        self.emit(ty, Op::Call(Callee { name, prefix, attributes, effect }.into()), args)
    }

    /// The same floats, with their origin hidden from LLVM's optimiser. This generates no code.
    pub fn fence(&mut self, floats: Value) -> Value {
        self.intrinsic(self.ty(floats), "arithmetic.fence", &[self.ty(floats)], &[floats])
    }

    /// Copies `size` bytes between two addresses that both have this alignment.
    pub fn copy(&mut self, to: Value, from: Value, size: u32, alignment: u32) {
        let operands = [to, from, self.int(&I64, size), self.int(&BOOL, 0)];
        let (name, attributes) =
            ("@llvm.memcpy.p0.p0.i64".into(), vec![format!("align {alignment} "); 2]);
        let callee = Callee { name, prefix: String::new(), attributes, effect: Effect::Writes };
        self.emit(Type::Void, Op::Call(callee.into()), &operands);
    }

    pub fn new_block(&mut self) -> Block {
        self.blocks.push(Vec::new());
        Block(self.blocks.len() - 1)
    }

    /// Adds a phi after the other phis of the cursor's block.
    pub fn phi(&mut self, ty: Type, edges: &[(Value, Block)]) -> Value {
        let (operands, blocks) = edges.iter().copied().unzip();
        let phi =
            self.define(Instruction { operands, blocks, ..Instruction::new(ty, Op::Phi, &[]) });
        let (block, position) = (self.cursor, self.phis(self.cursor).len());
        self.blocks[block.0].insert(position, phi);
        phi
    }

    /// Gives `phi` its operand for the edge from the cursor's block.
    pub fn add_incoming(&mut self, phi: Value, value: Value) {
        let from = self.cursor;
        self[phi].operands.push(value);
        self[phi].blocks.push(from);
    }

    pub fn terminate(&mut self, op: Op, operands: &[Value], blocks: &[Block]) -> Value {
        self.push(Instruction {
            blocks: blocks.into(),
            ..Instruction::new(Type::Void, op, operands)
        })
    }

    pub fn jump(&mut self, target: Block) -> Value {
        self.terminate(Op::Branch, &[], &[target])
    }

    pub fn branch(&mut self, condition: Value, targets: [Block; 2], flags: Flags) {
        let branch = self.terminate(Op::Branch, &[condition], &targets);
        self[branch].flags = flags;
    }

    /// Starts a loop whose variables have the `initial` values. Returns its header and their phis.
    pub fn start_loop(&mut self, initial: &[Value]) -> (Block, Vec<Value>) {
        let (before, header) = (self.cursor, self.new_block());
        self.jump(header);
        self.cursor = header;
        (
            header,
            initial.iter().map(|&value| self.phi(self.ty(value), &[(value, before)])).collect(),
        )
    }

    /// Ends a loop, which runs again with the `next` values if `repeats` is true.
    pub fn end_loop(&mut self, header: Block, next: &[Value], repeats: Value, flags: Flags) {
        for (phi, &value) in self.phis(header).to_vec().into_iter().zip(next) {
            self.add_incoming(phi, value);
        }
        let after = self.new_block();
        self.branch(repeats, [header, after], flags);
        self.cursor = after;
    }
}
