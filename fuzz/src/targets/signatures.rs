//! Each source of kernel signatures. An input omits the enclosing ELF file, so that the fuzzer can
//! change its length without breaking that file's offsets.

use object::elf::EM_X86_64;
use serde_json::json;
use tgrt::fuzzing;
use tgrt::{Binary, CompileOptions, Language, Signature};

use super::binaries::{assert_stores, import};
use crate::Writer;
use crate::format::{Context, DIVIDER, Format, Outcome, owned, parts};
use crate::objects::{self, Section, compiled, from_vendor};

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

fn dwarf_seeds(context: &Context) -> Vec<Vec<u8>> {
    let mut objects = compiled(context, "types.c", &["-O2", "-gdwarf-5"]);
    objects.extend(compiled(context, "types.c", &["-gdwarf-4"]));
    objects.push(objects::stored(objects::X86_64));
    let sections = |object: &Vec<u8>| {
        DEBUG_SECTIONS
            .map(|name| fuzzing::debug_section(object, name).unwrap_or_default())
            .join(DIVIDER)
    };
    objects.iter().map(sections).collect()
}

fn read_dwarf(_: &Context, input: &[u8]) -> Outcome {
    let sections = DEBUG_SECTIONS.into_iter().zip(parts(input));
    let sections: Vec<_> = sections.map(|(name, bytes)| Section::new(name, bytes)).collect();
    let object = objects::build(EM_X86_64, &[], &sections);
    let entries = fuzzing::dwarf_entries(&object, input.len().is_multiple_of(2))?;
    assert_eq!(fuzzing::new_binary("x86-64", &entries, &[]).unwrap().entries(), entries);
    Ok(())
}

fn ptx_seeds(_: &Context) -> Vec<Vec<u8>> {
    let written = include_str!("../../../tests/gpu_compiling/kernels/written.ptx");
    let mut seeds = owned([written, include_str!("../../../cli/src/kernels/count.ptx")]);
    seeds.extend(from_vendor("sm_90").map(|binary| fuzzing::ptx(&binary).into()));
    seeds
}

fn read_ptx(_: &Context, source: &[u8]) -> Outcome {
    let mut options = CompileOptions::default();
    options.language = Language::Ptx;
    let target = "sm_90a".parse().unwrap();
    let read =
        |source: &[u8]| tgrt::compile(&target, &[source], &options).map(|mut all| all.remove(0));
    let binary = read(source).inspect(assert_stores)?;
    let again = read(fuzzing::ptx(&binary)).unwrap();
    assert_eq!((again.target(), again.entries()), (binary.target(), binary.entries()));
    Ok(())
}

/// The attributes of a kernel that takes a pointer, an `int` and a struct of 24 bytes.
pub fn cubin_attributes() -> Vec<u8> {
    let mut writer = Writer::default();
    writer.u32(0x0028_1903);
    for (ordinal, offset, size) in [(2, 16, 24), (1, 8, 4)] {
        writer.u32(0x000c_1704).u32(0).u32(offset << 16 | ordinal).u32(size << 18);
    }
    writer.u32(0x000c_4504).u32(0).u32(0).u32(8);
    writer.0
}

fn read_cubin(context: &Context, attributes: &[u8]) -> Outcome {
    let binary = Binary::from_bytes(&objects::cubin(attributes)).unwrap();
    // Invalid attributes are not an error: the kernel just has no signature.
    match binary.entries()[0].signature {
        Signature::Unknown => Err("the attributes were not understood".into()),
        _ => import(context, binary.as_bytes()),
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

fn read_amd(context: &Context, metadata: &[u8]) -> Outcome {
    import(context, &objects::code_object(metadata))
}

/// Each seed is the name to look up, followed by the symbols in the binary.
fn mangled_seeds(_: &Context) -> Vec<Vec<u8>> {
    owned(["ns::add _Z3addPf _ZN2ns3addEPf", "st _Z1tIiEvPT_ _ZL2stv", "k k _ZN1aL1kE"])
}

fn read_mangled(_: &Context, input: &[u8]) -> Outcome {
    let text = String::from_utf8_lossy(input);
    let (wanted, symbols) = text.split_once(' ').unwrap_or_default();
    let entry = |name: &str| fuzzing::entry(name, Signature::Unknown);
    let entries: Vec<_> = symbols.split(' ').map(entry).collect();
    let binary = fuzzing::new_binary("sm_90", &entries, &[]).unwrap();
    let found = &fuzzing::find_entry(&binary, wanted)?.name;
    assert!(wanted.split("::").all(|part| found.contains(part)), "{wanted} found {found}");
    assert_eq!(&fuzzing::find_entry(&binary, found).unwrap().name, found);
    Ok(())
}

fn llvm_seeds(_: &Context) -> Vec<Vec<u8>> {
    let params = [("ptr", "readonly"), ("i8", "signext"), ("i32", "zeroext"), ("half", "readnone")];
    let describe = |(convention, result): (u32, &str)| {
        let mut writer = Writer::default();
        writer.u64(1).bytes("\u{1}k").u32(convention).u32(0).bytes(result);
        writer.u64(params.len() as u64);
        for (type_name, attribute) in params {
            writer.bytes("x").bytes(type_name).u64(16).u64(1).bytes(attribute);
        }
        writer.0
    };
    [(0, "void"), (91, "void"), (0, "{ i64, i64 }")].map(describe).into()
}

fn read_llvm(_: &Context, reply: &[u8]) -> Outcome {
    let entries = fuzzing::llvm_entries(reply)?;
    assert_eq!(fuzzing::new_binary("x86-64", &entries, &[])?.entries(), entries);
    Ok(())
}
