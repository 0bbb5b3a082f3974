//! ELF files for use as seeds: from the stored fixtures, from the installed compilers, or built here.

use std::path::Path;
use std::process::Command;

use object::elf::{self, Machine};
use tgrt::Binary;
use tgrt::fuzzing;

use crate::Writer;
use crate::format::Context;

pub const X86_64: &[u8] = include_bytes!("../../tests/fixtures/v1-x86-64.tgbin");
pub const AARCH64: &[u8] = include_bytes!("../../tests/fixtures/v1-aarch64.tgbin");
pub const HEXAGON: &[u8] = include_bytes!("../../tests/fixtures/v1-hexagonv65.tgbin");

pub const CODE: u64 = elf::SHF_ALLOC.0 | elf::SHF_EXECINSTR.0;

/// Returns the machine code in a stored binary.
pub fn stored(binary: &[u8]) -> Vec<u8> {
    fuzzing::code(&Binary::from_bytes(binary).unwrap()).into()
}

/// Compiles a file in tests/robustness/kernels with each installed C compiler, as a user's build would.
pub fn compiled(context: &Context, file: &str, flags: &[&str]) -> Vec<Vec<u8>> {
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/robustness/kernels").join(file);
    let compile = |compiler| {
        let (mut command, path) = (Command::new(compiler), context.path("object.o"));
        let status =
            command.args(flags).arg("-c").arg(&source).arg("-o").arg(&path).status().ok()?;
        assert!(status.success(), "{command:?}");
        std::fs::read(path).ok()
    };
    let objects: Vec<_> = ["cc", "clang-19"].into_iter().filter_map(compile).collect();
    assert!(!objects.is_empty(), "there is no C compiler");
    objects
}

/// Compiles a kernel with every class of parameter, if the vendor's compiler is installed. That is
/// too slow for `make test`, so only the build for `make fuzz` does it.
pub fn from_vendor(target: &str) -> Option<Binary> {
    let source = include_bytes!("../../tests/gpu_compiling/kernels/types.cu");
    let compile = || tgrt::compile(&target.parse()?, &[source], &Default::default());
    let binaries = cfg!(fuzzing).then(compile)?;
    binaries.inspect_err(|error| eprintln!("no seed for {target}: {error}")).ok()?.pop()
}

#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub name: &'a str,
    pub kind: u32,
    pub flags: u64,
    pub bytes: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Self {
        Self { name, kind: elf::SHT_PROGBITS.0, flags: 0, bytes }
    }
}

/// Builds a 64-bit ELF file. Section 1 is `.text`, and `sections` follow it. Each of `functions` is
/// a symbol at the start of `.text`, with the flag that marks a CUDA kernel.
pub fn build(machine: Machine, functions: &[&str], sections: &[Section<'_>]) -> Vec<u8> {
    let mut names = vec![0];
    let mut name = |text: &str| {
        names.extend(text.bytes().chain([0]));
        (names.len() - text.len() - 1) as u32
    };
    let mut symbols = Writer(vec![0; 24]);
    for function in functions {
        symbols.u32(name(function)).u32(0x0001_1012).u64(0).u64(0);
    }
    let own = |name, kind, flags, bytes| Section { name, kind, flags, bytes };
    let mut all = vec![own(".text", elf::SHT_PROGBITS.0, CODE, &[0xc3; 4])];
    all.extend(sections);
    all.push(own(".symtab", elf::SHT_SYMTAB.0, 0, &symbols.0));
    let mut offsets: Vec<_> = all.iter().map(|section| name(section.name)).collect();
    offsets.push(name(".strtab"));
    all.push(own(".strtab", elf::SHT_STRTAB.0, 0, &names));

    let (mut data, mut table, last) = (Vec::new(), Writer(vec![0; 64]), all.len() as u32);
    for (section, name) in all.iter().zip(offsets) {
        let (link, entry) = if section.kind == elf::SHT_SYMTAB.0 { (last, 24) } else { (0, 0) };
        table.u32(name).u32(section.kind).u64(section.flags).u64(0).u64(64 + data.len() as u64);
        table.u64(section.bytes.len() as u64).u32(link).u32(0).u64(4).u64(entry);
        data.extend(section.bytes);
        data.resize(data.len().next_multiple_of(8), 0);
    }
    let is_linked = [elf::EM_AMDGPU, elf::EM_CUDA].contains(&machine);
    let mut header = Writer(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".into());
    header.u32(u32::from(machine.0) << 16 | if is_linked { 3 } else { 1 }).u32(1).u64(0).u64(0);
    // In a cubin, these flags say sm_90.
    header.u64(64 + data.len() as u64).u32(90).u32(64).u32(64 << 16).u32(last << 16 | (last + 1));
    [header.0, data, table.0].concat()
}

/// A cubin whose kernel `k` has these attributes.
pub fn cubin(attributes: &[u8]) -> Vec<u8> {
    build(elf::EM_CUDA, &["k"], &[Section::new(".nv.info.k", attributes)])
}

/// An AMDGPU code object with this metadata.
pub fn code_object(metadata: &[u8]) -> Vec<u8> {
    let mut note = Writer::default();
    note.u32(7).u32(metadata.len() as u32).u32(32).0.extend(b"AMDGPU\0\0".iter().chain(metadata));
    note.0.resize(note.0.len().next_multiple_of(4), 0);
    let section = Section { kind: elf::SHT_NOTE.0, ..Section::new(".note", &note.0) };
    build(elf::EM_AMDGPU, &["k"], &[section])
}
