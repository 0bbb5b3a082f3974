//! Linking for Hexagon: the shared object's layout, unsupported code, missing tools and caching.

use object::read::elf::ElfFile32;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use tgrt::ErrorKind::{Compile, InvalidArgument, Unavailable, Unsupported};
use tgrt::{Arg, Binary, Signature};

use crate::emulator::*;
use crate::kernel::*;
use crate::sandbox::*;

const LINKING: &str = include_str!("kernels/linking.c");
const FLAGS: [&str; 1] = ["-fno-builtin-memset"];

/// Extracts the shared object, which is the last field of a binary before the checksum.
fn library(binary: &Binary) -> Vec<u8> {
    let bytes = binary.as_bytes();
    let start = bytes.windows(4).position(|window| window == b"\x7fELF").unwrap();
    bytes[start..bytes.len() - 32].to_vec()
}

#[test]
fn data_tables_and_any_name_work() {
    sandbox!();
    let Some(device) = dsp() else { return };
    let (binary, out) = (compile_for("hexagon", LINKING, &FLAGS).unwrap(), filled(&device, &[0]));
    let after = |name, rest: &[Arg<'_>]| {
        run(&device, &binary, name, &[&[Arg::from(&out)], rest].concat());
        words(&out)[0].cast_signed()
    };
    let jumps = [0, 1, 2, 4, 3, 5, 6].map(|case| after("jump", &[Arg::I32(case)]));
    assert_eq!(jumps, [3, 15, 6, 96, 9, -91, -91]);
    assert_eq!([0, 1].map(|i| after("tables", &[Arg::I32(i)])), [222, -116]);
    assert_eq!(after("same_twice", &[Arg::from(&out)]), 6);
    assert_eq!(after("atomics", &[]), 24);
    let names = ["entry", "memset", "add", "check", "a name; with */ \"marks\""];
    assert_eq!(names.map(|name| after(name, &[])), [1, 2, 3, 4, 5]);
    let counter = device.load(&binary, "counter").unwrap();
    let counts = [(); 2].map(|()| {
        // SAFETY: the kernel stays within its buffers, and nothing races with it.
        unsafe { device.queue().launch(&counter, &tgrt::Grid::new([1]), &[Arg::from(&out)]) }
            .unwrap();
        words(&out)[0]
    });
    assert_eq!(counts, [10, 21]);
}

#[test]
fn the_library_is_laid_out_for_the_dsps_loader() {
    sandbox!();
    if !have_tools() {
        return;
    }
    let flags = [FLAGS[0], "-fvisibility=default"];
    let bytes = library(&compile_for("hexagon", LINKING, &flags).unwrap());
    let file = ElfFile32::<LittleEndian>::parse(&*bytes).unwrap();
    let mut symbols: Vec<_> = file.dynamic_symbols().map(|symbol| symbol.name().unwrap()).collect();
    symbols.sort_unstable();
    assert_eq!(
        symbols,
        ["HAP_mmap", "HAP_munmap", "HAP_perf_get_time_us", "HAP_power_set", "__tgrt_entry"]
    );
    for section in file.sections() {
        let name = section.name().unwrap();
        assert_eq!(section.address() % 4096, 0, "{name}");
        assert!(![".note", ".gnu", ".debug"].iter().any(|kind| name.starts_with(kind)), "{name}");
    }
    assert!(file.section_by_name(".hash").is_some());
    let writable = file.section_by_name(".dynamic").unwrap().address();
    assert!(file.dynamic_relocations().unwrap().all(|(place, _)| place >= writable));
    assert!(file.symbol_by_name("__hexagon_divdi3").is_some());
    assert!(file.symbol_by_name("__hexagon_divdf3").is_none(), "an unused routine was kept");
    assert_eq!(listing("tmp"), [] as [&std::path::Path; 0]);
    assert_fails(Binary::from_bytes(&bytes), Unsupported, &["Hexagon", "compile its source"]);
}

#[test]
fn what_cannot_work_on_the_dsp_is_named() {
    sandbox!();
    if !have_tools() {
        return;
    }
    for (source, phrase) in [
        ("int puts(const char *); void k(char *s) { puts(s); }", "uses puts,"),
        ("extern int elsewhere; void k(int *p) { *p = elsewhere; }", "uses elsewhere,"),
        ("#include <stdio.h>", "<source>:1:10: fatal error: 'stdio.h' file not found"),
        ("_Thread_local int t; void k(void) { t++; }", "thread-local"),
        (
            "volatile int v; __attribute__((constructor)) static void c(void) { v++; }",
            "constructors",
        ),
        ("void HAP_mmap(void) {}", "HAP_mmap belongs to"),
    ] {
        assert_fails(compile_for("hexagon", source, &[]), Compile, &[phrase]);
    }
    assert_fails(compile_for("hexagonv60", "", &[]), InvalidArgument, &["hexagonv65"]);
    let assembly = r#"__asm__(".text\n.globl bare\nbare: jumpr r31");"#;
    let binary = compile_for("hexagon", assembly, &[]).unwrap();
    assert!(matches!(binary.entries()[0].signature, Signature::Unsupported(_)));
}

#[test]
fn a_binary_names_the_version_that_its_code_needs() {
    sandbox!();
    if !have_tools() {
        return;
    }
    let target = |name, flags: &[&str]| {
        compile_for(name, storing("1 / *out"), flags).unwrap().target().to_owned()
    };
    assert_eq!(target("Hexagon", &[]), "hexagonv65");
    assert_eq!(target("hexagonv73", &[]), "hexagonv73");
    assert_eq!(target("hexagon", &["-mv68"]), "hexagonv68");
}

#[test]
fn a_source_costs_one_compile_until_its_header_changes() {
    sandbox!();
    let (true, Some(clang)) = (have_tools(), clang()) else { return };
    count_compiles(&clang);
    let source = "#include <math.h>\n#include \"n.h\"\nvoid k(double *x) { *x = floor(*x / N); }";
    let compile = || compile_for("hexagon", source, &["-I."]).unwrap().as_bytes().to_vec();
    std::fs::write("n.h", "#define N 3").unwrap();
    let first = compile();
    assert_eq!(compiles(), 6, "two runs each for the source, the entry and the routines");
    assert_eq!((compile(), compiles()), (first.clone(), 6));
    std::fs::write("k.c", source).unwrap();
    for _ in 0..2 {
        output_of(tool().args(["compile", "k.c", "--target", "hexagon"]));
        assert_eq!(compiles(), 8, "the tool's own flags cost one compile, in its first process");
    }
    std::fs::write("n.h", "#define N 5").unwrap();
    assert_ne!(compile(), first);
    assert_eq!(compiles(), 10);
}

#[test]
fn a_missing_tool_is_named() {
    sandbox!();
    let (Some(clang), Some(gcc)) = (clang(), gcc()) else { return };
    export("TGRT_CC", gcc);
    assert_fails(compile_for("hexagon", "", &[]), Unavailable, &["use clang"]);
    export("PATH", "");
    set_env("TGRT_CC", None);
    assert_fails(compile_for("hexagon", "", &[]), Unavailable, &["install clang and lld"]);
    export("TGRT_CC", wrapper("alone/clang", &clang, ":"));
    assert_fails(compile_for("hexagon", "", &[]), Unavailable, &["ld.lld", "install lld"]);
}
