//! The role of a graph's parameter: its type, as inferred from the commands that use it. The role
//! decides what a replay may give for the parameter.

use crate::compile::ParamKind;
use crate::compile::signature::Element;
use crate::error::{Result, bail};
use crate::runtime::slot::Slot;
use crate::runtime::{Arg, arguments};

#[derive(Clone, Copy, Default)]
pub enum Role {
    #[default]
    Unused,
    Buffer(BufferRole),
    Integer(Width),
    /// A float, or the bytes of a small struct.
    Other(Slot),
}

#[derive(Clone, Copy, Default)]
pub struct BufferRole {
    /// The smallest size that the buffer may have.
    pub size: usize,
    /// Whether a copy or fill uses the buffer, and whether one writes it.
    pub transferred: bool,
    pub written: bool,
}

/// The type of the kernel parameters that take an integer.
#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    /// No kernel takes the integer directly.
    Unstated,
    Of(ParamKind, u16),
    /// Kernels take the integer as different types.
    Mixed,
}

impl Role {
    pub fn describe(self) -> String {
        match self {
            Self::Unused => "nothing".into(),
            Self::Buffer(_) => "a buffer".into(),
            Self::Integer(_) => "an integer".into(),
            Self::Other(slot) if slot.kind == ParamKind::Sampler => "a sampler".into(),
            Self::Other(slot) if slot.kind != ParamKind::Float => {
                format!("a value of {} bytes", slot.size)
            }
            Self::Other(slot) => format!("a {}-bit float", 8 * slot.size),
        }
    }

    /// The role of a parameter that is used in both ways, unless they conflict.
    pub fn merged(self, other: Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Unused, role) => role,
            (Self::Buffer(a), Self::Buffer(b)) => Self::Buffer(BufferRole {
                size: a.size.max(b.size),
                transferred: a.transferred | b.transferred,
                written: a.written | b.written,
            }),
            (Self::Integer(Width::Unstated), Self::Integer(width))
            | (Self::Integer(width), Self::Integer(Width::Unstated)) => Self::Integer(width),
            (Self::Integer(a), Self::Integer(b)) => {
                Self::Integer(if a == b { a } else { Width::Mixed })
            }
            (Self::Other(a), Self::Other(b)) if (a.kind, a.size) == (b.kind, b.size) => self,
            (Self::Integer(width), Self::Other(slot))
            | (Self::Other(slot), Self::Integer(width))
                if slot.kind == ParamKind::Untyped =>
            {
                Self::Integer(width)
                    .merged(Self::Integer(Width::Of(ParamKind::Integer, slot.size)))?
            }
            _ => return None,
        })
    }

    /// Checks what a replay gives for a parameter, and returns its value. For a buffer that is 0,
    /// as each use of a buffer has a derived value of its own.
    #[inline]
    pub fn value(self, given: Arg<'_>) -> Result<u64> {
        match (self, given) {
            (Self::Unused, _) => Ok(0),
            (Self::Other(slot), _) => slot.scalar(given),
            (Self::Integer(Width::Of(kind, size @ (4 | 8))), _)
            | (Self::Integer(Width::Of(kind, size)), Arg::Bytes(_)) => {
                Slot { word: 0, kind, size, alignment: 1, element: Element::ANY }.scalar(given)
            }
            (Self::Integer(_), Arg::I32(value)) => Ok(value as u64),
            (Self::Integer(_), Arg::I64(value)) => Ok(value as u64),
            (Self::Buffer(role), Arg::Null) if role.size == 0 && !role.transferred => Ok(0),
            (Self::Buffer(role), Arg::Buffer(buffer, offset)) => {
                arguments::check_offset(buffer, offset)?;
                if buffer.size - offset < role.size {
                    bail!(
                        InvalidArgument,
                        "is a buffer of {} bytes, but the graph needs {}",
                        buffer.size - offset,
                        role.size
                    );
                }
                let usable = buffer
                    .memory()
                    .and_then(|_| if role.written { buffer.check_writable() } else { Ok(()) });
                usable.map(|()| 0).map_err(|error| error.context("cannot be used"))
            }
            _ => {
                bail!(
                    InvalidArgument,
                    "takes {}, but {} was passed",
                    self.describe(),
                    given.describe()
                )
            }
        }
    }
}
