//! Keeps several reads of one file in flight, bypassing the page cache: io_uring with `O_DIRECT`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use io_uring::{IoUring, opcode, types};
use rustix::fs::{Mode, OFlags};

/// Offsets, sizes and addresses must be multiples of this. On a drive that needs more, reads fail.
pub const ALIGNMENT: usize = 4096;

/// Dropping it waits for the reads in flight, since they write to the caller's memory.
pub struct DirectReads {
    ring: IoUring,
    file: File,
    /// Reads that have been pushed and not collected.
    pending: usize,
}

impl DirectReads {
    /// Fails where the kernel, a sandbox or the file system forbids io_uring or `O_DIRECT`.
    pub fn new(file: &File, depth: usize) -> io::Result<Self> {
        // `O_DIRECT` applies to an open file, and other threads keep reading `file` through the
        // cache. So the file is opened again.
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let flags = OFlags::RDONLY | OFlags::DIRECT | OFlags::CLOEXEC;
        let file = rustix::io::retry_on_intr(|| rustix::fs::open(&path, flags, Mode::empty()))?;
        let file = super::descriptor::above_standard(file)?;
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

    /// The label of a finished read, and how many bytes it read: 0 if it failed.
    pub fn collect(&mut self) -> Option<(usize, usize)> {
        let done = self.ring.completion().next()?;
        self.pending -= 1;
        Some((done.user_data() as usize, done.result().max(0) as usize))
    }
}

impl Drop for DirectReads {
    fn drop(&mut self) {
        while self.pending > self.ring.submission().len() {
            // If a sandbox now forbids the system call, the reads still finish, so poll for them.
            if self.collect().is_none() && self.submit(1).is_err() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}
