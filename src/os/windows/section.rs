//! File-mapping objects (*sections*), views of them, and named shared memory.

use std::ffi::{OsStr, OsString};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fs, io};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_READ, FILE_MAP_WRITE, FlushViewOfFile, MEM_COMMIT,
    MEMORY_BASIC_INFORMATION, MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile, OpenFileMappingW,
    PAGE_READWRITE, UnmapViewOfFile, VirtualQuery,
};

use super::memory::GRANULARITY;
use super::{check, owned, wide};

/// Creates a section of `file`. A `size` of zero means all of the file. With `PAGE_READWRITE`, a
/// shorter file grows.
pub fn of_file(file: &fs::File, protection: u32, size: u64) -> io::Result<OwnedHandle> {
    let (file, high, low) = (file.as_raw_handle(), (size >> 32) as u32, size as u32);
    // SAFETY: the file is open, and the handle is new.
    unsafe { owned(CreateFileMappingW(file, ptr::null(), protection, high, low, ptr::null())) }
}

/// A mapped range of a section. It keeps the section alive.
pub struct View {
    base: NonNull<u8>,
    /// The bytes between `base` and the offset that was asked for.
    skipped: usize,
}

// SAFETY: a view belongs to the process, and gives access to its bytes only by raw pointer.
unsafe impl Send for View {}
// SAFETY: as above.
unsafe impl Sync for View {}

impl View {
    /// Maps `size` bytes from any offset. If both are zero, it maps the whole section.
    pub fn new(section: &OwnedHandle, access: u32, offset: u64, size: usize) -> io::Result<Self> {
        let skipped = offset as usize % GRANULARITY;
        let (section, first) = (section.as_raw_handle(), offset - skipped as u64);
        let (high, low) = ((first >> 32) as u32, first as u32);
        // SAFETY: a new view at an address of the system's choice.
        let base = unsafe { MapViewOfFile(section, access, high, low, skipped + size) };
        let base = NonNull::new(base.Value.cast()).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { base, skipped })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the view includes the skipped bytes.
        unsafe { self.base.add(self.skipped) }
    }

    /// Starts writing the changed pages to the file.
    pub fn flush(&self) -> io::Result<()> {
        // SAFETY: a size of zero means all of the view.
        check(unsafe { FlushViewOfFile(self.base.as_ptr().cast(), 0) })
    }

    /// The size of the view's usable pages.
    fn committed_size(&self) -> usize {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the address is only looked up, and the size is that of `region`.
        unsafe { VirtualQuery(self.base.as_ptr().cast(), &mut region, size_of_val(&region)) };
        if region.State == MEM_COMMIT { region.RegionSize } else { 0 }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view is ours, and its users hold its owner.
        unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: self.base.as_ptr().cast() }) };
    }
}

/// Shared memory that exists, and a view of all of it.
pub struct Attached {
    pub section: OwnedHandle,
    pub view: View,
    /// Windows rounds the size up to whole pages, and it never changes.
    pub size: usize,
}

impl Attached {
    fn new(section: OwnedHandle, access: u32) -> io::Result<Self> {
        let view = View::new(&section, access, 0, 0)?;
        Ok(Self { size: view.committed_size(), section, view })
    }
}

/// Named shared memory. Creating it needs a size, so it may not exist until [`Self::reserve`].
pub struct SharedMemory {
    pub name: OsString,
    attached: OnceLock<Attached>,
}

/// Windows destroys shared memory when its last handle closes. So the process keeps the memory that
/// it has created until that is unlinked, even with no device open.
static CREATED: Mutex<Vec<Arc<SharedMemory>>> = Mutex::new(Vec::new());

impl SharedMemory {
    /// Also returns whether the memory has yet to be created, which is possible only for writing.
    pub fn open(name: &OsStr, write: bool) -> io::Result<(Arc<Self>, bool)> {
        let access = if write { FILE_MAP_READ | FILE_MAP_WRITE } else { FILE_MAP_READ };
        let units = wide(name)?;
        // SAFETY: the name ends in a NUL, and the handle is new.
        let attached = match unsafe { owned(OpenFileMappingW(access, 0, units.as_ptr())) } {
            Err(cause) if write && cause.kind() == io::ErrorKind::NotFound => OnceLock::new(),
            section => Attached::new(section?, access)?.into(),
        };
        let is_new = attached.get().is_none();
        Ok((Arc::new(Self { name: name.into(), attached }), is_new))
    }

    pub fn attached(&self) -> io::Result<&Attached> {
        self.attached.get().ok_or(io::ErrorKind::NotFound.into())
    }

    /// Creates the memory if it does not exist, and checks that it has `size` bytes.
    pub fn reserve(self: &Arc<Self>, size: u64) -> io::Result<()> {
        if self.attached.get().is_none() {
            let (name, size) = (wide(&self.name)?, size.max(1));
            let (no_file, high, low) = (INVALID_HANDLE_VALUE, (size >> 32) as u32, size as u32);
            // SAFETY: as in `open`. If another process was first, the call opens its memory.
            let section = unsafe {
                owned(CreateFileMappingW(
                    no_file,
                    ptr::null(),
                    PAGE_READWRITE,
                    high,
                    low,
                    name.as_ptr(),
                ))
            }?;
            let _ = self.attached.set(Attached::new(section, FILE_MAP_WRITE)?);
            CREATED.lock().unwrap_or_else(PoisonError::into_inner).push(self.clone());
        }
        match self.attached()?.size as u64 {
            present if present < size => Err(io::Error::other(format!(
                "it has {present} bytes, and shared memory cannot grow on Windows; allocate the largest buffer first"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether only devices and buffers keep the memory alive in this process.
    pub fn is_unlinked(&self) -> bool {
        let created = CREATED.lock().unwrap_or_else(PoisonError::into_inner);
        !created.iter().any(|memory| memory.name == self.name)
    }

    /// Lets the memory go once all of its users have closed it.
    pub fn unlink(name: &OsStr) -> io::Result<()> {
        Self::open(name, false)?;
        CREATED.lock().unwrap_or_else(PoisonError::into_inner).retain(|memory| memory.name != name);
        Ok(())
    }
}
