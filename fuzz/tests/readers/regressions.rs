//! Inputs that are built to make a reader crash, hang or use too much memory.

use object::elf::{EM_CUDA, EM_X86_64, SHT_NOBITS};
use tgrt::fuzzing::{self, HexagonLinker};
use tgrt_fuzz::objects::{self, CODE, Section};
use tgrt_fuzz::targets::{bundles, elf, ir, signatures};
use tgrt_fuzz::{Context, DIVIDER, Format, Outcome, Writer, memory};

fn check(format: &Format, input: &[u8]) -> Outcome {
    format.check(&Context::default(), input)
}

#[track_caller]
fn assert_refused(format: &Format, input: &[u8], phrase: &str) {
    let error = check(format, input).unwrap_err().to_string();
    assert!(error.contains(phrase), "{error}");
}

/// Sets a 64-bit field of a section's header.
fn set(object: &mut [u8], section: usize, field: usize, value: usize) {
    let table = usize::from_le_bytes(*object[40..].first_chunk().unwrap());
    object[table + 64 * section + field..][..8].copy_from_slice(&value.to_le_bytes());
}

const OFFSET: usize = 24;
const SIZE: usize = 32;
const ALIGNMENT: usize = 48;

#[test]
fn zeros_and_padding_among_code_take_no_memory() {
    let code = Section { flags: CODE, ..Section::new(".text.more", &[0xc3]) };
    let sections = [Section { kind: SHT_NOBITS.0, ..code }, code];
    let mut object = objects::build(EM_X86_64, &["k"], &sections);
    set(&mut object, 2, SIZE, 500 << 20);
    set(&mut object, 3, ALIGNMENT, 2 << 20);
    check(&elf::HOST, &object).unwrap();
}

#[test]
fn sections_that_share_their_bytes_are_refused() {
    let mut sections = vec![Section { flags: CODE, ..Section::new("", &[]) }; 1000];
    sections.push(Section::new("", &[0; 50_000]));
    let mut object = objects::build(EM_X86_64, &["k"], &sections);
    for section in 2..1002 {
        set(&mut object, section, OFFSET, 64);
        set(&mut object, section, SIZE, 50_000);
    }
    assert_refused(&elf::HOST, &object, "over and over");
}

#[test]
fn symbols_that_share_one_long_name_are_refused() {
    for (machine, format) in [(EM_X86_64, elf::HOST), (EM_CUDA, elf::GPU)] {
        let mut object = objects::build(machine, &["name"; 5000], &[]);
        let ends: Vec<_> =
            (5..object.len()).filter(|&at| object[..at].ends_with(b"name")).collect();
        ends.into_iter().for_each(|at| object[at] = b'_');
        assert_refused(&format, &object, "over and over");
    }
}

#[test]
fn a_kernel_that_a_cubin_lists_many_times_is_described_once() {
    let mut writer = Writer::default();
    writer.u32(1000 << 16 | 0x1903);
    for index in 0..1000 {
        writer.u32(0x000c_1704).u32(0).u32(index << 16 | index).u32(1 << 18);
    }
    let attributes = Section::new(".nv.info.k", &writer.0);
    check(&elf::GPU, &objects::build(EM_CUDA, &["k"; 1000], &[attributes])).unwrap();
}

#[test]
fn an_entry_outside_a_shared_object_is_refused() {
    let mut library = (elf::HEXAGON.seeds)(&Context::default()).remove(0);
    let (image, entry) = HexagonLinker::new().unwrap().link(&library).unwrap();
    let address = (entry - image.start).to_le_bytes();
    for word in library.as_chunks_mut().0.iter_mut().skip(13).filter(|word| **word == address) {
        *word = (1u32 << 28).to_le_bytes();
    }
    assert_refused(&elf::HEXAGON, &library, "outside");
}

/// Builds a DWARF 5 unit. It has `types` at offset 13, followed by a function `k` with `count`
/// parameters. Each parameter has the first type, and is called `name`.
fn debug_sections(types: &[u8], count: usize, name: &str, more_abbreviations: &[u8]) -> Vec<u8> {
    let abbreviations: [&[u8]; 8] = [
        b"\x01\x11\x01\0\0",               // the unit
        b"\x02\x2e\x01\x03\x08\0\0",       // a function, and its name
        b"\x03\x05\0\x03\x0e\x49\x11\0\0", // a parameter, its name and its type
        b"\x04\x0f\0\x49\x11\0\0",         // a pointer, and its type
        b"\x05\x13\x01\0\0",               // a struct
        b"\x06\x0d\0\x49\x11\0\0",         // a member, and its type
        more_abbreviations,
        b"\0",
    ];
    let params = b"\x03\0\0\0\0\x0d".repeat(count);
    let unit = [b"\x05\0\x01\x08\0\0\0\0\x01", types, b"\x02k\0", &params, b"\0\0"].concat();
    let info = [&(unit.len() as u32).to_le_bytes(), &unit[..]].concat();
    [info, abbreviations.concat(), format!("{name}\0").into()].join(DIVIDER)
}

const POINTER_TO_STRUCT: &[u8] = b"\x04\x0f\x05";

/// Visiting the struct again for each member would take hours.
#[test]
fn a_struct_that_contains_itself_is_visited_once() {
    let types = [POINTER_TO_STRUCT, &b"\x06\x0f".repeat(5000), b"\0"].concat();
    check(&signatures::DWARF, &debug_sections(&types, 1000, "x", b"")).unwrap();
}

#[test]
fn parameters_that_share_one_long_name_do_not_each_get_a_copy() {
    let types = [POINTER_TO_STRUCT, b"\0"].concat();
    check(&signatures::DWARF, &debug_sections(&types, 2000, &"x".repeat(20_000), b"")).unwrap();
}

#[test]
fn an_entry_with_thousands_of_empty_attributes_is_refused() {
    let abbreviation = [&b"\x07\x34\0"[..], &b"\x3f\x19".repeat(2000), b"\0\0"].concat();
    let sections = debug_sections(&[7; 2000], 0, "x", &abbreviation);
    assert_refused(&signatures::DWARF, &sections, "attributes");
}

#[test]
fn a_binary_that_a_bundle_lists_many_times_is_read_once() {
    let binaries = ["2"; 2000].join(",");
    let manifest =
        format!(r#"{{"modules":[{{"binaries":[{binaries}]}}],"tensors":[],"functions":[]}}"#);
    check(&bundles::MANIFEST, manifest.as_bytes()).unwrap();
}

#[test]
fn a_header_that_has_become_huge_is_not_read() {
    let context = Context::default();
    let path = context.file("grown.h", b"");
    std::fs::File::create(&path).unwrap().set_len(64 << 20).unwrap();
    let mut writer = Writer::default();
    writer.bytes(path.as_os_str().as_encoded_bytes()).u32(2).bytes([0; 32]);
    let (holds, peak) = memory::peak_of(|| fuzzing::dependency_holds(&writer.0).unwrap());
    assert!(!holds && peak < 1 << 20, "{peak}");
}

/// Builds the IR of a kernel that has no parameters.
fn kernel_ir(types: &str, body: &str) -> Vec<u8> {
    format!("{types}\ndefine void @k() !kernel_arg_addr_space !0 {{\n{body}\n  ret void\n}}\n")
        .into()
}

#[test]
fn invalid_ir_is_refused_with_an_error() {
    const BARRIER: &str = "  call void @__tgrt_barrier()";
    let huge = "[18446744073709551615 x i8]";
    check(&ir::CPU, &kernel_ir("%s = type { i8 }", &format!("  %1 = alloca %s\n{BARRIER}")))
        .unwrap();
    for (types, body, phrase) in [
        ("%s = type { %s }", "  %1 = alloca %s", "nested more than"),
        (&format!("%s = type {{ {huge}, {huge} }}"), "  %1 = alloca %s", "too large"),
        ("", "  %1 = alloca <18446744073709551615 x i64>", "too large"),
        ("", "  %4294967295 = add i32 1, 1", "does not understand"),
        ("", &format!("{BARRIER}\n  %1 = phi i32 [ %1, %9 ]"), "does not understand"),
        ("", &format!("  %1 = \n{BARRIER}\n  store i32 %1, ptr null"), "does not understand"),
    ] {
        assert_refused(&ir::CPU, &kernel_ir(types, body), phrase);
    }
}

#[test]
fn the_text_passes_skip_invalid_instructions() {
    for body in [
        "  %1 = sdiv <4000000000 x i32> %0, %0",
        "  %1 = shl <2 x > %0, %0",
        "  %1 = alloca i8, align 18446744073709551615",
        "  %1 = call <2 x i-9223372036854775808> @llvm.fshl(<2 x i-9223372036854775808> %0, i8 %0, i8 %0)",
    ] {
        check(&ir::PASSES, &kernel_ir("", body)).unwrap();
    }
}
