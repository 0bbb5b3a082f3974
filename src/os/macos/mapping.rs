//! Maps a range of a file into memory, and copies to and from it without the risk of `SIGBUS`.

use std::io;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;

use memmap2::{Advice, MmapOptions, MmapRaw};

use super::memory::page_size;
use super::storage::{self, File};
use crate::os::unix::mapping::{self, copy_through_pipe, explain_fault};

pub struct Mapping {
    map: MmapRaw,
    /// A second, read-only mapping of the file's own pages. `mlock` and `MADV_WILLNEED` fault the
    /// pages of a writable mapping for writing (`vm_map_willneed`), which would copy or dirty each.
    read_only: Option<MmapRaw>,
}

impl Mapping {
    /// Maps `size` bytes from any offset. Unless it is `shared`, writes do not reach the file.
    pub fn new(file: &File, offset: u64, size: usize, shared: bool) -> io::Result<Self> {
        let mut options = MmapOptions::new();
        options.len(size);
        if size == 0 || (file.is_shared_memory() && !shared) {
            // Shared memory cannot be mapped privately, so the range is copied.
            let map = MmapRaw::from(options.map_anon()?);
            // SAFETY: the mapping has `size` bytes.
            unsafe { storage::read(file, offset, map.as_mut_ptr(), size) }?;
            return Ok(Self { map, read_only: None });
        }
        let read_only = Some(options.offset(offset).map_raw_read_only(&file.handle)?);
        Ok(Self { map: mapping::map(&file.handle, offset, size, shared)?, read_only })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: a mapping is never at address zero.
        unsafe { NonNull::new_unchecked(self.map.as_mut_ptr()) }
    }

    fn pages(&self) -> &MmapRaw {
        self.read_only.as_ref().unwrap_or(&self.map)
    }

    /// Reads every page into memory. The kernel copies one byte of each to a pipe, since advice
    /// alone neither waits for the pages nor reports a failure.
    pub fn prefault(&self) -> io::Result<()> {
        /// `PIPE_BUF`: an empty pipe takes this many bytes whole.
        const BATCH: usize = 512;
        let _ = self.pages().advise(Advice::WillNeed);
        let (start, size) = (self.map.as_mut_ptr(), self.map.len());
        let offsets = (0..size).step_by(page_size()).chain(size.checked_sub(1));
        let byte = |offset| libc::iovec { iov_base: start.wrapping_add(offset).cast(), iov_len: 1 };
        let (bytes, (reader, writer)) = (Vec::from_iter(offsets.map(byte)), io::pipe()?);
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let count = rest.len().min(BATCH) as i32;
            // SAFETY: the kernel checks the addresses.
            let written = unsafe { libc::writev(writer.as_raw_fd(), rest.as_ptr(), count) };
            match usize::try_from(written).map_err(|_| io::Error::last_os_error()) {
                Ok(written) => {
                    io::Read::read_exact(&mut &reader, &mut [0; BATCH][..written])?;
                    rest = &rest[written..];
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(explain_fault(cause)),
            }
        }
        Ok(())
    }

    /// Locks the file's pages in memory.
    pub fn lock(&self) -> io::Result<()> {
        self.pages().lock()
    }
}

/// Copies between two ranges of this process with system calls, so that a page past the end of a
/// truncated file gives an error and not `SIGBUS`.
///
/// # Safety
/// Both ranges are mapped for `size` bytes and do not overlap, and the destination may be written.
pub unsafe fn copy(destination: *mut u8, source: *const u8, size: usize) -> io::Result<()> {
    // SAFETY: the caller makes the same promise.
    unsafe { copy_through_pipe(destination, source, size) }.map_err(explain_fault)
}

#[cfg(test)]
mod tests {
    use super::super::storage::tests::{bytes_at, file_with, shared_path};
    use super::*;

    #[test]
    fn only_a_shared_mapping_changes_the_file() {
        let folder = tempfile::tempdir().unwrap();
        for path in [folder.path().join("file"), shared_path("mapping")] {
            let file = file_with(&path, b"abcdef");
            storage::remove(&path).unwrap();
            for (shared, after) in [(false, b"abcdef"), (true, b"abCdef")] {
                let mapping = Mapping::new(&file, 2, 3, shared).unwrap();
                mapping.lock().and_then(|()| mapping.prefault()).unwrap();
                // SAFETY: the mapping has three bytes.
                assert_eq!(unsafe { mapping.start().replace(b'C') }, b'c');
                assert_eq!(&bytes_at(&file, 0).unwrap(), after);
            }
            Mapping::new(&file, 6, 0, true).unwrap();
        }
    }

    #[test]
    fn a_truncated_file_gives_errors() {
        let (folder, size) = (tempfile::tempdir().unwrap(), 600 * page_size());
        let mut bytes = vec![7; size];
        let file = file_with(&folder.path().join("file"), &bytes);
        let mapping = Mapping::new(&file, 0, size, false).unwrap();
        // SAFETY: both ranges have `size` bytes.
        let read = |to: &mut [u8]| unsafe { copy(to.as_mut_ptr(), mapping.start().as_ptr(), size) };
        bytes.fill(0);
        mapping.prefault().and_then(|()| read(&mut bytes)).unwrap();
        assert!(bytes == vec![7; size]);
        file.handle.set_len((size - page_size()) as u64).unwrap();
        for outcome in [mapping.prefault(), read(&mut bytes)] {
            assert!(outcome.unwrap_err().to_string().contains("has shrunk"));
        }
    }
}
