//! Stored binaries, from their bytes to a recorded launch.

use tgrt::{Arg, Binary, Buffer, Grid, Kernel, Param, ParamKind, Signature, fuzzing};

use crate::format::{Context, Format, Outcome, owned};
use crate::objects::{self, AARCH64, X86_64};

pub const FORMATS: &[Format] = &[Format::new("a binary", seeds, read)];

pub const FROM_OPENCL: [&[u8]; 2] = [
    include_bytes!("../../../tests/fixtures/v1-opencl-x86-64.tgbin"),
    include_bytes!("../../../tests/fixtures/v1-opencl-aarch64.tgbin"),
];

/// Corrects a frame's length and checksum after an edit, so that the reader gets past them.
pub fn reseal(frame: &mut [u8]) {
    let length = frame.len() as u64;
    if let Some(field) = frame.get_mut(12..20) {
        field.copy_from_slice(&length.to_le_bytes());
    }
    if let Some((body, checksum)) = frame.split_last_chunk_mut() {
        *checksum = *blake3::hash(body).as_bytes();
    }
}

/// Checks that `binary` can be printed, stored and read back.
pub fn assert_stores(binary: &Binary) {
    let again = Binary::from_bytes(binary.as_bytes()).unwrap();
    assert_eq!((again.target(), again.entries()), (binary.target(), binary.entries()));
    for entry in binary.entries() {
        assert!(entry.to_string().starts_with(&entry.name));
    }
}

/// Reads a binary, or a vendor's code, without loading it.
pub fn import(_: &Context, bytes: &[u8]) -> Outcome {
    assert_stores(&Binary::from_bytes(bytes)?);
    Ok(())
}

fn seeds(_: &Context) -> Vec<Vec<u8>> {
    let host = usize::from(cfg!(target_arch = "aarch64"));
    // With little code, most edits fall on the signatures.
    let machine = [object::elf::EM_X86_64, object::elf::EM_AARCH64][host];
    let code = objects::build(machine, &["k", "bare"], &[]);
    let params = [
        (ParamKind::Buffer, 8),
        (ParamKind::Signed, 1),
        (ParamKind::Unsigned, 2),
        (ParamKind::Integer, 8),
        (ParamKind::Float, 4),
    ];
    let signature = Signature::Known(params.map(|(kind, size)| fuzzing::param(kind, size)).into());
    let entries = [("k", signature), ("bare", Signature::Unknown)]
        .map(|(name, signature)| fuzzing::entry(name, signature));
    let small = fuzzing::new_binary(["x86-64", "aarch64"][host], &entries, &code).unwrap();
    owned([[X86_64, AARCH64][host], FROM_OPENCL[host], small.as_bytes()])
}

fn read(context: &Context, input: &[u8]) -> Outcome {
    let mut bytes = input.to_vec();
    reseal(&mut bytes);
    let binary = Binary::from_bytes(&bytes).inspect(assert_stores)?;
    if bytes.starts_with(b"TGRTBIN") && bytes != input {
        assert!(Binary::from_bytes(input).is_err(), "a wrong length or checksum passed");
    }
    let buffer = context.cpu.alloc(64, Default::default()).unwrap();
    // Keep all the kernels alive together, so that the code is linked only once.
    let kernels = binary.entries().iter().take(4).map(|it| context.cpu.load(&binary, &it.name));
    let kernels: Vec<_> = kernels.collect();
    let recorded = kernels
        .iter()
        .map(|kernel| record(context, kernel.as_ref().map_err(Clone::clone)?, &buffer));
    Ok(recorded.reduce(Result::or).unwrap_or(Ok(()))?)
}

/// Records a launch, which checks and packs arguments of the kinds that the kernel declares.
fn record(context: &Context, kernel: &Kernel, buffer: &Buffer) -> tgrt::Result<()> {
    static ZEROS: [u8; fuzzing::MAX_PARAM_SIZE] = [0; _];
    let argument = |param: &Param| match (param.kind, param.size) {
        (ParamKind::Buffer | ParamKind::Image, _) => Arg::from(buffer),
        (ParamKind::Local, _) => Arg::Local(64),
        (ParamKind::Float, 4) => Arg::F32(1.0),
        (ParamKind::Integer, _) => Arg::GroupId(0),
        (ParamKind::Signed, 4) => Arg::I32(-1),
        (_, size) => Arg::Bytes(&ZEROS[..size as usize]),
    };
    let params = match &kernel.entry().signature {
        Signature::Known(params) => &params[..],
        _ => &[],
    };
    let args: Vec<_> = params.iter().map(argument).collect();
    let launch = |grid| context.cpu.record().launch(kernel, &grid, &args);
    launch(Grid::new([2])).or_else(|_| launch(Grid::new([2]).local([2])))
}
