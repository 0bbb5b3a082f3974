//! Bundles: stored versions, damaged files, code for other machines, and writing to a full disk.

use std::fs;

use tgrt::ErrorKind::{InvalidArgument, Io, NotFound, Unavailable, Unsupported};
use tgrt::{Arg, Buffer, Bundle, BundleOptions, Instance, Result, Role};

use crate::binaries::{LINUX, with_new_checksum};
use crate::kernel::*;
#[cfg(target_os = "linux")]
use crate::restrictions::{limit_file_size, make_fifo, mount_tmpfs};
use crate::sandbox::*;

const STORED: &[u8] = include_bytes!("../fixtures/v1.tgrt");
const MANIFEST: &str = include_str!("../fixtures/counter.json");
const SOURCE: &str = include_str!("../fixtures/counter.c");

fn ints(values: [i32; 4]) -> Vec<u8> {
    values.into_iter().flat_map(i32::to_le_bytes).collect()
}

fn blobs(targets: [&str; 2]) -> Vec<Buffer> {
    let binaries =
        targets.map(|target| compile_for(target, SOURCE, &[]).unwrap().as_bytes().to_vec());
    let rest = [SOURCE.into(), ints([1, 2, 3, 4]), ints([1, 2, 3, 4])];
    binaries.into_iter().chain(rest).map(|bytes| buffer(&cpu(), &bytes)).collect()
}

fn load(bytes: &[u8]) -> Result<Bundle> {
    fs::write("model", bytes).unwrap();
    Bundle::load(&cpu(), "model", Default::default())
}

fn step(instance: &Instance, x: [i32; 4]) -> Vec<u8> {
    let function = Some("step");
    instance.buffer(function, "x").unwrap().write(0, &ints(x)).unwrap();
    instance.bind(function, "n", Arg::I32(4)).unwrap();
    // SAFETY: the kernels stay within their buffers, and nothing races with them.
    unsafe { instance.run(instance.queue().unwrap(), function) }.unwrap();
    contents(&instance.buffer(function, "y").unwrap())
}

#[track_caller]
fn assert_counts(bundle: &Bundle) {
    let instance = bundle.instantiate().unwrap();
    assert_eq!(step(&instance, [0, 0, 0, 1]), ints([15, 63, 143, 319]));
    assert_eq!(step(&instance, [1, 0, 0, 0]), ints([31, 63, 143, 319]));
}

#[test]
fn version_1_runs_and_needs_no_compiler_on_linux() {
    sandbox!();
    if cfg!(target_os = "linux") {
        export("PATH", "tmp");
    }
    let bundle = load(STORED).unwrap();
    assert_counts(&bundle);
    assert_eq!(bundle.functions().collect::<Vec<_>>(), ["step", "peek"]);
    let weight = &bundle.tensors()[3];
    assert_eq!(
        (&*weight.name, weight.role, &weight.shape[..]),
        ("weight", Role::Weight, &[2, 2][..])
    );
    let code = &bundle.code().unwrap()[0];
    assert!(code.has_source && code.binaries[1].target() == format!("aarch64{LINUX}"));
}

#[test]
fn one_bundle_runs_on_every_system_with_no_compiler() {
    sandbox!();
    export("PATH", "tmp");
    let bundle = load(include_bytes!("../fixtures/v1-systems.tgrt")).unwrap();
    assert_counts(&bundle);
    let code = &bundle.code().unwrap()[0];
    assert!(!code.has_source && code.binaries.len() == 5);
}

#[test]
fn a_source_keeps_the_width_of_long_that_its_binaries_have() {
    sandbox!();
    let source =
        SOURCE.replace("long long", "long").replace("+ bias", "+ (bias * (1L << 40) >> 40)");
    let bundle_for = |target| {
        let mut blobs = blobs([BASELINE; 2]);
        let binary = compile_for(target, &source, &["-w"]).unwrap();
        blobs[..2].fill(buffer(&cpu(), binary.as_bytes()));
        blobs[2] = buffer(&cpu(), source.as_bytes());
        Bundle::write("model", MANIFEST, &blobs).unwrap();
        Bundle::load(&cpu(), "model", Default::default())
    };
    assert_counts(&bundle_for(if IS_X86 { "aarch64-macos" } else { "x86-64-macos" }).unwrap());
    if !cfg!(windows) {
        assert_fails(bundle_for("x86-64-windows"), Unsupported, &["only for Windows", "`long`"]);
    }
}

#[test]
fn equal_blobs_are_stored_once_and_weights_can_be_mapped_privately() {
    sandbox!();
    Bundle::write("model", MANIFEST, &blobs([BASELINE; 2])).unwrap();
    let bytes = fs::read("model").unwrap();
    for repeated in [&b"TGRTBIN\n"[..], &ints([1, 2, 3, 4])] {
        assert_eq!(bytes.windows(repeated.len()).filter(|&window| window == repeated).count(), 1);
    }
    // SAFETY: nothing writes to the file.
    let bundle = unsafe { Bundle::map(&cpu(), "model", Default::default()) }.unwrap();
    assert_counts(&bundle);
    let weight = bundle.instantiate().unwrap().buffer(None, "weight").unwrap();
    let address = weight.host_pointer().unwrap().addr().get();
    if cfg!(target_os = "linux") {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let mapping = maps.lines().find(|line| line.ends_with("/model")).unwrap();
        let range: Vec<_> = mapping
            .split([' ', '-'])
            .take(2)
            .map(|hex| usize::from_str_radix(hex, 16).unwrap())
            .collect();
        assert!(
            (range[0]..range[1]).contains(&address) && address.is_multiple_of(512),
            "{mapping}"
        );
    }
    assert_fails(weight.write(0, b"mine"), InvalidArgument, &["read-only"]);
    // SAFETY: the weight is mapped and idle. A kernel that is wrong could do the same.
    unsafe { weight.host_pointer().unwrap().write(99) };
    assert_eq!(fs::read("model").unwrap(), bytes);
}

#[test]
fn every_changed_byte_and_every_truncation_is_refused() {
    sandbox!();
    for at in (0..STORED.len()).step_by(7) {
        let mut bytes = STORED.to_vec();
        bytes[at] ^= 0x10;
        let kind = if (8..12).contains(&at) { Unsupported } else { InvalidArgument };
        assert_fails(load(&bytes), kind, &["model"]);
        assert_fails(load(&STORED[..at]), InvalidArgument, &["model"]);
    }
    assert_fails(load(&STORED[..STORED.len() - 1]), InvalidArgument, &["truncated"]);
    assert_fails(load(&[STORED, b"\n"].concat()), InvalidArgument, &["padded"]);
    assert_fails(load(b"version https://git-lfs.github.com/spec/v1\n"), InvalidArgument, &["LFS"]);
    assert_fails(
        load(&[&STORED[..8], &[2], &STORED[9..]].concat()),
        Unsupported,
        &["version 2", "upgrade"],
    );
    let huge = [&STORED[..12], &100_000_001u64.to_le_bytes(), &STORED[20..]].concat();
    assert_fails(load(&huge), InvalidArgument, &["100 MB"]);
    assert_fails(Bundle::open("absent"), NotFound, &["absent"]);
}

#[test]
fn trusted_weights_are_not_checked() {
    sandbox!();
    let mut blobs = blobs([BASELINE; 2]);
    blobs[3] = buffer(&cpu(), b"0123456789abcdef");
    Bundle::write("model", MANIFEST, &blobs).unwrap();
    let mut bytes = fs::read("model").unwrap();
    let at = bytes.windows(6).position(|window| window == b"abcdef").unwrap();
    bytes[at] = b'A';
    assert_fails(load(&bytes), InvalidArgument, &["damaged", "checksum"]);
    let mut options = BundleOptions::default();
    options.trust_weights = true;
    let instance = Bundle::load(&cpu(), "model", options).unwrap().instantiate().unwrap();
    assert_eq!(contents(&instance.buffer(None, "weight").unwrap()), b"0123456789Abcdef");
}

#[test]
fn code_for_another_machine_is_compiled_again_or_explained() {
    sandbox!();
    let Some(_) = clang() else { return };
    // No x86 processor has both of these, and the emulated aarch64 has neither.
    let blobs = blobs(["x86-64+tbm+avx512fp16"; 2]);
    Bundle::write("kept", MANIFEST, &blobs).unwrap();
    Bundle::write("bare", &MANIFEST.replace("\"source\": 2,", ""), &blobs).unwrap();
    let load = |path| Bundle::load(&cpu(), path, Default::default());
    let lack = if IS_X86 { "lacks" } else { "is for x86-64" };
    assert_fails(load("bare"), Unsupported, &["keeps no source", lack]);
    assert_counts(&load("kept").unwrap());
    export("PATH", "tmp");
    assert_fails(load("kept"), Unavailable, &[lack, "no C compiler"]);
    assert_fails(Bundle::open("bare").unwrap().instantiate(), InvalidArgument, &["only opened"]);
}

#[test]
fn an_inconsistent_manifest_is_not_written() {
    sandbox!();
    let blobs = blobs([BASELINE; 2]);
    for (old, new, phrase) in [
        ("\"source\"", "\"sauce\"", "unknown field `sauce`"),
        ("\"data\": 3", "\"data\": 9", "no blob 9"),
        ("[2, 2]", "[2, 3]", "its data has 16"),
        ("[2, 2]", "[4294967296, 4294967296]", "no size in bytes"),
        (", \"data\": 3", "", "needs data"),
        ("[1, 4]", "[4, 1]", "has a range"),
        ("\"total\"", "\"weight\"", "two tensors"),
        ("\"peek\"", "\"step\"", "two functions"),
        ("\"peek\"", "\"pe\\u0000ek\"", "NUL"),
        ("[6, 0]", "[1, 0]", "another function"),
        ("[6, 0]", "[6, 1]", "do not fit"),
        ("[0, 0]", "[2, 0]", "is a variable"),
        ("1, {\"variable\": 2}", "1, {\"expression\": 0}", "before it is defined"),
        ("[{\"variable\": 2}]", "[]", "1 to 3"),
        ("[0, 1]", "[2]", "not a libtgrt binary"),
    ] {
        assert!(MANIFEST.contains(old), "{old}");
        assert_fails(
            Bundle::write("model", &MANIFEST.replace(old, new), &blobs),
            InvalidArgument,
            &[phrase],
        );
    }
    let renamed = MANIFEST.replace("\"entry\": \"step\"", "\"entry\": \"leap\"");
    assert_fails(Bundle::write("model", &renamed, &blobs), NotFound, &["leap"]);
    assert!(!fs::exists("model").unwrap());
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_write_keeps_the_old_file_and_a_successful_one_does_not_affect_loaded_bundles() {
    sandbox!();
    let (small, mut large) = (blobs([BASELINE; 2]), blobs([BASELINE; 2]));
    large.push(buffer(&cpu(), &vec![1; 1 << 20]));
    make_fifo("pipe");
    for path in ["tmp", "pipe"] {
        assert_fails(Bundle::write(path, MANIFEST, &small), Io, &[path, "not a plain file"]);
    }
    assert_fails(Bundle::write("absent/model", MANIFEST, &small), NotFound, &["absent"]);
    if !mount_tmpfs("small", 0, c"size=256k") {
        return;
    }
    fs::write("small/model", STORED).unwrap();
    let old = Bundle::load(&cpu(), "small/model", Default::default()).unwrap();
    assert_fails(Bundle::write("small/model", MANIFEST, &large), Io, &["No space"]);
    assert_eq!(fs::read("small/model").unwrap(), STORED);
    Bundle::write("small/model", MANIFEST, &small).unwrap();
    assert_ne!(fs::read("small/model").unwrap(), STORED);
    assert_counts(&old);
    limit_file_size(4096);
    assert_fails(Bundle::write("small/model", MANIFEST, &small), Io, &["too large"]);
    assert_eq!(listing("small").len(), 1);
}

#[test]
fn a_binary_of_a_later_format_version_is_skipped() {
    sandbox!();
    let mut blobs = blobs([BASELINE; 2]);
    let first = compile_for(BASELINE, format!("{SOURCE} void other(void) {{}}"), &[]).unwrap();
    let mut first = first.as_bytes().to_vec();
    blobs[0] = buffer(&cpu(), &first);
    Bundle::write("model", MANIFEST, &blobs).unwrap();

    let mut bytes = fs::read("model").unwrap();
    let header = u64::from_le_bytes(bytes[12..20].try_into().unwrap()) as usize;
    first.resize(first.len().next_multiple_of(512), 0);
    let old = blake3::hash(&first);
    let digest = bytes.windows(32).position(|window| window == old.as_bytes()).unwrap();
    (first[8], bytes[header + 8]) = (2, 2);
    bytes[digest..][..32].copy_from_slice(blake3::hash(&first).as_bytes());
    export("PATH", "tmp");
    assert_counts(
        &load(&[&with_new_checksum(bytes[..header].into()), &bytes[header..]].concat()).unwrap(),
    );
}

#[test]
fn code_too_large_to_hold_in_memory_is_refused() {
    sandbox!();
    let (mut blobs, size) = (blobs([BASELINE; 2]), 1 << 40);
    fs::File::create("sparse").unwrap().set_len(size as u64).unwrap();
    blobs[0] = tgrt::Device::open("DISK:sparse").unwrap().alloc(size, Default::default()).unwrap();
    assert_fails(Bundle::write("model", MANIFEST, &blobs), InvalidArgument, &["blob 0", "1 GiB"]);
}

#[test]
fn no_copy_may_change_the_weights_that_instances_share() {
    sandbox!();
    let manifest = MANIFEST.replace("\"to\": [6, 0]", "\"to\": [3, 0]");
    let written = Bundle::write("model", &manifest, &blobs([BASELINE; 2]));
    assert_fails(written, InvalidArgument, &["peek", "tensor 3 is a weight"]);
}

#[test]
#[cfg(unix)]
fn a_write_goes_through_a_link_and_keeps_the_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    sandbox!();
    let blobs = blobs([BASELINE; 2]);
    symlink("tmp/model", "link").unwrap();
    symlink("../link", "tmp/second").unwrap();
    Bundle::write("tmp/second", MANIFEST, &blobs).unwrap();
    assert!(fs::read_link("link").is_ok() && fs::read_link("tmp/second").is_ok());
    Bundle::open("tmp/model").unwrap();
    symlink("circle", "circle").unwrap();
    assert_fails(Bundle::write("circle", MANIFEST, &blobs), Io, &["symbolic links"]);
    for mode in [0o640, 0o400, 0o777] {
        let _ = fs::remove_file("tmp/model");
        fs::write("tmp/model", "old").unwrap();
        fs::set_permissions("tmp/model", fs::Permissions::from_mode(mode)).unwrap();
        Bundle::write("link", MANIFEST, &blobs).unwrap();
        assert!(fs::symlink_metadata("link").unwrap().is_symlink());
        assert_eq!(fs::metadata("tmp/model").unwrap().permissions().mode() & 0o7777, mode);
        Bundle::open("tmp/model").unwrap();
    }
}

#[test]
fn a_write_removes_a_partial_file_only_if_it_is_not_locked() {
    sandbox!();
    let blobs = blobs([BASELINE; 2]);
    fs::create_dir("out").unwrap();
    fs::write("out/model", "old").unwrap();
    let other = fs::File::create("out/model.partial.tmp").unwrap();
    other.lock().unwrap();
    Bundle::write("out/model", MANIFEST, &blobs).unwrap();
    Bundle::open("out/model").unwrap();
    assert_eq!(listing("out").len(), 2);
    drop(other);
    Bundle::write("out/model", MANIFEST, &blobs).unwrap();
    assert_eq!(listing("out").len(), 1);
}

#[test]
fn a_loaded_bundle_keeps_its_own_bytes_and_closes_its_file() {
    sandbox!();
    let bundle = load(STORED).unwrap();
    fs::write("model", vec![0x55; STORED.len()]).unwrap();
    assert_counts(&bundle);
    assert_eq!(bundle.code().unwrap()[0].binaries.len(), 2);
    let mut open = listing("/proc/self/fd").into_iter().flat_map(fs::read_link);
    assert!(!open.any(|file| file.ends_with("model")));
}

#[test]
fn blobs_that_overlap_are_refused() {
    sandbox!();
    Bundle::write("model", MANIFEST, &blobs([BASELINE; 2])).unwrap();
    let mut bytes = fs::read("model").unwrap();
    let header = u64::from_le_bytes(bytes[12..20].try_into().unwrap()) as usize;
    let mut source = SOURCE.as_bytes().to_vec();
    source.resize(source.len().next_multiple_of(512), 0);
    let digest = blake3::hash(&source);
    let at = bytes.windows(32).position(|window| window == digest.as_bytes()).unwrap();
    // The source now starts inside the binary.
    bytes[at - 16..at - 8].copy_from_slice(&512u64.to_le_bytes());
    fs::write("model", [&with_new_checksum(bytes[..header].into()), &bytes[header..]].concat())
        .unwrap();
    assert_fails(Bundle::open("model"), InvalidArgument, &["overlap"]);
}

#[test]
fn tensors_that_differ_only_in_trailing_zeros_keep_their_sizes() {
    sandbox!();
    let mut blobs = blobs([BASELINE; 2]);
    blobs.extend([&[7, 0][..], &[], &[7, 0, 0]].map(|bytes| buffer(&cpu(), bytes)));
    let weight = |name, size, blob| {
        format!(
            r#"{{"name": "{name}", "role": "weight", "dtype": "U8", "shape": [{size}], "data": {blob}}}"#
        )
    };
    let weights = [weight("two", 2, 5), weight("none", 0, 6), weight("three", 3, 7)].join(",");
    let manifest = format!(r#"{{"modules": [], "tensors": [{weights}], "functions": []}}"#);
    Bundle::write("model", &manifest, &blobs).unwrap();
    let instance =
        Bundle::load(&cpu(), "model", Default::default()).unwrap().instantiate().unwrap();
    let read = |name| contents(&instance.buffer(None, name).unwrap());
    assert_eq!(["two", "none", "three"].map(read), [&[7, 0][..], &[], &[7, 0, 0]]);
}

#[test]
fn a_manifest_takes_every_name_of_llvm_ir() {
    sandbox!();
    for name in ["llvm", "llvm-ir", "llvm_ir"] {
        let module = format!(r#"{{"source": 2, "options": {{"language": "{name}"}}}}"#);
        let manifest = format!(r#"{{"modules": [{module}], "tensors": [], "functions": []}}"#);
        Bundle::write("model", &manifest, &blobs([BASELINE; 2])).unwrap();
    }
}
