//! A cache hit is what a fresh compile would give, whichever file or variable the compiler used.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tgrt::{Binary, Language};

use crate::compiler::ziglang;
use crate::kernel::*;
use crate::sandbox::*;
use crate::support::{have_hexagon, have_llvm};

fn write(path: &str, text: impl AsRef<[u8]>) {
    fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn define(path: &str, value: i32) {
    write(path, format!("#define VALUE {value}\n"));
}

/// Compiles `file` in a new process. Returns the binary, and whether that was a disk cache hit.
fn compile_with_tool(file: &str, options: &[&str]) -> (Binary, bool) {
    let output = std::env::temp_dir().join("k.bin");
    let mut command = tool();
    command.args(["compile", file, "-o"]).arg(&output).args(options).env("TGRT_LOG", "info");
    let [_, log] = crate::support::run_for_both(&mut command);
    (Binary::from_bytes(&fs::read(output).unwrap()).unwrap(), !log.contains("compiled"))
}

/// Checks the kernel's result twice, so that the second compile uses what the first one cached.
#[track_caller]
fn assert_answer(source: &str, words: &[&str], expected: i32) {
    for _ in 0..2 {
        assert_eq!(evaluate(source, &flags(words)).unwrap(), expected, "{source} {words:?}");
    }
}

/// Runs `test` with each compiler, in a new working folder.
fn with_each_compiler(test: impl Fn(&Path)) {
    let start = std::env::current_dir().unwrap();
    // Zig's file accesses cannot be recorded, so the cache relies on what it reports.
    let zig = ziglang().map(|folder| folder.join("zig")).into_iter();
    let zig = zig.inspect(|zig| export("TGRT_CC", zig));
    for (compiler, folder) in each_compiler().chain(zig).zip(["first", "second", "third"]) {
        fs::create_dir(start.join(folder)).unwrap();
        std::env::set_current_dir(start.join(folder)).unwrap();
        test(&compiler);
    }
}

fn with_table(directive: &str) -> String {
    let table = format!(r#"__asm__(".pushsection .rodata\ntable:" {directive} "\n.popsection");"#);
    format!("{table}\nextern const int table;\n{}", storing("table"))
}

#[test]
fn an_ordinary_kernel_is_a_hit_from_any_folder() {
    sandbox!();
    with_each_compiler(|_| {
        let source = format!("#include <math.h>\n{}", storing("sqrtf(*out)"));
        write("k.c", &source);
        let file = std::path::absolute("k.c").unwrap();
        assert!(!compile_with_tool(file.to_str().unwrap(), &[]).1);
        // An unrelated file or variable must not cause a miss.
        write("elsewhere/unrelated.h", "");
        std::env::set_current_dir("elsewhere").unwrap();
        export("UNRELATED", &file);
        assert!(compile_with_tool(file.to_str().unwrap(), &[]).1);
    });
}

#[test]
fn a_file_that_the_assembler_reads_is_tracked_however_it_is_named() {
    sandbox!();
    with_each_compiler(|_| {
        write("macros.h", r#"#define QUOTE(a, b) "." #a #b " \"table.bin\"""#);
        let by_macro = format!("#include \"macros.h\"\n{}", with_table("QUOTE(inc, bin)"));
        let included = with_table(r#"".include \"table.s\"""#);
        for value in [1i32, 2] {
            write("table.bin", value.to_le_bytes());
            write("table.s", format!(".4byte {value}\n"));
            assert_answer(&by_macro, &[], value);
            assert_answer(&included, &[], value);
        }
    });
}

#[test]
fn a_header_that_shadows_another_is_used() {
    sandbox!();
    with_each_compiler(|_| {
        set_env("CPATH", None);
        let source = format!("#include <outer.h>\n{}", storing("VALUE"));
        let words =
            ["-iquote", "quote", "-Inew/folder", "-isystem", "system", "-idirafter", "last"];
        write("last/outer.h", "#include \"value.h\"\n");
        write("system/outer.h", "#include_next <outer.h>\n");
        fs::create_dir("quote").unwrap();
        export("CPATH", "variable");
        let places = ["system", "variable", "new/folder", "quote", "last"];
        for (place, value) in places.into_iter().zip(1..) {
            define(&format!("{place}/value.h"), value);
            assert_answer(&source, &words, value);
        }
        define("new/folder/outer.h", 6);
        assert_answer(&source, &words, 6);

        let source = format!("#include \"value.h\"\n{}", storing("VALUE"));
        assert_answer(&source, &words, 4);
        define("value.h", 7);
        assert_answer(&source, &words, 7);
    });
}

#[test]
fn a_header_that_is_only_tested_for_is_tracked_when_created_or_removed() {
    sandbox!();
    with_each_compiler(|_| {
        let test = "#define NAME <sub/maybe.h>\n#if __has_include(NAME)\n#define VALUE 1\n#else";
        let source = format!("{test}\n#define VALUE 0\n#endif\n{}", storing("VALUE"));
        assert_answer(&source, &["-I."], 0);
        write("sub/maybe.h", "");
        assert_answer(&source, &["-I."], 1);
        fs::remove_file("sub/maybe.h").unwrap();
        symlink("../target.h", "sub/maybe.h").unwrap();
        assert_answer(&source, &["-I."], 0);
        write("target.h", "");
        assert_answer(&source, &["-I."], 1);
    });
}

#[test]
fn files_that_flags_name_are_tracked() {
    sandbox!();
    with_each_compiler(|compiler| {
        let is_clang = !compiler.to_string_lossy().ends_with("gcc");
        let configured = if is_clang { "--config=./inner" } else { "-specs=specs" };
        write("outer", "@inner");
        for value in [1, 2] {
            write("inner", format!("-DVALUE={value}"));
            write("specs", format!("*cpp:\n+ -DVALUE={value}\n"));
            assert_answer(&storing("VALUE"), &["@outer"], value);
            assert_answer(&storing("VALUE"), &[configured], value);
        }
    });
}

#[test]
fn a_library_that_the_compiler_loads_is_tracked() {
    sandbox!();
    let (Some(clang), Some(gcc)) = (clang(), program(&["gcc"])) else { return };
    export("TGRT_CC", clang);
    for is_broken in [false, true] {
        let body = if is_broken { "_exit(3);" } else { "" };
        write(
            "plugin.c",
            format!("#include <unistd.h>\n[[gnu::constructor]] void f() {{ {body} }}"),
        );
        output_of(Command::new(&gcc).args(["-std=c2x", "-shared", "plugin.c", "-o", "plugin.so"]));
        assert_eq!(
            compile_for("native", storing(1), &["-fplugin=./plugin.so"]).is_err(),
            is_broken
        );
    }
}

#[test]
fn source_that_uses_the_date_is_never_a_hit() {
    sandbox!();
    with_each_compiler(|_| {
        write("k.c", format!("#define JOIN(a, b) a##b\n{}", storing("JOIN(__TI, ME__)[7]")));
        assert!((0..2).all(|_| !compile_with_tool("k.c", &[]).1));
    });
}

#[test]
fn the_compiler_behind_a_wrapper_is_tracked() {
    sandbox!();
    let (Some(clang), Some(gcc)) = (clang(), gcc()) else { return };
    let source =
        format!("#ifndef __clang__\n#define __clang__ 0\n#endif\n{}", storing("__clang__"));
    let path = std::env::var("PATH").unwrap();
    export("PATH", format!("{}:{path}", std::path::absolute("bin").unwrap().display()));
    for command in
        ["$(readlink bin/real)", "real", "env -i PATH=\"$PATH\" real", "$(cat name)", "$REAL"]
    {
        export("TGRT_CC", script("cc", &format!("exec {command} \"$@\"")));
        for (real, expected) in [(&gcc, 0), (&clang, 1)] {
            // Only what this wrapper uses changes.
            match command {
                "$REAL" => export("REAL", real),
                "$(cat name)" => write("name", real.to_str().unwrap()),
                _ => {
                    fs::create_dir_all("bin").unwrap();
                    symlink(real, "next").and_then(|()| fs::rename("next", "bin/real")).unwrap();
                }
            }
            assert_answer(&source, &[], expected);
        }
    }
}

#[test]
fn a_wrapper_that_hides_its_file_accesses_is_never_a_hit() {
    if skip_under_qemu("has no linker for the host") {
        return;
    }
    sandbox!();
    let Some(gcc) = gcc() else { return };
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/robustness/kernels/wrapper.c");
    let macros = ["-DMARK=1".into(), format!("-DREAL={gcc:?}")];
    write("k.c", storing("MARK"));
    for (linking, is_cached) in [("-pie", true), ("-static", false)] {
        output_of(Command::new(&gcc).arg(&source).args(&macros).args([linking, "-o", "inner"]));
        for compiler in [Path::new("./inner"), &script("outer", "./inner \"$@\"")] {
            export("TGRT_CC", compiler);
            assert_eq!([(); 2].map(|()| compile_with_tool("k.c", &[]).1), [false, is_cached]);
        }
    }
}

#[test]
fn other_languages_and_targets_track_their_files_too() {
    sandbox!();
    if !have_hexagon() || !have_llvm() {
        return;
    }
    let header = "#include <value.h>\n";
    let embed =
        "const char table[] = {\n#embed \"table.bin\"\n};\nchar k(int i) { return table[i]; }";
    let jobs = [
        (
            Language::OpenCl,
            "native",
            format!("{header}kernel void k(global int *p) {{ *p = VALUE; }}"),
        ),
        (Language::C, "hexagon", format!("{header}{}", storing("VALUE"))),
        (Language::C, "native", embed.into()),
        (Language::LlvmIr, "native", r#"module asm ".incbin \22table.bin\22""#.into()),
    ];
    let compile = |(language, target, source): &(Language, &str, String)| {
        let words: &[_] = if *language == Language::LlvmIr { &[] } else { &["-I../a", "-I../b"] };
        let mut options = flags(words);
        options.language = *language;
        let made = tgrt::compile(&target.parse().unwrap(), &[source.as_bytes()], &options);
        made.unwrap()[0].as_bytes().to_vec()
    };
    let start = std::env::current_dir().unwrap();
    let mut earlier = Vec::new();
    for (root, place, value) in [("one", "b", 1), ("one", "a", 2), ("two", "b", 3)] {
        fs::create_dir_all(start.join(root).join("work")).unwrap();
        std::env::set_current_dir(start.join(root).join("work")).unwrap();
        define(&format!("../{place}/value.h"), value);
        write("table.bin", value.to_le_bytes());
        for made in jobs.iter().map(compile) {
            assert!(!earlier.contains(&made), "job {}", earlier.len());
            earlier.push(made);
        }
    }
}
