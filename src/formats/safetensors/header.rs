//! One safetensors file: its header, checked against the bytes that follow it.

use std::path::Path;

use safetensors::tensor::TensorInfo;

use super::{Buffer, DType, LFS_POINTER, MAX_JSON, Tensor, Tensors, json};
use crate::error::{Result, bail, error};
use crate::runtime::size_in_bytes;

/// How other things begin that turn up where a safetensors file should be.
const LOOKALIKES: [(&[u8], &str); 6] = [
    LFS_POINTER,
    (b"PK\x03\x04", "it is a ZIP archive, such as a PyTorch checkpoint"),
    (b"GGUF", "it is a GGUF file"),
    (b"\x93NUMPY", "it is a NumPy array"),
    (b"<", "it is a web page, probably from a download that failed"),
    (b"{", "it is JSON text, such as a model's configuration or index"),
];

pub fn read(file: &Buffer, path: &Path) -> Result<Tensors> {
    parse(file).map_err(|error| error.context(format_args!("cannot read {path:?} as safetensors")))
}

fn parse(file: &Buffer) -> Result<Tensors> {
    let (header, data) = split(file)?;
    let header = str::from_utf8(&header)
        .map_err(|cause| error!(InvalidArgument, "its header is not UTF-8: {cause}"))?;
    // Some writers pad with NULs where the format asks for spaces.
    let members = json::members(header.trim_end_matches('\0'))
        .map_err(|cause| error!(InvalidArgument, "its header is not a JSON object: {cause}"))?;
    let (mut model, mut tensors) = (Tensors::default(), Vec::new());
    for (name, entry) in members {
        if name == "__metadata__" {
            model.metadata.extend(json::metadata(&name, entry));
        } else {
            let tensor = Tensor::parse(&name, entry, &data);
            tensors.push(tensor.map_err(|error| error.context(format_args!("tensor {name:?}")))?);
        }
    }
    tensors.sort_by_key(|tensor| (tensor.data.offset, tensor.data.size));
    check_disjoint(&tensors)?;
    for tensor in tensors {
        if model.by_name.contains_key(&tensor.name) {
            bail!(InvalidArgument, "tensor {:?} is listed twice", tensor.name);
        }
        model.push(tensor);
    }
    Ok(model)
}

fn check_disjoint(sorted: &[Tensor]) -> Result<()> {
    let filled: Vec<_> = sorted.iter().filter(|tensor| tensor.data.size > 0).collect();
    for pair in filled.windows(2) {
        if pair[0].data.offset + pair[0].data.size > pair[1].data.offset {
            bail!(InvalidArgument, "tensors {:?} and {:?} overlap", pair[0].name, pair[1].name);
        }
    }
    Ok(())
}

/// The header's text, and the data after it.
fn split(file: &Buffer) -> Result<(Vec<u8>, Buffer)> {
    let mut start = vec![0; file.size.min(64)];
    file.read(0, &mut start)?;
    let length = start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
    let Some(length) = length.filter(|&length| length <= MAX_JSON.min(file.size as u64 - 8)) else {
        let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&start).trim_ascii_start();
        let lookalike = LOOKALIKES.iter().find(|(magic, _)| text.starts_with(magic));
        match (lookalike, length) {
            // A real header's length can begin like a lookalike, but then a brace follows it.
            (_, Some(length))
                if length <= MAX_JSON && (lookalike.is_none() || start.get(8) == Some(&b'{')) =>
            {
                bail!(
                    InvalidArgument,
                    "it is truncated: its header has {length} bytes, but the file has {}",
                    file.size
                )
            }
            (Some((_, what)), _) => bail!(InvalidArgument, "{what}"),
            (None, Some(_)) if !text.iter().any(|&byte| byte < b'\t') => bail!(
                InvalidArgument,
                "it is text that begins \"{}\", where even an index must begin with a brace",
                text[..text.len().min(24)].escape_ascii()
            ),
            (None, Some(length)) => bail!(
                InvalidArgument,
                "its header claims {length} bytes, above the limit of 100 MB"
            ),
            (None, None) => bail!(InvalidArgument, "it has only {} bytes", file.size),
        }
    };
    let mut header = vec![0; length as usize];
    file.read(8, &mut header)?;
    let data = file.view(8 + header.len(), file.size - 8 - header.len())?;
    Ok((header, data))
}

impl Tensor {
    fn parse(name: &str, entry: &str, data: &Buffer) -> Result<Self> {
        let info: TensorInfo =
            serde_json::from_str(entry).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        let dtype = DType::from_name(&format!("{:?}", info.dtype))
            .ok_or_else(|| error!(Unsupported, "its type is {:?}", info.dtype))?;
        let shape: Vec<_> = info.shape.iter().map(|&length| length as u64).collect();
        let (start, end) = info.data_offsets;
        let Some(size) = end
            .checked_sub(start)
            .filter(|&size| size_in_bytes(dtype.bits().into(), &shape) == Some(size as u64))
        else {
            bail!(
                InvalidArgument,
                "the shape {shape:?} of {dtype:?} does not match its bytes, {start} to {end}"
            );
        };
        let truncated = |_| {
            error!(
                InvalidArgument,
                "it ends at byte {end} of the data, of which there are {}; the file is truncated",
                data.size
            )
        };
        Ok(Self {
            name: name.into(),
            dtype,
            shape,
            data: data.view(start, size).map_err(truncated)?,
        })
    }
}
