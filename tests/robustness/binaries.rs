//! Compiling ahead of time, for any target, and loading the bytes later.

use tgrt::ErrorKind::{InvalidArgument, Unavailable, Unsupported};
use tgrt::{Arg, Binary, Grid, Target};

use crate::kernel::*;
use crate::sandbox::*;

const X86_64: &[u8] = include_bytes!("../fixtures/v1-x86-64.tgbin");
const AARCH64: &[u8] = include_bytes!("../fixtures/v1-aarch64.tgbin");
const STORED: &[u8] = stored!("v1");

/// The fixture for this machine whose name starts with `$prefix`.
macro_rules! stored {
    ($prefix:literal) => {
        match (IS_X86, cfg!(windows), cfg!(target_os = "macos")) {
            (_, true, _) => {
                include_bytes!(concat!("../fixtures/", $prefix, "-x86-64-windows.tgbin"))
            }
            (true, _, true) => {
                include_bytes!(concat!("../fixtures/", $prefix, "-x86-64-macos.tgbin"))
            }
            (false, _, true) => {
                include_bytes!(concat!("../fixtures/", $prefix, "-aarch64-macos.tgbin"))
            }
            (true, ..) => include_bytes!(concat!("../fixtures/", $prefix, "-x86-64.tgbin")),
            (false, ..) => include_bytes!(concat!("../fixtures/", $prefix, "-aarch64.tgbin")),
        }
    };
}
use stored;

/// How this machine spells Linux in the name of a target.
pub const LINUX: &str = if cfg!(target_os = "linux") { "" } else { "-linux" };

/// Recomputes the checksum at the end of `bytes`.
pub fn with_new_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some((body, checksum)) = bytes.split_last_chunk_mut() {
        *checksum = *blake3::hash(body).as_bytes();
    }
    bytes
}

fn string(text: impl AsRef<[u8]>) -> Vec<u8> {
    [&(text.as_ref().len() as u64).to_le_bytes(), text.as_ref()].concat()
}

#[test]
fn version_1_binaries_load_and_run_with_no_compiler() {
    sandbox!();
    export("PATH", "");
    assert_fails(compile_for("native", "", &[]), Unavailable, &[]);
    for (bytes, target) in [(X86_64, "x86-64"), (AARCH64, "aarch64")] {
        let binary = Binary::from_bytes(bytes).unwrap();
        assert_eq!((binary.target(), binary.as_bytes()), (&*format!("{target}{LINUX}"), bytes));
        let declaration = "weigh(int *out, const float *x, unsigned int count, float scale)";
        assert_eq!(binary.entries()[0].to_string(), declaration);
    }
    let (device, binary) = (cpu(), Binary::from_bytes(STORED).unwrap());
    let weigh = device.load(&binary, "weigh").unwrap();
    let x = buffer(&device, [0.75_f32, 1.25, 1.75].map(f32::to_le_bytes).as_flattened());
    for expected in [1321, 2321] {
        assert_eq!(answer(&device, &weigh, &[Arg::from(&x), Arg::I32(3), Arg::F32(2.0)]), expected);
    }
    // The binaries for Linux are older than the support for structs.
    if cfg!(target_os = "linux") {
        assert_fails(device.load(&binary, "refused"), Unsupported, &["struct pair"]);
    }
    let foreign = Binary::from_bytes(if IS_X86 { AARCH64 } else { X86_64 }).unwrap();
    assert_fails(device.load(&foreign, "weigh"), Unsupported, &["x86-64", "aarch64"]);
}

#[test]
fn version_1_binaries_from_opencl_c_load_and_run_with_no_compiler() {
    sandbox!();
    export("PATH", "");
    let stored: &[u8] = stored!("v1-opencl");
    let device = cpu();
    let swap = device.load(&Binary::from_bytes(stored).unwrap(), "swap").unwrap();
    let (out, weights) = (buffer(&device, &[0; 16]), [100, 0, 0, 10].map(i32::to_le_bytes));
    let args =
        [Arg::from(&out), Arg::Local(8), Arg::Bytes(weights.as_flattened()), Arg::Bytes(&[3])];
    // SAFETY: the kernel stays within its buffers, and nothing races with it.
    let launch = |grid| unsafe { device.queue().launch(&swap, &grid, &args) };
    launch(Grid::new([4]).counting_items()).unwrap();
    assert_eq!(contents(&out), [12413, 12403, 12433, 12423].map(i32::to_le_bytes).as_flattened());
    assert_fails(launch(Grid::new([1]).local([4])), InvalidArgument, &["requires groups"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_binary_written_from_the_documented_layout_loads() {
    sandbox!();
    let Some(gcc) = gcc() else { return };
    let (wide, narrow) = (|n: u64| n.to_le_bytes().to_vec(), |n: u32| n.to_le_bytes().to_vec());
    let param = |name, type_name, numbers: [u32; 4]| {
        [string(name), string(type_name), numbers.map(narrow).concat()].concat()
    };
    let body = [
        [string(BASELINE), wide(1)].concat(),
        [wide(1), string("add"), narrow(1), wide(3)].concat(),
        param("out", "int *", [1, 8, 4, 0]),
        param("a", "int", [2, 4, 1, 0]),
        param("b", "float", [4, 4, 1, 0]),
        [wide(2), narrow(999), string("a later format")].concat(),
        [narrow(1), string(object(&gcc, "add.S", &[]))].concat(),
        vec![0; 32],
    ]
    .concat();
    let bytes = [b"TGRTBIN\n".to_vec(), narrow(1), wide(20 + body.len() as u64), body].concat();
    let (device, binary) = (cpu(), Binary::from_bytes(&with_new_checksum(bytes)).unwrap());
    let add = device.load(&binary, "add").unwrap();
    assert_eq!(add.entry().to_string(), "add(int *out, int a, float b)");
    assert_eq!(answer(&device, &add, &[Arg::I32(1), Arg::F32(2.0)]), 103);
}

#[test]
fn the_version_length_and_checksum_are_checked() {
    sandbox!();
    let changed = |at: usize| {
        let mut bytes = STORED.to_vec();
        bytes[at] ^= 2;
        bytes
    };
    let cases = [
        (with_new_checksum(changed(8)), Unsupported, "version 3"),
        (changed(STORED.len() / 2), InvalidArgument, "checksum"),
        (STORED[..STORED.len() - 1].into(), InvalidArgument, "truncated"),
        ([STORED, b"\n"].concat(), InvalidArgument, "padded"),
        (storing(1).into(), InvalidArgument, "not a libtgrt binary"),
        (vec![], InvalidArgument, "0 bytes"),
        #[cfg(target_os = "linux")]
        (std::fs::read("/bin/sh").unwrap(), Unsupported, "relocatable"),
    ];
    for (bytes, kind, phrase) in cases {
        assert_fails(Binary::from_bytes(&bytes), kind, &[phrase]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn named_targets_compile_with_no_device_and_record_their_features() {
    sandbox!();
    let source = "#include <stdint.h>\nvoid k(int32_t *out) { *out = 1; }";
    let check = |name: &str| {
        let binary = compile_for(name, source, &[]).unwrap();
        for feature in name.parse::<Target>().unwrap().to_string().split('+') {
            assert!(binary.target().split('+').any(|has| has == feature), "{name} lacks {feature}");
        }
        binary.target().to_owned()
    };
    let families = [
        ("x86-64", "x86_64-linux-gnu-gcc", ["x86-64-v2", "x86-64-v3", "x86-64-v4"]),
        (
            "aarch64",
            "aarch64-linux-gnu-gcc",
            ["aarch64+lse", "aarch64+dotprod+fp16", "aarch64+sve"],
        ),
    ];
    for (baseline, gcc, others) in families {
        for compiler in clang().into_iter().chain(program(&[gcc])) {
            export("TGRT_CC", compiler);
            assert_eq!(check(baseline), baseline);
            for name in others {
                assert_ne!(check(name), baseline);
            }
        }
    }
    assert_fails(compile_for("x86-64", source, &[]), Unavailable, &["cannot compile for x86-64"]);
    assert_fails(compile_for("sparc", source, &[]), InvalidArgument, &["sparc", "x86-64-v3"]);
    assert_fails(compile_for("aarch64+avx", source, &[]), InvalidArgument, &["avx", "dotprod"]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn features_are_native_by_default_and_checked_at_load() {
    sandbox!();
    let has_avx2 = format!("#ifndef __AVX2__\n#define __AVX2__ 0\n#endif\n{}", storing("__AVX2__"));
    for _ in each_compiler() {
        let expected = i32::from(is_x86_feature_detected!("avx2"));
        assert_eq!(evaluate(&has_avx2, &Default::default()).unwrap(), expected);
        // No processor has both TBM and AVX-512, whether the target or the flags ask for them.
        for (target, flags) in
            [("x86-64+tbm+avx512f", &[][..]), ("native", &["-mtbm", "-mavx512f"])]
        {
            let binary = compile_for(target, storing(1), flags).unwrap();
            let lacking = if is_x86_feature_detected!("tbm") { "avx512f" } else { "tbm" };
            assert_fails(cpu().load(&binary, "k"), Unsupported, &["lacks", lacking]);
        }
    }
}

#[test]
fn a_binary_does_not_depend_on_where_it_was_made() {
    sandbox!();
    let here = std::env::current_dir().unwrap();
    for _ in each_compiler() {
        let binary = compile_for(BASELINE, storing(1), &[]).unwrap();
        assert!(!text(binary.as_bytes()).contains(here.to_str().unwrap()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn either_disassembler_lists_either_architecture() {
    sandbox!();
    let tools = [
        (["llvm-objdump-19", "llvm-objdump"], X86_64, "%xmm0"),
        (["llvm-objdump-19", "llvm-objdump"], AARCH64, "adrp"),
        (["x86_64-linux-gnu-objdump"; 2], X86_64, "%xmm0"),
        (["aarch64-linux-gnu-objdump"; 2], AARCH64, "adrp"),
    ];
    let tools = tools
        .map(|(names, bytes, word)| (program(&names), Binary::from_bytes(bytes).unwrap(), word));
    export("PATH", "tmp");
    for (tool, binary, word) in tools {
        assert_fails(binary.disassemble(), Unavailable, &["install"]);
        let Some(tool) = tool else { continue };
        let link = std::path::Path::new("tmp").join(tool.file_name().unwrap());
        std::os::unix::fs::symlink(&tool, &link).unwrap();
        let listing = binary.disassemble().unwrap();
        assert!(listing.contains("<weigh>:") && listing.contains(word), "{listing}");
        std::fs::remove_file(link).unwrap();
    }
}
