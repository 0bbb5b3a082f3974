//! The tensors of a safetensors file, as views of a `DISK` buffer.
//!
//! Only the header is read. Each tensor is checked against the file's size, so a view never
//! promises bytes that are not there.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use safetensors::tensor::TensorInfo;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::dtype::size_in_bytes;
use super::{Buffer, DType, Device};
use crate::backend::AllocOptions;
use crate::error::{Result, bail, error};

const MAX_HEADER: u64 = 100_000_000;

/// How other things begin that turn up where a safetensors file should be.
const LOOKALIKES: [(&[u8], &str); 6] = [
    (
        b"version https://git-lfs",
        "it is a Git LFS pointer, not the file itself; run `git lfs pull`",
    ),
    (b"PK\x03\x04", "it is a ZIP archive, such as a PyTorch checkpoint"),
    (b"GGUF", "it is a GGUF file"),
    (b"\x93NUMPY", "it is a NumPy array"),
    (b"<", "it is a web page, probably from a download that failed"),
    (b"{", "it is JSON text, such as a model's configuration or index"),
];

/// One tensor: dense, row-major and little-endian.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tensor {
    /// Its name.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// Its length along each axis; empty for a scalar.
    pub shape: Vec<u64>,
    /// Its bytes.
    pub data: Buffer,
}

/// Named tensors, in the order of their bytes in the file.
#[derive(Debug)]
pub struct Tensors {
    tensors: Vec<Tensor>,
    by_name: HashMap<String, usize>,
}

impl Tensors {
    /// Reads the header of a safetensors file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        // A leading `./` keeps a file called `shm:x` a file.
        let mut name = OsString::from("DISK:");
        name.push(Path::new(".").join(&path));
        let device = Device::open(name)?;
        let file = device.alloc(device.info()?.memory_size as usize, AllocOptions::default())?;
        Self::parse(&file).map_err(|error| {
            error.context(format_args!("cannot read {:?} as safetensors", path.as_ref()))
        })
    }

    fn parse(file: &Buffer) -> Result<Self> {
        let (header, data) = split(file)?;
        // Some writers pad with NULs where the format asks for spaces.
        let header =
            &header[..header.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        let Entries(entries) = serde_json::from_slice(header)
            .map_err(|cause| error!(InvalidArgument, "its header is not a JSON object: {cause}"))?;
        let described = entries.into_iter().filter(|(name, _)| name != "__metadata__");
        let mut tensors = described
            .map(|(name, entry)| {
                Tensor::parse(&name, entry, &data)
                    .map_err(|error| error.context(format_args!("tensor {name:?}")))
            })
            .collect::<Result<Vec<_>>>()?;
        tensors.sort_by_key(|tensor| (tensor.data.offset, tensor.data.size));
        let filled: Vec<_> = tensors.iter().filter(|tensor| tensor.data.size > 0).collect();
        if let Some(pair) = filled
            .windows(2)
            .find(|pair| pair[0].data.offset + pair[0].data.size > pair[1].data.offset)
        {
            bail!(InvalidArgument, "tensors {:?} and {:?} overlap", pair[0].name, pair[1].name);
        }
        let mut by_name = HashMap::new();
        for (index, tensor) in tensors.iter().enumerate() {
            if by_name.insert(tensor.name.clone(), index).is_some() {
                bail!(InvalidArgument, "tensor {:?} is listed twice", tensor.name);
            }
        }
        Ok(Self { tensors, by_name })
    }

    /// All of them.
    pub fn as_slice(&self) -> &[Tensor] {
        &self.tensors
    }

    /// The index of the tensor called `name`.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.by_name.get(name).copied().ok_or_else(|| {
            error!(NotFound, "none of the {} tensors is called {name:?}", self.tensors.len())
        })
    }
}

/// The members of the header. A map would silently keep only the last of two with one name.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Entries<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Entries<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut members: M) -> Result<Self, M::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// The header's text, and the data after it.
fn split(file: &Buffer) -> Result<(Vec<u8>, Buffer)> {
    let mut start = vec![0; file.size.min(64)];
    file.read(0, &mut start)?;
    let length = start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
    let Some(length) = length.filter(|&length| length <= MAX_HEADER.min(file.size as u64 - 8))
    else {
        let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&start).trim_ascii_start();
        let lookalike = LOOKALIKES.iter().find(|(magic, _)| text.starts_with(magic));
        match (lookalike, length) {
            // A real header's length can begin like a lookalike, but then a brace follows it.
            (_, Some(length))
                if length <= MAX_HEADER && (lookalike.is_none() || start.get(8) == Some(&b'{')) =>
            {
                bail!(
                    InvalidArgument,
                    "it is truncated: its header has {length} bytes, but the file has {}",
                    file.size
                )
            }
            (Some((_, what)), _) => bail!(InvalidArgument, "{what}"),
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
    fn parse(name: &str, entry: &RawValue, data: &Buffer) -> Result<Self> {
        let info: TensorInfo = serde_json::from_str(entry.get())
            .map_err(|cause| error!(InvalidArgument, "{cause}"))?;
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
