//! Keeps several reads of one file in flight, bypassing the page cache: threads with `F_NOCACHE`.
//!
//! Each read has a thread of its own, which costs little beside a read of megabytes. POSIX's
//! asynchronous reads would not do, as macOS allows a whole process only 16 of them.

use std::collections::VecDeque;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::{fs, io, ptr};

use super::storage::File;
use super::{darwin, file, thread};
use crate::os::unix::storage::describe;

/// A read bypasses the cache only if its offset, size and address are multiples of a page.
pub const ALIGNMENT: usize = if cfg!(target_arch = "aarch64") { 16 << 10 } else { 4 << 10 };

/// Dropping it waits for the reads in flight, since they write to the caller's memory.
pub struct DirectReads {
    file: Arc<fs::File>,
    /// The label and the thread of each read, oldest first.
    running: VecDeque<(usize, JoinHandle<usize>)>,
    /// The label and the size of each read that can be collected.
    finished: Vec<(usize, usize)>,
}

impl DirectReads {
    /// Fails for shared memory, and for a file that no path leads to.
    pub fn new(file: &File, depth: usize) -> io::Result<Self> {
        // `F_NOCACHE` applies to an open file, and other threads keep reading `file` through the
        // cache. So the file is opened again, by its path: /dev/fd would only duplicate it.
        let second = file::open_for_reading(&darwin::path_of(&file.handle)?)?;
        if describe(&second)? != describe(&file.handle)? {
            return Err(io::Error::other("the file has been replaced"));
        }
        darwin::disable_caching(&second)?;
        let running = VecDeque::with_capacity(depth);
        Ok(Self { file: Arc::new(second), running, finished: Vec::new() })
    }

    pub fn pending(&self) -> usize {
        self.running.len() + self.finished.len()
    }

    /// Starts a read.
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
        let (file, address) = (self.file.clone(), destination.expose_provenance());
        let read = move || {
            let destination = ptr::with_exposed_provenance_mut(address);
            // SAFETY: the caller keeps the destination alive until this thread is joined.
            unsafe { libc::pread(file.as_raw_fd(), destination, size as usize, offset as i64) }
                .max(0) as usize
        };
        match thread::with_builder("tgrt-read", |builder| builder.spawn(read)) {
            Ok(thread) => self.running.push_back((label, thread)),
            // The caller repeats a failed read through the cache.
            Err(_) => self.finished.push((label, 0)),
        }
        Ok(())
    }

    /// Waits until `wanted` reads can be collected.
    pub fn submit(&mut self, wanted: usize) -> io::Result<()> {
        while self.finished.len() < wanted
            && let Some((label, thread)) = self.running.pop_front()
        {
            self.finished.push((label, thread.join().unwrap_or(0)));
        }
        Ok(())
    }

    /// The label of a finished read, and how many bytes it read: 0 if it failed.
    pub fn collect(&mut self) -> Option<(usize, usize)> {
        self.finished.pop()
    }
}

impl Drop for DirectReads {
    fn drop(&mut self) {
        let _ = self.submit(usize::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::super::storage::tests::file_with;
    use super::*;

    #[test]
    fn each_read_is_collected_once_with_its_size() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let file = file_with(&path, b"abcde");
        let (mut bytes, mut reads) = ([0; 6], DirectReads::new(&file, 3).unwrap());
        let start = bytes.as_mut_ptr();
        for label in 0..3 {
            // SAFETY: each read has its own two bytes, which outlive `reads`.
            unsafe { reads.push(label, 4 - 2 * label as u64, start.add(2 * label), 2) }.unwrap();
        }
        reads.submit(3).unwrap();
        let mut done = Vec::from_iter(std::iter::from_fn(|| reads.collect()));
        done.sort_unstable();
        assert_eq!((done, reads.pending()), (vec![(0, 1), (1, 2), (2, 2)], 0));
        assert_eq!(&bytes, b"e\0cdab");

        fs::remove_file(&path).and_then(|()| fs::write(&path, "other")).unwrap();
        assert!(DirectReads::new(&file, 3).is_err());
    }
}
