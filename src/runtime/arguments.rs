//! Kernel arguments: checking each against its parameter, and converting it to the 64-bit *word*
//! that the backend receives. Error messages here have no subject, because the caller prefixes the
//! argument's name.

use super::Buffer;
use super::slot::Slot;
use crate::backend::Memory;
use crate::compile::ParamKind;
use crate::compile::signature::Element;
use crate::error::{Result, bail};

/// An argument of a launch, or a parameter of a graph replay.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// A buffer, and the byte offset at which the kernel's pointer starts.
    Buffer(&'a Buffer, usize),
    /// A null pointer.
    Null,
    /// A 32-bit integer, signed or not.
    I32(i32),
    /// A 64-bit integer, signed or not.
    I64(i64),
    /// A `float`.
    F32(f32),
    /// A `double`.
    F64(f64),
    /// The bytes of any scalar or struct, such as a `bool`, a `short` or a half.
    Bytes(&'a [u8]),
    /// This many bytes of local memory for each group.
    Local(u32),
    /// The group's index along this axis, as the parameter's integer type.
    GroupId(u32),
    /// On a recorder: the parameter or expression with this index.
    Param(u32),
}

impl<'a> From<&'a Buffer> for Arg<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Buffer(buffer, 0)
    }
}

macro_rules! scalar_args {
    ($($scalar:ty => $variant:ident,)*) => {$(
        impl From<$scalar> for Arg<'_> {
            fn from(value: $scalar) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

scalar_args! { i32 => I32, i64 => I64, f32 => F32, f64 => F64, }

impl Arg<'_> {
    /// Describes the argument for a message of the form "... but X was passed".
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Buffer(..) => "a buffer".into(),
            Self::Null => "a NULL buffer".into(),
            Self::I32(_) => "an I32".into(),
            Self::I64(_) => "an I64".into(),
            Self::F32(_) => "an F32".into(),
            Self::F64(_) => "an F64".into(),
            Self::Bytes(bytes) => format!("BYTES of size {}", bytes.len()),
            Self::Local(_) => "LOCAL".into(),
            Self::GroupId(_) => "a GROUP_ID".into(),
            Self::Param(_) => "a PARAM".into(),
        }
    }
}

/// A list of arguments. This is a trait so that the C API can convert its arguments one at a time,
/// without allocating a list of [`Arg`].
pub(crate) trait Arguments {
    fn count(&self) -> usize;
    /// `index` must be less than [`count`](Self::count).
    fn get(&self, index: usize) -> Result<Arg<'_>>;
    /// For an argument that is a buffer: the code of its elements' [`DType`](super::DType), or 0 if not stated.
    #[inline(always)]
    fn dtype(&self, _index: usize) -> u32 {
        0
    }
}

impl Arguments for [Arg<'_>] {
    #[inline(always)]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Result<Arg<'_>> {
        Ok(self[index])
    }
}

impl Slot {
    /// Converts a scalar argument to its word. Integers are sign- or zero-extended, as calling
    /// conventions expect.
    #[inline(always)]
    pub fn scalar(self, arg: Arg<'_>) -> Result<u64> {
        match (arg, self.kind, self.size) {
            (Arg::I32(value), ParamKind::Signed | ParamKind::Integer | ParamKind::Untyped, 4) => {
                Ok(value as u64)
            }
            (Arg::I32(value), ParamKind::Unsigned, 4) => Ok((value as u32).into()),
            (
                Arg::I64(value),
                ParamKind::Signed | ParamKind::Unsigned | ParamKind::Integer | ParamKind::Untyped,
                8,
            ) => Ok(value as u64),
            (Arg::F32(value), ParamKind::Float | ParamKind::Untyped, 4) => {
                Ok(value.to_bits().into())
            }
            (Arg::F64(value), ParamKind::Float | ParamKind::Untyped, 8)
                if self.element != Element::INTEGER_64 =>
            {
                Ok(value.to_bits())
            }
            (Arg::I32(flags), ParamKind::Sampler, _) => sampler_word(flags),
            (Arg::Bytes(&[a, b, c, d]), ParamKind::Sampler, _) => {
                sampler_word(i32::from_le_bytes([a, b, c, d]))
            }
            (Arg::Null, ParamKind::Buffer, _) | (Arg::Null, ParamKind::Untyped, 8) => Ok(0),
            (Arg::Bytes(bytes), kind, size)
                if self.is_value() && size <= 8 && bytes.len() == usize::from(size) =>
            {
                let negative = kind == ParamKind::Signed && bytes[bytes.len() - 1] >= 0x80;
                let mut word = [if negative { 0xff } else { 0 }; 8];
                word[..bytes.len()].copy_from_slice(bytes);
                Ok(u64::from_le_bytes(word))
            }
            _ => Err(self.mismatch(&arg.describe())),
        }
    }
}

/// Converts a sampler, which is the `CLK_` flags of OpenCL C, to its word.
#[inline(never)]
fn sampler_word(flags: i32) -> Result<u64> {
    let (is_normalized, address_mode, filter) = (flags & 1 != 0, flags & 0xe, flags & !0xf);
    if address_mode > 8 || !matches!(filter, 0 | 0x10 | 0x20) {
        bail!(
            InvalidArgument,
            "takes TG_SAMPLER_ flags with one addressing mode and one filter, not {flags:#x}"
        );
    }
    if address_mode >= 6 && !is_normalized {
        bail!(InvalidArgument, "is a sampler that repeats, which needs normalized coordinates");
    }
    Ok(flags as u64)
}

/// Converts a buffer argument to its word, for a kernel of the device with the id `device`. A
/// graph's placeholder is refused. `may_write` is called only if the buffer is read-only.
#[inline(always)]
pub(super) fn buffer_word(
    buffer: &Buffer,
    offset: usize,
    device: u64,
    slot: Slot,
    may_write: impl FnOnce() -> bool,
) -> Result<u64> {
    let address =
        buffer.block.address.wrapping_add(buffer.offset as u64).wrapping_add(offset as u64);
    let aligned = address & u64::from(slot.alignment - 1) == 0;
    if buffer.block.fast_path_device == device && offset <= buffer.size && aligned {
        return Ok(address);
    }
    buffer_word_slow(buffer, offset, device, slot, buffer.block.read_only && may_write())
}

/// The slow path of [`buffer_word`]: the buffer has no address, is read-only, or must be refused.
#[inline(never)]
fn buffer_word_slow(
    buffer: &Buffer,
    offset: usize,
    device: u64,
    slot: Slot,
    writes_read_only: bool,
) -> Result<u64> {
    let memory = usable_memory(buffer, offset, device)?;
    if memory.image().is_some() {
        bail!(InvalidArgument, "takes a buffer, but an image was passed");
    }
    if writes_read_only {
        bail!(InvalidArgument, "is not a pointer to const, but the buffer is read-only");
    }
    let start = buffer.offset + offset;
    match memory.address() {
        Some(address) => check_alignment(address + start as u64, slot.alignment),
        None => {
            let word = memory.argument(start, buffer.size - offset)?;
            check_alignment(start as u64, slot.alignment).map(|_| word)
        }
    }
}

/// The memory of a buffer or image that a kernel of the device with the id `device` can be given.
pub(super) fn usable_memory(buffer: &Buffer, offset: usize, device: u64) -> Result<&dyn Memory> {
    let memory = buffer.memory().map_err(|error| error.context("cannot be passed"))?;
    check_offset(buffer, offset)?;
    if buffer.block.device.id() != device {
        bail!(
            InvalidArgument,
            "is a buffer of another device ({}; each open is a device of its own); copy or map it first",
            buffer.block.device.name()
        );
    }
    Ok(memory)
}

pub(super) fn check_offset(buffer: &Buffer, offset: usize) -> Result<()> {
    if offset > buffer.size {
        bail!(
            InvalidArgument,
            "has offset {offset}, past the end of a buffer of {} bytes",
            buffer.size
        );
    }
    Ok(())
}

pub(super) fn check_alignment(address: u64, alignment: u32) -> Result<u64> {
    match address % u64::from(alignment) {
        0 => Ok(address),
        excess => bail!(
            InvalidArgument,
            "must be aligned to {alignment} bytes, but starts {excess} bytes past such a boundary"
        ),
    }
}
