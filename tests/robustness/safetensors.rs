//! Valid and invalid safetensors files, and other kinds of file that users pass by mistake.

use std::fs;

use tgrt::ErrorKind::{InvalidArgument, NotFound};
use tgrt::{DType, Result, Tensors};

use crate::kernel::contents;
use crate::sandbox::*;
use crate::source::awkward_names;

pub fn entry(name: &str, dtype: &str, shape: &str, start: u64, end: u64) -> String {
    format!(r#""{name}":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[{start},{end}]}}"#)
}

pub fn file(header: &str, data: &[u8]) -> Vec<u8> {
    [&header.len().to_le_bytes(), header.as_bytes(), data].concat()
}

pub fn open(bytes: &[u8]) -> Result<Tensors> {
    fs::write("model", bytes).unwrap();
    Tensors::open("model")
}

/// A header for 14 bytes of data. It lists the tensors in a different order from their data.
pub fn header() -> String {
    let entries = [
        entry("a.matrix", "BF16", "[2,2]", 5, 13),
        r#""__metadata__":{"format":"pt"}"#.into(),
        entry("scalar", "F32", "[]", 1, 5),
        entry("empty", "I64", "[0]", 1, 1),
        entry(r#"gr\u00f6\"e"#, "F4", "[2]", 13, 14),
        entry("z.flag", "BOOL", "[1]", 0, 1),
    ];
    format!("{{{}}}", entries.join(","))
}

#[test]
fn tensors_are_exact_after_a_header_of_any_length() {
    sandbox!();
    for padding in ["", " ", "   ", "\0\0"] {
        let tensors = open(&file(&(header() + padding), b"fscalmatrix..4")).unwrap();
        let expected: [(&str, DType, &[u64], &[u8]); 5] = [
            ("z.flag", DType::BOOL, &[1], b"f"),
            ("empty", DType::I64, &[0], b""),
            ("scalar", DType::F32, &[], b"scal"),
            ("a.matrix", DType::BF16, &[2, 2], b"matrix.."),
            ("grö\"e", DType::F4, &[2], b"4"),
        ];
        assert_eq!(tensors.as_slice().len(), expected.len());
        for (index, (tensor, expected)) in tensors.as_slice().iter().zip(expected).enumerate() {
            assert_eq!(
                (&*tensor.name, tensor.dtype, &*tensor.shape, &*contents(&tensor.data)),
                expected
            );
            assert_eq!(tensors.find(expected.0).unwrap(), index);
        }
        assert_fails(tensors.find("__metadata__"), NotFound, &["__metadata__"]);
    }
    assert!(open(&file("{}", b"")).unwrap().as_slice().is_empty());
}

#[test]
fn a_tensor_that_does_not_match_its_bytes_is_refused_by_name() {
    sandbox!();
    let cases = [
        (entry("w", "F32", "[3]", 0, 8), "does not match"),
        (entry("w", "F32", "[1]", 0, 8), "does not match"),
        (entry("w", "F32", "[4611686018427387906]", 0, 8), "does not match"),
        (entry("w", "F4", "[3]", 0, 1), "does not match"),
        (entry("w", "U8", "[4]", 8, 4), "does not match"),
        (entry("w", "U8", "[9]", 0, 9), "truncated"),
        (entry("w", "U8", "[1]", u64::MAX - 1, u64::MAX), "truncated"),
        (entry("w", "U8", "[-1]", 0, 1), "-1"),
        (entry("w", "F128", "[1]", 0, 8), "F128"),
        (r#""w":{"dtype":"U8"}"#.into(), "shape"),
        (entry("v", "U8", "[5]", 0, 5) + "," + &entry("w", "U8", "[4]", 4, 8), "overlap"),
        (entry("w", "U8", "[4]", 0, 4) + "," + &entry("w", "U8", "[4]", 4, 8), "twice"),
    ];
    for (entries, phrase) in cases {
        let result = open(&file(&format!("{{{entries}}}"), &[0; 8]));
        assert_fails(result, InvalidArgument, &["model", "\"w\"", phrase]);
    }
}

#[test]
fn another_kind_of_file_is_identified_in_the_error() {
    sandbox!();
    let nested = format!(r#"{{"w":{}"#, "[".repeat(1 << 20));
    let cases: [(&[u8], &str); 12] = [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 548105171\n",
            "Git LFS",
        ),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"<html><body>Sign in</body></html>", "web page"),
        (b"PK\x03\x04\0\0\x08\x08\0\0", "ZIP"),
        (b"PK\x03\x04\0\0\0\0\0\0", "ZIP"),
        (b"GGUF\x03\0\0\0\0\0", "GGUF"),
        (b"\xef\xbb\xbf{\"n_head\": 12}", "JSON text"),
        (b"// saved by hand\n{\"weight_map\": {}}", "text that begins \"// saved"),
        (b"", "only 0 bytes"),
        (&file(&header(), b"")[..40], "truncated"),
        (&file("[1]", b""), "not a JSON object"),
        (&file(&nested, b""), "not a JSON object"),
    ];
    for (bytes, phrase) in cases {
        assert_fails(open(bytes), InvalidArgument, &[phrase]);
    }
    assert_fails(Tensors::open("absent"), NotFound, &["absent"]);
    assert_fails(Tensors::open("tmp"), NotFound, &["folder", "no .safetensors"]);
}

#[test]
fn a_header_is_limited_to_100_mb_but_data_may_lie_past_4_gib() {
    sandbox!();
    let header = format!("{{{}}}", entry("far", "U8", "[3]", 5 << 30, (5 << 30) + 3));
    write_at("sparse", 0, &file(&header, b""));
    write_at("sparse", (5 << 30) + 8 + header.len() as u64, b"far");
    assert_eq!(contents(&Tensors::open("sparse").unwrap().as_slice()[0].data), b"far");
    write_at("sparse", 0, &100_000_001_u64.to_le_bytes());
    assert_fails(Tensors::open("sparse"), InvalidArgument, &["100 MB"]);
}

#[test]
fn any_file_name_opens() {
    sandbox!();
    for name in awkward_names().into_iter().chain(cfg!(unix).then_some("shm:x".as_ref())) {
        fs::write(name, file(&header(), &[0; 14])).unwrap();
        assert_eq!(Tensors::open(name).unwrap().as_slice().len(), 5);
    }
}
