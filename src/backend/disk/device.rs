//! A path as a device. It opens the file on demand, and remembers which files a sync must flush.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use super::memory::FileMemory;
use crate::backend::file::{self, OpenFile};
use crate::backend::{AllocOptions, Device, DeviceInfo, Launch, Memory, Module, Stream};
use crate::compile::{Binary, CompileOptions};
use crate::error::{Error, Result, bail, error};
use crate::os::storage::{self, Access};
use crate::os::text::quoted;
use crate::os::{self, System};
use crate::threads::sync::locked;
use crate::threads::workers::LoopOwner;

pub fn open(suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let Some(suffix) = suffix.filter(|suffix| !suffix.is_empty()) else {
        bail!(InvalidArgument, "DISK needs a path, as in DISK:weights.bin");
    };
    let shared_name = suffix.as_encoded_bytes().strip_prefix(b"shm:");
    let path = match shared_name {
        Some(name) => shared_memory_path(name)?,
        // Make the path absolute, since the application may change its working directory between
        // opening and allocating.
        None => std::path::absolute(suffix).unwrap_or_else(|_| suffix.into()),
    };
    let is_shared_memory = shared_name.is_some();
    let info = DeviceInfo {
        name: ["DISK:".as_ref(), suffix].into_iter().collect(),
        kind: "DISK",
        description: if is_shared_memory { "shared memory" } else { "file" }.into(),
        max_buffer_size: i64::MAX as u64,
        alignment: 1,
        ..DeviceInfo::default()
    };
    Ok(Box::new(Disk { info, path, is_shared_memory, files: Mutex::default() }))
}

fn shared_memory_path(name: &[u8]) -> Result<PathBuf> {
    // C programs write such a name with a leading slash, and Python programs without.
    let name = name.strip_prefix(b"/").unwrap_or(name);
    if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || name.len() > 255 {
        bail!(
            InvalidArgument,
            "a shared memory's name has 1 to 255 bytes and no slash inside; for a file, write DISK:./shm:..."
        );
    }
    Ok(storage::shared_memory_path(os::text::from_bytes(name)))
}

struct Disk {
    info: DeviceInfo,
    path: PathBuf,
    is_shared_memory: bool,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    /// The file that was opened last. Buffers share its descriptor, which closes with the last of
    /// them.
    current: Weak<OpenFile>,
    /// The files that are open for writing. A sync must flush them even after their buffers are
    /// freed.
    writable: Vec<Arc<OpenFile>>,
}

impl Files {
    fn is_writable(&self, file: &Arc<OpenFile>) -> bool {
        self.writable.iter().any(|writable| Arc::ptr_eq(writable, file))
    }

    /// Closes files that have been deleted and have no buffers, so that the system can free their
    /// space.
    fn close_deleted(&mut self) {
        self.writable.retain(|file| Arc::strong_count(file) > 1 || !file.is_deleted());
    }
}

impl Disk {
    /// Returns the file that is at the path now, and whether this call created it. If the path has
    /// been replaced or removed, existing buffers keep the old file and new buffers get the new
    /// one.
    fn file(&self, files: &mut Files, write: bool) -> Result<(Arc<OpenFile>, bool)> {
        let at_path = file::identify(&self.path)?;
        // macOS identifies shared memory only by its name, which may have been reused.
        let has_identity = !(self.is_shared_memory && System::HOST == System::MacOs);
        let current = files.current.upgrade().filter(|_| has_identity);
        if let Some(current) = current.clone().filter(|file| Some(file.identity) == at_path)
            && (!write || files.is_writable(&current))
        {
            return Ok((current, false));
        }
        let access = Access { write, private: self.is_shared_memory };
        let (opened, is_new) = OpenFile::open(&self.path, access)?;
        let file = match current.filter(|file| file.identity == opened.identity) {
            Some(current) if write => current.upgrade(&opened).map(|()| current)?,
            Some(current) => current,
            None => Arc::new(opened),
        };
        files.current = Arc::downgrade(&file);
        Ok((file, is_new))
    }

    fn file_to_write(&self, files: &mut Files, size: u64) -> Result<Arc<OpenFile>> {
        let (file, is_new) = self.file(files, true)?;
        file.reserve(size).inspect_err(|_| {
            if is_new {
                let _ = storage::remove(&self.path);
            }
        })?;
        files.close_deleted();
        if !files.is_writable(&file) {
            files.writable.push(file.clone());
        }
        Ok(file)
    }
}

fn no_kernels() -> Error {
    error!(Unsupported, "DISK runs no kernels; map or copy the data to a device that does")
}

impl Device for Disk {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn update(&self, info: &mut DeviceInfo) -> Result<()> {
        info.memory_size = self.file(&mut locked(&self.files), false)?.0.size()?;
        info.max_buffer_size = info.memory_size;
        Ok(())
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        if options.zero || options.host {
            bail!(InvalidArgument, "TG_MEM_ZERO and TG_MEM_HOST do not apply to a file");
        }
        if size as u64 > self.info.max_buffer_size {
            bail!(
                InvalidArgument,
                "no file can have more than {} bytes",
                self.info.max_buffer_size
            );
        }
        let mut files = locked(&self.files);
        let file = if options.write_file {
            self.file_to_write(&mut files, size as u64)?
        } else {
            let (file, _) = self.file(&mut files, false)?;
            file.check_size(size as u64).map(|()| file)?
        };
        Ok(Box::new(FileMemory { file, is_writable: options.write_file }))
    }

    fn flush(&self) -> Result<()> {
        let mut outcome = Ok(());
        locked(&self.files).writable.retain(|file| {
            // Check this before flushing: a buffer could be written and freed during the flush, and
            // its file would then need another.
            let is_in_use = Arc::strong_count(file) > 1;
            let flush_result = file.flush();
            // Keep a file whose flush failed, because later syncs must report the failure too.
            let is_kept = is_in_use || flush_result.is_err();
            outcome = outcome.clone().and(flush_result);
            is_kept
        });
        outcome
    }

    fn unlink(&self) -> Result<()> {
        if !self.is_shared_memory {
            bail!(
                Unsupported,
                "{} is a file, and only shared memory can be unlinked",
                quoted(&self.path)
            );
        }
        storage::remove(&self.path).map_err(|cause| {
            Error::os(format_args!("cannot unlink {}", quoted(&self.path)), cause)
        })?;
        locked(&self.files).close_deleted();
        Ok(())
    }

    fn wrap(&self, _start: NonNull<u8>, _size: usize) -> Result<Box<dyn Memory>> {
        bail!(Unsupported, "host memory cannot be part of a file; wrap it on CPU")
    }

    fn compile(&self, _source: &[u8], _options: &CompileOptions) -> Option<Result<Binary>> {
        Some(Err(no_kernels()))
    }

    fn load(&self, _binary: &Binary) -> Result<Box<dyn Module>> {
        Err(no_kernels())
    }

    fn stream(&self, _owner: &Arc<LoopOwner>) -> Result<Box<dyn Stream>> {
        Ok(Box::new(DiskStream))
    }
}

struct DiskStream;

impl Stream for DiskStream {
    unsafe fn launch(&self, _launches: &[Launch], _words: &[u64]) -> Result<()> {
        Err(no_kernels())
    }
}
