//! Declarations of registers, parameters and variables, with their initialisers.

use super::Parser;
use super::operand::{Literal, offset};
use super::tokens::{Token, Tokens};
use crate::decode::Symbol;
use crate::error::Parsed;
use crate::program::{FUNCTION_ADDRESS_BASE, Relocation, Space, Variable};
use crate::types::Type;

/// No variable may be larger, so that offsets fit 32 bits.
const MAX_SIZE: usize = i32::MAX as usize;

/// What the names in one declaration have in common.
#[derive(Clone, Copy)]
pub struct Element {
    pub ty: Type,
    pub lanes: usize,
    pub alignment: usize,
}

impl Element {
    pub fn parse(tokens: &mut Tokens) -> Parsed<Self> {
        let (mut ty, mut lanes, mut alignment, mut pointer) = (None, 1, 1, false);
        while let Some(word) = tokens.dotted() {
            match word {
                // After `.ptr` the alignment is that of what is pointed at.
                "align" if pointer => drop(tokens.count()?),
                "align" => alignment = tokens.count()?,
                "ptr" => pointer = true,
                "global" | "shared" | "const" | "local" if pointer => {}
                "attribute" => tokens.skip_past(')')?,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                _ => ty = Some(Type::named(word).ok_or(format!("Unsupported type '.{word}'"))?),
            }
        }
        let Some(ty) = ty else { return tokens.unexpected() };
        if !alignment.is_power_of_two() {
            return Err("Alignment must be a power of two".into());
        }
        Ok(Self { ty, lanes, alignment: alignment.max(ty.size() * lanes) })
    }

    /// Reads the dimensions after a name, and gives the size in bytes: zero if it is left open.
    pub fn size(self, tokens: &mut Tokens) -> Parsed<usize> {
        let mut size = self.ty.size() * self.lanes;
        while tokens.eat('[') {
            size *= if tokens.peek() == Token::Mark(']') { 0 } else { tokens.count()? };
            tokens.expect(']')?;
            if size > MAX_SIZE {
                return Err("Variable is too large".into());
            }
        }
        Ok(size)
    }
}

impl<'a> Parser<'a> {
    /// Reads a declaration in the global, constant or shared space, after the name of the space.
    pub(super) fn variables(&mut self, space: &str, external: bool) -> Parsed<()> {
        let space = match space {
            "global" => Space::Global,
            "const" => Space::Const,
            _ => Space::Shared,
        };
        let element = Element::parse(&mut self.tokens)?;
        loop {
            let name = self.tokens.name()?;
            if external && space != Space::Shared {
                return Err(format!("Unresolved extern variable '{name}'"));
            }
            self.variable(name, space, element)?;
            if !self.tokens.eat(',') {
                return self.tokens.expect(';');
            }
        }
    }

    fn variable(&mut self, name: &'a str, space: Space, element: Element) -> Parsed<()> {
        let Element { ty, alignment, .. } = element;
        let size = element.size(&mut self.tokens)?;
        let offset = self.module.globals_size.next_multiple_of(alignment);
        let index = self.module.variables.len();
        // Declared first, as an initialiser may take its own variable's address.
        self.builder.declare(name, Symbol::Variable { index, space, stride: ty.size() })?;
        let variable =
            Variable { name: name.into(), space, offset, size, alignment, initial: vec![] };
        self.module.variables.push(variable);
        if space == Space::Shared {
            return Ok(());
        }
        let initial = if self.tokens.eat('=') { self.initialiser(ty, offset)? } else { vec![] };
        if size != 0 && initial.len() > size {
            return Err(format!("Too many initial values for '{name}'"));
        }
        let variable = &mut self.module.variables[index];
        variable.size = size.max(initial.len());
        variable.initial = initial;
        self.module.globals_size = offset + variable.size;
        Ok(())
    }

    fn initialiser(&mut self, ty: Type, start: usize) -> Parsed<Vec<u8>> {
        let (mut bytes, mut depth) = (Vec::new(), 0);
        loop {
            while self.tokens.eat('{') {
                depth += 1;
            }
            let value = self.initial_value(ty, start + bytes.len())?;
            bytes.extend(&value.to_le_bytes()[..ty.size()]);
            while depth > 0 && self.tokens.eat('}') {
                depth -= 1;
            }
            if depth == 0 {
                return Ok(bytes);
            }
            self.tokens.expect(',')?;
        }
    }

    fn initial_value(&mut self, ty: Type, at: usize) -> Parsed<u64> {
        if let Token::Name(_) = self.tokens.peek() {
            return self.initial_address(at, ty.size(), 0);
        }
        let value = Literal::parse(&mut self.tokens)?.bits(ty);
        if !self.tokens.eat('(') {
            return Ok(value);
        }
        // `0xff00(name)` picks one byte of an address, for a pointer in a packed structure.
        let byte = self.initial_address(at, 1, value.trailing_zeros() % 64)?;
        self.tokens.expect(')')?;
        Ok(byte)
    }

    fn initial_address(&mut self, at: usize, size: usize, shift: u32) -> Parsed<u64> {
        let mut name = self.tokens.name()?;
        let generic = name == "generic" && self.tokens.eat('(');
        if generic {
            name = self.tokens.name()?;
            self.tokens.expect(')')?;
        }
        let addend = offset(&mut self.tokens)?;
        match self.builder.lookup(name)? {
            Symbol::Function(index) => Ok((FUNCTION_ADDRESS_BASE + index as u64) >> shift),
            Symbol::Variable { index, space: space @ (Space::Global | Space::Const), .. } => {
                let target =
                    (self.module.variables[index].offset as u64).wrapping_add_signed(addend);
                if generic || space == Space::Global {
                    self.module.relocations.push(Relocation { at, size, target, shift });
                }
                Ok(target >> shift)
            }
            _ => Err(format!("The address of '{name}' cannot be an initial value")),
        }
    }
}
