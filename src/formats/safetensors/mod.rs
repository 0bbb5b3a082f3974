//! Opens a safetensors model as views of its files, or loads it into a device.
//!
//! Opening reads only headers. Each tensor is checked against its file's size, so a view never
//! extends past the end of the file.

mod folder;
mod header;
mod index;
mod json;
mod tensor;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file;
use super::placement::allocate_aligned;
use crate::error::{Error, Result, bail, error};
use crate::os;
use crate::os::text::quoted;
use crate::runtime::{Device, DeviceCore};
use index::Index;
pub use tensor::{Metadata, Tensor};

/// Named tensors, sorted by the name of their shard and then by their position in it.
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
                return Err(Error::os(format_args!("cannot open {}", quoted(path)), cause));
            }
            _ => path.into(),
        };
        let file = file::open(&path)?;
        if !index::is_json(&file)? {
            let header = header::read(&file, &path)?;
            let mut model = Self { metadata: header.metadata, ..Self::default() };
            header.tensors.into_iter().for_each(|tensor| model.push(tensor));
            return Ok(model);
        }
        Index::read(&file)
            .and_then(|index| Self::from_shards(index, path.parent().unwrap_or(&path)))
            .map_err(|error| {
                error.context(format_args!("cannot read {} as a model's index", quoted(&path)))
            })
    }

    /// Like [`open`](Self::open), but copies the tensors into `device`. Each tensor is aligned to 256
    /// bytes and to the device's alignment. `progress` is as for [`load`](crate::load).
    ///
    /// The tensors share as few allocations as the device allows. These bypass the device's pool.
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
            .copy_to(device, progress)
            .map_err(|error| error.context(format_args!("cannot load {}", quoted(path))))?;
        Ok(model)
    }

    fn copy_to(
        &mut self,
        device: &Arc<DeviceCore>,
        progress: impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<()> {
        let sources = self.tensors.iter().map(|tensor| tensor.data.clone());
        let sizes: Vec<_> =
            self.tensors.iter().map(|tensor| (&*tensor.name, tensor.data.size())).collect();
        let copies: Vec<_> = allocate_aligned(device, &sizes)?.into_iter().zip(sources).collect();
        // SAFETY: the destinations are new, and no other code has either set of buffers yet.
        unsafe { crate::runtime::load(&copies, progress) }?;
        for (tensor, (loaded, _)) in self.tensors.iter_mut().zip(copies) {
            tensor.data = loaded;
        }
        Ok(())
    }

    /// Reads and merges the shards. Tensors that the index does not list are included too.
    fn from_shards(index: Index, folder: &Path) -> Result<Self> {
        let mut model = Self { metadata: index.metadata, ..Self::default() };
        let mut shard_of_tensor = Vec::new();
        for (name, listed) in &index.shards {
            let path = folder.join(name);
            let file = file::open(&path).map_err(|error| {
                error.context(format_args!("it needs all {} of its shards", index.shards.len()))
            })?;
            let shard = header::read(&file, &path)?;
            let present: HashSet<_> = shard.tensors.iter().map(|tensor| &tensor.name).collect();
            if let Some(absent) = listed.iter().find(|tensor| !present.contains(tensor)) {
                bail!(
                    InvalidArgument,
                    "it lists tensor {absent:?} in {name:?}, which lacks it; {MISMATCH_ADVICE}"
                );
            }
            for tensor in shard.tensors {
                if let Some(&first) = model.by_name.get(&tensor.name) {
                    bail!(
                        InvalidArgument,
                        "tensor {:?} is in both {:?} and {name:?}; {MISMATCH_ADVICE}",
                        tensor.name,
                        shard_of_tensor[first]
                    );
                }
                model.push(tensor);
                shard_of_tensor.push(name);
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

    /// Returns all the tensors.
    pub fn as_slice(&self) -> &[Tensor] {
        &self.tensors
    }

    /// Returns the index of the tensor called `name`.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.by_name.get(name).copied().ok_or_else(|| {
            error!(NotFound, "none of the {} tensors is called {name:?}", self.tensors.len())
        })
    }

    /// Returns the total size of the tensors, in bytes.
    pub fn size(&self) -> u64 {
        self.tensors.iter().fold(0, |sum, tensor| sum.saturating_add(tensor.data.size() as u64))
    }

    /// Returns the index's metadata, followed by each shard's. Identical entries appear once, but a
    /// key with different values in different files appears once for each value.
    pub fn metadata(&self) -> &[Metadata] {
        &self.metadata
    }
}

const MISMATCH_ADVICE: &str = "the index and its shards must come from the same save";
