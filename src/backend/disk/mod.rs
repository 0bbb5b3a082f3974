//! Files as devices: a buffer is the first bytes of the file, and a view is any range of it.
//!
//! Reads use `pread`, not a mapping, so a file that shrinks or fails gives an error, not `SIGBUS`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use super::{AllocOptions, Backend, Device, DeviceInfo, Launch, Memory, Module, Stream};
use crate::compile::{Binary, CompileOptions};
use crate::error::{Error, Result, bail, error};
use crate::os;
use crate::sync::locked;

pub static BACKEND: Backend = Backend { names: &["DISK"], list: Vec::new, open, adopt: None };

fn open(path: Option<&OsStr>) -> Result<Box<dyn Device>> {
    let Some(path) = path.filter(|path| !path.is_empty()) else {
        bail!(InvalidArgument, "DISK needs a path, as in DISK:weights.bin");
    };
    if path.as_encoded_bytes().starts_with(b"shm:") {
        bail!(
            Unsupported,
            "this version has no shared memory; for a file of that name, write DISK:./shm:..."
        );
    }
    let info = DeviceInfo {
        name: ["DISK:".as_ref(), path].into_iter().collect(),
        kind: "DISK",
        description: "file".into(),
        max_buffer_size: i64::MAX as u64,
        alignment: 1,
        ..DeviceInfo::default()
    };
    // The host may change its working folder between opening and allocating.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    Ok(Box::new(Disk { info, path, open: Mutex::default() }))
}

struct Disk {
    info: DeviceInfo,
    path: PathBuf,
    /// Buffers share one descriptor, which closes with the last of them.
    open: Mutex<Weak<OpenFile>>,
}

struct OpenFile {
    file: File,
    path: PathBuf,
}

impl Disk {
    /// The file and its present size.
    fn file(&self) -> Result<(Arc<OpenFile>, u64)> {
        let failed = |cause| Error::os(format_args!("cannot open {:?}", self.path), cause);
        let mut open = locked(&self.open);
        // Once the path names another file or none, the old one serves only its own buffers.
        let shared = match open.upgrade().filter(|old| os::file::is_at(&old.file, &self.path)) {
            Some(shared) => shared,
            None => {
                let file = os::file::open_for_reading(&self.path).map_err(failed)?;
                if let Some(kind) = os::file::unseekable_kind(&file).map_err(failed)? {
                    bail!(InvalidArgument, "{:?} is {kind}, not a file", self.path);
                }
                Arc::new(OpenFile { file, path: self.path.clone() })
            }
        };
        *open = Arc::downgrade(&shared);
        let size = (&shared.file).seek(SeekFrom::End(0)).map_err(failed)?;
        Ok((shared, size))
    }
}

fn no_kernels() -> Error {
    error!(Unsupported, "DISK runs no kernels; copy the data to a device that does")
}

impl Device for Disk {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn update(&self, info: &mut DeviceInfo) -> Result<()> {
        info.memory_size = self.file()?.1;
        info.max_buffer_size = info.memory_size;
        Ok(())
    }

    fn pools(&self) -> bool {
        false
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        if options.zero || options.host {
            bail!(InvalidArgument, "TG_MEM_ZERO and TG_MEM_HOST do not apply to a file");
        }
        if options.write_file {
            bail!(Unsupported, "this version only reads files");
        }
        let (file, file_size) = self.file()?;
        if size as u64 > file_size {
            bail!(
                InvalidArgument,
                "{size} bytes were asked for, but {:?} has only {file_size}",
                self.path
            );
        }
        Ok(Box::new(FileRange(file)))
    }

    fn wrap(&self, _start: NonNull<u8>, _size: usize) -> Result<Box<dyn Memory>> {
        bail!(Unsupported, "host memory cannot be part of a file; wrap it on CPU")
    }

    fn compile(&self, _source: &[u8], _options: &CompileOptions) -> Result<Binary> {
        Err(no_kernels())
    }

    fn load(&self, _binary: &Binary) -> Result<Box<dyn Module>> {
        Err(no_kernels())
    }

    fn stream(&self, _tag: u64) -> Result<Box<dyn Stream>> {
        Ok(Box::new(DiskStream))
    }
}

struct FileRange(Arc<OpenFile>);

impl Memory for FileRange {
    fn host(&self) -> Option<NonNull<u8>> {
        None
    }

    fn address(&self) -> Option<u64> {
        None
    }

    fn native(&self) -> u64 {
        self.0.file.as_raw_fd() as u64
    }

    fn check_writable(&self) -> Result<()> {
        bail!(
            InvalidArgument,
            "{:?} is read-only, as it was allocated without TG_MEM_WRITE_FILE",
            self.0.path
        )
    }

    unsafe fn read(&self, offset: usize, destination: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller promises that the destination is writable.
        unsafe { os::file::read_exact_at(&self.0.file, offset as u64, destination, size) }.map_err(
            |cause| {
                error!(
                    Io,
                    "cannot read {size} bytes at offset {offset} of {:?}: {cause}", self.0.path
                )
            },
        )
    }

    unsafe fn write(&self, _offset: usize, _source: *const u8, _size: usize) -> Result<()> {
        self.check_writable()
    }
}

struct DiskStream;

impl Stream for DiskStream {
    unsafe fn launch(&self, _launches: &[Launch], _words: &[u64]) -> Result<()> {
        Err(no_kernels())
    }
}
