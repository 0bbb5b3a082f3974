//! Decides where each section, common symbol, GOT entry and stub of an object goes.

use std::collections::{BTreeMap, HashMap};

use object::{
    Object, ObjectSection, ObjectSymbol, SectionFlags, SectionIndex, SymbolIndex, SymbolKind, elf,
};

use super::heap::{Extent, Request};
use super::{Machine, relocations};
use crate::compile::elf::{Elf, malformed};
use crate::error::{Result, bail};
use crate::os::compiler_runtime;

pub const STUB_SIZE: usize = 16;
/// The size limit of the code part and of the data part. Everything must stay within reach of
/// 32-bit relative addressing, with room for padding.
const MAX_PART: u64 = 1 << 30;
const MAX_ALIGNMENT: u64 = 2 << 20;

/// An offset into one of an image's two parts.
#[derive(Clone, Copy)]
pub enum Place {
    Code(usize),
    Data(usize),
}

impl Place {
    pub fn offset(self) -> usize {
        let (Self::Code(offset) | Self::Data(offset)) = self;
        offset
    }
}

#[derive(Default)]
pub struct Layout {
    pub request: Request,
    pub sections: HashMap<SectionIndex, Place>,
    pub commons: HashMap<SymbolIndex, Place>,
    /// Variables of the compiler's runtime, with their contents. They are copied into the image,
    /// because code addresses them with 32-bit offsets.
    pub variables: HashMap<SymbolIndex, (Place, Vec<u8>)>,
    /// The index of each symbol that has a GOT entry and a stub.
    pub table: HashMap<SymbolIndex, usize>,
    table_start: usize,
    stubs_start: usize,
}

impl Layout {
    pub fn plan(file: &Elf<'_>, machine: &Machine) -> Result<Self> {
        let mut layout = Self::default();
        // Instructions come first and stubs next, so that constants cannot push a stub out of
        // a branch's reach.
        let mut constants = BTreeMap::new();
        for section in file.sections() {
            let SectionFlags::Elf { sh_type, sh_flags } = section.flags() else { continue };
            let name = section.name().map_err(malformed)?;
            // Nothing unwinds through a kernel, and only a linker reads notes.
            if !sh_flags.contains(elf::SHF_ALLOC)
                || name == ".eh_frame"
                || name == ".sframe"
                || sh_type == elf::SHT_NOTE
            {
                continue;
            }
            if sh_flags.contains(elf::SHF_TLS) {
                bail!(Unsupported, "kernels cannot have thread-local variables");
            }
            if [elf::SHT_INIT_ARRAY, elf::SHT_FINI_ARRAY, elf::SHT_PREINIT_ARRAY].contains(&sh_type)
            {
                bail!(
                    Unsupported,
                    "kernels cannot have constructors or destructors; launch such code as a kernel"
                );
            }
            let (size, alignment) = (section.size(), section.align());
            if sh_flags.contains(elf::SHF_EXECINSTR) {
                let offset = append(&mut layout.request.code, size, alignment.max(4))?;
                layout.sections.insert(section.index(), Place::Code(offset));
            } else if sh_flags.contains(elf::SHF_WRITE) && !name.starts_with(".data.rel.ro") {
                let offset = append(&mut layout.request.data, size, alignment)?;
                layout.sections.insert(section.index(), Place::Data(offset));
            } else {
                constants.insert(section.index().0, (size, alignment));
            }
            for relocation in relocations(&section) {
                let (_, kind, symbol, _) = relocation?;
                layout.request.low_addresses |= (machine.needs_low_address)(kind);
                if (machine.needs_got)(kind)
                    || file.symbol_by_index(symbol).map_err(malformed)?.is_undefined()
                {
                    let row = layout.table.len();
                    layout.table.entry(symbol).or_insert(row);
                }
            }
        }
        let rows = layout.table.len() as u64;
        layout.stubs_start =
            append(&mut layout.request.code, rows * STUB_SIZE as u64, STUB_SIZE as u64)?;
        layout.table_start = append(&mut layout.request.code, rows * 8, 8)?;
        for (index, (size, alignment)) in constants {
            let offset = append(&mut layout.request.code, size, alignment)?;
            layout.sections.insert(SectionIndex(index), Place::Code(offset));
        }
        layout.place_symbols(file)?;
        Ok(layout)
    }

    fn place_symbols(&mut self, file: &Elf<'_>) -> Result<()> {
        for symbol in file.symbols() {
            let raw = symbol.elf_symbol();
            if raw.st_type() == elf::STT_GNU_IFUNC || symbol.kind() == SymbolKind::Tls {
                bail!(
                    Unsupported,
                    "`{}` is an ifunc or is thread-local, which kernels cannot use",
                    symbol.name().unwrap_or("?")
                );
            }
            let name = symbol.name().ok().filter(|_| symbol.is_undefined());
            if let Some(contents) = name.and_then(compiler_runtime::variable) {
                let offset = append(&mut self.request.code, contents.len() as u64, 8)?;
                self.variables.insert(symbol.index(), (Place::Code(offset), contents));
            }
            if symbol.is_common() {
                let offset = append(
                    &mut self.request.data,
                    symbol.size(),
                    raw.st_value.get(object::LittleEndian),
                )?;
                self.commons.insert(symbol.index(), Place::Data(offset));
            }
        }
        Ok(())
    }

    pub fn table_entry(&self, row: usize) -> Place {
        Place::Code(self.table_start + row * 8)
    }

    pub fn stub(&self, row: usize) -> Place {
        Place::Code(self.stubs_start + row * STUB_SIZE)
    }
}

/// Reserves `size` bytes at the end of a part, and returns their offset.
fn append(part: &mut Extent, size: u64, alignment: u64) -> Result<usize> {
    let alignment = alignment.max(1);
    if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
        bail!(
            Unsupported,
            "a section asks for an alignment of {alignment}; the limit is a power of two up to 2 MiB"
        );
    }
    let start = part.size.next_multiple_of(alignment as usize);
    if size > MAX_PART || start as u64 + size > MAX_PART {
        bail!(
            Unsupported,
            "the code or its static data is larger than the limit of 1 GiB; pass large arrays as buffers"
        );
    }
    part.size = start + size as usize;
    part.alignment = part.alignment.max(alignment as usize);
    Ok(start)
}
