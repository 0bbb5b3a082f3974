//! Reads the header of one safetensors file, and checks it against the size of the file.

use std::collections::HashSet;
use std::path::Path;

use safetensors::tensor::TensorInfo;

use super::json;
use super::tensor::{Metadata, Tensor};
use crate::error::{Result, bail, error};
use crate::formats::file::{LFS_POINTER, offset_of, read_prefix};
use crate::os::text::quoted;
use crate::runtime::{Buffer, DType, size_in_bytes};

/// Files that are often passed by mistake: how each kind starts, and the error message for it.
const LOOKALIKES: [(&[u8], &str); 6] = [
    LFS_POINTER,
    (b"PK\x03\x04", "it is a ZIP archive, such as a PyTorch checkpoint"),
    (b"GGUF", "it is a GGUF file"),
    (b"\x93NUMPY", "it is a NumPy array"),
    (b"<", "it is a web page, probably from a download that failed"),
    (b"{", "it is JSON text, such as a model's configuration or index"),
];

pub struct Header {
    /// Views of the file, in the order of their bytes. Their names are unique.
    pub tensors: Vec<Tensor>,
    pub metadata: Vec<Metadata>,
}

pub fn read(file: &Buffer, path: &Path) -> Result<Header> {
    parse(file)
        .map_err(|error| error.context(format_args!("cannot read {} as safetensors", quoted(path))))
}

fn parse(file: &Buffer) -> Result<Header> {
    let (text, data) = split(file)?;
    let text = str::from_utf8(&text)
        .map_err(|cause| error!(InvalidArgument, "its header is not UTF-8: {cause}"))?;
    // Some writers pad with NULs where the format asks for spaces.
    let members = json::members(text.trim_end_matches('\0'))
        .map_err(|cause| error!(InvalidArgument, "its header is not a JSON object: {cause}"))?;
    let (mut tensors, mut metadata) = (Vec::new(), Vec::new());
    for (name, entry) in members {
        if name == "__metadata__" {
            metadata.extend(json::metadata(&name, entry));
        } else {
            let tensor = Tensor::parse(&name, entry, &data);
            tensors.push(tensor.map_err(|error| error.context(format_args!("tensor {name:?}")))?);
        }
    }
    tensors.sort_by_key(|tensor| (offset_of(&tensor.data), tensor.data.size()));
    check_disjoint(&tensors)?;
    let mut names = HashSet::new();
    if let Some(repeated) = tensors.iter().find(|tensor| !names.insert(&tensor.name)) {
        bail!(InvalidArgument, "tensor {:?} is listed twice", repeated.name);
    }
    Ok(Header { tensors, metadata })
}

fn check_disjoint(sorted: &[Tensor]) -> Result<()> {
    let nonempty: Vec<_> = sorted.iter().filter(|tensor| tensor.data.size() > 0).collect();
    for pair in nonempty.windows(2) {
        if offset_of(&pair[0].data) + pair[0].data.size() > offset_of(&pair[1].data) {
            bail!(InvalidArgument, "tensors {:?} and {:?} overlap", pair[0].name, pair[1].name);
        }
    }
    Ok(())
}

/// Returns the header's text, and a view of the data that follows it. The file starts with the
/// length of that text, in eight bytes.
fn split(file: &Buffer) -> Result<(Vec<u8>, Buffer)> {
    let (start, size) = (read_prefix(file, 64)?, file.size());
    let length = start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
    let Some(length) = length.filter(|&length| length <= json::MAX_SIZE.min(size as u64 - 8))
    else {
        bail!(InvalidArgument, "{}", explain_bad_length(&start, length, size));
    };
    let mut text = vec![0; length as usize];
    file.read(8, &mut text)?;
    let data = file.view(8 + text.len(), size - 8 - text.len())?;
    Ok((text, data))
}

/// Returns the error message for a file whose first bytes, `start`, hold no usable header length.
fn explain_bad_length(start: &[u8], length: Option<u64>, file_size: usize) -> String {
    let (decoded, _, _) = encoding_rs::UTF_8.decode(start);
    let text = decoded.trim_ascii_start().as_bytes();
    let lookalike =
        LOOKALIKES.iter().find(|(magic, _)| start.starts_with(magic) || text.starts_with(magic));
    // A real length can start with the same bytes as a lookalike, but a brace then follows it.
    let may_be_real = lookalike.is_none() || start.get(8) == Some(&b'{');
    match (lookalike, length) {
        (_, Some(length @ ..=json::MAX_SIZE)) if may_be_real => {
            format!("it is truncated: its header has {length} bytes, but the file has {file_size}")
        }
        (Some(&(_, message)), _) => message.into(),
        (None, Some(_)) if !start.iter().any(|&byte| byte < b'\t') => format!(
            "it is text that begins \"{}\", so it is neither safetensors nor a JSON index",
            text[..text.len().min(24)].escape_ascii()
        ),
        (None, Some(length)) => {
            format!("its header claims {length} bytes, above the limit of 100 MB")
        }
        (None, None) => format!("it has only {file_size} bytes"),
    }
}

impl Tensor {
    fn parse(name: &str, entry: &str, data: &Buffer) -> Result<Self> {
        let info: TensorInfo =
            serde_json::from_str(entry).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        let dtype = DType::from_name(&format!("{:?}", info.dtype)).ok_or_else(|| {
            error!(Unsupported, "its type is {:?}, which libtgrt does not support", info.dtype)
        })?;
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
                data.size()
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
