//! Reads a relocatable ELF object's target, entry points and signatures.

use std::collections::HashSet;

use object::elf::Machine;
use object::read::elf::ElfFile64;
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol,
    SectionKind, SymbolKind,
};

pub use super::dwarf::Origin;
use super::target::{Arch, system_suffix};
use super::{Binary, Entry, Format, Signature, dwarf};
use crate::error::{Error, Result, bail, error};

/// The section in which libtgrt has the compiler record the enabled CPU features, as `+a+b`.
pub const FEATURES_SECTION: &str = ".tgrt.features";

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF")
}

/// Refuses the native object formats of Windows and macOS, by their first bytes.
pub fn refuse_other_formats(bytes: &[u8]) -> Result<()> {
    let format = match bytes {
        [0x64, 0x86 | 0xaa, ..] | [0, 0, 0xff, 0xff, ..] => "a COFF object",
        [b'M', b'Z', ..] => "a Windows program or DLL",
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => "a Mach-O file",
        _ => return Ok(()),
    };
    bail!(
        Unsupported,
        "the file is {format}, but libtgrt loads only relocatable ELF objects, on every system; compile the source with `tgrt compile`"
    )
}

/// The kind of processor that `bytes` are for, if they are an ELF file.
pub fn machine(bytes: &[u8]) -> Option<Machine> {
    let field = bytes.get(18..)?.first_chunk().filter(|_| is_elf(bytes))?;
    Some(Machine(u16::from_le_bytes(*field)))
}

pub fn malformed(cause: impl std::fmt::Display) -> Error {
    error!(InvalidArgument, "the ELF object is truncated or malformed: {cause}")
}

/// A copy of an ELF file at an 8-byte-aligned address, so that its headers can be read in place.
pub struct Aligned {
    words: Vec<u64>,
    length: usize,
}

impl Aligned {
    pub fn new(bytes: &[u8]) -> Self {
        let mut words = vec![0; bytes.len().div_ceil(8)];
        object::pod::bytes_of_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self { words, length: bytes.len() }
    }

    pub fn bytes(&self) -> &[u8] {
        &object::pod::bytes_of_slice(&self.words)[..self.length]
    }

    /// Parses a file, and checks that all its sections and segments are present. A driver receives
    /// such a file with no length, and would read past the end of a truncated one.
    pub fn parse_whole(&self) -> Result<Elf<'_>> {
        let file = Elf::parse(self.bytes()).map_err(malformed)?;
        file.sections().try_for_each(|section| section.data().map(drop)).map_err(malformed)?;
        file.segments().try_for_each(|segment| segment.data().map(drop)).map_err(malformed)?;
        check_expansion(&file).map(|()| file)
    }

    pub fn parse(&self) -> Result<(Elf<'_>, Arch)> {
        let bytes = self.bytes();
        if bytes.get(4..6).is_some_and(|class_and_order| class_and_order != [2, 1]) {
            bail!(
                Unsupported,
                "the ELF object is 32-bit or big-endian; only x86-64 and aarch64 objects load"
            );
        }
        let file = Elf::parse(bytes).map_err(malformed)?;
        if file.kind() != ObjectKind::Relocatable {
            bail!(
                Unsupported,
                "the ELF file is a linked program or library; a relocatable object, as `cc -c` makes, is needed"
            );
        }
        check_expansion(&file)?;
        match file.architecture() {
            Architecture::X86_64 => Ok((file, Arch::X86_64)),
            Architecture::Aarch64 => Ok((file, Arch::Aarch64)),
            other => bail!(
                Unsupported,
                "the ELF object is for {other:?}; only x86-64 and aarch64 objects load"
            ),
        }
    }
}

/// Refuses a file whose sections and names add up to far more than its size. Many of them can point
/// at the same bytes, and each gets copied, so a small file could otherwise exhaust memory.
fn check_expansion(file: &Elf<'_>) -> Result<()> {
    let sections = file.sections().flat_map(|section| [section.data(), section.name_bytes()]);
    let mut parts = sections.chain(file.symbols().map(|symbol| symbol.name_bytes())).flatten();
    let left = parts.try_fold(16 * file.data().len(), |left, part| left.checked_sub(part.len()));
    left.map(drop)
        .ok_or_else(|| malformed("its sections or names use the same bytes over and over"))
}

/// The global symbols in code sections. Untyped symbols count, since assembly often omits the type.
pub fn entry_symbols<'a: 'file, 'file, File: Object<'a>>(
    file: &'file File,
) -> impl Iterator<Item = (&'a str, File::Symbol<'file>)> {
    file.symbols().filter_map(|symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let is_code = section.kind() == SectionKind::Text && symbol.kind() != SymbolKind::Data;
        (symbol.is_global() && is_code && symbol.address() < section.size())
            .then_some((symbol.name().ok()?, symbol))
    })
}

/// An entry for each of the [`entry_symbols`], with its signature from the debug information.
pub fn entries<'a>(file: &impl Object<'a>, origin: Origin) -> Result<Vec<Entry>> {
    let names: HashSet<_> = entry_symbols(file).map(|(name, _)| name).collect();
    let mut signatures = match dwarf::signatures(file, origin, |name| names.contains(name)) {
        Ok(signatures) => signatures,
        Err(cause) => bail!(
            InvalidArgument,
            "the object's debug information is malformed ({cause}); strip it to load the code unchecked"
        ),
    };
    Ok(entry_symbols(file)
        .map(|(name, _)| Entry {
            name: name.into(),
            signature: signatures.remove(name).unwrap_or(Signature::Unknown),
        })
        .collect())
}

pub fn to_binary(bytes: &[u8], buffer_alignment: u64, origin: Origin) -> Result<Binary> {
    let aligned = Aligned::new(bytes);
    let (file, arch) = aligned.parse()?;
    let entries = entries(&file, origin)?;
    let features = file.section_by_name(FEATURES_SECTION).and_then(|section| section.data().ok());
    let target = format!(
        "{arch}{}{}",
        system_suffix(&file),
        String::from_utf8_lossy(features.unwrap_or_default())
    );
    Binary::new(&target, buffer_alignment, &entries, &[(Format::Elf, bytes)])
}
