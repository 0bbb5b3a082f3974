//! Several reads of one file in flight at once, past the page cache: io_uring with `O_DIRECT`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use io_uring::{IoUring, opcode, types};
use rustix::fs::{Mode, OFlags};

/// What offsets, sizes and addresses are multiples of. It suits any common drive, and another
/// refuses the read.
pub const ALIGNMENT: usize = 4096;

/// Dropping it waits for the reads that the kernel has, as they write to the caller's memory.
pub struct DirectReads {
    ring: IoUring,
    file: File,
    /// Reads that have been pushed and not collected.
    pending: usize,
}

impl DirectReads {
    /// Fails where the kernel, a sandbox or the file system forbids either half.
    pub fn new(file: &File, depth: usize) -> io::Result<Self> {
        // The flag belongs to an open file, and other threads go on reading through the cache.
        let again = format!("/proc/self/fd/{}", file.as_raw_fd());
        let flags = OFlags::RDONLY | OFlags::DIRECT | OFlags::CLOEXEC;
        let file = rustix::io::retry_on_intr(|| rustix::fs::open(&again, flags, Mode::empty()))?;
        let file = super::file::raise(file, 3)?.into();
        Ok(Self { ring: IoUring::new(depth as u32)?, file, pending: 0 })
    }

    pub fn pending(&self) -> usize {
        self.pending
    }

    /// Adds a read to those that the next [`submit`](Self::submit) starts.
    ///
    /// # Safety
    /// `destination` is writable for `size` bytes until `label` is collected or this is dropped.
    pub unsafe fn push(
        &mut self,
        label: usize,
        offset: u64,
        destination: *mut u8,
        size: u32,
    ) -> io::Result<()> {
        let read = opcode::Read::new(types::Fd(self.file.as_raw_fd()), destination, size);
        let read = read.offset(offset).build().user_data(label as u64);
        // SAFETY: the caller keeps the destination alive, and we keep the file.
        unsafe { self.ring.submission().push(&read) }.map_err(io::Error::other)?;
        self.pending += 1;
        Ok(())
    }

    /// Starts the reads that have been pushed, and waits until `wanted` can be collected.
    pub fn submit(&mut self, wanted: usize) -> io::Result<()> {
        loop {
            match self.ring.submit_and_wait(wanted) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    /// The label of a finished read, and how many bytes it got: none if it failed.
    pub fn collect(&mut self) -> Option<(usize, usize)> {
        let done = self.ring.completion().next()?;
        self.pending -= 1;
        Some((done.user_data() as usize, done.result().max(0) as usize))
    }
}

impl Drop for DirectReads {
    fn drop(&mut self) {
        while self.pending > self.ring.submission().len() {
            // Reads also finish with no call of ours, should a sandbox have come to forbid it.
            if self.collect().is_none() && self.submit(1).is_err() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}
