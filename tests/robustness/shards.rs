//! Models in several safetensors files: their indexes and folders, and loading them.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{MAIN_SEPARATOR, Path};

use tgrt::ErrorKind::{InvalidArgument, NotFound};
use tgrt::{Device, Tensors};

use crate::kernel::contents;
use crate::safetensors::{entry, file, header, open};
use crate::sandbox::*;

const INDEX: &str = "model.safetensors.index.json";

fn write(path: &str, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(Path::new(".").join(path).parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Writes a shard in which each tensor holds its own name.
fn shard(path: &str, tensors: &[&str]) {
    let mut end = 0;
    let entries = tensors.iter().map(|name| {
        let size = name.len() as u64;
        end += size;
        entry(name, "U8", &format!("[{size}]"), end - size, end)
    });
    let header = format!("{{{}}}", entries.collect::<Vec<_>>().join(","));
    write(path, file(&header, tensors.concat().as_bytes()));
}

fn index(weights: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let line = |(tensor, shard): &(_, _)| {
        format!("\n  \"{}\": \"{}\"", AsRef::<str>::as_ref(tensor), AsRef::<str>::as_ref(shard))
    };
    format!(
        "{{\n\"weight_map\": {{{}}}}}\n",
        weights.iter().map(line).collect::<Vec<_>>().join(",")
    )
}

fn names(model: Tensors) -> Vec<String> {
    for (number, tensor) in model.as_slice().iter().enumerate() {
        assert_eq!(contents(&tensor.data), tensor.name.as_bytes());
        assert_eq!(model.find(&tensor.name).unwrap(), number);
    }
    model.as_slice().iter().map(|tensor| tensor.name.clone()).collect()
}

fn names_at(path: &str) -> Vec<String> {
    names(Tensors::open(path).unwrap())
}

#[test]
fn an_index_opens_under_any_name_and_however_it_was_saved() {
    sandbox!();
    shard("m/1", &["é", "unlisted"]);
    shard("m/sub/2", &["b", "c"]);
    let text = index(&[("c", "sub/2"), ("é", "1"), ("b", "./sub//2")]);
    let windows = format!("\u{feff}\r\n {}", text.replace('\n', "\r\n"));
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    let saved: [Vec<u8>; 4] = [
        text.clone().into(),
        windows.clone().into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
    ];
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        write("m/no-byte-order-mark", utf16(&text, unit));
        assert_fails(
            Tensors::open("m/no-byte-order-mark"),
            InvalidArgument,
            &["save the file as UTF-8"],
        );
    }
    for bytes in saved {
        write("m/index.txt", bytes);
        assert_eq!(names_at("m/index.txt"), ["é", "unlisted", "b", "c"]);
    }
    std::env::set_current_dir("m").unwrap();
    assert_eq!(names_at("index.txt").len(), 4);
}

#[test]
fn a_header_whose_length_starts_with_a_brace_is_not_an_index() {
    sandbox!();
    for length in [0x7b, 0x7b00, 0x7b20] {
        assert_eq!(open(&file(&format!("{:length$}", "{}"), b"")).unwrap().size(), 0);
    }
}

#[test]
#[cfg(unix)]
fn shards_are_found_beside_a_link_to_the_index_as_in_the_hugging_face_cache() {
    sandbox!();
    shard("blobs/5e1f", &["a"]);
    write("blobs/07aa", index(&[("a", "one.safetensors")]));
    fs::create_dir_all("snapshots/main").unwrap();
    symlink("../../blobs/5e1f", "snapshots/main/one.safetensors").unwrap();
    symlink("../../blobs/07aa", format!("snapshots/main/{INDEX}")).unwrap();
    assert_eq!(names_at("snapshots/main"), ["a"]);
    assert_eq!(names_at(&format!("snapshots/main/{INDEX}")), ["a"]);
}

#[test]
fn an_index_that_does_not_fit_its_shards_is_refused_with_the_reason() {
    sandbox!();
    shard("m/1", &["a"]);
    shard("m/2", &["a", "b"]);
    shard("outside", &["a"]);
    write("m/pointer", "version https://git-lfs.github.com/spec/v1\n");
    let outside = std::path::absolute("outside").unwrap();
    let cases: [(String, &[&str]); 12] = [
        (index(&[("a", "../outside")]), &["../outside", "relative path"]),
        (
            index(&[("a", outside.to_str().unwrap().replace('\\', r"\\").as_str())]),
            &["relative path"],
        ),
        (index(&[("a", "")]), &["relative path"]),
        (index(&[("a", r"1\u0000")]), &["relative path"]),
        (index(&[("b", "1")]), &[r#""b" in "1", which lacks it"#]),
        (index(&[("a", "1"), ("b", "2")]), &[r#""a" is in both "1" and "2""#]),
        (index(&[("a", "pointer")]), &[&format!("m{MAIN_SEPARATOR}pointer"), "Git LFS"]),
        (index(&[("a", INDEX)]), &["JSON text"]),
        (r#"{"weight_map": {"a": 1}}"#.into(), &["\"a\"", "relative path"]),
        (r#"{"weight_map": ["1"]}"#.into(), &["not an object"]),
        (r#"{"weight_map": {}}"#.into(), &["no tensors"]),
        ("{\n\"weight_map\": {".into(), &["not valid JSON", "line 2"]),
    ];
    for (text, phrases) in cases {
        write(&format!("m/{INDEX}"), text);
        assert_fails(Tensors::open("m"), InvalidArgument, &[&[INDEX], phrases].concat());
    }
    write("m/index", b"{\n\"caf\xe9\": 1}");
    assert_fails(Tensors::open("m/index"), InvalidArgument, &["line 2 is not UTF-8"]);
    write("m/index", index(&[("a", "1"), ("c", "absent")]));
    assert_fails(
        Tensors::open("m/index"),
        NotFound,
        &[&format!("m{MAIN_SEPARATOR}absent"), "2 of its shards"],
    );
}

#[test]
fn a_folder_opens_its_index_else_model_safetensors_else_its_only_file() {
    sandbox!();
    shard("m/part-00001-of-00002.safetensors", &["part"]);
    assert_fails(Tensors::open("m"), NotFound, &["part-00001", "not their index"]);
    fs::rename("m/part-00001-of-00002.safetensors", "m/only.safetensors").unwrap();
    write("m/._only.safetensors", "macOS");
    assert_eq!(names_at("m"), ["part"]);
    shard("m/other.safetensors", &["other"]);
    assert_fails(Tensors::open("m"), InvalidArgument, &["only.safetensors", "other.safetensors"]);
    shard("m/model.safetensors", &["usual"]);
    assert_eq!(names_at("m"), ["usual"]);
    write("m/unet.safetensors.index.json", index(&[("other", "other.safetensors")]));
    assert_eq!(names_at("m"), ["other"]);
    write(&format!("m/{INDEX}"), index(&[("part", "only.safetensors")]));
    assert_eq!(names_at("m/"), ["part"]);
}

#[test]
fn metadata_that_shards_repeat_comes_once_and_none_is_lost() {
    sandbox!();
    let metadata = [r#"{"f":"pt","n":"1"}"#, r#"{"f":"pt","n":"2"}"#, "null", "[3]"];
    for (name, text) in ["a", "b", "c", "d"].into_iter().zip(metadata) {
        let tensor = entry(name, "U8", "[0]", 0, 0);
        write(name, file(&format!(r#"{{"__metadata__":{text},{tensor}}}"#), b""));
    }
    write(INDEX, r#"{"weight_map":{"d":"d","c":"c","b":"b","a":"a"},"metadata":{"n":1}}"#);
    let model = Tensors::open(".").unwrap();
    let found: Vec<_> = model.metadata().iter().map(|e| (&*e.key, &*e.value, e.json)).collect();
    let strings = [("f", "pt", false), ("n", "1", false), ("n", "2", false)];
    assert_eq!(
        found,
        [&[("n", "1", true)], &strings[..], &[("__metadata__", "[3]", true)]].concat()
    );
}

#[test]
#[cfg(unix)]
fn hundreds_of_shards_load_under_the_usual_descriptor_limit_and_are_then_closed() {
    sandbox!();
    let limit = libc::rlimit { rlim_cur: 1024, rlim_max: 1024 };
    // SAFETY: it only lowers a limit of this sandbox.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
    let expected: Vec<_> = (0..700).map(|number| format!("{number:03}")).collect();
    expected.iter().for_each(|name| shard(name, &[name]));
    write(INDEX, index(&expected.iter().zip(&expected).collect::<Vec<_>>()));
    let model = Tensors::load(&Device::open("CPU").unwrap(), ".", |_, _| Ok(())).unwrap();
    assert!(listing("/proc/self/fd").len() < 20);
    assert_eq!(names(model), expected);
}

#[test]
fn scalars_empty_tensors_and_empty_models_load_but_not_into_a_file() {
    sandbox!();
    let load = |device| Tensors::load(&Device::open(device).unwrap(), "model", |_, _| Ok(()));
    let stored = open(&file(&header(), b"fscalmatrix..4")).unwrap();
    let loaded = load("CPU").unwrap();
    assert_eq!(loaded.as_slice().len(), 5);
    for (loaded, stored) in loaded.as_slice().iter().zip(stored.as_slice()) {
        assert_eq!(contents(&loaded.data), contents(&stored.data));
        assert_eq!(loaded.data.host_pointer().unwrap().addr().get() % 256, 0);
    }
    assert_fails(load("DISK:model"), InvalidArgument, &["DISK"]);
    write("model", file("{}", b""));
    assert!(load("CPU").unwrap().as_slice().is_empty());
}
