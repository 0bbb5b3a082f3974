//! The header of a `.npy` file: a Python dictionary with three fixed keys, read without evaluating.

use std::io::Read;

use super::Result;

const MAGIC: &[u8] = b"\x93NUMPY";
/// What the data's offset is a multiple of.
const ALIGNMENT: usize = 64;
/// NumPy itself refuses more than 10,000 bytes.
const MAX_LENGTH: usize = 1 << 20;

pub struct Header {
    /// The dtype, as in `<f4`.
    pub descr: String,
    pub fortran_order: bool,
    pub shape: Vec<u64>,
}

/// Up to `size` bytes. Memory grows with what arrives, so a false size costs nothing.
pub fn read_up_to(file: &mut impl Read, size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(size as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_magic(start: &[u8]) -> Result {
    Err(match start {
        _ if start.starts_with(MAGIC) => return Ok(()),
        [] => "it is empty",
        _ if MAGIC.starts_with(start) => "it is truncated, in its header",
        [b'P', b'K', ..] => "it is an archive, such as a .npz; save each array with numpy.save",
        b"version " => "it seems to be a Git LFS pointer, not the file itself; run `git lfs pull`",
        _ => "it is not a .npy file; write one with numpy.save",
    }
    .into())
}

impl Header {
    pub fn read(file: &mut impl Read) -> Result<Self> {
        let start = read_up_to(file, MAGIC.len() + 2)?;
        check_magic(&start)?;
        let mut next = |size| -> Result<_> {
            let bytes = Some(read_up_to(file, size)?).filter(|bytes| bytes.len() == size);
            Ok(bytes.ok_or("it is truncated, in its header")?)
        };
        let length = match start[MAGIC.len()..] {
            [1, 0] => next(2)?,
            [2 | 3, 0] => next(4)?,
            [major, minor] => {
                return Err(format!("its version is {major}.{minor}, not 1.0, 2.0 or 3.0").into());
            }
            _ => return Err("it is truncated, in its header".into()),
        };
        let length = length.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
        if length > MAX_LENGTH {
            return Err(format!("it is damaged: its header claims {length} bytes").into());
        }
        let text = String::from_utf8_lossy(&next(length)?).into_owned();
        let mut parser = Parser { rest: &text, has_fields: false };
        match parser.dictionary() {
            Some(header) => Ok(header),
            None if parser.has_fields => {
                Err("it holds a structured array; save the one field that is wanted".into())
            }
            None => Err("it is damaged: its header is not one that NumPy writes".into()),
        }
    }

    /// In version 1, unless it is too long for that.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { descr, fortran_order, shape } = self;
        let order = if *fortran_order { "True" } else { "False" };
        let text =
            format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {}}}", tuple(shape));
        let (version, width) =
            if text.len() + ALIGNMENT < usize::from(u16::MAX) { (1, 2) } else { (2, 4) };
        let start = MAGIC.len() + 2 + width;
        let end = (start + text.len() + 1).next_multiple_of(ALIGNMENT);
        let length = (end - start).to_le_bytes();
        let mut bytes = [MAGIC, &[version, 0], &length[..width], text.as_bytes()].concat();
        bytes.resize(end - 1, b' ');
        bytes.push(b'\n');
        bytes
    }
}

/// A shape, as Python prints it.
pub fn tuple(shape: &[u64]) -> String {
    let lengths: Vec<_> = shape.iter().map(u64::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

struct Parser<'a> {
    rest: &'a str,
    /// Whether it stopped at a dtype that is a list of fields.
    has_fields: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> Option<()> {
        self.rest.trim_ascii_start().strip_prefix(token).map(|rest| self.rest = rest)
    }

    /// Items with commas between them, and perhaps after the last.
    fn list(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.eat(open)?;
        while self.eat(close).is_none() {
            item(self)?;
            if self.eat(",").is_none() {
                return self.eat(close);
            }
        }
        Some(())
    }

    fn string(&mut self) -> Option<&'a str> {
        let quote = ["'", "\""].into_iter().find(|quote| self.eat(quote).is_some())?;
        let text;
        (text, self.rest) = self.rest.split_once(quote)?;
        Some(text)
    }

    fn boolean(&mut self) -> Option<bool> {
        self.eat("True").map(|()| true).or_else(|| self.eat("False").map(|()| false))
    }

    fn integer(&mut self) -> Option<u64> {
        let text = self.rest.trim_ascii_start();
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        // Python 2 wrote an L after a long integer.
        self.rest = rest.strip_prefix('L').unwrap_or(rest);
        digits.parse().ok().filter(|&value| value == 0 || !digits.starts_with('0'))
    }

    fn shape(&mut self) -> Option<Vec<u64>> {
        let mut shape = Vec::new();
        self.list(["(", ")"], |parser| parser.integer().map(|length| shape.push(length)))?;
        Some(shape)
    }

    fn dictionary(&mut self) -> Option<Header> {
        let (mut descr, mut fortran_order, mut shape) = (None, None, None);
        self.list(["{", "}"], |parser| {
            let key = parser.string()?;
            parser.eat(":")?;
            match key {
                "descr" if parser.eat("[").is_some() => parser.has_fields = true,
                "descr" => descr = Some(parser.string()?.into()),
                "fortran_order" => fortran_order = Some(parser.boolean()?),
                "shape" => shape = Some(parser.shape()?),
                _ => return None,
            }
            (!parser.has_fields).then_some(())
        })?;
        let header = Header { descr: descr?, fortran_order: fortran_order?, shape: shape? };
        self.rest.trim_ascii().is_empty().then_some(header)
    }
}
