//! Loads a relocatable ELF object into this process, without a linker or a file.
//!
//! An image has a code part and a data part. The code part holds code, constants, the global offset
//! table (GOT) and call stubs. It is relocated in ordinary vectors and then copied to executable
//! memory. The data part holds writable data, and is placed nearby. Calls to distant imports go
//! through the stubs.

mod aarch64;
mod float16;
mod heap;
mod imports;
mod layout;
mod x86_64;

use std::collections::HashMap;

use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolIndex,
    SymbolKind, SymbolSection, elf::RelocationType,
};

use crate::compile::elf::{self, Aligned, Elf, malformed};
use crate::compile::target::Arch;
use crate::error::{Result, bail, error};
use crate::os::compiler_runtime;
use heap::ImageMemory;
use layout::{Layout, Place};

/// A loaded object.
pub struct Image {
    entries: HashMap<String, usize>,
    /// The functions that the object may have registered as exit or fork handlers.
    handlers: Vec<usize>,
    _memory: ImageMemory,
}

impl Drop for Image {
    fn drop(&mut self) {
        for &function in &self.handlers {
            // SAFETY: the code stays loaded until `_memory` is dropped.
            unsafe { compiler_runtime::release_handler(function) };
        }
    }
}

impl Image {
    pub fn entry(&self, name: &str) -> Result<usize> {
        self.entries
            .get(name)
            .copied()
            .ok_or_else(|| malformed(format_args!("it has no function {name:?}")))
    }
}

/// What differs between architectures.
struct Machine {
    /// Whether a relocation reads its symbol's address from the GOT.
    needs_got: fn(RelocationType) -> bool,
    /// Whether a relocation holds an absolute address in 32 bits.
    needs_low_address: fn(RelocationType) -> bool,
    /// Returns the code of a stub at address `at` that jumps to the address stored at
    /// `table_entry`.
    stub: fn(at: u64, table_entry: u64) -> [u8; layout::STUB_SIZE],
    apply: fn(&Fixup, &mut [u8]) -> Result<(), RelocationError>,
}

/// One relocation, with every address resolved.
struct Fixup {
    kind: RelocationType,
    /// The final address of the bytes to patch.
    place: u64,
    symbol: u64,
    addend: i64,
    /// The addresses of the GOT, of the symbol's entry in it, and of the symbol's stub if it is an
    /// import.
    table: u64,
    table_entry: u64,
    stub: Option<u64>,
}

enum RelocationError {
    UnknownKind,
    OutOfRange,
    PastSectionEnd,
}

/// Stores the low `N` bytes of `value`.
fn store<const N: usize>(bytes: &mut [u8], value: u64) -> Result<(), RelocationError> {
    bytes
        .get_mut(..N)
        .ok_or(RelocationError::PastSectionEnd)?
        .copy_from_slice(&value.to_le_bytes()[..N]);
    Ok(())
}

/// Returns `value` if it fits in a signed field of `bits` bits.
fn signed(value: u64, bits: u32) -> Result<u64, RelocationError> {
    if matches!((value as i64) >> (bits - 1), 0 | -1) {
        Ok(value)
    } else {
        Err(RelocationError::OutOfRange)
    }
}

pub fn load(object: &[u8], host: Arch) -> Result<Image> {
    let aligned = Aligned::new(object);
    let (file, arch) = aligned.parse()?;
    if arch != host {
        bail!(Unsupported, "the object is for {arch}, but this machine is {host}");
    }
    let machine = if arch == Arch::X86_64 { &x86_64::MACHINE } else { &aarch64::MACHINE };
    let layout = Layout::plan(&file, machine)?;
    let memory = heap::reserve(&layout.request)?;
    let linker = Linker { file: &file, machine, layout: &layout, memory: &memory };
    memory.write_code(&linker.link()?)?;
    let entries = elf::entry_symbols(&file)
        .map(|(name, symbol)| Ok((name.into(), linker.address(symbol.index())? as usize)));
    let (entries, handlers) = (entries.collect::<Result<_>>()?, linker.handlers());
    Ok(Image { entries, handlers, _memory: memory })
}

/// The offset, type, symbol and addend of each relocation of `section`.
fn relocations<'a>(
    section: &impl ObjectSection<'a>,
) -> impl Iterator<Item = Result<(u64, RelocationType, SymbolIndex, i64)>> {
    section.relocations().filter_map(|(offset, relocation)| {
        match (relocation.flags(), relocation.target()) {
            (RelocationFlags::Elf { r_type: RelocationType(0) }, _) => None,
            (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol))
                if !relocation.has_implicit_addend() =>
            {
                Some(Ok((offset, r_type, symbol, relocation.addend())))
            }
            _ => Some(Err(malformed("a relocation has no symbol or no addend"))),
        }
    })
}

struct Linker<'a> {
    file: &'a Elf<'a>,
    machine: &'a Machine,
    layout: &'a Layout,
    memory: &'a ImageMemory,
}

impl Linker<'_> {
    fn resolve(&self, place: Place) -> u64 {
        match place {
            Place::Code(offset) => (self.memory.code_address() + offset) as u64,
            Place::Data(offset) => (self.memory.data_address() + offset) as u64,
        }
    }

    /// Returns the functions that the object may register as handlers: all of them if it imports a
    /// function such as `atexit`, and otherwise none.
    fn handlers(&self) -> Vec<usize> {
        let mut names = self.file.symbols().filter_map(|symbol| symbol.name().ok());
        let registers_handlers = names.any(|name| compiler_runtime::REGISTRARS.contains(&name));
        let functions = self.file.symbols().filter(|symbol| {
            registers_handlers
                && symbol.kind() == SymbolKind::Text
                && symbol.section_index().is_some()
        });
        functions.filter_map(|symbol| Some(self.address(symbol.index()).ok()? as usize)).collect()
    }

    fn address(&self, index: SymbolIndex) -> Result<u64> {
        if let Some(&(place, _)) = self.layout.variables.get(&index) {
            return Ok(self.resolve(place));
        }
        let symbol = self.file.symbol_by_index(index).map_err(malformed)?;
        let name = || symbol.name().unwrap_or("?");
        match symbol.section() {
            SymbolSection::Section(section) => match self.layout.sections.get(&section) {
                Some(&place) => Ok(self.resolve(place).wrapping_add(symbol.address())),
                None => {
                    Err(malformed(format_args!("`{}` is in a section that is not loaded", name())))
                }
            },
            SymbolSection::Common => self
                .layout
                .commons
                .get(&index)
                .map(|&place| self.resolve(place))
                .ok_or_else(|| malformed("a common symbol")),
            SymbolSection::Absolute => Ok(symbol.address()),
            _ if name() == "_GLOBAL_OFFSET_TABLE_" => Ok(self.resolve(self.layout.table_entry(0))),
            _ => (imports::address(name()).map(|address| address as u64))
                .or(symbol.is_weak().then_some(0))
                .ok_or_else(|| {
                    error!(
                        Compile,
                        "undefined symbol `{}`: it is not in the source, the C library or libm",
                        name()
                    )
                }),
        }
    }

    /// Fills in the writable data, and returns the pieces of the code part with their offsets.
    fn link(&self) -> Result<Vec<(usize, Vec<u8>)>> {
        let rows = self.layout.table.len();
        let (mut table, mut stubs) = (vec![[0; 8]; rows], vec![[0; layout::STUB_SIZE]; rows]);
        let mut addresses = HashMap::new();
        for (&symbol, &row) in &self.layout.table {
            let (entry, stub) = (self.layout.table_entry(row), self.layout.stub(row));
            table[row] = addresses.entry(symbol).or_insert(self.address(symbol)?).to_le_bytes();
            stubs[row] = (self.machine.stub)(self.resolve(stub), self.resolve(entry));
        }
        let mut code = vec![
            (self.layout.table_entry(0).offset(), table.into_flattened()),
            (self.layout.stub(0).offset(), stubs.into_flattened()),
        ];
        let variables = self.layout.variables.values();
        code.extend(variables.map(|(place, contents)| (place.offset(), contents.clone())));
        for section in self.file.sections() {
            let Some(&place) = self.layout.sections.get(&section.index()) else { continue };
            // A zero-filled section has no bytes in the file, so its pages are never touched.
            let mut bytes = section.data().map_err(malformed)?.to_vec();
            for relocation in relocations(&section) {
                let (offset, kind, symbol, addend) = relocation?;
                let address =
                    addresses.get(&symbol).copied().map_or_else(|| self.address(symbol), Ok)?;
                let fixup = self.fixup(
                    kind,
                    self.resolve(place).wrapping_add(offset),
                    symbol,
                    address,
                    addend,
                );
                let field = bytes.get_mut(offset as usize..).ok_or(RelocationError::PastSectionEnd);
                field
                    .and_then(|field| (self.machine.apply)(&fixup, field))
                    .map_err(|error| self.explain(error, kind, symbol))?;
            }
            match place {
                Place::Code(offset) => code.push((offset, bytes)),
                Place::Data(offset) => self.memory.write_data(offset, &bytes),
            }
        }
        Ok(code)
    }

    fn fixup(
        &self,
        kind: RelocationType,
        place: u64,
        symbol: SymbolIndex,
        address: u64,
        addend: i64,
    ) -> Fixup {
        let row = self.layout.table.get(&symbol).copied();
        let is_import = self.file.symbol_by_index(symbol).is_ok_and(|symbol| symbol.is_undefined());
        Fixup {
            kind,
            place,
            symbol: address,
            addend,
            table: self.resolve(self.layout.table_entry(0)),
            table_entry: self.resolve(self.layout.table_entry(row.unwrap_or(0))),
            stub: row.filter(|_| is_import).map(|row| self.resolve(self.layout.stub(row))),
        }
    }

    fn explain(
        &self,
        error: RelocationError,
        kind: RelocationType,
        symbol: SymbolIndex,
    ) -> crate::Error {
        let name =
            self.file.symbol_by_index(symbol).and_then(|symbol| symbol.name()).unwrap_or("?");
        match error {
            RelocationError::UnknownKind => error!(
                Unsupported,
                "relocation type {} (for `{name}`) is not supported; compile with -fPIC and no thread-local variables",
                kind.0
            ),
            RelocationError::OutOfRange => error!(
                Compile,
                "`{name}` is out of reach of relocation type {}; compile with -fPIC", kind.0
            ),
            RelocationError::PastSectionEnd => malformed("a relocation lies outside its section"),
        }
    }
}
