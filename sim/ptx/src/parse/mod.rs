//! Reads a module in one pass, which PTX allows because only labels are used before they appear.

mod function;
mod link;
pub mod operand;
mod tokens;
mod variable;

use crate::Module;
use crate::decode::Builder;
use crate::error::{Error, Parsed};
use tokens::{Token, Tokens};

struct Parser<'a> {
    tokens: Tokens<'a>,
    builder: Builder<'a>,
    module: Module,
}

pub fn module(text: &str) -> Result<Module, Error> {
    let mut parser =
        Parser { tokens: Tokens::new(text)?, builder: Builder::new(), module: Module::default() };
    parser
        .header()
        .and_then(|()| parser.definitions())
        .and_then(|()| link::link(&mut parser.module))
        .map_err(|message| Error {
            line: parser.builder.error_line.unwrap_or(parser.tokens.line()),
            message,
        })?;
    Ok(parser.module)
}

impl Parser<'_> {
    fn header(&mut self) -> Parsed<()> {
        if self.tokens.take() != Token::Dotted("version") {
            return Err("Missing .version directive at start of file".into());
        }
        let Token::Number(version) = self.tokens.take() else { return self.tokens.unexpected() };
        let numbers = version.split_once('.').map(|(major, minor)| (major.parse(), minor.parse()));
        let Some((Ok(major), Ok(minor))) = numbers else { return self.tokens.unexpected() };
        self.module.version = (major, minor);

        if self.tokens.take() != Token::Dotted("target") {
            return Err("Missing .target directive after .version".into());
        }
        let target = self.tokens.name()?;
        let number = target.strip_prefix("sm_").or(target.strip_prefix("compute_"));
        let number = number.and_then(|number| number.trim_end_matches(['a', 'f']).parse().ok());
        self.module.target = number.ok_or(format!("Unsupported .target '{target}'"))?;
        while self.tokens.eat(',') {
            self.tokens.name()?;
        }

        if !self.tokens.eat_dotted("address_size") || self.tokens.count()? != 64 {
            return Err("Only .address_size 64 is supported".into());
        }
        Ok(())
    }

    fn definitions(&mut self) -> Parsed<()> {
        loop {
            let external = self.tokens.eat_dotted("extern");
            match self.tokens.take() {
                Token::End => return Ok(()),
                Token::Dotted("visible" | "weak" | "common") => {}
                Token::Dotted("file" | "loc") => self.tokens.skip_line(),
                Token::Dotted("pragma") => self.tokens.skip_past(';')?,
                Token::Dotted("section") => self.tokens.skip_past('}')?,
                Token::Dotted(kind @ ("entry" | "func")) => self.function(kind == "entry")?,
                Token::Dotted(space @ ("global" | "const" | "shared")) => {
                    self.variables(space, external)?;
                }
                _ => return self.tokens.unexpected(),
            }
        }
    }
}
