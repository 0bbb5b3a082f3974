//! Writes the kernel table, which tells the dispatcher each kernel's address and how to pass its
//! arguments.
//!
//! The table is patched into the linked file, so no compiler runs for it, and no kernel name ever
//! becomes source text. It holds a count, a `struct kernel` for each entry point, the frame size of
//! each function, and the size of each parameter.

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol};

use super::Elf;
use super::stack::Frames;
use crate::compile::{Entry, Param, ParamKind, Signature};
use crate::error::{Result, error};

/// The table's symbol, which `library.ld` defines.
const SYMBOL: &str = "__tgrt_table";
const KERNEL_SIZE: usize = 16;

/// Marks `entry` as unsupported if the dispatcher could not pass its arguments.
pub fn mark_if_uncallable(entry: &mut Entry) {
    let is_half = |param: &Param| param.kind == ParamKind::Float && param.size == 2;
    let reason = match &entry.signature {
        Signature::Unknown => "its parameters are not recorded; call it from a C function",
        // Versions of clang differ on how it is passed.
        Signature::Known(params) if params.iter().any(is_half) => {
            "it takes a 16-bit float by value; pass a `float`"
        }
        _ => return,
    };
    entry.signature = Signature::Unsupported(reason.into());
}

fn params(entry: &Entry) -> Option<&[Param]> {
    match &entry.signature {
        Signature::Known(params) => Some(params),
        _ => None,
    }
}

/// Where the sizes of the parameters start.
fn sizes_offset(entries: &[Entry], frames: &Frames) -> usize {
    4 + KERNEL_SIZE * entries.len() + 4 * frames.sizes.len()
}

pub fn size(entries: &[Entry], frames: &Frames) -> usize {
    sizes_offset(entries, frames) + entries.iter().filter_map(params).flatten().count()
}

/// Writes the table into `library`, of which `linked` is a copy.
pub fn fill(
    library: &mut [u8],
    linked: &Elf<'_>,
    entries: &[Entry],
    frames: &Frames,
) -> Result<()> {
    // Linking made hidden symbols local, so a name may occur twice. The user's object comes first,
    // so the first occurrence is the user's.
    let mut addresses = HashMap::new();
    for symbol in linked.symbols() {
        addresses.entry(symbol.name().unwrap_or_default()).or_insert(symbol.address());
    }
    let missing_symbol = |name: &str| {
        error!(Compile, "the linker dropped {name:?}; a kernel must be in the section `.text`")
    };
    let address = |name: &str| addresses.get(name).copied().ok_or_else(|| missing_symbol(name));
    let table = address(SYMBOL)?;
    let (mut words, mut sizes) = (vec![entries.len() as u32], Vec::new());
    for entry in entries {
        let sizes_at = sizes_offset(entries, frames) + sizes.len();
        words.extend(match params(entry) {
            Some(params) => {
                sizes.extend(params.iter().map(|param| param.size as u8));
                let code = address(&entry.name)?.wrapping_sub(table);
                [
                    code as u32,
                    params.len() as u32,
                    sizes_at as u32,
                    frames.index(&entry.name) as u32,
                ]
            }
            None => [0; 4],
        });
    }
    words.extend(&frames.sizes);
    let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).chain(sizes).collect();
    let section = linked.section_by_name(".rodata").filter(|section| section.address() == table);
    let start = section.and_then(|section| section.file_range()).map(|(start, _)| start as usize);
    let destination = start.and_then(|start| library.get_mut(start..start + bytes.len()));
    destination.ok_or_else(|| missing_symbol(SYMBOL))?.copy_from_slice(&bytes);
    Ok(())
}
