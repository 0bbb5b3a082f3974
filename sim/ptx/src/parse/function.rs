//! The headers and bodies of kernels and device functions.

use super::Parser;
use super::operand::Operand;
use super::tokens::{Token, Tokens};
use super::variable::Element;
use crate::decode::{self, Statement, Symbol};
use crate::error::Parsed;
use crate::program::{Function, Instruction, Place};
use crate::{Kernel, Param};

/// The most bytes of parameters that any GPU accepts.
const MAX_PARAMS_SIZE: usize = 32_764;

impl<'a> Parser<'a> {
    /// Reads a declaration or a definition, after `.entry` or `.func`.
    pub(super) fn function(&mut self, is_kernel: bool) -> Parsed<()> {
        self.builder.begin(is_kernel);
        let results = self.parameters(Self::device_parameter)?;
        let name = self.tokens.name()?;
        let index = self.builder.declare_function(name, self.module.functions.len())?;
        if index == self.module.functions.len() {
            self.module.functions.push(Function { name: name.into(), ..Function::default() });
        }
        let mut kernel = Kernel { name: name.into(), function: index, ..Kernel::default() };
        let mut params = Vec::new();
        if is_kernel {
            self.parameters(|parser| parser.kernel_parameter(&mut kernel))?;
        } else {
            params = self.parameters(Self::device_parameter)?;
        }
        self.attributes(&mut kernel)?;

        let has_body = !self.tokens.eat(';');
        if has_body {
            self.body()?;
        }
        let provided = match (name, params.len()) {
            _ if has_body => None,
            ("__assertfail", 5) => Some(Instruction::AssertFail),
            ("vprintf", 2) => Some(Instruction::Print),
            _ => return self.builder.finish().map(drop),
        };
        if let Some(instruction) = provided {
            self.builder.emit(instruction);
        } else if !self.module.functions[index].code.is_empty() {
            return Err(format!("Duplicate definition of function '{name}'"));
        }
        let function = Function { name: name.into(), params, results, ..self.builder.finish()? };
        self.module.functions[index] = function;
        self.module.kernels.extend(is_kernel.then_some(kernel));
        Ok(())
    }

    fn parameters<T>(&mut self, mut each: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = Vec::new();
        if self.tokens.eat('(') {
            while !self.tokens.eat(')') {
                if !all.is_empty() {
                    self.tokens.expect(',')?;
                }
                all.push(each(self)?);
            }
        }
        Ok(all)
    }

    fn kernel_parameter(&mut self, kernel: &mut Kernel) -> Parsed<()> {
        if self.tokens.take() != Token::Dotted("param") {
            return self.tokens.unexpected();
        }
        let element = Element::parse(&mut self.tokens)?;
        let name = self.tokens.name()?;
        let size = element.size(&mut self.tokens)?;
        let offset = kernel.params_size().next_multiple_of(element.alignment);
        if offset + size > MAX_PARAMS_SIZE {
            return Err(format!("Entry function '{}' uses too much parameter space", kernel.name));
        }
        kernel.params.push(Param { offset, size, alignment: element.alignment });
        self.builder.declare(name, Symbol::Param { offset, stride: element.ty.size() })
    }

    fn device_parameter(&mut self) -> Parsed<Place> {
        let Token::Dotted(space @ ("reg" | "param")) = self.tokens.take() else {
            return self.tokens.unexpected();
        };
        let element = Element::parse(&mut self.tokens)?;
        let name = self.tokens.name()?;
        self.thread_variable(space, name, element)
    }

    /// Declares a register, or a variable in the thread's own memory.
    fn thread_variable(&mut self, space: &str, name: &'a str, element: Element) -> Parsed<Place> {
        if space != "reg" {
            let size = element.size(&mut self.tokens)?;
            self.builder.declare_local(name, size, element.alignment, element.ty.size())
        } else if element.lanes == 1 {
            self.builder.declare_register(name, element.ty).map(Place::Register)
        } else {
            Err(format!("Vector register '{name}' is not supported"))
        }
    }

    fn thread_variables(&mut self, space: &str) -> Parsed<()> {
        let element = Element::parse(&mut self.tokens)?;
        loop {
            let name = self.tokens.name()?;
            if space == "reg" && element.lanes == 1 && self.tokens.eat('<') {
                self.builder.declare_registers(name, self.tokens.count()?, element.ty);
                self.tokens.expect('>')?;
            } else {
                self.thread_variable(space, name, element)?;
            }
            if !self.tokens.eat(',') {
                return self.tokens.expect(';');
            }
        }
    }

    fn attributes(&mut self, kernel: &mut Kernel) -> Parsed<()> {
        while let Some(word) = self.tokens.dotted() {
            match word {
                "maxntid" => kernel.maxntid = Some(self.shape()?),
                "reqntid" => kernel.reqntid = Some(self.shape()?),
                "minnctapersm" | "maxnctapersm" | "maxnreg" => drop(self.tokens.count()?),
                "noreturn" => {}
                "pragma" => self.tokens.skip_past(';')?,
                _ => return Err(format!("Directive '.{word}' is not supported")),
            }
        }
        Ok(())
    }

    fn shape(&mut self) -> Parsed<[u32; 3]> {
        let mut shape = [self.tokens.count()? as u32, 1, 1];
        for extent in &mut shape[1..] {
            if self.tokens.eat(',') {
                *extent = self.tokens.count()? as u32;
            }
        }
        Ok(shape)
    }

    fn body(&mut self) -> Parsed<()> {
        self.tokens.expect('{')?;
        let mut depth = 0;
        loop {
            let external = self.tokens.eat_dotted("extern");
            match self.tokens.take() {
                Token::Mark('{') => {
                    depth += 1;
                    self.builder.open_scope();
                }
                Token::Mark('}') if depth == 0 => return Ok(()),
                Token::Mark('}') => {
                    depth -= 1;
                    self.builder.close_scope();
                }
                Token::Mark(';') => {}
                Token::Mark('@') => {
                    let when = !self.tokens.eat('!');
                    let (predicate, opcode) = (self.tokens.name()?, self.tokens.name()?);
                    self.instruction(Some((predicate, when)), opcode)?;
                }
                Token::Dotted("loc" | "file") => self.tokens.skip_line(),
                Token::Dotted("pragma") => self.tokens.skip_past(';')?,
                Token::Dotted(space @ ("reg" | "local" | "param")) => {
                    self.thread_variables(space)?
                }
                Token::Dotted(space @ ("global" | "const" | "shared")) => {
                    self.variables(space, external)?;
                }
                Token::Name(label) if self.tokens.eat(':') => self.after_label(label)?,
                Token::Name(opcode) => self.instruction(None, opcode)?,
                _ => return self.tokens.unexpected(),
            }
        }
    }

    fn after_label(&mut self, label: &'a str) -> Parsed<()> {
        if self.tokens.eat_dotted("branchtargets") {
            self.builder.declare_branch_table(label, self.tokens.list(';', Tokens::name)?);
            Ok(())
        } else if self.tokens.eat_dotted("callprototype") || self.tokens.eat_dotted("calltargets") {
            // An indirect call is checked against the function that it reaches.
            self.tokens.skip_past(';')
        } else {
            self.builder.declare_label(label)
        }
    }

    fn instruction(&mut self, guard: Option<(&'a str, bool)>, opcode: &'a str) -> Parsed<()> {
        self.builder.line = self.tokens.line();
        let modifiers: Vec<_> = std::iter::from_fn(|| self.tokens.dotted()).collect();
        // Look up the opcode first. An unsupported instruction may have operands that do not parse,
        // and the error should name it.
        let decoder = decode::decoder(opcode, &modifiers)?;
        let operands = self.tokens.list(';', Operand::parse)?;
        decode::decode(
            decoder,
            &mut self.builder,
            guard,
            Statement::new(opcode, modifiers, operands),
        )
    }
}
