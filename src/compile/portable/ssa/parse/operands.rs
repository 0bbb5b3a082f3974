//! Reads operands: values by number, and constants.

use super::FunctionParser;
use crate::compile::portable::ssa::{
    Binary, Cast, Constant, Function, Instruction, Op, Type, Value,
};
use crate::compile::portable::types::Reader;

impl FunctionParser<'_> {
    /// Reads an optional comma, a type and a value.
    pub(super) fn operand(&mut self, reader: &mut Reader<'_>) -> Option<Value> {
        reader.accept(",");
        let ty = self.ty(reader)?;
        self.value(reader, &ty)
    }

    pub(super) fn operands<const N: usize>(
        &mut self,
        reader: &mut Reader<'_>,
    ) -> Option<[Value; N]> {
        (0..N).map(|_| self.operand(reader)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    pub(super) fn value(&mut self, reader: &mut Reader<'_>, ty: &Type) -> Option<Value> {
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
}

/// Whether a constant that starts with `token` is an expression.
fn is_expression(token: &str) -> bool {
    matches!(token, "getelementptr" | "icmp" | "select" | "extractelement")
        || Binary::parse(token).is_some()
        || Cast::parse(token).is_some()
}

/// Whether the rest of an argument starts with an attribute, and not yet with the value.
pub(super) fn is_attribute(mut reader: Reader<'_>) -> bool {
    let token = reader.peek();
    let is_keyword = token.starts_with(|c: char| c.is_ascii_lowercase());
    is_keyword
        && !is_expression(token)
        && token != "splat"
        && reader.word().is_some()
        && !reader.peek().is_empty()
}
