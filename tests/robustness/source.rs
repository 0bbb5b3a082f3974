//! Source, flags and paths with unusual encodings, line endings and characters.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use tgrt::ErrorKind::{Compile, InvalidArgument, NotFound, Unsupported};
use tgrt::{CompileOptions, Language};

use crate::kernel::*;
use crate::sandbox::*;

/// File names that a shell, `make`, JSON or an option parser could misinterpret.
#[cfg(unix)]
pub fn awkward_names() -> [&'static OsStr; 6] {
    use std::os::unix::ffi::OsStrExt;
    let names: [&[u8]; 6] = [
        b"two  words",
        b"it's \"quoted\"",
        b"-rf",
        // The file system of macOS takes only UTF-8.
        if cfg!(target_os = "macos") { "Zoë 模型".as_bytes() } else { b"caf\xe9 \xff" },
        b"$(touch pwned);`touch pwned`",
        b"back\\slash\ttab\nline",
    ];
    names.map(OsStr::from_bytes)
}

/// Windows allows no quotation mark, backslash or control character in a name.
#[cfg(windows)]
pub fn awkward_names() -> [&'static OsStr; 6] {
    ["two  words", "it's %PATH%", "-rf", "Zoë 模型", "$(touch pwned);`touch pwned`", "a&b^c#d"]
        .map(OsStr::new)
}

#[test]
fn standard_headers_work_however_the_file_was_saved() {
    sandbox!();
    let clean = include_str!("kernels/headers.c");
    for _ in each_compiler() {
        assert_eq!(evaluate(clean, &Default::default()).unwrap(), 42);
        let expected = compile_for("native", clean, &[]).unwrap();
        for (bom, newline) in [("\u{feff}", "\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
            let saved = bom.to_owned() + &clean.replace('\n', newline);
            assert!(compile_for("native", saved, &[]).unwrap().as_bytes() == expected.as_bytes());
        }
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let saved: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect();
            assert!(compile_for("native", saved, &[]).unwrap().as_bytes() == expected.as_bytes());
        }
        let latin1 =
            [b"// caf\xe9\n", storing(3).trim_end().as_bytes(), b" // no newline"].concat();
        assert_eq!(evaluate(latin1, &Default::default()).unwrap(), 3);
    }
}

#[test]
fn diagnostics_carry_the_users_line_numbers() {
    sandbox!();
    let source = "#include <stdint.h>\n\nvoid k(int *out) {\n    *out = oops;\n}\n";
    for _ in each_compiler() {
        for saved in [source.into(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
            assert_fails(
                compile_for("native", saved, &[]),
                Compile,
                &["<source>:4:12: error", "oops"],
            );
        }
        assert_fails(compile_for("native", "oops", &[]), Compile, &["<source>:1:"]);
        assert_eq!(
            evaluate(format!("\n\n{}", storing("__LINE__")), &Default::default()).unwrap(),
            3
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn source_is_accepted_up_to_64_mib() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    count_compiles(&gcc);
    let mut source = storing(9).into_bytes();
    source.resize((64 << 20) + 1, b' ');
    assert_fails(compile_for("native", &source, &[]), InvalidArgument, &["64 MiB"]);
    assert_eq!(compiles(), 0);
    assert_eq!(evaluate(&source[..64 << 20], &Default::default()).unwrap(), 9);
}

#[test]
fn bad_options_are_refused() {
    sandbox!();
    let attempt = |options: &CompileOptions| evaluate(storing(1), options);
    assert_fails(attempt(&flags(&["-DA\0B"])), InvalidArgument, &["NUL"]);
    let mut options = CompileOptions::default();
    options.buffer_alignment = 48;
    assert_fails(attempt(&options), InvalidArgument, &["power of two"]);
    (options.buffer_alignment, options.language) = (0, Language::Cuda);
    assert_fails(attempt(&options), Unsupported, &["CUDA"]);
    for _ in each_compiler() {
        assert_fails(attempt(&flags(&["--no-such-flag"])), Compile, &["no-such-flag"]);
        assert_fails(attempt(&flags(&["-S"])), Compile, &["without usable output"]);
        assert_eq!(attempt(&flags(&["-flto"])).unwrap(), 1);
    }
}

#[test]
fn awkward_paths_stay_data() {
    sandbox!();
    let source = format!("#include <value.h>\n{}", storing("VALUE"));
    for _compiler in each_compiler() {
        for (name, value) in awkward_names().into_iter().zip((0..).step_by(2)) {
            let folder = Path::new(name);
            fs::create_dir_all(folder).unwrap();
            #[cfg(unix)]
            {
                wrapper(folder.join(name), &_compiler, ":");
                export("TGRT_CC", folder.join(name));
            }
            export("TGRT_CACHE_DIR", folder.join("cache"));
            let options = flags(&[OsString::from_iter(["-I".as_ref(), name])]);
            for value in [value, value + 1] {
                fs::write(folder.join("value.h"), format!("#define VALUE {value}")).unwrap();
                assert_eq!(evaluate(&source, &options).unwrap(), value, "{name:?}");
            }
            assert!(!listing(folder.join("cache")).is_empty());
        }
    }
    assert_eq!(listing(".").len(), awkward_names().len() + 1);
}

#[test]
fn awkward_flags_and_entry_names_stay_data() {
    sandbox!();
    let text = "a  b; $(touch pwned) 'c' > d";
    for _ in each_compiler() {
        let options = flags(&[format!("-DTEXT=\"{text}\"")]);
        assert_eq!(evaluate(storing("sizeof TEXT - 1"), &options).unwrap(), text.len() as i32);
        let device = cpu();
        for entry in ["", "-o", "k; touch pwned", "k\0"] {
            assert_fails(device.compile(storing(1), entry, &options), NotFound, &["has: k"]);
        }
        let kernel = device.compile("void größe$(int *out) { *out = 4; }", "größe$", &options);
        assert_eq!(answer(&device, &kernel.unwrap(), &[]), 4);
    }
    assert_eq!(listing("."), ["./cache", "./tmp"].map(Path::new));
}
