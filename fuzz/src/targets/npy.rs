//! The `.npy` files that `tgrt run` reads.

#[path = "../../../cli/src/npy.rs"]
mod tool;

use tgrt::{BundleTensor, DType, fuzzing};

use crate::format::{Context, Format, Outcome};

pub const FORMATS: &[Format] = &[Format::new("a .npy file", seeds, read)];

const DTYPES: [DType; 8] = [
    DType::BOOL,
    DType::I8,
    DType::BF16,
    DType::F32,
    DType::U64,
    DType::C64,
    DType::C128,
    DType::F4,
];
const SHAPES: [&[u64]; 8] =
    [&[], &[4], &[2, 3], &[2, 1, 2, 2], &[0], &[3, 0, u64::MAX], &[1 << 28, 1 << 28], &[1; 40]];

/// Returns the tensor to read a file for. An input's first byte is the `choice`.
fn tensor(choice: u8) -> Option<BundleTensor> {
    let (dtype, shape) = (DTYPES[usize::from(choice % 8)], SHAPES[usize::from(choice / 8 % 8)]);
    fuzzing::bundle_input(dtype, shape)
}

fn seeds(_: &Context) -> Vec<Vec<u8>> {
    let seed = |choice| {
        let tensor = tensor(choice).filter(|tensor| tensor.size < 1024)?;
        let mut text = String::from_utf8(tool::header_of(&tensor).unwrap()[10..].into()).unwrap();
        if choice % 3 == 0 {
            text = text.replace("False", "True").replace('<', ">").replace('\'', "\"");
        }
        let (version, text) = (1 + choice % 5 / 2, text.trim_end());
        let length = &text.len().to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        let data: Vec<_> = (0..tensor.size).map(|at| at as u8).collect();
        Some([&[choice], &b"\x93NUMPY"[..], &[version, 0], length, text.as_bytes(), &data].concat())
    };
    (0..64).filter_map(seed).collect()
}

fn read(_: &Context, input: &[u8]) -> Outcome {
    let chosen = input.split_first().and_then(|(&choice, file)| Some((tensor(choice)?, file)));
    let (tensor, file) = chosen.ok_or("there is no such tensor")?;
    let bytes = tool::read(&mut &*file, &tensor)?;
    assert_eq!(bytes.len(), tensor.size);
    // Reading may only reorder the bytes, and turn a nonzero bool into 1.
    let most = if tensor.dtype == DType::BOOL { 1 } else { u8::MAX };
    let sorted = |bytes: &[u8]| {
        let mut bytes: Vec<_> = bytes.iter().map(|&byte| byte.min(most)).collect();
        bytes.sort_unstable();
        bytes
    };
    assert_eq!(sorted(&bytes), sorted(&file[file.len() - tensor.size..]));
    let written = [&tool::header_of(&tensor).unwrap(), &bytes[..]].concat();
    assert_eq!(tool::read(&mut &written[..], &tensor).unwrap(), bytes);
    Ok(())
}
