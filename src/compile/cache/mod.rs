//! The compile cache, in memory and on disk.
//!
//! An entry has a key, which covers what is known before the work, and dependencies: the files
//! that the work read or did not find. A lookup checks both. Any failure of the cache is a miss.

mod dependency;
mod disk;
pub mod inputs;

use std::any::Any;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

pub use dependency::Dependency;
pub use disk::DiskCache;

use super::Binary;
use super::encoding::{Digest, Frame};
use crate::error::Result;
use crate::log::log;
use crate::os::fork::ProcessLocal;
use crate::threads::sync::locked;

const FRAME: Frame = Frame { magic: b"TGRTCCH\n", version: 1, noun: "cache entry" };
const MEMORY_LIMIT: usize = 64 << 20;

/// Prefixes of the variables through which a compiler finds other headers, tools or options.
const VARIABLES: [&str; 21] = [
    "CPATH=",
    "C_INCLUDE_PATH=",
    "CPLUS_INCLUDE_PATH=",
    "COMPILER_PATH=",
    "SOURCE_DATE_EPOCH=",
    "GCC_",
    "CCC_",
    "CLANG_",
    "LLVM_",
    "LD_",
    "DYLD_",
    "SDKROOT=",
    "MACOSX_DEPLOYMENT_TARGET=",
    "NVRTC_",
    "NVVM_",
    "PTXAS_",
    "HIPRTC_",
    "AMD_COMGR_",
    "HIP_PATH=",
    "HIP_DEVICE_LIB_PATH=",
    "ROCM_PATH=",
];

/// A hash of everything that affects a result, other than the files that are read to make it.
pub struct Key(blake3::Hasher);

impl Key {
    /// `kind` names the kind of value, so that the keys of different kinds never collide.
    pub fn new(kind: &str) -> Self {
        let mut key = Self(blake3::Hasher::new());
        key.add(env!("CARGO_PKG_VERSION")).add(kind).add_variables(&VARIABLES);
        key
    }

    /// Adds the environment variables whose `NAME=value` starts with one of `prefixes`.
    pub fn add_variables(&mut self, prefixes: &[&str]) -> &mut Self {
        self.add(dependency::variables(prefixes))
    }

    /// Adds each of some paths or arguments.
    pub fn add_each(&mut self, words: &[impl AsRef<OsStr>]) -> &mut Self {
        words.iter().fold(self, |key, word| key.add(word.as_ref().as_encoded_bytes()))
    }

    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(&part.as_ref().len().to_le_bytes()).update(part.as_ref());
        self
    }
}

/// A value that the cache can hold.
pub trait Cached: Any + Clone + Send + Sync {
    fn encode(&self) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Result<Self>;
}

impl Cached for Binary {
    fn encode(&self) -> Vec<u8> {
        self.as_bytes().into()
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes(bytes)
    }
}

impl Cached for Arc<[u8]> {
    fn encode(&self) -> Vec<u8> {
        self.to_vec()
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(bytes.into())
    }
}

struct Entry {
    value: Box<dyn Any + Send + Sync>,
    dependencies: Vec<Dependency>,
    size: usize,
}

/// Two generations: when the young one is full, the old one is dropped. An entry that is
/// used moves back to the young one.
#[derive(Default)]
struct Memory {
    young: HashMap<Digest, Arc<Entry>>,
    old: HashMap<Digest, Arc<Entry>>,
    young_size: usize,
}

static MEMORY: ProcessLocal<Mutex<Memory>> = ProcessLocal::new(Mutex::default);

impl Memory {
    fn get(&mut self, key: &Digest) -> Option<Arc<Entry>> {
        if let Some(entry) = self.old.remove(key) {
            self.put(*key, entry);
        }
        self.young.get(key).cloned()
    }

    fn put(&mut self, key: Digest, entry: Arc<Entry>) {
        if self.young_size + entry.size > MEMORY_LIMIT / 2 {
            (self.old, self.young_size) = (std::mem::take(&mut self.young), 0);
        }
        self.young_size += entry.size;
        self.old.remove(&key);
        self.young.insert(key, entry);
    }
}

/// The cached value for `key` if its dependencies are unchanged, else the result of `make`.
///
/// The dependencies are the files that tools open while `make` runs, and those that it passes to
/// [`inputs::add_file`].
pub fn get_or_make<T: Cached>(key: &Key, make: impl FnOnce() -> Result<T>) -> Result<T> {
    let key = *key.0.finalize().as_bytes();
    let keep_in_memory = |value: &T, dependencies: Vec<_>, size| {
        inputs::add_dependencies(&dependencies);
        let entry = Entry { value: Box::new(value.clone()), dependencies, size };
        locked(MEMORY.get()).put(key, Arc::new(entry));
    };
    let entry = locked(MEMORY.get()).get(&key);
    let current = entry.as_ref().filter(|entry| entry.dependencies.iter().all(Dependency::holds));
    if let Some(entry) = current
        && let Some(value) = entry.value.downcast_ref::<T>()
    {
        inputs::add_dependencies(&entry.dependencies);
        return Ok(value.clone());
    }
    let folder = DiskCache::configured()?.filter(|folder| folder.limit() > 0);
    if let Some(bytes) = folder.as_ref().and_then(|folder| folder.read(&key)) {
        match decode::<T>(&key, &bytes) {
            Ok((value, dependencies)) if dependencies.iter().all(Dependency::holds) => {
                log!(Debug, "disk cache hit");
                keep_in_memory(&value, dependencies, bytes.len());
                return Ok(value);
            }
            Ok(_) => log!(Debug, "a file that a cache entry depends on has changed"),
            Err(error) => log!(Warn, "{error}; replacing it"),
        }
    }
    let started = SystemTime::now();
    let (result, inputs) = inputs::collect(make);
    // If the caller recovers from this failure, its own result must not be cached.
    let value = result.inspect_err(|_| inputs::add_unknown())?;
    let Some(dependencies) = inputs.observe(started) else {
        inputs::add_unknown();
        return Ok(value);
    };
    let bytes = encode(&key, &value, &dependencies);
    keep_in_memory(&value, dependencies, bytes.len());
    folder.inspect(|folder| folder.write(&key, &bytes));
    Ok(value)
}

pub fn encode(key: &Digest, value: &impl Cached, dependencies: &[Dependency]) -> Vec<u8> {
    FRAME.seal(|writer| {
        writer.bytes(key).list(dependencies, Dependency::write).bytes(value.encode());
    })
}

pub fn decode<T: Cached>(key: &Digest, bytes: &[u8]) -> Result<(T, Vec<Dependency>)> {
    let (mut reader, _) = FRAME.open(bytes)?;
    if reader.bytes()? != key {
        return Err(reader.malformed());
    }
    let dependencies = reader.list(Dependency::read)?;
    Ok((T::decode(reader.bytes()?)?, dependencies))
}
