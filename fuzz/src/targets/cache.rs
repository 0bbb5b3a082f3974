//! Entries of the cache, with each kind of value. The files that they depend on are not opened.

use tgrt::fuzzing::{self, Reencode};

use super::binaries::{FROM_OPENCL, reseal};
use crate::Writer;
use crate::format::{Context, Format, Outcome};

pub const FORMATS: &[Format] = &[
    Format::new(
        "a binary's entry",
        |_| entry(FROM_OPENCL[0]),
        |_, input| read(fuzzing::BINARY_ENTRY, input),
    ),
    Format::new(
        "an object's entry",
        |_| entry(b"object"),
        |_, input| read(fuzzing::OBJECT_ENTRY, input),
    ),
    Format::new("a C compiler's entry", c_compiler, |_, input| {
        read(fuzzing::C_COMPILER_ENTRY, input)
    }),
    Format::new("a GPU compiler's entry", gpu_compiler, |_, input| {
        read(fuzzing::GPU_COMPILER_ENTRY, input)
    }),
    Format::new("an LLVM library's entry", llvm_library, |_, input| {
        read(fuzzing::LLVM_LIBRARY_ENTRY, input)
    }),
];

const KEY: [u8; 32] = [7; 32];

/// Builds an entry that has `value` and a dependency of each kind.
fn entry(value: &[u8]) -> Vec<Vec<u8>> {
    let mut writer = Writer(fuzzing::empty_cache_entry(&KEY)[..20].into());
    writer.bytes(KEY).u64(8).bytes("absent.h").u32(0);
    writer.bytes("stamped.h").u32(1).u64(5).u64(6).u64(7).bytes("hashed.h").u32(2).bytes([9; 32]);
    writer.bytes("folder").u32(3).bytes("link").u32(4).bytes("target").bytes("/here").u32(6);
    writer.bytes("lacking").u32(5).u64(1).u64(5).u64(6).u64(7).u64(1).bytes("name.h");
    writer.bytes("PATH=").u32(7).bytes([8; 32]);
    writer.bytes(value).0.extend([0; 32]);
    vec![writer.0]
}

fn c_compiler(_: &Context) -> Vec<Vec<u8>> {
    let mut writer = Writer::default();
    writer.bytes("/bin/zig").u32(1).u32(19).u32(1).u32(1).u32(1).u64(1).bytes("/lib/zig");
    entry(&writer.bytes([3; 32]).0)
}

fn gpu_compiler(_: &Context) -> Vec<Vec<u8>> {
    entry(&Writer::default().bytes("/lib/libnvrtc.so").u32(0).u64(2).u32(80).u32(90).0)
}

fn llvm_library(_: &Context) -> Vec<Vec<u8>> {
    entry(&Writer::default().bytes("/lib/libLLVM.so").u32(19).0)
}

fn read(reencode: Reencode, input: &[u8]) -> Outcome {
    let mut bytes = input.to_vec();
    reseal(&mut bytes);
    let rewrite = |bytes: &[u8]| reencode(&KEY, bytes);
    let written = rewrite(&bytes)?;
    assert_eq!(rewrite(&written).unwrap(), written);
    assert!(reencode(&[8; 32], &bytes).is_err(), "the entry was accepted under another key");
    assert!(bytes == input || rewrite(input).is_err(), "a wrong length or checksum passed");
    Ok(())
}
