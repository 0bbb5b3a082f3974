//! Checks that `include/tgrt.h` matches cbindgen's output. `make header` regenerates it.

use std::path::Path;

/// Makes the output read as a hand-written header would.
fn tidy(header: &str) -> String {
    header
        .replace("// # Safety\n", "")
        .replace("\n\n\n", "\n\n")
        .replace("\n\n#define", "\n#define")
        .replace("18446744073709551615ull", "UINT64_MAX")
        .replace("struct tg_", "tg_")
        .replace("typedef tg_", "typedef struct tg_")
        .replace("struct tg_status", "tg_status")
        .replace("union tg_value value", "tg_value value")
        // C99 allows one typedef of a name, and `dlpack.h` has it.
        .replace(
            "typedef struct DLManagedTensorVersioned DLManagedTensorVersioned;",
            "struct DLManagedTensorVersioned;",
        )
}

#[test]
fn the_committed_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut generated = Vec::new();
    builder.with_src(root.join("src/capi/mod.rs")).generate().unwrap().write(&mut generated);
    let generated = tidy(&String::from_utf8(generated).unwrap());

    let path = root.join("include/tgrt.h");
    if std::env::var_os("TGRT_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == generated, "run `make header`");
}
