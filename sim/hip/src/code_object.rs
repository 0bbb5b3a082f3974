//! Reads an AMD code object: its kernels from the metadata note, and the source of their twins.

use object::elf::{EM_AMDGPU, ET_DYN, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol};
use rmpv::Value;
use tgrt_sim_machine::module::{Image, Kernel, Param};
use tgrt_sim_machine::status::{INVALID_IMAGE, NO_BINARY_FOR_GPU, Result};

use crate::twin;

pub const ARCHITECTURE: &str = "gfx1100";
const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const NT_AMDGPU_METADATA: u32 = 32;
/// The names of the array that holds the twin's source. C++ mangles the name to the second form if
/// the array is `const` and not `extern`.
const TWIN_SYMBOLS: [&str; 2] = ["tgrt_sim_twin", "_ZL13tgrt_sim_twin"];

type Elf<'a> = ElfFile64<'a, LE>;

/// # Safety
/// `image` must be a whole code object or bundle, or be readable up to where it differs from one.
pub unsafe fn read(image: *const u8) -> Result<Image> {
    // SAFETY: guaranteed by the caller.
    let elf = Elf::parse(unsafe { find_elf(image) }?).map_err(|_| INVALID_IMAGE)?;
    let header = elf.elf_header();
    if header.e_machine(LE) != EM_AMDGPU || header.e_type(LE) != ET_DYN {
        return Err(INVALID_IMAGE);
    }
    let metadata = metadata(&elf).ok_or(INVALID_IMAGE)?;
    if !metadata["amdhsa.target"].as_str().is_some_and(is_our_target) {
        return Err(NO_BINARY_FOR_GPU);
    }
    let kernels = list(&metadata["amdhsa.kernels"]).map(kernel).collect::<Option<_>>();
    let code = match twin_source(&elf) {
        Some(source) => twin::compile(&source),
        None => Err(format!("its code object has no twin: define `{}`", TWIN_SYMBOLS[0])),
    };
    Ok(Image { kernels: kernels.ok_or(INVALID_IMAGE)?, code })
}

fn is_our_target(target: &str) -> bool {
    target.rsplit('-').next() == Some(ARCHITECTURE)
}

/// Returns the ELF file in a code object or bundle. HIP's API passes no size, so that is read from
/// the headers.
unsafe fn find_elf<'a>(image: *const u8) -> Result<&'a [u8]> {
    // SAFETY: each range comes from a header that has already been read.
    let bytes = |at: u64, size: u64| unsafe {
        std::slice::from_raw_parts(image.add(at as usize), size as usize)
    };
    let starts_with = |magic: &[u8]| (0..).zip(magic).all(|(at, &byte)| bytes(at, 1) == [byte]);
    if starts_with(b"\x7fELF") {
        let header = FileHeader64::<LE>::parse(bytes(0, 64)).map_err(|_| INVALID_IMAGE)?;
        let table = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
        return Ok(bytes(0, header.e_shoff(LE) + table));
    }
    if !starts_with(BUNDLE_MAGIC) {
        return Err(INVALID_IMAGE);
    }
    let u64_at = |at| u64::from_le_bytes(bytes(at, 8).as_chunks().0[0]);
    // A bundle has a count of entries, then each entry's offset, size, name length and name.
    let mut at = BUNDLE_MAGIC.len() as u64 + 8;
    for _ in 0..u64_at(at - 8) {
        let (offset, size, name_size) = (u64_at(at), u64_at(at + 8), u64_at(at + 16));
        if str::from_utf8(bytes(at + 24, name_size)).is_ok_and(is_our_target) {
            return Ok(bytes(offset, size));
        }
        at += 24 + name_size;
    }
    Err(NO_BINARY_FOR_GPU)
}

fn metadata(elf: &Elf) -> Option<Value> {
    let segments = elf.elf_program_headers().iter();
    let notes = segments.filter_map(|segment| segment.notes(LE, elf.data()).ok()?).flatten();
    let mut notes = notes.map_while(|note| note.ok());
    let note = notes.find(|it| it.name() == b"AMDGPU" && it.n_type(LE).0 == NT_AMDGPU_METADATA)?;
    rmpv::decode::read_value(&mut note.desc()).ok()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    value.as_u64()?.try_into().ok()
}

fn kernel(entry: &Value) -> Option<Kernel> {
    let mut params = Vec::new();
    for argument in list(&entry[".args"]) {
        let kind = argument[".value_kind"].as_str()?;
        // The runtime appends the hidden arguments itself.
        if !kind.starts_with("hidden_") {
            let (offset, size) = (number(&argument[".offset"])?, number(&argument[".size"])?);
            params.push(Param { offset, size, is_buffer: kind == "global_buffer" });
        }
    }
    let required_block_sizes: Vec<u32> =
        list(&entry[".reqd_workgroup_size"]).filter_map(number).collect();
    Some(Kernel {
        name: entry[".name"].as_str()?.into(),
        params,
        static_shared: number(&entry[".group_segment_fixed_size"])?,
        max_threads: number(&entry[".max_flat_workgroup_size"])?,
        required_block: required_block_sizes.try_into().ok(),
    })
}

fn twin_source(elf: &Elf) -> Option<String> {
    let mut symbols = elf.symbols().chain(elf.dynamic_symbols());
    let symbol = symbols.find(|it| it.name().is_ok_and(|name| TWIN_SYMBOLS.contains(&name)))?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    let bytes = section.data_range(symbol.address(), symbol.size()).ok()??;
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}
