//! Kernel signatures, in one form that every code format can be read into.

mod element;

use std::fmt;

use super::encoding::{Reader, Writer};
use crate::error::{ErrorKind, Result};
use crate::log::log;
pub(crate) use element::{Dialect, Element};

/// The 64-bit words of an image argument in portable OpenCL C.
pub(crate) const IMAGE_WORDS: usize = 4;

/// A function that can be launched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The function's name.
    pub name: String,
    /// Its parameters.
    pub signature: Signature,
}

/// The parameters of an [`Entry`], as far as its code records them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signature {
    /// Nothing is recorded, as in assembly. Arguments are passed as given, unchecked.
    Unknown,
    /// Every launch is checked against these.
    Known(Vec<Param>),
    /// The function cannot be launched, for this reason.
    Unsupported(String),
}

impl Signature {
    /// The parameters, or none if they are not known.
    pub(crate) fn params(&self) -> &[Param] {
        match self {
            Self::Known(params) => params,
            _ => &[],
        }
    }
}

/// Handles the result of an extra compile whose only purpose is to learn parameter types. A compile
/// error or timeout is logged and becomes `None`, since the kernels work without those types.
pub(crate) fn optional<T>(compiled: Result<T>) -> Result<Option<T>> {
    match compiled {
        Err(error) if matches!(error.kind(), ErrorKind::Compile | ErrorKind::Timeout) => {
            log!(Info, "the compiler did not describe the kernels' parameters: {error}");
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// The kind of argument that a parameter takes. The values are part of the binary format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParamKind {
    /// A pointer to device memory.
    Buffer = 1,
    /// A signed integer.
    Signed = 2,
    /// An unsigned integer or a `bool`.
    Unsigned = 3,
    /// A floating-point number.
    Float = 4,
    /// An integer whose signedness is not recorded, as in LLVM IR. It accepts signed and unsigned
    /// values.
    Integer = 5,
    /// A pointer to a group's local memory, whose size the launch gives.
    Local = 6,
    /// An image.
    Image = 7,
    /// A value whose type is not recorded. It accepts any scalar of its size, or a buffer if that
    /// size is 8 bytes.
    Untyped = 8,
    /// A struct, a vector or anything else that is passed as its bytes.
    Bytes = 9,
    /// A sampler, which is passed as the `CLK_` flags of OpenCL C.
    Sampler = 10,
}

/// How a CPU's calling convention passes a struct by value. If too few registers remain, the struct
/// goes on the stack instead. The values are part of the binary format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    /// Each 8 bytes in an integer register.
    Integers = 1,
    /// Each 8 bytes in a floating-point register.
    Doubles = 2,
    IntegerThenFloat = 3,
    FloatThenInteger = 4,
    /// Each 4 bytes in a floating-point register.
    Singles = 5,
    Stack = 6,
    /// As a pointer to a copy.
    Reference = 7,
}

impl Passing {
    fn from_code(code: u32) -> Option<Self> {
        use Passing::*;
        [Integers, Doubles, IntegerThenFloat, FloatThenInteger, Singles, Stack, Reference]
            .into_iter()
            .find(|&known| known as u32 == code)
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// The parameter's name; empty if it has none.
    pub name: String,
    /// Its type as the source spells it; empty if that is not recorded.
    pub type_name: String,
    /// The kind of argument that it takes.
    pub kind: ParamKind,
    /// Its size in bytes.
    pub size: u32,
    /// For a buffer, the alignment of the data that it points to. For [`ParamKind::Bytes`], the
    /// value's own alignment, if known. Otherwise 1.
    pub alignment: u32,
    /// Whether it is a pointer to `const`, or a read-only image.
    pub read_only: bool,
    /// The type of a scalar, or of a buffer's elements.
    pub(crate) element: Element,
    /// For a struct of a C kernel on a CPU, how it is passed.
    pub(crate) passing: Option<Passing>,
}

impl Param {
    /// The size limit of a by-value argument, in bytes.
    pub(crate) const MAX_SIZE: u32 = 32 << 10;

    pub(crate) fn unnamed(kind: ParamKind, size: u32) -> Self {
        Self {
            name: String::new(),
            type_name: String::new(),
            kind,
            size,
            alignment: 1,
            read_only: false,
            element: Element::UNRECORDED,
            passing: None,
        }
    }

    /// The declaration, or a description of the parameter if no declaration is recorded.
    fn describe(&self) -> String {
        match self.to_string() {
            declared if !declared.is_empty() => declared,
            _ if self.kind == ParamKind::Buffer => "buffer".into(),
            _ => format!("{}-byte value", self.size),
        }
    }

    fn write(writer: &mut Writer, param: &Self) {
        writer.bytes(&param.name).bytes(&param.type_name).u32(param.kind as u32);
        let flags = u32::from(param.read_only) | param.passing.map_or(0, |code| (code as u32) << 1);
        let flags = flags | u32::from(param.element.0) << 16;
        writer.u32(param.size).u32(param.alignment).u32(flags);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        use ParamKind::*;
        let (name, type_name) = (reader.string()?, reader.string()?);
        let (kind, size, alignment, flags) =
            (reader.u32()?, reader.u32()?, reader.u32()?, reader.u32()?);
        let kind =
            [Buffer, Signed, Unsigned, Float, Integer, Bytes, Local, Image, Untyped, Sampler]
                .into_iter()
                .find(|&known| known as u32 == kind);
        let is_valid_size = match kind {
            Some(Bytes) => (1..=Self::MAX_SIZE).contains(&size),
            Some(Image) => size == 8 || size == 8 * IMAGE_WORDS as u32,
            Some(Sampler) => size == 4,
            _ => matches!(size, 1 | 2 | 4 | 8),
        };
        let is_valid = is_valid_size && alignment.is_power_of_two();
        let kind = kind.filter(|_| is_valid).ok_or_else(|| reader.malformed())?;
        let passing = Passing::from_code(flags >> 1 & 7).filter(|_| kind == Bytes);
        let (read_only, element) = (flags & 1 != 0, Element((flags >> 16) as u16));
        Ok(Self { name, type_name, kind, size, alignment, read_only, element, passing })
    }
}

/// The declaration, such as `const float *x`.
impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            self.type_name.is_empty() || self.type_name.ends_with('*') || self.name.is_empty();
        write!(f, "{}{}{}", self.type_name, if joined { "" } else { " " }, self.name)
    }
}

impl Entry {
    /// Derives each unrecorded element type from the name of the parameter's type.
    pub(super) fn imply_elements(&mut self, dialect: Dialect) {
        let Signature::Known(params) = &mut self.signature else { return };
        for param in params.iter_mut().filter(|param| param.element == Element::UNRECORDED) {
            param.element = Element::implied(param, dialect);
        }
    }

    pub(super) fn write(writer: &mut Writer, entry: &Self) {
        writer.bytes(&entry.name);
        match &entry.signature {
            Signature::Unknown => writer.u32(0),
            Signature::Known(params) => writer.u32(1).list(params, Param::write),
            Signature::Unsupported(reason) => writer.u32(2).bytes(reason),
        };
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let name = reader.string()?;
        let signature = match reader.u32()? {
            0 => Signature::Unknown,
            1 => Signature::Known(reader.list(Param::read)?),
            2 => Signature::Unsupported(reader.string()?),
            _ => return Err(reader.malformed()),
        };
        Ok(Self { name, signature })
    }
}

/// The declaration, such as `scale(float *x, float a)`.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = match &self.signature {
            Signature::Known(params) => {
                params.iter().map(Param::describe).collect::<Vec<_>>().join(", ")
            }
            Signature::Unknown => "...".into(),
            Signature::Unsupported(reason) => format!("unsupported: {reason}"),
        };
        write!(f, "{}({params})", self.name)
    }
}
