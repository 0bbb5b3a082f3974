//! Stored binaries, from their bytes to a recorded launch.

use super::objects::{AARCH64, X86_64};
use super::{Format, Scene, owned};
use crate::compile::{self, Binary, Entry, Param, ParamKind, Signature};
use crate::error::Result;
use crate::{Arg, Buffer, Grid, Kernel};

pub const FORMATS: &[Format] = &[Format::new("a binary", seeds, read)];

pub const FROM_OPENCL: [&[u8]; 2] = [
    include_bytes!("../../tests/fixtures/v1-opencl-x86-64.tgbin"),
    include_bytes!("../../tests/fixtures/v1-opencl-aarch64.tgbin"),
];

/// Gives a frame the length and the checksum of what it now holds.
pub fn reseal(frame: &mut [u8]) {
    let length = frame.len() as u64;
    if let Some(field) = frame.get_mut(12..20) {
        field.copy_from_slice(&length.to_le_bytes());
    }
    if let Some((body, checksum)) = frame.split_last_chunk_mut() {
        *checksum = *blake3::hash(body).as_bytes();
    }
}

/// Checks that it can be printed, stored and read back.
pub fn assert_stores(binary: &Binary) {
    let again = Binary::from_bytes(binary.as_bytes()).unwrap();
    assert_eq!((again.target(), again.entries()), (binary.target(), binary.entries()));
    for entry in binary.entries() {
        assert!(entry.to_string().starts_with(&entry.name));
    }
}

fn seeds(_: &Scene) -> Vec<Vec<u8>> {
    let host = usize::from(cfg!(target_arch = "aarch64"));
    // With little code, most damage falls on what is said of it.
    let machine = [object::elf::EM_X86_64, object::elf::EM_AARCH64][host];
    let code = super::objects::build(machine, &["k", "bare"], &[]);
    let params = [
        (ParamKind::Buffer, 8),
        (ParamKind::Signed, 1),
        (ParamKind::Unsigned, 2),
        (ParamKind::Integer, 8),
        (ParamKind::Float, 4),
    ];
    let signature = Signature::Known(params.map(|(kind, size)| Param::unnamed(kind, size)).into());
    let entries = [("k", signature), ("bare", Signature::Unknown)]
        .map(|(name, signature)| Entry { name: name.into(), signature });
    let target = compile::target::Arch::HOST.to_string();
    let small = Binary::new(&target, 16, &entries, &[(compile::Format::Elf, &code)]).unwrap();
    owned([[X86_64, AARCH64][host], FROM_OPENCL[host], small.as_bytes()])
}

fn read(scene: &Scene, input: &[u8]) -> Result<()> {
    let mut bytes = input.to_vec();
    reseal(&mut bytes);
    let binary = Binary::from_bytes(&bytes).inspect(assert_stores)?;
    if bytes.starts_with(b"TGRTBIN") && bytes != input {
        assert!(Binary::from_bytes(input).is_err(), "a wrong length or checksum passed");
    }
    let buffer = scene.cpu.alloc(64, Default::default()).unwrap();
    // All live at once, so that the code is linked once.
    let kernels = binary.entries().iter().take(4).map(|it| scene.cpu.load(&binary, &it.name));
    let kernels: Vec<_> = kernels.collect();
    let recorded =
        kernels.iter().map(|kernel| record(scene, kernel.as_ref().map_err(Clone::clone)?, &buffer));
    recorded.reduce(Result::or).unwrap_or(Ok(()))
}

/// Has the arguments that it asks for checked and packed, for a graph that never runs.
fn record(scene: &Scene, kernel: &Kernel, buffer: &Buffer) -> Result<()> {
    static ZEROS: [u8; Param::MAX_SIZE as usize] = [0; _];
    let argument = |param: &Param| match (param.kind, param.size) {
        (ParamKind::Buffer | ParamKind::Image, _) => Arg::from(buffer),
        (ParamKind::Local, _) => Arg::Local(64),
        (ParamKind::Float, 4) => Arg::F32(1.0),
        (ParamKind::Integer, _) => Arg::GroupId(0),
        (ParamKind::Signed, 4) => Arg::I32(-1),
        (_, size) => Arg::Bytes(&ZEROS[..size as usize]),
    };
    let args: Vec<_> = kernel.params().iter().map(argument).collect();
    let launch = |grid| scene.cpu.record().launch(kernel, &grid, &args);
    launch(Grid::new([2])).or_else(|_| launch(Grid::new([2]).local([2])))
}
