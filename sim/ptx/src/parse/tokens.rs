//! Splits PTX into tokens, and steps through them.

use crate::error::{Error, Parsed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A directive or modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    Quoted,
    /// One punctuation character.
    Mark(char),
    End,
}

pub struct Tokens<'a> {
    /// Each token with its line. The last is `End`.
    list: Vec<(Token<'a>, u32)>,
    position: usize,
}

fn word_length(text: &str) -> usize {
    text.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_' || b == b'$').count()
}

fn number_length(text: &str) -> usize {
    let mut end = word_length(text);
    if text[end..].starts_with('.') {
        end += 1 + word_length(&text[end + 1..]);
    }
    let mantissa = text[..end].strip_suffix(['e', 'E']);
    if mantissa.is_some_and(|m| m.parse::<f64>().is_ok()) && text[end..].starts_with(['+', '-']) {
        end += 1 + word_length(&text[end + 1..]);
    }
    end
}

/// The token at the start of `text`, if that is not blank, and the number of bytes to skip.
fn scan(text: &str, first: char) -> Parsed<(Option<Token<'_>>, usize)> {
    Ok(match first {
        _ if first.is_ascii_whitespace() => (None, 1),
        '/' if text.starts_with("//") => (None, text.find('\n').unwrap_or(text.len())),
        '/' if text.starts_with("/*") => {
            (None, text[2..].find("*/").ok_or("Unterminated comment")? + 4)
        }
        '"' => (Some(Token::Quoted), text[1..].find('"').ok_or("Unterminated string")? + 2),
        '.' => {
            let mut end = 1 + word_length(&text[1..]);
            while text[end..].starts_with("::") {
                end += 2 + word_length(&text[end + 2..]);
            }
            (Some(Token::Dotted(&text[1..end])), end)
        }
        '0'..='9' => {
            let end = number_length(text);
            (Some(Token::Number(&text[..end])), end)
        }
        'a'..='z' | 'A'..='Z' | '_' | '$' | '%' => {
            let end = 1 + word_length(&text[1..]);
            (Some(Token::Name(&text[..end])), end)
        }
        _ => (Some(Token::Mark(first)), first.len_utf8()),
    })
}

impl<'a> Tokens<'a> {
    /// A NUL ends the text, as it does for the driver.
    pub fn new(mut text: &'a str) -> Result<Self, Error> {
        let (mut list, mut line) = (Vec::new(), 1);
        while let Some(first) = text.chars().next().filter(|&first| first != '\0') {
            let (token, length) = scan(text, first).map_err(|message| Error { line, message })?;
            list.extend(token.map(|token| (token, line)));
            line += text[..length].bytes().filter(|&b| b == b'\n').count() as u32;
            text = &text[length..];
        }
        list.push((Token::End, line));
        Ok(Self { list, position: 0 })
    }

    fn at(&self, position: usize) -> (Token<'a>, u32) {
        self.list[position.min(self.list.len() - 1)]
    }

    /// The line of the token that was taken last.
    pub fn line(&self) -> u32 {
        self.at(self.position.saturating_sub(1)).1
    }

    pub fn peek(&self) -> Token<'a> {
        self.at(self.position).0
    }

    pub fn take(&mut self) -> Token<'a> {
        self.position += 1;
        self.at(self.position - 1).0
    }

    fn eat_token(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        self.position += usize::from(found);
        found
    }

    /// Takes the next token if it is `mark`, and returns whether it did.
    pub fn eat(&mut self, mark: char) -> bool {
        self.eat_token(Token::Mark(mark))
    }

    pub fn eat_dotted(&mut self, word: &str) -> bool {
        self.eat_token(Token::Dotted(word))
    }

    /// Takes the next token if it is a directive or modifier.
    pub fn dotted(&mut self) -> Option<&'a str> {
        let Token::Dotted(word) = self.peek() else { return None };
        self.position += 1;
        Some(word)
    }

    pub fn expect(&mut self, mark: char) -> Parsed<()> {
        if self.take() == Token::Mark(mark) { Ok(()) } else { self.unexpected() }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        if let Token::Name(name) = self.take() { Ok(name) } else { self.unexpected() }
    }

    /// A size or count. Its bound keeps the arithmetic of layouts from overflowing.
    pub fn count(&mut self) -> Parsed<usize> {
        let Token::Number(text) = self.take() else { return self.unexpected() };
        match integer(text).map(u32::try_from) {
            Some(Ok(count)) => Ok(count as usize),
            _ => self.unexpected(),
        }
    }

    /// Reads comma-separated items, and the punctuation that closes the list.
    pub fn list<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn skip_past(&mut self, mark: char) -> Parsed<()> {
        while !self.eat(mark) {
            if self.take() == Token::End {
                return self.unexpected();
            }
        }
        Ok(())
    }

    /// Skips the rest of a directive that has no semicolon.
    pub fn skip_line(&mut self) {
        let line = self.line();
        while self.peek() != Token::End && self.at(self.position).1 == line {
            self.position += 1;
        }
    }

    /// Returns a syntax error at the token that was taken last.
    pub fn unexpected<T>(&self) -> Parsed<T> {
        let near = match self.at(self.position.saturating_sub(1)).0 {
            Token::Name(text) | Token::Number(text) => format!("'{text}'"),
            Token::Dotted(text) => format!("'.{text}'"),
            Token::Mark(mark) => format!("'{mark}'"),
            Token::Quoted => "a string".into(),
            Token::End => "the end of the input".into(),
        };
        Err(format!("Parsing error near {near}: syntax error"))
    }
}

/// The value of an integer literal, which is written as in C.
pub fn integer(text: &str) -> Option<u64> {
    let text = text.strip_suffix('U').unwrap_or(text);
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&text[2..], 2).ok(),
        [b'0', ..] => u64::from_str_radix(text, 8).ok(),
        _ => text.parse().ok(),
    }
}
