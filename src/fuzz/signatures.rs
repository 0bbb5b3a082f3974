//! Each source of signatures, without the file around it, so that its parts can change in length.

use object::elf::EM_X86_64;
use serde_json::json;

use super::binaries::assert_stores;
use super::elf::read_gpu;
use super::objects::{self, Section, compiled, from_vendor};
use super::{DIVIDER, Format, Scene, owned, parts};
use crate::backend::cuda::compiler as cuda;
use crate::backend::llvm::compiler::Function;
use crate::compile::elf::{Aligned, Origin, malformed};
use crate::compile::encoding::{Reader, Writer};
use crate::compile::target::Arch;
use crate::compile::{self, Binary, Entry, Signature, dwarf};
use crate::error::Result;

pub const FORMATS: &[Format] = &[
    DWARF,
    Format::new("PTX", ptx_seeds, read_ptx),
    Format::new("a cubin's attributes", |_| vec![cubin_attributes()], read_cubin),
    Format::new("AMDGPU metadata", |_| vec![amd_metadata()], read_amd),
    Format::new("mangled names", mangled_seeds, read_mangled),
    Format::new("LLVM's functions", llvm_seeds, read_llvm),
];

pub const DWARF: Format = Format::new("DWARF", dwarf_seeds, read_dwarf);

const DEBUG_SECTIONS: [&str; 7] = [
    ".debug_info",
    ".debug_abbrev",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_addr",
    ".debug_line",
    ".debug_line_str",
];

fn dwarf_seeds(scene: &Scene) -> Vec<Vec<u8>> {
    let mut objects = compiled(scene, "types.c", &["-O2", "-gdwarf-5"]);
    objects.extend(compiled(scene, "types.c", &["-gdwarf-4"]));
    objects.push(objects::stored(objects::X86_64, compile::Format::Elf));
    let sections = |object: &Vec<u8>| {
        let aligned = Aligned::new(object);
        let (file, _) = aligned.parse().unwrap();
        DEBUG_SECTIONS.map(|name| dwarf::relocated(&file, name).unwrap_or_default()).join(DIVIDER)
    };
    objects.iter().map(sections).collect()
}

fn read_dwarf(_: &Scene, input: &[u8]) -> Result<()> {
    let sections = DEBUG_SECTIONS.into_iter().zip(parts(input));
    let sections: Vec<_> = sections.map(|(name, bytes)| Section::new(name, bytes)).collect();
    let aligned = Aligned::new(&objects::build(EM_X86_64, &[], &sections));
    let (file, _) = aligned.parse().unwrap();
    let origin = [Origin::Ours, Origin::Foreign][input.len() % 2];
    let found = dwarf::signatures(&file, origin, |name| name.len() < 32).map_err(malformed)?;
    let entries: Vec<_> =
        found.into_iter().map(|(name, signature)| Entry { name, signature }).collect();
    assert_eq!(Binary::new("x86-64", 0, &entries, &[]).unwrap().entries(), entries);
    Ok(())
}

fn ptx_seeds(_: &Scene) -> Vec<Vec<u8>> {
    let written = include_str!("../../tests/gpu_compiling/kernels/written.ptx");
    let mut seeds = owned([written, include_str!("../../cli/src/kernels/count.ptx")]);
    seeds.extend(from_vendor("sm_90", compile::Format::Ptx));
    seeds
}

fn read_ptx(_: &Scene, source: &[u8]) -> Result<()> {
    let sm = cuda::sm::Sm::parse("sm_90a").unwrap();
    let read = |source| cuda::ptx::compile(sm, source, &Default::default());
    let binary = read(source).inspect(assert_stores)?;
    let again = read(binary.code(compile::Format::Ptx).unwrap()).unwrap();
    assert_eq!((again.target(), again.entries()), (binary.target(), binary.entries()));
    Ok(())
}

/// Of a pointer, an `int` and a struct of 24 bytes.
pub fn cubin_attributes() -> Vec<u8> {
    let mut writer = Writer::default();
    writer.u32(0x0028_1903);
    for (ordinal, offset, size) in [(2, 16, 24), (1, 8, 4)] {
        writer.u32(0x000c_1704).u32(0).u32(offset << 16 | ordinal).u32(size << 18);
    }
    writer.u32(0x000c_4504).u32(0).u32(0).u32(8);
    writer.0
}

fn read_cubin(scene: &Scene, attributes: &[u8]) -> Result<()> {
    let binary = Binary::from_bytes(&objects::cubin(attributes)).unwrap();
    // Attributes that make no sense leave a kernel unchecked.
    match binary.entries()[0].signature {
        Signature::Unknown => Err(malformed("its attributes are not understood")),
        _ => read_gpu(scene, binary.as_bytes()),
    }
}

pub fn amd_metadata() -> Vec<u8> {
    fn packed(value: &serde_json::Value) -> rmpv::Value {
        use serde_json::Value::{Array, Bool, Number, Object, String};
        match value {
            Array(items) => items.iter().map(packed).collect(),
            Object(members) => rmpv::Value::Map(
                members.iter().map(|(key, it)| (key[..].into(), packed(it))).collect(),
            ),
            String(text) => text[..].into(),
            Number(number) => number.as_u64().unwrap().into(),
            other => (*other == Bool(true)).into(),
        }
    }
    let arg = |kind, offset, size| json!({".value_kind": kind, ".offset": offset, ".size": size});
    let pointer = json!({
        ".value_kind": "global_buffer", ".offset": 0, ".size": 8,
        ".name": "x.coerce", ".type_name": "int*", ".is_const": true,
    });
    let args = [pointer, arg("by_value", 8, 4), arg("by_value", 16, 24), arg("hidden_none", 40, 8)];
    let root = json!({
        "amdhsa.target": "amdgcn-amd-amdhsa--gfx90a:xnack-",
        "amdhsa.kernels": [
            {".name": "k", ".args": args},
            {".name": "_Z5shadev", ".args": [arg("image", 0, 8)]},
            {".name": "nothing"},
        ],
    });
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &packed(&root)).unwrap();
    bytes
}

fn read_amd(scene: &Scene, metadata: &[u8]) -> Result<()> {
    read_gpu(scene, &objects::code_object(metadata))
}

/// The name that is wanted, and then the symbols.
fn mangled_seeds(_: &Scene) -> Vec<Vec<u8>> {
    owned(["ns::add _Z3addPf _ZN2ns3addEPf", "st _Z1tIiEvPT_ _ZL2stv", "k k _ZN1aL1kE"])
}

fn read_mangled(_: &Scene, input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let (wanted, symbols) = text.split_once(' ').unwrap_or_default();
    let entry = |name: &str| Entry { name: name.into(), signature: Signature::Unknown };
    let entries: Vec<_> = symbols.split(' ').map(entry).collect();
    let binary = Binary::new("sm_90", 0, &entries, &[]).unwrap();
    let found = &binary.entry(wanted)?.name;
    assert!(wanted.split("::").all(|part| found.contains(part)), "{wanted} found {found}");
    assert_eq!(&binary.entry(found).unwrap().name, found);
    Ok(())
}

fn llvm_seeds(_: &Scene) -> Vec<Vec<u8>> {
    let params = [("ptr", "readonly"), ("i8", "signext"), ("i32", "zeroext"), ("half", "readnone")];
    let describe = |(convention, result): (u32, &str)| {
        let mut writer = Writer::default();
        writer.u64(1).bytes("\u{1}k").u32(convention).u32(0).bytes(result);
        writer.list(&params, |writer, (type_name, attribute)| {
            writer.bytes("x").bytes(type_name).u64(16).u64(1).bytes(attribute);
        });
        writer.0
    };
    [(0, "void"), (91, "void"), (0, "{ i64, i64 }")].map(describe).into()
}

fn read_llvm(_: &Scene, reply: &[u8]) -> Result<()> {
    let functions = Reader::new(reply, "reply").list(Function::read)?;
    for arch in [Arch::X86_64, Arch::AmdGpu(0x90a)] {
        let entry = |it: &Function| Entry { name: it.name.clone(), signature: it.judge(arch) };
        let entries: Vec<_> = functions.iter().map(entry).collect();
        assert_eq!(Binary::new("x86-64", 0, &entries, &[])?.entries(), entries);
    }
    Ok(())
}
