//! ELF files: objects for the CPU's loader, the DSP's shared objects, cubins and code objects.

use object::elf::{SHT_NOBITS, SHT_PROGBITS};
use tgrt::Binary;
use tgrt::fuzzing::{self, HexagonLinker};

use super::binaries::{self, assert_stores};
use super::signatures;
use crate::Writer;
use crate::format::{Context, Format, Outcome};
use crate::objects::{self, compiled, from_vendor, stored};

pub const FORMATS: &[Format] = &[HOST, HEXAGON, GPU];
pub const HOST: Format = Format::new("a relocatable object", host_seeds, read_host);
pub const HEXAGON: Format = Format::new("a Hexagon shared object", hexagon_seeds, read_hexagon);
pub const GPU: Format = Format::new("a GPU's code", gpu_seeds, binaries::import);

fn host_seeds(context: &Context) -> Vec<Vec<u8>> {
    let mut seeds = Vec::from([objects::X86_64, objects::AARCH64].map(stored));
    seeds.extend(compiled(context, "linking.c", &["-O2", "-fPIC", "-fcommon"]));
    seeds.extend(compiled(context, "add.S", &[]));
    seeds
}

/// Either architecture's objects are linked, whichever this machine is.
fn read_host(_: &Context, bytes: &[u8]) -> Outcome {
    // Link before checking either result, so that bad debug information does not hide the loader.
    let (binary, image) = (Binary::from_bytes(bytes), fuzzing::link_for_cpu(bytes));
    let (binary, has_entry) = (binary.inspect(assert_stores)?, image?);
    assert_eq!(fuzzing::code(&binary), bytes);
    for entry in binary.entries() {
        assert!(has_entry(&entry.name), "{entry}");
    }
    Ok(())
}

/// The fixture is nearly all code and padding, where edits have no effect. This seed keeps only its
/// headers and tables.
fn hexagon_seeds(_: &Context) -> Vec<Vec<u8>> {
    let whole = stored(objects::HEXAGON);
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

fn read_hexagon(_: &Context, bytes: &[u8]) -> Outcome {
    thread_local!(static LINKER: HexagonLinker = HexagonLinker::new().unwrap());
    let (range, entry) = LINKER.with(|linker| linker.link(bytes))?;
    assert!(range.contains(&entry), "the entry {entry:#x} is outside {range:#x?}");
    Ok(())
}

fn gpu_seeds(_: &Context) -> Vec<Vec<u8>> {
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
    let compiled = ["sm_90", "gfx1100"].into_iter().filter_map(from_vendor);
    seeds.extend(compiled.map(|binary| fuzzing::code(&binary).into()));
    seeds
}
