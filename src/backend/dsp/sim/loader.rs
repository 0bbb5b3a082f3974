//! Links a Hexagon shared object into the arena, as the DSP's own loader would.

use std::sync::Arc;

use object::read::elf::{ElfFile32, ProgramHeader};
use object::{
    LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, elf,
};

use super::arena::{Arena, Region};
use crate::backend::dsp::hexagon::DISPATCHER;
use crate::error::{Error, Result, bail, error};

/// The largest page size of any version of qemu. Code gets whole pages, because the guest remaps
/// them.
const PAGE: usize = 64 << 10;

const R_HEX_32: u32 = 6;
const R_HEX_GLOB_DAT: u32 = 33;
const R_HEX_JMP_SLOT: u32 = 34;
const R_HEX_RELATIVE: u32 = 35;

type File<'a> = ElfFile32<'a, LittleEndian>;

fn damaged(what: impl std::fmt::Display) -> Error {
    error!(InvalidArgument, "the Hexagon shared object is damaged: {what}")
}

/// Loads the object, and returns its memory and the guest's address of its dispatcher. `imports`
/// lists the functions that it may call.
pub fn load(arena: &Arc<Arena>, bytes: &[u8], imports: &[(&str, u32)]) -> Result<(Region, u32)> {
    let file = File::parse(bytes).map_err(damaged)?;
    let segments = file.elf_program_headers().iter();
    let segments: Vec<_> =
        segments.filter(|segment| segment.p_type(LittleEndian) == elf::PT_LOAD).collect();
    let start = |segment: &elf::ProgramHeader32<_>| segment.p_vaddr(LittleEndian) as usize;
    let ends =
        segments.iter().map(|segment| start(segment) + segment.p_memsz(LittleEndian) as usize);
    let size = ends.max().unwrap_or(0);
    let region = arena.allocate(size, PAGE)?;
    let write = |offset: usize, bytes: &[u8]| {
        if offset + bytes.len() > size {
            return Err(damaged("it writes outside itself"));
        }
        // SAFETY: the range is inside the region, which nothing else knows of yet.
        unsafe { region.start().as_ptr().add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    };
    for segment in segments {
        let data =
            segment.data(LittleEndian, bytes).map_err(|()| damaged("a segment is cut off"))?;
        write(start(segment), data)?;
    }
    let base = region.guest_range().start;
    for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let target = match relocation.flags() {
            RelocationFlags::Elf { r_type } if r_type.0 == R_HEX_RELATIVE => base,
            RelocationFlags::Elf { r_type }
                if matches!(r_type.0, R_HEX_32 | R_HEX_GLOB_DAT | R_HEX_JMP_SLOT) =>
            {
                resolve(&file, relocation.target(), base, imports)?
            }
            other => bail!(
                Unsupported,
                "the Hexagon code has the relocation {other:?}; does it use thread-local data?"
            ),
        };
        write(offset as usize, &target.wrapping_add(relocation.addend() as u32).to_le_bytes())?;
    }
    let entry = file
        .dynamic_symbols()
        .find(|symbol| symbol.name() == Ok(DISPATCHER) && !symbol.is_undefined());
    let entry = entry.ok_or_else(|| damaged(format_args!("it has no {DISPATCHER}")))?;
    if entry.address() >= size as u64 {
        return Err(damaged("its dispatcher is outside its segments"));
    }
    Ok((region, base + entry.address() as u32))
}

fn resolve(
    file: &File<'_>,
    target: RelocationTarget,
    base: u32,
    imports: &[(&str, u32)],
) -> Result<u32> {
    let (RelocationTarget::Symbol(index), Some(symbols)) = (target, file.dynamic_symbol_table())
    else {
        return Ok(0);
    };
    let symbol = symbols.symbol_by_index(index).map_err(damaged)?;
    if !symbol.is_undefined() {
        return Ok(base.wrapping_add(symbol.address() as u32));
    }
    let name = symbol.name().map_err(damaged)?;
    let import = imports.iter().find(|&&(known, _)| known == name).map(|&(_, address)| address);
    (import.or(symbol.is_weak().then_some(0)))
        .ok_or_else(|| error!(Compile, "the code uses {name:?}, which DSP:SIM does not have"))
}
