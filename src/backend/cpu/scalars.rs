//! Where each scalar argument of a C function goes in the block that [`crate::os::call`] takes.
//!
//! On both architectures that is the next integer register, the next floating-point register or the
//! next 8 bytes of stack. It is worked out once, so a launch's block is already in that order.

use crate::compile::{Param, ParamKind};
use crate::os::call::{INTEGERS, REGISTERS};

pub const MAX_ARGUMENTS: usize = 1024;
/// The largest argument block.
pub const MAX_WORDS: usize = REGISTERS + MAX_ARGUMENTS;

pub fn can_pass(param: &Param) -> bool {
    use ParamKind::{Bytes, Image, Local, Untyped};
    param.passing.is_some() || !matches!(param.kind, Bytes | Local | Image | Untyped)
}

/// The word of the block for each parameter, none of them a struct, and the size of the block.
pub fn layout(params: &[Param]) -> (Vec<u16>, u16) {
    let (mut integers, mut floats, mut stack) = (0..INTEGERS, INTEGERS..REGISTERS, REGISTERS..);
    let slots: Vec<_> = (params.iter())
        .flat_map(|param| {
            if param.kind == ParamKind::Float { floats.next() } else { integers.next() }
                .or_else(|| stack.next())
        })
        .map(|slot| slot as u16)
        .collect();
    let words =
        if slots.iter().all(|&slot| usize::from(slot) < INTEGERS) { INTEGERS } else { stack.start };
    (slots, words as u16)
}
