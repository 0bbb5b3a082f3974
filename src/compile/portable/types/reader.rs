//! Reads the tokens and the types in one line of LLVM IR.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Type;
use crate::compile::passes::text::structure;
use crate::compile::target::Arch;
use crate::error::{Result, error};

/// Limits that stop a type that contains itself, and keep sums of sizes from overflowing.
const MAX_DEPTH: u32 = 256;
const MAX_SIZE: u64 = 1 << 40;

/// The named types of one module, and its target's pointer type.
pub struct Types<'a> {
    definitions: HashMap<&'a str, &'a str>,
    parsed: RefCell<HashMap<String, Type>>,
    pub pointer: Type,
}

impl<'a> Types<'a> {
    /// The types that a module's `lines` define.
    pub fn of(lines: &[&'a str], arch: Arch) -> Self {
        let named = lines.iter().filter(|line| line.starts_with('%'));
        let definitions = named.filter_map(|line| line.split_once(" = type ")).collect();
        Self {
            definitions,
            parsed: RefCell::default(),
            pointer: Type::Pointer(8 * arch.pointer_size() as u32),
        }
    }

    /// The type that `text` starts with.
    pub fn parse(&self, text: &str) -> Result<Type> {
        Reader(text).ty(self).ok_or_else(|| {
            error!(Compile, "the type {text} is unknown, too large (over 1 TiB), or nested more than {MAX_DEPTH} levels deep")
        })
    }
}

/// The unread part of a line. Every method skips leading spaces.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a str);

impl<'a> Reader<'a> {
    /// Reads a keyword, a number, a name or a string, or else one punctuation mark.
    pub fn token(&mut self) -> &'a str {
        let (text, mut is_quoted) = (self.0.trim_start(), false);
        let end = text.find(|c: char| {
            is_quoted ^= c == '"';
            !is_quoted && " ,()[]{}<>".contains(c)
        });
        let token;
        (token, self.0) = text.split_at(end.map_or(text.len(), |end| end.max(1)));
        token
    }

    pub fn peek(self) -> &'a str {
        Self::token(&mut { self })
    }

    /// Reads `token` if it comes next.
    pub fn accept(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.token();
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Option<()> {
        self.accept(token).then_some(())
    }

    /// Reads from an opening bracket to its closing one.
    pub fn bracketed(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let (end, ..) = structure(text).find(|&(_, c, depth)| depth == 0 && ")]}>".contains(c))?;
        self.0 = &text[end + 1..];
        Some(&text[..=end])
    }

    /// Reads a token, with any arguments in parentheses that follow it at once.
    pub fn word(&mut self) -> Option<&'a str> {
        let start = self.0.trim_start();
        if self.token().is_empty() {
            return None;
        }
        if self.0.starts_with('(') {
            self.bracketed()?;
        }
        Some(&start[..start.len() - self.0.len()])
    }

    /// Reads a list that is separated by commas and ends with `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(item(self)?);
            self.accept(",");
        }
        Some(items)
    }

    pub fn ty(&mut self, table: &Types<'_>) -> Option<Type> {
        self.nested_type(table, None, 0)
    }

    fn nested_type(&mut self, table: &Types<'_>, name: Option<&str>, depth: u32) -> Option<Type> {
        let inner = |reader: &mut Self| reader.nested_type(table, None, depth + 1);
        let ty = match self.token() {
            _ if depth > MAX_DEPTH => return None,
            "void" => Type::Void,
            "half" => Type::Float(16),
            "float" => Type::Float(32),
            "double" => Type::Float(64),
            "ptr" if self.peek() == "addrspace" => self.word().map(|_| table.pointer.clone())?,
            "ptr" => table.pointer.clone(),
            "{" => Type::structure(name, self.list("}", inner)?, false),
            "<" if self.accept("{") => {
                let members = self.list("}", inner)?;
                self.expect(">").map(|()| Type::structure(name, members, true))?
            }
            open @ ("<" | "[") => {
                let length: u64 = self.token().parse().ok()?;
                let element = self.expect("x").and_then(|()| inner(self))?;
                let is_scalar = element.bits() > 0 && !element.is_vector();
                match (open, self.token()) {
                    ("[", "]") => Type::Array(length, element.into()),
                    ("<", ">") if is_scalar && (1..=4096).contains(&length) => {
                        Type::vector(length as u32, element)
                    }
                    _ => return None,
                }
            }
            name if name.starts_with('%') => {
                if let Some(known) = table.parsed.borrow().get(name) {
                    return Some(known.clone());
                }
                let ty = Reader(table.definitions.get(name)?).nested_type(
                    table,
                    Some(name),
                    depth + 1,
                )?;
                table.parsed.borrow_mut().insert(name.into(), ty.clone());
                ty
            }
            word => Type::Int(
                word.strip_prefix('i')?.parse().ok().filter(|it| (1..=4096).contains(it))?,
            ),
        };
        (ty.size() <= MAX_SIZE).then_some(ty)
    }
}
