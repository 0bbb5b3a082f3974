//! The syntax of literals and operands, before any name is looked up.

use super::tokens::{Token, Tokens, integer};
use crate::error::Parsed;
use crate::rounding::{Round, narrow};
use crate::types::Type;

#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Integer(u64),
    /// Kept as bits, since widening would turn a signalling NaN into a quiet NaN.
    Single(u32),
    Double(f64),
}

#[derive(Clone, Debug)]
pub enum Operand<'a> {
    Literal(Literal),
    Name(&'a str),
    /// `%tid.x`
    Component(&'a str, &'a str),
    /// `array+8`
    Offset(&'a str, i64),
    /// `array[2]`
    Element(&'a str, usize),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(&'a str, &'a str),
    /// `[base+8]`
    Memory(Option<&'a str>, i64),
    /// `{a, b}`
    Vector(Vec<Self>),
    /// `(a, b)`
    List(Vec<Self>),
}

impl Literal {
    pub fn parse(tokens: &mut Tokens) -> Parsed<Self> {
        let negative = tokens.eat('-');
        let Token::Number(text) = tokens.take() else { return tokens.unexpected() };
        let literal = match text.as_bytes() {
            [b'0', b'f' | b'F', ..] => u32::from_str_radix(&text[2..], 16).ok().map(Self::Single),
            [b'0', b'd' | b'D', ..] => {
                u64::from_str_radix(&text[2..], 16).ok().map(f64::from_bits).map(Self::Double)
            }
            _ if text.bytes().all(|b| b.is_ascii_digit()) => integer(text).map(Self::Integer),
            _ => integer(text).map(Self::Integer).or(text.parse().ok().map(Self::Double)),
        };
        Ok(match literal {
            None => return tokens.unexpected(),
            Some(literal) if !negative => literal,
            Some(Self::Integer(value)) => Self::Integer(value.wrapping_neg()),
            Some(Self::Single(bits)) => Self::Single(bits ^ 1 << 31),
            Some(Self::Double(value)) => Self::Double(-value),
        })
    }

    /// Its encoding where a value of type `ty` is wanted.
    pub fn bits(self, ty: Type) -> u64 {
        match self {
            Self::Integer(value) if ty == Type::PRED => (value != 0).into(),
            Self::Integer(value) => value,
            Self::Single(bits) if ty.is_float() && ty != Type::F32 => {
                narrow(ty, Round::Nearest, f32::from_bits(bits).into())
            }
            Self::Single(bits) => bits.into(),
            Self::Double(value) if ty.is_float() => narrow(ty, Round::Nearest, value),
            Self::Double(value) => value.to_bits(),
        }
    }
}

fn signed(tokens: &mut Tokens) -> Parsed<i64> {
    match Literal::parse(tokens)? {
        Literal::Integer(value) => Ok(value as i64),
        _ => tokens.unexpected(),
    }
}

/// The `+8`, `+-8` or `-8` that may follow a name.
pub fn offset(tokens: &mut Tokens) -> Parsed<i64> {
    if tokens.eat('+') || tokens.peek() == Token::Mark('-') { signed(tokens) } else { Ok(0) }
}

impl<'a> Operand<'a> {
    pub fn parse(tokens: &mut Tokens<'a>) -> Parsed<Self> {
        if tokens.eat('{') {
            Ok(Self::Vector(tokens.list('}', Self::scalar)?))
        } else if tokens.eat('(') {
            Ok(Self::List(tokens.list(')', Self::scalar)?))
        } else if tokens.eat('[') {
            let memory = match tokens.peek() {
                Token::Name(_) => Self::Memory(Some(tokens.name()?), offset(tokens)?),
                _ => Self::Memory(None, signed(tokens)?.wrapping_add(offset(tokens)?)),
            };
            tokens.expect(']')?;
            Ok(memory)
        } else {
            Self::scalar(tokens)
        }
    }

    fn scalar(tokens: &mut Tokens<'a>) -> Parsed<Self> {
        if tokens.eat('!') {
            return Ok(Self::Not(tokens.name()?));
        }
        let Token::Name(name) = tokens.peek() else {
            return Ok(Self::Literal(Literal::parse(tokens)?));
        };
        tokens.take();
        if let Some(component) = tokens.dotted() {
            Ok(Self::Component(name, component))
        } else if tokens.eat('|') {
            Ok(Self::Pair(name, tokens.name()?))
        } else if tokens.eat('[') {
            let index = tokens.count()?;
            tokens.expect(']')?;
            Ok(Self::Element(name, index))
        } else {
            Ok(match offset(tokens)? {
                0 => Self::Name(name),
                bytes => Self::Offset(name, bytes),
            })
        }
    }
}
