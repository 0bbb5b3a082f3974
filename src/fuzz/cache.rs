//! Entries of the cache, with each kind of value. The files that they name are never looked at.

use std::sync::Arc;

use super::binaries::{FROM_OPENCL, reseal};
use super::{Format, Scene};
use crate::backend::llvm::compiler as llvm;
use crate::compile::cache::{self, Cached};
use crate::compile::encoding::{Digest, Writer};
use crate::compile::{Binary, GpuCompiler, Toolchain};
use crate::error::Result;

pub const FORMATS: &[Format] = &[
    Format::new("a binary's entry", |_| entry(FROM_OPENCL[0]), read::<Binary>),
    Format::new("an object's entry", |_| entry(b"object"), read::<Arc<[u8]>>),
    Format::new("a C compiler's entry", c_compiler, read::<Toolchain>),
    Format::new("a GPU compiler's entry", gpu_compiler, read::<GpuCompiler>),
    Format::new("an LLVM library's entry", llvm_library, read::<llvm::Library>),
];

const KEY: Digest = [7; 32];

/// It has a dependency of each kind.
fn entry(value: &[u8]) -> Vec<Vec<u8>> {
    let mut writer = Writer(cache::encode(&KEY, &Arc::<[u8]>::from([]), &[])[..20].into());
    writer.bytes(KEY).u64(8).bytes("absent.h").u32(0);
    writer.bytes("stamped.h").u32(1).u64(5).u64(6).u64(7).bytes("hashed.h").u32(2).bytes([9; 32]);
    writer.bytes("folder").u32(3).bytes("link").u32(4).bytes("target").bytes("/here").u32(6);
    writer.bytes("lacking").u32(5).u64(1).u64(5).u64(6).u64(7).u64(1).bytes("name.h");
    writer.bytes("PATH=").u32(7).bytes([8; 32]);
    writer.bytes(value).0.extend(Digest::default());
    vec![writer.0]
}

fn c_compiler(_: &Scene) -> Vec<Vec<u8>> {
    entry(&Writer::default().bytes("/bin/cc").u32(1).u32(19).u32(1).bytes([3; 32]).0)
}

fn gpu_compiler(_: &Scene) -> Vec<Vec<u8>> {
    entry(&Writer::default().bytes("/lib/libnvrtc.so").u32(0).u64(2).u32(80).u32(90).0)
}

fn llvm_library(_: &Scene) -> Vec<Vec<u8>> {
    entry(&Writer::default().bytes("/lib/libLLVM.so").u32(19).0)
}

fn read<T: Cached>(_: &Scene, input: &[u8]) -> Result<()> {
    let mut bytes = input.to_vec();
    reseal(&mut bytes);
    let rewrite = |bytes: &[u8]| {
        cache::decode::<T>(&KEY, bytes).map(|(value, files)| cache::encode(&KEY, &value, &files))
    };
    let written = rewrite(&bytes)?;
    assert_eq!(rewrite(&written).unwrap(), written);
    assert!(cache::decode::<T>(&[8; 32], &bytes).is_err(), "it passed for another key's");
    assert!(bytes == input || rewrite(input).is_err(), "a wrong length or checksum passed");
    Ok(())
}
