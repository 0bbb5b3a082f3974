//! ELF files: objects for the CPU's loader, the DSP's shared objects, cubins and code objects.

use object::elf::{SHT_NOBITS, SHT_PROGBITS};

use super::binaries::assert_stores;
use super::objects::{self, compiled, from_vendor, stored};
use super::{Format, Scene, signatures};
use crate::backend::link_for_cpu;
use crate::compile::encoding::Writer;
use crate::compile::{self, Binary, elf};
use crate::error::Result;

pub const HOST: Format = Format::new("a relocatable object", host_seeds, read_host);
pub const HEXAGON: Format = Format::new("a Hexagon shared object", hexagon_seeds, read_hexagon);
pub const GPU: Format = Format::new("a GPU's code", gpu_seeds, read_gpu);

fn host_seeds(scene: &Scene) -> Vec<Vec<u8>> {
    let mut seeds =
        Vec::from([objects::X86_64, objects::AARCH64].map(|it| stored(it, compile::Format::Elf)));
    seeds.extend(compiled(scene, "linking.c", &["-O2", "-fPIC", "-fcommon"]));
    seeds.extend(compiled(scene, "add.S", &[]));
    seeds
}

/// Either architecture's objects are linked, whichever this machine is.
fn read_host(_: &Scene, bytes: &[u8]) -> Result<()> {
    let (_, arch) = elf::Aligned::new(bytes).parse()?;
    // Bad debug information must not keep the rest from the loader.
    let (binary, image) = (Binary::from_bytes(bytes), link_for_cpu(bytes, arch));
    let (binary, image) = (binary.inspect(assert_stores)?, image?);
    assert_eq!(binary.code(compile::Format::Elf).unwrap(), bytes);
    for entry in binary.entries() {
        image.entry(&entry.name).unwrap();
    }
    Ok(())
}

/// The stored one is nearly all code and padding, where damage shows nothing. This keeps its
/// headers and tables.
fn hexagon_seeds(_: &Scene) -> Vec<Vec<u8>> {
    let whole = stored(objects::HEXAGON, compile::Format::SharedObject);
    let word = |at: usize| u32::from_le_bytes(*whole[at..].first_chunk().unwrap()) as usize;
    let set = |bytes: &mut [u8], at: usize, value: usize| {
        bytes[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
    };
    let (segments, sections) = (word(44) & 0xffff, word(48) & 0xffff);
    let mut small = whole[..word(28) + 32 * segments].to_vec();
    for segment in (0..segments).map(|index| word(28) + 32 * index) {
        set(&mut small, segment + 4, 0);
        set(&mut small, segment + 16, word(segment + 16).min(16));
    }
    let table = small.len();
    set(&mut small, 32, table);
    small.extend(&whole[word(32)..][..40 * sections]);
    for row in (0..sections).map(|index| 40 * index) {
        let [kind, offset, size] = [4, 16, 20].map(|field| word(word(32) + row + field));
        let is_kept = ![SHT_PROGBITS.0, SHT_NOBITS.0].contains(&(kind as u32));
        let (start, size) = (small.len(), if is_kept { size } else { 0 });
        small.extend(&whole[offset..][..size]);
        small.resize(small.len().next_multiple_of(4), 0);
        set(&mut small, table + row + 16, start);
        set(&mut small, table + row + 20, size);
    }
    vec![small]
}

fn read_hexagon(scene: &Scene, bytes: &[u8]) -> Result<()> {
    let (range, entry) = scene.dsp.link(bytes)?;
    assert!(range.contains(&entry), "the entry {entry:#x} is outside {range:#x?}");
    Ok(())
}

fn gpu_seeds(_: &Scene) -> Vec<Vec<u8>> {
    let code = objects::code_object(&signatures::amd_metadata());
    let mut bundle = Writer(b"__CLANG_OFFLOAD_BUNDLE__".into());
    bundle.u64(2).u64(0).u64(0).bytes("host-x86_64-unknown-linux-gnu");
    bundle
        .u64(160)
        .u64(code.len() as u64)
        .bytes("hipv4-amdgcn-amd-amdhsa--gfx90a")
        .0
        .resize(160, 0);
    let mut seeds = vec![
        objects::cubin(&signatures::cubin_attributes()),
        [bundle.0, code.clone()].concat(),
        code,
    ];
    seeds.extend(from_vendor("sm_90", compile::Format::Cubin));
    seeds.extend(from_vendor("gfx1100", compile::Format::CodeObject));
    seeds
}

pub fn read_gpu(_: &Scene, bytes: &[u8]) -> Result<()> {
    Binary::from_bytes(bytes).map(|binary| assert_stores(&binary))
}
