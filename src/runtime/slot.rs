//! Slots: a kernel's parameters, in the form that launches are checked against.

use std::ops::RangeInclusive;

use super::DType;
use crate::compile::signature::Element;
use crate::compile::{Param, ParamKind};
use crate::error::{Error, Result, bail, error};

/// What a launch needs to know about one parameter. It is small, so that all the slots of a typical
/// kernel fit in one or two cache lines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    /// The index of the parameter's first 8-byte word in the launch's packed arguments.
    pub word: u16,
    pub kind: ParamKind,
    pub size: u16,
    pub alignment: u32,
    pub element: Element,
}

impl Slot {
    pub fn new(word: u16, param: &Param, min_alignment: u32) -> Self {
        Self {
            word,
            kind: param.kind,
            size: param.size as u16,
            alignment: param.alignment.max(min_alignment),
            element: param.element,
        }
    }

    /// Checks that the parameter can read a buffer of elements with the code `dtype`. The code 0
    /// means "not stated", and always passes.
    #[inline(always)]
    pub fn check_dtype(self, dtype: u32) -> Result<()> {
        if dtype == 0 || dtype == u32::from(self.element.0) || !self.element.is_known() {
            return Ok(());
        }
        self.check_other_dtype(dtype)
    }

    #[inline(never)]
    fn check_other_dtype(self, dtype: u32) -> Result<()> {
        let readable = DType::readable_as(self.element);
        let (Some(&declared), Some(given)) = (readable.first(), DType::from_code(dtype)) else {
            return Ok(());
        };
        // Accept a buffer of `U8` or `U16` for a narrow float, because C and C++ programs store
        // narrow floats in unsigned integers.
        let is_raw_storage = matches!(given, DType::U8 | DType::U16)
            && DType::readable_as(Element(dtype as u16)).contains(&declared);
        if self.kind != ParamKind::Buffer || readable.contains(&given) || is_raw_storage {
            return Ok(());
        }
        bail!(
            InvalidArgument,
            "takes elements of type {declared:?}, but the buffer's are {given:?}; convert them, or pass the buffer as bytes"
        )
    }

    #[inline(always)]
    pub fn is_integer(self) -> bool {
        matches!(self.kind, ParamKind::Signed | ParamKind::Unsigned | ParamKind::Integer)
    }

    #[inline(always)]
    pub fn takes_buffer(self) -> bool {
        matches!((self.kind, self.size), (ParamKind::Buffer, _) | (ParamKind::Untyped, 8))
    }

    /// How many words the argument takes.
    pub fn words(self) -> usize {
        usize::from(self.size).div_ceil(8)
    }

    /// Whether the parameter takes a value rather than memory.
    #[inline(always)]
    pub fn is_value(self) -> bool {
        !matches!(self.kind, ParamKind::Buffer | ParamKind::Image | ParamKind::Local)
    }

    /// The values that an integer parameter can take. A 64-bit parameter accepts every `i64`.
    pub fn range(self) -> RangeInclusive<i64> {
        let shift = 64 - 8 * u32::from(self.size);
        match self.kind {
            ParamKind::Unsigned if shift > 0 => 0..=(u64::MAX >> shift) as i64,
            ParamKind::Integer if shift > 0 => i64::MIN >> shift..=(u64::MAX >> shift) as i64,
            _ => i64::MIN >> shift..=i64::MAX >> shift,
        }
    }

    #[cold]
    pub fn mismatch(self, passed: &str) -> Error {
        let (bits, article) = (8 * u32::from(self.size), if self.size == 1 { "an" } else { "a" });
        let as_bytes = if self.size < 4 { " as BYTES" } else { "" };
        let expected = match self.kind {
            ParamKind::Buffer => "a buffer".into(),
            ParamKind::Image => "an image".into(),
            ParamKind::Sampler => "a sampler, which is an I32 of TG_SAMPLER_ flags".into(),
            ParamKind::Untyped if self.element == Element::INTEGER_64 => {
                "a buffer or a 64-bit integer".into()
            }
            ParamKind::Untyped if self.size == 8 => "a buffer or a 64-bit value".into(),
            ParamKind::Untyped => format!("{article} {bits}-bit value{as_bytes}"),
            ParamKind::Local => "a size of LOCAL memory".into(),
            ParamKind::Bytes => format!("BYTES of size {}", self.size),
            ParamKind::Signed | ParamKind::Unsigned | ParamKind::Integer => {
                format!("{article} {bits}-bit integer{as_bytes}")
            }
            ParamKind::Float => format!("{article} {bits}-bit float{as_bytes}"),
        };
        error!(InvalidArgument, "takes {expected}, but {passed} was passed")
    }
}
