//! Builds signatures from GPU code that records each parameter's offset and size, but not its type.
//!
//! The driver lays out the arguments itself. The offsets are used only to infer each parameter's
//! alignment, which distinguishes a scalar from a struct.

use crate::compile::{Param, ParamKind, Signature};

/// One parameter, as a cubin or a code object records it.
#[derive(Default)]
pub struct Slot {
    pub name: String,
    pub type_name: String,
    pub offset: u64,
    pub size: u64,
    pub is_pointer: bool,
    pub is_const: bool,
}

/// Builds a signature from `slots`, which are in parameter order.
pub fn signature(slots: Vec<Slot>) -> Signature {
    let mut end = 0;
    let params = slots.into_iter().enumerate().map(|(index, slot)| {
        let (offset, size) = (slot.offset, slot.size);
        let param = to_param(slot, end).ok_or_else(|| {
            format!("parameter {index}, of {size} bytes at offset {offset}, cannot be passed")
        })?;
        end = offset + size;
        Ok(param)
    });
    params.collect::<Result<_, _>>().map_or_else(Signature::Unsupported, Signature::Known)
}

/// Infers a parameter's kind and alignment. `end` is the offset at which the previous one ends.
fn to_param(slot: Slot, end: u64) -> Option<Param> {
    let size = u32::try_from(slot.size).ok().filter(|size| (1..=Param::MAX_SIZE).contains(size))?;
    let fits_offset = |alignment: u32| end.next_multiple_of(alignment.into()) == slot.offset;
    let (kind, alignment) = match size {
        8 if slot.is_pointer && fits_offset(8) => (ParamKind::Buffer, 1),
        1 | 2 | 4 | 8 if fits_offset(size) => (ParamKind::Untyped, 1),
        _ if slot.offset < end => return None,
        // Take the smallest alignment that explains the offset. There may be none, because a cubin
        // aligns the address in constant memory rather than the offset.
        _ => {
            let mut powers = (0..=12).map(|shift| 1 << shift);
            (ParamKind::Bytes, powers.find(|&power| fits_offset(power)).unwrap_or(1))
        }
    };
    let read_only = slot.is_const && kind == ParamKind::Buffer;
    let (name, type_name) = (slot.name, slot.type_name);
    Some(Param { name, type_name, alignment, read_only, ..Param::unnamed(kind, size) })
}
