//! The tensors of a safetensors model: as views of its files, or loaded into a device.
//!
//! Opening reads only headers. Each tensor is checked against its file's size, so a view never
//! promises bytes that are not there.

mod folder;
mod header;
mod index;
mod json;
mod layout;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::backend::AllocOptions;
use crate::error::{Error, Result, bail, error};
use crate::os;
use crate::runtime::{Buffer, DType, Device, DeviceCore};
use index::Index;
pub(crate) use layout::allocate_aligned;

/// The most bytes in a header or an index.
const MAX_JSON: u64 = 100_000_000;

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

/// One entry of a file's `__metadata__`, or of an index's `metadata`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Metadata {
    /// Its key.
    pub key: String,
    /// Its value: the string itself, or the JSON text of anything else.
    pub value: String,
    /// Whether `value` is JSON text.
    pub json: bool,
}

/// Named tensors, in the order of their shards' names and then of their bytes.
#[derive(Debug, Default)]
pub struct Tensors {
    tensors: Vec<Tensor>,
    by_name: HashMap<String, usize>,
    metadata: Vec<Metadata>,
}

impl Tensors {
    /// Reads the headers of a safetensors file, of the shards that an index file names, or of the
    /// model in a folder. The tensors are views of the files.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path: PathBuf = match path.metadata() {
            Ok(info) if info.is_dir() => folder::model_in(path)?,
            Err(cause) if os::is_transient(&cause) => {
                return Err(Error::os(format_args!("cannot open {path:?}"), cause));
            }
            _ => path.into(),
        };
        let file = whole_file(&path)?;
        if !index::is_json(&file)? {
            return header::read(&file, &path);
        }
        Index::read(&file)
            .and_then(|index| Self::gather(index, path.parent().unwrap_or(&path)))
            .map_err(|error| error.context(format_args!("cannot read {path:?} as a model's index")))
    }

    /// Loads all that [`open`](Self::open) finds into `device`, each tensor at a multiple of 256
    /// bytes and of the device's alignment. `progress` is as for [`load`](crate::load).
    ///
    /// The tensors share as few allocations as the device allows, which bypass its pool.
    pub fn load(
        device: &Device,
        path: impl AsRef<Path>,
        progress: impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<Self> {
        Self::load_into(device.core(), path.as_ref(), progress)
    }

    pub(crate) fn load_into(
        device: &Arc<DeviceCore>,
        path: &Path,
        progress: impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<Self> {
        let mut model = Self::open(path)?;
        model
            .move_to(device, progress)
            .map_err(|error| error.context(format_args!("cannot load {path:?}")))?;
        Ok(model)
    }

    fn move_to(
        &mut self,
        device: &Arc<DeviceCore>,
        progress: impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<()> {
        let sources = self.tensors.iter().map(|tensor| tensor.data.clone());
        let sizes: Vec<_> =
            self.tensors.iter().map(|tensor| (&*tensor.name, tensor.data.size)).collect();
        let copies: Vec<_> = allocate_aligned(device, &sizes)?.into_iter().zip(sources).collect();
        // SAFETY: nothing else uses these buffers meanwhile.
        unsafe { crate::runtime::load(&copies, progress) }?;
        for (tensor, (loaded, _)) in self.tensors.iter_mut().zip(copies) {
            tensor.data = loaded;
        }
        Ok(())
    }

    /// Joins the shards. Tensors that the index omits are kept.
    fn gather(index: Index, folder: &Path) -> Result<Self> {
        let mut model = Self { metadata: index.metadata, ..Self::default() };
        let mut homes = Vec::new();
        for (name, listed) in &index.shards {
            let path = folder.join(name);
            let file = whole_file(&path).map_err(|error| {
                error.context(format_args!("it needs all {} of its shards", index.shards.len()))
            })?;
            let shard = header::read(&file, &path)?;
            if let Some(absent) = listed.iter().find(|&tensor| !shard.by_name.contains_key(tensor))
            {
                bail!(
                    InvalidArgument,
                    "it lists tensor {absent:?} in {name:?}, which lacks it; {MIXED}"
                );
            }
            for tensor in shard.tensors {
                if let Some(&first) = model.by_name.get(&tensor.name) {
                    bail!(
                        InvalidArgument,
                        "tensor {:?} is in both {:?} and {name:?}; {MIXED}",
                        tensor.name,
                        homes[first]
                    );
                }
                model.push(tensor);
                homes.push(name);
            }
            model.metadata.extend(shard.metadata);
        }
        let mut seen = HashSet::new();
        model.metadata.retain(|entry| seen.insert(entry.clone()));
        Ok(model)
    }

    fn push(&mut self, tensor: Tensor) {
        self.by_name.insert(tensor.name.clone(), self.tensors.len());
        self.tensors.push(tensor);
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

    /// The sum of their sizes, in bytes.
    pub fn size(&self) -> u64 {
        self.tensors.iter().fold(0, |sum, tensor| sum.saturating_add(tensor.data.size as u64))
    }

    /// The index's metadata, then each shard's. An entry that they repeat is given once, but a
    /// key comes again for each different value.
    pub fn metadata(&self) -> &[Metadata] {
        &self.metadata
    }
}

const MIXED: &str = "the index and its shards must come from the same save";

/// How what Git leaves in place of a large file begins, and what to say of it.
pub(crate) const LFS_POINTER: (&[u8], &str) = (
    b"version https://git-lfs",
    "it is a Git LFS pointer, not the file itself; run `git lfs pull`",
);

pub(crate) fn whole_file(path: &Path) -> Result<Buffer> {
    // A leading `./` keeps a file called `shm:x` a file.
    let mut name = OsString::from("DISK:");
    name.push(Path::new(".").join(path));
    let device = Device::open(name)?;
    device.alloc(device.info()?.memory_size as usize, AllocOptions::default())
}
